/*
 * RabbitMQ refuses a publish by closing the channel. It discards all that follows, and never
 * answers what came before. Three things contain that:
 *
 * - A message that may well be refused has a trial, alone on the channel: the largest body so far,
 *   the first for an exchange other than the producer's, or one whose route was refused before.
 *   So has a new routing key, within an allowance, since a producer may use each key only once.
 * - The close has no tag, but its text names a size, a routing key or an exchange. Messages that
 *   match are blamed. The others go again if they were discarded, and else move no circuit.
 * - What was refused is remembered, so that its like fail without reaching the broker.
 *
 * Rights and exchanges can change between two messages with the same route. So only the newest that
 * matches, and those after it, were certainly discarded. A channel's size limit never changes.
 */
#include "refusals.h"

#include <ackline/extension.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/deadline.h"

#define SMALL_BODY_BYTES 4096 /* taken to be under any broker's limit */
/* A stalled queue answers nothing, so each wait around a trial has an end. */
#define STALLED_GAP_NS AKL_NS_PER_SECOND    /* for answers that a later one has overtaken */
#define SLOW_GAP_NS (4 * AKL_NS_PER_SECOND) /* for answers that may only be slow */
#define TRIAL_WAIT_NS (2 * AKL_NS_PER_SECOND)
#define TRIAL_WAIT_NS_PER_BYTE 10000
#define LONGEST_TRIAL_NS (5 * AKL_NS_PER_SECOND)
#define FIRST_PERIOD_NS AKL_NS_PER_SECOND
#define LONGEST_PERIOD_NS (16 * AKL_NS_PER_SECOND)
#define KEY_ALLOWANCE_NS (2 * AKL_NS_PER_SECOND)
#define KEY_ALLOWANCE 256
#define ABSENT AKL_AMQP_REMEMBERED

typedef struct culprit {
    enum {
        NOBODY,
        BY_SIZE,
        BY_KEY,
        BY_EXCHANGE
    } kind;
    uint64_t value; /* the limit, or a hash */
} culprit;

static size_t index_of(const akl_amqp_hashes *hashes, uint64_t hash)
{
    for (size_t i = 0; i < akl_least(hashes->added, AKL_AMQP_REMEMBERED); i++)
        if (hashes->all[i] == hash)
            return i;
    return ABSENT;
}

static size_t add_hash(akl_amqp_hashes *hashes, uint64_t hash)
{
    const size_t index = hashes->added++ % AKL_AMQP_REMEMBERED;
    hashes->all[index] = hash;
    return index;
}

static size_t body_limit(const akl_amqp_refusals *refusals)
{
    return atomic_load_explicit(&refusals->body_limit, memory_order_relaxed);
}

static void renew_allowance(akl_amqp_refusals *refusals)
{
    refusals->allowance.left_ns = KEY_ALLOWANCE_NS;
    refusals->allowance.keys = KEY_ALLOWANCE;
}

void akl_amqp_refusals_init(akl_amqp_refusals *refusals, const akl_amqp_settings *settings)
{
    refusals->own_exchange =
        akl_amqp_route_of(ackline_text(settings->exchange), ackline_text("")).exchange;
    refusals->default_exchange = akl_amqp_route_of(ackline_text(""), ackline_text("")).exchange;
    renew_allowance(refusals);
    akl_amqp_refusals_end_connection(refusals);
}

ackline_status akl_amqp_refusals_check(const akl_amqp_refusals *refusals,
                                       const ackline_message *message)
{
    const size_t limit = body_limit(refusals);
    if (message->body.size <= limit)
        return ACKLINE_OK;
    return ackline_set_error(ACKLINE_TOO_LARGE,
                             "the body is %zu bytes, and the broker's max_message_size is %zu",
                             message->body.size, limit);
}

static bool is_new_exchange(const akl_amqp_refusals *refusals, uint64_t exchange)
{
    return exchange != refusals->own_exchange &&
           index_of(&refusals->tried_exchanges, exchange) == ABSENT;
}

/* The default exchange has no topic permissions. */
static bool is_new_key(const akl_amqp_refusals *refusals, akl_amqp_confirms *confirms,
                       akl_amqp_route route)
{
    return route.exchange != refusals->default_exchange && refusals->allowance.keys &&
           refusals->allowance.left_ns &&
           !akl_amqp_routes_was_answered(&confirms->routes, route.key);
}

const akl_amqp_error *akl_amqp_refusals_recall(const akl_amqp_refusals *refusals,
                                               akl_amqp_confirms *confirms,
                                               const akl_amqp_pending *entry, akl_amqp_trial *trial)
{
    if (entry->body_size > body_limit(refusals))
        return &refusals->too_large;
    if (entry->body_size > refusals->tried_size || is_new_exchange(refusals, entry->route.exchange))
        *trial = AKL_AMQP_FULL_TRIAL;
    else
        *trial =
            is_new_key(refusals, confirms, entry->route) ? AKL_AMQP_KEY_TRIAL : AKL_AMQP_NO_TRIAL;

    const uint64_t hashes[] = {entry->route.exchange, entry->route.key};
    for (size_t i = 0; i < 2; i++) {
        const size_t index = index_of(&refusals->refused, hashes[i]);
        if (index == ABSENT || !refusals->routes[index].until_ns)
            continue;
        if (akl_monotonic_ns() < refusals->routes[index].until_ns)
            return &refusals->routes[index].error;
        *trial = AKL_AMQP_FULL_TRIAL;
    }
    return NULL;
}

static uint64_t within_allowance(akl_amqp_refusals *refusals, akl_amqp_trial trial,
                                 uint64_t wait_ns, uint64_t spare_ns)
{
    if (trial != AKL_AMQP_KEY_TRIAL)
        return wait_ns;
    wait_ns = akl_least(wait_ns, akl_least(spare_ns, refusals->allowance.left_ns));
    refusals->allowance.is_holding = wait_ns;
    return wait_ns;
}

static uint64_t wait_after_trial_ns(akl_amqp_refusals *refusals, const akl_amqp_confirms *confirms,
                                    uint64_t spare_ns)
{
    if (!refusals->trial_tag || !akl_amqp_confirms_awaits(confirms, refusals->trial_tag))
        return 0;
    const uint64_t until_ns = refusals->trial_until_ns;
    return within_allowance(refusals, refusals->trial,
                            until_ns - akl_least(akl_monotonic_ns(), until_ns), spare_ns);
}

uint64_t akl_amqp_refusals_hold_ns(akl_amqp_refusals *refusals, akl_amqp_confirms *confirms,
                                   const akl_amqp_pending *entry, akl_amqp_trial trial,
                                   uint64_t engine_now_ns)
{
    if (refusals->allowance.is_holding)
        refusals->allowance.left_ns -=
            akl_least(engine_now_ns - refusals->allowance.held_ns, refusals->allowance.left_ns);
    refusals->allowance.is_holding = false;
    refusals->allowance.held_ns = engine_now_ns;

    const uint64_t spare_ns = entry->hurry_ns - akl_least(engine_now_ns, entry->hurry_ns);
    const uint64_t wait_ns = wait_after_trial_ns(refusals, confirms, spare_ns);
    if (wait_ns)
        return wait_ns;
    refusals->trial_tag = 0;
    if (!trial)
        return 0;
    const bool is_behind = akl_amqp_confirms_awaits(confirms, confirms->last_tag);
    return within_allowance(
        refusals, trial,
        akl_amqp_confirms_quiet_in(confirms, is_behind ? SLOW_GAP_NS : STALLED_GAP_NS), spare_ns);
}

/* It counts as passed from now on, since a refusal will put that right. */
void akl_amqp_refusals_begin_trial(akl_amqp_refusals *refusals, const akl_amqp_pending *entry,
                                   akl_amqp_trial trial)
{
    refusals->trial = trial;
    refusals->allowance.keys -= trial == AKL_AMQP_KEY_TRIAL;
    refusals->trial_tag = entry->tag;
    refusals->trial_until_ns = akl_deadline_after(akl_least(
        TRIAL_WAIT_NS + (uint64_t)entry->body_size * TRIAL_WAIT_NS_PER_BYTE, LONGEST_TRIAL_NS));
    refusals->tried_size = akl_greatest(refusals->tried_size, entry->body_size);
    if (is_new_exchange(refusals, entry->route.exchange))
        add_hash(&refusals->tried_exchanges, entry->route.exchange);

    const uint64_t hashes[] = {entry->route.exchange, entry->route.key};
    for (size_t i = 0; i < 2; i++) {
        const size_t index = index_of(&refusals->refused, hashes[i]);
        if (index != ABSENT)
            refusals->routes[index].until_ns = 0;
    }
}

static bool matches(culprit who, const akl_amqp_pending *entry)
{
    return !entry->is_answered &&
           (who.kind == BY_SIZE  ? entry->body_size > who.value
            : who.kind == BY_KEY ? entry->route.key == who.value
                                 : who.kind == BY_EXCHANGE && entry->route.exchange == who.value);
}

/* The index from which all were certainly discarded, or `end` if none matches. */
static size_t find_discarded(const akl_amqp_confirms *confirms, culprit who)
{
    size_t found = confirms->end;
    for (size_t i = confirms->first; i < confirms->end; i++)
        if (matches(who, &confirms->window[i]) && (who.kind != BY_SIZE || found == confirms->end))
            found = i;
    return found;
}

static const char *after(const char *text, const char *words)
{
    const char *found = strstr(text, words);
    return found ? found + strlen(words) : NULL;
}

/* Up to where the broker's text goes on. */
static bool read_exchange(const akl_amqp_error *error, const char *text, ackline_bytes *name)
{
    const char *end = text ? strstr(text, "' in vhost '") : NULL;
    if (!end)
        return false;
    /* The default exchange is never missing, but one that a message calls amq.default is. */
    const bool is_default =
        error->code != AMQP_NOT_FOUND && strncmp(text, "amq.default'", strlen("amq.default'")) == 0;
    *name = is_default ? ackline_text("") : (ackline_bytes){text, (size_t)(end - text)};
    return true;
}

/* A name may hold the broker's own words, and a text that can be read two ways blames nobody. */
static bool is_ambiguous(const char *text, const char *words)
{
    const char *rest = after(text, words);
    return rest && strstr(rest - 1, words);
}

static bool is_cut_short(const akl_amqp_error *error)
{
    return strlen(error->text) == AKL_AMQP_SHORT_STRING_MAX;
}

static const char *named_key(const akl_amqp_error *error)
{
    return error->code == AMQP_ACCESS_REFUSED ? after(error->text, "access to topic '") : NULL;
}

static culprit read_culprit(const akl_amqp_error *error)
{
    const char *text = error->text, *limit = after(text, " max size ");
    if (error->code == AMQP_PRECONDITION_FAILED && limit && after(text, " - message size "))
        return (culprit){BY_SIZE, strtoull(limit, NULL, 10)};
    if (is_cut_short(error) || is_ambiguous(text, "' in exchange '") ||
        is_ambiguous(text, "' in vhost '"))
        return (culprit){NOBODY, 0};

    ackline_bytes exchange;
    const char *key = named_key(error), *key_end = key ? strstr(key, "' in exchange '") : NULL;
    if (key_end && read_exchange(error, after(key_end, "' in exchange '"), &exchange))
        return (culprit){
            BY_KEY, akl_amqp_route_of(exchange, (ackline_bytes){key, (size_t)(key_end - key)}).key};
    if (!key && read_exchange(error, after(text, " exchange '"), &exchange))
        return (culprit){BY_EXCHANGE, akl_amqp_route_of(exchange, ackline_text("")).exchange};
    return (culprit){NOBODY, 0};
}

/* The one route of all unanswered messages, or of those with this `key_start`; or else NULL. */
static const akl_amqp_route *only_route(const akl_amqp_confirms *confirms, uint64_t key_start)
{
    const akl_amqp_route *only = NULL;
    for (size_t i = confirms->first; i < confirms->end; i++) {
        const akl_amqp_pending *entry = &confirms->window[i];
        if (entry->is_answered || (key_start && entry->route.key_start != key_start))
            continue;
        if (only && only->key != entry->route.key)
            return NULL;
        only = &entry->route;
    }
    return only;
}

/* Where the text cannot be read whole, the culprit is still known if there is only one suspect. */
static culprit find_culprit(const akl_amqp_confirms *confirms, const akl_amqp_error *error)
{
    const culprit named = read_culprit(error);
    if (find_discarded(confirms, named) != confirms->end)
        return named;

    const char *key = named_key(error);
    const akl_amqp_route *route = only_route(confirms, 0);
    if (!route && key)
        route =
            only_route(confirms, akl_amqp_route_of(ackline_text(""), ackline_text(key)).key_start);
    if (route && key)
        return (culprit){BY_KEY, route->key};
    if (route && after(error->text, " exchange '"))
        return (culprit){BY_EXCHANGE, route->exchange};
    return (culprit){NOBODY, 0};
}

static void remember(akl_amqp_refusals *refusals, culprit who, const akl_amqp_error *error)
{
    if (who.kind == BY_SIZE) {
        atomic_store_explicit(&refusals->body_limit, who.value, memory_order_relaxed);
        akl_amqp_error_set(&refusals->too_large, ACKLINE_CAUSE_TOO_LARGE,
                           "its message size is over the broker's max_message_size of %zu",
                           (size_t)who.value);
        refusals->too_large.code = error->code;
        return;
    }
    if (who.kind == BY_KEY)
        renew_allowance(refusals);
    size_t index = index_of(&refusals->refused, who.value);
    const uint64_t period_ns =
        index == ABSENT ? FIRST_PERIOD_NS
                        : akl_least(2 * refusals->routes[index].period_ns, LONGEST_PERIOD_NS);
    if (index == ABSENT)
        index = add_hash(&refusals->refused, who.value);
    refusals->routes[index] =
        (akl_amqp_refused_route){akl_deadline_after(period_ns), period_ns, *error};
}

bool akl_amqp_refusals_blame(akl_amqp_refusals *refusals, akl_amqp_confirms *confirms,
                             const akl_amqp_error *error, akl_amqp_resends *resends,
                             const akl_amqp_output *output, size_t frame_max)
{
    if (!confirms->unanswered)
        return false;
    const culprit who = find_culprit(confirms, error);
    const bool is_own_exchange = who.kind == BY_EXCHANGE && who.value == refusals->own_exchange;

    akl_amqp_error guilty = *error, innocent = *error;
    if (who.kind == BY_SIZE)
        guilty.cause = ACKLINE_CAUSE_TOO_LARGE;
    /* An exchange that the message chose says nothing of its topic. */
    guilty.is_isolated = who.kind == BY_EXCHANGE && !is_own_exchange;
    if (who.kind != NOBODY)
        akl_amqp_error_set(&innocent, ACKLINE_CAUSE_REJECTED,
                           "the broker closed the channel over another message: %.200s",
                           error->text);
    innocent.code = error->code;
    innocent.is_isolated = who.kind != NOBODY || named_key(error);

    const size_t discarded = who.kind == NOBODY ? confirms->end - 1 : find_discarded(confirms, who);
    for (size_t i = confirms->end; who.kind != NOBODY && i-- > discarded;)
        if (confirms->window[i].delivery && !matches(who, &confirms->window[i]))
            akl_amqp_resends_push(resends, &confirms->window[i], output, frame_max);
    for (size_t i = confirms->first; i < confirms->end; i++) {
        akl_amqp_pending *entry = &confirms->window[i];
        const bool is_certain = i >= discarded || entry->end_offset > output->written;
        akl_amqp_confirms_settle(confirms, entry, matches(who, entry) ? &guilty : &innocent,
                                 is_certain ? ACKLINE_FAILED : ACKLINE_UNKNOWN);
    }
    /* Without the producer's own exchange, the session waits for it or creates it. */
    if (who.kind == NOBODY || (is_own_exchange && error->code == AMQP_NOT_FOUND))
        return false;
    confirms->answered_ns = ackline_engine_now_ns(confirms->settings->engine);
    remember(refusals, who, &guilty);
    return true;
}

void akl_amqp_refusals_end_channel(akl_amqp_refusals *refusals)
{
    const size_t limit = body_limit(refusals);
    refusals->tried_size = limit == SIZE_MAX ? SMALL_BODY_BYTES : limit;
    refusals->tried_exchanges.added = 0;
    refusals->trial_tag = 0;
    refusals->allowance.is_holding = false;
}

void akl_amqp_refusals_end_connection(akl_amqp_refusals *refusals)
{
    atomic_store_explicit(&refusals->body_limit, SIZE_MAX, memory_order_relaxed);
    akl_amqp_refusals_end_channel(refusals);
    /* The next login may have other rights, so each refused route is due for a trial. */
    for (size_t i = 0; i < AKL_AMQP_REMEMBERED; i++)
        refusals->routes[i].until_ns = akl_least(refusals->routes[i].until_ns, 1);
}
