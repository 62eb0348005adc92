/* Bounds-checked reading of little-endian bytes. A read past the end gives zeros and sets failed,
 * so a parser can read a whole record and check once. */
#ifndef BB_BASE_CURSOR_H
#define BB_BASE_CURSOR_H

#include <string.h>

#include "base/base.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "Bobbin needs a little-endian processor");

struct bb_cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static inline struct bb_cursor bb_cursor_over(const void *bytes, size_t size_bytes)
{
    return (struct bb_cursor){.at = bytes, .left = size_bytes};
}

/* Steps over this many bytes and returns where they start, or NULL if there are fewer. */
static inline const uint8_t *bb_cursor_take(struct bb_cursor *cursor, uint64_t size_bytes)
{
    if (BB_UNLIKELY(size_bytes > cursor->left)) {
        cursor->failed = true;
        cursor->left = 0;
        return NULL;
    }
    const uint8_t *start = cursor->at;
    cursor->at += size_bytes;
    cursor->left -= size_bytes;
    return start;
}

/* An unsigned integer of 1 to 8 bytes. */
static inline uint64_t bb_cursor_uint(struct bb_cursor *cursor, size_t size_bytes)
{
    uint64_t value = 0;
    const uint8_t *bytes = bb_cursor_take(cursor, size_bytes);
    if (bytes)
        memcpy(&value, bytes, size_bytes);
    return value;
}

/* An unsigned LEB128 of at most ten bytes. */
static inline uint64_t bb_cursor_varint(struct bb_cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = bb_cursor_uint(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->failed = true;
    return 0;
}

#endif
