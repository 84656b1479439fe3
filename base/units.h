/* Quantities as people read and type them. Text is returned by value and needs no freeing. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct unit_text {
    char text[24];
};

/* Three significant digits: "612ns", "2.10µs" ("2.10us" if `ascii`), "13.1ms", "4.20s", "2m05s",
 * "1h12m". At most 6 columns. A negative value is unknown and gives "-". */
struct unit_text units_duration(int64_t ns, bool ascii);
/* "41", "9999", "14.3k", "1.92M". At most 5 columns. Negative gives "-". */
struct unit_text units_count(int64_t count);
/* All of its digits. Negative gives "-". */
struct unit_text units_exact(int64_t count);
/* "0", "0.25", "1.0", "612", "14.3k". At most 5 columns. Negative or NaN gives "-". */
struct unit_text units_rate(double per_second);
/* 0.013 gives "1.3%". Negative or NaN gives "-". */
struct unit_text units_percent(double share);

/* "500ms", "2s", "1.5m", "1h", "20us", "100ns"; a bare number is seconds. Zero is allowed. */
bool units_parse_duration(const char *text, int64_t *ns, struct error *error);
/* "10" and "10%" both give 0.1. */
bool units_parse_percent(const char *text, double *share, struct error *error);
