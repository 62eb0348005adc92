/* The portable kernels, and the choice among kernels. */
#include "codec/kernels.h"

void bb_survey_from(size_t from, const uint64_t *values, size_t count, struct bb_survey *survey)
{
    struct bb_survey found = *survey;
    for (size_t i = BB_MAX(from, 1); i < count; i++) {
        found.xor_bits |= values[i] ^ values[0];
        found.delta_bits |= bb_zigzag(values[i] - values[i - 1]);
    }
    *survey = found;
}

void bb_split_from(size_t from, const uint64_t *values, size_t count, enum bb_transform transform,
                   uint8_t *const planes[BB_PLANES])
{
    uint64_t base = values[0];
    for (unsigned p = 0; p < BB_PLANES; p++) {
        uint8_t *plane = planes[p];
        if (plane && transform == BB_TRANSFORM_XOR) {
            for (size_t i = from; i < count; i++)
                plane[i] = (uint8_t)((values[i] ^ base) >> 8 * p);
        } else if (plane) {
            uint64_t previous = from ? values[from - 1] : base;
            for (size_t i = from; i < count; i++) {
                uint64_t value = values[i];
                plane[i] = (uint8_t)(bb_zigzag(value - previous) >> 8 * p);
                previous = value;
            }
        }
    }
}

void bb_join_from(size_t from, const uint8_t *const planes[BB_PLANES], size_t count,
                  enum bb_transform transform, uint64_t base, uint64_t *values)
{
    uint64_t start = transform == BB_TRANSFORM_XOR ? base : 0;
    for (size_t i = from; i < count; i++)
        values[i] = start;
    for (unsigned p = 0; p < BB_PLANES; p++) {
        const uint8_t *plane = planes[p];
        for (size_t i = from; plane && i < count; i++)
            values[i] ^= (uint64_t)plane[i] << 8 * p;
    }
    if (transform == BB_TRANSFORM_DELTA) {
        uint64_t sum = from ? values[from - 1] : base;
        for (size_t i = from; i < count; i++)
            values[i] = sum += bb_unzigzag(values[i]);
    }
}

static struct bb_survey survey(const uint64_t *values, size_t count)
{
    struct bb_survey found = {0};
    bb_survey_from(0, values, count, &found);
    return found;
}

static void split(const uint64_t *values, size_t count, enum bb_transform transform,
                  uint8_t *const planes[BB_PLANES])
{
    bb_split_from(0, values, count, transform, planes);
}

static void join(const uint8_t *const planes[BB_PLANES], size_t count, enum bb_transform transform,
                 uint64_t base, uint64_t *values)
{
    bb_join_from(0, planes, count, transform, base, values);
}

const struct bb_kernels bb_kernels_portable = {survey, split, join};

const struct bb_kernels *bb_kernels_best(void)
{
    const struct bb_kernels *vector = bb_kernels_avx2();
    return vector ? vector : &bb_kernels_portable;
}
