/* Seeded traces of random schemas and values, and a digest by which to compare events. */
#ifndef BB_TESTS_CODEC_RANDOM_TRACE_H
#define BB_TESTS_CODEC_RANDOM_TRACE_H

#include <bobbin/codec.h>

#include "base/vector.h"
#include "support/test.h"

struct digest {
    int64_t time_ns;
    uint64_t hash; /* of all that the event holds */
    size_t index;
};

struct digests {
    struct digest *items;
    size_t count;
    size_t capacity;
};

/* Encodes random events, and appends their digests in the order that a decoder must give. */
void encode_random_events(struct bobbin_encoder *encoder, uint64_t seed, size_t count,
                          struct digests *expected);

/* A visitor whose context is a struct digests. */
int digest_event(void *digests, const struct bobbin_event *event);

/* Visits the decoder. The caller frees the result. */
struct digests digest_trace(struct bobbin_decoder *decoder);

void assert_same_events(const struct digests *actual, const struct digests *expected);

struct bobbin_encoder *open_memory_encoder(enum bobbin_compression compression);

/* Opens what the encoder has written so far. */
struct bobbin_decoder *open_encoded(const struct bobbin_encoder *encoder);

/* Whether some warning of the decoder holds this text. */
bool warns_of(const struct bobbin_decoder *decoder, const char *text);

#endif
