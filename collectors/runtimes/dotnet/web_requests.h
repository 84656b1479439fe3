/*
 * The requests of an ASP.NET server, for known_events.c. Its own EventSource tells neither a
 * request's status nor its route. But it hands each request to a DiagnosticSource, and the runtime
 * has a provider that turns those into events with the properties that it is asked for.
 */
#pragma once

#include "collectors/runtimes/dotnet/eventpipe.h"
#include "collectors/runtimes/dotnet/payload.h"

extern const struct provider web_requests;

enum {
    WEB_REQUEST_KINDS = 3 /* of event that it asks for */
};

/* The provider has one list of what to send, which each session replaces as it starts and empties
 * as it ends. It announces each kind on a new list with such an event, to all sessions. */
bool web_requests_announce(const struct trace_event *event);

/* Leave `method` and `path`; and `status`, `route`, `route_and_status` and any `exception`. */
bool web_request_start(struct fields *fields, struct payload_room *room);
bool web_request_stop(struct fields *fields, struct payload_room *room);

/* The route's template is out of that provider's reach, so it is put together again: the path
 * "/items/7" with the route values "[id, 7]" gives "/items/{id}". The caller frees it. */
char *web_route(const char *path, const char *route_values);
