/* Imports a trace and describes it as text, so that a test can state all that it expects. */
#ifndef BB_TESTS_IMPORT_DESCRIBE_H
#define BB_TESTS_IMPORT_DESCRIBE_H

#include "base/vector.h"
#include "support/test.h"

/* A line for each event, such as "1000 1/2 span name=a duration_ns=5", where a checkpoint's starts
 * with '*' and a cut one ends with " cut"; then "warning: " lines; or else one "error: " line. The
 * text lasts until the next call. */
const char *describe_file(const char *path);

/* The same, of a file named "t" that holds these bytes. */
const char *describe_bytes(const void *bytes, size_t size_bytes);

/* The same, of JSON that is written with single quotes for double ones. */
const char *describe_json(const char *json);

#define ASSERT_HOLDS(text, part)                                              \
    do {                                                                      \
        const char *text_ = (text);                                           \
        if (!strstr(text_, part))                                             \
            ck_abort_msg("no '%s' in: %.1500s", (const char *)(part), text_); \
    } while (0)

#endif
