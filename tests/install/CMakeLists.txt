# Each script uses Ackline from outside the checkout, as a host would.
if(NOT ACKLINE_INSTALL OR ACKLINE_SANITIZE)
  return()
endif()

foreach(script layout headers pkg-config cmake-package fetch-content dlopen)
  ackline_add_script_test(install-${script} NO_SANITIZERS
                          COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh ${PROJECT_BINARY_DIR})
  set_tests_properties(install-${script} PROPERTIES ENVIRONMENT "CC=${CMAKE_C_COMPILER}")
endforeach()

if(TARGET ackline-command AND TARGET ackline-nginx AND TARGET ackline::sqlite AND
   EXISTS /etc/debian_version)
  ackline_add_script_test(install-debian SLOW NO_SANITIZERS
                          COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/debian.sh ${PROJECT_BINARY_DIR})
  set_tests_properties(install-debian PROPERTIES ENVIRONMENT "CC=${CMAKE_C_COMPILER}")
endif()

set(cxx ${CMAKE_CURRENT_SOURCE_DIR}/cxx.sh ${PROJECT_BINARY_DIR})
ackline_add_script_test(install-cxx-gcc NO_SANITIZERS COMMAND env CXX=g++ ${cxx})
ackline_add_script_test(install-cxx-clang SLOW NO_SANITIZERS COMMAND env CXX=clang++ ${cxx})
