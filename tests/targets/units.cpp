/*
 * Three compilation units from one file, built with -DUNIT=1, 2 and 3. All of them declare
 * shop::Till::ring, and two hold inlined copies of it. A step calls it 30 times, 20 of them
 * inlined.
 */
#include "target.h"

namespace shop
{
struct Till {
    volatile long total;

    __attribute__((always_inline)) void ring(long price)
    {
        total = total + price;
    }
};

void sell(Till *till);
void refund(Till *till);

#if UNIT == 1
PROBED void sell(Till *till)
{
    till->ring(7);
    KEEP(till);
}
#elif UNIT == 2
/* A name this short is spelled out in its entry. */
INLINED void tax(Till *till)
{
    till->total = till->total / 2;
}

PROBED void refund(Till *till)
{
    till->ring(-3);
    tax(till);
    KEEP(till);
}

void (Till::*volatile ring_pointer)(long) = &Till::ring;
#else
extern void (Till::*volatile ring_pointer)(long);
#endif
} // namespace shop

#if UNIT == 3
int main()
{
    shop::Till till = {0};
    while (target_next()) {
        for (int i = 0; i < 10; i++) {
            shop::sell(&till);
            shop::refund(&till);
            (till.*shop::ring_pointer)(1);
        }
    }
    return 0;
}
#endif
