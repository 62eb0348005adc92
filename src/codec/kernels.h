/* The loops that turn a column of words into byte planes and back. Every set of kernels gives the
 * same bytes. A column has at least one value, and its base is its first. */
#ifndef BB_CODEC_KERNELS_H
#define BB_CODEC_KERNELS_H

#include "codec/format.h"

enum { BB_PLANES = 8 };

/* The bits that are set in any residue, under each transform. */
struct bb_survey {
    uint64_t xor_bits;
    uint64_t delta_bits;
};

struct bb_kernels {
    struct bb_survey (*survey)(const uint64_t *values, size_t count);

    /* Stores byte p of each residue in planes[p], unless that is NULL. */
    void (*split)(const uint64_t *values, size_t count, enum bb_transform transform,
                  uint8_t *const planes[BB_PLANES]);

    /* The inverse. A plane that is NULL holds zeros. */
    void (*join)(const uint8_t *const planes[BB_PLANES], size_t count, enum bb_transform transform,
                 uint64_t base, uint64_t *values);
};

extern const struct bb_kernels bb_kernels_portable;

/* NULL where the processor lacks AVX2. */
const struct bb_kernels *bb_kernels_avx2(void);

const struct bb_kernels *bb_kernels_best(void);

/* The portable loops from index `from` on, with which vector kernels finish a column. */
void bb_survey_from(size_t from, const uint64_t *values, size_t count, struct bb_survey *survey);
void bb_split_from(size_t from, const uint64_t *values, size_t count, enum bb_transform transform,
                   uint8_t *const planes[BB_PLANES]);
void bb_join_from(size_t from, const uint8_t *const planes[BB_PLANES], size_t count,
                  enum bb_transform transform, uint64_t base, uint64_t *values);

#endif
