/* What a producer does about the topics or the exchange that it sends to. */
#ifndef ACKLINE_TOPOLOGY_H
#define ACKLINE_TOPOLOGY_H

/** None of these makes a call wait: what is missing shows in the confirmations. */
typedef enum ackline_topology {
    ACKLINE_TOPOLOGY_ASSUME = 0, /* send, and leave the rest to the broker */
    ACKLINE_TOPOLOGY_VALIDATE,   /* fail messages as unroutable while it does not exist */
    ACKLINE_TOPOLOGY_CREATE,     /* create it if it does not exist */
} ackline_topology;

#endif
