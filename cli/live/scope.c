#include "cli/live/scope.h"

void scope_add(struct scope *scope, pid_t pid)
{
    for (size_t i = scope->pids.count; i > 0; i--)
        if (scope->pids.items[i - 1] == pid)
            return;
    vec_push(&scope->pids, pid);
}

/* The session also has processes whose parent has gone, which no walk from the main one finds. */
struct scope scope_of_attachment(const struct attachment *attachment, bool children)
{
    struct scope scope = {.children = children};
    scope_add(&scope, attachment->main_pid);
    vec_each(thread, &attachment->latest->threads)
        if (thread->pid && thread->ended_at_ns == UNKNOWN)
            scope_add(&scope, thread->pid);
    return scope;
}

struct survey_scope scope_for_survey(const struct scope *scope)
{
    return (struct survey_scope){scope->pids.items, scope->pids.count, scope->children};
}

void scope_finish(struct scope *scope)
{
    vec_finish(&scope->pids);
}
