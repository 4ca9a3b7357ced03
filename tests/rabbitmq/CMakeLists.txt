if(NOT TARGET ackline::rabbitmq)
  return()
endif()

add_library(ackline-rabbitmq-testing OBJECT broker.c fixture.c producers.c)
target_link_libraries(ackline-rabbitmq-testing PUBLIC ackline::rabbitmq ackline-conformance-stage
                      PkgConfig::ackline_rabbitmq_needs)

ackline_add_test(rabbitmq SOURCES connecting.c deadlines.c options.c protocol.c refusals.c
                                  resolver.c scene.c scripted.c
                 LIBRARIES ackline-rabbitmq-testing ${CMAKE_DL_LIBS})

# These share one server. The last disturbs it, so its tests run one at a time.
ackline_add_test_program(conformance-rabbitmq SOURCES $<TARGET_OBJECTS:ackline-conformance>
                         LIBRARIES ackline-conformance-network ackline-rabbitmq-testing)
ackline_add_test_program(rabbitmq-server SOURCES isolation.c routing.c security.c
                         LIBRARIES ackline-rabbitmq-testing)
ackline_add_test_program(rabbitmq-faults SOURCES faults.c traffic.c
                         LIBRARIES ackline-rabbitmq-testing)
ackline_add_test_program(rabbitmq-cluster SOURCES cluster.c traffic.c
                         LIBRARIES ackline-rabbitmq-testing)

set(steps "$<TARGET_FILE:test-conformance-rabbitmq>" "$<TARGET_FILE:test-rabbitmq-server>"
          "$<TARGET_FILE:test-rabbitmq-faults>")
if(TARGET ackline-command AND NOT ACKLINE_SANITIZE)
  list(APPEND steps "$<TARGET_FILE:ackline-command>")
endif()
set(server ${PROJECT_SOURCE_DIR}/tests/servers/rabbitmq)
set(on_server ${server} run ${CMAKE_CURRENT_SOURCE_DIR}/on-server ${steps})
set(with_4 ${CMAKE_CURRENT_SOURCE_DIR}/with-rabbitmq-4 ${CMAKE_CURRENT_BINARY_DIR}/rabbitmq-4)
ackline_add_script_test(rabbitmq-server SLOW COMMAND ${on_server})
ackline_add_script_test(rabbitmq-4 SLOW NO_SANITIZERS COMMAND ${with_4} ${on_server})
ackline_add_script_test(rabbitmq-cluster SLOW NO_SANITIZERS
                        COMMAND ${with_4} ${server} cluster $<TARGET_FILE:test-rabbitmq-cluster>)
set_tests_properties(rabbitmq-4 rabbitmq-cluster PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(rabbitmq-server rabbitmq-4 rabbitmq-cluster PROPERTIES FAIL_REGULAR_EXPRESSION
                     "during its setup or teardown;: runtime error: ")
