ackline_add_test(bus SOURCES delivery.c fixture.c lifetime.c limits.c readers.c
                 LIBRARIES ackline-test-support)
