/*
 * Tags count from 1 on each channel. The broker answers them in any order, singly or "up to here".
 *
 * An unroutable message is returned and then acked, and the return has no tag. Nothing is added to
 * messages to tell them apart. Instead a return is remembered by a hash of what it holds, and the
 * next ack of a message with that hash becomes a failure. Among messages that are the same byte for
 * byte, that may pick a twin that the broker also acked; the number delivered is right even then.
 *
 * A message that passes its deadline is settled but keeps its place until the broker answers, so
 * that its late return is never charged to another.
 */
#include "confirms.h"

#include <ackline/extension.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/bytes.h"

typedef struct akl_amqp_pending {
    ackline_delivery delivery; /* zero once settled */
    uint64_t end_offset;
    akl_amqp_fingerprint fingerprint;
    uint32_t body_size;
    bool is_answered;
} pending;

typedef struct akl_amqp_return {
    akl_amqp_fingerprint fingerprint;
    bool may_be_delivered;
    bool is_altered; /* the broker changed its properties, so only the content counts */
} returned;

bool akl_amqp_confirms_init(akl_amqp_confirms *confirms, const akl_amqp_settings *settings)
{
    size_t slots = 1;
    while (slots < settings->max_unconfirmed)
        slots *= 2;
    confirms->settings = settings;
    confirms->mask = slots - 1;
    confirms->oldest = confirms->oldest_unsettled = confirms->next = 1;
    confirms->window = ackline_engine_allocate(settings->engine, slots * sizeof(pending));
    confirms->returns = ackline_engine_allocate(settings->engine, slots * sizeof(returned));
    return confirms->window && confirms->returns;
}

void akl_amqp_confirms_release(akl_amqp_confirms *confirms)
{
    if (!confirms->settings)
        return;
    ackline_engine_release(confirms->settings->engine, confirms->window);
    ackline_engine_release(confirms->settings->engine, confirms->returns);
}

static pending *pending_at(const akl_amqp_confirms *confirms, uint64_t tag)
{
    return &confirms->window[tag & confirms->mask];
}

static returned *return_at(const akl_amqp_confirms *confirms, size_t index)
{
    return &confirms->returns[(confirms->first_return + index) & confirms->mask];
}

void akl_amqp_confirms_add(akl_amqp_confirms *confirms, ackline_delivery delivery,
                           const ackline_message *message, amqp_bytes_t properties,
                           uint64_t end_offset)
{
    uint64_t content = XXH64(message->topic.data, message->topic.size, 0);
    content = XXH64(message->id.data, message->id.size, content);
    content = XXH64(message->body.data, message->body.size, content);
    *pending_at(confirms, confirms->next++) =
        (pending){.delivery = delivery,
                  .end_offset = end_offset,
                  .fingerprint = {content, XXH64(properties.bytes, properties.len, 0)},
                  .body_size = (uint32_t)message->body.size};
}

static void settle_unacked(akl_amqp_confirms *confirms, pending *entry, const akl_amqp_error *error,
                           ackline_outcome outcome)
{
    if (entry->delivery)
        akl_amqp_error_settle(error, confirms->producer, entry->delivery, outcome);
    entry->delivery = 0;
}

static bool take_return(akl_amqp_confirms *confirms, akl_amqp_fingerprint fingerprint,
                        returned *taken)
{
    for (size_t i = 0; i < confirms->return_count; i++) {
        *taken = *return_at(confirms, i);
        if (taken->fingerprint.content == fingerprint.content &&
            (taken->is_altered || taken->fingerprint.properties == fingerprint.properties)) {
            for (; i > 0; i--)
                *return_at(confirms, i) = *return_at(confirms, i - 1);
            confirms->first_return++;
            confirms->return_count--;
            return true;
        }
    }
    return false;
}

static void answer(akl_amqp_confirms *confirms, pending *entry, bool is_ack)
{
    static const akl_amqp_error nacked = {.cause = ACKLINE_CAUSE_REJECTED,
                                          .text = "the broker nacked it"};
    static const akl_amqp_error returned_anyway = {
        .cause = ACKLINE_CAUSE_UNROUTABLE,
        .code = AMQP_NO_ROUTE,
        .text = "returned: NO_ROUTE - direct reply-to and delayed exchanges also return what they "
                "deliver; turn mandatory off for them"};
    if (entry->is_answered)
        return;
    returned match;
    if (!is_ack) {
        /* One queue's refusal or crash is enough for a nack, while others keep the message. */
        settle_unacked(confirms, entry, &nacked, ACKLINE_UNKNOWN);
    } else if (take_return(confirms, entry->fingerprint, &match)) {
        if (match.may_be_delivered)
            settle_unacked(confirms, entry, &returned_anyway, ACKLINE_UNKNOWN);
        else
            settle_unacked(confirms, entry, &confirms->return_reason, ACKLINE_FAILED);
    } else if (entry->delivery) {
        ackline_transport_settle(confirms->producer, entry->delivery, NULL);
    }
    entry->delivery = 0;
    entry->is_answered = true;
}

static bool answer_tags(akl_amqp_confirms *confirms, uint64_t last, bool multiple, bool is_ack)
{
    if (multiple && last == 0)
        last = confirms->next - 1;
    if (last >= confirms->next)
        return false;
    for (uint64_t tag = multiple ? confirms->oldest : last; tag >= confirms->oldest && tag <= last;
         tag++)
        answer(confirms, pending_at(confirms, tag), is_ack);

    while (confirms->oldest < confirms->next && pending_at(confirms, confirms->oldest)->is_answered)
        confirms->oldest++;
    if (confirms->oldest_unsettled < confirms->oldest)
        confirms->oldest_unsettled = confirms->oldest;
    return true;
}

/* A return that matches nothing is an error, since the ack that follows it would be false. */
static bool remember_return(akl_amqp_confirms *confirms, akl_amqp_fingerprint fingerprint)
{
    bool content_matches = false, all_matches = false;
    for (uint64_t tag = confirms->oldest; tag < confirms->next && !all_matches; tag++) {
        const pending *entry = pending_at(confirms, tag);
        if (!entry->is_answered && entry->fingerprint.content == fingerprint.content) {
            content_matches = true;
            all_matches = entry->fingerprint.properties == fingerprint.properties;
        }
    }
    if (!content_matches || confirms->return_count >= akl_amqp_confirms_span(confirms))
        return false;
    *return_at(confirms, confirms->return_count++) =
        (returned){.fingerprint = fingerprint,
                   .may_be_delivered = confirms->arriving.may_be_delivered,
                   .is_altered = !all_matches};
    return true;
}

/* The delayed-message exchange returns each message that it holds for later. */
static bool asks_for_delay(const amqp_basic_properties_t *properties)
{
    if (!(properties->_flags & AMQP_BASIC_HEADERS_FLAG))
        return false;
    for (int i = 0; i < properties->headers.num_entries; i++) {
        const amqp_bytes_t name = properties->headers.entries[i].key;
        if (akl_bytes_equal((ackline_bytes){name.bytes, name.len}, ackline_text("x-delay")))
            return true;
    }
    return false;
}

/* Up to RabbitMQ 4.1, a direct reply is returned even when it is delivered. */
static bool is_direct_reply(const amqp_basic_return_t *method)
{
    static const char prefix[] = "amq.rabbitmq.reply-to.";
    return method->exchange.len == 0 && method->routing_key.len >= strlen(prefix) &&
           memcmp(method->routing_key.bytes, prefix, strlen(prefix)) == 0;
}

static bool receive_content(akl_amqp_confirms *confirms, const amqp_frame_t *frame)
{
    XXH64_state_t *content = &confirms->arriving.content;
    if (frame->frame_type != confirms->arriving.expected_frame)
        return false;

    if (frame->frame_type == AMQP_FRAME_HEADER) {
        if (frame->payload.properties.class_id != AMQP_BASIC_CLASS)
            return false;
        const amqp_basic_properties_t *properties = frame->payload.properties.decoded;
        const amqp_bytes_t raw = frame->payload.properties.raw;
        const amqp_bytes_t id = properties->_flags & AMQP_BASIC_MESSAGE_ID_FLAG
                                    ? properties->message_id
                                    : amqp_empty_bytes;
        XXH64_reset(content, XXH64(id.bytes, id.len, confirms->arriving.key_hash));
        confirms->arriving.properties_hash = XXH64(raw.bytes, raw.len, 0);
        confirms->arriving.may_be_delivered |= asks_for_delay(properties);
        confirms->arriving.body_left = frame->payload.properties.body_size;
    } else {
        const amqp_bytes_t piece = frame->payload.body_fragment;
        if (piece.len > confirms->arriving.body_left)
            return false;
        XXH64_update(content, piece.bytes, piece.len);
        confirms->arriving.body_left -= piece.len;
    }

    confirms->arriving.expected_frame = confirms->arriving.body_left ? AMQP_FRAME_BODY : 0;
    return confirms->arriving.body_left ||
           remember_return(confirms, (akl_amqp_fingerprint){XXH64_digest(content),
                                                            confirms->arriving.properties_hash});
}

static void begin_return(akl_amqp_confirms *confirms, const amqp_basic_return_t *method)
{
    akl_amqp_error *reason = &confirms->return_reason;
    akl_amqp_error_set(reason, ACKLINE_CAUSE_UNROUTABLE,
                       "returned: %.*s - exchange '%s' has no queue for it",
                       (int)method->reply_text.len, (const char *)method->reply_text.bytes,
                       confirms->settings->exchange);
    reason->code = method->reply_code;
    confirms->arriving.key_hash = XXH64(method->routing_key.bytes, method->routing_key.len, 0);
    confirms->arriving.may_be_delivered = is_direct_reply(method);
    confirms->arriving.expected_frame = AMQP_FRAME_HEADER;
}

bool akl_amqp_confirms_receive(akl_amqp_confirms *confirms, const amqp_frame_t *frame)
{
    if (frame->frame_type != AMQP_FRAME_METHOD)
        return receive_content(confirms, frame);
    if (confirms->arriving.expected_frame)
        return false;

    const amqp_basic_ack_t *ack = frame->payload.method.decoded;
    const amqp_basic_nack_t *nack = frame->payload.method.decoded;
    switch (frame->payload.method.id) {
    case AMQP_BASIC_ACK_METHOD:
        return answer_tags(confirms, ack->delivery_tag, ack->multiple, true);
    case AMQP_BASIC_NACK_METHOD:
        return answer_tags(confirms, nack->delivery_tag, nack->multiple, false);
    case AMQP_BASIC_RETURN_METHOD:
        begin_return(confirms, frame->payload.method.decoded);
        return true;
    default:
        return false;
    }
}

/* Tags are in the order of acceptance, so the oldest is the first to be due. */
uint64_t akl_amqp_confirms_expire(akl_amqp_confirms *confirms, const akl_amqp_error *last_error)
{
    const uint64_t timeout_ns = confirms->settings->delivery_timeout_ns;
    for (; confirms->oldest_unsettled < confirms->next; confirms->oldest_unsettled++) {
        pending *entry = pending_at(confirms, confirms->oldest_unsettled);
        if (!entry->delivery)
            continue;
        if (timeout_ns == ACKLINE_FOREVER)
            break;
        const uint64_t age_ns = ackline_transport_age_ns(confirms->producer, entry->delivery);
        if (age_ns < timeout_ns)
            return timeout_ns - age_ns;

        akl_amqp_error timeout;
        akl_amqp_error_set(&timeout, ACKLINE_CAUSE_TIMED_OUT, "not confirmed in time%s%s",
                           last_error->cause ? ": " : "",
                           last_error->cause ? last_error->text : "");
        settle_unacked(confirms, entry, &timeout, ACKLINE_UNKNOWN);
    }
    return ACKLINE_FOREVER;
}

bool akl_amqp_confirms_stalled(const akl_amqp_confirms *confirms)
{
    return akl_amqp_confirms_full(confirms) && confirms->oldest_unsettled == confirms->next;
}

void akl_amqp_confirms_abandon(akl_amqp_confirms *confirms, const akl_amqp_error *error,
                               uint64_t written)
{
    for (uint64_t tag = confirms->oldest_unsettled; tag < confirms->next; tag++) {
        pending *entry = pending_at(confirms, tag);
        settle_unacked(confirms, entry, error,
                       entry->end_offset > written ? ACKLINE_FAILED : ACKLINE_UNKNOWN);
    }
    confirms->oldest = confirms->oldest_unsettled = confirms->next = 1;
    confirms->return_count = 0;
    confirms->arriving.expected_frame = 0;
}

/* The broker gives no tag, but the size in its words finds the first message that was too large. */
static uint64_t find_oversized(const akl_amqp_confirms *confirms, const akl_amqp_error *error)
{
    static const char words[] = "PRECONDITION_FAILED - message size ";
    if (strncmp(error->text, words, strlen(words)) != 0)
        return 0;
    const unsigned long size = strtoul(error->text + strlen(words), NULL, 10);
    for (uint64_t tag = confirms->oldest; tag < confirms->next; tag++)
        if (pending_at(confirms, tag)->body_size == size)
            return tag;
    return 0;
}

/* The refused publish and all after it were discarded, so the newest certainly was. */
void akl_amqp_confirms_fail_discarded(akl_amqp_confirms *confirms, const akl_amqp_error *error)
{
    if (akl_amqp_confirms_span(confirms) == 0)
        return;
    const uint64_t oversized = find_oversized(confirms, error);
    if (oversized) {
        akl_amqp_error too_large = *error;
        too_large.cause = ACKLINE_CAUSE_TOO_LARGE;
        settle_unacked(confirms, pending_at(confirms, oversized), &too_large, ACKLINE_FAILED);
    }
    for (uint64_t tag = oversized ? oversized : confirms->next - 1; tag < confirms->next; tag++)
        settle_unacked(confirms, pending_at(confirms, tag), error, ACKLINE_FAILED);
}
