/* The one method by which every recorder's cost is measured: bursts that its buffers can hold, with
 * its consumer running, and an untimed pause after each for that to catch up. */
#ifndef BB_PERF_BURST_H
#define BB_PERF_BURST_H

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/clock.h"

namespace burst
{

constexpr uint64_t EVENTS = 200000;
constexpr int WARM_UPS = 6; /* so that every page of the buffers has been touched */
constexpr int TIMED = 21;

/* Gives the median burst's nanoseconds an event. step(i) makes two events. Where the writers
 * leave the consumer no CPU, own_time leaves out the time for which it preempts them. */
template <class Step, class Pause>
double ns_per_event(Step &&step, Pause &&pause, bool own_time = false)
{
    clockid_t clock = own_time ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
    std::vector<double> costs;
    for (int round = 0; round < WARM_UPS + TIMED; round++) {
        int64_t start_ns = bb_clock_ns(clock);
        for (uint64_t i = 0; i < EVENTS / 2; i++)
            step(i);
        if (round >= WARM_UPS)
            costs.push_back(static_cast<double>(bb_clock_ns(clock) - start_ns) / EVENTS);
        pause();
    }
    std::sort(costs.begin(), costs.end());
    return costs[costs.size() / 2];
}

constexpr uint64_t ALL_EVENTS = EVENTS * (WARM_UPS + TIMED);

/* Like the addresses of a few thousand live tasks, in no order. */
inline uint64_t task(uint64_t i)
{
    return 0x7f0000001000U + ((i * 0x9e3779b97f4a7c15U) >> 52 << 6);
}

} // namespace burst

#endif
