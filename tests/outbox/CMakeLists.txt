# One set of tests, run on each store that is built. The fixtures are in ../stores.
add_library(ackline-outbox-suite OBJECT bad_day_test.c batch_test.c cases_test.c delivery_test.c
            ending_test.c faulty_store.c hosting_test.c messages_test.c recovery_test.c
            scenarios_test.c schedule_test.c script.c
            stalled_test.c stage.c traces.c)
target_link_libraries(ackline-outbox-suite PUBLIC ackline-test-support)

ackline_add_test(outbox-memory LIBRARIES ackline-outbox-suite ackline-store-fixture-memory)

if(TARGET ackline::sqlite)
  ackline_add_test(outbox-sqlite LIBRARIES ackline-outbox-suite ackline-store-fixture-sqlite)
endif()

if(TARGET ackline::postgres)
  ackline_add_test_program(outbox-postgres
    LIBRARIES ackline-outbox-suite ackline-store-fixture-postgres)
  ackline_add_script_test(outbox-postgres SLOW
    COMMAND ${PROJECT_SOURCE_DIR}/tests/servers/postgres $<TARGET_FILE:test-outbox-postgres>)
endif()
