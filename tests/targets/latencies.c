/* 500 calls of request(): most take 0.3 to 0.7 ms and one in 25 about 5 ms. It tells each time. */
#include "target.h"

#include <sys/prctl.h>

PROBED void request(int64_t ns, struct bounds *bounds)
{
    bounds->inside_ns = target_spin(ns);
}

int main(void)
{
    prctl(PR_SET_NAME, "requests");
    while (target_next()) {
        for (int call = 0; call < 500; call++) {
            int64_t ns = call % 25 ? 300000 + call * 800 : 5 * MS + call * 2000;
            struct bounds bounds = {0};
            char name[16];

            TIMED(bounds.outside_ns, request(ns, &bounds));
            snprintf(name, sizeof name, "%d", call);
            target_tell_bounds(name, bounds);
        }
    }
    return 0;
}
