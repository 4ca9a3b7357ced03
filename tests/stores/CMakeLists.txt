# The suites are object libraries because nothing refers to a test, so an archive would leave it out.
add_library(ackline-store-conformance OBJECT conformance_leases.c conformance_races.c
            conformance_rows.c conformance_sweeps.c stage.c)
target_link_libraries(ackline-store-conformance PUBLIC ackline-test-support)
add_library(ackline-store-sql-suite OBJECT EXCLUDE_FROM_ALL joined.c sql.c versions.c)
target_compile_definitions(ackline-store-sql-suite
                           PRIVATE SAVED="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
target_link_libraries(ackline-store-sql-suite PUBLIC ackline-test-support)

# See fixture.h. The outbox's tests use these too.
function(ackline_add_store_fixture name)
  add_library(ackline-store-fixture-${name} STATIC fixture_${name}.c fixture_run.c)
  target_link_libraries(ackline-store-fixture-${name} PUBLIC ackline-test-support ${ARGN})
endfunction()

ackline_add_store_fixture(memory)
ackline_add_test(store-memory LIBRARIES ackline-store-conformance ackline-store-fixture-memory)

if(TARGET ackline::sqlite)
  ackline_add_store_fixture(sqlite ackline::sqlite PkgConfig::ackline_sqlite_needs)
  ackline_add_test(store-sqlite
    SOURCES sqlite.c sqlite_plans.c sqlite_files.c url.c
    LIBRARIES ackline-store-conformance ackline-store-sql-suite ackline-store-fixture-sqlite
              ackline::url)

  # Only a real file system shows files competing for its last block.
  set(may_mount unshare --mount --map-root-user)
  execute_process(COMMAND ${may_mount} mount -t tmpfs small ${CMAKE_CURRENT_BINARY_DIR}
                  RESULT_VARIABLE cannot_mount ERROR_QUIET)
  if(cannot_mount)
    message(STATUS "store-full-disk is left out: this user cannot mount a tmpfs")
  elseif(TARGET ackline-command)
    find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
    ackline_add_script_test(store-full-disk NO_SANITIZERS COMMAND ${may_mount}
      env PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}:${PROJECT_SOURCE_DIR}/tests/command
          ACKLINE_COMMAND=$<TARGET_FILE:ackline-command>
      ${Python3_EXECUTABLE} -B -m unittest test_full_disk)
  endif()
endif()

if(TARGET ackline::postgres)
  ackline_add_store_fixture(postgres ackline::postgres PkgConfig::ackline_postgres_needs)
  ackline_add_test_program(store-postgres SOURCES postgres.c postgres_routes.c proxy.c
    LIBRARIES ackline-store-conformance ackline-store-sql-suite ackline-store-fixture-postgres)
  ackline_add_script_test(store-postgres
    COMMAND ${PROJECT_SOURCE_DIR}/tests/servers/postgres --standby
            ${PROJECT_SOURCE_DIR}/tests/servers/pgbouncer $<TARGET_FILE:test-store-postgres>)
endif()
