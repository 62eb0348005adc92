/* Traces with right checksums that the encoder would never write: from other releases, or made to
 * claim too much. */
#include "codec/format.h"
#include "codec/kinds.h"
#include "codec/ticks.h"

struct forgery {
    struct bb_buffer trace;
    uint16_t sequence;
};

/* Appends a block whose payload is these varints. A number below 128 is also a plain byte. */
#define FORGE(forgery, header, ...)                         \
    forge(forgery, header, (const uint64_t[]){__VA_ARGS__}, \
          BB_COUNT(((const uint64_t[]){__VA_ARGS__})))
#define DEFINITIONS ((struct bb_block_header){.kind = BB_BLOCK_DEFINITIONS})
#define EVENTS(count) ((struct bb_block_header){.kind = BB_BLOCK_EVENTS, .event_count = (count)})
#define CONSTANT(value) BB_TRANSFORM_XOR, (value), 0
#define ONE_RUN(length, value) 1, CONSTANT(length), CONSTANT(value)

static void forge(struct forgery *forgery, struct bb_block_header header, const uint64_t *numbers,
                  size_t count)
{
    struct bb_buffer *trace = &forgery->trace;
    size_t start = trace->count;
    header.sequence = ++forgery->sequence;
    ASSERT_OK(bb_buffer_append(trace, &header, sizeof header));
    for (size_t i = 0; i < count; i++)
        ASSERT_OK(bb_varint_append(trace, numbers[i]));
    bb_block_seal(&header, trace->items + start, trace->count - start);
}

/* A chunk that holds the tick 0, and whose schema 1 is the tick's. */
static struct forgery start_forgery(void)
{
    struct bobbin_encoder *encoder = open_memory_encoder(BOBBIN_COMPRESS_NONE);
    flush_ticks(encoder, 0, 0);
    return (struct forgery){take_bytes(encoder), 2};
}

static int open_forgery(struct forgery *forgery, struct bobbin_decoder **decoder)
{
    forge(forgery, (struct bb_block_header){.kind = BB_BLOCK_END}, NULL, 0);
    return bb_decoder_adopt("forgery", forgery->trace.items, forgery->trace.count, free,
                            forgery->trace.items, decoder);
}

static void assert_forgery_reads(struct forgery *forgery, const char *ticks, const char *warning)
{
    struct bobbin_decoder *decoder;
    ASSERT_OK(open_forgery(forgery, &decoder));
    ck_assert_str_eq(ticks_of(decoder), ticks);
    const char *first = bobbin_decoder_warning(decoder, 0);
    ck_assert_msg(warning ? warns_of(decoder, warning) : !first, "the warning is '%s'", first);
    bobbin_decoder_close(decoder);
}

static void forge_two_ticks(struct forgery *forgery)
{
    FORGE(forgery, EVENTS(2), 1, 1, 1, 2, ONE_RUN(2, 0), ONE_RUN(2, 0), CONSTANT(0), CONSTANT(0));
}

TEST(an_unknown_block_is_skipped_unless_it_must_be_understood)
{
    struct forgery forgery = start_forgery();
    FORGE(&forgery, ((struct bb_block_header){.kind = 'x'}), 1, 2, 3);
    forge_two_ticks(&forgery);
    assert_forgery_reads(&forgery, "0 0 0", NULL);

    struct bobbin_decoder *decoder;
    forgery = start_forgery();
    FORGE(&forgery, ((struct bb_block_header){.kind = 'x', .flags = BB_MUST_UNDERSTAND}), 1);
    ck_assert_int_eq(open_forgery(&forgery, &decoder), -ENOTSUP);
}

TEST(a_later_version_is_refused_by_name)
{
    struct forgery forgery = start_forgery();
    struct bb_block_header header;
    struct bobbin_decoder *decoder;
    ck_assert(bb_block_header_parse(forgery.trace.items, &header));
    forgery.trace.items[sizeof header] = 2;
    bb_block_seal(&header, forgery.trace.items, sizeof header + header.payload_bytes);
    ck_assert_int_eq(open_forgery(&forgery, &decoder), -ENOTSUP);
    ck_assert_ptr_nonnull(strstr(bobbin_error_message(), "format version 2"));
}

TEST(events_that_break_a_rule_are_damage)
{
    struct forgery forgery = start_forgery();
    FORGE(&forgery, EVENTS(UINT32_MAX), 1, 1, 1, UINT32_MAX);
    assert_forgery_reads(&forgery, "0", "claims 4294967295 events");
    forgery = start_forgery();
    FORGE(&forgery, EVENTS(2), 1, 2, 1, 2);
    assert_forgery_reads(&forgery, "0", "a schema that their chunk has not defined");
    forgery = start_forgery();
    FORGE(&forgery, EVENTS(2), 1, 1, 0, 2);
    assert_forgery_reads(&forgery, "0", "wrong fields");
    forgery = start_forgery();
    FORGE(&forgery, EVENTS(2), 1, 1, 1, 2, ONE_RUN(UINT64_MAX, 0));
    assert_forgery_reads(&forgery, "0", "do not add up");
    forgery = start_forgery();
    FORGE(&forgery, EVENTS(2), 1, 1, 1, 2, ONE_RUN(2, 0), ONE_RUN(2, 0), CONSTANT(1), CONSTANT(0));
    assert_forgery_reads(&forgery, "0", "outside their block's range");
    forgery = start_forgery();
    FORGE(&forgery, EVENTS(2), 1, 1, 1, 2, ONE_RUN(2, 0), ONE_RUN(2, 1), CONSTANT(0), CONSTANT(0));
    assert_forgery_reads(&forgery, "0", "a thread that their chunk has not defined");
    forgery = start_forgery();
    FORGE(&forgery, EVENTS(2), 2, 1, 1, 1, 1, 1, 1, BB_PACKING_RAW, 0, 0, ONE_RUN(2, 0),
          ONE_RUN(2, 0), CONSTANT(0), CONSTANT(0), CONSTANT(0), CONSTANT(0));
    assert_forgery_reads(&forgery, "0", "does not match its shapes");
}

TEST(definitions_that_claim_huge_sizes_are_damage)
{
    struct forgery forgery = start_forgery();
    FORGE(&forgery, DEFINITIONS, 0, 0, 1, UINT64_C(1) << 40, BB_PACKING_SPARSE);
    forge_two_ticks(&forgery);
    assert_forgery_reads(&forgery, "0", "impossible size");
    forgery = start_forgery();
    FORGE(&forgery, DEFINITIONS, 0, 0, 0, 1, 5, BB_PACKING_RAW, UINT32_MAX, 0, 0);
    forge_two_ticks(&forgery);
    assert_forgery_reads(&forgery, "0", "too deep");
}

static void assert_too_big(struct forgery *forgery)
{
    struct bobbin_decoder *decoder;
    struct bobbin_events *events;
    ck_assert_uint_lt(forgery->trace.count, 20000);
    ASSERT_OK(open_forgery(forgery, &decoder));
    ck_assert_int_eq(bobbin_decoder_read_all(decoder, &events), -E2BIG);
    ck_assert_ptr_nonnull(strstr(bobbin_error_message(), "forgery is refused"));
    bobbin_decoder_close(decoder);
}

TEST(a_tiny_trace_that_would_take_much_memory_is_refused)
{
    struct forgery forgery = start_forgery();
    FORGE(&forgery, DEFINITIONS, 0, 0, BB_MAX_SECTION_BYTES, BB_MAX_SECTION_BYTES,
          BB_PACKING_SPARSE, 0, 0, 0);
    forge_two_ticks(&forgery);
    assert_too_big(&forgery);

    enum { FULL = BB_MAX_BLOCK_EVENTS };
    forgery = start_forgery();
    for (int i = 0; i < 200; i++)
        FORGE(&forgery, EVENTS(FULL), 1, 1, 1, FULL, ONE_RUN(FULL, 0), ONE_RUN(FULL, 0),
              CONSTANT(0), CONSTANT(0));
    assert_too_big(&forgery);
}

/* Reads one event whose schema has this kind, a standard field of this type, and one of its own. */
static struct bobbin_decoder *read_kind(uint32_t kind, uint32_t type, struct bobbin_event *event)
{
    struct forgery forgery = start_forgery();
    FORGE(&forgery, DEFINITIONS, 1, 16, BB_PACKING_RAW, 15, 1, 'w', kind, 1, 2, 1, 't', 0, type, 0,
          1, 'x', 0, BOBBIN_U64, 0, 0, 0, 0, 0, 0);
    FORGE(&forgery, EVENTS(1), 1, 2, 3, 1, ONE_RUN(1, 0), ONE_RUN(1, 0), CONSTANT(0), CONSTANT(7),
          CONSTANT(8));
    struct bobbin_decoder *decoder;
    const struct bobbin_events *events;
    ASSERT_OK(open_forgery(&forgery, &decoder));
    ASSERT_OK(bobbin_decoder_borrow_all(decoder, &events));
    event->size = sizeof *event;
    ck_assert(bobbin_events_get(events, 1, event));
    return decoder;
}

TEST(standard_fields_that_an_older_writer_lacked_are_absent)
{
    struct bobbin_event event;
    struct bobbin_decoder *decoder = read_kind(BOBBIN_KIND_WAKE, BOBBIN_U64, &event);
    uint32_t own = bobbin_kind_schema(BOBBIN_KIND_WAKE)->field_count;
    ck_assert(event.schema->kind == BOBBIN_KIND_WAKE && event.schema->standard_fields == own);
    ck_assert_str_eq(event.schema->fields[BB_WAKE_WAKER].name, "waker");
    ck_assert_str_eq(event.schema->fields[own].name, "x");
    ck_assert_uint_eq(event.present, BB_HAS(BB_TASK) | BB_HAS(own));
    ck_assert(event.values[BB_TASK].u64 == 7 && event.values[own].u64 == 8);
    bobbin_decoder_close(decoder);
}

TEST(a_schema_that_is_not_what_its_kind_says_reads_as_a_users)
{
    static const uint32_t cases[][2] = {
        {BOBBIN_KIND_WAKE, BOBBIN_F64}, {BOBBIN_KIND_POLL_START, BOBBIN_U64}, {127, BOBBIN_U64}};
    for (size_t i = 0; i < BB_COUNT(cases); i++) {
        struct bobbin_event event;
        struct bobbin_decoder *decoder = read_kind(cases[i][0], cases[i][1], &event);
        ck_assert(event.schema->kind == BOBBIN_KIND_USER && event.schema->standard_fields == 0);
        ck_assert_uint_eq(event.values[1].u64, 8);
        bobbin_decoder_close(decoder);
    }
}
