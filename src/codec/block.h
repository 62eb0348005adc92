/* One events block, decoded: the core that every way of reading shares. */
#ifndef BB_CODEC_BLOCK_H
#define BB_CODEC_BLOCK_H

#include "codec/definitions.h"

enum bb_arrangement {
    BB_BY_EVENT, /* an event's values lie together, and the records are sorted by time */
    BB_BY_FIELD, /* a field's values lie together, and the records keep the file's order */
};

/* The events of one shape. */
struct bb_group {
    const struct bobbin_schema *schema;
    uint64_t present;
    uint32_t count;
    uint32_t start;  /* of its values in the block's */
    uint32_t stride; /* between the first values of two events */
    bool wanted;     /* if not, it has no records, and its values are unset */
};

struct bb_record {
    int64_t time_ns;
    uint32_t start; /* of its values */
    uint16_t group;
    uint16_t thread;
};

struct bb_block {
    struct bb_region lasting; /* holds the values */
    struct bb_region passing; /* holds the rest */
    union bobbin_value *values;
    struct bb_group *groups;
    size_t group_count;
    const struct bobbin_thread **threads;
    struct bb_record *records;
    size_t count;
};

/* Fills a block that is all zeros, which must be freed whatever the result. By field, a group's
 * present fields follow one another. The count is 0 if nothing is wanted. Gives 0, -EBADMSG, -E2BIG
 * or -ENOMEM. */
int bb_block_decode(struct bb_block *block, struct bb_workspace *workspace,
                    const struct bb_definitions *definitions, const struct bb_block_header *header,
                    struct bb_cursor in, enum bb_arrangement arrangement);

void bb_block_free(struct bb_block *block, struct bb_budget *budget);

#endif
