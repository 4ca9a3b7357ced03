# The suite is compiled once, and linked into one program for each transport; see fixture.h.
# They are object libraries because nothing refers to a test, so an archive would leave it out.
add_library(ackline-conformance OBJECT conformance.c stage.c)
add_library(ackline-conformance-network OBJECT network.c)
target_link_libraries(ackline-conformance PUBLIC ackline-test-support)
target_link_libraries(ackline-conformance-network PUBLIC ackline-test-support)

ackline_add_test(conformance-memory SOURCES memory_fixture.c LIBRARIES ackline-conformance)
