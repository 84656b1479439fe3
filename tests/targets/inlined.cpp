/* Inlined methods, one of which exceptions leave. */
#include "target.h"

#include <stdexcept>

static volatile int rounds = 10;

PROBED static void check(int number)
{
    if (number % 2)
        throw std::runtime_error("odd");
}

namespace shop
{
namespace
{
struct Cart {
    __attribute__((always_inline)) void total(int number)
    {
        usleep(1000);
        check(number);
    }
};
} // namespace

/* Half of its calls go through a pointer. */
__attribute__((always_inline)) inline void weigh()
{
    KEEP(getppid());
}
} // namespace shop

static void (*volatile pointer)() = shop::weigh;

/* More copies in one function than one probe can serve. */
template <int N> __attribute__((always_inline)) static inline void stage()
{
    KEEP(getppid());
}

template <int... N> __attribute__((always_inline)) static inline void run_stages()
{
    using each = int[];
    (void)each{(stage<N>(), 0)...};
}

PROBED static void catcher(int number)
{
    try {
        shop::Cart().total(number);
    } catch (const std::exception &) {
        usleep(1000);
    }
    shop::weigh();
    pointer();
    run_stages<0, 1, 2, 3, 4, 5, 6, 7, 8, 9>();
    KEEP(getppid());
}

int main()
{
    while (target_next())
        for (int i = 0; i < rounds; i++)
            catcher(i);
    return 0;
}
