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
} // namespace shop

PROBED static void catcher(int number)
{
    try {
        shop::Cart().total(number);
    } catch (const std::exception &) {
        usleep(1000);
    }
    KEEP(getppid());
}

int main()
{
    while (target_next())
        for (int i = 0; i < rounds; i++)
            catcher(i);
    return 0;
}
