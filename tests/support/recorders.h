/*
 * Callbacks that keep a copy of each confirmation, log entry and span. Any thread may record or
 * read, and a record never moves. A look-up that finds nothing aborts the test.
 */
#ifndef ACKLINE_TESTS_RECORDERS_H
#define ACKLINE_TESTS_RECORDERS_H

#include <ackline/ackline.h>
#include <pthread.h>

typedef struct recorded_confirmation {
    uint64_t step; /* one sequence across all three recorders */
    pthread_t thread;
    ackline_span_context current; /* ackline_span_current() in the callback */
    ackline_producer *producer;
    uint32_t flags;
    ackline_outcome outcome;
    ackline_cause cause;
    ackline_span_context publish_context;
    uint64_t token;
    int64_t transport_code, partition, offset;
    char id[256], topic[256], reason[256];
} recorded_confirmation;

void record_confirmation(const ackline_confirmation *confirmation, void *user); /* on_confirm */
uint32_t confirmation_count(void);
uint32_t outcome_count(ackline_outcome outcome);
void await_confirmations(uint32_t count);
const recorded_confirmation *confirmation_at(uint32_t index);
/* Also aborts if the token was confirmed twice. */
const recorded_confirmation *confirmation_of(uint64_t token);

typedef struct recorded_log {
    uint64_t step;
    ackline_log_level level;
    ackline_span_context context;
    char text[];
} recorded_log;

void record_log(const ackline_log_entry *entry, void *user); /* on_log */
uint32_t log_count(void);
const recorded_log *log_at(uint32_t index);
/* How many entries of this level hold `part`, which may be empty. */
uint32_t logs_with(ackline_log_level level, const char *part);

/* Recorded when it ends. */
typedef struct recorded_span {
    uint64_t begin_step, end_step;
    ackline_operation operation;
    ackline_span_kind kind;
    ackline_span_context context, parent, link;
    uint64_t start_unix_ns, end_unix_ns;
    char name[64], target[256];
    char error_type[64], error_text[256]; /* empty without an error */
    char attributes[2048];                /* "name=value\n" for each */
} recorded_span;

ackline_observer span_recorder(void);
uint32_t span_count(void);
uint32_t operation_count(ackline_operation operation);
const recorded_span *span_at(uint32_t index);
const recorded_span *span_of(ackline_span_context context);

/* Forget every record. Nothing may be recording. */
void forget_records(void);

#endif
