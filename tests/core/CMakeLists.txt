add_library(ackline-core-fixture STATIC fixture.c manual_transport.c process.c)
target_link_libraries(ackline-core-fixture PUBLIC ackline-test-support)
if(ACKLINE_SANITIZE)
  target_compile_definitions(ackline-core-fixture PUBLIC ACKLINE_TESTS_SANITIZED)
endif()

ackline_add_test(core LIBRARIES ackline-core-fixture SOURCES
                 back_pressure.c batch.c breaker.c breaker_model.c closing.c confirming.c counters.c
                 delays.c flushing.c forking.c guest.c inline_mode.c lifted_headers.c limits.c
                 logging.c observers.c
                 options.c poll_mode.c reentry.c sending.c settling.c socket_transport.c starting.c
                 traceparent.c breaker_noise.c deadlines.c health.c texts.c tenants.c)

# On its own, because it replaces pthread_create.
ackline_add_test(core-exhaustion SOURCES exhaustion.c LIBRARIES ackline-core-fixture)

ackline_add_test(core-destroy-deadline SOURCES destroy_deadline.c LIBRARIES ackline-core-fixture
                 SLOW NO_SANITIZERS)

# Its symbols are private to the library, so its source is built in.
ackline_add_test(core-cpu-quota SOURCES cpu_quota.c ${PROJECT_SOURCE_DIR}/engine/base/cpus.c
                 LIBRARIES ackline::ackline)

# On its own, because it replaces getrandom.
ackline_add_test(core-no-getrandom SOURCES no_getrandom.c LIBRARIES ackline-core-fixture)
