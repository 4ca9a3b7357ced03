/* The questions that the outbox asks about the rows as a whole. */
#include "engine/outbox/stores/sql/methods.h"

typedef struct visitor {
    union {
        void (*topic)(ackline_bytes topic, void *user);
        void (*destination)(const char *destination, void *user);
        void (*backlog)(const ackline_backlog *backlog, void *user);
    } visit;
    void *user;
} visitor;

static bool visit_topic(const akl_sql_value *columns, void *user)
{
    const visitor *self = user;
    self->visit.topic(columns[0].bytes, self->user);
    return true;
}

static ackline_status tripped_topics(const char *destination, ackline_bytes after, uint32_t limit,
                                     void (*visit)(ackline_bytes topic, void *user), void *user,
                                     void *state)
{
    return akl_sql_run_alone(
        state, AKL_SQL_READ,
        (akl_sql_call){AKL_SQL_READ_TRIPPED_TOPICS,
                       AKL_VALUES(akl_name(destination), akl_string(after), akl_integer(limit)),
                       .visit = visit_topic,
                       .user = &(visitor){.visit.topic = visit, .user = user}},
        NULL);
}

static bool visit_destination(const akl_sql_value *columns, void *user)
{
    const visitor *self = user;
    self->visit.destination(columns[0].bytes.data, self->user);
    return true;
}

static ackline_status unserved(uint64_t now_unix_ns, uint64_t clock_unix_ns,
                               void (*visit)(const char *destination, void *user), void *user,
                               void *state)
{
    akl_transaction transaction = akl_transaction_begin(state, AKL_SQL_READ);
    uint64_t clock = akl_sql_clock(&transaction, clock_unix_ns);
    akl_transaction_run(
        &transaction,
        (akl_sql_call){AKL_SQL_READ_UNSERVED, AKL_VALUES(akl_time(now_unix_ns), akl_time(clock)),
                       .visit = visit_destination,
                       .user = &(visitor){.visit.destination = visit, .user = user}});
    return akl_transaction_end(&transaction);
}

static ackline_status deliverable(const char *destination, uint64_t now_unix_ns, bool *any,
                                  void *state)
{
    akl_transaction transaction = akl_transaction_begin(state, AKL_SQL_READ);
    *any = akl_transaction_read_number(
        &transaction, (akl_sql_call){AKL_SQL_ANY_DELIVERABLE,
                                     AKL_VALUES(akl_name(destination), akl_time(now_unix_ns))});
    return akl_transaction_end(&transaction);
}

static bool visit_backlog(const akl_sql_value *columns, void *user)
{
    const visitor *self = user;
    self->visit.backlog(
        &(ackline_backlog){.struct_size = sizeof(ackline_backlog),
                           .destination = columns[0].bytes.data,
                           .pending = (uint64_t)columns[1].number,
                           .held = (uint64_t)columns[2].number,
                           .failed = (uint64_t)columns[3].number,
                           .completed = (uint64_t)columns[4].number,
                           .pending_bytes = (uint64_t)columns[5].number,
                           .oldest_pending_unix_ns = akl_ns_from_us(columns[6].number)},
        self->user);
    return true;
}

static ackline_status backlog(void (*visit)(const ackline_backlog *backlog, void *user), void *user,
                              void *state)
{
    akl_transaction transaction = akl_transaction_begin(state, AKL_SQL_READ);
    return akl_sql_end_and_visit(
        &transaction,
        (akl_sql_call){AKL_SQL_READ_BACKLOG, .visit = visit_backlog,
                       .user = &(visitor){.visit.backlog = visit, .user = user}},
        7);
}

void akl_sql_install_backlog(ackline_store *interface)
{
    interface->tripped_topics = tripped_topics;
    interface->unserved = unserved;
    interface->deliverable = deliverable;
    interface->backlog = backlog;
}
