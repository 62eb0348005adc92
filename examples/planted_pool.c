/* One lock guards the whole pool. The bobbin_ calls are all the instrumentation that it has. */
#include "planted_pool.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

struct worker {
    pthread_t thread;
    pthread_cond_t has_work;
    struct task *first;
    struct task *last;
    uint64_t depth;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t settled = PTHREAD_COND_INITIALIZER;
static struct worker workers[POOL_MAX_WORKERS];
static unsigned started;
static unsigned ready;
static unsigned active; /* tasks that are queued or running */
static bool stopping;

static void enqueue(struct task *task)
{
    struct worker *worker = &workers[task->worker];
    task->next = task->urgent ? worker->first : NULL;
    if (task->urgent || !worker->first)
        worker->first = task;
    else
        worker->last->next = task;
    if (!task->next)
        worker->last = task;
    worker->depth++;
    active++;
    if (!task->quiet)
        pthread_cond_signal(&worker->has_work);
}

static struct task *dequeue(struct worker *worker)
{
    struct task *task = worker->first;
    worker->first = task->next;
    worker->depth--;
    return task;
}

static void run_next(struct worker *worker)
{
    struct task *task = dequeue(worker);
    uint64_t depth = worker->depth;
    pthread_mutex_unlock(&lock);

    bobbin_poll_start(task->id, depth);
    enum bobbin_outcome outcome = task->poll(task);
    task->polls++;
    bobbin_poll_end(outcome);

    pthread_mutex_lock(&lock);
    if (outcome == BOBBIN_YIELDED)
        enqueue(task);
    if (--active == 0)
        pthread_cond_signal(&settled);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    bobbin_worker(BOBBIN_STR("pool"), (uint32_t)(worker - workers));
    pthread_mutex_lock(&lock);
    ready++;
    pthread_cond_signal(&settled);
    while (!stopping) {
        if (worker->first) {
            run_next(worker);
            continue;
        }
        bobbin_park(BOBBIN_PARK_IDLE, 0);
        pthread_cond_wait(&worker->has_work, &lock);
        bobbin_unpark();
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

void pool_start(unsigned worker_count)
{
    for (; started < worker_count; started++) {
        pthread_cond_init(&workers[started].has_work, NULL);
        if (pthread_create(&workers[started].thread, NULL, work, &workers[started]) != 0) {
            fputs("planted: cannot start a worker\n", stderr);
            exit(EXIT_FAILURE);
        }
    }
    pool_settle();
}

void pool_spawn(struct task *task, bobbin_str site)
{
    task->id = bobbin_task_id();
    bobbin_task_spawn(task->id, site);
    pthread_mutex_lock(&lock);
    enqueue(task);
    pthread_mutex_unlock(&lock);
}

void pool_wake(struct task *task)
{
    bobbin_wake(task->id);
    pthread_mutex_lock(&lock);
    enqueue(task);
    pthread_mutex_unlock(&lock);
}

void pool_cancel(unsigned worker)
{
    pthread_mutex_lock(&lock);
    for (; workers[worker].first; active--)
        bobbin_task_end(dequeue(&workers[worker])->id);
    pthread_mutex_unlock(&lock);
}

void pool_settle(void)
{
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < started; i++)
        if (workers[i].first)
            pthread_cond_signal(&workers[i].has_work);
    bobbin_park(BOBBIN_PARK_IDLE, BOBBIN_DEPTH_UNKNOWN);
    while (active || ready < started)
        pthread_cond_wait(&settled, &lock);
    bobbin_unpark();
    pthread_mutex_unlock(&lock);
}

void pool_stop(void)
{
    pthread_mutex_lock(&lock);
    stopping = true;
    for (unsigned i = 0; i < started; i++)
        pthread_cond_signal(&workers[i].has_work);
    pthread_mutex_unlock(&lock);
    for (unsigned i = 0; i < started; i++)
        pthread_join(workers[i].thread, NULL);
}
