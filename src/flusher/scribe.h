/* Encodes records and the flusher's own events into a buffer, one chunk at a time. */
#ifndef BB_FLUSHER_SCRIBE_H
#define BB_FLUSHER_SCRIBE_H

#include "arena/arena.h"
#include "arena/record.h"
#include "base/map.h"
#include "base/vector.h"
#include "codec/chunks.h"
#include "codec/kinds.h"

enum { BB_PLAIN_WORDS = 2, BB_PLAIN_FIELDS = 8 };

/* How the plain records of a kind become values. */
struct bb_plain_layout {
    uint32_t tag;                   /* that such a record has; 0 if the kind has no plain form */
    uint8_t fields[BB_PLAIN_WORDS]; /* where each word goes; an unused one goes to a spare place */
    uint8_t name_field;             /* which field is a name, or BB_PLAIN_FIELDS for none */
    bool added;                     /* to this chunk, as type */
    uint32_t type;
};

struct bb_scribe {
    const struct bb_arena *arena;
    struct bobbin_encoder *encoder;
    struct bb_buffer bytes; /* what the encoder has written, for the caller to take */
    uint64_t events;        /* in those bytes and in the encoder */
    struct bb_plain_layout kinds[BB_KIND_COUNT];
    /* The chunk's handles, by key or serial. */
    struct bb_map names;
    struct bb_map threads;
    struct bb_map types;
    struct bb_map schemas; /* users', kept across chunks */
    struct bb_buffer entry;
    struct bb_unpacked unpacked; /* of the latest full record */
};

int bb_scribe_open(const struct bb_arena *arena, struct bb_scribe **scribe);
void bb_scribe_close(struct bb_scribe *scribe);

/* Drops whatever the encoder holds, but not the bytes, and begins a chunk. */
void bb_scribe_restart(struct bb_scribe *scribe, uint32_t chunk_flags, uint64_t part);

/* The handle of a thread, which may be NULL. */
int bb_scribe_thread(struct bb_scribe *scribe, const struct bb_who *who, uint32_t *handle);

int bb_scribe_add_kind(struct bb_scribe *scribe, uint32_t kind);
int bb_scribe_add_name(struct bb_scribe *scribe, uint64_t key, bobbin_str *name);

/* Encodes a record whose tag is its kind's plain one. */
BB_ALWAYS_INLINE int bb_scribe_plain(struct bb_scribe *scribe, uint32_t kind, uint32_t thread,
                                     int64_t time_ns, uint64_t first, uint64_t second)
{
    const struct bb_plain_layout *layout = &scribe->kinds[kind];
    union bobbin_value values[BB_PLAIN_FIELDS];
    if (BB_UNLIKELY(!layout->added))
        BB_TRY(bb_scribe_add_kind(scribe, kind));
    values[layout->fields[0]].u64 = first;
    values[layout->fields[1]].u64 = second;
    if (layout->name_field != BB_PLAIN_FIELDS) {
        bobbin_str *name = &values[layout->name_field].name;
        uint64_t key = *name;
        *name = bb_map_get(&scribe->names, key, 0);
        if (BB_UNLIKELY(!*name && key))
            BB_TRY(bb_scribe_add_name(scribe, key, name));
    }
    scribe->events++;
    return bobbin_encode(scribe->encoder, layout->type, thread, time_ns, values, 0);
}

/* Reads a full record into scribe->unpacked, and gives its type. -EBADMSG: it is damaged. */
int bb_scribe_unpack(struct bb_scribe *scribe, uint32_t tag, const uint64_t *words, uint32_t *type);

/* Encodes what was just unpacked. */
int bb_scribe_unpacked(struct bb_scribe *scribe, uint32_t type, uint32_t thread, int64_t time_ns);

/* Encodes a built-in event, whose names are given as text. */
int bb_scribe_event(struct bb_scribe *scribe, enum bobbin_kind kind, const struct bb_who *who,
                    int64_t time_ns, const union bobbin_value *values, uint64_t present);

int bb_scribe_metadata(struct bb_scribe *scribe, int64_t time_ns, const char *key,
                       const char *value);
int bb_scribe_lost(struct bb_scribe *scribe, const struct bb_who *who, int64_t time_ns,
                   uint64_t count, enum bobbin_loss_cause cause, int64_t duration_ns);

#endif
