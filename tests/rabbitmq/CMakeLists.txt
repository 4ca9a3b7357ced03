if(NOT TARGET ackline::rabbitmq)
  return()
endif()

add_library(ackline-rabbitmq-testing OBJECT broker.c fixture.c producers.c)
target_link_libraries(ackline-rabbitmq-testing PUBLIC ackline::rabbitmq ackline-conformance-stage
                      PkgConfig::ackline_rabbitmq_needs)

ackline_add_test(rabbitmq SOURCES options.c protocol.c resolver.c scripted.c
                 LIBRARIES ackline-rabbitmq-testing ${CMAKE_DL_LIBS})

# These share one server. The last disturbs it, so its tests run one at a time.
ackline_add_test_program(conformance-rabbitmq SOURCES $<TARGET_OBJECTS:ackline-conformance>
                         LIBRARIES ackline-conformance-network ackline-rabbitmq-testing)
ackline_add_test_program(rabbitmq-server SOURCES routing.c security.c
                         LIBRARIES ackline-rabbitmq-testing)
ackline_add_test_program(rabbitmq-faults SOURCES faults.c LIBRARIES ackline-rabbitmq-testing)

set(steps "$<TARGET_FILE:test-conformance-rabbitmq>" "$<TARGET_FILE:test-rabbitmq-server>"
          "$<TARGET_FILE:test-rabbitmq-faults>")
if(TARGET ackline-command AND NOT ACKLINE_SANITIZE)
  list(APPEND steps "$<TARGET_FILE:ackline-command>")
endif()
ackline_add_script_test(rabbitmq-server SLOW
                        COMMAND ${PROJECT_SOURCE_DIR}/tests/servers/rabbitmq run
                                ${CMAKE_CURRENT_SOURCE_DIR}/on-server ${steps})
set_tests_properties(rabbitmq-server PROPERTIES FAIL_REGULAR_EXPRESSION
                     "during its setup or teardown;: runtime error: ")
