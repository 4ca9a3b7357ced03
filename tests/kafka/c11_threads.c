/*
 * For ThreadSanitizer builds. librdkafka uses C11 threads, which glibc runs without passing through
 * the sanitizer's hooks. These definitions take their place, and do pass through them.
 * thrd_create is in thread_start.c.
 */
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <threads.h>

/* The sanitizer cannot see librdkafka's reference counts, so its every last release looks racy. */
const char *__tsan_default_suppressions(void)
{
    return "race:librdkafka.so\n";
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved */

static int translate(int error)
{
    return error == 0 ? thrd_success : error == ETIMEDOUT ? thrd_timedout : thrd_error;
}

int thrd_join(thrd_t thread, int *result)
{
    void *returned = NULL;
    const int error = pthread_join(thread, &returned);
    if (result)
        *result = (int)(intptr_t)returned;
    return translate(error);
}

void call_once(once_flag *flag, void (*run)(void))
{
    pthread_once((pthread_once_t *)flag, run);
}

int mtx_init(mtx_t *mutex, int type)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    if (type & mtx_recursive)
        pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    return translate(pthread_mutex_init((pthread_mutex_t *)mutex, &attributes));
}

int mtx_lock(mtx_t *mutex)
{
    return translate(pthread_mutex_lock((pthread_mutex_t *)mutex));
}

int mtx_unlock(mtx_t *mutex)
{
    return translate(pthread_mutex_unlock((pthread_mutex_t *)mutex));
}

void mtx_destroy(mtx_t *mutex)
{
    pthread_mutex_destroy((pthread_mutex_t *)mutex);
}

int cnd_init(cnd_t *condition)
{
    return translate(pthread_cond_init((pthread_cond_t *)condition, NULL));
}

int cnd_signal(cnd_t *condition)
{
    return translate(pthread_cond_signal((pthread_cond_t *)condition));
}

int cnd_broadcast(cnd_t *condition)
{
    return translate(pthread_cond_broadcast((pthread_cond_t *)condition));
}

int cnd_wait(cnd_t *condition, mtx_t *mutex)
{
    /* NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions,cert-con36-c,cert-con54-cpp) */
    return translate(pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex));
}

int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *deadline)
{
    return translate(
        pthread_cond_timedwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, deadline));
}

void cnd_destroy(cnd_t *condition)
{
    pthread_cond_destroy((pthread_cond_t *)condition);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
