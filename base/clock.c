#include "base/clock.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int64_t clock_monotonic_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_wall_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

/* By hand, since the call log formats hundreds of thousands of times a second. */
static char *put_digits(char *out, char before, int64_t value, int width)
{
    if (before)
        *out++ = before;
    for (int i = width - 1; i >= 0; i--, value /= 10)
        out[i] = (char)('0' + value % 10);
    return out + width;
}

static char *put_time(char *out, char before, const struct tm *time, int64_t wall_ns, int decimals)
{
    out = put_digits(out, before, time->tm_hour, 2);
    out = put_digits(out, ':', time->tm_min, 2);
    out = put_digits(out, ':', time->tm_sec, 2);
    if (decimals <= 0 || decimals > 9)
        return out;
    int64_t fraction = wall_ns % NS_PER_S;
    for (int i = decimals; i < 9; i++)
        fraction /= 10;
    return put_digits(out, '.', fraction, decimals);
}

struct clock_text clock_format_iso(int64_t wall_ns, int decimals)
{
    struct clock_text result = {{0}};
    wall_ns = wall_ns < 0 ? 0 : wall_ns;
    time_t seconds = wall_ns / NS_PER_S;
    struct tm time;
    gmtime_r(&seconds, &time);
    char *out = put_digits(result.text, 0, time.tm_year + 1900, 4);
    out = put_digits(out, '-', time.tm_mon + 1, 2);
    out = put_digits(out, '-', time.tm_mday, 2);
    *put_time(out, 'T', &time, wall_ns, decimals) = 'Z';
    return result;
}

struct clock_text clock_format_time_of_day(int64_t wall_ns, int decimals)
{
    if (wall_ns < 0)
        return (struct clock_text){"-"};
    struct clock_text result = {{0}};
    time_t seconds = wall_ns / NS_PER_S;
    struct tm time;
    localtime_r(&seconds, &time);
    put_time(result.text, 0, &time, wall_ns, decimals);
    return result;
}

bool clock_parse_iso(const char *text, int64_t *wall_ns)
{
    struct tm time = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &time);
    if (!rest || !*rest || !strchr("Tt ", *rest))
        return false;
    rest = strptime(rest + 1, "%H:%M:%S", &time);
    if (!rest)
        return false;
    int64_t fraction_ns = 0;
    if (*rest == '.') {
        if (!isdigit((unsigned char)*++rest))
            return false;
        for (int64_t weight = NS_PER_S / 10; isdigit((unsigned char)*rest); weight /= 10)
            fraction_ns += (*rest++ - '0') * weight;
    }
    struct tm zone = {0};
    rest = *rest == 'z' ? rest + 1 : strptime(rest, "%z", &zone);
    if (!rest || *rest)
        return false;
    int day = time.tm_mday;
    int64_t seconds = timegm(&time) - zone.tm_gmtoff;
    if (time.tm_mday != day || seconds < 0 || seconds >= INT64_MAX / NS_PER_S)
        return false;
    *wall_ns = seconds * NS_PER_S + fraction_ns;
    return true;
}
