/* A port of the test's own. */
#ifndef ACKLINE_TESTS_SUPPORT_LOOPBACK_H
#define ACKLINE_TESTS_SUPPORT_LOOPBACK_H

#include <stdint.h>

/* A TCP socket on a free loopback port, which refuses connections until the caller listens. */
int bind_loopback(uint16_t *port);

#endif
