#include "command/bench/queue.h"

#ifndef ACKLINE_WITH_RABBITMQ

bool akl_bench_queue_choose(akl_bench_queue *queue, const akl_bench_plan *plan)
{
    (void)queue, (void)plan;
    return false;
}

bool akl_bench_queue_declare(akl_bench_queue *queue, const akl_bench_plan *plan,
                             const akl_text_list *topics)
{
    (void)queue, (void)plan, (void)topics;
    return true;
}

bool akl_bench_queue_delete(akl_bench_queue *queue, const akl_bench_plan *plan,
                            const akl_text_list *topics)
{
    (void)queue, (void)plan, (void)topics;
    return true;
}

#else

#include "command/bench/amqp_admin.h"
#include "command/console.h"

#include <strings.h>

/* Nothing consumes, so the oldest messages are dropped past these. */
#define MAX_MESSAGES 100000
#define MAX_BYTES (1 << 28)
/* If the run is killed, the broker removes the queue this long after the run's planned end. */
#define EXPIRY_MARGIN_SECONDS (24 * 3600)

bool akl_bench_queue_choose(akl_bench_queue *queue, const akl_bench_plan *plan)
{
    if (!plan->target.url || strncasecmp(plan->target.url, "amqp", 4) != 0)
        return false;
    char unique[37];
    ackline_uuid7(unique);
    snprintf(queue->name, sizeof queue->name, AKL_BENCH_NAME ".%s", unique);
    return true;
}

static amqp_table_entry_t argument(const char *name, int64_t value)
{
    return (amqp_table_entry_t){amqp_cstring_bytes(name),
                                {.kind = AMQP_FIELD_KIND_I64, .value.i64 = value}};
}

/* Durable and not exclusive, or the broker would confirm without writing to disk. */
static bool declare_one(akl_amqp_admin *admin, const akl_bench_plan *plan, amqp_bytes_t name)
{
    const double seconds = plan->warmup_seconds + plan->seconds + EXPIRY_MARGIN_SECONDS;
    amqp_table_entry_t arguments[] = {argument("x-max-length", MAX_MESSAGES),
                                      argument("x-max-length-bytes", MAX_BYTES),
                                      argument("x-expires", (int64_t)(seconds * 1000))};
    amqp_queue_declare(admin->connection, AKL_AMQP_ADMIN_CHANNEL, name, false, true, false, false,
                       (amqp_table_t){sizeof arguments / sizeof *arguments, arguments});
    return akl_amqp_admin_check(admin);
}

bool akl_bench_queue_declare(akl_bench_queue *queue, const akl_bench_plan *plan,
                             const akl_text_list *topics)
{
    if (!*queue->name)
        return true;
    akl_amqp_admin admin = {0};
    bool is_good = akl_amqp_admin_open(&admin, &plan->target);
    while (is_good && queue->declared < topics->count) {
        const amqp_bytes_t name = amqp_cstring_bytes(topics->items[queue->declared].data);
        is_good = declare_one(&admin, plan, name);
        queue->declared += is_good;
        if (is_good && *admin.exchange) {
            amqp_queue_bind(admin.connection, AKL_AMQP_ADMIN_CHANNEL, name,
                            amqp_cstring_bytes(admin.exchange), name, amqp_empty_table);
            is_good = akl_amqp_admin_check(&admin);
        }
    }
    if (!is_good)
        akl_say("cannot make a queue for the run: %s; --topic sends to one that exists",
                admin.error);
    akl_amqp_admin_close(&admin);
    return is_good;
}

/* On a new connection, since the broker may have restarted during the run. */
bool akl_bench_queue_delete(akl_bench_queue *queue, const akl_bench_plan *plan,
                            const akl_text_list *topics)
{
    if (!queue->declared)
        return true;
    akl_amqp_admin admin = {0};
    bool is_good = akl_amqp_admin_open(&admin, &plan->target);
    while (is_good && queue->declared > 0) {
        amqp_queue_delete(admin.connection, AKL_AMQP_ADMIN_CHANNEL,
                          amqp_cstring_bytes(topics->items[--queue->declared].data), false, false);
        is_good = akl_amqp_admin_check(&admin);
    }
    if (!is_good)
        akl_say("cannot remove the queue %s, which expires in a day: %s", queue->name, admin.error);
    akl_amqp_admin_close(&admin);
    return is_good;
}

#endif
