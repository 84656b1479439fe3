/* The syntax of a PROBE. */
#include "collectors/symbols/probe.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

enum {
    MAX_PROBE_BYTES = 16384
};

static const char event_prefix[] = "usdt:";
static const char source_prefix[] = "event:";
static const char counter_prefix[] = "counter:";

static bool is_event(const char *text)
{
    return strncmp(text, event_prefix, strlen(event_prefix)) == 0 &&
           text[strlen(event_prefix)] != ':';
}

/* `event:main` is still a function, of a module that is called "event". */
bool probe_is_source_event(const char *text)
{
    if (strncmp(text, source_prefix, strlen(source_prefix)) != 0)
        return false;
    const char *rest = text + strlen(source_prefix);
    return !strstr(text, "::") && (!*rest || strpbrk(rest, ":.-*"));
}

/* `counter:main`, `counter:*` and `counter:usdt:a:b` are in a module that is called "counter". */
bool probe_is_counter(const char *text)
{
    if (strncmp(text, counter_prefix, strlen(counter_prefix)) != 0)
        return false;
    const char *rest = text + strlen(counter_prefix);
    bool is_source = isupper((unsigned char)*rest) && strpbrk(rest, ".-");
    return !strstr(text, "::") && !is_event(rest) && (strchr(rest, ':') || is_source);
}

/* The colon after MODULE: the first that stands alone, and outside the brackets of a name. */
static const char *find_separator(const char *text)
{
    bool is_path = text[0] == '/' || text[0] == '.';
    for (const char *at = text; *at; at++) {
        if (!is_path && strchr("<([{", *at))
            return NULL;
        if (at[0] == ':' && at[1] == ':')
            at++;
        else if (*at == ':')
            return at;
    }
    return NULL;
}

/* The star of Go's "(*Server).Serve" is no wildcard. */
static char *name_pattern(const char *name)
{
    char *pattern = xcalloc(2 * strlen(name) + 1, 1), *out = pattern;
    for (const char *at = name; *at; at++) {
        if (*at == '*' && at - name >= 2 && at[-2] == '.' && at[-1] == '(' && at[1] != ')')
            *out++ = '\\';
        *out++ = *at;
    }
    return pattern;
}

static bool parse_event(struct probe *probe, const char *event, struct error *error)
{
    const char *colon = strchr(event, ':');
    if (!event[0] || (colon && (!colon[1] || strchr(colon + 1, ':'))))
        return error_usage(error, "bad probe '%s': an event is usdt:PROVIDER:NAME", probe->text);
    probe->kind = PROBE_EVENT;
    probe->pattern = colon || strcmp(event, "*") == 0 ? xstrdup(event) : xprintf("*:%s", event);
    return true;
}

/* A provider alone stands for all of its events. */
static bool parse_source_event(struct probe *probe, const char *event, struct error *error)
{
    const char *colon = strchr(event, ':');
    if (!event[0] || (colon && !colon[1]))
        return error_usage(error, "bad probe '%s': a .NET event is event:PROVIDER:NAME",
                           probe->text);
    probe->kind = PROBE_SOURCE_EVENT;
    probe->pattern = colon ? xstrdup(event) : xprintf("%s:*", event);
    return true;
}

/* A source alone stands for all of its counters. */
static bool parse_counter(struct probe *probe, const char *counter, struct error *error)
{
    const char *colon = strchr(counter, ':');
    if (colon && !colon[1])
        return error_usage(error, "bad probe '%s': a counter is counter:SOURCE:NAME", probe->text);
    probe->kind = PROBE_COUNTER;
    probe->pattern = colon ? xstrdup(counter) : xprintf("%s:*", counter);
    return true;
}

static bool parse_address(struct probe *probe, const char *text, struct error *error)
{
    char *end = NULL;
    errno = 0;
    probe->kind = PROBE_ADDRESS;
    probe->address = strtoull(text, &end, 16);
    probe->pattern = xstrdup(text);
    if (*end || errno)
        return error_usage(error, "bad probe '%s': %s is not a hexadecimal address", probe->text,
                           text);
    return true;
}

/* Takes " in TABLE" off the end of the pattern. */
static void split_off_table(struct probe *probe)
{
    static const char separator[] = " in ";
    char *at = strstr(probe->pattern, separator);
    const char *table = at ? at + strlen(separator) : "";
    if (*table && !strpbrk(table, " :()<>")) {
        probe->table = xstrdup(table);
        *at = '\0';
    }
}

/* The colon before LINE, if the text is FILE:LINE. A source file's name has an extension. */
static const char *find_line(const char *text)
{
    const char *colon = strrchr(text, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return NULL;
    const char *name = colon;
    while (name > text && !strchr(":/", name[-1]))
        name--;
    return memchr(name, '.', (size_t)(colon - name)) ? colon : NULL;
}

bool probe_is_line(const char *text)
{
    return find_line(text) != NULL;
}

static bool parse_line(struct probe *probe, const char *text, struct error *error)
{
    const char *colon = find_line(text);
    long line = strtol(colon + 1, NULL, 10);
    if (line < 1 || line > INT32_MAX)
        return error_usage(error, "bad probe '%s': there is no line %s", probe->text, colon + 1);
    if (strpbrk(text, "*?"))
        return error_usage(error, "bad probe '%s': FILE:LINE takes no wildcards", probe->text);
    probe->kind = PROBE_LINE;
    probe->line = (int)line;
    probe->pattern = xprintf("%.*s:%ld", (int)(colon - text), text, line);
    return true;
}

static bool parse(struct probe *probe, struct error *error)
{
    const char *rest = probe->text;
    if (probe_is_source_event(rest))
        return parse_source_event(probe, rest + strlen(source_prefix), error);
    if (probe_is_counter(rest))
        return parse_counter(probe, rest + strlen(counter_prefix), error);
    const char *separator = is_event(rest) ? NULL : find_separator(rest);
    if (separator && separator != find_line(rest)) {
        probe->module = xstrndup(rest, (size_t)(separator - rest));
        rest = separator + 1;
    }
    if (!rest[0] || (probe->module && !probe->module[0]))
        return error_usage(
            error,
            "bad probe '%s': expected NAME, MODULE:NAME, MODULE:0xADDRESS, FILE:LINE or "
            "usdt:PROVIDER:NAME",
            probe->text);
    if (is_event(rest))
        return parse_event(probe, rest + strlen(event_prefix), error);
    if (find_line(rest))
        return parse_line(probe, rest, error);
    if (rest[0] == '0' && tolower((unsigned char)rest[1]) == 'x')
        return parse_address(probe, rest, error);
    probe->kind = PROBE_NAME;
    probe->pattern = name_pattern(rest);
    split_off_table(probe);
    return true;
}

bool probe_parse(struct probe *probe, const char *text, struct error *error)
{
    *probe = (struct probe){0};
    if (strlen(text) > MAX_PROBE_BYTES)
        return error_usage(error, "bad probe: it is longer than %d bytes", MAX_PROBE_BYTES);
    probe->text = xstrdup(text);
    if (parse(probe, error))
        return true;
    probe_finish(probe);
    return false;
}

void probe_finish(struct probe *probe)
{
    free(probe->text);
    free(probe->module);
    free(probe->pattern);
    free(probe->table);
    *probe = (struct probe){0};
}
