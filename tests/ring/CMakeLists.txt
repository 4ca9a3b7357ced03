# The ring's symbols are private to the library, so its sources are built in.
ackline_add_test(ring SOURCES ring.c park.c ${PROJECT_SOURCE_DIR}/ring/ring.c
                              ${PROJECT_SOURCE_DIR}/engine/base/park.c)

# On its own, because it replaces the clock.
ackline_add_test(ring-spin SOURCES spin.c ${PROJECT_SOURCE_DIR}/engine/base/spin.c NO_SANITIZERS)
target_link_options(test-ring-spin PRIVATE LINKER:--wrap=clock_gettime,--wrap=sched_yield)
