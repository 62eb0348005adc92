/* What a format's file provides. A new format is one such file, and a row in export.c. */
#ifndef BB_EXPORT_FORMAT_H
#define BB_EXPORT_FORMAT_H

#include "export/job.h"

struct bb_format {
    const char *name;
    const char *ending;
    const struct bb_painter *painter; /* of a format that shows a timeline; */
    int (*write)(struct bb_job *job); /* or else, what writes the whole of it */
};

/* A NULL name ends the table. */
extern const struct bb_format bb_formats[];

extern const struct bb_painter bb_chrome_painter, bb_csv_painter, bb_firefox_painter,
    bb_perfetto_painter, bb_speedscope_painter;

int bb_native_write(struct bb_job *job);

#endif
