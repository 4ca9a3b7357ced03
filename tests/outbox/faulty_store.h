#ifndef ACKLINE_TESTS_OUTBOX_FAULTY_STORE_H
#define ACKLINE_TESTS_OUTBOX_FAULTY_STORE_H

#include "stage.h"

/* `real_store`, obeying `faults`. */
ackline_store faulty_store(void);

#endif
