/* Writes traces in the formats of common viewers, as `bobbin convert` does. docs/viewers.md says
 * what each format holds. Link with bobbin-analysis. */
#ifndef BOBBIN_EXPORT_H
#define BOBBIN_EXPORT_H

#include <bobbin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Gives each task a track of its own, besides its polls on the workers' tracks. */
#define BOBBIN_EXPORT_TASK_TRACKS 1U

/* Only the inputs and the output are needed; other members may be 0. */
struct bobbin_export_config {
    size_t size;
    const char *const *inputs; /* any traces that bobbin_model_open takes; merged by wall clock */
    size_t input_count;
    const char *output; /* "-" is standard output; a last ".gz" compresses it */
    const char *format; /* a format's name; NULL takes it from the output's ending */
    int64_t from_ns;    /* since the trace's start: slices that cross an edge are clipped */
    int64_t to_ns;      /* 0 is the trace's end */
    const char *const *excluded; /* categories to leave out */
    size_t excluded_count;
    uint64_t flags;                                      /* BOBBIN_EXPORT_TASK_TRACKS */
    void (*on_progress)(void *context, double fraction); /* from 0, and always less than 1 */
    void (*on_warning)(void *context, const char *sentence);
    void *context;
};

/* Writes the output whole, or leaves its path as it was. An existing file is replaced; if the
 * format is Bobbin's, or there are several inputs, it moves to OUTPUT.old. Fails with -ENOPROTOOPT
 * for an unknown format, -EINVAL for another bad setting, or with an input's or the output's error;
 * bobbin_error_message() says why. It writes on a thread of its own, but calls back only on the
 * caller's. Separate calls are independent. */
BOBBIN_API int bobbin_export(const struct bobbin_export_config *config);

#ifdef __cplusplus
}
#endif

#endif
