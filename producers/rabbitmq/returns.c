/*
 * An unroutable message is returned and then acked, and the return has no tag. Nothing is added to
 * messages to tell them apart. Instead a return is remembered by a hash of what it holds, and the
 * ack of a message with that hash becomes a failure.
 */
#include "returns.h"

#include <string.h>

#include "engine/base/bytes.h"

akl_amqp_route akl_amqp_route_of(ackline_bytes exchange, ackline_bytes key)
{
    const uint64_t exchange_hash = XXH64(exchange.data, exchange.size, 0);
    const bool is_long = key.size >= AKL_AMQP_KEY_START_BYTES;
    return (akl_amqp_route){exchange_hash, XXH64(key.data, key.size, exchange_hash),
                            is_long ? XXH64(key.data, AKL_AMQP_KEY_START_BYTES, 0) : 0};
}

akl_amqp_fingerprint akl_amqp_fingerprint_of(akl_amqp_route route, const ackline_message *message,
                                             amqp_bytes_t properties)
{
    const uint64_t seed = XXH64(message->id.data, message->id.size, route.key);
    return (akl_amqp_fingerprint){XXH64(message->body.data, message->body.size, seed),
                                  XXH64(properties.bytes, properties.len, 0)};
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

void akl_amqp_returns_begin(akl_amqp_returns *returns, const amqp_basic_return_t *method)
{
    const ackline_bytes exchange = {method->exchange.bytes, method->exchange.len};
    const ackline_bytes key = {method->routing_key.bytes, method->routing_key.len};
    akl_amqp_error_set(&returns->reason, ACKLINE_CAUSE_UNROUTABLE,
                       "returned: %.*s - exchange '%.*s' has no queue for it",
                       (int)method->reply_text.len, (const char *)method->reply_text.bytes,
                       (int)exchange.size, exchange.size ? (const char *)exchange.data : "");
    returns->reason.code = method->reply_code;
    returns->key_hash = akl_amqp_route_of(exchange, key).key;
    returns->arriving.may_be_delivered = is_direct_reply(method);
    returns->expected_frame = AMQP_FRAME_HEADER;
}

bool akl_amqp_returns_receive(akl_amqp_returns *returns, const amqp_frame_t *frame)
{
    if (frame->frame_type != returns->expected_frame)
        return false;

    if (frame->frame_type == AMQP_FRAME_HEADER) {
        if (frame->payload.properties.class_id != AMQP_BASIC_CLASS)
            return false;
        const amqp_basic_properties_t *properties = frame->payload.properties.decoded;
        const amqp_bytes_t raw = frame->payload.properties.raw;
        const amqp_bytes_t id = properties->_flags & AMQP_BASIC_MESSAGE_ID_FLAG
                                    ? properties->message_id
                                    : amqp_empty_bytes;
        XXH64_reset(&returns->content, XXH64(id.bytes, id.len, returns->key_hash));
        returns->arriving.fingerprint.properties = XXH64(raw.bytes, raw.len, 0);
        returns->arriving.may_be_delivered |= asks_for_delay(properties);
        returns->body_left = frame->payload.properties.body_size;
    } else {
        const amqp_bytes_t piece = frame->payload.body_fragment;
        if (piece.len > returns->body_left)
            return false;
        XXH64_update(&returns->content, piece.bytes, piece.len);
        returns->body_left -= piece.len;
    }
    returns->expected_frame = returns->body_left ? AMQP_FRAME_BODY : 0;
    returns->arriving.fingerprint.content = XXH64_digest(&returns->content);
    return true;
}

void akl_amqp_returns_keep(akl_amqp_returns *returns)
{
    akl_amqp_return merged = returns->arriving;
    merged.count = 1;
    for (size_t i = returns->count; i--;) {
        akl_amqp_return *older = &returns->all[i];
        if (akl_amqp_return_matches(older, merged.fingerprint) ||
            akl_amqp_return_matches(&merged, older->fingerprint)) {
            merged.count += older->count;
            merged.may_be_delivered |= older->may_be_delivered;
            merged.is_altered |= older->is_altered;
            akl_amqp_returns_remove(returns, older);
        }
    }
    returns->all[returns->count++] = merged;
}

akl_amqp_return *akl_amqp_returns_find(const akl_amqp_returns *returns,
                                       akl_amqp_fingerprint fingerprint)
{
    for (size_t i = 0; i < returns->count; i++)
        if (akl_amqp_return_matches(&returns->all[i], fingerprint))
            return &returns->all[i];
    return NULL;
}

void akl_amqp_returns_remove(akl_amqp_returns *returns, akl_amqp_return *returned)
{
    *returned = returns->all[--returns->count];
}
