pkg_check_modules(criterion REQUIRED IMPORTED_TARGET criterion)

# ackline_add_test(NAME SOURCES file... [LIBRARIES target...] [SLOW])
#
# One Criterion program. SLOW ones carry the label "slow" and run only in the full check.
function(ackline_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SLOW" "" "SOURCES;LIBRARIES")
  add_executable(test-${name} ${arg_SOURCES})
  target_include_directories(test-${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(test-${name} PRIVATE PkgConfig::criterion Threads::Threads ${arg_LIBRARIES})
  add_test(NAME ${name} COMMAND test-${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
  if(arg_SLOW)
    set_tests_properties(${name} PROPERTIES LABELS slow)
  endif()
endfunction()

# Each folder is one area, and leaves itself out when what it tests is not built.
file(GLOB areas CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(area IN LISTS areas)
  cmake_path(GET area PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
