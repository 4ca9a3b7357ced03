/*
 * Making a librdkafka handle, which can fail: a file is gone, or there is no thread to be had.
 *
 * Before 2.13, most failures of rd_kafka_new free the configuration's interceptors and leave it
 * pointing at them, so that it can be neither used nor destroyed. A configuration that has any is
 * therefore abandoned on failure. Until the fault is mended, later attempts begin with a trial that
 * has none, so that they abandon no more.
 */
#ifndef AKL_KAFKA_HANDLE_H
#define AKL_KAFKA_HANDLE_H

#include <ackline/base.h>
#include <librdkafka/rdkafka.h>

#define AKL_KAFKA_ERROR_BYTES 512

/**
 * Make a handle that has nobody to call, and destroy it. Only this finds properties that conflict
 * and certificates that do not load. OK, or INVALID or NO_MEMORY with the cause in `error`.
 */
ackline_status akl_kafka_handle_try(const rd_kafka_conf_t *conf, char error[AKL_KAFKA_ERROR_BYTES]);

#endif
