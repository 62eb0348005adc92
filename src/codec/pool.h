/* Numbers distinct runs of bytes from 1, in the order in which they first come. All zeros is empty.
 */
#ifndef BB_CODEC_POOL_H
#define BB_CODEC_POOL_H

#include "base/vector.h"

struct bb_pool_slot {
    uint32_t hash;
    uint32_t id; /* 0 in a free slot */
};

struct bb_pool {
    struct bb_buffer bytes;
    BB_VECTOR(size_t) ends;
    struct bb_pool_slot *slots;
    size_t slot_count; /* 0 or a power of two */
};

/* Finds the bytes, or adds a copy. Gives 0 or -ENOMEM. */
int bb_pool_intern(struct bb_pool *pool, const void *bytes, size_t size_bytes, uint32_t *id);

/* The entry's bytes, until the pool next grows. */
static inline const uint8_t *bb_pool_entry(const struct bb_pool *pool, size_t id,
                                           size_t *size_bytes)
{
    size_t start = id > 1 ? pool->ends.items[id - 2] : 0;
    *size_bytes = pool->ends.items[id - 1] - start;
    return pool->bytes.items + start;
}

/* A pool may instead hold runs of words, which have a quicker hash. */
int bb_pool_intern_words(struct bb_pool *pool, const uint64_t *words, size_t count, uint32_t *id);

BB_ALWAYS_INLINE uint32_t bb_pool_hash_words(const uint64_t *words, size_t count)
{
    uint64_t hash = count;
    for (size_t i = 0; i < count; i++)
        hash = (hash << 29 | hash >> 35) + words[i] * 0x9e3779b97f4a7c15U;
    return (uint32_t)(hash >> 32);
}

/* Gives 0 for words that are not there. */
BB_ALWAYS_INLINE uint32_t bb_pool_find_words(const struct bb_pool *pool, const uint64_t *words,
                                             size_t count)
{
    if (!pool->slots)
        return 0;
    uint32_t hash = bb_pool_hash_words(words, count);
    for (size_t at = hash;; at++) {
        struct bb_pool_slot slot = pool->slots[at & (pool->slot_count - 1)];
        if (BB_UNLIKELY(!slot.id))
            return 0;
        if (BB_UNLIKELY(slot.hash != hash))
            continue;
        size_t held_bytes;
        const uint64_t *held = (const uint64_t *)bb_pool_entry(pool, slot.id, &held_bytes);
        if (BB_UNLIKELY(held_bytes != count * sizeof *words))
            continue;
        size_t same = 0;
        while (same < count && held[same] == words[same])
            same++;
        if (BB_LIKELY(same == count))
            return slot.id;
    }
}

void bb_pool_clear(struct bb_pool *pool);
void bb_pool_free(struct bb_pool *pool);

#endif
