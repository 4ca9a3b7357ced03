# The ring's symbols are private to the library, so its sources are built in.
set(sources ring/ring.c engine/base/event.c engine/base/park.c)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/)
ackline_add_test(ring SOURCES ring.c park.c ${sources} LIBRARIES PkgConfig::ackline_ackline_needs)

# On its own, because it replaces the clock.
ackline_add_test(ring-spin SOURCES spin.c ${PROJECT_SOURCE_DIR}/engine/base/spin.c NO_SANITIZERS)
target_link_options(test-ring-spin PRIVATE LINKER:--wrap=clock_gettime,--wrap=sched_yield)
