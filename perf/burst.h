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
constexpr int ROUNDS = WARM_UPS + TIMED;

/* The timings of one kind of burst. */
class Series
{
  public:
    /* step(i) makes two events. */
    template <class Step> void run(Step &&step, clockid_t clock = CLOCK_MONOTONIC)
    {
        int64_t start_ns = bb_clock_ns(clock);
        for (uint64_t i = 0; i < EVENTS / 2; i++)
            step(i);
        costs.push_back(static_cast<double>(bb_clock_ns(clock) - start_ns) / EVENTS);
    }

    /* Of the median burst, once all ROUNDS have run. */
    double ns_per_event()
    {
        std::sort(costs.begin() + WARM_UPS, costs.end());
        return costs[WARM_UPS + TIMED / 2];
    }

  private:
    std::vector<double> costs;
};

template <class Step, class Pause> double ns_per_event(Step &&step, Pause &&pause)
{
    Series series;
    for (int round = 0; round < ROUNDS; round++) {
        series.run(step);
        pause();
    }
    return series.ns_per_event();
}

constexpr uint64_t ALL_EVENTS = EVENTS * ROUNDS;

/* Like the addresses of a few thousand live tasks, in no order. */
inline uint64_t task(uint64_t i)
{
    return 0x7f0000001000U + ((i * 0x9e3779b97f4a7c15U) >> 52 << 6);
}

} // namespace burst

#endif
