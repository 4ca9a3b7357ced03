/* A message as AMQP frames. */
#ifndef AKL_RABBITMQ_PUBLISH_H
#define AKL_RABBITMQ_PUBLISH_H

#include "error.h"
#include "output.h"
#include "settings.h"

/** Refuse what the broker would close the channel over. Any thread. */
ackline_status akl_amqp_publish_check(const akl_amqp_settings *settings,
                                      const ackline_message *message);

/** Append all its frames, and point `properties` at those in them; or append none. */
bool akl_amqp_publish_encode(akl_amqp_output *output, const akl_amqp_settings *settings,
                             size_t frame_max, const ackline_message *message,
                             amqp_bytes_t *properties, akl_amqp_error *error);

#endif
