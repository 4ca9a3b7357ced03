/* An amqp:// URL, with a list of hosts and RabbitMQ's query parameters. */
#ifndef AKL_RABBITMQ_URL_H
#define AKL_RABBITMQ_URL_H

#include "settings.h"

/** Set what the URL names. It is overwritten, and the settings' strings point into it. */
ackline_status akl_amqp_url_read(akl_amqp_settings *settings, char *url);

#endif
