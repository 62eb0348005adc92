/* What the importers' fuzz targets share. */
#ifndef BB_TESTS_FUZZ_IMPORT_H
#define BB_TESTS_FUZZ_IMPORT_H

#include <bobbin/import.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int check_order(void *last_ns, const struct bobbin_event *event)
{
    if (event->time_ns < *(int64_t *)last_ns)
        abort();
    *(int64_t *)last_ns = event->time_ns;
    return 0;
}

/* Whatever the bytes, the import is refused as bad input, or else gives events in order. */
static int fuzz_import(const uint8_t *data, size_t size)
{
    char path[32];
    int descriptor = memfd_create("input", 0);
    if (descriptor < 0 || write(descriptor, data, size) != (ssize_t)size)
        abort();
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);

    struct bobbin_decoder *decoder;
    int64_t last_ns = INT64_MIN;
    int result = bobbin_import_open(path, NULL, &decoder);
    if (result == 0) {
        if (bobbin_decoder_visit(decoder, check_order, &last_ns) != 0)
            abort();
        bobbin_decoder_close(decoder);
    } else if (result != -EINVAL) {
        abort();
    }
    close(descriptor);
    return 0;
}

#endif
