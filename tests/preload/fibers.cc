/* With "context", two bare Boost contexts, one of which is destroyed unfinished. Otherwise twenty
 * Boost fibers, shared by two threads: each yields, sleeps and waits at a barrier. */
#include <boost/context/fiber.hpp>
#include <boost/fiber/algo/shared_work.hpp>
#include <boost/fiber/barrier.hpp>
#include <boost/fiber/operations.hpp>
#include <cstdio>
#include <thread>

static void run_contexts()
{
    int steps = 0;
    auto count = [&steps](boost::context::fiber &&caller) {
        for (int i = 0; i < 3; i++, steps++)
            caller = std::move(caller).resume();
        return std::move(caller);
    };
    for (boost::context::fiber whole{count}; whole;)
        whole = std::move(whole).resume();
    boost::context::fiber{count}.resume();
    std::printf("%d\n", steps);
}

static std::atomic<int> finished;

extern "C" void fiber_body(boost::fibers::barrier *everyone)
{
    boost::this_fiber::yield();
    boost::this_fiber::sleep_for(std::chrono::milliseconds(1));
    everyone->wait();
    finished++;
}

static void run_fibers()
{
    boost::fibers::barrier everyone(20), threads(2);
    auto share = [] {
        boost::fibers::use_scheduling_algorithm<boost::fibers::algo::shared_work>();
    };
    std::thread other([&] {
        share();
        threads.wait();
    });
    share();
    boost::fibers::fiber fibers[20];
    fibers[0] = boost::fibers::fiber([&] { fiber_body(&everyone); });
    for (int i = 1; i < 20; i++)
        fibers[i] = boost::fibers::fiber(fiber_body, &everyone);
    for (auto &fiber : fibers)
        fiber.join();
    threads.wait();
    other.join();
    std::printf("%d\n", finished.load());
}

int main(int count, char **)
{
    count > 1 ? run_contexts() : run_fibers();
}
