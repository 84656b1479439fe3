#include "collectors/rows/selection.h"

void probe_rule_overlay(struct probe_rule *settings, const struct probe_rule *later)
{
    if (later->category)
        settings->category = later->category;
    if (later->fields.count)
        settings->fields = later->fields;
    if (later->by) {
        settings->by = later->by;
        settings->by_form = later->by_form;
    }
    if (later->where)
        settings->where = later->where;
    if (later->stuck_after_ns)
        settings->stuck_after_ns = later->stuck_after_ns;
    if (later->measure)
        settings->measure = later->measure;
    if (later->level)
        settings->level = later->level;
    if (later->keywords.count)
        settings->keywords = later->keywords;
    settings->stacks |= later->stacks;
}

bool selection_has_stuck_limits(const struct selection *selection)
{
    bool any = selection->stuck_after_ns > 0;
    vec_each(rule, &selection->probes)
        any |= rule->stuck_after_ns > 0;
    vec_each(span, &selection->spans)
        any |= span->stuck_after_ns > 0;
    return any;
}
