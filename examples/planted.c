/* Plants one fault in a small thread pool, for `bobbin stats` to find:
 *
 *     examples/planted long_poll && bobbin stats trace.bobbin
 *
 * It records itself, and prints the spawn site and the id of the task that it made the culprit. */
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "planted_pool.h"

#define US INT64_C(1000)
#define MS INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { MAX_TASKS = 4096, LEAKED_TASKS = 200, RIVALS = 3, MAX_MILLISECONDS = 60000 };

static struct task tasks[MAX_TASKS];
static atomic_size_t task_count;
static int64_t length_ns;   /* of the fault */
static int64_t deadline_ns; /* when it is over */
static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;

static int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static bool over(void)
{
    return clock_ns(CLOCK_MONOTONIC) >= deadline_ns;
}

__attribute__((noinline)) static void compute(clockid_t clock, int64_t duration_ns)
{
    volatile uint64_t state = 1;
    for (int64_t end_ns = clock_ns(clock) + duration_ns; clock_ns(clock) < end_ns;)
        for (int i = 0; i < 4000; i++)
            state = state * 6364136223846793005U + 1;
}

static void rest(enum bobbin_park_reason reason, int64_t duration_ns)
{
    struct timespec left = {duration_ns / SECOND, duration_ns % SECOND};
    bobbin_park(reason, BOBBIN_DEPTH_UNKNOWN);
    while (nanosleep(&left, &left) != 0) {
    }
    bobbin_unpark();
}

static struct task *spawn(const char *site, struct task task)
{
    struct task *slot = &tasks[task_count++];
    *slot = task;
    pool_spawn(slot, bobbin_intern(site));
    return slot;
}

static void blame(const char *site, struct task task)
{
    printf("%s %" PRIu64 "\n", site, spawn(site, task)->id);
}

/* What tasks do */

static enum bobbin_outcome finish(struct task *task)
{
    (void)task;
    return BOBBIN_DONE;
}

static enum bobbin_outcome await_reply(struct task *task)
{
    (void)task;
    return BOBBIN_BLOCKED;
}

static enum bobbin_outcome serve_request(struct task *task)
{
    bobbin_span_begin(task->polls ? BOBBIN_STR("respond") : BOBBIN_STR("parse"));
    compute(CLOCK_MONOTONIC, task->polls ? 60 * US : 30 * US);
    bobbin_span_end();
    return task->polls ? BOBBIN_DONE : BOBBIN_BLOCKED;
}

static enum bobbin_outcome resize_image(struct task *task)
{
    compute(CLOCK_THREAD_CPUTIME_ID, length_ns);
    return finish(task);
}

static enum bobbin_outcome read_slow_disk(struct task *task)
{
    rest(BOBBIN_PARK_IO, length_ns);
    return finish(task);
}

static enum bobbin_outcome work_in_slices(struct task *task)
{
    (void)task;
    compute(CLOCK_MONOTONIC, 500 * US);
    return over() ? BOBBIN_DONE : BOBBIN_YIELDED;
}

static void *rival(void *unused)
{
    compute(CLOCK_MONOTONIC, deadline_ns - clock_ns(CLOCK_MONOTONIC));
    return unused;
}

/* The rivals inherit the worker's one CPU, and take most of it. */
static enum bobbin_outcome share_a_cpu(struct task *task)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    deadline_ns = clock_ns(CLOCK_MONOTONIC) + length_ns;
    for (int i = 0; i < RIVALS; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, rival, NULL) == 0)
            pthread_detach(thread);
    }
    rival(NULL);
    return finish(task);
}

static enum bobbin_outcome update_cache(struct task *task)
{
    if (pthread_mutex_trylock(&cache_lock) != 0) {
        bobbin_park(BOBBIN_PARK_BLOCKED, BOBBIN_DEPTH_UNKNOWN);
        pthread_mutex_lock(&cache_lock);
        bobbin_unpark();
    }
    compute(CLOCK_MONOTONIC, 500 * US);
    pthread_mutex_unlock(&cache_lock);
    return finish(task);
}

/* Links are found at a steady rate, which is more than one worker can follow. */
static enum bobbin_outcome crawl(struct task *task)
{
    static size_t found;
    compute(CLOCK_MONOTONIC, length_ns / 500);
    int64_t left_ns = deadline_ns - clock_ns(CLOCK_MONOTONIC);
    if (left_ns <= 0)
        pool_cancel(task->worker);
    for (; left_ns > 0 && (int64_t)found < 2 + (length_ns - left_ns) * 1000 / length_ns; found++)
        spawn("crawl", (struct task){.poll = crawl});
    return BOBBIN_DONE;
}

static atomic_bool retrying;

static enum bobbin_outcome retry_for_ever(struct task *task)
{
    for (retrying = true; retrying;)
        compute(CLOCK_MONOTONIC, MS);
    return finish(task);
}

/* The faults */

static void serve_requests(unsigned worker_count, unsigned request_count)
{
    for (unsigned i = 0; i < request_count; i++) {
        struct task request = {.poll = serve_request, .worker = i % worker_count};
        pool_spawn(&request, BOBBIN_STR("request"));
        pool_settle();
        rest(BOBBIN_PARK_IO, 200 * US);
        pool_wake(&request);
        pool_settle();
    }
}

static void plant_nothing(void)
{
    while (!over())
        serve_requests(2, 2);
}

static void plant_long_poll(void)
{
    blame("resize_image", (struct task){.poll = resize_image});
}

static void plant_sched_delay(void)
{
    blame("heartbeat", (struct task){.poll = finish, .quiet = true});
    spawn("compact", (struct task){.poll = work_in_slices, .urgent = true});
}

static void plant_blocked_in_poll(void)
{
    blame("read_config", (struct task){.poll = read_slow_disk});
}

static void plant_preempted(void)
{
    blame("checksum", (struct task){.poll = share_a_cpu});
}

static void plant_lock_contention(void)
{
    puts("update_cache");
    for (unsigned round = 0; round < 20 || !over(); round++) {
        struct task updates[POOL_MAX_WORKERS];
        pthread_mutex_lock(&cache_lock);
        for (unsigned i = 0; i < COUNT(updates); i++) {
            updates[i] = (struct task){.poll = update_cache, .worker = i};
            pool_spawn(&updates[i], BOBBIN_STR("update_cache"));
        }
        rest(BOBBIN_PARK_IO, 2 * MS);
        pthread_mutex_unlock(&cache_lock);
        pool_settle();
    }
}

static void plant_idle_with_work(void)
{
    blame("send_mail", (struct task){.poll = finish, .quiet = true});
    rest(BOBBIN_PARK_IO, length_ns);
}

static void plant_imbalance(void)
{
    blame("hot_shard", (struct task){.poll = work_in_slices});
}

static void plant_queue_growth(void)
{
    puts("crawl");
    spawn("crawl", (struct task){.poll = crawl});
}

static void plant_task_leak(void)
{
    puts("subscribe");
    for (unsigned i = 0; i < LEAKED_TASKS; i++) {
        spawn("subscribe", (struct task){.poll = await_reply, .worker = i % 2});
        pool_settle();
        rest(BOBBIN_PARK_IO, length_ns / 2 / LEAKED_TASKS);
    }
    rest(BOBBIN_PARK_IO, length_ns / 2);
}

static void plant_stuck_task(void)
{
    blame("await_reply", (struct task){.poll = await_reply});
    pool_settle();
    rest(BOBBIN_PARK_IO, length_ns);
    serve_requests(2, 2);
}

static void plant_endless_poll(void)
{
    blame("retry", (struct task){.poll = retry_for_ever});
    while (!retrying)
        rest(BOBBIN_PARK_IO, MS);
    rest(BOBBIN_PARK_IO, length_ns);
    exit(bobbin_stop() == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void plant_lost_events(void)
{
    struct bobbin_status status = {.size = sizeof status};
    for (int burst = 0; burst < 1000 && bobbin_status(&status) == 0 && !status.lost; burst++)
        for (int i = 0; i < 100000; i++)
            bobbin_instant(BOBBIN_STR("chatter"));
}

static const struct fault {
    const char *name;
    void (*plant)(void);
    unsigned workers;
    int64_t length_ns;
    const char *story;
} faults[] = {
    {"healthy", plant_nothing, 2, 200 * MS, "nothing is wrong"},
    {"long_poll", plant_long_poll, 2, 50 * MS, "a task computes without yielding"},
    {"sched_delay", plant_sched_delay, 1, 50 * MS, "an urgent task starves another"},
    {"blocked_in_poll", plant_blocked_in_poll, 2, 50 * MS, "a task sleeps on its worker"},
    {"preempted", plant_preempted, 2, 100 * MS, "other threads take a worker's CPU"},
    {"lock_contention", plant_lock_contention, 4, 200 * MS, "four workers share one lock"},
    {"idle_with_work", plant_idle_with_work, 2, 50 * MS, "a task is queued, and no one is told"},
    {"imbalance", plant_imbalance, 2, 300 * MS, "one worker gets all the work"},
    {"queue_growth", plant_queue_growth, 1, 500 * MS, "tasks come faster than they finish"},
    {"task_leak", plant_task_leak, 2, 200 * MS, "many tasks are never woken or ended"},
    {"stuck_task", plant_stuck_task, 2, 1500 * MS, "a task waits for a reply that never comes"},
    {"endless_poll", plant_endless_poll, 2, 1500 * MS, "a poll never returns"},
    {"lost_events", plant_lost_events, 2, 0, "a burst overflows a tiny ring"},
};

static int usage(void)
{
    fputs("Usage: planted FAULT [MILLISECONDS]\n"
          "Records a thread pool with one fault, to BOBBIN_OUTPUT or trace.bobbin.\n\n",
          stderr);
    for (size_t i = 0; i < COUNT(faults); i++)
        fprintf(stderr, "  %-16s %s\n", faults[i].name, faults[i].story);
    return 2;
}

int main(int argc, char **argv)
{
    const struct fault *fault = NULL;
    for (size_t i = 0; i < COUNT(faults) && (argc == 2 || argc == 3); i++)
        if (strcmp(argv[1], faults[i].name) == 0)
            fault = &faults[i];
    if (!fault)
        return usage();
    length_ns = fault->length_ns;
    if (argc == 3) {
        char *end;
        long milliseconds = strtol(argv[2], &end, 10);
        if (*end || milliseconds <= 0 || milliseconds > MAX_MILLISECONDS)
            return usage();
        length_ns = milliseconds * MS;
    }

    struct bobbin_config config = {.size = sizeof config, .switches = 1};
    if (fault->plant == plant_lost_events)
        config.ring_size_bytes = UINT64_C(64) << 10;
    if (bobbin_start(&config) != 0) {
        fprintf(stderr, "planted: %s\n", bobbin_error_message());
        return EXIT_FAILURE;
    }
    bobbin_thread_name(BOBBIN_STR("main"));
    pool_start(fault->workers);
    serve_requests(fault->workers, 8);
    deadline_ns = clock_ns(CLOCK_MONOTONIC) + length_ns;
    fault->plant();
    pool_settle();
    pool_stop();
    if (bobbin_stop() != 0) {
        fprintf(stderr, "planted: %s\n", bobbin_error_message());
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
