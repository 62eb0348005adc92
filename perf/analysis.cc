/* `bobbin stats` as a user runs it, on 10 and 100 million events: its rate, and its memory. */
#include <unistd.h>

#include <random>

#include "trace_writer.h"

namespace
{

constexpr uint64_t SMALL = 10'000'000;
constexpr uint64_t LARGE = 100'000'000;
constexpr unsigned WORKERS = 8;

/* Writes a trace, and keeps the figures that its summary must give. */
class Schedule : bench::TraceWriter
{
  public:
    uint64_t events = 0;
    uint64_t polls = 0;
    int64_t poll_ns = 0;

    explicit Schedule(const std::string &path) : TraceWriter(path, WORKERS)
    {
        for (unsigned i = 0; i < WORKERS; i++)
            emit(i, BOBBIN_KIND_WORKER, name("pool"), i);
    }

    /* A thousand live tasks from 32 sites, which block, wake one another, open spans and end, on
     * workers that overlap and sometimes park. */
    void pool(uint64_t event_count)
    {
        std::vector<bobbin_str> sites(32);
        for (size_t i = 0; i < sites.size(); i++)
            sites[i] = name("src/service.c:" + std::to_string(100 + 17 * i));
        std::vector<uint64_t> waiting;
        std::vector<uint64_t> ready(16, 0);
        uint64_t next_task = 1;
        uint64_t running[WORKERS] = {};
        int64_t started_ns[WORKERS] = {};
        bool parked[WORKERS] = {};
        for (size_t turn = 0; events < event_count; turn++) {
            unsigned worker = random() % WORKERS;
            unsigned chance = random() % 16;
            if (running[worker]) {
                if (chance % 4 == 0) {
                    emit(worker, BOBBIN_KIND_SPAN_BEGIN, sites[chance]);
                    emit(worker, BOBBIN_KIND_SPAN_END);
                }
                end_poll(worker, started_ns[worker], chance == 1 ? BOBBIN_DONE : BOBBIN_BLOCKED);
                if (chance != 1)
                    waiting.push_back(running[worker]);
                running[worker] = 0;
            } else if (parked[worker] || chance < 2) {
                emit(worker, parked[worker] ? BOBBIN_KIND_UNPARK : BOBBIN_KIND_PARK);
                parked[worker] = !parked[worker];
            } else {
                uint64_t &slot = ready[turn % ready.size()];
                if ((running[worker] = slot) != 0)
                    started_ns[worker] = emit(worker, BOBBIN_KIND_POLL_START, slot, chance);
                if (waiting.size() < 1000) {
                    slot = next_task++;
                    emit(worker, BOBBIN_KIND_TASK_SPAWN, slot, sites[random() % sites.size()]);
                } else {
                    std::swap(waiting[random() % waiting.size()], waiting.back());
                    slot = waiting.back();
                    waiting.pop_back();
                    emit(worker, BOBBIN_KIND_WAKE, slot);
                }
            }
        }
        for (unsigned i = 0; i < WORKERS; i++)
            if (running[i])
                end_poll(i, started_ns[i], BOBBIN_DONE);
        finish();
    }

    /* One task, which is woken and polled for ever. */
    void one_task(uint64_t event_count)
    {
        emit(0, BOBBIN_KIND_TASK_SPAWN, 1, name("event_loop"));
        while (events < event_count) {
            unsigned worker = random() % WORKERS;
            end_poll(worker, emit(worker, BOBBIN_KIND_POLL_START, 1), BOBBIN_BLOCKED);
            emit(random() % WORKERS, BOBBIN_KIND_WAKE, 1);
        }
        finish();
    }

  private:
    int64_t now_ns = 0;
    std::mt19937_64 random{1};

    /* Gives the event's time. Its optional fields are absent. */
    int64_t emit(unsigned worker, bobbin_kind kind, uint64_t first = 0, uint64_t second = 0)
    {
        now_ns += 20 + static_cast<int64_t>(random() % 256);
        put(now_ns, worker, kind, first, second);
        events++;
        return now_ns;
    }

    void end_poll(unsigned worker, int64_t start_ns, bobbin_outcome outcome)
    {
        poll_ns += emit(worker, BOBBIN_KIND_POLL_END, outcome) - start_ns;
        polls++;
    }
};

struct Cost {
    double million_per_second;
    double peak_mib;
};

Cost summarise(void (Schedule::*shape)(uint64_t), uint64_t event_count)
{
    Schedule schedule("trace.bobbin");
    (schedule.*shape)(event_count);
    bench::Child child = bench::run({bench::command(), "stats", "--json", "trace.bobbin"});
    unlink("trace.bobbin");
    for (const std::string &expected :
         {"{\"events\":" + std::to_string(schedule.events) + ",",
          "\"polls\":{\"count\":" + std::to_string(schedule.polls) +
              ",\"total_ns\":" + std::to_string(schedule.poll_ns) + ","})
        bench::check(child.output.find(expected) != std::string::npos, "stats did not give %s",
                     expected.c_str());
    return {static_cast<double>(schedule.events) / child.seconds / 1e6, child.peak_mib};
}

void measure(const std::string &rows, void (Schedule::*shape)(uint64_t))
{
    for (uint64_t event_count : {SMALL, LARGE}) {
        Cost cost = summarise(shape, event_count);
        std::string row = rows + (event_count == SMALL ? "_10M" : "_100M");
        bench::report(row.c_str(), cost.million_per_second);
        bench::report((row + "_memory").c_str(), cost.peak_mib);
    }
}

} // namespace

#define ROWS(rows)                                                                              \
    {rows "_10M", "M events/s", {bench::at_least(20)}},                                         \
        {rows "_100M", "M events/s", {bench::at_least(20), bench::at_least(0.8, rows "_10M")}}, \
        {rows "_10M_memory", "MiB"},                                                            \
    {                                                                                           \
        rows "_100M_memory", "MiB",                                                             \
        {                                                                                       \
            bench::at_most(1.25, rows "_10M_memory")                                            \
        }                                                                                       \
    }

BENCH_REPEATED(stats_pool, 3, ROWS("stats/pool"))
{
    measure("stats/pool", &Schedule::pool);
}

BENCH_REPEATED(stats_one_task, 3, ROWS("stats/one_task"))
{
    measure("stats/one_task", &Schedule::one_task);
}
