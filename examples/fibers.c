/* An M:N fiber scheduler, whose fibers move between threads, running a prime sieve: a chain of
 * fibers joined by channels. The lines that name bobbin are all the instrumentation. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <ucontext.h>

#include "example.h"

/* The scheduler */

enum { STACK_BYTES = 128 * 1024 };

struct fiber {
    STAILQ_ENTRY(fiber) link;
    ucontext_t context;
    ucontext_t *home; /* the worker that runs it now; a fiber must not trust thread-local storage */
    void *stack;
    void (*run)(struct fiber *self, void *argument);
    void *argument;
    enum bobbin_outcome outcome; /* why it switched away */
    pthread_mutex_t *held;       /* for the worker to unlock, once the fiber is off its stack */
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_work, drained;
    STAILQ_HEAD(, fiber) queue;
    size_t depth, alive;
    unsigned workers;
    bool closing;
    unsigned long spawned, polls, moves;
} scheduler = {.lock = PTHREAD_MUTEX_INITIALIZER,
               .has_work = PTHREAD_COND_INITIALIZER,
               .drained = PTHREAD_COND_INITIALIZER,
               .queue = STAILQ_HEAD_INITIALIZER(scheduler.queue)};

static void enqueue(struct fiber *fiber, bool is_new)
{
    pthread_mutex_lock(&scheduler.lock);
    STAILQ_INSERT_TAIL(&scheduler.queue, fiber, link);
    scheduler.depth++;
    scheduler.alive += is_new;
    scheduler.spawned += is_new;
    pthread_mutex_unlock(&scheduler.lock);
    pthread_cond_signal(&scheduler.has_work);
}

static void suspend(struct fiber *self, enum bobbin_outcome outcome, pthread_mutex_t *held)
{
    self->outcome = outcome;
    self->held = held;
    swapcontext(&self->context, self->home);
}

static void wake(struct fiber *fiber)
{
    bobbin_wake((uintptr_t)fiber);
    enqueue(fiber, false);
}

/* Read only as a fiber begins, before it can have moved. */
static _Thread_local struct fiber *beginning;

static void begin(void)
{
    struct fiber *self = beginning;
    self->run(self, self->argument);
    suspend(self, BOBBIN_DONE, NULL);
}

static void spawn(void (*run)(struct fiber *, void *), void *argument, bobbin_str site)
{
    struct fiber *fiber = example_allocate(sizeof *fiber);
    fiber->run = run;
    fiber->argument = argument;
    fiber->stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (fiber->stack == MAP_FAILED || getcontext(&fiber->context) != 0)
        example_fail("cannot make a fiber");
    fiber->context.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = STACK_BYTES};
    makecontext(&fiber->context, begin, 0);
    bobbin_task_spawn((uintptr_t)fiber, site);
    enqueue(fiber, true);
}

/* Runs the fiber until it switches away, and says whether it has ended. */
static bool resume(struct fiber *fiber, ucontext_t *home, size_t depth)
{
    fiber->home = home;
    beginning = fiber;
    bobbin_poll_start((uintptr_t)fiber, depth);
    swapcontext(home, &fiber->context);
    bobbin_poll_end(fiber->outcome);

    if (fiber->outcome == BOBBIN_DONE) {
        munmap(fiber->stack, STACK_BYTES);
        free(fiber);
        return true;
    }
    if (fiber->outcome == BOBBIN_YIELDED)
        enqueue(fiber, false);
    else
        pthread_mutex_unlock(fiber->held);
    return false;
}

static void *work(void *unused)
{
    ucontext_t home = {0};
    pthread_mutex_lock(&scheduler.lock);
    bobbin_worker(BOBBIN_STR("fibers"), scheduler.workers++);
    while (!scheduler.closing) {
        struct fiber *fiber = STAILQ_FIRST(&scheduler.queue);
        if (!fiber) {
            bobbin_park(BOBBIN_PARK_IDLE, 0);
            pthread_cond_wait(&scheduler.has_work, &scheduler.lock);
            bobbin_unpark();
            continue;
        }
        STAILQ_REMOVE_HEAD(&scheduler.queue, link);
        size_t depth = --scheduler.depth;
        scheduler.polls++;
        scheduler.moves += fiber->home && fiber->home != &home;
        pthread_mutex_unlock(&scheduler.lock);
        bool ended = resume(fiber, &home, depth);
        pthread_mutex_lock(&scheduler.lock);
        if (ended && --scheduler.alive == 0)
            pthread_cond_signal(&scheduler.drained);
    }
    pthread_mutex_unlock(&scheduler.lock);
    return unused;
}

/* A channel holds one batch, and joins one sender to one receiver. An empty batch is the last. */

enum { BATCH = 256 };

struct batch {
    size_t count;
    uint32_t numbers[BATCH];
};

struct channel {
    pthread_mutex_t lock;
    struct fiber *waiter;
    bool full;
    struct batch batch;
};

static void transfer(struct fiber *self, struct channel *channel, struct batch *batch, bool sending)
{
    pthread_mutex_lock(&channel->lock);
    if (channel->full == sending) {
        channel->waiter = self;
        suspend(self, BOBBIN_BLOCKED, &channel->lock);
        pthread_mutex_lock(&channel->lock);
    }
    if (sending)
        channel->batch = *batch;
    else
        *batch = channel->batch;
    channel->full = sending;
    struct fiber *waiter = channel->waiter;
    channel->waiter = NULL;
    pthread_mutex_unlock(&channel->lock);
    if (waiter)
        wake(waiter);
}

static void put(struct fiber *self, struct channel *channel, struct batch *batch, uint32_t number)
{
    batch->numbers[batch->count++] = number;
    if (batch->count == BATCH) {
        transfer(self, channel, batch, true);
        batch->count = 0;
    }
}

static void put_last(struct fiber *self, struct channel *channel, struct batch *batch)
{
    if (batch->count > 0)
        transfer(self, channel, batch, true);
    batch->count = 0;
    transfer(self, channel, batch, true);
}

/* The work */

enum { SIEVES = 10, LIMIT = 100000, PRIMES_BELOW_LIMIT = 9592 };

static _Atomic unsigned long primes;

static void sift(struct fiber *self, void *input);

static struct channel *spawn_stage(void)
{
    struct channel *channel = example_allocate(sizeof *channel);
    pthread_mutex_init(&channel->lock, NULL);
    spawn(sift, channel, BOBBIN_STR("sift"));
    return channel;
}

/* A stage's first number is a prime. It passes on what that does not divide, unless all that is
 * left must be prime. Its span follows it from thread to thread. */
static void sift(struct fiber *self, void *input)
{
    struct batch in, out = {0};
    transfer(self, input, &in, false);
    uint32_t prime = in.numbers[0];
    BOBBIN_SCOPEF("sift by %u", prime);
    struct channel *output = prime * prime < LIMIT ? spawn_stage() : NULL;
    for (primes += output != NULL; in.count > 0; transfer(self, input, &in, false)) {
        primes += output ? 0 : in.count;
        for (size_t i = 0; output && i < in.count; i++)
            if (in.numbers[i] % prime != 0)
                put(self, output, &out, in.numbers[i]);
    }
    if (output)
        put_last(self, output, &out);
    free(input);
}

static void count_up(struct fiber *self, void *unused)
{
    (void)unused;
    struct channel *output = spawn_stage();
    struct batch out = {0};
    for (uint32_t number = 2; number < LIMIT; number++) {
        put(self, output, &out, number);
        if (number % 4096 == 0)
            suspend(self, BOBBIN_YIELDED, NULL);
    }
    put_last(self, output, &out);
}

int main(int argc, char **argv)
{
    struct example example = example_start(argc, argv);
    pthread_t threads[EXAMPLE_MAX_THREADS];
    for (unsigned i = 0; i < example.threads; i++)
        if (pthread_create(&threads[i], NULL, work, NULL) != 0)
            example_fail("cannot start a thread");

    for (unsigned left = SIEVES * example.scale; left > 0; left--) {
        primes = 0;
        spawn(count_up, NULL, BOBBIN_STR("count up"));
        pthread_mutex_lock(&scheduler.lock);
        while (scheduler.alive > 0)
            pthread_cond_wait(&scheduler.drained, &scheduler.lock);
        scheduler.closing = left == 1;
        pthread_mutex_unlock(&scheduler.lock);
        if (primes != PRIMES_BELOW_LIMIT)
            example_fail("the sieve miscounted");
    }

    pthread_cond_broadcast(&scheduler.has_work);
    for (unsigned i = 0; i < example.threads; i++)
        pthread_join(threads[i], NULL);
    printf("Found the %lu primes below %d, %u times over, with %lu moves between threads\n", primes,
           LIMIT, SIEVES * example.scale, scheduler.moves);
    return example_finish(scheduler.spawned, scheduler.polls);
}
