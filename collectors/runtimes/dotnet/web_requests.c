#include "collectors/runtimes/dotnet/web_requests.h"

#include "base/text.h"
#include "base/vec.h"
#include "collectors/runtimes/dotnet/utf16.h"

#include <ctype.h>
#include <stdio.h>

#define HOSTING "Microsoft.AspNetCore/Microsoft.AspNetCore.Hosting."
#define REQUEST ":-method=httpContext.Request.Method;path=httpContext.Request.Path.Value"
#define RESPONSE \
    ";status=httpContext.Response.StatusCode;values=httpContext.Request.RouteValues.*Enumerate"

enum {
    KEYWORD_MESSAGES = 0x1,
    KEYWORD_EVENTS = 0x2,
    KEYWORD_NO_SHORTCUTS = 0x800,
    MOST_ROUTE_VALUES = 32,
    MOST_PATH_BYTES = 512,
};

/* The newer events, HttpRequestIn.Start and .Stop, would have the server make an Activity for each
 * request, and so add tracing headers to its own calls. */
const struct provider web_requests = {
    "Microsoft-Diagnostics-DiagnosticSource",
    KEYWORD_MESSAGES | KEYWORD_EVENTS | KEYWORD_NO_SHORTCUTS,
    LEVEL_INFO,
    "FilterAndPayloadSpecs=\"" HOSTING "BeginRequest@Activity1Start" REQUEST "\n" HOSTING
    "EndRequest@Activity1Stop" REQUEST RESPONSE "\n" HOSTING
    "UnhandledException@Activity1Stop" REQUEST RESPONSE ";exception=exception.Message\"",
};

bool web_requests_announce(const struct trace_event *event)
{
    char text[64];
    struct bytes rest = event->payload, message;
    if (strcmp(event->type->name, "Message") != 0 || !utf16_take(&rest, &message))
        return false;
    utf16_to_utf8(message, text, sizeof text, NULL);
    return text_glob("DiagnosticSource: Enabling*", text);
}

/* NULL if there is none. */
static const char *text_of(const struct fields *fields, const char *name)
{
    vec_each(field, fields)
        if (field->value.kind == VALUE_TEXT && strcmp(field->name, name) == 0)
            return field->value.text;
    return NULL;
}

static struct field text_field(const char *name, const char *text)
{
    return (struct field){name, {text ? VALUE_TEXT : VALUE_UNREADABLE, .text = text}};
}

bool web_request_start(struct fields *fields, struct payload_room *room)
{
    const char *method = text_of(fields, "method");
    const struct field kept[] = {text_field("method", method),
                                 text_field("path", text_of(fields, "path"))};
    *fields = (struct fields){memcpy(room->fields, kept, sizeof kept), COUNT_OF(kept)};
    return method != NULL;
}

/* Where `value` last stands as a whole word among the first `length` bytes; or NULL. */
static char *find_last(char *path, size_t length, const char *value)
{
    size_t size = strlen(value);
    for (size_t end = length; size && end > size; end--) {
        char *start = path + end - size;
        if (memcmp(start, value, size) == 0 && !isalnum((unsigned char)start[-1]) &&
            !isalnum((unsigned char)path[end]))
            return start;
    }
    return NULL;
}

/* These say which code serves the request, and so tell routes apart. */
static bool names_handler(const char *key)
{
    return strcmp(key, "controller") == 0 || strcmp(key, "action") == 0 ||
           strcmp(key, "area") == 0 || strcmp(key, "page") == 0;
}

/* Cuts "[a, 1],[b, 2]" into "a, 1" and "b, 2". Returns how many there are. */
static size_t split_pairs(char *text, char *pairs[MOST_ROUTE_VALUES])
{
    size_t count = 0;
    while (*text == '[' && count < MOST_ROUTE_VALUES) {
        char *end = strstr(text, "],[");
        end = end ? end : strrchr(text, ']');
        if (!end)
            break;
        pairs[count++] = text + 1;
        *end = '\0';
        text = end + 1 + (end[1] == ',');
    }
    return count;
}

/* The values come in the order of the path, and a literal part is more often at its start. */
char *web_route(const char *path, const char *route_values)
{
    char *route = xstrndup(path, MOST_PATH_BYTES);
    char *values = xstrdup(route_values);
    char *pairs[MOST_ROUTE_VALUES];
    size_t length = strlen(route);
    for (size_t i = split_pairs(values, pairs); i-- > 0;) {
        char *comma = strstr(pairs[i], ", ");
        if (!comma)
            continue;
        *comma = '\0';
        const char *value = comma + strlen(", ");
        char *start = names_handler(pairs[i]) ? NULL : find_last(route, length, value);
        if (!start)
            continue;
        length = (size_t)(start - route);
        char *longer = xprintf("%.*s{%s}%s", (int)length, route, pairs[i], start + strlen(value));
        free(route);
        route = longer;
    }
    free(values);
    return route;
}

bool web_request_stop(struct fields *fields, struct payload_room *room)
{
    const char *method = text_of(fields, "method"), *path = text_of(fields, "path");
    const char *status = text_of(fields, "status"), *values = text_of(fields, "values");
    const char *exception = text_of(fields, "exception");
    if (!method || !status)
        return false;
    uint64_t code = strtoull(status, NULL, 10);
    char *route = web_route(path ? path : "", values ? values : "");
    size_t half = sizeof room->made_text / 2;
    snprintf(room->made_text, half, "%s", route);
    snprintf(room->made_text + half, half, "%s %s %s", method, route, status);
    free(route);
    const struct field kept[] = {
        {"status", {VALUE_UNSIGNED, .number = code}},
        {"route", {VALUE_TEXT, .text = room->made_text}},
        {"route_and_status", {VALUE_TEXT, .text = room->made_text + half}},
        text_field("exception", exception),
    };
    *fields = (struct fields){memcpy(room->fields, kept, sizeof kept), COUNT_OF(kept) - !exception};
    return true;
}
