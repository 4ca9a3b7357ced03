#include "tests/shake/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "tests/shake/scheduler.h"

#define BUFFERED_STORES 16
#define MAX_BLOCKS 256
#define FRESH_BYTE 0xF8 /* looks like a ring's mark */
#define FREED_BYTE 0xDD

typedef struct store_buffer {
    size_t count;
    struct {
        shake_cell cell;
        uint64_t value;
    } oldest_first[BUFFERED_STORES];
} store_buffer;

typedef struct block {
    unsigned char *start;
    size_t size;
    bool is_freed;
} block;

static store_buffer buffers[SHAKE_MAX_THREADS];
static uint64_t drain_odds;

static _Alignas(4096) unsigned char arena[4 << 20];
static block blocks[MAX_BLOCKS];
static size_t block_count, freed_count, arena_used;

static block *block_holding(const void *address)
{
    for (size_t i = 0; i < block_count; i++)
        if ((uintptr_t)address - (uintptr_t)blocks[i].start < blocks[i].size)
            return &blocks[i];
    return NULL;
}

static void check_alive(shake_cell cell)
{
    const block *holder = freed_count ? block_holding(cell.address) : NULL;
    if (holder && holder->is_freed)
        shake_fail("%s:%d uses freed memory", cell.file, cell.line);
}

static uint64_t read_cell(shake_cell cell)
{
    return cell.size == 1   ? *(uint8_t *)cell.address
           : cell.size == 2 ? *(uint16_t *)cell.address
           : cell.size == 4 ? *(uint32_t *)cell.address
                            : *(uint64_t *)cell.address;
}

static void write_cell(shake_cell cell, uint64_t value)
{
    if (cell.size == 1)
        *(uint8_t *)cell.address = (uint8_t)value;
    else if (cell.size == 2)
        *(uint16_t *)cell.address = (uint16_t)value;
    else if (cell.size == 4)
        *(uint32_t *)cell.address = (uint32_t)value;
    else
        *(uint64_t *)cell.address = value;
}

static void trace(shake_cell cell, const char *what, uint64_t value)
{
    if (shake_settings.traces)
        printf("thread %u  %s:%d  %s %#" PRIx64 "\n", shake_self(), strrchr(cell.file, '/') + 1,
               cell.line, what, value);
}

static void drain_oldest(store_buffer *buffer)
{
    check_alive(buffer->oldest_first[0].cell);
    trace(buffer->oldest_first[0].cell, "(all now see)", buffer->oldest_first[0].value);
    write_cell(buffer->oldest_first[0].cell, buffer->oldest_first[0].value);
    memmove(buffer->oldest_first, buffer->oldest_first + 1,
            --buffer->count * sizeof *buffer->oldest_first);
}

void shake_drain_stores(void)
{
    while (buffers[shake_self()].count)
        drain_oldest(&buffers[shake_self()]);
}

static void begin_step(shake_cell cell)
{
    shake_step(cell.file, cell.line);
    if (shake_one_in(drain_odds)) {
        store_buffer *buffer = &buffers[shake_random(shake_thread_count())];
        if (buffer->count)
            drain_oldest(buffer);
    }
    check_alive(cell);
}

/* A switch here parts the step from the plain accesses that follow it. */
static uint64_t end_step(shake_cell cell, const char *what, uint64_t value)
{
    trace(cell, what, value);
    shake_step(cell.file, cell.line);
    return value;
}

uint64_t shake_load(shake_cell cell)
{
    begin_step(cell);
    const store_buffer *buffer = &buffers[shake_self()];
    uint64_t value = read_cell(cell);
    for (size_t i = 0; i < buffer->count; i++)
        if (buffer->oldest_first[i].cell.address == cell.address)
            value = buffer->oldest_first[i].value;
    return end_step(cell, "loads", value);
}

void shake_store(shake_cell cell, uint64_t value, bool is_seq_cst)
{
    begin_step(cell);
    store_buffer *buffer = &buffers[shake_self()];
    if (buffer->count == BUFFERED_STORES)
        drain_oldest(buffer);
    buffer->oldest_first[buffer->count].cell = cell;
    buffer->oldest_first[buffer->count++].value = value;
    if (is_seq_cst || drain_odds == 1)
        shake_drain_stores();
    end_step(cell, "stores", value);
}

uint64_t shake_update(shake_cell cell, char operation, uint64_t operand)
{
    begin_step(cell);
    shake_drain_stores();
    const uint64_t old = read_cell(cell);
    write_cell(cell, operation == '+'   ? old + operand
                     : operation == '-' ? old - operand
                     : operation == '&' ? old & operand
                     : operation == '|' ? old | operand
                     : operation == '^' ? old ^ operand
                                        : operand);
    return end_step(cell, "updates, from", old);
}

bool shake_compare_exchange(shake_cell cell, void *expected, uint64_t desired, bool is_weak)
{
    const shake_cell guess = {.address = expected, .size = cell.size};

    begin_step(cell);
    shake_drain_stores();
    const uint64_t old = read_cell(cell);
    const bool is_swapped = old == read_cell(guess) && !(is_weak && shake_one_in(8));
    if (is_swapped)
        write_cell(cell, desired);
    else
        write_cell(guess, old);
    end_step(cell, is_swapped ? "swaps, from" : "fails to swap, finding", old);
    return is_swapped;
}

void shake_fence(bool is_seq_cst)
{
    if (is_seq_cst && !shake_settings.ignores_fences)
        shake_drain_stores();
}

void *shake_allocate(size_t size, size_t alignment, void *user)
{
    const size_t at = (arena_used + alignment - 1) / alignment * alignment;

    (void)user;
    SHAKE_CHECK(block_count < MAX_BLOCKS && at + size <= sizeof arena);
    arena_used = at + size;
    blocks[block_count++] = (block){arena + at, size, false};
    return memset(arena + at, FRESH_BYTE, size);
}

void shake_release(void *memory, void *user)
{
    block *holder = block_holding(memory);

    (void)user;
    SHAKE_CHECK(holder && holder->start == memory && !holder->is_freed);
    shake_drain_stores();
    holder->is_freed = true;
    freed_count++;
    memset(memory, FREED_BYTE, holder->size);
}

void shake_memory_begin(void)
{
    block_count = freed_count = arena_used = 0;
    drain_odds = SHAKE_PICK(1, 2, 16, 128);
}

void shake_memory_end(void)
{
    for (const block *next = blocks; next < blocks + block_count; next++) {
        if (!next->is_freed)
            shake_fail("a block of %zu bytes leaked", next->size);
        if (*next->start != FREED_BYTE || memcmp(next->start, next->start + 1, next->size - 1) != 0)
            shake_fail("a block of %zu bytes was written after it was freed", next->size);
    }
}
