#include "snapshot/incidents.h"

#include "base/vec.h"
#include "snapshot/figures.h"
#include "snapshot/why.h"

#include <string.h>

/* Start times are saved in microseconds, and the wall clock can be set. */
#define SLACK_NS 5000

static int most_time_first(const void *left, const void *right)
{
    const struct cause_count *a = left;
    const struct cause_count *b = right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : strcmp(a->cause, b->cause);
}

struct cause_counts causes_of_calls(struct arena *arena, const struct slow_call *const *calls,
                                    size_t count)
{
    struct cause_count *causes = arena_new(arena, struct cause_count, count);
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        char *cause = why_cause(&calls[i]->why);
        if (!cause)
            continue;
        size_t place = 0;
        while (place < found && strcmp(causes[place].cause, cause) != 0)
            place++;
        if (place == found)
            causes[found++].cause = arena_strdup(arena, cause);
        causes[place].calls++;
        causes[place].ns = count_add(causes[place].ns, calls[i]->duration_ns);
        free(cause);
    }
    qsort(causes, found, sizeof *causes, most_time_first);
    return (struct cause_counts){causes, found};
}

static int compare_threads(const struct slow_call *a, const struct slow_call *b)
{
    int order = strcmp(a->origin ? a->origin : "", b->origin ? b->origin : "");
    return order ? order : COMPARE(a->tid, b->tid);
}

static int by_thread_and_time(const void *left, const void *right)
{
    const struct incident_member *a = left;
    const struct incident_member *b = right;
    int order = compare_threads(a->call, b->call);
    order = order ? order : COMPARE(a->call->started_at_ns, b->call->started_at_ns);
    order = order ? order : COMPARE(b->call->duration_ns, a->call->duration_ns);
    return order ? order : COMPARE(a->row->id, b->row->id);
}

/* Goroutines share threads, so the times alone do not show it. */
static bool is_called_under(const struct slow_call *inner, const struct row *row)
{
    for (size_t i = 1; i < inner->stack.count; i++)
        if (inner->stack.items[i]->function &&
            strcmp(inner->stack.items[i]->function, row->name) == 0)
            return true;
    return false;
}

static bool begins_during(const struct slow_call *call, const struct slow_call *outer)
{
    return compare_threads(call, outer) == 0 && outer->started_at_ns >= 0 &&
           call->started_at_ns < count_add(outer->started_at_ns, outer->duration_ns);
}

static bool is_inside(const struct incident_member *inner, const struct incident_member *outer)
{
    const struct slow_call *call = inner->call;
    bool have_thread_alone = call->time.running_ns >= 0 && outer->call->time.running_ns >= 0;
    return call->duration_ns >= outer->call->duration_ns / 2 &&
           count_add(call->started_at_ns, call->duration_ns) - SLACK_NS <=
               count_add(outer->call->started_at_ns, outer->call->duration_ns) &&
           (have_thread_alone || is_called_under(call, outer->row));
}

void incidents_group(struct incident_member *members, size_t count)
{
    enum {
        MOST_SEARCHED = 256
    };
    if (count)
        qsort(members, count, sizeof *members, by_thread_and_time);
    for (size_t first = 0; first < count; first += members[first].inner_count + 1) {
        struct incident_member *outer = &members[first];
        outer->inner_count = 0;
        for (size_t i = first + 1;
             i < MIN(count, first + MOST_SEARCHED) && begins_during(members[i].call, outer->call);
             i++) {
            if (!is_inside(&members[i], outer))
                continue;
            struct incident_member inner = members[i];
            size_t place = first + ++outer->inner_count;
            memmove(members + place + 1, members + place, (i - place) * sizeof *members);
            members[place] = inner;
            members[place].inner_count = 0;
        }
    }
}

static bool is_among(const struct slow_call *call, const struct slow_calls *calls)
{
    for (size_t i = 0; i < MIN(calls->count, SLOWEST_KEPT); i++)
        if (calls->items[i]->started_at_ns == call->started_at_ns &&
            calls->items[i]->tid == call->tid)
            return true;
    return false;
}

struct incident_members incidents_of(const struct snapshot *snapshot)
{
    struct incident_members members = {0};
    const struct rows *lists[] = {&snapshot->functions, &snapshot->spans};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        vec_each(row, lists[i]) {
            vec_each(call, &row->slowest)
                vec_push(&members, (struct incident_member){row, .call = *call});
            vec_each(call, &row->recent)
                if (!is_among(*call, &row->slowest))
                    vec_push(&members, (struct incident_member){row, .call = *call});
        }
    }
    incidents_group(members.items, members.count);
    return members;
}
