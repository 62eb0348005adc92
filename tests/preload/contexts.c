/* Twenty ucontext fibers, each of which runs on the main thread and then on another. */
#include <ucontext.h>

#include "preload/program.h"

enum { FIBERS = 20, STACK_BYTES = 1 << 16 };

static ucontext_t scheduler, fibers[FIBERS];
static char stacks[FIBERS][STACK_BYTES];
static int sum;

static void fiber_body(int index, int a, int b, int c, int d, int e, int f, int g)
{
    usleep(1);
    swapcontext(&fibers[index], &scheduler);
    sum += index + a + b + c + d + e + f * g;
}

static void *run_each(void *unused)
{
    for (int i = 0; i < FIBERS; i++)
        swapcontext(&scheduler, &fibers[i]);
    return unused;
}

static void make(int i)
{
    getcontext(&fibers[i]);
    fibers[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = STACK_BYTES};
    fibers[i].uc_link = &scheduler;
    makecontext(&fibers[i], (void (*)(void))fiber_body, 8, i, 1, 2, 3, 4, 5, 6, 7);
}

int main(void)
{
    for (int i = 0; i < FIBERS; i++)
        make(i);
    run_each(NULL);
    pthread_join(start_thread(run_each, NULL), NULL);
    printf("%d\n", sum);
    return 0;
}
