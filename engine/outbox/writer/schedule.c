/* The forms of schedule. */
#include <stdio.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/outbox/codec.h"
#include "engine/outbox/writer/request.h"
#include "engine/outbox/writer/submission.h"

static akl_amount amount_of(size_t rows, ackline_bytes body)
{
    return (akl_amount){rows, rows * body.size};
}

static akl_submission *copy_request(ackline_outbox *outbox, const akl_request *call)
{
    const ackline_message *message = &call->message;
    const ackline_bytes type = ackline_text(call->options.type);
    const size_t headers_size = akl_headers_encoded_size(message->headers, message->header_count);
    const size_t size = sizeof(akl_submission) + call->subscriber_count * sizeof(ackline_row) +
                        message->id.size + message->topic.size + message->key.size + type.size +
                        message->body.size + headers_size;
    akl_submission *submission = ackline_engine_allocate(outbox->engine, size);
    if (!submission)
        return NULL;
    submission->next = NULL;
    submission->size = size;
    submission->is_tied_to_next = submission->is_awaited = false;
    atomic_init(&submission->is_committed, false);
    submission->token = message->token;
    submission->row_count = (uint32_t)call->subscriber_count;
    submission->status = ACKLINE_OK;
    submission->error[0] = '\0';

    char *cursor = (char *)(submission->rows + submission->row_count);
    ackline_row row = {.struct_size = sizeof row,
                       .created_unix_ns = akl_outbox_unix_ns(outbox),
                       .partition = ackline_store_partition(message->key, message->id),
                       .message_flags = message->flags,
                       .timestamp_unix_ns = message->timestamp_unix_ns,
                       .message_partition =
                           message->flags & ACKLINE_MESSAGE_PARTITION ? message->partition : 0};
    row.id = akl_bytes_append(&cursor, message->id);
    row.topic = akl_bytes_append(&cursor, message->topic);
    row.key = akl_bytes_append(&cursor, message->key);
    row.type = akl_bytes_append(&cursor, type);
    row.body = akl_bytes_append(&cursor, message->body);
    row.headers = (ackline_bytes){cursor, headers_size};
    akl_headers_encode(message->headers, message->header_count, cursor);
    if (call->options.not_before_unix_ns > row.created_unix_ns) {
        row.state = ACKLINE_ROW_WAITING;
        row.due_unix_ns = call->options.not_before_unix_ns;
    }

    akl_span_begin_schedule(outbox, &submission->span, row.id, row.topic, &message->parent);
    ackline_traceparent_format(&submission->span.context, submission->traceparent);
    row.context = ackline_text(submission->traceparent);
    for (size_t i = 0; i < call->subscriber_count; i++) {
        submission->rows[i] = row;
        submission->rows[i].destination = call->subscribers[i];
    }
    return submission;
}

static ackline_status reserve_and_copy(ackline_outbox *outbox, akl_request *call,
                                       akl_submission **out)
{
    const ackline_status status = akl_request_find_subscribers(outbox, call);
    if (status != ACKLINE_OK)
        return status;
    const akl_amount amount = amount_of(call->subscriber_count, call->message.body);
    if (!akl_quota_reserve(&outbox->quota, amount))
        return ackline_set_error(ACKLINE_FULL, "the cap on pending rows or bytes is reached");
    *out = copy_request(outbox, call);
    if (*out)
        return ACKLINE_OK;
    akl_quota_settle(&outbox->quota, amount, (akl_amount){0});
    return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a copy of the message");
}

/* Observers may call the library, so the text is put back after them. */
static ackline_status trace_refusal(ackline_outbox *outbox, const akl_request *call,
                                    ackline_status status)
{
    char error[AKL_ESCAPED_NAME_SIZE];
    akl_outbox_span span;

    snprintf(error, sizeof error, "%s", ackline_last_error());
    akl_span_begin_schedule(outbox, &span, call->message.id, call->message.topic,
                            &call->message.parent);
    akl_outbox_span_end(outbox, &span, akl_error_type(status), error);
    return ackline_set_error(status, "%s", error);
}

/* NULL, with `*status` set, if the call is refused. */
static akl_submission *prepare(ackline_outbox *outbox, const ackline_message *message,
                               const ackline_schedule_options *options, ackline_status *status)
{
    akl_request call;
    akl_submission *submission = NULL;

    *status = akl_request_read(outbox, message, options, &call);
    if (*status == ACKLINE_OK)
        *status = ackline_outbox_start(outbox);
    if (*status == ACKLINE_OK) {
        *status = reserve_and_copy(outbox, &call, &submission);
        if (*status != ACKLINE_OK)
            trace_refusal(outbox, &call, *status);
    }
    if (!submission)
        akl_count(&outbox->counters.schedule_errors, 1);
    return submission;
}

void akl_submission_settle(ackline_outbox *outbox, akl_submission *submission,
                           ackline_status status, const char *error, const bool *duplicate)
{
    uint32_t stored = 0;
    char id[AKL_ESCAPED_NAME_SIZE], conflict[AKL_ESCAPED_NAME_SIZE + 80];

    submission->duplicates = status == ACKLINE_OK ? akl_submission_count(submission, duplicate) : 0;
    if (status == ACKLINE_CONFLICT && !submission->conflicts) {
        error = "not stored, as another message of its batch has a conflict";
    } else if (status == ACKLINE_CONFLICT) {
        snprintf(conflict, sizeof conflict,
                 "another topic, key, type, body or partition is already stored with the id \"%s\"",
                 akl_escape(id, sizeof id, submission->rows[0].id));
        error = conflict;
    }
    if (status == ACKLINE_OK) {
        stored = submission->row_count - submission->duplicates;
        akl_count(&outbox->counters.scheduled, stored);
        akl_count(&outbox->counters.duplicates, submission->duplicates);
        submission->status = stored ? ACKLINE_OK : ACKLINE_DUPLICATE;
    } else {
        akl_count(&outbox->counters.schedule_errors, 1);
        snprintf(submission->error, sizeof submission->error, "%.*s",
                 (int)akl_cut_text(error, sizeof submission->error - 1), error);
        submission->status = status;
    }
    const ackline_bytes body = submission->rows[0].body;
    akl_quota_settle(&outbox->quota, amount_of(submission->row_count, body),
                     amount_of(stored, body));
    akl_outbox_span_end(outbox, &submission->span, akl_error_type(status), submission->error);
}

void akl_submission_receipt(const akl_submission *submission, ackline_receipt *receipt)
{
    const ackline_bytes id = submission->rows[0].id;

    *receipt = (ackline_receipt){
        .struct_size = sizeof *receipt,
        .status = submission->status,
        .stored =
            submission->status == ACKLINE_OK ? submission->row_count - submission->duplicates : 0,
        .duplicates = submission->duplicates,
        .conflicts = submission->status == ACKLINE_CONFLICT ? submission->conflicts : 0,
        .token = submission->token,
        .id_size = id.size,
    };
    memcpy(receipt->id, id.data, id.size);
    memcpy(receipt->error, submission->error, strlen(submission->error));
}

/* Frees a settled submission, and gives its result to the caller. */
static ackline_status answer(ackline_outbox *outbox, akl_submission *submission,
                             ackline_receipt *receipt)
{
    ackline_receipt ours;
    akl_submission_receipt(submission, &ours);
    ackline_engine_release(outbox->engine, submission);
    if (receipt)
        akl_write_struct(receipt, &ours, sizeof ours, "ackline_receipt");
    if (ours.status == ACKLINE_DUPLICATE)
        return ackline_set_error(ours.status, "the id \"%s\" is already stored", ours.id);
    return ours.status == ACKLINE_OK ? ACKLINE_OK
                                     : ackline_set_error(ours.status, "%s", ours.error);
}

static ackline_status check_call(const ackline_outbox *outbox, const ackline_receipt *receipt)
{
    const ackline_status status = akl_outbox_check(outbox);
    if (status == ACKLINE_OK && receipt && receipt->struct_size < sizeof(uint64_t))
        return ackline_set_error(ACKLINE_INVALID, "the receipt's struct_size is not set");
    return status;
}

ackline_status ackline_outbox_schedule(ackline_outbox *outbox, const ackline_message *message,
                                       const ackline_schedule_options *options,
                                       ackline_receipt *receipt)
{
    ackline_status status = check_call(outbox, receipt);
    akl_submission *submission =
        status == ACKLINE_OK ? prepare(outbox, message, options, &status) : NULL;
    if (!submission)
        return status;
    status = akl_committer_commit(outbox, submission);
    if (status != ACKLINE_OK)
        akl_submission_settle(outbox, submission, status, ackline_last_error(), NULL);
    return answer(outbox, submission, receipt);
}

/* Ends and frees submissions that will not be stored, and keeps the last error. */
static ackline_status abandon(ackline_outbox *outbox, akl_submission *first, ackline_status status)
{
    char error[AKL_ESCAPED_NAME_SIZE];

    snprintf(error, sizeof error, "%s", ackline_last_error());
    for (akl_submission *next; first; first = next) {
        next = first->next;
        akl_submission_settle(outbox, first, status, error, NULL);
        ackline_engine_release(outbox->engine, first);
    }
    return ackline_set_error(status, "%s", error);
}

static ackline_status check_group(const ackline_outbox *outbox, size_t rows, size_t bytes)
{
    if (rows > ACKLINE_OUTBOX_MAX_BATCH_RECORDS)
        return ackline_set_error(ACKLINE_TOO_LARGE, "the batch makes more than %d records",
                                 ACKLINE_OUTBOX_MAX_BATCH_RECORDS);
    if (bytes > outbox->options.max_queued_bytes)
        return ackline_set_error(ACKLINE_TOO_LARGE,
                                 "the batch takes more than max_queued_bytes, which is %zu",
                                 outbox->options.max_queued_bytes);
    return ACKLINE_OK;
}

ackline_status ackline_outbox_submit_batch(ackline_outbox *outbox, const ackline_message *messages,
                                           size_t count, const ackline_schedule_options *options,
                                           size_t *refused)
{
    ackline_status status = akl_outbox_check(outbox);
    akl_submissions group = {0};
    size_t rows = 0, bytes = 0, unused;

    refused = refused ? refused : &unused;
    *refused = count;
    if (status != ACKLINE_OK || !count)
        return status;
    for (size_t i = 0; i < count && status == ACKLINE_OK; i++) {
        const void *message =
            i ? (const char *)messages + i * messages->struct_size : (const void *)messages;
        akl_submission *submission = prepare(outbox, message, options, &status);
        if (!submission) {
            *refused = status == ACKLINE_FULL || status == ACKLINE_CLOSED ? count : i;
            return abandon(outbox, group.first, status);
        }
        akl_submissions_push(&group, submission);
        rows += submission->row_count;
        bytes += submission->size;
        if (count > 1)
            status = check_group(outbox, rows, bytes);
    }
    if (status == ACKLINE_OK)
        status = akl_committer_submit(outbox, group, bytes);
    return status == ACKLINE_OK ? status : abandon(outbox, group.first, status);
}

ackline_status ackline_outbox_submit(ackline_outbox *outbox, const ackline_message *message,
                                     const ackline_schedule_options *options)
{
    return ackline_outbox_submit_batch(outbox, message, 1, options, NULL);
}

ackline_status ackline_outbox_schedule_in(ackline_outbox *outbox, const char *system,
                                          void *transaction, const ackline_message *message,
                                          const ackline_schedule_options *options,
                                          ackline_receipt *receipt)
{
    ackline_status status = check_call(outbox, receipt);
    if (status != ACKLINE_OK)
        return status;
    if (!transaction)
        return ackline_set_error(ACKLINE_INVALID, "the connection is NULL");
    if (!system || strcmp(system, outbox->store.system) != 0)
        return ackline_set_error(ACKLINE_INVALID, "the outbox's store is %s, not %s",
                                 outbox->store.system, system ? system : "NULL");
    akl_submission *submission = prepare(outbox, message, options, &status);
    if (!submission)
        return status;

    const ackline_row *rows[AKL_MAX_DESTINATIONS];
    bool duplicate[AKL_MAX_DESTINATIONS] = {0};
    for (size_t i = 0; i < submission->row_count; i++)
        rows[i] = &submission->rows[i];
    status = outbox->store.append(rows, submission->row_count, duplicate, transaction,
                                  outbox->store.state);
    submission->conflicts = akl_submission_count(submission, duplicate);
    akl_submission_settle(outbox, submission, status, ackline_last_error(), duplicate);
    return answer(outbox, submission, receipt);
}
