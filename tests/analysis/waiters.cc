/* Waits through the C++ library, in a member of a template and in a lambda. */
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace shop
{
template <class Goods> struct Counter {
    std::mutex mutex;
    std::condition_variable opened;

    void await_opening(std::chrono::milliseconds patience)
    {
        std::unique_lock<std::mutex> lock(mutex);
        opened.wait_for(lock, patience, [] { return false; });
    }
};
} // namespace shop

int main()
{
    std::thread sleeper([] { std::this_thread::sleep_for(std::chrono::milliseconds(1)); });
    shop::Counter<std::string>().await_opening(std::chrono::milliseconds(200));
    sleeper.join();
}
