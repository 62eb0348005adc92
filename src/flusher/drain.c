/* The program can scribble on a record at any moment, so each word is read once, and checked. */
#include "flusher/drain.h"

enum { TYPICAL_RECORD_BYTES = 32, PREFETCH_BYTES = 1024 };

struct walk {
    struct bb_drainer *drainer;
    const struct bb_pass *pass;
    const struct bb_ring *ring;
    uint64_t head;
    uint32_t reference; /* of the last record's thread, which the next one nearly always shares */
    uint32_t thread;
    const struct bb_who *who;
};

static uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static bool is_plain(const struct bb_scribe *scribe, uint32_t tag)
{
    return bb_tag_kind(tag) < BB_KIND_COUNT && scribe->kinds[bb_tag_kind(tag)].tag == tag && tag;
}

static bool is_full(uint32_t tag)
{
    uint32_t size_bytes = bb_tag_bytes(tag);
    return bb_tag_form(tag) == BB_FORM_FULL && bb_tag_kind(tag) < BB_KIND_COUNT &&
           size_bytes % 8 == 0 && size_bytes > BB_RECORD_FRONT_BYTES &&
           size_bytes <= BB_MAX_RECORD_BYTES;
}

static bool starts_record(const struct walk *walk, uint64_t position)
{
    uint64_t header = word_at(walk->ring->data + (position & walk->ring->mask) + 8);
    uint32_t tag = (uint32_t)header;
    return (is_plain(walk->drainer->scribe, tag) || is_full(tag)) &&
           bb_tag_bytes(tag) <= walk->head - position &&
           bb_roster_find(walk->pass->roster, (uint32_t)(header >> 32));
}

static int report_damage(struct bb_drainer *drainer, const struct bb_pass *pass, int64_t time_ns,
                         uint64_t size_bytes)
{
    uint64_t count = BB_MAX(size_bytes / TYPICAL_RECORD_BYTES, 1);
    drainer->corrupt += count;
    if (pass->noting)
        BB_TRY(bb_notes_add_loss(&drainer->notes, NULL, time_ns));
    return bb_scribe_lost(drainer->scribe, NULL, time_ns, count, BOBBIN_LOST_CORRUPT, 0);
}

BB_COLD static int skip_damage(const struct walk *walk, uint64_t *position, int64_t time_ns)
{
    uint64_t start = *position;
    uint64_t skipped = 8;
    while (skipped < walk->head - start && !starts_record(walk, start + skipped))
        skipped += 8;
    skipped = BB_MIN(skipped, walk->head - start);
    *position = start + skipped;
    return report_damage(walk->drainer, walk->pass, time_ns, skipped);
}

static __attribute__((noinline)) int change_thread(struct walk *walk, uint32_t reference)
{
    const struct bb_member *member = bb_roster_find(walk->pass->roster, reference);
    if (!member)
        return -EBADMSG;
    walk->reference = reference;
    walk->who = &member->who;
    return bb_scribe_thread(walk->drainer->scribe, walk->who, &walk->thread);
}

static __attribute__((noinline)) int take_full(const struct walk *walk, uint32_t tag,
                                               const uint8_t *record, int64_t time_ns)
{
    struct bb_drainer *drainer = walk->drainer;
    uint64_t words[BB_MAX_PAYLOAD_WORDS];
    uint32_t type;
    uint32_t kind = bb_tag_kind(tag);
    if (!is_full(tag))
        return -EBADMSG;
    memcpy(words, record + BB_RECORD_FRONT_BYTES, bb_tag_bytes(tag) - BB_RECORD_FRONT_BYTES);
    BB_TRY(bb_scribe_unpack(drainer->scribe, tag, words, &type));
    if (kind == BOBBIN_KIND_LOST) {
        union bobbin_value *values = drainer->scribe->unpacked.values;
        values[BB_LOST_DURATION].i64 =
            bb_line_span_ns(&walk->pass->line, values[BB_LOST_DURATION].u64, word_at(record));
        drainer->drops_reported += values[BB_LOST_COUNT].u64;
        if (walk->pass->noting)
            BB_TRY(bb_notes_add_loss(&drainer->notes, walk->who, time_ns));
    } else if (walk->pass->noting && bb_kind_is_noted(kind)) {
        BB_TRY(bb_notes_add_full(&drainer->notes, walk->who, time_ns, tag, words));
    }
    return bb_scribe_unpacked(drainer->scribe, type, walk->thread, time_ns);
}

BB_ALWAYS_INLINE int take(struct walk *walk, struct bb_scribe *scribe, uint64_t header,
                          const uint8_t *record, int64_t time_ns, bool noting)
{
    uint32_t tag = (uint32_t)header;
    if (BB_UNLIKELY((uint32_t)(header >> 32) != walk->reference || !walk->who))
        BB_TRY(change_thread(walk, (uint32_t)(header >> 32)));
    if (BB_UNLIKELY(!is_plain(scribe, tag)))
        return take_full(walk, tag, record, time_ns);
    /* Of a shorter record, these read its last word again, and go unused. */
    uint32_t kind = bb_tag_kind(tag);
    size_t last = bb_tag_bytes(tag) - 8;
    uint64_t first = word_at(record + BB_MIN(last, BB_RECORD_FRONT_BYTES));
    uint64_t second = word_at(record + last);
    if (noting && bb_kind_is_noted(kind))
        BB_TRY(
            bb_vector_push(&walk->drainer->notes, bb_note_plain(kind, bb_tag_words(tag), walk->who,
                                                                time_ns, first, second)));
    return bb_scribe_plain(scribe, kind, walk->thread, time_ns, first, second);
}

BB_ALWAYS_INLINE int walk_ring(struct walk *walk, uint64_t *tail, bool noting)
{
    /* Copies, so that the compiler need not load them again after each call. */
    const struct bb_line line = walk->pass->line;
    const uint64_t horizon_ticks = walk->pass->horizon_ticks;
    const uint8_t *const data = walk->ring->data;
    const uint64_t mask = walk->ring->mask;
    const uint64_t head = walk->head;
    struct bb_scribe *const scribe = walk->drainer->scribe;
    int64_t time_ns = line.floor_ns;
    uint64_t position = *tail;
    while (position != head) {
        const uint8_t *record = data + (position & mask);
        __builtin_prefetch(record + PREFETCH_BYTES);
        uint64_t ticks = word_at(record);
        uint64_t header = word_at(record + 8);
        if (BB_LIKELY(ticks <= horizon_ticks)) {
            int64_t stamped_ns = bb_line_ns(&line, ticks);
            time_ns = BB_MAX(time_ns, stamped_ns);
        } else if (ticks <= walk->pass->future_ticks) {
            break;
        }
        uint64_t size_bytes = bb_tag_bytes((uint32_t)header);
        int result = size_bytes <= head - position
                         ? take(walk, scribe, header, record, time_ns, noting)
                         : -EBADMSG;
        if (BB_LIKELY(result == 0)) {
            position += size_bytes;
            continue;
        }
        uint64_t resumed = position;
        BB_TRY(result == -EBADMSG ? skip_damage(walk, &resumed, time_ns) : result);
        position = resumed;
    }
    *tail = position;
    walk->drainer->last_ns = BB_MAX(walk->drainer->last_ns, time_ns);
    return 0;
}

int bb_drain_ring(struct bb_drainer *drainer, struct bb_pass *pass, uint32_t index)
{
    struct walk walk = {.drainer = drainer,
                        .pass = pass,
                        .ring = &pass->arena->rings[index],
                        .head = pass->heads[index]};
    uint64_t *tail = &pass->tails[index];
    uint64_t start = *tail;
    if (walk.head == start)
        return 0;
    if (walk.head - start > walk.ring->mask + 1) { /* the head or the limit was overwritten */
        *tail = walk.head;
        return report_damage(drainer, pass, pass->line.floor_ns, 0);
    }
    BB_TRY(pass->noting ? walk_ring(&walk, tail, true) : walk_ring(&walk, tail, false));
    if (*tail != start)
        drainer->writers |= index < pass->arena->cpu_ring_count ? BB_WRITER_RSEQ : BB_WRITER_LANES;
    return 0;
}
