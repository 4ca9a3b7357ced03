/* The memory store's destinations, and who holds their partitions. */
#include "engine/outbox/stores/memory/store.h"

#include <ackline/extension.h>
#include <string.h>

#include "engine/base/clock.h"

static uint64_t or_own_clock(uint64_t clock_unix_ns)
{
    return clock_unix_ns ? clock_unix_ns : akl_unix_ns();
}

/* A zeroed struct whose last member, at `offset`, is the name. */
static void *allocate_named(akl_memory_store *store, size_t offset, const char *name)
{
    size_t name_size = strlen(name) + 1;
    char *memory = ackline_engine_allocate(store->engine, offset + name_size);
    if (memory) {
        memset(memory, 0, offset);
        memcpy(memory + offset, name, name_size);
    }
    return memory;
}

akl_memory_destination *akl_memory_destination_find(akl_memory_store *store, const char *name,
                                                    bool create)
{
    akl_memory_destination **place = &store->destinations;
    while (*place && strcmp((*place)->name, name) < 0)
        place = &(*place)->next;
    if (*place && strcmp((*place)->name, name) == 0)
        return *place;

    akl_memory_destination *added =
        create ? allocate_named(store, offsetof(akl_memory_destination, name), name) : NULL;
    if (added) {
        added->next = *place;
        *place = added;
    }
    return added;
}

static akl_memory_instance *
find_or_add_instance(akl_memory_store *store, akl_memory_destination *destination, const char *name)
{
    akl_memory_instance **place = &destination->instances;
    while (*place && strcmp((*place)->name, name) != 0)
        place = &(*place)->next;
    if (!*place)
        *place = allocate_named(store, offsetof(akl_memory_instance, name), name);
    return *place;
}

static bool is_live(const akl_memory_instance *instance, uint64_t clock)
{
    return instance && instance->expires_unix_ns > clock;
}

static uint64_t live_flag(const akl_memory_instance *holder, uint64_t clock)
{
    return is_live(holder, clock) ? ACKLINE_PARTITION_LIVE : 0;
}

uint32_t akl_memory_live_instances(const akl_memory_destination *destination,
                                   uint64_t clock_unix_ns)
{
    uint64_t clock = or_own_clock(clock_unix_ns);
    uint32_t count = 0;
    for (const akl_memory_instance *each = destination->instances; each; each = each->next)
        count += is_live(each, clock);
    return count;
}

const char *akl_memory_fence(akl_memory_store *store, const ackline_fence *fence,
                             bool inside[ACKLINE_OUTBOX_PARTITIONS])
{
    akl_memory_destination *destination =
        akl_memory_destination_find(store, fence->destination, false);
    memset(inside, 0, ACKLINE_OUTBOX_PARTITIONS * sizeof *inside);
    if (!destination)
        return NULL;
    uint64_t clock = or_own_clock(fence->clock_unix_ns);
    for (uint32_t i = 0; i < ACKLINE_OUTBOX_PARTITIONS; i++) {
        ackline_partition_lease partition = {.epoch = destination->epochs[i],
                                             .flags = live_flag(destination->holders[i], clock)};
        inside[i] = ackline_fence_admits(fence, i, &partition);
    }
    return destination->name;
}

static bool holds_any(const akl_memory_destination *destination,
                      const akl_memory_instance *instance)
{
    for (uint32_t i = 0; i < ACKLINE_OUTBOX_PARTITIONS; i++)
        if (destination->holders[i] == instance)
            return true;
    return false;
}

static void forget_expired(akl_memory_store *store, akl_memory_destination *destination,
                           uint64_t clock)
{
    for (akl_memory_instance **place = &destination->instances; *place;) {
        akl_memory_instance *instance = *place;
        if (is_live(instance, clock) || holds_any(destination, instance)) {
            place = &instance->next;
        } else {
            *place = instance->next;
            ackline_engine_release(store->engine, instance);
        }
    }
}

static ackline_status beat(akl_memory_store *store, ackline_lease *lease)
{
    akl_memory_destination *destination =
        akl_memory_destination_find(store, lease->destination, true);
    akl_memory_instance *self =
        destination ? find_or_add_instance(store, destination, lease->instance) : NULL;
    if (!self)
        return akl_memory_exhausted();
    uint64_t clock = or_own_clock(lease->clock_unix_ns);
    self->expires_unix_ns = clock + lease->duration_ns;
    for (akl_memory_instance *each = destination->instances; each; each = each->next) {
        uint64_t latest = ackline_lease_latest_expiry(each->name, clock);
        if (each->expires_unix_ns > latest)
            each->expires_unix_ns = latest;
    }

    ackline_partition_lease partitions[ACKLINE_OUTBOX_PARTITIONS];
    for (uint32_t i = 0; i < ACKLINE_OUTBOX_PARTITIONS; i++)
        partitions[i] = (ackline_partition_lease){
            .epoch = destination->epochs[i],
            .flags = live_flag(destination->holders[i], clock) |
                     (destination->holders[i] == self ? ACKLINE_PARTITION_MINE : 0)};
    ackline_lease_decide(lease, akl_memory_live_instances(destination, clock), partitions);
    for (uint32_t i = 0; i < ACKLINE_OUTBOX_PARTITIONS; i++) {
        if (partitions[i].flags & ACKLINE_PARTITION_CHANGED) {
            destination->epochs[i] = partitions[i].epoch;
            destination->holders[i] = partitions[i].flags & ACKLINE_PARTITION_MINE ? self : NULL;
        }
    }
    forget_expired(store, destination, clock);
    return ACKLINE_OK;
}

static ackline_status renew(ackline_lease *lease, void *state)
{
    akl_memory_store *store = state;
    pthread_mutex_lock(&store->lock);
    ackline_status status = beat(store, lease);
    pthread_mutex_unlock(&store->lock);
    return status;
}

static ackline_status owners(uint64_t clock_unix_ns,
                             void (*visit)(const ackline_owner *owner, void *user), void *user,
                             void *state)
{
    akl_memory_store *store = state;
    pthread_mutex_lock(&store->lock);
    uint64_t clock = or_own_clock(clock_unix_ns);
    for (akl_memory_destination *each = store->destinations; each; each = each->next) {
        for (uint32_t i = 0; i < ACKLINE_OUTBOX_PARTITIONS; i++) {
            const akl_memory_instance *holder = each->holders[i];
            if (is_live(holder, clock))
                visit(&(ackline_owner){.struct_size = sizeof(ackline_owner),
                                       .partition = i,
                                       .destination = each->name,
                                       .instance = holder->name,
                                       .epoch = each->epochs[i],
                                       .expires_unix_ns = holder->expires_unix_ns},
                      user);
        }
    }
    pthread_mutex_unlock(&store->lock);
    return ACKLINE_OK;
}

void akl_memory_free_destinations(akl_memory_store *store)
{
    while (store->destinations) {
        akl_memory_destination *destination = store->destinations;
        store->destinations = destination->next;
        memset(destination->holders, 0, sizeof destination->holders);
        forget_expired(store, destination, UINT64_MAX);
        ackline_engine_release(store->engine, destination);
    }
}

void akl_memory_install_leases(ackline_store *interface)
{
    interface->lease = renew;
    interface->owners = owners;
}
