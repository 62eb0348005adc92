/* Usage: schedule TRACE POLLS [hostile|wordy|threads]
 * Writes a made-up trace in which four workers poll tasks that wake one another, three events to a
 * poll. Halfway, task 7 of site "parse" wakes task 999 of site "slow", whose poll takes 50 ms.
 * hostile puts markup in the names, wordy gives every poll a span with a long name of its own, and
 * threads adds a thousand threads. */
#include <bobbin/codec.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "codec/kinds.h"

enum { WORKERS = 4, TASKS = 64, SLOW_TASK = 999, WAKER_TASK = 7, STEP_NS = 5000 };
enum { SLOW_NS = 50000000, EXTRA_THREADS = 1000 };

static const char hostile[] = "</script><!--<img src=x onerror=alert(1)>\"'\\\xff@DETAIL@";
static struct bobbin_encoder *encoder;
static uint32_t types[BB_KIND_COUNT];

static void check(int result)
{
    if (result < 0) {
        fprintf(stderr, "%s\n", bobbin_error_message());
        exit(1);
    }
}

static uint64_t name_of(const char *text)
{
    bobbin_str name;
    check(bobbin_encoder_add_name(encoder, text, strlen(text), &name));
    return name;
}

static uint32_t thread_of(int64_t tid)
{
    struct bobbin_thread thread = {.size = sizeof thread, .pid = 100, .tid = tid};
    uint32_t handle;
    check(bobbin_encoder_add_thread(encoder, &thread, &handle));
    return handle;
}

static void add(enum bobbin_kind kind, uint32_t thread, int64_t time_ns, uint64_t first,
                uint64_t second)
{
    if (!types[kind])
        check(bobbin_encoder_add_schema(encoder, bobbin_kind_schema(kind), &types[kind]));
    union bobbin_value values[8] = {{.u64 = first}, {.u64 = second}};
    check(bobbin_encode(encoder, types[kind], thread, time_ns, values, 0));
}

static void add_wordy_span(uint32_t thread, int64_t time_ns)
{
    char name[200];
    snprintf(name, sizeof name, "%0180lld", (long long)time_ns);
    add(BOBBIN_KIND_SPAN_BEGIN, thread, time_ns, name_of(name), 0);
    add(BOBBIN_KIND_SPAN_END, thread, time_ns + 100, 0, 0);
}

/* The slow poll has a fifth worker to itself, so that the others stay busy around it. */
static void add_slow_poll(uint32_t waker, uint32_t worker, int64_t time_ns)
{
    add(BOBBIN_KIND_WAKE, waker, time_ns, SLOW_TASK, 0);
    add(BOBBIN_KIND_POLL_START, worker, time_ns + 20000, SLOW_TASK, 3);
    add(BOBBIN_KIND_POLL_END, worker, time_ns + 20000 + SLOW_NS, BOBBIN_DONE, 0);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    uint64_t polls = strtoull(argv[2], NULL, 10);
    const char *mode = argc > 3 ? argv[3] : "";
    bool is_hostile = strcmp(mode, "hostile") == 0;
    bool is_wordy = strcmp(mode, "wordy") == 0;
    struct bobbin_encoder_config config = {.size = sizeof config, .path = argv[1]};
    check(bobbin_encoder_open(&config, &encoder));

    int64_t time_ns = 1000000000;
    uint32_t workers[WORKERS + 1];
    for (uint64_t i = 0; i <= WORKERS; i++) {
        workers[i] = thread_of(101 + (int64_t)i);
        const char *pool = is_hostile ? hostile : i < WORKERS ? "pool" : "spare";
        add(BOBBIN_KIND_WORKER, workers[i], time_ns, name_of(pool), i);
    }
    for (int i = 0; strcmp(mode, "threads") == 0 && i < EXTRA_THREADS; i++) {
        add(BOBBIN_KIND_PARK, thread_of(1000 + i), time_ns, BOBBIN_PARK_IO, BOBBIN_DEPTH_UNKNOWN);
        add(BOBBIN_KIND_UNPARK, thread_of(1000 + i), time_ns + 1000, 0, 0);
    }
    add(BOBBIN_KIND_TASK_SPAWN, workers[WORKERS], time_ns, SLOW_TASK,
        name_of(is_hostile ? hostile : "slow"));
    add(BOBBIN_KIND_POLL_START, workers[WORKERS], time_ns, SLOW_TASK, 0);
    add(BOBBIN_KIND_POLL_END, workers[WORKERS], time_ns + 100, BOBBIN_BLOCKED, 0);
    static const char *const sites[] = {"accept", "reply", "lookup", "parse"};
    for (uint64_t task = 1; task <= TASKS; task++)
        add(BOBBIN_KIND_TASK_SPAWN, workers[0], time_ns, task, name_of(sites[task % 4]));

    for (uint64_t i = 0; i < polls; i++) {
        time_ns += STEP_NS;
        uint32_t worker = workers[i / 3 % WORKERS];
        uint64_t task = i % TASKS + 1;
        add(BOBBIN_KIND_POLL_START, worker, time_ns, task, i * i % 7);
        if (i + 5 >= TASKS && i + 5 < polls)
            add(BOBBIN_KIND_WAKE, worker, time_ns + 300, (i + 5) % TASKS + 1, 0);
        if (task == WAKER_TASK && i / TASKS == polls / TASKS / 2)
            add_slow_poll(worker, workers[WORKERS], time_ns + 400);
        if (is_wordy)
            add_wordy_span(worker, time_ns + 500);
        add(BOBBIN_KIND_POLL_END, worker, time_ns + 1000 + (int64_t)(i * 7919 % 3500),
            i + TASKS < polls ? BOBBIN_BLOCKED : BOBBIN_DONE, 0);
    }
    check(bobbin_encoder_finish(encoder));
    bobbin_encoder_close(encoder);
    return 0;
}
