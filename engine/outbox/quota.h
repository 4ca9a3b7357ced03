/*
 * The caps on pending rows and bytes. Counting the store is slow, so this keeps a running figure
 * between counts; other processes' rows, and rollbacks, show up at the next one.
 */
#ifndef ACKLINE_ENGINE_OUTBOX_QUOTA_H
#define ACKLINE_ENGINE_OUTBOX_QUOTA_H

#include <ackline/store.h>
#include <pthread.h>

typedef struct akl_amount {
    uint64_t rows, bytes;
} akl_amount;

typedef struct akl_quota {
    akl_amount cap; /* zero: none */
    pthread_mutex_t lock;
    akl_amount pending;  /* in the store */
    akl_amount reserved; /* on its way there */
    akl_amount arrived;  /* since the running count began, which may have missed it */
} akl_quota;

static inline bool akl_quota_is_set(const akl_quota *quota)
{
    return quota->cap.rows || quota->cap.bytes;
}

bool akl_quota_reserve(akl_quota *quota, akl_amount amount);
void akl_quota_settle(akl_quota *quota, akl_amount reserved, akl_amount stored);
/* These rows are no longer pending. */
void akl_quota_release(akl_quota *quota, akl_amount amount);
/* One thread at a time. */
ackline_status akl_quota_count(ackline_outbox *outbox);

#endif
