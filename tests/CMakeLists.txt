pkg_check_modules(criterion REQUIRED IMPORTED_TARGET criterion)

# ackline_add_script_test(NAME COMMAND program argument... [SLOW] [NO_SANITIZERS])
#
# SLOW tests carry the label "slow", and run only in the full check. NO_SANITIZERS tests carry
# "no-sanitizers", and are not repeated in sanitized builds.
function(ackline_add_script_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SLOW;NO_SANITIZERS" "" "COMMAND")
  if(ACKLINE_SANITIZE)
    list(PREPEND arg_COMMAND ${PROJECT_SOURCE_DIR}/tools/dev/scripts/sanitized)
  endif()
  add_test(NAME ${name} COMMAND ${arg_COMMAND})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
  if(arg_SLOW)
    set_property(TEST ${name} APPEND PROPERTY LABELS slow)
  endif()
  if(arg_NO_SANITIZERS)
    set_property(TEST ${name} APPEND PROPERTY LABELS no-sanitizers)
  endif()
endfunction()

# ackline_add_test_program(NAME SOURCES file... [LIBRARIES target...])
#
# Builds the Criterion program test-NAME, for a script to run.
function(ackline_add_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(test-${name} ${arg_SOURCES})
  target_include_directories(test-${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(test-${name} PRIVATE PkgConfig::criterion Threads::Threads ${arg_LIBRARIES})
  if(ACKLINE_SANITIZE)
    target_sources(test-${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests/support/sanitizers.c
                                        ${PROJECT_SOURCE_DIR}/tests/sanitizers/runner.c)
  endif()
endfunction()

# ackline_add_test(NAME SOURCES file... [LIBRARIES target...] [SLOW] [NO_SANITIZERS])
#
# Builds the Criterion program test-NAME, and runs it as one CTest test.
function(ackline_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SLOW;NO_SANITIZERS" "" "SOURCES;LIBRARIES")
  ackline_add_test_program(${name} SOURCES ${arg_SOURCES} LIBRARIES ${arg_LIBRARIES})
  set(labels ${ARGN})
  list(FILTER labels INCLUDE REGEX "^(SLOW|NO_SANITIZERS)$")
  ackline_add_script_test(${name} ${labels} COMMAND $<TARGET_FILE:test-${name}>)
  # Criterion only warns when a process dies outside the body of its test.
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION
                       "during its setup or teardown;: runtime error: ")
endfunction()

# For a program that may start librdkafka, whose first thread would crash ThreadSanitizer.
function(ackline_add_c11_threads target)
  if(TARGET ${target} AND TARGET ackline::kafka AND ACKLINE_SANITIZE MATCHES thread)
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests/kafka/c11_threads.c
                                     ${PROJECT_SOURCE_DIR}/tests/kafka/thread_start.c)
  endif()
endfunction()
ackline_add_c11_threads(ackline-command)

# Each folder is one area, and leaves itself out when what it tests is not built.
file(GLOB areas CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(area IN LISTS areas)
  cmake_path(GET area PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
