/* A row's id and partition, which stores also need for rows that other programs insert. */
#include <ackline/store.h>

#include <sys/random.h>
#include <time.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint32_t ackline_store_partition(ackline_bytes key, ackline_bytes id)
{
    ackline_bytes hashed = key.size ? key : id;
    return (uint32_t)(XXH64(hashed.size ? hashed.data : "", hashed.size, 0) % ACKLINE_PARTITIONS);
}

void ackline_store_new_id(char out[37])
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t unix_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    /* RFC 9562's finer clock, so that a burst of ids lands together in the store's index. */
    uint64_t fraction = (uint64_t)now.tv_nsec % 1000000 * 4096 / 1000000;
    uint64_t random = (uint64_t)now.tv_nsec;
    (void)!getrandom(&random, sizeof random, 0);

    uint64_t halves[2] = {unix_ms << 16 | 0x7000 | fraction, random >> 2 | UINT64_C(1) << 63};
    for (unsigned digit = 0; digit < 32; digit++) {
        if (digit == 8 || digit == 12 || digit == 16 || digit == 20)
            *out++ = '-';
        *out++ = "0123456789abcdef"[halves[digit / 16] >> (60 - digit % 16 * 4) & 15];
    }
    *out = '\0';
}
