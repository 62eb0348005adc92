/* Takes events into the encoder: a short path for one that is like the last of its type, and a
 * general path for every other. */
#include "codec/chunks.h"
#include "codec/encoder.h"
#include "codec/schema.h"

/* Large values end a block early, so that its chunk can be cut before the tables grow too far. */
enum { MOST_TABLE_BYTES = 16 << 20 };

struct event {
    uint32_t type;
    uint32_t thread;
    int64_t time_ns;
    const union bobbin_value *values;
    uint64_t present;
    bool names_are_texts;
};

static bool tables_are_heavy(const struct bobbin_encoder *encoder)
{
    const struct bb_pool *pools = encoder->tables.pools;
    return pools[BB_STRINGS].bytes.count + pools[BB_STACKS].bytes.count +
               (pools[BB_LISTS].bytes.count + pools[BB_MAPS].bytes.count) * 8 >
           MOST_TABLE_BYTES;
}

static int id_in_chunk(struct bb_handles *handles, uint32_t handle, struct bb_pool *table,
                       uint32_t *id)
{
    if (handle && !handles->ids.items[handle]) {
        size_t size_bytes;
        const uint8_t *bytes = bb_pool_entry(&handles->pool, handle, &size_bytes);
        BB_TRY(bb_pool_intern(table, bytes, size_bytes, &handles->ids.items[handle]));
    }
    *id = handles->ids.items[handle];
    return 0;
}

/* Remembers a name's reference, unless it may have been cut: each use must then mark its event. */
static int intern(struct bobbin_encoder *encoder, struct bb_interning *interning, uint32_t type,
                  union bobbin_value value, uint64_t *reference)
{
    uint32_t *known = NULL;
    if (type == BOBBIN_NAME && interning->names && value.name < encoder->names.ids.count)
        known = &encoder->names.ids.items[value.name];
    if (known && *known) {
        *reference = *known;
        return 0;
    }
    BB_TRY(bb_tables_intern(&encoder->tables, interning, type, value, reference));
    if (known && !interning->cut)
        *known = (uint32_t)*reference;
    return 0;
}

/* Turns each present value into the word that its column holds, and marks the event if it cuts. */
static int make_words(struct bobbin_encoder *encoder, const struct event *event, uint64_t *present,
                      uint64_t *words)
{
    const struct bb_layout *layout = &encoder->layouts.items[event->type];
    struct bb_interning interning = {.names = event->names_are_texts ? NULL : &encoder->names.pool};
    for (uint64_t left = *present & BOBBIN_ALL_FIELDS; left; left &= left - 1) {
        int place = __builtin_ctzll(left);
        words[place] = event->values[place].u64;
        if (layout->types[place] >= BOBBIN_NAME)
            BB_TRY(intern(encoder, &interning, layout->types[place], event->values[place],
                          &words[place]));
    }
    *present |= interning.cut ? BOBBIN_VALUE_CUT : 0;
    return 0;
}

static int check_handles(const struct bobbin_encoder *encoder, uint32_t type, uint32_t thread)
{
    if (!type || type >= encoder->layouts.count)
        return bb_fail(EINVAL, "type %u did not come from this encoder", type);
    if (thread >= encoder->threads.ids.count)
        return bb_fail(EINVAL, "thread %u did not come from this encoder", thread);
    return 0;
}

static int encode_any(struct bobbin_encoder *encoder, const struct event *event)
{
    struct bb_stage *stage = &encoder->stage;
    struct bb_pool *tables = encoder->tables.pools;
    BB_TRY(check_handles(encoder, event->type, event->thread));
    if (encoder->failure || stage->count >= encoder->block_events ||
        stage->shape_count == BB_MAX_SHAPES || tables_are_heavy(encoder))
        BB_TRY(bb_encoder_end_block(encoder));

    const struct bb_layout *layout = &encoder->layouts.items[event->type];
    uint64_t present = (event->present & layout->optional) | layout->required;
    uint64_t words[BOBBIN_MAX_FIELDS];
    uint32_t thread_id;
    BB_TRY(make_words(encoder, event, &present, words));
    BB_TRY(id_in_chunk(&encoder->threads, event->thread, &tables[BB_THREADS], &thread_id));
    struct bb_shape *shape = bb_map_get_pointer(&stage->shape_by_key, event->type, present);
    if (!shape) {
        uint32_t schema_id;
        BB_TRY(id_in_chunk(&encoder->schemas, event->type, &tables[BB_SCHEMAS], &schema_id));
        BB_TRY(bb_stage_add_shape(stage, event->type, schema_id, layout, present, &shape));
    }
    BB_TRY(bb_stage_add(stage, shape, thread_id, event->time_ns, words));
    encoder->recent.items[event->type] = shape;
    encoder->thread = event->thread;
    return 0;
}

__attribute__((noinline)) static int encode_slowly(struct bobbin_encoder *encoder, uint32_t type,
                                                   uint32_t thread, int64_t time_ns,
                                                   const union bobbin_value *values,
                                                   uint64_t present)
{
    return encode_any(encoder, &(struct event){type, thread, time_ns, values, present, false});
}

BB_ALWAYS_INLINE uint64_t *copy_numbers(const struct bb_shape *shape, uint64_t *cell,
                                        const union bobbin_value *values)
{
    size_t capacity = shape->capacity;
    size_t count = shape->number_end;
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        if (i == count)
            return cell;
        *(cell += capacity) = values[shape->places[i]].u64;
    }
    for (size_t i = 4; i < count; i++)
        *(cell += capacity) = values[shape->places[i]].u64;
    return cell;
}

/* Gives the reference of a name or stack that the chunk already holds, or else 0. */
BB_ALWAYS_INLINE uint32_t known_reference(const struct bobbin_encoder *encoder, uint32_t type,
                                          union bobbin_value value)
{
    if (type == BOBBIN_NAME)
        return value.name < encoder->names.ids.count ? encoder->names.ids.items[value.name] : 0;
    if (type == BOBBIN_STACK && value.stack && value.stack->frames)
        return bb_pool_find_words(&encoder->tables.pools[BB_STACKS], value.stack->frames,
                                  value.stack->depth);
    return 0;
}

/* Gives false where the general path must take the event: to fail, mark it, or end the block. */
static bool intern_plainly(struct bobbin_encoder *encoder, struct bb_interning *interning,
                           uint32_t type, union bobbin_value value, uint64_t *reference)
{
    return intern(encoder, interning, type, value, reference) == 0 && !interning->cut &&
           !tables_are_heavy(encoder);
}

/* Finishes the short path from a field whose value is new to the chunk. */
__attribute__((noinline)) static int encode_interning(struct bobbin_encoder *encoder,
                                                      struct bb_shape *shape, size_t from,
                                                      int64_t time_ns,
                                                      const union bobbin_value *values)
{
    struct bb_interning interning = {.names = &encoder->names.pool};
    for (size_t i = from; i < shape->field_count; i++)
        if (!intern_plainly(encoder, &interning, shape->types[i], values[shape->places[i]],
                            shape->next + (i + 1) * shape->capacity))
            return encode_slowly(encoder, shape->type, encoder->thread, time_ns, values,
                                 shape->chosen);
    bb_stage_commit(&encoder->stage, shape, time_ns);
    return 0;
}

/* The short path for a shape with fields that are not numbers. */
__attribute__((noinline)) static int encode_references(struct bobbin_encoder *encoder,
                                                       struct bb_shape *shape, int64_t time_ns,
                                                       const union bobbin_value *values)
{
    uint64_t *cell = copy_numbers(shape, shape->next, values);
    size_t i = shape->number_end;
    do {
        union bobbin_value value = values[shape->places[i]];
        uint32_t reference = known_reference(encoder, shape->types[i], value);
        if (BB_UNLIKELY(!reference && value.u64))
            return encode_interning(encoder, shape, i, time_ns, values);
        *(cell += shape->capacity) = reference;
    } while (++i < shape->field_count);
    bb_stage_commit(&encoder->stage, shape, time_ns);
    return 0;
}

__attribute__((aligned(64))) int bobbin_encode(struct bobbin_encoder *encoder, uint32_t type,
                                               uint32_t thread, int64_t time_ns,
                                               const union bobbin_value *values, uint64_t present)
{
    if (BB_UNLIKELY(type >= encoder->recent.count))
        return encode_slowly(encoder, type, thread, time_ns, values, present);
    struct bb_shape *shape = encoder->recent.items[type];
    if (BB_UNLIKELY((present & shape->optional) != shape->chosen || shape->next == shape->end ||
                    thread != encoder->thread || time_ns < encoder->stage.time_ns ||
                    encoder->stage.count >= encoder->block_events))
        return encode_slowly(encoder, type, thread, time_ns, values, present);
    if (BB_UNLIKELY(shape->number_end != shape->field_count))
        return encode_references(encoder, shape, time_ns, values);
    uint64_t *row = shape->next;
    bb_stage_commit(&encoder->stage, shape, time_ns);
    copy_numbers(shape, row, values);
    return 0;
}

/* Each of these two fills cells from the caller's column, and says how far it got. */

static size_t take_times(uint64_t *cells, int64_t time_ns, const int64_t *times_ns, size_t count)
{
    size_t row = 0;
#pragma GCC unroll 4
    for (; row < count; row++) {
        int64_t later_ns = times_ns[row];
        if (later_ns < time_ns)
            break;
        cells[row] = (uint64_t)later_ns - (uint64_t)time_ns;
        time_ns = later_ns;
    }
    return row;
}

static size_t take_references(struct bobbin_encoder *encoder, uint64_t *cells, uint32_t type,
                              const union bobbin_value *values, size_t count)
{
    struct bb_interning interning = {.names = &encoder->names.pool};
    for (size_t row = 0; row < count; row++) {
        cells[row] = known_reference(encoder, type, values[row]);
        if (BB_UNLIKELY(!cells[row]) &&
            !intern_plainly(encoder, &interning, type, values[row], &cells[row]))
            return row;
    }
    return count;
}

/* Takes rows from this one on, for as long as the short path would have. Returns how many. */
static size_t take_rows(struct bobbin_encoder *encoder, struct bb_shape *shape, size_t from,
                        size_t count, const int64_t *times_ns,
                        const union bobbin_value *const *columns)
{
    struct bb_stage *stage = &encoder->stage;
    count = BB_MIN(count, (size_t)(shape->end - shape->next));
    count = BB_MIN(count, encoder->block_events - stage->count);
    count = take_times(shape->next, stage->time_ns, times_ns + from, count);
    for (size_t i = 0; i < shape->field_count; i++) {
        uint64_t *cells = shape->next + (i + 1) * shape->capacity;
        const union bobbin_value *values = columns[shape->places[i]] + from;
        if (i < shape->number_end)
            memcpy(cells, values, count * sizeof *cells);
        else
            count = take_references(encoder, cells, shape->types[i], values, count);
    }
    memset(stage->order + stage->count, shape->index, count);
    shape->next += count;
    stage->count += count;
    stage->time_ns = times_ns[from + count - 1];
    return count;
}

int bobbin_encode_columns(struct bobbin_encoder *encoder, uint32_t type, uint32_t thread,
                          size_t count, const int64_t *times_ns,
                          const union bobbin_value *const *columns)
{
    BB_TRY(check_handles(encoder, type, thread));
    const struct bb_layout *layout = &encoder->layouts.items[type];
    uint64_t present = 0;
    for (uint64_t left = (layout->required | layout->optional) & BOBBIN_ALL_FIELDS; left;
         left &= left - 1)
        present |= columns[__builtin_ctzll(left)] ? left & -left : 0;
    if (layout->required & ~present)
        return bb_fail(EINVAL, "field %d is not optional, and has no column",
                       __builtin_ctzll(layout->required & ~present));

    /* The general path takes a row whenever there is something to set up, and the rest follow it.
     */
    for (size_t row = 0; row < count;) {
        union bobbin_value values[BOBBIN_MAX_FIELDS];
        for (uint64_t left = present; left; left &= left - 1)
            values[__builtin_ctzll(left)] = columns[__builtin_ctzll(left)][row];
        BB_TRY(encode_slowly(encoder, type, thread, times_ns[row++], values, present));
        struct bb_shape *shape = encoder->recent.items[type];
        if (shape->present == present)
            row += take_rows(encoder, shape, row, count - row, times_ns, columns);
    }
    return 0;
}

/* An address is only a hint: the memory of one schema may since have been given to another. */
static int type_of(struct bobbin_encoder *encoder, const struct bobbin_schema *schema,
                   uint32_t *type)
{
    bool is_standard = bb_schema_is_standard(schema);
    uintptr_t address = (uintptr_t)(is_standard ? bobbin_kind_schema(schema->kind) : schema);
    *type = (uint32_t)bb_map_get(&encoder->type_by_address, address, 0);
    if (*type) {
        size_t size_bytes;
        const uint8_t *bytes = bb_pool_entry(&encoder->schemas.pool, *type, &size_bytes);
        if (is_standard || bb_schema_matches(schema, bb_cursor_over(bytes, size_bytes)))
            return 0;
    }
    BB_TRY(bobbin_encoder_add_schema(encoder, schema, type));
    return bb_map_put(&encoder->type_by_address, address, 0, *type);
}

int bobbin_encode_event(struct bobbin_encoder *encoder, const struct bobbin_event *event)
{
    struct event own = {.time_ns = event->time_ns,
                        .values = event->values,
                        .present = event->present,
                        .names_are_texts = true};
    if (event->size < sizeof *event || !event->schema)
        return bb_fail(EINVAL, "an event needs its size and a schema");
    BB_TRY(type_of(encoder, event->schema, &own.type));
    if (event->thread)
        BB_TRY(bobbin_encoder_add_thread(encoder, event->thread, &own.thread));
    uint32_t chunk_flags = event->flags & BOBBIN_EVENT_CHECKPOINT ? BB_CHUNK_CHECKPOINT : 0;
    if (!encoder->caller_cuts && chunk_flags != encoder->chunk.flags)
        BB_TRY(bb_encoder_cut(encoder, chunk_flags));
    return encode_any(encoder, &own);
}
