/* Opens any trace that Bobbin reads, recognised by its content. */
#ifndef BB_IMPORT_IMPORT_H
#define BB_IMPORT_IMPORT_H

#include <bobbin/codec.h>

/* Takes a Bobbin file or directory, Chrome JSON or a dial9 trace, plain or gzipped. A foreign trace
 * is encoded as it is read, so that every reader sees built-in events through one decoder. */
int bb_import_open(const char *path, struct bobbin_decoder **decoder);

/* Says who hears of the progress of every later bb_import_open. For the command's start-up. */
void bb_import_set_progress(void (*show)(const char *doing, double fraction));

#endif
