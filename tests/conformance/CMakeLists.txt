add_library(ackline-conformance-stage STATIC stage.c)
target_link_libraries(ackline-conformance-stage PUBLIC ackline-test-support)

# The suite is compiled once, and linked into one program for each transport; see fixture.h.
# They are object libraries because nothing refers to a test, so an archive would leave it out.
add_library(ackline-conformance OBJECT conformance.c)
add_library(ackline-conformance-network OBJECT network.c)
target_link_libraries(ackline-conformance PUBLIC ackline-conformance-stage)
target_link_libraries(ackline-conformance-network PUBLIC ackline-conformance-stage)

ackline_add_test(conformance-memory SOURCES memory_fixture.c LIBRARIES ackline-conformance)
