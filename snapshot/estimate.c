#include "snapshot/estimate.h"

#include "snapshot/snapshot.h"

#define WORST_ERROR 0.25

struct estimate estimate_exact(double value)
{
    return (struct estimate){value, value, value, false};
}

struct estimate estimate_between(double low, double high)
{
    struct estimate estimate = {UNKNOWN, low, high, true};
    /* The harmonic mean is off from either bound by (high - low) / (high + low). */
    if (low >= 0 && high >= low && high - low <= WORST_ERROR * (high + low))
        estimate.value = high > low ? 2 * low * high / (low + high) : low;
    return estimate;
}

struct estimate estimate_add(struct estimate a, struct estimate b)
{
    if (a.low < 0 || b.low < 0)
        return a.low < 0 ? b : a;
    struct estimate sum =
        estimate_between(a.low + b.low, a.high < 0 || b.high < 0 ? UNKNOWN : a.high + b.high);
    if (a.value >= 0 && b.value >= 0)
        sum.value = a.value + b.value;
    sum.sampled = a.sampled || b.sampled;
    return sum;
}

static double times(double value, double factor)
{
    return value < 0 || factor < 0 ? UNKNOWN : value * factor;
}

struct estimate estimate_times(struct estimate estimate, double factor)
{
    return (struct estimate){times(estimate.value, factor), times(estimate.low, factor),
                             times(estimate.high, factor), estimate.sampled};
}

double estimate_shown(struct estimate estimate)
{
    if (estimate.value >= 0)
        return estimate.value;
    return estimate.low > 0 ? estimate.low : UNKNOWN;
}

enum accuracy estimate_accuracy(struct estimate estimate)
{
    if (!estimate.sampled)
        return ACCURACY_EXACT;
    return estimate.value >= 0 ? ACCURACY_ESTIMATED : ACCURACY_AT_LEAST;
}
