ackline_add_test(url SOURCES producers.c LIBRARIES ackline-test-support ackline::url)
target_compile_definitions(test-url PRIVATE $<$<TARGET_EXISTS:ackline::kafka>:WITH_KAFKA>
                                            $<$<TARGET_EXISTS:ackline::rabbitmq>:WITH_RABBITMQ>)

if(TARGET ackline::postgres)
  ackline_add_test_program(url-postgres SOURCES postgres.c
                           LIBRARIES ackline-test-support ackline::url)
  ackline_add_script_test(url-postgres SLOW COMMAND ${PROJECT_SOURCE_DIR}/tests/servers/postgres
                                                    $<TARGET_FILE:test-url-postgres>)
endif()
