/* For the torture programs, which check their own results. */
#ifndef BB_TESTS_FAULTS_VERDICT_H
#define BB_TESTS_FAULTS_VERDICT_H

#include <bobbin/bobbin.h>
#include <bobbin/codec.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition)                                                              \
    do {                                                                                \
        if (!(condition)) {                                                             \
            fprintf(stderr, "%s:%d: not so: %s (%s)\n", __FILE__, __LINE__, #condition, \
                    bobbin_error_message());                                            \
            exit(1);                                                                    \
        }                                                                               \
    } while (0)

/* A value that only this thread's event of this number would hold. */
static inline uint64_t seal(uint64_t thread, uint64_t number)
{
    return (number * 0x9e3779b97f4a7c15U ^ number >> 7) << 8 | thread;
}

/* Visits a trace that must be finished and undamaged. */
static inline void visit_whole(const char *path, bobbin_visitor *visitor)
{
    struct bobbin_decoder *decoder;
    REQUIRE(bobbin_decoder_open(path, &decoder) == 0);
    REQUIRE(bobbin_decoder_visit(decoder, visitor, NULL) == 0);
    const char *warning = bobbin_decoder_warning(decoder, 0);
    if (warning)
        fprintf(stderr, "%s\n", warning);
    REQUIRE(!warning);
    bobbin_decoder_close(decoder);
}

#endif
