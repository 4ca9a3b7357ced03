/* A loopback proxy to the test's PostgreSQL server, which can stop passing on what clients send. */
#ifndef ACKLINE_TESTS_STORES_PROXY_H
#define ACKLINE_TESTS_STORES_PROXY_H

#include <stdbool.h>
#include <stdint.h>

/** Returns its port. */
uint16_t proxy_start(void);
void proxy_stop(void);

/** Pass on this many more bytes from clients, and hold back the rest. It starts with no limit. */
void proxy_allow(int64_t bytes);

/** Whether a client has sent more than that. */
bool proxy_is_holding(void);

#endif
