/* A RabbitMQ producer's URL. It is only read: nothing is looked up or dialled. */
#include "tests/fuzz/fuzz.h"

#include "producers/rabbitmq/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static ackline_engine *engine;
    if (!engine && ackline_engine_create(NULL, &engine) != ACKLINE_OK)
        abort();

    char *url = as_string(data, size);
    const ackline_rabbitmq_options options = ACKLINE_RABBITMQ_OPTIONS(.url = url);
    akl_amqp_settings settings = {0};

    if (akl_amqp_settings_read(&settings, engine, &options) == ACKLINE_OK) {
        assert(settings.host_count && *settings.vhost && strlen(settings.exchange) < 256);
        assert(settings.username && settings.password && settings.frame_max >= 4096);
        for (size_t i = 0; i < settings.host_count; i++)
            assert(settings.hosts[i].port &&
                   memchr(settings.hosts[i].name, '\0', sizeof settings.hosts[i].name));
    }
    akl_amqp_settings_release(&settings);
    free(url);
    return 0;
}
