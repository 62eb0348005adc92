/* The body of bobbin_encode_row, for <bobbin/codec.h> alone. Nothing here is for programs to use.
 *
 * Programs compile these layouts in, so they never change. They bind a later library to little: it
 * can leave every end at 0, and each row then goes to the call. */
#ifndef BOBBIN_CODEC_ROW_H
#define BOBBIN_CODEC_ROW_H

#include <bobbin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BOBBIN_SHORT_ROW_ 8
#define BOBBIN_SHORT_TYPES_ 255

struct bobbin_encoder;

/* Where the next events of one type go. */
struct bobbin_columns_ {
    uint64_t *next; /* the next cell of time; each field's is a stride further on */
    size_t stride_bytes;
    uint8_t index;
    /* By the count of a row's values: it may be stored as it is while next is below this. */
    uintptr_t number_ends[BOBBIN_SHORT_ROW_ + 1];
    /* Or below this, once refer has given the word for its last value. 0 refuses the row. */
    uintptr_t refer_ends[BOBBIN_SHORT_ROW_ + 1];
    uint64_t (*refer)(struct bobbin_encoder *encoder, union bobbin_value value);
};

/* An encoder starts with this. */
struct bobbin_encoder_front_ {
    uint32_t thread; /* these two are the latest event's */
    int64_t time_ns;
    uint8_t *order;                                           /* takes each event's index */
    struct bobbin_columns_ *by_type[BOBBIN_SHORT_TYPES_ + 1]; /* the last is for all later types */
};

BOBBIN_API int bobbin_encode_row_hook(struct bobbin_encoder *encoder, uint32_t type,
                                      uint32_t thread, int64_t time_ns,
                                      const union bobbin_value *values, size_t count);

/* The call gets a copy of a short row, so that the compiler can keep the caller's in registers. */
__attribute__((always_inline)) static inline int
bobbin_pass_row_(struct bobbin_encoder *encoder, uint32_t type, uint32_t thread, int64_t time_ns,
                 const union bobbin_value *values, size_t count)
{
    union bobbin_value copy[BOBBIN_SHORT_ROW_];
    if (!__builtin_constant_p(count) || count == 0 || count > BOBBIN_SHORT_ROW_)
        return bobbin_encode_row_hook(encoder, type, thread, time_ns, values, count);
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        copy[i] = values[i];
    return bobbin_encode_row_hook(encoder, type, thread, time_ns, copy, count);
}

/* last stands in for the last of the values. */
__attribute__((always_inline)) static inline int
bobbin_store_row_(struct bobbin_encoder_front_ *front, struct bobbin_columns_ *columns,
                  int64_t time_ns, const union bobbin_value *values, size_t count, uint64_t last)
{
    uint64_t *cell = columns->next;
    uint64_t step = (uint64_t)time_ns - (uint64_t)front->time_ns;
    front->time_ns = time_ns;
    columns->next = cell + 1;
    *cell = step;
    size_t stride_bytes = columns->stride_bytes;
    /* gcc would warn of the unrolled steps that lie past a short array, though none is taken. */
    if (!__builtin_constant_p(count))
        __asm__("" : "+r"(values));
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        *(uint64_t *)(void *)((char *)cell + (i + 1) * stride_bytes) =
            i + 1 < count ? values[i].u64 : last;
    *front->order++ = columns->index;
    return 0;
}

__attribute__((always_inline)) static inline int
bobbin_encode_row(struct bobbin_encoder *encoder, uint32_t type, uint32_t thread, int64_t time_ns,
                  const union bobbin_value *values, size_t count)
{
    struct bobbin_encoder_front_ *front = (struct bobbin_encoder_front_ *)(void *)encoder;
    struct bobbin_columns_ *columns =
        front->by_type[type < BOBBIN_SHORT_TYPES_ ? type : BOBBIN_SHORT_TYPES_];
    if (count > BOBBIN_SHORT_ROW_ || __builtin_expect(thread != front->thread, 0) ||
        __builtin_expect(time_ns < front->time_ns, 0))
        return bobbin_pass_row_(encoder, type, thread, time_ns, values, count);
    if (__builtin_expect((uintptr_t)columns->next < columns->number_ends[count], 1))
        return bobbin_store_row_(front, columns, time_ns, values, count,
                                 count ? values[count - 1].u64 : 0);
    bool may_refer = count && (uintptr_t)columns->next < columns->refer_ends[count];
    uint64_t last = may_refer ? columns->refer(encoder, values[count - 1]) : 0;
    return last ? bobbin_store_row_(front, columns, time_ns, values, count, last)
                : bobbin_pass_row_(encoder, type, thread, time_ns, values, count);
}

#ifdef __cplusplus
}
#endif

#endif
