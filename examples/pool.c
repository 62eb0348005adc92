/* A work-stealing thread pool that runs merge sorts. A task that has split its work blocks, and the
 * last of its halves to finish wakes it. The lines that name bobbin are all the instrumentation. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/queue.h>

#include "example.h"

/* The pool */

struct worker;

struct task {
    TAILQ_ENTRY(task) link;
    uint64_t id;
    atomic_uint holds; /* unfinished children, and one while it runs; at 0 it is runnable again */
    struct task *parent;
    bool (*poll)(struct task *task, struct worker *worker); /* says whether the task is done */
};

struct worker {
    _Alignas(64) pthread_mutex_t lock;
    TAILQ_HEAD(task_list, task) queue; /* its owner takes the newest task, and a thief the oldest */
    size_t depth;
    pthread_t thread;
    unsigned index;
    unsigned long polls, steals;
};

static struct worker workers[EXAMPLE_MAX_THREADS];
static unsigned worker_count;
static sem_t queued; /* the tasks in all queues that no worker has laid claim to */
static sem_t finished;
static atomic_bool closing;
static atomic_ulong spawned;

static void push(struct worker *worker, struct task *task)
{
    pthread_mutex_lock(&worker->lock);
    TAILQ_INSERT_TAIL(&worker->queue, task, link);
    worker->depth++;
    pthread_mutex_unlock(&worker->lock);
    sem_post(&queued);
}

static void spawn(struct worker *worker, struct task *task, struct task *parent, bobbin_str site)
{
    task->id = bobbin_task_id();
    task->parent = parent;
    if (parent)
        parent->holds++;
    spawned++;
    bobbin_task_spawn(task->id, site);
    push(worker, task);
}

static void release(struct worker *worker, struct task *task)
{
    if (--task->holds == 0) {
        bobbin_wake(task->id);
        push(worker, task);
    }
}

/* Sleeps until there is a task, and gives NULL once the pool closes. */
static struct task *take(struct worker *self, size_t *depth)
{
    if (sem_trywait(&queued) != 0) {
        bobbin_park(BOBBIN_PARK_IDLE, 0);
        while (sem_wait(&queued) != 0)
            continue;
        bobbin_unpark();
    }
    for (unsigned i = self->index; !closing; i = (i + 1) % worker_count) {
        struct worker *from = &workers[i];
        pthread_mutex_lock(&from->lock);
        struct task *task =
            from == self ? TAILQ_LAST(&from->queue, task_list) : TAILQ_FIRST(&from->queue);
        if (task) {
            TAILQ_REMOVE(&from->queue, task, link);
            *depth = --from->depth;
            self->steals += from != self;
        }
        pthread_mutex_unlock(&from->lock);
        if (task)
            return task;
    }
    return NULL;
}

static void *work(void *argument)
{
    struct worker *self = argument;
    bobbin_worker(BOBBIN_STR("pool"), self->index);
    size_t depth = 0;
    for (struct task *task; (task = take(self, &depth)); self->polls++) {
        task->holds = 1;
        bobbin_poll_start(task->id, depth);
        bool done = task->poll(task, self);
        if (done && task->parent)
            release(self, task->parent);
        else if (done)
            sem_post(&finished);
        bobbin_poll_end(done ? BOBBIN_DONE : BOBBIN_BLOCKED);
        if (done)
            free(task);
        else
            release(self, task);
    }
    return NULL;
}

/* The work */

enum { SORTS = 100, NUMBERS = 16384, SMALL = 128 };

struct sort {
    struct task task;
    uint32_t *numbers, *spare;
    size_t count;
    bool split;
};

static void spawn_sort(struct worker *worker, struct task *parent, uint32_t *numbers,
                       uint32_t *spare, size_t count);

static void insertion_sort(uint32_t *numbers, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        uint32_t number = numbers[i];
        size_t place = i;
        for (; place > 0 && numbers[place - 1] > number; place--)
            numbers[place] = numbers[place - 1];
        numbers[place] = number;
    }
}

static void merge(uint32_t *numbers, uint32_t *spare, size_t half, size_t count)
{
    memcpy(spare, numbers, half * sizeof *numbers);
    for (size_t left = 0, right = half, out = 0; left < half; out++)
        numbers[out] =
            right < count && numbers[right] < spare[left] ? numbers[right++] : spare[left++];
}

static bool poll_sort(struct task *task, struct worker *worker)
{
    struct sort *sort = (struct sort *)task;
    size_t half = sort->count / 2;
    if (sort->count <= SMALL) {
        insertion_sort(sort->numbers, sort->count);
        return true;
    }
    if (sort->split) {
        BOBBIN_SCOPE("merge");
        merge(sort->numbers, sort->spare, half, sort->count);
        return true;
    }
    sort->split = true;
    spawn_sort(worker, task, sort->numbers, sort->spare, half);
    spawn_sort(worker, task, sort->numbers + half, sort->spare + half, sort->count - half);
    return false;
}

static void spawn_sort(struct worker *worker, struct task *parent, uint32_t *numbers,
                       uint32_t *spare, size_t count)
{
    struct sort *sort = example_allocate(sizeof *sort);
    sort->task.poll = poll_sort;
    sort->numbers = numbers;
    sort->spare = spare;
    sort->count = count;
    spawn(worker, &sort->task, parent,
          !parent         ? BOBBIN_STR("sort")
          : count > SMALL ? BOBBIN_STR("sort half")
                          : BOBBIN_STR("sort leaf"));
}

static void sort_and_check(unsigned round)
{
    static uint32_t numbers[NUMBERS], spare[NUMBERS];
    uint32_t random = round, sum = 0;
    for (size_t i = 0; i < NUMBERS; i++)
        sum += numbers[i] = random = random * 1664525U + 1013904223U;

    spawn_sort(&workers[round % worker_count], NULL, numbers, spare, NUMBERS);
    while (sem_wait(&finished) != 0)
        continue;

    for (size_t i = 0; i < NUMBERS; i++) {
        if (i > 0 && numbers[i - 1] > numbers[i])
            example_fail("the numbers are out of order");
        sum -= numbers[i];
    }
    if (sum != 0)
        example_fail("the sort changed the numbers");
}

int main(int argc, char **argv)
{
    struct example example = example_start(argc, argv);
    worker_count = example.threads;
    sem_init(&queued, 0, 0);
    sem_init(&finished, 0, 0);
    for (unsigned i = 0; i < worker_count; i++) {
        workers[i].index = i;
        pthread_mutex_init(&workers[i].lock, NULL);
        TAILQ_INIT(&workers[i].queue);
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            example_fail("cannot start a thread");
    }

    for (unsigned round = 0; round < SORTS * example.scale; round++)
        sort_and_check(round);

    closing = true;
    for (unsigned i = 0; i < worker_count; i++)
        sem_post(&queued);
    unsigned long polls = 0, steals = 0;
    for (unsigned i = 0; i < worker_count; i++) {
        pthread_join(workers[i].thread, NULL);
        polls += workers[i].polls;
        steals += workers[i].steals;
    }
    printf("Sorted %u arrays of %d numbers, with %lu steals\n", SORTS * example.scale, NUMBERS,
           steals);
    return example_finish(spawned, polls);
}
