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

/* Turns each present value into the word that its column holds, and marks the event if it cuts. */
static int make_words(struct bobbin_encoder *encoder, const struct event *event, uint64_t *present,
                      uint64_t *words)
{
    const struct bb_layout *layout = &encoder->layouts.items[event->type];
    struct bb_interning interning = {.names = event->names_are_texts ? NULL : &encoder->names.pool};
    for (uint64_t left = *present & BOBBIN_ALL_FIELDS; left; left &= left - 1) {
        int place = __builtin_ctzll(left);
        uint32_t type = layout->types[place];
        union bobbin_value value = event->values[place];
        uint32_t *known = NULL;
        if (type == BOBBIN_NAME && interning.names && value.name < encoder->names.ids.count)
            known = &encoder->names.ids.items[value.name];
        if (type < BOBBIN_NAME || (known && *known)) {
            words[place] = known ? *known : value.u64;
            continue;
        }
        BB_TRY(bb_tables_intern(&encoder->tables, &interning, type, value, &words[place]));
        if (known && !interning.cut)
            *known = (uint32_t)words[place];
    }
    *present |= interning.cut ? BOBBIN_VALUE_CUT : 0;
    return 0;
}

static int encode_any(struct bobbin_encoder *encoder, const struct event *event)
{
    struct bb_stage *stage = &encoder->stage;
    struct bb_pool *tables = encoder->tables.pools;
    if (!event->type || event->type >= encoder->layouts.count)
        return bb_fail(EINVAL, "type %u did not come from this encoder", event->type);
    if (event->thread >= encoder->threads.ids.count)
        return bb_fail(EINVAL, "thread %u did not come from this encoder", event->thread);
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

/* Completes the short path for a shape with fields that are not numbers. */
__attribute__((noinline)) static int encode_references(struct bobbin_encoder *encoder,
                                                       struct bb_shape *shape, int64_t time_ns,
                                                       const union bobbin_value *values)
{
    uint64_t *cell = shape->cells + shape->number_end * shape->capacity + shape->count;
    size_t i = shape->number_end;
    for (; i < shape->name_end; i++) {
        bobbin_str name = values[shape->places[i]].name;
        if (BB_UNLIKELY(name >= encoder->names.ids.count))
            break;
        uint32_t id = encoder->names.ids.items[name];
        if (BB_UNLIKELY(!id && name))
            break;
        *(cell += shape->capacity) = id;
    }
    if (i >= shape->name_end && i < shape->field_count) {
        struct bb_interning interning = {.names = &encoder->names.pool};
        for (; i < shape->field_count; i++)
            if (bb_tables_intern(&encoder->tables, &interning, shape->types[i],
                                 values[shape->places[i]], cell += shape->capacity) < 0 ||
                interning.cut || tables_are_heavy(encoder))
                break;
    }
    if (BB_UNLIKELY(i < shape->field_count))
        return encode_slowly(encoder, shape->type, encoder->thread, time_ns, values, shape->chosen);
    bb_stage_commit(&encoder->stage, shape, time_ns);
    return 0;
}

int bobbin_encode(struct bobbin_encoder *encoder, uint32_t type, uint32_t thread, int64_t time_ns,
                  const union bobbin_value *values, uint64_t present)
{
    if (BB_UNLIKELY(type >= encoder->recent.count))
        return encode_slowly(encoder, type, thread, time_ns, values, present);
    struct bb_shape *shape = encoder->recent.items[type];
    if (BB_UNLIKELY((present & shape->optional) != shape->chosen ||
                    shape->count == shape->capacity || thread != encoder->thread ||
                    time_ns < encoder->stage.time_ns ||
                    encoder->stage.count >= encoder->block_events))
        return encode_slowly(encoder, type, thread, time_ns, values, present);

    uint64_t *cell = shape->cells + shape->count;
    size_t capacity = shape->capacity;
    size_t number_end = shape->number_end;
    for (size_t i = 0; i < number_end; i++)
        *(cell += capacity) = values[shape->places[i]].u64;
    if (number_end != shape->field_count)
        return encode_references(encoder, shape, time_ns, values);
    bb_stage_commit(&encoder->stage, shape, time_ns);
    return 0;
}

/* An address is only a hint: the memory of one schema may since have been given to another. */
static int type_of(struct bobbin_encoder *encoder, const struct bobbin_schema *schema,
                   uint32_t *type)
{
    *type = (uint32_t)bb_map_get(&encoder->type_by_address, (uintptr_t)schema, 0);
    if (*type) {
        size_t size_bytes;
        const uint8_t *bytes = bb_pool_entry(&encoder->schemas.pool, *type, &size_bytes);
        if (bb_schema_matches(schema, bb_cursor_over(bytes, size_bytes)))
            return 0;
    }
    BB_TRY(bobbin_encoder_add_schema(encoder, schema, type));
    return bb_map_put(&encoder->type_by_address, (uintptr_t)schema, 0, *type);
}

int bobbin_encode_event(struct bobbin_encoder *encoder, const struct bobbin_event *event)
{
    struct event own = {.time_ns = event->time_ns,
                        .values = event->values,
                        .present = event->present,
                        .names_are_texts = true};
    BB_TRY(type_of(encoder, event->schema, &own.type));
    if (event->thread)
        BB_TRY(bobbin_encoder_add_thread(encoder, event->thread, &own.thread));
    uint32_t chunk_flags = event->flags & BOBBIN_EVENT_CHECKPOINT ? BB_CHUNK_CHECKPOINT : 0;
    if (!encoder->caller_cuts && chunk_flags != encoder->chunk.flags)
        BB_TRY(bb_encoder_cut(encoder, chunk_flags));
    return encode_any(encoder, &own);
}
