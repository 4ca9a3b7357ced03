/* The engine that each conformance test runs on. */
#ifndef ACKLINE_TESTS_CONFORMANCE_STAGE_H
#define ACKLINE_TESTS_CONFORMANCE_STAGE_H

#include "fixture.h"

#include <tests/support/support.h>

/* It records its confirmations and its log. */
extern ackline_engine *engine;

void stage_begin(void);
/* Also checks that everything the transport allocated was released. */
void stage_end(void);

/* Send message `number`: that is its token, and "m-<number>" is its id and its body. */
ackline_status send_numbered(ackline_producer *producer, const char *topic, uint32_t number,
                             uint64_t wait_ns);

/* Its only confirmation, checked to carry its own id, topic and context. */
const recorded_confirmation *confirmation_of_numbered(const char *topic, uint32_t number);

#endif
