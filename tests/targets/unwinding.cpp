// Exceptions pass through pass_on() and may_throw() in 5 of 10 calls. On "park", one call waits
// inside them for the next line, and then throws.
#include "target.h"

#include <stdexcept>

namespace shop
{
static int destroyed;

struct Guard {
    ~Guard()
    {
        destroyed++;
    }
};

PROBED int may_throw(int number, bool park)
{
    if (park)
        target_next();
    if (number % 2)
        throw std::runtime_error("odd");
    return number * 3;
}

PROBED int pass_on(int number, bool park)
{
    Guard guard;
    return may_throw(number, park) + 1;
}

PROBED int catch_it(int number, bool park)
{
    try {
        return pass_on(number, park);
    } catch (const std::runtime_error &) {
        return -1;
    }
}
} // namespace shop

int main()
{
    while (const char *line = target_next()) {
        bool park = target_asks(line, "park");
        int caught = 0;

        shop::destroyed = 0;
        for (int number = 0; number < 10; number++)
            caught += shop::catch_it(number, park && number == 9) < 0;
        target_tell("caught", caught);
        target_tell("destroyed", shop::destroyed);
    }
}
