/*
 * Tags count from 1 on each channel. The broker answers them in any order, singly or "up to here".
 * Each queue confirms on its own, so one tag may stay unanswered while millions pass. The window is
 * therefore a sorted array, twice as long as the most that may be unanswered, and is packed when it
 * reaches its end.
 *
 * A delivery timeout counts from acceptance. Without one, a message's patience starts again at each
 * answer to a message ahead of it. So a slow broker times nothing out, while a stalled queue's
 * messages do, however many behind them are acked. Either way deadlines rise with tags.
 *
 * A message that passes its deadline, or that the engine has settled, keeps its place until the
 * broker answers, so that its late return is never charged to another.
 *
 * Twins are messages that match the same return. Nothing says which of them it was, so none is
 * settled until all are answered. They fail if each had a return, and are unknown otherwise.
 */
#include "confirms.h"

#include <ackline/extension.h>

#include "engine/base/deadline.h"

#define PATIENCE_NS (10 * AKL_NS_PER_SECOND)
#define HELD_NS (8 * AKL_NS_PER_SECOND) /* leaves time to connect before the ring is due */
#define HELD_MESSAGES 24
#define LAST_CHANCE_NS AKL_NS_PER_SECOND

typedef akl_amqp_pending pending;

static size_t capacity(const akl_amqp_confirms *confirms)
{
    return 2 * (size_t)confirms->settings->max_unconfirmed;
}

static bool is_patient(const akl_amqp_confirms *confirms)
{
    return !confirms->settings->delivery_timeout_ns;
}

bool akl_amqp_confirms_init(akl_amqp_confirms *confirms, const akl_amqp_settings *settings)
{
    confirms->settings = settings;
    confirms->window =
        ackline_engine_allocate(settings->engine, capacity(confirms) * sizeof(pending));
    confirms->returns.all = ackline_engine_allocate(settings->engine, settings->max_unconfirmed *
                                                                          sizeof(akl_amqp_return));
    return confirms->window && confirms->returns.all;
}

void akl_amqp_confirms_release(akl_amqp_confirms *confirms)
{
    if (!confirms->settings)
        return;
    ackline_engine_release(confirms->settings->engine, confirms->window);
    ackline_engine_release(confirms->settings->engine, confirms->returns.all);
}

/* An answered entry hands the time of its answer on to those behind it. */
static void pack(akl_amqp_confirms *confirms)
{
    size_t kept = 0, settled = 0;
    uint64_t since_ns = 0;
    for (size_t i = confirms->first; i < confirms->end; i++) {
        pending entry = confirms->window[i];
        if (is_patient(confirms))
            entry.since_ns = since_ns = akl_greatest(since_ns, entry.since_ns);
        if (!entry.is_answered) {
            confirms->window[kept++] = entry;
            settled += i < confirms->unsettled;
        }
    }
    confirms->first = 0;
    confirms->unsettled = settled;
    confirms->end = kept;
}

void akl_amqp_confirms_add(akl_amqp_confirms *confirms, pending *entry)
{
    if (confirms->end == capacity(confirms) || !confirms->unanswered)
        pack(confirms);
    entry->tag = ++confirms->last_tag;
    if (is_patient(confirms))
        entry->since_ns = entry->published_ns;
    confirms->window[confirms->end++] = *entry;
    akl_amqp_routes_publish(&confirms->routes, entry->route.key, entry->tag, entry->published_ns);
    confirms->unanswered++;
    confirms->events++;
}

/* The index of the first entry with this tag or a later one. */
static size_t find(const akl_amqp_confirms *confirms, uint64_t tag)
{
    size_t low = confirms->first, high = confirms->end;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (confirms->window[middle].tag < tag)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool akl_amqp_confirms_awaits(const akl_amqp_confirms *confirms, uint64_t tag)
{
    const size_t i = find(confirms, tag);
    return i < confirms->end && confirms->window[i].tag == tag && !confirms->window[i].is_answered;
}

void akl_amqp_confirms_settle(akl_amqp_confirms *confirms, pending *entry,
                              const akl_amqp_error *error, ackline_outcome outcome)
{
    if (entry->delivery)
        akl_amqp_error_settle(error, confirms->producer, entry->delivery, outcome);
    entry->delivery = 0;
}

/* Free its place. Without an error it is acked. */
static void finish(akl_amqp_confirms *confirms, size_t index, const akl_amqp_error *error,
                   ackline_outcome outcome)
{
    pending *entry = &confirms->window[index];
    if (error)
        akl_amqp_confirms_settle(confirms, entry, error, outcome);
    else if (entry->delivery)
        ackline_transport_settle(confirms->producer, entry->delivery, NULL);
    entry->delivery = 0;
    entry->is_answered = true;
    entry->since_ns = confirms->answered_ns;
    if (index < confirms->unsettled)
        confirms->advanced_ns = confirms->answered_ns;
    confirms->unanswered--;
}

static bool may_be(const pending *entry, const akl_amqp_return *returned)
{
    return !entry->is_answered && entry->tag <= returned->last_tag &&
           akl_amqp_return_matches(returned, entry->fingerprint);
}

/* Once all the messages that it may be are answered. */
static void finish_returned(akl_amqp_confirms *confirms, akl_amqp_return *returned)
{
    static const akl_amqp_error returned_anyway = {
        .cause = ACKLINE_CAUSE_UNROUTABLE,
        .code = AMQP_NO_ROUTE,
        .text = "returned: NO_ROUTE - direct reply-to and delayed exchanges also return what they "
                "deliver; turn mandatory off for them"};
    static const akl_amqp_error some_returned = {
        .cause = ACKLINE_CAUSE_UNROUTABLE,
        .code = AMQP_NO_ROUTE,
        .text = "returned: NO_ROUTE - it or an identical message; ids would tell them apart"};
    size_t twins = 0, oldest = 0;
    for (size_t i = confirms->end; i-- > confirms->first;) {
        if (!may_be(&confirms->window[i], returned))
            continue;
        if (!confirms->window[i].awaits_twins)
            return;
        twins++;
        oldest = i;
    }
    const akl_amqp_error *doubt = returned->may_be_delivered ? &returned_anyway
                                  : twins > returned->count  ? &some_returned
                                                             : NULL;
    for (size_t i = oldest; twins; i++) {
        if (may_be(&confirms->window[i], returned)) {
            finish(confirms, i, doubt ? doubt : &confirms->returns.reason,
                   doubt ? ACKLINE_UNKNOWN : ACKLINE_FAILED);
            twins--;
        }
    }
    akl_amqp_returns_remove(&confirms->returns, returned);
}

static void answer(akl_amqp_confirms *confirms, size_t index, bool is_ack, uint64_t now_ns)
{
    static const akl_amqp_error nacked = {.cause = ACKLINE_CAUSE_REJECTED,
                                          .text = "the broker nacked it"};
    pending *entry = &confirms->window[index];
    if (entry->is_answered || entry->awaits_twins)
        return;
    akl_amqp_routes_answer(&confirms->routes, entry->route.key, entry->tag, now_ns);
    confirms->taken_offset = akl_greatest(confirms->taken_offset, entry->end_offset);
    confirms->round_trip_ns = now_ns - akl_least(entry->published_ns, now_ns);
    confirms->answered_ns = now_ns;
    confirms->is_silent = false;
    confirms->events++;

    akl_amqp_return *returned = akl_amqp_returns_find(&confirms->returns, entry->fingerprint);
    const bool is_suspect = returned && may_be(entry, returned);
    if (!is_ack) {
        /* One queue's refusal or crash is enough for a nack, while others keep the message. */
        finish(confirms, index, &nacked, ACKLINE_UNKNOWN);
    } else if (!is_suspect) {
        finish(confirms, index, NULL, ACKLINE_ACKED);
    } else {
        entry->awaits_twins = true;
        if (is_patient(confirms))
            entry->since_ns = now_ns;
    }
    if (is_suspect)
        finish_returned(confirms, returned);
}

static void pass_settled(akl_amqp_confirms *confirms)
{
    const pending *window = confirms->window;
    while (confirms->unsettled < confirms->end && !window[confirms->unsettled].delivery)
        confirms->advanced_ns =
            akl_greatest(confirms->advanced_ns, window[confirms->unsettled++].since_ns);
    while (confirms->first < confirms->end && window[confirms->first].is_answered)
        confirms->first++;
}

static bool answer_tags(akl_amqp_confirms *confirms, uint64_t last, bool multiple, bool is_ack)
{
    if (multiple && last == 0)
        last = confirms->last_tag;
    if (last > confirms->last_tag)
        return false;
    const uint64_t now_ns = ackline_engine_now_ns(confirms->settings->engine);
    for (size_t i = multiple ? confirms->first : find(confirms, last);
         i < confirms->end && confirms->window[i].tag <= last; i++)
        answer(confirms, i, is_ack, now_ns);
    pass_settled(confirms);
    return true;
}

/* A return that matches nothing is an error, since the ack that follows it would be false. */
static bool keep_return(akl_amqp_confirms *confirms)
{
    akl_amqp_return *arrived = &confirms->returns.arriving;
    bool content_matches = false, all_matches = false;
    for (size_t i = confirms->first; i < confirms->end && !all_matches; i++) {
        const pending *entry = &confirms->window[i];
        if (!entry->is_answered && entry->fingerprint.content == arrived->fingerprint.content) {
            content_matches = true;
            all_matches = entry->fingerprint.properties == arrived->fingerprint.properties;
        }
    }
    if (!content_matches || confirms->returns.count >= confirms->unanswered)
        return false;
    arrived->is_altered = !all_matches;
    arrived->last_tag = confirms->last_tag;
    akl_amqp_returns_keep(&confirms->returns);
    return true;
}

bool akl_amqp_confirms_receive(akl_amqp_confirms *confirms, const amqp_frame_t *frame)
{
    akl_amqp_returns *returns = &confirms->returns;
    if (frame->frame_type != AMQP_FRAME_METHOD)
        return akl_amqp_returns_receive(returns, frame) &&
               (returns->expected_frame || keep_return(confirms));
    if (returns->expected_frame)
        return false;

    const amqp_basic_ack_t *ack = frame->payload.method.decoded;
    const amqp_basic_nack_t *nack = frame->payload.method.decoded;
    switch (frame->payload.method.id) {
    case AMQP_BASIC_ACK_METHOD:
        return answer_tags(confirms, ack->delivery_tag, ack->multiple, true);
    case AMQP_BASIC_NACK_METHOD:
        return answer_tags(confirms, nack->delivery_tag, nack->multiple, false);
    case AMQP_BASIC_RETURN_METHOD:
        akl_amqp_returns_begin(returns, frame->payload.method.decoded);
        return true;
    default:
        return false;
    }
}

static uint64_t due_ns(const akl_amqp_confirms *confirms, uint64_t since_ns, uint64_t progress_ns)
{
    return is_patient(confirms)
               ? akl_greatest(since_ns, progress_ns) + PATIENCE_NS
               : akl_add_saturating(since_ns, confirms->settings->delivery_timeout_ns);
}

uint64_t akl_amqp_confirms_unsent_due_ns(const akl_amqp_confirms *confirms, uint64_t accepted_ns)
{
    return due_ns(confirms, accepted_ns, confirms->answered_ns);
}

uint64_t akl_amqp_confirms_expire(akl_amqp_confirms *confirms, const akl_amqp_error *last_error)
{
    const uint64_t now_ns = ackline_engine_now_ns(confirms->settings->engine);
    for (; confirms->unsettled < confirms->end; pass_settled(confirms)) {
        pending *entry = &confirms->window[confirms->unsettled];
        const uint64_t deadline_ns = due_ns(confirms, entry->since_ns, confirms->advanced_ns);
        if (now_ns < deadline_ns)
            return deadline_ns == ACKLINE_FOREVER ? ACKLINE_FOREVER : deadline_ns - now_ns;

        akl_amqp_error timeout;
        akl_amqp_error_set(&timeout, ACKLINE_CAUSE_TIMED_OUT, "not confirmed in time%s%s",
                           last_error->cause ? ": " : "",
                           last_error->cause ? last_error->text : "");
        akl_amqp_confirms_settle(confirms, entry, &timeout, ACKLINE_UNKNOWN);
        confirms->is_silent = is_patient(confirms) && now_ns >= confirms->answered_ns + PATIENCE_NS;
    }
    return ACKLINE_FOREVER;
}

/* Many that were overtaken, and many behind them: a queue's flow control holds the connection. */
static uint64_t held_in(const akl_amqp_confirms *confirms)
{
    if (!is_patient(confirms) || confirms->unanswered < 2 * HELD_MESSAGES)
        return ACKLINE_FOREVER;
    const size_t next = find(confirms, confirms->routes.highest_answered + 1);
    const size_t behind = confirms->end - next;
    if (behind < HELD_MESSAGES || confirms->unanswered - behind < HELD_MESSAGES)
        return ACKLINE_FOREVER;
    const uint64_t until_ns =
        akl_greatest(confirms->answered_ns, confirms->window[next].published_ns) + HELD_NS;
    return until_ns - akl_least(ackline_engine_now_ns(confirms->settings->engine), until_ns);
}

void akl_amqp_confirms_begin(akl_amqp_confirms *confirms)
{
    if (confirms->was_held)
        confirms->answered_ns = ackline_engine_now_ns(confirms->settings->engine);
    confirms->was_held = false;
}

/* One stalled queue is silent too, so a second message has to go unanswered as well. */
static uint64_t silent_in(const akl_amqp_confirms *confirms)
{
    if (confirms->unsettled == confirms->end)
        return akl_amqp_confirms_full(confirms) ? 0 : ACKLINE_FOREVER;
    if (!confirms->is_silent)
        return ACKLINE_FOREVER;
    const uint64_t until_ns = confirms->window[confirms->unsettled].published_ns + LAST_CHANCE_NS;
    return until_ns - akl_least(ackline_engine_now_ns(confirms->settings->engine), until_ns);
}

uint64_t akl_amqp_confirms_stall_in(akl_amqp_confirms *confirms)
{
    const uint64_t held_ns = held_in(confirms);
    confirms->was_held |= !held_ns;
    return akl_least(held_ns, silent_in(confirms));
}

uint64_t akl_amqp_confirms_quiet_in(akl_amqp_confirms *confirms, uint64_t gap_ns)
{
    if (confirms->unsettled == confirms->end)
        return 0;
    const uint64_t now_ns = akl_monotonic_ns();
    if (confirms->events_seen != confirms->events) {
        confirms->events_seen = confirms->events;
        confirms->seen_ns = now_ns;
    }
    return gap_ns - akl_least(now_ns - confirms->seen_ns, gap_ns);
}

void akl_amqp_confirms_abandon(akl_amqp_confirms *confirms, const akl_amqp_error *error,
                               uint64_t written)
{
    for (size_t i = confirms->unsettled; i < confirms->end; i++) {
        pending *entry = &confirms->window[i];
        akl_amqp_confirms_settle(confirms, entry, error,
                                 entry->end_offset > written ? ACKLINE_FAILED : ACKLINE_UNKNOWN);
    }
    confirms->first = confirms->unsettled = confirms->end = confirms->unanswered = 0;
    confirms->last_tag = confirms->taken_offset = confirms->round_trip_ns = 0;
    akl_amqp_routes_end_channel(&confirms->routes);
    confirms->is_silent = false;
    confirms->returns.count = 0;
    confirms->returns.expected_frame = 0;
}
