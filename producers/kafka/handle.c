#include "handle.h"

#include <errno.h>

/* Plug-ins add interceptors of their own. */
static bool has_plugins(const rd_kafka_conf_t *conf)
{
    size_t size = 0;
    return rd_kafka_conf_get(conf, "plugin.library.paths", NULL, &size) == RD_KAFKA_CONF_OK &&
           size > 1;
}

ackline_status akl_kafka_handle_try(const rd_kafka_conf_t *conf, char error[AKL_KAFKA_ERROR_BYTES])
{
    rd_kafka_conf_t *offline = rd_kafka_conf_dup(conf);
    /* A build that refuses one of these lacks the feature that it turns off. */
    rd_kafka_conf_set(offline, "bootstrap.servers", "", NULL, 0);
    rd_kafka_conf_set(offline, "sasl.kerberos.min.time.before.relogin", "0", NULL, 0);
    rd_kafka_conf_set(offline, "sasl.oauthbearer.method", "default", NULL, 0);
    rd_kafka_conf_set_log_cb(offline, NULL);

    rd_kafka_t *handle = rd_kafka_new(RD_KAFKA_PRODUCER, offline, error, AKL_KAFKA_ERROR_BYTES);
    if (handle) {
        rd_kafka_destroy(handle);
        return ACKLINE_OK;
    }
    const bool lacks_threads = rd_kafka_last_error() == RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE;
    /* Threads that took over a minute to start are left running, with the configuration. */
    const bool is_in_use = lacks_threads && errno == EDEADLK;
    if (!is_in_use && !has_plugins(conf))
        rd_kafka_conf_destroy(offline);
    return lacks_threads ? ACKLINE_NO_MEMORY : ACKLINE_INVALID;
}
