/* Clocks, and times of day as text. All times are nanoseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

/* The clock that the kernel programs read too. */
int64_t clock_monotonic_ns(void);
/* Since 1970, UTC. */
int64_t clock_wall_ns(void);

struct clock_text {
    char text[40];
};

/* "2026-12-25T10:00:00.123Z", with `decimals` (0 to 9) digits after the second. */
struct clock_text clock_format_iso(int64_t wall_ns, int decimals);
/* "10:00:00.123" in the local time zone. */
struct clock_text clock_format_time_of_day(int64_t wall_ns, int decimals);
/* Reads an RFC 3339 time between 1970 and 2262. */
bool clock_parse_iso(const char *text, int64_t *wall_ns);
