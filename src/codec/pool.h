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

void bb_pool_clear(struct bb_pool *pool);
void bb_pool_free(struct bb_pool *pool);

#endif
