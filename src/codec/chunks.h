/* What the flusher and the importers need of the codec beyond its public face: control over chunks,
 * and a look at a file's framing. */
#ifndef BB_CODEC_CHUNKS_H
#define BB_CODEC_CHUNKS_H

#include <bobbin/codec.h>

#include "base/base.h"

BB_SHARED_BEGIN

/* The chunk restates what was open when its file began. A reader gives its events, flagged, only
 * if no earlier events of the same recording lead up to it. */
#define BB_CHUNK_CHECKPOINT 1U

/* Drops all that is unflushed, forgets every handle and any failure, and starts a chunk with these
 * flags. From the first restart on, the encoder cuts a chunk itself only if its tables grow very
 * large, and handles outlast that. Its next flush writes the chunk's header even if there are no
 * events. part numbers the files of one recording, from 0, so that a reader can tell whether one
 * follows another. Cheap: it keeps its buffers. */
void bb_encoder_restart(struct bobbin_encoder *encoder, uint32_t chunk_flags, uint64_t part);

void bb_encoder_set_compression(struct bobbin_encoder *encoder,
                                enum bobbin_compression compression);

struct bb_framing {
    uint8_t uuid[16];   /* of the first chunk */
    uint64_t part;      /* of the last chunk */
    size_t whole_bytes; /* up to the end of the last whole block */
    bool finished;      /* that block is an end mark */
    int64_t first_ns; /* the range of events outside checkpoints; first > last if there are none */
    int64_t last_ns;
};

/* Reads block headers alone, and the last payload. It goes on past damage. Fails if the bytes do
 * not open with a chunk. */
int bb_framing_scan(const void *bytes, size_t size_bytes, struct bb_framing *framing);

/* The same for an open file, which may shrink meanwhile. */
int bb_framing_scan_file(const char *name, int fd, uint64_t size_bytes, struct bb_framing *framing);

/* Whether the bytes open as a Bobbin trace does. */
bool bb_framing_recognise(const void *bytes, size_t size_bytes);

/* Like bobbin_decoder_open_memory, but the decoder calls release(owner) when it closes or fails to
 * open, and its messages call the trace name. */
int bb_decoder_adopt(const char *name, const void *bytes, size_t size_bytes,
                     void (*release)(void *owner), void *owner, struct bobbin_decoder **decoder);

/* Adds a sentence to those that bobbin_decoder_warning gives. */
void bb_decoder_warn(struct bobbin_decoder *decoder, const char *format, ...) BB_PRINTF(2, 3);

/* Later visits give only the types for which wanted is true, and decode little of a block that has
 * none of them. It is asked once for each shape of each block. NULL selects every type again. */
typedef bool bb_schema_filter(void *context, const struct bobbin_schema *schema);
void bb_decoder_select(struct bobbin_decoder *decoder, bb_schema_filter *wanted, void *context);

/* How far the running visit has come, from 0 to 1. */
double bb_decoder_progress(const struct bobbin_decoder *decoder);

BB_SHARED_END

#endif
