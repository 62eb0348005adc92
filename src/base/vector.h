/* Growable arrays, and a buffer of bytes. All zeros is empty. */
#ifndef BB_BASE_VECTOR_H
#define BB_BASE_VECTOR_H

#include <stdlib.h>
#include <string.h>

#include "base/base.h"

#define BB_VECTOR(type)  \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* NOLINTBEGIN(bugprone-sizeof-expression): the items may well be pointers. */

/* Makes room for this many items in all. Gives 0 or -ENOMEM. */
#define bb_vector_reserve(vector, total)                                                   \
    ((total) <= (vector)->capacity ? 0                                                     \
                                   : bb_vector_grow(&(vector)->items, &(vector)->capacity, \
                                                    (total), sizeof *(vector)->items))

/* NOLINTEND(bugprone-sizeof-expression) */

/* Appends the item. Gives 0 or -ENOMEM. */
#define bb_vector_push(vector, ...)                     \
    (bb_vector_reserve(vector, (vector)->count + 1) < 0 \
         ? -ENOMEM                                      \
         : ((vector)->items[(vector)->count++] = (__VA_ARGS__), 0))

#define bb_vector_free(vector) (free((vector)->items), memset((vector), 0, sizeof *(vector)))

struct bb_buffer {
    uint8_t *items;
    size_t count;
    size_t capacity;
};

BB_SHARED_BEGIN

int bb_vector_grow(void *items_address, size_t *capacity, size_t total, size_t item_bytes);

/* Appends formatted text. A NUL follows it, and is not counted. */
int bb_buffer_printf(struct bb_buffer *buffer, const char *format, ...) BB_PRINTF(2, 3);

BB_SHARED_END

static inline int bb_buffer_append(struct bb_buffer *buffer, const void *bytes, size_t size_bytes)
{
    if (size_bytes == 0)
        return 0;
    BB_TRY(bb_vector_reserve(buffer, buffer->count + size_bytes));
    memcpy(buffer->items + buffer->count, bytes, size_bytes);
    buffer->count += size_bytes;
    return 0;
}

#endif
