/* Memory that the decoder hands out piece by piece and frees at once, under a budget that keeps a
 * small file from claiming a great deal. */
#ifndef BB_CODEC_REGION_H
#define BB_CODEC_REGION_H

#include "base/base.h"

struct bb_budget {
    uint64_t used_bytes;
    uint64_t limit_bytes;
};

/* All zeros is empty. */
struct bb_region {
    struct bb_slab *slabs;
    uint8_t *spare;
    size_t spare_bytes;
    size_t charged_bytes;
};

/* Counts memory that is held elsewhere, and freed with the region. Gives 0 or -E2BIG. */
int bb_region_charge(struct bb_region *region, struct bb_budget *budget, size_t size_bytes);

/* Stores the address of uninitialised room, aligned for a word. Gives 0, -E2BIG or -ENOMEM. */
int bb_region_allocate(struct bb_region *region, struct bb_budget *budget, size_t size_bytes,
                       void *pointer_address);

/* Moves all of from's memory. */
void bb_region_absorb(struct bb_region *region, struct bb_region *from);

/* The budget is NULL for a region that has left its decoder. */
void bb_region_free(struct bb_region *region, struct bb_budget *budget);

#endif
