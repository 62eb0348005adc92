/* Grows the staged columns, and writes them as an events block. */
#include "codec/stage.h"

enum { LINE_CELLS = 8, MOST_KEPT_CELLS = 1 << 20 };

static void place_fields(struct bb_shape *shape, const struct bb_layout *layout, uint32_t least,
                         uint32_t most)
{
    for (uint64_t left = shape->present & BOBBIN_ALL_FIELDS; left; left &= left - 1) {
        uint8_t place = (uint8_t)__builtin_ctzll(left);
        if (layout->types[place] >= least && layout->types[place] <= most) {
            shape->places[shape->field_count] = place;
            shape->types[shape->field_count++] = layout->types[place];
        }
    }
}

/* An odd number of cache lines, so that a row's cells do not compete for one set of the cache. */
static size_t rows_within(size_t cell_count, size_t column_count)
{
    size_t lines = cell_count / column_count / LINE_CELLS;
    return lines ? ((lines - 1) | 1) * LINE_CELLS : 0;
}

static size_t row_count(const struct bb_shape *shape)
{
    return shape->capacity ? (size_t)(shape->next - shape->cells) : 0;
}

static int grow_shape(struct bb_shape *shape)
{
    size_t column_count = shape->field_count + 1U;
    size_t rows = row_count(shape);
    size_t capacity = shape->capacity * 2 + LINE_CELLS;
    uint64_t *cells = aligned_alloc(64, capacity * column_count * sizeof *cells);
    if (!cells)
        return bb_fail_memory();
    for (size_t column = 0; rows && column < column_count; column++)
        memcpy(cells + column * capacity, shape->cells + column * shape->capacity,
               rows * sizeof *cells);
    free(shape->cells);
    shape->cells = cells;
    shape->next = cells + rows;
    shape->end = cells + capacity;
    shape->capacity = capacity;
    shape->cell_capacity = capacity * column_count;
    return 0;
}

static int reserve_run(struct bb_runs *runs)
{
    BB_TRY(bb_vector_reserve(&runs->starts, runs->starts.count + 1));
    return bb_vector_reserve(&runs->values, runs->values.count + 1);
}

static void start_run(struct bb_runs *runs, size_t start, uint64_t value)
{
    runs->starts.items[runs->starts.count++] = start;
    runs->values.items[runs->values.count++] = value;
}

int bb_stage_add_shape(struct bb_stage *stage, uint32_t type, uint32_t schema_id,
                       const struct bb_layout *layout, uint64_t present, struct bb_shape **shape)
{
    struct bb_shape **slot = &stage->shapes[stage->shape_count];
    if (!*slot)
        *slot = calloc(1, sizeof **slot);
    struct bb_shape *added = *slot;
    if (!added)
        return bb_fail_memory();
    *added = (struct bb_shape){.optional = layout->optional,
                               .chosen = present & layout->optional,
                               .next = added->cells,
                               .cells = added->cells,
                               .index = (uint8_t)stage->shape_count,
                               .type = type,
                               .schema_id = schema_id,
                               .present = present,
                               .cell_capacity = added->cell_capacity};
    place_fields(added, layout, BOBBIN_U64, BOBBIN_BOOL);
    added->number_end = added->field_count;
    place_fields(added, layout, BOBBIN_NAME, BOBBIN_MAP);
    added->capacity = rows_within(added->cell_capacity, added->field_count + 1U);

    /* A shape may not stay empty, so all that its first event needs is found now. */
    if (!added->capacity)
        BB_TRY(grow_shape(added));
    added->end = added->cells + added->capacity;
    BB_TRY(reserve_run(&stage->times));
    BB_TRY(reserve_run(&stage->threads));
    BB_TRY(bb_map_put_pointer(&stage->shape_by_key, type, present, added));
    stage->shape_count++;
    *shape = added;
    return 0;
}

int bb_stage_add(struct bb_stage *stage, struct bb_shape *shape, uint32_t thread_id,
                 int64_t time_ns, const uint64_t *words)
{
    if (shape->next == shape->end)
        BB_TRY(grow_shape(shape));
    BB_TRY(reserve_run(&stage->times));
    BB_TRY(reserve_run(&stage->threads));
    if (!stage->count)
        stage->first_ns = stage->last_ns = stage->time_ns = time_ns;
    if (!stage->count || time_ns < stage->time_ns) {
        start_run(&stage->times, stage->count, (uint64_t)time_ns);
        stage->first_ns = BB_MIN(stage->first_ns, time_ns);
        stage->last_ns = BB_MAX(stage->last_ns, stage->time_ns);
        stage->time_ns = time_ns;
    }
    if (!stage->count || thread_id != stage->threads.values.items[stage->threads.values.count - 1])
        start_run(&stage->threads, stage->count, thread_id);
    for (size_t i = 0; i < shape->field_count; i++)
        shape->next[(i + 1) * shape->capacity] = words[shape->places[i]];
    bb_stage_commit(stage, shape, time_ns);
    return 0;
}

static int write_runs(struct bb_runs *runs, size_t event_count, struct bb_packer *packer,
                      struct bb_buffer *out)
{
    uint64_t *lengths = runs->starts.items;
    size_t count = runs->starts.count;
    for (size_t i = 0; i < count; i++)
        lengths[i] = (i + 1 < count ? lengths[i + 1] : event_count) - lengths[i];
    BB_TRY(bb_varint_append(out, count));
    BB_TRY(bb_pack_column(packer, out, lengths, count));
    return bb_pack_column(packer, out, runs->values.items, count);
}

static int write_shape(struct bb_shape *shape, struct bb_packer *packer, struct bb_buffer *out)
{
    size_t rows = row_count(shape);
    uint8_t index_of_place[BOBBIN_MAX_FIELDS] = {0};
    for (uint8_t i = 0; i < shape->field_count; i++)
        index_of_place[shape->places[i]] = i;
    BB_TRY(bb_pack_column(packer, out, shape->cells, rows));
    for (uint64_t left = shape->present & BOBBIN_ALL_FIELDS; left; left &= left - 1) {
        size_t index = index_of_place[__builtin_ctzll(left)];
        uint64_t *column = shape->cells + (index + 1) * shape->capacity;
        if (shape->types[index] == BOBBIN_BOOL)
            for (size_t row = 0; row < rows; row++)
                column[row] = column[row] != 0;
        BB_TRY(bb_pack_column(packer, out, column, rows));
    }
    return 0;
}

int bb_stage_write(struct bb_stage *stage, struct bb_packer *packer, struct bb_buffer *out,
                   struct bb_block_header *header)
{
    header->event_count = (uint32_t)stage->count;
    header->first_ns = stage->first_ns;
    header->last_ns = BB_MAX(stage->last_ns, stage->time_ns);
    BB_TRY(bb_varint_append(out, stage->shape_count));
    for (size_t i = 0; i < stage->shape_count; i++) {
        BB_TRY(bb_varint_append(out, stage->shapes[i]->schema_id));
        BB_TRY(bb_varint_append(out, stage->shapes[i]->present));
        BB_TRY(bb_varint_append(out, row_count(stage->shapes[i])));
    }
    if (stage->shape_count > 1)
        BB_TRY(bb_pack_bytes(packer, out, stage->order, stage->count));
    BB_TRY(write_runs(&stage->times, stage->count, packer, out));
    BB_TRY(write_runs(&stage->threads, stage->count, packer, out));
    for (size_t i = 0; i < stage->shape_count; i++)
        BB_TRY(write_shape(stage->shapes[i], packer, out));
    return 0;
}

static void free_shapes(struct bb_stage *stage)
{
    for (size_t i = 0; i < BB_MAX_SHAPES && stage->shapes[i]; i++) {
        free(stage->shapes[i]->cells);
        free(stage->shapes[i]);
        stage->shapes[i] = NULL;
    }
}

void bb_stage_clear(struct bb_stage *stage)
{
    size_t kept_cells = 0;
    for (size_t i = 0; i < BB_MAX_SHAPES && stage->shapes[i]; i++)
        kept_cells += stage->shapes[i]->cell_capacity;
    if (kept_cells > MOST_KEPT_CELLS)
        free_shapes(stage);
    bb_map_clear(&stage->shape_by_key);
    stage->count = stage->shape_count = 0;
    stage->times.starts.count = stage->times.values.count = 0;
    stage->threads.starts.count = stage->threads.values.count = 0;
}

void bb_stage_free(struct bb_stage *stage)
{
    free_shapes(stage);
    bb_map_free(&stage->shape_by_key);
    bb_vector_free(&stage->times.starts);
    bb_vector_free(&stage->times.values);
    bb_vector_free(&stage->threads.starts);
    bb_vector_free(&stage->threads.values);
}
