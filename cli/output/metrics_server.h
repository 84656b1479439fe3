/* Serves the latest snapshot as Prometheus metrics, from a thread of its own. */
#pragma once

#include "snapshot/snapshot.h"

struct metrics_server;

/*
 * Listens on `address`, which is "[HOST:]PORT" or "[IPV6]:PORT"; port 0 takes a free one. A bad
 * address is ERROR_USAGE. Series split by captured values are served only `with_fields`. Signals
 * that the caller handles must already be blocked.
 */
struct metrics_server *metrics_server_create(const char *address, bool with_fields,
                                             struct error *error);
void metrics_server_destroy(struct metrics_server *server);

/* "http://127.0.0.1:9464/metrics", with the port that it got. */
const char *metrics_server_url(const struct metrics_server *server);
/* Retains `snapshot` and returns at once. Until the first one, a scrape gets status 503. */
void metrics_server_publish(struct metrics_server *server, const struct snapshot *snapshot);
