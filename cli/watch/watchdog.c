#include "cli/watch/watchdog.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/output/auto_save.h"
#include "cli/watch/hooks.h"
#include "cli/watch/limits.h"
#include "snapshot/excerpt.h"
#include "snapshot/stats.h"
#include "snapshot/value.h"
#include "snapshot/why.h"

#include <inttypes.h>
#include <string.h>

/* An older snapshot, as after Ctrl-Z, is no ground for running a command. */
#define FRESH_NS NS_PER_S
#define FORGET_CALL_NS (600 * NS_PER_S)
#define EVIDENCE_GAP_NS NS_PER_S

enum {
    MOST_LISTED = 5,
    MOST_ROWS_SAVED_WHOLE = 500,
    ROWS_IN_EXCERPT = 50,
    MOST_UNASKED_EVIDENCE = 100,
};

struct known_call {
    int64_t seen_ns;
    bool answered; /* the command has run for it */
};

struct watchdog {
    const struct watchdog_options *options;
    const struct profile *profile;
    struct notifier *notifier;
    struct hooks hooks;
    struct limits limits;
    struct table calls;     /* of struct known_call, by id */
    struct table deadlocks; /* those that have been reported, by their threads */
    int64_t next_on_stuck_ns, next_on_limit_ns;
    bool has_waiting_call;
    int64_t next_evidence_ns;
    int evidence_count;
};

/* What a command is told. */
struct alarm {
    const char *reason, *function, *thread;
    int pid, tid;
    int64_t age_ns, limit_ns;
    const char *why;
};

/* The response to one snapshot. */
struct round {
    const struct snapshot *snapshot;
    struct arena *arena;
    int64_t now_ns;
    bool is_fresh;
    const char *evidence; /* NULL until it has been saved; "" if that failed */
};

struct calls VEC_OF(const struct open_call *);

struct watchdog *watchdog_create(const struct watchdog_options *options,
                                 const struct profile *profile, struct notifier *notifier)
{
    struct watchdog *watchdog = xcalloc(1, sizeof *watchdog);
    *watchdog = (struct watchdog){.options = options, .profile = profile, .notifier = notifier};
    hooks_init(&watchdog->hooks, notifier);
    return watchdog;
}

void watchdog_destroy(struct watchdog *watchdog)
{
    if (!watchdog)
        return;
    hooks_finish(&watchdog->hooks);
    limits_finish(&watchdog->limits);
    table_finish_freeing(&watchdog->calls);
    table_finish(&watchdog->deadlocks);
    free(watchdog);
}

/* Thousands of functions take too long to write for the alarm about a stuck call to wait. */
static const struct snapshot *evidence_of(const struct snapshot *snapshot, const char *label)
{
    if (strcmp(label, "stuck") == 0 && snapshot->functions.count > MOST_ROWS_SAVED_WHOLE)
        return snapshot_excerpt(snapshot, ROWS_IN_EXCERPT);
    return snapshot_retain(snapshot);
}

/* Alarms that start no command are rationed, so that too low a limit cannot fill the disk. */
static void save_evidence(struct watchdog *watchdog, struct round *round, const char *label,
                          bool for_command)
{
    if (round->evidence || (!for_command && (round->now_ns < watchdog->next_evidence_ns ||
                                             watchdog->evidence_count == MOST_UNASKED_EVIDENCE)))
        return;
    watchdog->next_evidence_ns = round->now_ns + EVIDENCE_GAP_NS;
    if (!for_command && ++watchdog->evidence_count == MOST_UNASKED_EVIDENCE)
        notify_lasting(watchdog->notifier, TUI_WARNING,
                       "after %d files, evidence is saved only for alarms that run a command",
                       MOST_UNASKED_EVIDENCE);
    struct error error = {0};
    const struct snapshot *evidence = evidence_of(round->snapshot, label);
    char *path =
        auto_save_new_snapshot(watchdog->options->evidence_folder, label, evidence, &error);
    if (!path) {
        notify_lasting(watchdog->notifier, TUI_ERROR, "%s", error.message);
        path = auto_save_anywhere(label, evidence);
    }
    snapshot_release(evidence);
    round->evidence = arena_strdup(round->arena, path ? path : "");
    free(path);
}

static const char *evidence_note(const struct round *round)
{
    bool saved = round->evidence && *round->evidence;
    return saved ? arena_printf(round->arena, "; evidence in %s", round->evidence) : "";
}

static const char *clean(const struct round *round, const char *text)
{
    char *cleaned = text_clean(text, strlen(text));
    const char *copy = arena_strdup(round->arena, cleaned);
    free(cleaned);
    return copy;
}

/* Takes over `text`, which may be NULL. */
static const char *keep_clean(const struct round *round, char *text)
{
    const char *cleaned = clean(round, text ? text : "");
    free(text);
    return cleaned;
}

static const char *why_of(const struct watchdog *watchdog, const struct round *round,
                          const struct open_call *call)
{
    vec_each(deadlock, &round->snapshot->deadlocks)
        vec_each(tid, deadlock)
            if (*tid == call->tid)
                return arena_printf(
                    round->arena, "deadlock: %s",
                    keep_clean(round, deadlock_sentence(round->snapshot, deadlock)));
    return keep_clean(round, why_sentence(&call->why, watchdog->options->ascii));
}

static void run_command(struct watchdog *watchdog, const struct round *round, const char *label,
                        const char *command, const struct alarm *alarm)
{
    struct arena *arena = round->arena;
    const char *const variables[] = {
        arena_printf(arena, "PERFDASH_REASON=%s", alarm->reason),
        arena_printf(arena, "PERFDASH_PID=%d", alarm->pid),
        arena_printf(arena, "PERFDASH_TID=%d", alarm->tid),
        arena_printf(arena, "PERFDASH_THREAD=%s", clean(round, alarm->thread)),
        arena_printf(arena, "PERFDASH_FUNCTION=%.4096s", clean(round, alarm->function)),
        arena_printf(arena, "PERFDASH_AGE_NS=%" PRId64, alarm->age_ns),
        arena_printf(arena, "PERFDASH_LIMIT_NS=%" PRId64, alarm->limit_ns),
        arena_printf(arena, "PERFDASH_WHY=%.4096s", alarm->why),
        arena_printf(arena, "PERFDASH_SNAPSHOT=%s", round->evidence),
        NULL,
    };
    hooks_start(&watchdog->hooks, label, command, variables);
}

static void report_call(const struct watchdog *watchdog, const struct round *round,
                        const struct open_call *call)
{
    char *fields = fields_format(&call->fields);
    bool ascii = watchdog->options->ascii;
    const char *stopped = call->stopped_ns > 0
                              ? arena_printf(round->arena, " (stopped for about %s)",
                                             units_duration(call->stopped_ns, ascii).text)
                              : "";
    const char *why = why_of(watchdog, round, call);
    notify_lasting(watchdog->notifier, TUI_ERROR,
                   "stuck: %.200s for %s%s%s in pid %d, thread %d (%s)%s%.200s%s%.400s%s",
                   clean(round, call->function),
                   call->before_attach || call->at_least ? "at least " : "",
                   units_duration(call->age_ns, ascii).text, stopped, call->pid, call->tid,
                   clean(round, call->thread), *fields ? ", " : "", clean(round, fields),
                   *why ? "; " : "", why, evidence_note(round));
    free(fields);
}

static void report_calls(const struct watchdog *watchdog, const struct round *round,
                         const struct calls *calls)
{
    for (size_t i = 0; i < MIN(calls->count, MOST_LISTED); i++)
        report_call(watchdog, round, calls->items[i]);
    if (calls->count > MOST_LISTED)
        notify_lasting(watchdog->notifier, TUI_ERROR, "stuck: %zu more calls",
                       calls->count - MOST_LISTED);
}

/* Nested calls are stuck for one reason, so they get one command, which names the innermost. */
static void answer_call(struct watchdog *watchdog, const struct round *round,
                        const struct open_call *call)
{
    ((struct known_call *)table_get(&watchdog->calls, call->id))->answered = true;
    vec_each(other, &round->snapshot->open_calls) {
        if (other->stuck && other->tid == call->tid && other->depth > call->depth) {
            ((struct known_call *)table_get(&watchdog->calls, other->id))->answered = true;
            call = other;
        }
    }
    const struct row *row = snapshot_row(round->snapshot, call->row_id);
    const struct alarm alarm = {"stuck",
                                call->function,
                                call->thread,
                                call->pid,
                                call->tid,
                                call->age_ns,
                                row ? row->stuck_after_ns : 0,
                                why_of(watchdog, round, call)};
    run_command(watchdog, round, "--on-stuck", watchdog->options->on_stuck, &alarm);
    watchdog->next_on_stuck_ns = round->now_ns + watchdog->options->cooldown_ns;
}

static void forget_old_calls(struct watchdog *watchdog, int64_t now_ns)
{
    VEC(uint64_t) old = {0};
    table_each(entry, &watchdog->calls)
        if (now_ns - ((struct known_call *)entry->value)->seen_ns > FORGET_CALL_NS)
            vec_push(&old, entry->key);
    vec_each(id, &old)
        free(table_remove(&watchdog->calls, *id));
    vec_finish(&old);
}

static void inspect_calls(struct watchdog *watchdog, struct round *round)
{
    struct calls new_calls = {0};
    const struct open_call *waiting = NULL;
    vec_each(call, &round->snapshot->open_calls) {
        if (!call->stuck)
            continue;
        struct known_call *known = table_get(&watchdog->calls, call->id);
        if (!known) {
            known = xcalloc(1, sizeof *known);
            table_put(&watchdog->calls, call->id, known);
            vec_push(&new_calls, call);
        }
        known->seen_ns = round->now_ns;
        if (!known->answered && !waiting && watchdog->options->on_stuck)
            waiting = call;
    }
    bool runs = waiting && round->is_fresh && round->now_ns >= watchdog->next_on_stuck_ns;
    if (runs || new_calls.count > 0)
        save_evidence(watchdog, round, "stuck", runs);
    report_calls(watchdog, round, &new_calls);
    if (runs)
        answer_call(watchdog, round, waiting);
    watchdog->has_waiting_call = waiting != NULL;
    vec_finish(&new_calls);
}

static bool has_stuck_limit(const struct snapshot *snapshot)
{
    const struct rows *lists[] = {&snapshot->functions, &snapshot->spans};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        vec_each(row, lists[i])
            if (row->stuck_after_ns > 0)
                return true;
    return false;
}

/* It runs no command: only a limit that the user has set is ground for that. */
static void report_deadlocks(struct watchdog *watchdog, struct round *round)
{
    size_t listed = 0;
    vec_each(deadlock, &round->snapshot->deadlocks) {
        uint64_t key = 0;
        vec_each(tid, deadlock)
            key = hash_number(key, (uint64_t)*tid);
        if (!table_get(&watchdog->deadlocks, key) && listed++ < MOST_LISTED) {
            if (has_stuck_limit(round->snapshot))
                save_evidence(watchdog, round, "stuck", false);
            notify_lasting(watchdog->notifier, TUI_ERROR, "deadlock: %.600s%s",
                           keep_clean(round, deadlock_sentence(round->snapshot, deadlock)),
                           evidence_note(round));
        }
        table_put(&watchdog->deadlocks, key, watchdog);
    }
}

static void handle_breach(struct watchdog *watchdog, struct round *round,
                          const struct breach *breach)
{
    const struct watchdog_options *options = watchdog->options;
    const struct limit *limit = breach->limit;
    bool runs = options->on_limit && !*breach->answered && round->is_fresh &&
                round->now_ns >= watchdog->next_on_limit_ns;
    if (!runs && !breach->is_new)
        return;
    save_evidence(watchdog, round, "limit", runs);
    notify_lasting(watchdog->notifier, TUI_ERROR,
                   "over limit: %s of %.200s is %s in %" PRId64 "%s calls, above %s%s",
                   limit->statistic, clean(round, breach->row->name),
                   units_duration(breach->value_ns, options->ascii).text, breach->calls,
                   row_is_sampled(breach->row) ? " sampled" : "",
                   units_duration(limit->above_ns, options->ascii).text, evidence_note(round));
    if (!runs)
        return;
    *breach->answered = true;
    const struct alarm alarm = {
        limit->statistic, breach->row->name, "", round->snapshot->target.pid, 0,
        breach->value_ns, limit->above_ns,   ""};
    run_command(watchdog, round, "--on-limit", options->on_limit, &alarm);
    watchdog->next_on_limit_ns = round->now_ns + options->cooldown_ns;
}

void watchdog_inspect(struct watchdog *watchdog, const struct snapshot *snapshot,
                      bool ends_interval)
{
    struct round round = {
        .snapshot = snapshot,
        .arena = arena_create(),
        .now_ns = clock_monotonic_ns(),
        .is_fresh = clock_wall_ns() - snapshot->taken_at_ns < FRESH_NS,
    };
    report_deadlocks(watchdog, &round);
    inspect_calls(watchdog, &round);
    if (ends_interval) {
        forget_old_calls(watchdog, round.now_ns);
        struct breaches breaches = {0};
        limits_check(&watchdog->limits, watchdog->profile, snapshot, &breaches);
        vec_each(breach, &breaches)
            handle_breach(watchdog, &round, breach);
        vec_finish(&breaches);
    }
    arena_release(round.arena);
}

void watchdog_start_afresh(struct watchdog *watchdog)
{
    limits_start_afresh(&watchdog->limits);
}

int64_t watchdog_tend(struct watchdog *watchdog, bool *wants_snapshot)
{
    int64_t next_ns = hooks_check(&watchdog->hooks);
    *wants_snapshot =
        watchdog->has_waiting_call && clock_monotonic_ns() >= watchdog->next_on_stuck_ns;
    if (*wants_snapshot)
        watchdog->has_waiting_call = false;
    return watchdog->has_waiting_call ? MIN(next_ns, watchdog->next_on_stuck_ns) : next_ns;
}
