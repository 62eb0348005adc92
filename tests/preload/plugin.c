/* A plugin that brings libgomp with it, out of the sight of RTLD_NEXT. */
#include <unistd.h>

__attribute__((visibility("default"))) int plugin_work(void);

static int sum;

/* The loader's lock is held here, so the other thread cannot look a symbol up. */
__attribute__((constructor)) static void start(void)
{
#pragma omp parallel num_threads(2)
    {
#pragma omp atomic
        sum++;
#pragma omp barrier
#pragma omp taskwait
    }
}

int plugin_work(void)
{
    usleep(1);
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int i = 0; i < 10; i++) {
#pragma omp task
#pragma omp atomic
        sum += i;
    }
    return sum;
}
