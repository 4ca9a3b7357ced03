ackline_add_test(url SOURCES producers.c LIBRARIES ackline-test-support ackline::url)
target_compile_definitions(test-url PRIVATE $<$<TARGET_EXISTS:ackline::kafka>:WITH_KAFKA>
                                            $<$<TARGET_EXISTS:ackline::rabbitmq>:WITH_RABBITMQ>)
ackline_add_c11_threads(test-url)

if(TARGET ackline::postgres)
  ackline_add_test_program(url-postgres SOURCES postgres.c
                           LIBRARIES ackline-test-support ackline::url)
  ackline_add_script_test(url-postgres SLOW COMMAND ${PROJECT_SOURCE_DIR}/tests/servers/postgres
                                                    $<TARGET_FILE:test-url-postgres>)
endif()

if(TARGET ackline-command)
  find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
  set(environment PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}:${PROJECT_SOURCE_DIR}/tests/command
                  ACKLINE_COMMAND=$<TARGET_FILE:ackline-command>)
  ackline_add_script_test(url-command COMMAND
    env ${environment} WITH_SQLITE=$<TARGET_EXISTS:ackline::sqlite>
        WITH_KAFKA=$<TARGET_EXISTS:ackline::kafka>
    ${Python3_EXECUTABLE} -B -m unittest test_sources)
  if(TARGET ackline::postgres)
    ackline_add_script_test(url-command-postgres SLOW COMMAND
      ${PROJECT_SOURCE_DIR}/tests/servers/postgres env ${environment}
      ${Python3_EXECUTABLE} -B -m unittest test_store_login)
  endif()
endif()
