/* Writes and reads Bobbin's file format, with no recorder. docs/format.md specifies the bytes.
 *
 * Calls that can fail return 0 or a negative errno, and bobbin_error_message() says why. One
 * thread at a time may use an encoder or decoder; separate ones are independent. */
#ifndef BOBBIN_CODEC_H
#define BOBBIN_CODEC_H

#include <bobbin/kinds.h>
#include <bobbin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The encoder cuts a longer string or a deeper stack, and marks the event with BOBBIN_VALUE_CUT. It
 * refuses a list or map that has more items, those of the ones inside it included. */
#define BOBBIN_MAX_TEXT_BYTES (16 << 20)
#define BOBBIN_MAX_STACK_DEPTH (1 << 16)
#define BOBBIN_MAX_ITEMS (1 << 20)

/* Who an event belongs to. The kernel reuses ids, so serial numbers tell their holders apart.
 * Serials of 0 mean "whoever has this id at the time". */
struct bobbin_thread {
    size_t size;
    int64_t pid;
    int64_t tid;
    uint64_t process_serial;
    uint64_t serial;
};

/* The event restates, with its first time, something that was still open when its file began. */
#define BOBBIN_EVENT_CHECKPOINT 1U

struct bobbin_event {
    uint32_t size;
    uint32_t flags; /* BOBBIN_EVENT_CHECKPOINT */
    int64_t time_ns;
    const struct bobbin_schema
        *schema; /* one address per distinct schema, while the decoder lives */
    const struct bobbin_thread *thread; /* NULL for an event of the whole recording */
    const union bobbin_value *values;   /* one per field; those that are absent are 0 */
    uint64_t present;
};

/* Encoding */

struct bobbin_encoder;

enum bobbin_compression {
    BOBBIN_COMPRESS_FAST = 0, /* light enough to keep up with a recording */
    BOBBIN_COMPRESS_NONE = 1, /* the fastest, at two to four times the size */
    BOBBIN_COMPRESS_SMALL = 2 /* tries every way to write a column, and keeps the shortest */
};

/* With neither path nor write, the trace collects in memory. */
struct bobbin_encoder_config {
    size_t size;
    const char *path;
    int (*write)(void *context, const void *bytes, size_t size_bytes); /* 0 or a negative errno */
    void *context;
    uint8_t uuid[16];     /* of the recording; all zeros picks a random one */
    uint32_t compression; /* enum bobbin_compression */
    uint32_t reserved;
};

/* Makes an encoder, which the caller closes. A NULL config collects in memory. A file that is
 * already at the path is moved aside to PATH.old. Fails with -EINVAL, -ENOMEM or the file's error.
 */
BOBBIN_API int bobbin_encoder_open(const struct bobbin_encoder_config *config,
                                   struct bobbin_encoder **encoder);

/* These copy what they are given, and give a handle that lasts as long as the encoder. Equal things
 * get the same one. They fail with -EINVAL or -ENOMEM. */
BOBBIN_API int bobbin_encoder_add_schema(struct bobbin_encoder *encoder,
                                         const struct bobbin_schema *schema, uint32_t *type);
BOBBIN_API int bobbin_encoder_add_thread(struct bobbin_encoder *encoder,
                                         const struct bobbin_thread *thread, uint32_t *handle);
BOBBIN_API int bobbin_encoder_add_name(struct bobbin_encoder *encoder, const char *text,
                                       size_t length, bobbin_str *name);

/* Adds an event. Times may come in any order. Thread 0 is no thread. Names are this encoder's.
 * values has a place for every field, but those of absent fields are not read. It refuses the
 * event with -EINVAL for a foreign handle or a malformed value, and -E2BIG for too large a list.
 * Once a write has failed, this and every later call that adds or writes events gives its error. */
BOBBIN_API int bobbin_encode(struct bobbin_encoder *encoder, uint32_t type, uint32_t thread,
                             int64_t time_ns, const union bobbin_value *values, uint64_t present);

/* Adds an event that has its first count fields and no others. With a constant count it is the
 * fastest way to encode one event, since a row of numbers is stored in line. It fails as
 * bobbin_encode does, and with -EINVAL if the schema has fewer fields or requires a later one. */
static inline int bobbin_encode_row(struct bobbin_encoder *encoder, uint32_t type, uint32_t thread,
                                    int64_t time_ns, const union bobbin_value *values,
                                    size_t count);

/* Adds count events of one type and thread, for a producer that holds them as arrays. There is a
 * column for each field, which is NULL if an optional one is absent from them all. If it fails, the
 * events before the one at fault have been added. */
BOBBIN_API int bobbin_encode_columns(struct bobbin_encoder *encoder, uint32_t type, uint32_t thread,
                                     size_t count, const int64_t *times_ns,
                                     const union bobbin_value *const *columns);

/* Adds an event as a decoder gave it, with its schema, thread and names. */
BOBBIN_API int bobbin_encode_event(struct bobbin_encoder *encoder,
                                   const struct bobbin_event *event);

/* Writes out all events so far. */
BOBBIN_API int bobbin_encoder_flush(struct bobbin_encoder *encoder);

/* Writes out all events, and marks the trace as finished. */
BOBBIN_API int bobbin_encoder_finish(struct bobbin_encoder *encoder);

/* The bytes that an encoder to memory has written. They are its own, until its next call. */
BOBBIN_API const void *bobbin_encoder_bytes(const struct bobbin_encoder *encoder,
                                            size_t *size_bytes);

/* Frees the encoder, and drops what is unflushed: call bobbin_encoder_finish first. NULL is fine.
 */
BOBBIN_API void bobbin_encoder_close(struct bobbin_encoder *encoder);

/* Decoding */

struct bobbin_decoder;

/* Opens a trace file, or a directory of rotated ones, as it is at this moment. The caller closes
 * the decoder. Fails with -EBADMSG if no chunk is intact, -ENOTSUP for a later format, or the
 * file's error. */
BOBBIN_API int bobbin_decoder_open(const char *path, struct bobbin_decoder **decoder);

/* Opens a trace in memory, which must outlast the decoder. */
BOBBIN_API int bobbin_decoder_open_memory(const void *bytes, size_t size_bytes,
                                          struct bobbin_decoder **decoder);

/* Returns 0 to go on. The event and what it points to last until the visitor returns. */
typedef int bobbin_visitor(void *context, const struct bobbin_event *event);

/* Visits every event, in time order; equal times keep their order in the file. Returns 0, an
 * error, or what the visitor returned to stop. Each call starts from the beginning. Damaged
 * parts are left out with a warning; it fails with -EBADMSG if that leaves nothing, and with -E2BIG
 * for a trace that asks for far more memory than its size warrants. Schemas and threads keep their
 * addresses until the decoder closes. */
BOBBIN_API int bobbin_decoder_visit(struct bobbin_decoder *decoder, bobbin_visitor *visitor,
                                    void *context);

/* All the events of a trace, in the order of a visit. Any number of threads may read them. */
struct bobbin_events;

/* Decodes every event into the decoder's own buffers, where they last until it closes. */
BOBBIN_API int bobbin_decoder_borrow_all(struct bobbin_decoder *decoder,
                                         const struct bobbin_events **events);

/* Decodes every event into memory that the caller owns. The events outlast the decoder and its
 * input, until bobbin_events_free. */
BOBBIN_API int bobbin_decoder_read_all(struct bobbin_decoder *decoder,
                                       struct bobbin_events **events);

/* How many events there are. */
BOBBIN_API size_t bobbin_events_count(const struct bobbin_events *events);

/* Fills in the event, whose size you have set, and returns true; or returns false past the last
 * one. It decodes nothing, and what the event points to lasts as long as the events do. */
BOBBIN_API bool bobbin_events_get(const struct bobbin_events *events, size_t index,
                                  struct bobbin_event *event);

/* Frees what bobbin_decoder_read_all gave. NULL is fine. */
BOBBIN_API void bobbin_events_free(struct bobbin_events *events);

/* Events of one type with the same fields present, as arrays of count elements. */
struct bobbin_batch {
    uint32_t size;
    uint32_t flags; /* BOBBIN_EVENT_CHECKPOINT */
    size_t count;
    const struct bobbin_schema *schema;
    uint64_t present;
    const int64_t *times_ns;
    const struct bobbin_thread *const *threads;
    const union bobbin_value *const *columns; /* one per field; those that are absent are NULL */
};

/* Returns 0 to go on. The batch and what it points to last until the visitor returns. */
typedef int bobbin_batch_visitor(void *context, const struct bobbin_batch *batch);

/* Visits every event once, a column at a time: the fastest way to count or sum. A batch keeps the
 * order in which its events were written, which need not be that of time. Returns as
 * bobbin_decoder_visit does. */
BOBBIN_API int bobbin_decoder_visit_columns(struct bobbin_decoder *decoder,
                                            bobbin_batch_visitor *visitor, void *context);

/* What the reader noticed and read past, such as damage or a missing end: one sentence for each
 * index from 0, then NULL. Complete after a visit. */
BOBBIN_API const char *bobbin_decoder_warning(const struct bobbin_decoder *decoder, size_t index);

/* Frees the decoder, its warnings and the events borrowed from it. NULL is fine. */
BOBBIN_API void bobbin_decoder_close(struct bobbin_decoder *decoder);

#ifdef __cplusplus
}
#endif

#include <bobbin/codec_row.h>

#endif
