# The ring's symbols are private to the library, so its sources are built in.
ackline_add_test(ring SOURCES ring.c park.c ${PROJECT_SOURCE_DIR}/ring/ring.c
                              ${PROJECT_SOURCE_DIR}/ring/park.c)
