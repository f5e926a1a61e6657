// Prints the milliseconds that each of its functions took, as JSON.
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <stdexcept>
#include <thread>

#ifdef __clang__
#define OWN_FRAME [[gnu::noinline]]
#else
#define OWN_FRAME [[gnu::noipa]]
#endif

namespace shop
{

using Clock = std::chrono::steady_clock;

double ms_since(Clock::time_point start)
{
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

template <typename T> class Store
{
    volatile T sum = 0;

  public:
    OWN_FRAME double hot()
    {
        auto start = Clock::now();
        while (ms_since(start) < 500)
            for (int i = 0; i < 10000; i++)
                sum = sum + i;
        return ms_since(start);
    }
};

OWN_FRAME void refuse()
{
    throw std::runtime_error("refused");
}

// Nearly all of its time has an exception in flight.
OWN_FRAME double retry()
{
    auto start = Clock::now();
    while (ms_since(start) < 500) {
        try {
            refuse();
        } catch (const std::runtime_error &) {
            continue;
        }
    }
    return ms_since(start);
}

std::mutex mutex;
std::condition_variable finished;

OWN_FRAME double wait(std::unique_lock<std::mutex> lock, const bool &is_done)
{
    auto start = Clock::now();
    finished.wait(lock, [&] { return is_done; });
    return ms_since(start);
}

} // namespace shop

int main()
{
    double hot = 0, retry = 0;
    bool is_done = false;
    std::unique_lock<std::mutex> until_waiting(shop::mutex);
    std::thread worker([&] {
        std::lock_guard<std::mutex> lock(shop::mutex);
        hot = shop::Store<long>().hot();
        retry = shop::retry();
        is_done = true;
        shop::finished.notify_one();
    });
    double wait = shop::wait(std::move(until_waiting), is_done);
    worker.join();
    std::printf("{\"hot\": %f, \"retry\": %f, \"wait\": %f}\n", hot, retry, wait);
}
