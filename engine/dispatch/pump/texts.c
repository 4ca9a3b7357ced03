#include "engine/dispatch/pump/texts.h"

/* Just under 512 KiB. */
#define MOST_CHUNK_BLOCKS 1984
/* Twice what a message can take, so that a chunk of this many for each slot never needs another. */
#define BLOCKS_PER_SLOT 6

struct akl_text_chunk {
    akl_text_chunk *next;
    ackline_delivery owners[]; /* and then the blocks */
};

static akl_text_chunk *add_chunk(akl_texts *texts)
{
    const size_t head = sizeof(akl_text_chunk) + texts->chunk_blocks * sizeof(ackline_delivery);
    akl_text_chunk *chunk = akl_allocate(
        texts->environment, head + (size_t)texts->chunk_blocks * AKL_TEXT_BYTES, AKL_LINE);

    if (chunk) {
        memset(chunk, 0, head);
        texts->blocks += texts->chunk_blocks;
    }
    return chunk;
}

bool akl_texts_init(akl_texts *texts, const akl_environment *environment, const akl_slots *slots)
{
    *texts = (akl_texts){
        .environment = environment,
        .slots = slots,
        .chunk_blocks = (uint32_t)akl_least(slots->capacity * BLOCKS_PER_SLOT, MOST_CHUNK_BLOCKS),
    };
    texts->first = texts->current = add_chunk(texts);
    return texts->first != NULL;
}

void akl_texts_destroy(akl_texts *texts)
{
    for (akl_text_chunk *chunk; (chunk = texts->first);) {
        texts->first = chunk->next;
        akl_release(texts->environment, chunk);
    }
}

static ackline_delivery delivery_in(const akl_slots *slots, uint32_t slot)
{
    return slots->offered[slot].delivery | AKL_DELIVERY_UNSETTLED;
}

static bool is_in_use(const akl_slots *slots, ackline_delivery owner)
{
    return delivery_in(slots, akl_slot_of(owner)) == owner &&
           akl_slot_occupant(slots, akl_slot_of(owner));
}

static void go_to_next_chunk(akl_texts *texts)
{
    akl_text_chunk *chunk = texts->current;

    if (!chunk->next && texts->passed_over > texts->blocks / 2)
        chunk->next = add_chunk(texts);
    if (!chunk->next)
        texts->passed_over = 0;
    texts->current = chunk->next ? chunk->next : texts->first;
    texts->next = 0;
}

void *akl_texts_take(akl_texts *texts, uint32_t slot)
{
    /* The lap in which the search began may not call for a chunk, but the whole next one will. */
    for (uint64_t met = 0; met <= 2 * texts->blocks; met++, texts->passed_over++) {
        if (texts->next == texts->chunk_blocks)
            go_to_next_chunk(texts);
        ackline_delivery *owners = texts->current->owners;
        const size_t index = texts->next++;
        if (!is_in_use(texts->slots, owners[index])) {
            owners[index] = delivery_in(texts->slots, slot);
            return (char *)(owners + texts->chunk_blocks) + index * AKL_TEXT_BYTES;
        }
    }
    return NULL;
}
