/* Passwords and tokens that change while a producer runs: from a file, or from a callback. */
#ifndef AKL_KAFKA_CREDENTIALS_H
#define AKL_KAFKA_CREDENTIALS_H

#include "settings.h"

/** Check that the file, if there is one, holds a secret. Failures set ackline_last_error. */
ackline_status akl_kafka_credentials_check(const akl_kafka_settings *settings);

/** Put the current password, if it has a source, in the configuration of a new handle. */
ackline_status akl_kafka_credentials_configure(const akl_kafka_settings *settings,
                                               rd_kafka_conf_t *conf);

/** Give a handle the current password or token, for its next login. There must be a source. */
ackline_status akl_kafka_credentials_renew(const akl_kafka_settings *settings, rd_kafka_t *handle);

#endif
