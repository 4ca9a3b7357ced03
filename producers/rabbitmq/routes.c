/*
 * RabbitMQ stops reading a whole connection once one queue is behind by 200 to 400 messages, or a
 * quorum queue by 32. So a stalled queue has to be noticed long before the window is full.
 *
 * A route that has gone quiet among others is given only a few more messages. The next one waits at
 * the head of the ring, since passing it could reorder a queue that two keys share. If the broker
 * answers later messages and still none of this route's, the route is stalled: its messages fail
 * unsent until it is answered. Ever rarer probes find out whether it has been bound anew.
 */
#include "routes.h"

#include "engine/base/deadline.h"

#define SLOTS_PER_KEY 8
#define MOST_PENDING 24
#define QUIET_NS (100 * AKL_NS_PER_MS)
#define STALLED_NS (2 * AKL_NS_PER_SECOND)
/* When the whole broker may have paused instead. The messages in the ring are not yet due. */
#define DOUBTFUL_STALLED_NS (8 * AKL_NS_PER_SECOND)
#define FIRST_PROBE_NS (10 * AKL_NS_PER_SECOND)

typedef akl_amqp_route_state route_state;

static route_state *slot(akl_amqp_routes *routes, uint64_t key, size_t index)
{
    return &routes->all[(key + index) % AKL_AMQP_ROUTES];
}

static route_state *find(akl_amqp_routes *routes, uint64_t key)
{
    for (size_t i = 0; i < SLOTS_PER_KEY; i++)
        if (slot(routes, key, i)->key == key)
            return slot(routes, key, i);
    return NULL;
}

/* In place of the route that has been idle for longest. NULL if none is idle. */
static route_state *add(akl_amqp_routes *routes, uint64_t key)
{
    route_state *oldest = NULL;
    for (size_t i = 0; i < SLOTS_PER_KEY; i++) {
        route_state *route = slot(routes, key, i);
        if (!route->pending && (!oldest || route->answered_ns < oldest->answered_ns))
            oldest = route;
    }
    if (oldest)
        *oldest = (route_state){.key = key};
    return oldest;
}

static void forget_pending(route_state *route)
{
    route->pending = 0;
    route->is_overtaken = route->is_stalled = false;
}

static void put_probe_off(route_state *route, uint64_t now_ns)
{
    route->probe_ns = now_ns + akl_greatest(now_ns - route->overtaken_ns, FIRST_PROBE_NS);
}

void akl_amqp_routes_publish(akl_amqp_routes *routes, uint64_t key, uint64_t tag, uint64_t now_ns)
{
    if (key != routes->last_key)
        routes->other_tag = routes->last_tag;
    routes->last_key = key;
    routes->last_tag = tag;

    route_state *route = find(routes, key);
    if (!route && !(route = add(routes, key)))
        return;
    if (!route->pending++)
        route->first_tag = tag;
    if (route->is_stalled)
        put_probe_off(route, now_ns);
}

void akl_amqp_routes_answer(akl_amqp_routes *routes, uint64_t key, uint64_t tag, uint64_t now_ns)
{
    routes->highest_answered = akl_greatest(routes->highest_answered, tag);
    route_state *route = find(routes, key);
    if (!route)
        return;
    forget_pending(route);
    route->was_answered = true;
    route->answered_ns = now_ns;
}

bool akl_amqp_routes_was_answered(akl_amqp_routes *routes, uint64_t key)
{
    const route_state *route = find(routes, key);
    return route && route->was_answered;
}

static bool is_quiet_among_others(const akl_amqp_routes *routes, const route_state *route,
                                  uint64_t now_ns)
{
    const uint64_t other_tag =
        routes->last_key == route->key ? routes->other_tag : routes->last_tag;
    return route->pending >= MOST_PENDING && other_tag > route->first_tag &&
           (!route->was_answered || now_ns >= route->answered_ns + QUIET_NS);
}

/* Otherwise some route awaits the broker as a whole. */
static bool are_all_overtaken(const akl_amqp_routes *routes)
{
    for (size_t i = 0; i < AKL_AMQP_ROUTES; i++)
        if (routes->all[i].pending && routes->all[i].first_tag > routes->highest_answered)
            return false;
    return true;
}

static uint64_t stalled_in_ns(const akl_amqp_routes *routes, const route_state *route,
                              uint64_t now_ns)
{
    if (!route->is_overtaken)
        return ACKLINE_FOREVER;
    const uint64_t until_ns =
        route->overtaken_ns + (are_all_overtaken(routes) ? STALLED_NS : DOUBTFUL_STALLED_NS);
    if (now_ns < until_ns)
        return until_ns - now_ns;
    /* A pump that was held up, as by on_credentials, has to read before it judges. */
    return routes->polled_ns < until_ns ? 1 : 0;
}

const akl_amqp_error *akl_amqp_routes_check(akl_amqp_routes *routes, uint64_t key, uint64_t now_ns,
                                            uint64_t *wait_ns)
{
    static const akl_amqp_error stalled = {
        .cause = ACKLINE_CAUSE_TIMED_OUT,
        .text = "not sent: its queue has stalled, while the broker confirms for others"};
    *wait_ns = 0;
    route_state *route = find(routes, key);
    if (!route || !route->pending)
        return NULL;
    if (!route->is_overtaken && routes->highest_answered > route->first_tag) {
        route->is_overtaken = true;
        route->overtaken_ns = now_ns;
    }
    if (!route->is_stalled && is_quiet_among_others(routes, route, now_ns)) {
        *wait_ns = stalled_in_ns(routes, route, now_ns);
        route->is_stalled = !*wait_ns;
        put_probe_off(route, now_ns);
    }
    return route->is_stalled && now_ns < route->probe_ns ? &stalled : NULL;
}

void akl_amqp_routes_end_channel(akl_amqp_routes *routes)
{
    routes->last_tag = routes->other_tag = routes->highest_answered = 0;
    for (size_t i = 0; i < AKL_AMQP_ROUTES; i++)
        forget_pending(&routes->all[i]);
}
