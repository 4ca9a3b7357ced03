#include "engine/outbox/quota.h"

#include "engine/outbox/outbox.h"

static akl_amount plus(akl_amount a, akl_amount b)
{
    return (akl_amount){a.rows + b.rows, a.bytes + b.bytes};
}

static akl_amount minus(akl_amount a, akl_amount b)
{
    return (akl_amount){a.rows > b.rows ? a.rows - b.rows : 0,
                        a.bytes > b.bytes ? a.bytes - b.bytes : 0};
}

bool akl_quota_reserve(akl_quota *quota, akl_amount amount)
{
    if (!akl_quota_is_set(quota))
        return true;
    pthread_mutex_lock(&quota->lock);
    const akl_amount total = plus(plus(quota->pending, quota->reserved), amount);
    const bool fits = (!quota->cap.rows || total.rows <= quota->cap.rows) &&
                      (!quota->cap.bytes || total.bytes <= quota->cap.bytes);
    if (fits)
        quota->reserved = plus(quota->reserved, amount);
    pthread_mutex_unlock(&quota->lock);
    return fits;
}

void akl_quota_settle(akl_quota *quota, akl_amount reserved, akl_amount stored)
{
    if (!akl_quota_is_set(quota))
        return;
    pthread_mutex_lock(&quota->lock);
    quota->reserved = minus(quota->reserved, reserved);
    quota->pending = plus(quota->pending, stored);
    quota->arrived = plus(quota->arrived, stored);
    pthread_mutex_unlock(&quota->lock);
}

void akl_quota_release(akl_quota *quota, akl_amount amount)
{
    if (!akl_quota_is_set(quota))
        return;
    pthread_mutex_lock(&quota->lock);
    quota->pending = minus(quota->pending, amount);
    pthread_mutex_unlock(&quota->lock);
}

static void add_backlog(const ackline_backlog *backlog, void *user)
{
    akl_amount *total = user;
    *total = plus(*total, (akl_amount){backlog->pending, backlog->pending_bytes});
}

ackline_status akl_quota_count(ackline_outbox *outbox)
{
    akl_quota *quota = &outbox->quota;
    if (!akl_quota_is_set(quota))
        return ACKLINE_OK;
    pthread_mutex_lock(&quota->lock);
    quota->arrived = (akl_amount){0};
    pthread_mutex_unlock(&quota->lock);

    akl_amount total = {0};
    const ackline_status status = AKL_STORE_CALL(outbox, backlog, add_backlog, &total);
    if (status == ACKLINE_OK) {
        pthread_mutex_lock(&quota->lock);
        quota->pending = plus(total, quota->arrived);
        pthread_mutex_unlock(&quota->lock);
    }
    return status;
}
