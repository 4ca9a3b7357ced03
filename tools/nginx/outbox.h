/* A worker's outbox, with each producer as a destination. Call these on the event loop. */
#ifndef AKL_NGINX_OUTBOX_H
#define AKL_NGINX_OUTBOX_H

#include "nginx/module.h"

/** Before the worker serves. Waits briefly for the store, and then goes on trying by itself. */
bool akl_outbox_open(ackline_engine *engine, const akl_main_conf *conf);

/** ackline_outbox_submit_batch, or ACKLINE_STORE while the store is not open. */
ackline_status akl_outbox_store(akl_producer_conf *target, const ackline_message *messages,
                                size_t count, size_t *at_fault);

/* Both do nothing without akl_outbox_open. The engine's close goes between them. */
void akl_outbox_finish(uint64_t timeout_ns);

/** False if the store is still being opened: the engine must then be left to the process's exit. */
bool akl_outbox_release(void);

#endif
