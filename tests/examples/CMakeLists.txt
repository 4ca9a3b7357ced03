# The gateways of docs/examples, each through the same tests.
enable_language(CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
pkg_check_modules(libevent REQUIRED IMPORTED_TARGET libevent)

foreach(language c cpp)
  set(example example-gateway-${language})
  add_executable(${example} ${PROJECT_SOURCE_DIR}/docs/examples/gateway.${language})
  target_link_libraries(${example} PRIVATE ackline::url PkgConfig::libevent)
  ackline_add_c11_threads(${example})
  ackline_strict_warnings(${example})
  target_compile_options(${example} PRIVATE -Wno-unused-parameter)

  set(cases test_gateway.Memory)
  if(TARGET ackline::rabbitmq)
    list(APPEND cases test_gateway.SilentBroker)
  endif()
  if(TARGET ackline::kafka)
    list(APPEND cases test_gateway.SlowBroker)
    set(mock ACKLINE_MOCK_KAFKA=$<TARGET_FILE:mock-kafka>)
  endif()
  ackline_add_script_test(${example} COMMAND
    env PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR} GATEWAY=$<TARGET_FILE:${example}> ${mock}
    ${Python3_EXECUTABLE} -B -m unittest ${cases})
endforeach()
