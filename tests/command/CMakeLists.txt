if(NOT TARGET ackline-command)
  return()
endif()

find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

set(tests ${PROJECT_SOURCE_DIR}/tests)

add_executable(ackline-spy spy.c)
target_link_libraries(ackline-spy PRIVATE ackline-command-objects)
target_link_options(ackline-spy PRIVATE
                    LINKER:--wrap=ackline_engine_create,--wrap=ackline_memory_producer_create)

# command_test(NAME MODULE [SLOW] [NO_SANITIZERS] [LAUNCHER command...] [ENVIRONMENT name=value...])
function(command_test name module)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "LAUNCHER;ENVIRONMENT")
  ackline_add_script_test(command-${name} ${arg_UNPARSED_ARGUMENTS} COMMAND ${arg_LAUNCHER}
    env PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}:${tests}/servers:${tests}/kafka
        ACKLINE_COMMAND=$<TARGET_FILE:ackline-command>
        ACKLINE_SPY=$<TARGET_FILE:ackline-spy> ${arg_ENVIRONMENT}
    ${Python3_EXECUTABLE} -B -m unittest ${module})
endfunction()

command_test(usage test_usage NO_SANITIZERS)
command_test(manual test_manual NO_SANITIZERS)
command_test(input test_input)
command_test(formats test_formats)
command_test(send test_send)
command_test(load test_load)
command_test(rehearsal test_rehearsal)
command_test(soak test_soak SLOW NO_SANITIZERS
             ENVIRONMENT ACKLINE_SOAK=${PROJECT_SOURCE_DIR}/tools/dev/scripts/soak)
command_test(bench test_bench)
if(TARGET ackline::rabbitmq)
  command_test(bench-rabbitmq test_bench_rabbitmq SLOW NO_SANITIZERS
               LAUNCHER ${PROJECT_SOURCE_DIR}/tests/servers/rabbitmq run)
endif()

ackline_add_test(command-sweep NO_SANITIZERS
                 SOURCES sweep.c ${PROJECT_SOURCE_DIR}/tools/command/bench/sweep.c
                         ${PROJECT_SOURCE_DIR}/tools/command/histogram.c)
target_link_libraries(test-command-sweep PRIVATE ackline-url PkgConfig::command_needs)

ackline_add_test(command-timeline NO_SANITIZERS
                 SOURCES timeline.c ${PROJECT_SOURCE_DIR}/tools/command/stress/timeline.c
                         ${PROJECT_SOURCE_DIR}/tools/command/console.c
                         ${PROJECT_SOURCE_DIR}/tools/command/histogram.c)
target_link_libraries(test-command-timeline PRIVATE ackline-url)

ackline_add_test(command-histogram NO_SANITIZERS
                 SOURCES histogram.c ${PROJECT_SOURCE_DIR}/tools/command/histogram.c)
target_include_directories(test-command-histogram PRIVATE ${PROJECT_SOURCE_DIR}/tools)

if(TARGET ackline::kafka)
  command_test(kcat test_kcat NO_SANITIZERS
               ENVIRONMENT ACKLINE_MOCK_KAFKA=$<TARGET_FILE:mock-kafka>)
  command_test(kafka test_kafka NO_SANITIZERS
               ENVIRONMENT ACKLINE_MOCK_KAFKA=$<TARGET_FILE:mock-kafka>)
endif()

if(TARGET ackline::sqlite)
  command_test(outbox-usage test_outbox_usage)
  command_test(outbox-sqlite test_outbox)
  command_test(safeguards-sqlite test_safeguards)
  command_test(messages test_messages)
  command_test(bench-outbox test_bench_outbox)
  command_test(limits test_limits NO_SANITIZERS)
  command_test(observe test_observe)
  command_test(crash-sqlite test_crash SLOW NO_SANITIZERS)
endif()

if(TARGET ackline::postgres)
  set(with_postgres NO_SANITIZERS LAUNCHER ${PROJECT_SOURCE_DIR}/tests/servers/postgres)
  command_test(outbox-postgres test_outbox SLOW ${with_postgres})
  command_test(safeguards-postgres test_safeguards SLOW ${with_postgres})
  command_test(stopping test_stopping SLOW ${with_postgres})
  command_test(crash-postgres test_crash SLOW ${with_postgres})
  command_test(three-relays test_relays SLOW ${with_postgres})
endif()
