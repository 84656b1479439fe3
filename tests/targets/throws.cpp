/* Throws exceptions of known types. */
#include "target.h"

#include <stdexcept>
#include <vector>

namespace shop
{
template <typename Item> struct SoldOut {
};
} // namespace shop

namespace
{
struct Private {
};
} // namespace

template <typename Action> static void repeat(int times, Action action)
{
    for (int i = 0; i < times; i++) {
        try {
            action();
        } catch (...) {
            continue;
        }
    }
}

PROBED void order()
{
    throw shop::SoldOut<int>();
}

int main()
{
    while (target_next()) {
        repeat(5, order);
        repeat(4, [] { KEEP(std::vector<int>().at(1)); });
        repeat(3, [] { throw 42; });
        repeat(2, [] { throw Private(); });
        repeat(1, [] {
            try {
                throw std::runtime_error("again");
            } catch (...) {
                throw;
            }
        });
    }
}
