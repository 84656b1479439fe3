/* A figure that sampling may have blurred: the bounds that hold, and a best value between them. */
#pragma once

#include "snapshot/accuracy.h"

/* As everywhere, negative is unknown. */
struct estimate {
    double value; /* unknown where the bounds are too far apart */
    double low, high;
    bool sampled; /* otherwise all three are the same, and exact */
};

struct estimate estimate_exact(double value);
/* Its value is the one with the least worst relative error, if that error is at most 25%. */
struct estimate estimate_between(double low, double high);
/* One that is wholly unknown counts for nothing. */
struct estimate estimate_add(struct estimate a, struct estimate b);
/* Unknown if `factor` is negative. */
struct estimate estimate_times(struct estimate estimate, double factor);

/* What to show: the value, or else the lower bound. A lower bound of 0 is shown as unknown. */
double estimate_shown(struct estimate estimate);
/* How to mark what is shown. */
enum accuracy estimate_accuracy(struct estimate estimate);
