if(NOT TARGET ackline::kafka OR ACKLINE_SANITIZE)
  return()
endif()

# The tests of tests/kafka once more. kafka-starting makes thrd_create fail, which conda-forge's
# build does not call.
ackline_add_script_test(kafka-on-current-librdkafka SLOW NO_SANITIZERS
                        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with-current-librdkafka
                                ${PROJECT_BINARY_DIR} ${CMAKE_CTEST_COMMAND} --test-dir
                                ${PROJECT_BINARY_DIR}/tests/kafka -j 2 --output-on-failure
                                --no-tests=error -E ^kafka-starting$)
set_tests_properties(kafka-on-current-librdkafka PROPERTIES SKIP_RETURN_CODE 77)

if(NOT TARGET ackline-command OR NOT TARGET ackline::sqlite)
  return()
endif()

ackline_add_test_program(conformance-real-kafka
                         SOURCES fixture.c logins.c $<TARGET_OBJECTS:ackline-conformance>
                         LIBRARIES ackline-conformance-network ackline::kafka
                                   PkgConfig::ackline_kafka_needs)

function(add_test_on_kafka name nodes)
  ackline_add_script_test(${name} SLOW NO_SANITIZERS
                          COMMAND ${PROJECT_SOURCE_DIR}/tests/servers/apache-kafka run
                                  --nodes ${nodes} ${CMAKE_CURRENT_SOURCE_DIR}/on-server
                                  ${PROJECT_BINARY_DIR} ${ARGN})
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "during its setup or teardown")
endfunction()

add_test_on_kafka(real-kafka 1 $<TARGET_FILE:test-conformance-real-kafka> test_limits test_records
                  test_security test_topics)
add_test_on_kafka(real-kafka-cluster 3 test_failover)
