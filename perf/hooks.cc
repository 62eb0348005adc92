/* Prints the cost of a hook, and of reading the counter, in nanoseconds. It is a program of its own
 * so that the way of writing can be chosen through the environment.
 *
 *     hooks WRITER THREADS
 */
#include <bobbin/bobbin.h>
#include <cstdio>
#include <cstring>
#include <pthread.h>
#include <thread>

#include "burst.h"

static void poll(uint64_t i)
{
    bobbin_poll_start(burst::task(i), i & 15);
    bobbin_poll_end(BOBBIN_YIELDED);
}

static void read_counter_twice(uint64_t)
{
    asm volatile("" : : "r"(bb_counter_ticks()));
    asm volatile("" : : "r"(bb_counter_ticks()));
}

/* Each thread has a CPU, so that none is measured while it waits for another. */
static void take_cpu(size_t nth)
{
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (size_t cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus) && seen++ != nth)
            CPU_CLR(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

int main(int argc, char **argv)
{
    size_t count = argc == 3 ? std::strtoul(argv[2], nullptr, 10) : 0;
    if (!count || bobbin_start(nullptr) < 0)
        return 2;
    pthread_barrier_t together;
    pthread_barrier_init(&together, nullptr, static_cast<unsigned>(count));
    std::vector<double> costs(count);
    std::vector<double> floors(count);
    std::vector<std::thread> threads;
    threads.reserve(count);
    for (size_t i = 0; i < count; i++) {
        threads.emplace_back([&, i] {
            take_cpu(i);
            floors[i] = burst::ns_per_event(
                read_counter_twice, [&] { pthread_barrier_wait(&together); }, count > 1);
            costs[i] = burst::ns_per_event(
                poll,
                [&] {
                    bobbin_flush();
                    pthread_barrier_wait(&together);
                },
                count > 1);
        });
    }
    for (std::thread &thread : threads)
        thread.join();
    struct bobbin_status status = {};
    status.size = sizeof status;
    if (bobbin_stop() < 0 || bobbin_status(&status) < 0 || status.lost ||
        status.events < count * burst::ALL_EVENTS) {
        std::printf("events were lost\n");
        return 1;
    }
    std::printf("%f %f\n", *std::max_element(costs.begin(), costs.end()),
                *std::max_element(floors.begin(), floors.end()));
    return std::strcmp(status.writer, argv[1]) == 0 ? 0 : 77;
}
