#include "base/units.h"

#include "base/clock.h"
#include "base/memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const struct unit_text unknown = {"-"};

/* What printf makes of "%.*f%s". A table of a thousand rows holds ten
 * thousand numbers, and printf would take most of the time that it is written in. */
static struct unit_text fixed(long double value, int decimals, const char *unit)
{
    static const int scales[] = {1, 10, 100};
    /* A long double holds any count, or a double times 100, without rounding. */
    long long rest = llrintl(value * scales[decimals]);
    char digits[sizeof(struct unit_text)];
    char *first = digits + sizeof digits;
    for (int place = 0; rest || place <= decimals; place++, rest /= 10) {
        if (place && place == decimals)
            *--first = '.';
        *--first = (char)('0' + rest % 10);
    }
    struct unit_text result;
    memcpy(mempcpy(result.text, first, (size_t)(digits + sizeof digits - first)), unit,
           strlen(unit) + 1);
    return result;
}

/* Three significant digits of `value`, in the first of the units, each a thousand times the one
 * before, in which it rounds to less than 1000. */
static struct unit_text scaled(double value, const char *const *units, size_t unit_count)
{
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < unit_count; unit++)
        value /= 1000;
    int decimals = (value < 99.95) + (value < 9.995);
    return fixed(MIN(value, 999.0), decimals, units[unit]);
}

static struct unit_text pair(int64_t amount, int64_t per_major, char major, char minor)
{
    struct unit_text result;
    snprintf(result.text, sizeof result.text, "%d%c%02d%c", (int)(amount / per_major % 100), major,
             (int)(amount % per_major % 100), minor);
    return result;
}

struct unit_text units_duration(int64_t ns, bool ascii)
{
    if (ns < 0)
        return unknown;
    if (ns < 1000)
        return fixed((double)ns, 0, "ns");
    if (ns < 59950 * NS_PER_MS) {
        const char *const units[] = {ascii ? "us" : "µs", "ms", "s"};
        return scaled((double)ns / 1000, units, COUNT_OF(units));
    }
    int64_t seconds = (ns / (NS_PER_S / 2) + 1) / 2;
    if (seconds < 3600)
        return pair(seconds, 60, 'm', 's');
    if (seconds / 3600 < 100)
        return pair(seconds / 60, 60, 'h', 'm');
    int64_t days = MIN(seconds / 86400, 99999);
    return fixed((double)days, 0, "d");
}

static struct unit_text thousands(double value)
{
    static const char *const units[] = {"k", "M", "G", "T", "P", "E"};
    return scaled(value / 1000, units, COUNT_OF(units));
}

struct unit_text units_exact(int64_t count)
{
    return count < 0 ? unknown : fixed((long double)count, 0, "");
}

struct unit_text units_count(int64_t count)
{
    return count >= 10000 ? thousands((double)count) : units_exact(count);
}

struct unit_text units_rate(double per_second)
{
    if (!(per_second >= 0))
        return unknown;
    if (per_second == 0)
        return (struct unit_text){"0"};
    if (per_second < 0.005)
        return (struct unit_text){"<0.01"};
    if (per_second >= 999.5)
        return thousands(per_second);
    return fixed(per_second, (per_second < 99.95) + (per_second < 0.995), "");
}

struct unit_text units_percent(double share)
{
    if (!(share >= 0))
        return unknown;
    if (share == 0)
        return (struct unit_text){"0%"};
    if (share < 0.0005)
        return (struct unit_text){"<0.1%"};
    double percent = MIN(share * 100, 1e12);
    return fixed(percent, percent < 99.95, "%");
}

/* Reads a plain decimal, which rules out the signs, exponents, hex and "nan" that strtod takes.
 * Returns what follows it, less spaces, or NULL. */
static const char *read_decimal(const char *text, double *value)
{
    text += strspn(text, " \t");
    size_t length = strspn(text, "0123456789.");
    char *end = NULL;
    *value = strtod(text, &end);
    return length && end == text + length ? end + strspn(end, " \t") : NULL;
}

bool units_parse_duration(const char *text, int64_t *ns, struct error *error)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {
        {"", 1e9},  {"ns", 1},    {"us", 1e3}, {"µs", 1e3},   {"μs", 1e3},   {"ms", 1e6},
        {"s", 1e9}, {"sec", 1e9}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9},
    };
    double value = 0;
    const char *unit = read_decimal(text, &value);
    for (size_t i = 0; unit && i < COUNT_OF(units); i++) {
        if (strcasecmp(unit, units[i].name) != 0)
            continue;
        if (value * units[i].ns > 3650 * 86400e9)
            return error_usage(error, "the time '%.40s' is too long: the limit is ten years", text);
        *ns = llround(value * units[i].ns);
        return true;
    }
    return error_usage(error, "'%.40s' is not a time: write it like 500ms, 2s, 1.5m or 1h", text);
}

bool units_parse_percent(const char *text, double *share, struct error *error)
{
    double value = 0;
    const char *unit = read_decimal(text, &value);
    if (!unit || (*unit && strcmp(unit, "%") != 0) || value > 1e9)
        return error_usage(error, "'%.40s' is not a percentage: write it like 10 or 2.5%%", text);
    *share = value / 100;
    return true;
}
