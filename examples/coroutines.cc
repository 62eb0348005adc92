/* C++20 coroutines on a few threads, counting the ways to place 11 queens. A coroutine is a task,
 * and each resumption is a poll. The lines that name bobbin are all the instrumentation. */
#include <bobbin/bobbin.hpp>

#include <atomic>
#include <condition_variable>
#include <coroutine>
#include <deque>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

#include "example.h"

namespace
{

/* The executor */

struct Promise;

struct Task : std::coroutine_handle<Promise> {
    using promise_type = Promise;
};

struct Promise {
    uint64_t id = bobbin_task_id();
    Promise *parent = nullptr;
    std::atomic<int> holds = 1; /* unfinished children, and one until it waits for them */
    bobbin_outcome outcome = BOBBIN_DONE;

    Task get_return_object()
    {
        return {Task::from_promise(*this)};
    }
    std::suspend_always initial_suspend()
    {
        return {};
    }
    std::suspend_always final_suspend() noexcept
    {
        outcome = BOBBIN_DONE;
        return {};
    }
    void return_void()
    {
    }
    void unhandled_exception()
    {
        std::terminate();
    }
};

/* An awaiter only says why the task stops. Its worker acts on that once the poll has ended. */
struct Suspend : std::suspend_always {
    bobbin_outcome outcome;
    void await_suspend(std::coroutine_handle<Promise> handle) const
    {
        handle.promise().outcome = outcome;
    }
};
constexpr Suspend yield = {{}, BOBBIN_YIELDED}, children = {{}, BOBBIN_BLOCKED};

class Executor
{
  public:
    std::atomic<unsigned long> tasks = 0, polls = 0;

    void spawn(Task task, bobbin_str site)
    {
        task.promise().parent = running;
        if (running)
            running->holds++;
        tasks++;
        bobbin_task_spawn(task.promise().id, site);
        push(&task.promise());
    }

    /* A null task sends one worker home. */
    void push(Promise *task)
    {
        std::lock_guard guard(lock);
        queue.push_back(task);
        has_work.notify_one();
    }

    void work(uint32_t index)
    {
        bobbin_worker(BOBBIN_STR("executor"), index);
        for (size_t depth; (running = pop(depth)); polls++)
            resume(*running, depth);
    }

  private:
    static inline thread_local Promise *running;
    std::mutex lock;
    std::condition_variable has_work;
    std::deque<Promise *> queue;

    Promise *pop(size_t &depth)
    {
        std::unique_lock guard(lock);
        while (queue.empty()) {
            bobbin::scoped_park park(BOBBIN_PARK_IDLE, 0);
            has_work.wait(guard);
        }
        Promise *task = queue.front();
        queue.pop_front();
        depth = queue.size();
        return task;
    }

    void release(Promise &task)
    {
        if (--task.holds > 0)
            return;
        task.holds = 1;
        bobbin_wake(task.id);
        push(&task);
    }

    void resume(Promise &task, size_t depth)
    {
        bobbin::scoped_poll poll(task.id, depth);
        Task::from_promise(task).resume();
        if (task.outcome == BOBBIN_DONE) {
            if (task.parent)
                release(*task.parent);
            Task::from_promise(task).destroy();
            return;
        }
        poll.end(task.outcome);
        task.outcome == BOBBIN_YIELDED ? push(&task) : release(task);
    }
};

Executor executor;

/* The work */

constexpr unsigned QUEENS = 11, SOLUTIONS = 2680, PUZZLES = 50, FULL_ROW = (1U << QUEENS) - 1;

/* The squares of the next row that the queens so far attack. */
struct Board {
    unsigned columns, left, right;

    unsigned free() const
    {
        return FULL_ROW & ~(columns | left | right);
    }
    Board with_first_of(unsigned squares) const
    {
        unsigned queen = squares & -squares;
        return {columns | queen, (left | queen) << 1, (right | queen) >> 1};
    }
};

unsigned count_ways(Board board)
{
    unsigned ways = board.columns == FULL_ROW;
    for (unsigned squares = board.free(); squares; squares &= squares - 1)
        ways += count_ways(board.with_first_of(squares));
    return ways;
}

Task search(Board board, std::atomic<unsigned> &ways)
{
    bobbin::scoped_span span(BOBBIN_STR("search"));
    for (unsigned squares = board.free(); squares; squares &= squares - 1) {
        ways += count_ways(board.with_first_of(squares));
        co_await yield;
    }
}

Task solve(std::promise<unsigned> answer)
{
    std::atomic<unsigned> ways = 0;
    for (unsigned squares = FULL_ROW; squares; squares &= squares - 1)
        executor.spawn(search(Board{}.with_first_of(squares), ways), BOBBIN_STR("search"));
    co_await children;
    answer.set_value(ways);
}

} // namespace

int main(int argc, char **argv)
{
    example example = example_start(argc, argv);
    std::vector<std::thread> threads;
    threads.reserve(example.threads);
    for (uint32_t i = 0; i < example.threads; i++)
        threads.emplace_back(&Executor::work, &executor, i);
    for (unsigned i = 0; i < PUZZLES * example.scale; i++) {
        std::promise<unsigned> answer;
        std::future<unsigned> ways = answer.get_future();
        executor.spawn(solve(std::move(answer)), BOBBIN_STR("solve"));
        if (ways.get() != SOLUTIONS)
            example_fail("the search miscounted");
    }
    for (size_t i = 0; i < threads.size(); i++)
        executor.push(nullptr);
    for (std::thread &thread : threads)
        thread.join();
    printf("Found the %u ways to place %u queens, %u times over\n", SOLUTIONS, QUEENS,
           PUZZLES * example.scale);
    return example_finish(executor.tasks, executor.polls);
}
