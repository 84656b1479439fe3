/* A session's monitors, one of each type. Each function asks all of them: see monitor.h. */
#pragma once

#include "collectors/runtimes/monitor.h"

bool monitors_take(const char *probe);
/* The rules that no monitor takes. It shares the strings of `selection`; finish only its vectors.
 */
struct selection monitors_leave(const struct selection *selection);
/* Whether the selection has rules, and all of them are for monitors. */
bool monitors_suffice(const struct selection *selection);
/* Whether one has something to offer for the process. */
bool monitors_fit(pid_t pid);
bool monitors_await_runtime(const struct space *space);

struct monitors *monitors_create(const struct monitor_handles *handles);
struct monitor_handles *monitors_handles(struct monitors *monitors);
/* Takes over one more, of a layer above this one. It is given no rules. */
void monitors_adopt(struct monitors *monitors, const struct monitor_type *type, void *monitor);
void monitors_destroy(struct monitors *monitors);

bool monitors_add(struct monitors *monitors, const struct selection *selection, bool may_wait,
                  struct error *error);
bool monitors_remove(struct monitors *monitors, uint32_t row_id);
const struct parameter_listing *monitors_list_fields(const struct monitors *monitors,
                                                     uint32_t row_id);
/* False if no monitor can edit the row. Otherwise `error` tells whether the edit has failed. */
bool monitors_edit(struct monitors *monitors, const struct row_edit *edit, struct error *error);
void monitors_list_edited(const struct monitors *monitors, struct edited_rows *edited);
const char *monitors_unmatched(const struct monitors *monitors);

/* Has `epoll_fd` wait for their descriptors. */
void monitors_watch(const struct monitors *monitors, int epoll_fd);
int64_t monitors_poll(struct monitors *monitors);
int64_t monitors_lag_ns(const struct monitors *monitors);
void monitors_catch_up(struct monitors *monitors, pid_t pid);
void monitors_drain(struct monitors *monitors);

bool monitors_check(struct monitors *monitors);
void monitors_reset_recent(struct monitors *monitors);
void monitors_collect(struct monitors *monitors, struct snapshot *snapshot);
