/* One producer and the scripted broker, on an engine whose clock the test moves. */
#ifndef ACKLINE_TESTS_RABBITMQ_SCENE_H
#define ACKLINE_TESTS_RABBITMQ_SCENE_H

#include "scripted.h"

extern ackline_producer *producer;
extern gate *_Atomic clock_gate; /* once set, whoever reads the clock passes it first */

void scene_begin(void);
void scene_end(void);

/* Unlike open_rabbitmq, it leaves the delivery timeout alone. The URL defaults to the script's. */
void dial_as_given(ackline_rabbitmq_options options);
void dial(ackline_rabbitmq_options options);
void answer_the_call(void);
void publish_to_script(ackline_rabbitmq_options options, uint32_t count);

/* Move the clock, and wake the pump to see it. */
void pass_time(uint64_t ns);

ackline_health health_now(void);
/* How many times the health has become this. */
uint32_t health_changes(ackline_health_state state);

#endif
