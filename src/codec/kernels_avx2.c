/* The kernels in AVX2. They take 32 values a step, as two halves of four planes each. */
#include "codec/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define UNROLLED _Pragma("GCC unroll 8")

enum { STEP = 32, IN_ORDER = 0xd8 };

AVX2 BB_ALWAYS_INLINE __m256i load(const void *from)
{
    return _mm256_loadu_si256(from);
}

AVX2 BB_ALWAYS_INLINE __m256i zigzag(__m256i value)
{
    return _mm256_add_epi64(value, value) ^ _mm256_cmpgt_epi64(_mm256_setzero_si256(), value);
}

AVX2 BB_ALWAYS_INLINE __m256i unzigzag(__m256i value)
{
    return _mm256_srli_epi64(value, 1) ^
           _mm256_sub_epi64(_mm256_setzero_si256(), value & _mm256_set1_epi64x(1));
}

/* Transposes each lane as 4 x 4 bytes. */
AVX2 BB_ALWAYS_INLINE __m256i transpose_bytes(__m256i value)
{
    __m128i order = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return _mm256_shuffle_epi8(value, _mm256_broadcastsi128_si256(order));
}

/* Transposes each lane of the four vectors as 4 x 4 words of 32 bits. */
AVX2 BB_ALWAYS_INLINE void transpose_words(__m256i rows[4])
{
    __m256i low01 = _mm256_unpacklo_epi32(rows[0], rows[1]);
    __m256i high01 = _mm256_unpackhi_epi32(rows[0], rows[1]);
    __m256i low23 = _mm256_unpacklo_epi32(rows[2], rows[3]);
    __m256i high23 = _mm256_unpackhi_epi32(rows[2], rows[3]);
    rows[0] = _mm256_unpacklo_epi64(low01, low23);
    rows[1] = _mm256_unpackhi_epi64(low01, low23);
    rows[2] = _mm256_unpacklo_epi64(high01, high23);
    rows[3] = _mm256_unpackhi_epi64(high01, high23);
}

AVX2 static struct bb_survey survey(const uint64_t *values, size_t count)
{
    __m256i base = _mm256_set1_epi64x((int64_t)values[0]);
    __m256i xor_bits = _mm256_setzero_si256();
    __m256i delta_bits = xor_bits;
    size_t i = 1;
    for (; i + 8 <= count; i += 8) {
        __m256i first = load(values + i);
        __m256i second = load(values + i + 4);
        xor_bits |= (first ^ base) | (second ^ base);
        delta_bits |= zigzag(_mm256_sub_epi64(first, load(values + i - 1))) |
                      zigzag(_mm256_sub_epi64(second, load(values + i + 3)));
    }
    struct bb_survey found = {0};
    for (int lane = 0; lane < 4; lane++) {
        found.xor_bits |= (uint64_t)xor_bits[lane];
        found.delta_bits |= (uint64_t)delta_bits[lane];
    }
    bb_survey_from(i, values, count, &found);
    return found;
}

AVX2 BB_ALWAYS_INLINE __m256i residues(const uint64_t *values, size_t at, __m256i base, bool delta)
{
    __m256i value = load(values + at);
    if (!delta)
        return value ^ base;
    __m256i previous = at ? load(values + at - 1) : _mm256_permute4x64_epi64(value, 0x90);
    return zigzag(_mm256_sub_epi64(value, previous));
}

AVX2 BB_ALWAYS_INLINE void split_half(const uint64_t *values, size_t count, bool delta, bool high,
                                      uint8_t *const planes[4])
{
    uint8_t *const out[4] = {planes[0], planes[1], planes[2], planes[3]};
    if (!out[0] && !out[1] && !out[2] && !out[3])
        return;
    __m256i base = _mm256_set1_epi64x((int64_t)values[0]);
    __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    for (size_t i = 0; i < count; i += STEP) {
        __m256i rows[4];
        UNROLLED
        for (size_t k = 0; k < 4; k++) {
            __m256 first = (__m256)residues(values, i + 8 * k, base, delta);
            __m256 second = (__m256)residues(values, i + 8 * k + 4, base, delta);
            __m256 words = high ? _mm256_shuffle_ps(first, second, 0xdd)
                                : _mm256_shuffle_ps(first, second, 0x88);
            rows[k] = transpose_bytes(_mm256_permute4x64_epi64((__m256i)words, IN_ORDER));
        }
        transpose_words(rows);
        UNROLLED
        for (size_t p = 0; p < 4; p++)
            if (out[p])
                _mm256_storeu_si256((void *)(out[p] + i),
                                    _mm256_permutevar8x32_epi32(rows[p], order));
    }
}

AVX2 static void split(const uint64_t *values, size_t count, enum bb_transform transform,
                       uint8_t *const planes[BB_PLANES])
{
    size_t whole = count - count % STEP;
    if (transform == BB_TRANSFORM_DELTA) {
        split_half(values, whole, true, false, planes);
        split_half(values, whole, true, true, planes + 4);
    } else {
        split_half(values, whole, false, false, planes);
        split_half(values, whole, false, true, planes + 4);
    }
    bb_split_from(whole, values, count, transform, planes);
}

/* Gives 32 words, with each vector's middle pairs swapped, as unpacking to 64 bits wants them. */
AVX2 BB_ALWAYS_INLINE void join_half(const uint8_t *const planes[4], size_t at, __m256i rows[4])
{
    __m256i order = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7);
    UNROLLED
    for (size_t p = 0; p < 4; p++)
        rows[p] = planes[p] ? _mm256_permutevar8x32_epi32(load(planes[p] + at), order)
                            : _mm256_setzero_si256();
    transpose_words(rows);
    UNROLLED
    for (size_t k = 0; k < 4; k++)
        rows[k] = _mm256_permute4x64_epi64(transpose_bytes(rows[k]), IN_ORDER);
}

/* Under the delta transform, base is the running sum. */
AVX2 BB_ALWAYS_INLINE __m256i restore(__m256i residue, __m256i *base, bool delta)
{
    if (!delta)
        return residue ^ *base;
    __m256i sums = unzigzag(residue);
    sums = _mm256_add_epi64(sums, _mm256_slli_si256(sums, 8));
    __m256i pairs = _mm256_unpackhi_epi64(sums, sums);
    __m256i swapped = _mm256_permute2x128_si256(pairs, pairs, 1);
    sums = _mm256_add_epi64(sums, _mm256_blend_epi32(_mm256_setzero_si256(), swapped, 0xf0));
    sums = _mm256_add_epi64(sums, *base);
    *base = _mm256_add_epi64(*base, _mm256_add_epi64(pairs, swapped));
    return sums;
}

AVX2 BB_ALWAYS_INLINE void join_steps(const uint8_t *const planes[BB_PLANES], size_t count,
                                      bool delta, uint64_t first, uint64_t *values)
{
    bool wide = planes[4] || planes[5] || planes[6] || planes[7];
    __m256i base = _mm256_set1_epi64x((int64_t)first);
    for (size_t i = 0; i < count; i += STEP) {
        __m256i low[4];
        __m256i high[4] = {0};
        join_half(planes, i, low);
        if (wide)
            join_half(planes + 4, i, high);
        UNROLLED
        for (size_t k = 0; k < 4; k++) {
            _mm256_storeu_si256((void *)(values + i + 8 * k),
                                restore(_mm256_unpacklo_epi32(low[k], high[k]), &base, delta));
            _mm256_storeu_si256((void *)(values + i + 8 * k + 4),
                                restore(_mm256_unpackhi_epi32(low[k], high[k]), &base, delta));
        }
    }
}

AVX2 static void join(const uint8_t *const planes[BB_PLANES], size_t count,
                      enum bb_transform transform, uint64_t base, uint64_t *values)
{
    size_t whole = count - count % STEP;
    if (transform == BB_TRANSFORM_DELTA)
        join_steps(planes, whole, true, base, values);
    else
        join_steps(planes, whole, false, base, values);
    bb_join_from(whole, planes, count, transform, base, values);
}

const struct bb_kernels *bb_kernels_avx2(void)
{
    static const struct bb_kernels kernels = {survey, split, join};
    __builtin_cpu_init(); /* a constructor may get here before the compiler's own has run */
    return __builtin_cpu_supports("avx2") ? &kernels : NULL;
}

#else

const struct bb_kernels *bb_kernels_avx2(void)
{
    return NULL;
}

#endif
