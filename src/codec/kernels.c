/* The portable kernels, and the choice among kernels. */
#include "codec/kernels.h"

static uint64_t split(const uint64_t *values, size_t count, enum bb_transform transform,
                      uint8_t *planes, size_t stride)
{
    enum { STRETCH = 256 };
    uint64_t residues[STRETCH];
    uint64_t bits = 0;
    unsigned width = 0;
    for (size_t start = 0; start < count; start += STRETCH) {
        size_t length = BB_MIN(count - start, STRETCH);
        uint64_t previous = values[start ? start - 1 : 0];
        for (size_t i = 0; i < length; i++) {
            uint64_t value = values[start + i];
            bits |= residues[i] =
                transform == BB_TRANSFORM_XOR ? value ^ values[0] : bb_zigzag(value - previous);
            previous = value;
        }
        for (; width < BB_PLANES && bits >> 8 * width; width++)
            memset(planes + width * stride, 0, start);
        for (unsigned p = 0; p < width; p++)
            for (size_t i = 0; i < length; i++)
                planes[p * stride + start + i] = (uint8_t)(residues[i] >> 8 * p);
    }
    return bits;
}

static void join(const uint8_t *const planes[BB_PLANES], size_t count, enum bb_transform transform,
                 uint64_t base, uint64_t *values)
{
    for (size_t i = 0; i < count; i++)
        values[i] = transform == BB_TRANSFORM_XOR ? base : 0;
    for (unsigned p = 0; p < BB_PLANES; p++) {
        const uint8_t *plane = planes[p];
        for (size_t i = 0; plane && i < count; i++)
            values[i] ^= (uint64_t)plane[i] << 8 * p;
    }
    for (size_t i = 0; transform == BB_TRANSFORM_DELTA && i < count; i++)
        values[i] = base += bb_unzigzag(values[i]);
}

const struct bb_kernels bb_kernels_portable = {split, join};

const struct bb_kernels *bb_kernels_best(void)
{
    const struct bb_kernels *vector = bb_kernels_avx2();
    return vector ? vector : &bb_kernels_portable;
}
