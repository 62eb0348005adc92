/* Makes each value twice: as a writer gives it, and as a reader must get it. */
#include "codec/random_trace.h"

#include <stdio.h>

#include "base/map.h"
#include "codec/region.h"

enum { MOST_SCHEMAS = 12, THREADS = 5 };

struct maker {
    struct bobbin_encoder *encoder;
    uint64_t state;
    struct bb_region region;
    struct bb_budget budget;
};

struct random_schema {
    struct bobbin_schema schema;
    struct bobbin_field fields[BOBBIN_MAX_FIELDS];
    char labels[BOBBIN_MAX_FIELDS + 1][16];
    uint64_t latest[BOBBIN_MAX_FIELDS];
    uint8_t habits[BOBBIN_MAX_FIELDS];
    uint64_t required;
    uint64_t usual;
    uint32_t type;
};

static uint64_t below(struct maker *maker, uint64_t limit)
{
    return test_random(&maker->state) % limit;
}

static void *allocate(struct maker *maker, size_t size_bytes)
{
    void *room;
    ASSERT_OK(bb_region_allocate(&maker->region, &maker->budget, size_bytes, &room));
    return room;
}

/* Each habit suits another transform or packing. */
enum { CONSTANT, CREEPING, FEW_POINTERS, RARELY_SET, EXTREME, ANY, HABITS };

static uint64_t random_word(struct maker *maker, uint64_t habit, uint64_t latest)
{
    static const uint64_t extremes[] = {
        0, 1, UINT64_MAX, INT64_MAX, (uint64_t)INT64_MIN, UINT32_MAX, 0x7ff0000000000000, 0x80};
    switch (habit) {
    case CONSTANT:
        return latest;
    case CREEPING:
        return latest + below(maker, 300) - 100;
    case FEW_POINTERS:
        return 0x7f0000000000 + below(maker, 20) * 0x9e3779b0;
    case RARELY_SET:
        return below(maker, 200) ? 0 : test_random(&maker->state);
    case EXTREME:
        return extremes[below(maker, BB_COUNT(extremes))];
    default:
        return test_random(&maker->state) >> below(maker, 64);
    }
}

static const struct bobbin_text *random_text(struct maker *maker, uint64_t word)
{
    size_t length = word % 16 ? word % 12 : word % 300;
    struct bobbin_text *text = allocate(maker, sizeof *text + length);
    char *data = (char *)(text + 1);
    for (size_t i = 0; i < length; i++)
        data[i] = (char)test_random(&word);
    *text = (struct bobbin_text){data, length, 0};
    return text;
}

static const struct bobbin_stack *random_stack(struct maker *maker, uint64_t word)
{
    size_t depth = word % 9;
    struct bobbin_stack *stack = allocate(maker, sizeof *stack + depth * sizeof word);
    uint64_t *frames = (uint64_t *)(stack + 1);
    for (size_t i = 0; i < depth; i++)
        frames[i] = test_random(&word) >> i * 7;
    *stack = (struct bobbin_stack){frames, depth, 0};
    return stack;
}

/* NOLINTNEXTLINE(misc-no-recursion): lists get shorter with depth. */
static void random_value(struct maker *maker, uint32_t type, uint64_t word, unsigned depth,
                         union bobbin_value *written, union bobbin_value *read)
{
    written->u64 = read->u64 = type == BOBBIN_NULL ? 0 : word;
    if (type == BOBBIN_BOOL) {
        read->u64 = word != 0;
    } else if (type == BOBBIN_NAME && word) {
        read->text = random_text(maker, word);
        ASSERT_OK(bobbin_encoder_add_name(maker->encoder, read->text->data, read->text->length,
                                          &written->name));
    } else if (type == BOBBIN_TEXT || type == BOBBIN_BYTES) {
        written->text = read->text = random_text(maker, word);
    } else if (type == BOBBIN_STACK) {
        written->stack = read->stack = random_stack(maker, word);
    } else if (type >= BOBBIN_LIST) {
        size_t count = word % (4 - depth) * (type == BOBBIN_MAP ? 2 : 1);
        struct bobbin_list *lists = allocate(maker, 2 * sizeof *lists);
        struct bobbin_item *items = allocate(maker, 2 * count * sizeof *items);
        for (size_t i = 0; i < count; i++) {
            items[i].type = items[count + i].type = (uint32_t)below(maker, BOBBIN_MAP + 1);
            random_value(maker, items[i].type, random_word(maker, below(maker, HABITS), 0),
                         depth + 1, &items[i].value, &items[count + i].value);
        }
        lists[0] = (struct bobbin_list){items, count};
        lists[1] = (struct bobbin_list){items + count, count};
        written->list = &lists[0];
        read->list = &lists[1];
    }
}

static void make_schema(struct maker *maker, size_t number, struct random_schema *made)
{
    uint32_t count = (uint32_t)(below(maker, 8) ? below(maker, 7) : BOBBIN_MAX_FIELDS);
    bool only_numbers = below(maker, 2);
    *made = (struct random_schema){.usual = test_random(&maker->state)};
    for (uint32_t i = 0; i < count; i++) {
        snprintf(made->labels[i], sizeof made->labels[i], "field%u", i);
        made->fields[i] = (struct bobbin_field){
            made->labels[i], below(maker, 2) ? "ns" : "",
            1 + (uint32_t)below(maker, only_numbers ? BOBBIN_BOOL : BOBBIN_MAP),
            below(maker, 3) == 0};
        made->required |= (uint64_t)!made->fields[i].flags << i;
        made->habits[i] = (uint8_t)below(maker, HABITS);
        made->latest[i] = random_word(maker, ANY, 0);
    }
    snprintf(made->labels[count], sizeof made->labels[count], "type%u", (unsigned)number);
    made->schema = (struct bobbin_schema){.size = sizeof made->schema,
                                          .name = made->labels[count],
                                          .fields = made->fields,
                                          .field_count = count};
    ASSERT_OK(bobbin_encoder_add_schema(maker->encoder, &made->schema, &made->type));
}

static int64_t next_time(struct maker *maker, uint64_t habit, int64_t time_ns)
{
    switch (habit) {
    case 0: /* in order, with ties */
        return time_ns + (int64_t)below(maker, 3);
    case 1: /* ring after ring */
        return time_ns + (below(maker, 500) ? (int64_t)below(maker, 100) : -20000);
    case 2: /* no order, with ties */
        return (int64_t)below(maker, 50) - 25;
    default:
        return (int64_t)random_word(maker, EXTREME + below(maker, 2), 0);
    }
}

static int compare_digests(const void *left, const void *right)
{
    const struct digest *a = left;
    const struct digest *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static void encode_one(struct maker *maker, struct random_schema *made, uint32_t thread,
                       struct bobbin_event event, struct digests *expected)
{
    union bobbin_value written[BOBBIN_MAX_FIELDS];
    union bobbin_value read[BOBBIN_MAX_FIELDS] = {0};
    uint64_t given = below(maker, 10) ? made->usual : test_random(&maker->state);
    uint64_t fields = (UINT64_C(1) << made->schema.field_count) - 1;
    event.schema = &made->schema;
    event.values = read;
    event.present = (given | made->required) & (fields | BOBBIN_VALUE_CUT);
    for (uint32_t i = 0; i < made->schema.field_count; i++) {
        written[i].u64 = 0xdead; /* an absent field is not read */
        made->latest[i] = random_word(maker, made->habits[i], made->latest[i]);
        if (event.present >> i & 1)
            random_value(maker, made->fields[i].type, made->latest[i], 0, &written[i], &read[i]);
    }
    bool is_row = (event.present & (event.present + 1)) == 0 && event.present <= fields;
    if (is_row && expected->count % 3)
        ASSERT_OK(bobbin_encode_row(maker->encoder, made->type, thread, event.time_ns, written,
                                    (size_t)__builtin_popcountll(event.present)));
    else
        ASSERT_OK(bobbin_encode(maker->encoder, made->type, thread, event.time_ns, written, given));
    digest_event(expected, &event);
    bb_region_free(&maker->region, &maker->budget);
}

void encode_random_events(struct bobbin_encoder *encoder, uint64_t seed, size_t count,
                          struct digests *expected)
{
    struct maker maker = {.encoder = encoder, .state = seed, .budget.limit_bytes = UINT64_MAX};
    static struct random_schema schemas[MOST_SCHEMAS];
    size_t schema_count = 1 + below(&maker, MOST_SCHEMAS);
    for (size_t i = 0; i < schema_count; i++)
        make_schema(&maker, i, &schemas[i]);
    struct bobbin_thread threads[THREADS];
    uint32_t handles[THREADS] = {0};
    for (size_t i = 1; i < THREADS; i++) {
        threads[i] = (struct bobbin_thread){
            sizeof *threads, (int64_t)random_word(&maker, EXTREME, 0),
            (int64_t)random_word(&maker, ANY, 0), random_word(&maker, EXTREME, 0), i};
        ASSERT_OK(bobbin_encoder_add_thread(encoder, &threads[i], &handles[i]));
    }

    uint64_t time_habit = seed % 4;
    uint64_t thread_stay = below(&maker, 2) ? 1 : 300;
    uint64_t flush_gap = 1 + below(&maker, 2 * count + 1);
    struct bobbin_event event = {0};
    for (size_t i = 0, thread = 0; i < count; i++) {
        thread = below(&maker, thread_stay) ? thread : below(&maker, THREADS);
        event.thread = thread ? &threads[thread] : NULL;
        event.time_ns = next_time(&maker, time_habit, event.time_ns);
        encode_one(&maker, &schemas[below(&maker, schema_count)], handles[thread], event, expected);
        if (!below(&maker, flush_gap))
            ASSERT_OK(below(&maker, 4) ? bobbin_encoder_flush(encoder)
                                       : bobbin_encoder_finish(encoder));
    }
    if (expected->count)
        qsort(expected->items, expected->count, sizeof *expected->items, compare_digests);
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash ^= word;
    return test_random(&hash);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than BOBBIN_MAX_NESTING. */
static uint64_t hash_value(uint32_t type, union bobbin_value value)
{
    if (type < BOBBIN_NAME || !value.u64)
        return value.u64;
    if (type < BOBBIN_STACK)
        return bb_hash(value.text->data, value.text->length);
    if (type == BOBBIN_STACK)
        return bb_hash(value.stack->frames, value.stack->depth * sizeof(uint64_t));
    uint64_t hash = 1;
    for (size_t i = 0; i < value.list->count; i++) {
        const struct bobbin_item *item = &value.list->items[i];
        hash = mix(mix(hash, item->type), hash_value(item->type, item->value));
    }
    return hash;
}

static uint64_t mix_label(uint64_t hash, const char *label)
{
    return mix(hash, bb_hash(label, strlen(label)));
}

int digest_event(void *digests, const struct bobbin_event *event)
{
    struct digests *list = digests;
    uint64_t hash = mix_label(mix(event->flags, event->present), event->schema->name);
    hash = mix(hash, event->thread ? bb_hash(event->thread, sizeof *event->thread) : 0);
    for (uint32_t i = 0; i < event->schema->field_count; i++) {
        const struct bobbin_field *field = &event->schema->fields[i];
        hash = mix_label(mix_label(hash, field->name), field->unit);
        hash = mix(mix(hash, field->type << 1 | field->flags),
                   hash_value(field->type, event->values[i]));
    }
    struct digest digest = {event->time_ns, hash, list->count};
    ASSERT_OK(bb_vector_push(list, digest));
    return 0;
}

struct digests digest_trace(struct bobbin_decoder *decoder)
{
    struct digests digests = {0};
    ASSERT_OK(bobbin_decoder_visit(decoder, digest_event, &digests));
    return digests;
}

void assert_same_events(const struct digests *actual, const struct digests *expected)
{
    ck_assert_uint_eq(actual->count, expected->count);
    for (size_t i = 0; i < actual->count; i++)
        if (actual->items[i].time_ns != expected->items[i].time_ns ||
            actual->items[i].hash != expected->items[i].hash)
            ck_abort_msg("event %zu of %zu differs", i, actual->count);
}

struct bobbin_encoder *open_memory_encoder(enum bobbin_compression compression)
{
    struct bobbin_encoder_config config = {
        .size = sizeof config, .uuid = {1}, .compression = compression};
    struct bobbin_encoder *encoder;
    ASSERT_OK(bobbin_encoder_open(&config, &encoder));
    return encoder;
}

struct bobbin_decoder *open_encoded(const struct bobbin_encoder *encoder)
{
    size_t size_bytes;
    const void *bytes = bobbin_encoder_bytes(encoder, &size_bytes);
    struct bobbin_decoder *decoder;
    ASSERT_OK(bobbin_decoder_open_memory(bytes, size_bytes, &decoder));
    return decoder;
}

bool warns_of(const struct bobbin_decoder *decoder, const char *text)
{
    const char *warning;
    for (size_t i = 0; (warning = bobbin_decoder_warning(decoder, i)); i++)
        if (strstr(warning, text))
            return true;
    return false;
}
