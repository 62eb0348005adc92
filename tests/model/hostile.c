/* Hooks in the wrong order break no promise, and cause no more than linear work. */
#include "support/test.h"
#include "wild.h"

TEST_ROUNDS(hooks_in_any_order_break_no_promise, 4)
{
    uint64_t seed = (uint64_t)_i;
    for (int round = 0; round < 60; round++) {
        uint64_t words[200];
        for (size_t i = 0; i < BB_COUNT(words); i++)
            words[i] = test_random(&seed);
        check_wild((const uint8_t *)words, test_random(&seed) % sizeof words);
    }
}

static int count_run(void *count, const struct bobbin_run *run)
{
    (void)run;
    ++*(size_t *)count;
    return 0;
}

static size_t count_runs(void)
{
    size_t count = 0;
    struct bobbin_observer observer = {
        .size = sizeof observer, .context = &count, .run_begin = count_run};
    ASSERT_OK(bobbin_model_run(open_built(), &observer));
    return count;
}

TEST(spans_that_end_oldest_first_are_each_cut_once)
{
    enum { COUNT = 1000 };
    for (int i = 0; i < 2 * COUNT; i++) {
        char text[16];
        snprintf(text, sizeof text, "%d", i % COUNT);
        uint64_t word = name(text);
        put_values(i, 1, i < COUNT ? BOBBIN_KIND_SPAN_BEGIN : BOBBIN_KIND_SPAN_END, &word, 1);
    }
    ck_assert_uint_eq(count_runs(), 2 * COUNT - 1);
    ck_assert_uint_eq(bobbin_model_summary(built.model)->unfinished, 0);
    close_built();
}

TEST(a_task_that_leaks_a_span_in_each_poll_is_drawn_in_linear_time)
{
    enum { COUNT = 5000 };
    for (int64_t i = 0; i < COUNT; i++) {
        PUT(3 * i, 1, POLL_START, 7, 0);
        PUT(3 * i + 1, 1, SPAN_BEGIN, name("leak"));
        PUT(3 * i + 2, 1, POLL_END, BOBBIN_YIELDED);
    }
    ck_assert_uint_le(count_runs(), (size_t)66 * COUNT);
    ck_assert_uint_eq(bobbin_model_summary(built.model)->unfinished, COUNT);
    close_built();
}

static int note_depth(void *deepest, struct bobbin_slice *slice)
{
    *(uint32_t *)deepest = BB_MAX(*(uint32_t *)deepest, slice->depth);
    return 0;
}

TEST_ROUNDS(nesting_stops_at_its_limit, 3)
{
    static const uint32_t kinds[] = {BOBBIN_KIND_POLL_START, BOBBIN_KIND_SPAN_BEGIN,
                                     BOBBIN_KIND_ASYNC_BEGIN};
    uint64_t word = name("deep");
    for (int i = 0; i < BOBBIN_MODEL_MAX_DEPTH + 10; i++)
        put_values(i, 1, kinds[_i], &word, 1);
    uint32_t deepest = 0;
    struct bobbin_observer observer = {
        .size = sizeof observer, .context = &deepest, .slice_end = note_depth};
    ASSERT_OK(bobbin_model_run(open_built(), &observer));
    ck_assert_uint_eq(deepest, BOBBIN_MODEL_MAX_DEPTH - 1);
    ck_assert_uint_eq(bobbin_model_summary(built.model)->unfinished, BOBBIN_MODEL_MAX_DEPTH + 10);
    close_built();
}

static int stop_run(void *model, struct bobbin_slice *slice)
{
    (void)slice;
    return bobbin_model_run(model, NULL) == -EBUSY ? 5 : -1;
}

TEST(a_run_that_is_stopped_can_be_run_again)
{
    PUT(1, 1, POLL_START, 7, 0);
    PUT(2, 1, PARK, BOBBIN_PARK_BLOCKED, 0, ABSENT, ABSENT, 0x10);
    PUT(3, 1, UNPARK, );
    struct bobbin_model *model = open_built();
    struct bobbin_observer observer = {
        .size = sizeof observer, .context = model, .slice_end = stop_run};
    ck_assert_int_eq(bobbin_model_run(model, &observer), 5);
    check_promises(model);
    ck_assert_uint_eq(bobbin_model_summary(model)->events, 3);
    observer.size = 0;
    ck_assert_int_eq(bobbin_model_run(model, &observer), -EINVAL);
    close_built();
}
