/* Builds a trace in memory, event by event, and opens a model of it. */
#ifndef BB_TESTS_MODEL_BUILD_H
#define BB_TESTS_MODEL_BUILD_H

#include <bobbin/model.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "codec/kinds.h"

/* Stands for an optional field that is left out. */
#define ABSENT UINT64_C(0xab5e47ab5e47ab5e)

/* A thread is its tid, plus these times its serial and its pid. Thread 0 is none. */
enum { SERIAL = 100, PID = 1000, MAX_THREADS = 4000 };

#define REQUIRE(condition)                                                          \
    do {                                                                            \
        if (!(condition)) {                                                         \
            fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                                \
        }                                                                           \
    } while (0)

static struct {
    struct bobbin_encoder *encoder;
    struct bobbin_decoder *decoder;
    struct bobbin_model *model;
    uint32_t types[BB_KIND_COUNT];
    uint32_t threads[MAX_THREADS];
} built;

static inline struct bobbin_encoder *encoder(void)
{
    struct bobbin_encoder_config config = {.size = sizeof config,
                                           .compression = BOBBIN_COMPRESS_NONE};
    if (built.encoder)
        return built.encoder;
    REQUIRE(bobbin_encoder_open(&config, &built.encoder) == 0);
    for (uint32_t kind = 1; kind < BB_KIND_COUNT; kind++)
        REQUIRE(bobbin_encoder_add_schema(built.encoder, bobbin_kind_schema(kind),
                                          &built.types[kind]) == 0);
    return built.encoder;
}

static inline uint64_t name(const char *text)
{
    bobbin_str handle;
    REQUIRE(bobbin_encoder_add_name(encoder(), text, strlen(text), &handle) == 0);
    return handle;
}

static inline struct bobbin_thread thread_key(int thread)
{
    uint64_t serial = (uint64_t)(thread % PID / SERIAL);
    return (struct bobbin_thread){sizeof(struct bobbin_thread), thread / PID, thread % SERIAL,
                                  serial ? 1 : 0, serial};
}

static inline void put_values(int64_t time_ns, int thread, uint32_t kind, const uint64_t *words,
                              size_t count)
{
    union bobbin_value values[BOBBIN_MAX_FIELDS] = {0};
    uint64_t present = 0;
    for (size_t i = 0; i < count; i++)
        if (words[i] != ABSENT) {
            values[i].u64 = words[i];
            present |= BB_HAS(i);
        }
    struct bobbin_thread key = thread_key(thread);
    encoder();
    if (thread && !built.threads[thread])
        REQUIRE(bobbin_encoder_add_thread(built.encoder, &key, &built.threads[thread]) == 0);
    REQUIRE(bobbin_encode(built.encoder, built.types[kind], built.threads[thread], time_ns, values,
                          present) == 0);
}

/* The values are the first fields, in order; a pointer is cast to uintptr_t. */
#define PUT(time_ns, thread, kind, ...)                                                     \
    do {                                                                                    \
        const uint64_t words_[] = {0, __VA_ARGS__};                                         \
        put_values(time_ns, thread, BOBBIN_KIND_##kind, words_ + 1, sizeof words_ / 8 - 1); \
    } while (0)

static inline struct bobbin_model *open_built(void)
{
    size_t size_bytes;
    REQUIRE(bobbin_encoder_finish(encoder()) == 0);
    const void *bytes = bobbin_encoder_bytes(built.encoder, &size_bytes);
    REQUIRE(bobbin_decoder_open_memory(bytes, size_bytes, &built.decoder) == 0);
    REQUIRE(bobbin_model_open_decoder(built.decoder, &built.model) == 0);
    return built.model;
}

static inline void close_built(void)
{
    bobbin_model_close(built.model);
    bobbin_decoder_close(built.decoder);
    bobbin_encoder_close(built.encoder);
    memset(&built, 0, sizeof built);
}

#endif
