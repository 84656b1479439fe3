#include "collectors/runtimes/dotnet/source.h"

#include <inttypes.h>

void source_settle(struct source *source, int64_t at_ns)
{
    int64_t passed_ns = MAX(at_ns - source->since_ns, 0);
    source->since_ns = MAX(source->since_ns, at_ns);
    if (source->is_skipping) {
        source->skipped_ns += passed_ns;
        source->likely_ns += source->likely_per_ns > 0 ? passed_ns : 0;
        source->likely_events += source->likely_per_ns * (double)passed_ns;
    } else if (source->running) {
        source->probed_ns += passed_ns;
    }
}

void source_start(struct source *source, int64_t at_ns)
{
    source_settle(source, at_ns);
    source->running++;
    source->is_skipping = false;
}

/* Its clocks may have run on while nothing came, which turns out not to have been silence. */
void source_end(struct source *source, enum feed_ending ending, int64_t at_ns)
{
    if (ending != FEED_EXITED && !source->is_skipping && at_ns < source->since_ns) {
        int64_t unread_ns = MIN(source->since_ns - at_ns, source->probed_ns);
        source->probed_ns -= unread_ns;
        source->skipped_ns += unread_ns;
    }
    source_settle(source, at_ns);
    source->running--;
    source->is_skipping |= ending != FEED_EXITED;
    source->was_cut_off |= ending == FEED_CUT_OFF;
    if (ending == FEED_CUT_OFF)
        source->likely_per_ns = 0;
}

static void follow(const struct source *source, struct row_coverage *row, int64_t count)
{
    const struct source *seen = &row->seen;
    if (source->events > seen->events)
        row->share = (double)(count - row->count) / (double)(source->events - seen->events);
    if (!row->is_removed) {
        row->probed_ns += source->probed_ns - seen->probed_ns;
        row->skipped_ns += source->skipped_ns - seen->skipped_ns;
        row->likely_ns += source->likely_ns - seen->likely_ns;
        row->likely += row->share * (source->likely_events - seen->likely_events);
    }
    row->seen = *source;
    row->count = count;
}

static const char *state_note(const struct source *source, const struct row_coverage *row)
{
    if (row->is_removed)
        return "it was removed: events since then are not counted";
    if (source->was_cut_off)
        return "events are missing from a time when perfdash was stopped or fell far behind, and "
               "let go of the process so as not to hold it up";
    if (row->skipped_ns && !source->has_rested)
        return "events are missing from a moment when its source was enabled afresh, for new rules";
    if (source->is_held_back || row->skipped_ns)
        return "sampled: to stay within --max-overhead its source was read only part of the time, "
               "so its rate is an estimate, its counts are of what was seen, and a span that "
               "outlasts a turn is untimed";
    return NULL;
}

struct coverage source_cover(const struct source *source, struct row_coverage *row, int64_t count,
                             const char *note, struct arena *arena)
{
    follow(source, row, count);
    const char *const all[] = {
        note,
        state_note(source, row),
        source->dropped ? arena_printf(arena,
                                       "the runtime dropped %" PRId64 " events of %s for lack of "
                                       "room, so this count may be short by as many",
                                       source->dropped, source->provider.name)
                        : NULL,
    };
    const char **notes = arena_new(arena, const char *, COUNT_OF(all));
    struct coverage coverage = {
        .state = source->is_held_back ? ROW_SAMPLED : ROW_LIVE,
        .probed_ns = MAX(row->probed_ns, 0),
        .skipped_ns = row->skipped_ns,
        .unseen = {.likely = (int64_t)row->likely, .likely_ns = row->likely_ns},
        .notes.items = notes,
    };
    if (row->is_removed)
        coverage.state = ROW_REMOVED;
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i])
            notes[coverage.notes.count++] = all[i];
    return coverage;
}
