/*
 * fan_out() can jump to more functions than a plan follows, and each of those jumps to a last one
 * that sleeps. A step calls each of them once, directly.
 */
#include "target.h"

#define EIGHT(each, n) \
    each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7)
#define ALL(each) EIGHT(each, 1) EIGHT(each, 2) EIGHT(each, 3)

static struct bounds bounds;

#define DEFINE(n)                             \
    PROBED void last_##n(void)                \
    {                                         \
        bounds.inside_ns += target_sleep(MS); \
    }                                         \
    PROBED void branch_##n(void)              \
    {                                         \
        last_##n();                           \
    }
ALL(DEFINE)

#define CHOOSE(n)     \
    case n:           \
        branch_##n(); \
        break;

PROBED void fan_out(long which)
{
    switch (which) {
        ALL(CHOOSE)
    default:
        break;
    }
}

#define CALL(n) branch_##n();

int main(void)
{
    while (target_next()) {
        TIMED(bounds.outside_ns, ALL(CALL));
        target_tell_bounds("branches", bounds);
    }
    return 0;
}
