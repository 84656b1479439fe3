/* Each step makes 1,000 requests, a millisecond apart. One in 250 calls match() 200,000 times, and
 * takes a fraction of a millisecond; the others call it 5 times. */
#include "target.h"

static int64_t calls;

PROBED int match(int value)
{
    calls++;
    return value * 3 > 7;
}

PROBED int request(int count)
{
    int sum = 0;

    while (count--)
        sum += match(count);
    return sum;
}

int main(void)
{
    while (target_next()) {
        for (int i = 1; i <= 1000; i++) {
            KEEP(request(i % 250 ? 5 : 200000));
            target_sleep(MS);
        }
        target_tell("calls", calls);
    }
    return 0;
}
