/* Prints the nanoseconds that an uncontended lock and unlock take, for perf/preload.cc. */
#include <pthread.h>
#include <stdio.h>

#include "base/clock.h"

enum { PAIRS = 200000, ROUNDS = 25 };

/* The best round is the one that nothing interrupted. */
static void *measure(void *unused)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    int64_t best_ns = INT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start_ns = bb_now_ns();
        for (int i = 0; i < PAIRS; i++) {
            pthread_mutex_lock(&mutex);
            pthread_mutex_unlock(&mutex);
        }
        int64_t elapsed_ns = bb_now_ns() - start_ns;
        best_ns = BB_MIN(best_ns, elapsed_ns);
    }
    printf("%f\n", (double)best_ns / PAIRS);
    return unused;
}

/* A process with one thread would skip the atomic instructions. */
int main(void)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, measure, NULL) || pthread_join(thread, NULL);
}
