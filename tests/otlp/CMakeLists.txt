if(NOT TARGET ackline::otlp)
  return()
endif()

ackline_add_test(otlp-create SOURCES create.c LIBRARIES ackline::otlp ackline-test-support)

add_executable(otlp-host host.c)
target_link_libraries(otlp-host PRIVATE ackline::otlp Threads::Threads)
if(ACKLINE_SANITIZE)
  target_sources(otlp-host PRIVATE ${PROJECT_SOURCE_DIR}/tests/support/sanitizers.c)
endif()

function(add_collector_test module)
  ackline_add_script_test(otlp-${module} ${ARGN}
                          COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with-definitions
                                  ${PROJECT_BINARY_DIR}/opentelemetry-proto
                                  -m unittest test_${module})
  set_tests_properties(otlp-${module} PROPERTIES SKIP_RETURN_CODE 77
                       ENVIRONMENT ACKLINE_OTLP_HOST=$<TARGET_FILE:otlp-host>)
endfunction()

add_collector_test(spans)
add_collector_test(settings)
add_collector_test(delivery)

if(TARGET ackline-command AND TARGET ackline::sqlite)
  add_collector_test(command NO_SANITIZERS)
  set_property(TEST otlp-command APPEND PROPERTY
               ENVIRONMENT ACKLINE_COMMAND=$<TARGET_FILE:ackline-command>)
endif()
