/*
 * C++20 coroutines. Each line makes calls of one kind, and tells what they truly took:
 *
 *   lazy N, eager N, detached N   N calls that run for 4 ms, are suspended for 6 ms, and then run
 *                                 for 4 ms more on another thread. A lazy one is made 20 ms early
 *   quick N                       eager calls that end without ever being suspended
 *   nested N                      calls of outer(), each of which awaits two of lazy()
 *   drop N                        lazy calls that are destroyed while they are suspended
 *   unstarted N                   or before they have started
 *   race N                        calls that two threads pass back and forth as fast as they can
 *   hang N                        lazy calls that are never resumed
 */
#include "target.h"

#include <atomic>
#include <coroutine>
#include <thread>

struct Continue {
    bool await_ready() noexcept
    {
        return false;
    }
    template <class Promise>
    std::coroutine_handle<> await_suspend(std::coroutine_handle<Promise> ended) noexcept
    {
        return ended.promise().awaiter;
    }
    void await_resume() noexcept
    {
    }
};

template <class Start, class End> struct Task {
    struct promise_type {
        std::coroutine_handle<> awaiter = std::noop_coroutine();
        Task get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        Start initial_suspend()
        {
            return {};
        }
        End final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
        }
    };
    std::coroutine_handle<promise_type> handle;

    bool await_ready()
    {
        return false;
    }
    std::coroutine_handle<> await_suspend(std::coroutine_handle<> awaiter)
    {
        handle.promise().awaiter = awaiter;
        return handle;
    }
    void await_resume()
    {
        handle.destroy();
    }
};

using Lazy = Task<std::suspend_always, Continue>;
using Eager = Task<std::suspend_never, Continue>;
using Detached = Task<std::suspend_never, std::suspend_never>;

static std::atomic<void *> pending;
static int64_t total_ns, running_ns;

struct Wait {
    bool await_ready()
    {
        return false;
    }
    void await_suspend(std::coroutine_handle<> handle)
    {
        pending = handle.address();
    }
    void await_resume()
    {
    }
};

/* An allocator that leaves freed memory as it was, as jemalloc does. */
PROBED void operator delete(void *memory) noexcept
{
    KEEP(memory);
}

PROBED void operator delete(void *memory, size_t) noexcept
{
    KEEP(memory);
}

#define BODY                                   \
    int64_t began_ns = target_now_ns();        \
    TIMED(running_ns, target_sleep(pause_ns)); \
    if (pause_ns)                              \
        co_await Wait{};                       \
    TIMED(running_ns, target_sleep(pause_ns)); \
    total_ns += target_now_ns() - began_ns

PROBED Lazy lazy(int64_t pause_ns)
{
    BODY;
}

PROBED Eager eager(int64_t pause_ns)
{
    BODY;
}

PROBED Detached detached(int64_t pause_ns)
{
    BODY;
}

PROBED Lazy outer()
{
    co_await lazy(4 * MS);
    co_await lazy(4 * MS);
}

PROBED Detached racer(std::atomic<long> &left)
{
    for (int i = 0; i < 3; i++)
        co_await Wait{};
    left--;
}

static bool resume_pending()
{
    void *address = pending.exchange(nullptr);
    if (address)
        std::coroutine_handle<>::from_address(address).resume();
    return address;
}

static void finish()
{
    while (pending) {
        target_sleep(6 * MS);
        std::thread(resume_pending).join();
    }
}

static void race(long calls)
{
    std::atomic<long> left = calls;
    std::thread rival([&] {
        while (left)
            if (!resume_pending())
                std::this_thread::yield();
    });
    for (long before = calls; before; before--)
        for (racer(left); left == before;)
            resume_pending();
    rival.join();
}

static void call(const char *line)
{
    if (target_asks(line, "detached")) {
        detached(4 * MS);
        return finish();
    }
    std::coroutine_handle<> handle =
        target_asks(line, "eager")    ? std::coroutine_handle<>(eager(4 * MS).handle)
        : target_asks(line, "quick")  ? std::coroutine_handle<>(eager(0).handle)
        : target_asks(line, "nested") ? outer().handle
                                      : lazy(4 * MS).handle;
    if (target_asks(line, "lazy"))
        target_sleep(20 * MS);
    if (!target_asks(line, "eager") && !target_asks(line, "quick") &&
        !target_asks(line, "unstarted"))
        handle.resume();
    if (target_asks(line, "drop") || target_asks(line, "hang"))
        pending = nullptr;
    finish();
    if (!target_asks(line, "hang"))
        handle.destroy();
}

int main()
{
    for (const char *line = target_next(); line; line = target_next()) {
        total_ns = running_ns = 0;
        if (target_asks(line, "race"))
            race(target_number(line));
        else
            for (long i = target_number(line); i > 0; i--)
                call(line);
        target_tell("total_ns", total_ns);
        target_tell("running_ns", running_ns);
    }
}
