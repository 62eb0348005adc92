/* Many threads record at once, while signal handlers record over them and they are moved from CPU
 * to CPU. Then the trace must account for every event: whole, in order, or counted where it was
 * lost. The environment chooses the writer, clock, ring size and policy.
 *
 *     crowd THREADS EVENTS_EACH       prints the writer, and the count of lost events
 */
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/base.h"
#include "faults/verdict.h"

enum { MAX_THREADS = 255 };

BOBBIN_EVENT(bulky, (U64, number, ""), (U64, seal, ""), (STACK, filling, ""))

/* A thread's own events and its handler's are numbered apart. */
struct series {
    uint64_t emitted;
    uint64_t last_seen;
    bool loss_since;
};

static struct member {
    pthread_t thread;
    _Atomic pid_t tid;
    struct series own;
    struct series handled;
    uint64_t accounted;
} members[MAX_THREADS];

static _Thread_local struct member *self;
static uint64_t thread_count;
static uint64_t events_each;
static uint64_t lost;
static _Atomic uint64_t finished;
static pthread_barrier_t end;

static void on_signal(int number)
{
    (void)number;
    if (self)
        bobbin_wake(++self->handled.emitted);
}

static void *work(void *argument)
{
    struct member *member = argument;
    uint64_t index = (uint64_t)(member - members);
    self = member;
    member->tid = gettid();
    for (uint64_t number = 1; number <= events_each; number++) {
        uint64_t filling[40];
        size_t depth = number / 16 % BB_COUNT(filling);
        for (size_t i = 0; number % 16 == 0 && i < depth; i++)
            filling[i] = seal(index, number % 64) + i;
        if (number % 16)
            bobbin_poll_start(number, seal(index, number));
        else
            bulky_emit(number, seal(index, number), &(struct bobbin_stack){filling, depth, 0});
        if (number % 500 == 0)
            sched_yield();
    }
    member->own.emitted = events_each;
    self = NULL;
    finished++;
    pthread_barrier_wait(&end);
    return NULL;
}

static void harass(void)
{
    const struct member *member = members;
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (uint64_t turn = 0; finished < thread_count; turn++) {
        member = member + 1 < members + thread_count ? member + 1 : members;
        cpu_set_t cpus = allowed;
        for (size_t cpu = 0, seen = seal(0, turn) >> 40; cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, &cpus) && seen++ % 2 && CPU_COUNT(&cpus) > 1)
                CPU_CLR(cpu, &cpus);
        if (turn % 5 == 0)
            pthread_setaffinity_np(member->thread, sizeof cpus, &cpus);
        pthread_kill(member->thread, SIGUSR1);
    }
}

static void follow(struct series *series, uint64_t number)
{
    REQUIRE(number > series->last_seen && number <= series->emitted);
    REQUIRE(number == series->last_seen + 1 || series->loss_since);
    *series = (struct series){series->emitted, number, false};
}

static int check_event(void *unused, const struct bobbin_event *event)
{
    (void)unused;
    static struct member *member = members;
    uint32_t kind = event->schema->kind;
    REQUIRE(event->thread || kind != BOBBIN_KIND_LOST);
    if (!event->thread || event->thread->tid == getpid())
        return 0;
    for (uint64_t i = 0; member->tid != event->thread->tid; member = &members[i++])
        REQUIRE(i < thread_count);
    uint64_t index = (uint64_t)(member - members);
    uint64_t first = event->schema->field_count ? event->values[0].u64 : 0;
    if (kind == BOBBIN_KIND_THREAD_NAME || kind == BOBBIN_KIND_THREAD_EXIT)
        return 0;
    member->accounted += kind == BOBBIN_KIND_LOST ? first : 1;
    if (kind == BOBBIN_KIND_LOST) {
        lost += first;
        member->own.loss_since = member->handled.loss_since = true;
    } else if (kind == BOBBIN_KIND_WAKE) {
        member->handled.loss_since = true; /* it may overtake a report that it interrupted */
        follow(&member->handled, first);
    } else if (kind == BOBBIN_KIND_POLL_START || kind == BOBBIN_KIND_USER) {
        follow(&member->own, first);
        REQUIRE(event->values[1].u64 == seal(index, first));
    }
    if (kind == BOBBIN_KIND_USER) {
        const struct bobbin_stack *filling = event->values[2].stack;
        REQUIRE(filling->depth == first / 16 % 40);
        for (size_t i = 0; i < filling->depth; i++)
            REQUIRE(filling->frames[i] == seal(index, first % 64) + i);
    }
    return 0;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    thread_count = strtoull(argv[1], NULL, 10);
    events_each = strtoull(argv[2], NULL, 10);
    REQUIRE(thread_count > 0 && thread_count <= MAX_THREADS && bobbin_start(NULL) == 0);
    bobbin_instant(0); /* so that the process's own first events stand on this thread */
    REQUIRE(bobbin_flush() == 0);
    struct bobbin_status before = {.size = sizeof before};
    struct bobbin_status after = before;
    bobbin_status(&before);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    pthread_barrier_init(&end, NULL, (unsigned)thread_count + 1);
    for (uint64_t i = 0; i < thread_count; i++)
        REQUIRE(pthread_create(&members[i].thread, NULL, work, &members[i]) == 0);
    harass();
    pthread_barrier_wait(&end);
    for (uint64_t i = 0; i < thread_count; i++)
        pthread_join(members[i].thread, NULL);
    REQUIRE(bobbin_stop() == 0 && bobbin_status(&after) == 0);

    visit_whole("trace.bobbin", check_event);
    uint64_t handled = 0;
    for (const struct member *member = members; member < members + thread_count; member++) {
        REQUIRE(member->accounted == member->own.emitted + member->handled.emitted);
        handled += member->handled.emitted;
    }
    REQUIRE(lost == after.lost - before.lost);
    printf("%s %" PRIu64 " lost %" PRIu64 " in handlers\n", after.writer, lost, handled);
    return 0;
}
