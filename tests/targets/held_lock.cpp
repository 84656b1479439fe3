// "hold N": an indexer holds the cache's lock for N ms, while readers queue for it: three, or as
// many as the first argument says.
#include "target.h"

#include <atomic>
#include <mutex>
#include <sys/prctl.h>
#include <thread>
#include <vector>

std::mutex cache_lock;
static std::atomic<bool> is_held;

// It ends in a tail jump to the unlocking, so by then it is no longer on the stack.
PROBED void rebuild_index(int64_t ns)
{
    std::lock_guard<std::mutex> guard(cache_lock);
    is_held = true;
    KEEP(target_spin(ns));
}

PROBED void read_cache()
{
    std::lock_guard<std::mutex> guard(cache_lock);
    KEEP(0);
}

PROBED void serve()
{
    read_cache();
    KEEP(0);
}

int main(int argc, char **argv)
{
    while (const char *line = target_next()) {
        is_held = false;
        std::vector<std::thread> threads;
        threads.emplace_back([line] {
            prctl(PR_SET_NAME, "indexer");
            rebuild_index(target_number(line) * MS);
        });
        while (!is_held)
            target_sleep(MS / 10);
        for (int i = 0; i < (argc > 1 ? strtol(argv[1], nullptr, 10) : 3); i++)
            threads.emplace_back(serve);
        for (std::thread &thread : threads)
            thread.join();
    }
}
