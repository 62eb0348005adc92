/* bobbin_encode_row, and the short paths that it shares with bobbin_encode. */
#include <stdio.h>

#include "codec/ticks.h"

static uint32_t add_type(struct bobbin_encoder *encoder, const char *name,
                         const struct bobbin_field *fields, uint32_t count)
{
    const struct bobbin_schema schema = {sizeof schema, name, fields, count, 0, 0, 0};
    uint32_t type;
    ASSERT_OK(bobbin_encoder_add_schema(encoder, &schema, &type));
    return type;
}

static const struct bobbin_field number = {"n", NULL, BOBBIN_U64, 0};

TEST(the_layouts_that_programs_compile_in_do_not_move)
{
    const size_t word = sizeof(void *);
    ck_assert_uint_eq(offsetof(struct bobbin_columns_, stride_bytes), word);
    ck_assert_uint_eq(offsetof(struct bobbin_columns_, index), 2 * word);
    ck_assert_uint_eq(offsetof(struct bobbin_columns_, number_ends), 3 * word);
    ck_assert_uint_eq(offsetof(struct bobbin_columns_, refer_ends), 12 * word);
    ck_assert_uint_eq(offsetof(struct bobbin_columns_, refer), 21 * word);
    ck_assert_uint_eq(offsetof(struct bobbin_encoder_front_, time_ns), 8);
    ck_assert_uint_eq(offsetof(struct bobbin_encoder_front_, order), 16);
    ck_assert_uint_eq(offsetof(struct bobbin_encoder_front_, by_type), 16 + word);
    ck_assert_uint_eq(sizeof(struct bobbin_encoder_front_), 16 + 257 * word);
}

/* Rows of constant counts, which the compiler unrolls, among changes of thread and steps back. */
static struct bb_buffer encode_mixture(bool by_rows, enum bobbin_compression compression)
{
    static const struct bobbin_field fields[] = {{"a", NULL, BOBBIN_I64, 0},
                                                 {"b", NULL, BOBBIN_BOOL, BOBBIN_FIELD_OPTIONAL},
                                                 {"c", NULL, BOBBIN_STACK, BOBBIN_FIELD_OPTIONAL},
                                                 {"d", NULL, BOBBIN_NAME, 0}};
    struct bobbin_encoder_config config = {
        .size = sizeof config, .uuid = {1}, .compression = compression};
    struct bobbin_encoder *encoder;
    ASSERT_OK(bobbin_encoder_open(&config, &encoder));
    uint32_t none = add_type(encoder, "none", NULL, 0);
    uint32_t some = add_type(encoder, "some", fields, 3);
    uint32_t named = add_type(encoder, "named", fields + 3, 1);
    uint32_t threads[2] = {0};
    ASSERT_OK(bobbin_encoder_add_thread(
        encoder, &(struct bobbin_thread){sizeof(struct bobbin_thread), 1, 2, 3, 4}, &threads[1]));
    uint64_t state = 1;
    int64_t time_ns = 0;
    for (size_t i = 0; i < 200000; i++) {
        uint64_t dice = test_random(&state);
        uint32_t thread = threads[i / 50 % 2];
        const uint64_t frames[] = {dice >> 60, 7};
        const struct bobbin_stack stack = {frames, i % 3, 0};
        const union bobbin_value values[] = {{dice >> 40}, {dice >> 9 & 1}, {.stack = &stack}};
        union bobbin_value name;
        ASSERT_OK(bobbin_encoder_add_name(encoder, i % 7 ? "abcd" : NULL, dice >> 62, &name.name));
        time_ns += dice % 1000 ? (int64_t)(dice >> 8 & 15) : -500;
#define ENCODE(type, values, count)                                                  \
    ASSERT_OK(by_rows                                                                \
                  ? bobbin_encode_row(encoder, type, thread, time_ns, values, count) \
                  : bobbin_encode(encoder, type, thread, time_ns, values, (1U << (count)) - 1))
        if (dice % 5 == 0)
            ENCODE(none, NULL, 0);
        else if (dice % 5 == 1)
            ENCODE(named, &name, 1);
        else if (i / 300 % 3 == 0)
            ENCODE(some, values, 1);
        else if (i / 300 % 3 == 1)
            ENCODE(some, values, 2);
        else
            ENCODE(some, values, 3);
    }
    ASSERT_OK(bobbin_encoder_finish(encoder));
    return take_bytes(encoder);
}

TEST_ROUNDS(rows_give_the_same_bytes_as_calls, 3)
{
    struct bb_buffer rows = encode_mixture(true, (enum bobbin_compression)_i);
    struct bb_buffer calls = encode_mixture(false, (enum bobbin_compression)_i);
    ck_assert_uint_eq(rows.count, calls.count);
    ck_assert(memcmp(rows.items, calls.items, rows.count) == 0);
    bb_vector_free(&rows);
    bb_vector_free(&calls);
}

TEST(a_refused_row_leaves_the_others_whole)
{
    struct bobbin_encoder *encoder = open_memory_encoder(BOBBIN_COMPRESS_NONE);
    uint32_t type;
    ASSERT_OK(bobbin_encoder_add_schema(encoder, &tick_schema, &type));
    for (int64_t time = 1; time <= 3; time++) {
        const union bobbin_value values[BOBBIN_MAX_FIELDS + 1] = {{.i64 = time}};
        ck_assert_int_eq(bobbin_encode_row(encoder, type, 0, time, values, 0), -EINVAL);
        ck_assert_ptr_nonnull(strstr(bobbin_error_message(), "field 0 is not optional"));
        ck_assert_int_eq(bobbin_encode_row(encoder, type, 0, time, values, 2), -EINVAL);
        ck_assert_ptr_nonnull(strstr(bobbin_error_message(), "2 values"));
        ck_assert_int_eq(bobbin_encode_row(encoder, type, 0, time, values, 64), -EINVAL);
        ck_assert_int_eq(bobbin_encode_row(encoder, type, 1, time, values, 1), -EINVAL);
        ck_assert_int_eq(bobbin_encode_row(encoder, 0, 0, time, values, 1), -EINVAL);
        ck_assert_int_eq(bobbin_encode_row(encoder, type + 256, 0, time, values, 1), -EINVAL);
        ASSERT_OK(bobbin_encode_row(encoder, type, 0, time, values, 1));
    }
    ASSERT_OK(bobbin_encoder_finish(encoder));
    struct bobbin_decoder *decoder = open_encoded(encoder);
    ck_assert_str_eq(ticks_of(decoder), "1 2 3");
    bobbin_decoder_close(decoder);
    bobbin_encoder_close(encoder);
}

/* Visits every event, checks that there were no warnings, and closes the encoder. */
static void check_each(struct bobbin_encoder *encoder, bobbin_visitor *check, uint64_t expected)
{
    uint64_t count = 0;
    ASSERT_OK(bobbin_encoder_finish(encoder));
    struct bobbin_decoder *decoder = open_encoded(encoder);
    ASSERT_OK(bobbin_decoder_visit(decoder, check, &count));
    ck_assert_pstr_eq(bobbin_decoder_warning(decoder, 0), NULL);
    ck_assert_uint_eq(count, expected);
    bobbin_decoder_close(decoder);
    bobbin_encoder_close(encoder);
}

static int check_named_for_value(void *count, const struct bobbin_event *event)
{
    ASSERT_QUIETLY(strtoull(event->schema->name, NULL, 10) == event->values[0].u64);
    ASSERT_QUIETLY((uint64_t)event->time_ns == (*(uint64_t *)count)++);
    return 0;
}

/* With 250 types a block runs out of rows to grant, and with 600, out of shapes and short types. */
TEST_ROUNDS(rows_of_many_types_keep_their_own, 4)
{
    enum { COUNT = 300000 };
    size_t type_count = _i % 2 ? 600 : 250;
    struct bobbin_encoder *encoder =
        open_memory_encoder(_i / 2 ? BOBBIN_COMPRESS_SMALL : BOBBIN_COMPRESS_NONE);
    uint32_t types[600];
    for (size_t i = 0; i < type_count; i++) {
        char name[24];
        snprintf(name, sizeof name, "%zu", i);
        types[i] = add_type(encoder, name, &number, 1);
    }
    for (int64_t time = 0; time < COUNT; time++) {
        const union bobbin_value which = {(uint64_t)time / 3 % type_count};
        ASSERT_OK(bobbin_encode_row(encoder, types[which.u64], 0, time, &which, 1));
    }
    check_each(encoder, check_named_for_value, COUNT);
}

enum { DEPTH = 12 };

/* Stacks of ones, in which the time picks the depth, and a frame that is 2. */
static struct bobbin_stack stack_at(int64_t time, uint64_t frames[DEPTH])
{
    for (int64_t i = 0; i < DEPTH; i++)
        frames[i] = i == time / 2 % (DEPTH + 1) ? 2 : 1;
    return (struct bobbin_stack){frames, (size_t)time / 100 % (DEPTH + 1), 0};
}

static int check_stack(void *count, const struct bobbin_event *event)
{
    uint64_t frames[DEPTH];
    const struct bobbin_stack *stack = event->values[0].stack;
    ASSERT_QUIETLY(stack->depth == stack_at(event->time_ns, frames).depth);
    for (size_t i = 0; i < stack->depth; i++)
        ASSERT_QUIETLY(stack->frames[i] == frames[i]);
    ++*(uint64_t *)count;
    return 0;
}

TEST(stacks_that_differ_in_one_frame_stay_apart_across_chunks)
{
    enum { COUNT = 5000 };
    struct bobbin_encoder *encoder = open_memory_encoder(BOBBIN_COMPRESS_NONE);
    uint32_t type = add_type(encoder, "s", &(struct bobbin_field){"s", NULL, BOBBIN_STACK, 0}, 1);
    for (int64_t time = 0; time < COUNT; time++) {
        uint64_t frames[DEPTH];
        const struct bobbin_stack stack = stack_at(time, frames);
        ASSERT_OK(
            bobbin_encode_row(encoder, type, 0, time, &(union bobbin_value){.stack = &stack}, 1));
        if (time % 777 == 0) /* which ends the chunk */
            ASSERT_OK(bobbin_encoder_finish(encoder));
    }
    check_each(encoder, check_stack, COUNT);
}

static int check_thread_is_time(void *count, const struct bobbin_event *event)
{
    ASSERT_QUIETLY(event->thread->tid == event->time_ns % 2);
    ++*(uint64_t *)count;
    return 0;
}

TEST(a_thread_whose_event_was_refused_gets_no_other)
{
    struct bobbin_encoder *encoder = open_memory_encoder(BOBBIN_COMPRESS_NONE);
    uint32_t type = add_type(encoder, "n", &(struct bobbin_field){"n", NULL, BOBBIN_NAME, 0}, 1);
    uint32_t threads[2];
    for (int64_t i = 0; i < 2; i++)
        ASSERT_OK(bobbin_encoder_add_thread(
            encoder, &(struct bobbin_thread){sizeof(struct bobbin_thread), 1, i, 0, 0},
            &threads[i]));
    for (int64_t time = 0; time < 30; time++) {
        ASSERT_OK(bobbin_encode(encoder, type, threads[time / 3 % 2], time / 3,
                                &(union bobbin_value){0}, 0));
        ck_assert_int_eq(bobbin_encode(encoder, type, threads[time / 3 % 2 == 0], time / 3,
                                       &(union bobbin_value){99}, 0),
                         -EINVAL);
    }
    check_each(encoder, check_thread_is_time, 30);
}
