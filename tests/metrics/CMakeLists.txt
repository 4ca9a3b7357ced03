find_program(ACKLINE_PROMTOOL promtool REQUIRED)

ackline_add_test(metrics SOURCES exposition.c merge.c outbox.c producers.c
                 LIBRARIES ackline-test-support)
target_compile_definitions(test-metrics PRIVATE PROMTOOL="${ACKLINE_PROMTOOL}")

ackline_add_script_test(metrics-alerts NO_SANITIZERS
                        COMMAND ${ACKLINE_PROMTOOL} test rules
                                ${CMAKE_CURRENT_SOURCE_DIR}/alerts_test.yml)
