/* The small thread pool that planted.c misuses. Each worker has a queue, and none steals. */
#ifndef PLANTED_POOL_H
#define PLANTED_POOL_H

#include <bobbin/bobbin.h>

enum { POOL_MAX_WORKERS = 4 };

struct task {
    enum bobbin_outcome (*poll)(struct task *task);
    unsigned worker;
    bool urgent;       /* it goes to the front of the queue */
    bool quiet;        /* queueing it does not wake its worker */
    unsigned polls;    /* so far */
    uint64_t id;       /* set by pool_spawn */
    struct task *next; /* in the queue */
};

void pool_start(unsigned worker_count);

/* The task is the caller's, and must last until the pool has settled. */
void pool_spawn(struct task *task, bobbin_str site);
void pool_wake(struct task *task);

/* Ends, without running them, the tasks in a worker's queue. */
void pool_cancel(unsigned worker);

/* Wakes the workers that have work, and returns once no task is queued or running. */
void pool_settle(void);

void pool_stop(void);

#endif
