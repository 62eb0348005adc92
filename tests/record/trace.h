/* Starts recordings, and reads their traces back as counts and lines of text. */
#ifndef BB_TESTS_RECORD_TRACE_H
#define BB_TESTS_RECORD_TRACE_H

#include <bobbin/bobbin.h>
#include <bobbin/codec.h>
#include <stdio.h>
#include <unistd.h>

#include "base/vector.h"
#include "codec/kinds.h"
#include "support/test.h"

#define TRACE "trace.bobbin"

/* START(.keep_bytes = ...) */
#define START(...) \
    ASSERT_OK(     \
        bobbin_start(&(struct bobbin_config){.size = sizeof(struct bobbin_config), __VA_ARGS__}))

struct summary {
    uint64_t counts[BB_KIND_COUNT]; /* outside checkpoints */
    uint64_t lost;
    uint64_t lost_by_cause[8];
    bool warned; /* the reader did */
    /* The first events, but for the recorder's own, as "type value value; ". Those of a checkpoint
     * start with ^, and cut ones end with ~. */
    char text[1 << 16];
};

/* Both last until the next call. */
const struct summary *summary_of(const char *path);
const struct summary *stop_and_read(void);

void visit_trace(const char *path, bobbin_visitor *visitor, void *context);
struct bobbin_status status_now(void);

/* Polls whose ids are random, so that they take up room in a file. */
void emit_polls(uint64_t count);

#define ASSERT_HOLDS(text, part) \
    ck_assert_msg(strstr(text, part), "no '%s' in '%.600s'", part, text)

/* Waits for as long as the test may take. */
#define AWAIT(condition) \
    while (!(condition)) \
    usleep(2000)

#endif
