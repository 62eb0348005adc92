/* Three OpenMP regions, with 125 tasks of every kind that the adapters treat differently. */
#include <omp.h>
#include <stdio.h>

static long total;

static void add(long amount)
{
#pragma omp atomic
    total += amount;
}

/* 2^(depth + 1) - 2 tasks. */
static void branch(int depth)
{
    for (int i = 0; i < 2 && depth > 0; i++) {
#pragma omp task untied
        branch(depth - 1);
    }
#pragma omp taskwait
    add(depth);
}

static void make_tasks(int length)
{
    struct {
        _Alignas(64) long numbers[40];
    } large = {{[39] = length}};
    long chain = 1;
    for (int i = 0; i < 20; i++) {
#pragma omp task if (i % 2)
        add(i);
#pragma omp task firstprivate(large)
        add(large.numbers[39]++);
#pragma omp task depend(inout : chain) shared(chain)
        chain = chain * 3 + i;
    }
#pragma omp taskwait
    add(chain);
    branch(4);
#pragma omp taskloop num_tasks(10)
    for (int i = 0; i < length; i++)
        add(i);
#pragma omp taskloop num_tasks(4) firstprivate(large)
    for (unsigned long long i = 0; i < (unsigned)length; i++)
        add((long)i * large.numbers[39]);
    long sum = 0;
#pragma omp taskloop num_tasks(10) reduction(+ : sum)
    for (int i = 0; i < length; i++)
        sum += i;
    add(sum);
    omp_event_handle_t event = 0;
#pragma omp task detach(event)
    omp_fulfill_event(event);
#pragma omp taskwait
}

int main(int count, char **words)
{
    (void)words;
    long sum = 0;
#pragma omp parallel num_threads(3)
#pragma omp single
    make_tasks(count * 100);
#pragma omp parallel for schedule(dynamic) num_threads(3)
    for (int i = 0; i < 100; i++)
        add(i);
#pragma omp parallel reduction(task, + : sum) num_threads(3)
#pragma omp single
    for (int i = 0; i < 10; i++) {
#pragma omp task in_reduction(+ : sum)
        sum += i;
    }
    printf("%ld %ld\n", total, sum);
    return 0;
}
