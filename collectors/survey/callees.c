/* Chooses the callees that are worth a probe, and says why. */
#include "collectors/survey/survey.h"

#include "base/clock.h"
#include "base/units.h"
#include "collectors/survey/callee_tally.h"
#include "collectors/survey/traits.h"

#include <string.h>

/* A callee matters if it has this share of the sampled time, or of one slow call. */
#define SAMPLED_SHARE 0.03
#define SLOW_SHARE 0.1

enum {
    MOST_CHOSEN = 8,
    FEW_CALLEES = 3,        /* so few are all worth a probe, if samples do not tell them apart */
    TELLING_SIGHTINGS = 20, /* with fewer of the caller, a callee that matters is easily missed */
};

/* Why a callee is a candidate. */
enum ground {
    BY_SAMPLES,
    BY_SLOW_CALLS,
    BY_CODE,
    GROUND_COUNT,
};

struct candidate {
    const struct tallied_callee *callee;
    enum ground ground;
    double share;
    bool is_runtime;
};

struct decision {
    const struct callee_tally *tally;
    const struct row *row;
    const char *doubt; /* why the samples do not settle it, or NULL */
    VEC(struct candidate) candidates;
    size_t probed;               /* candidates that were dropped because they have probes */
    size_t chosen[GROUND_COUNT]; /* they are the first candidates */
    size_t chosen_count;
};

static bool is_probed(const struct snapshot *snapshot, const struct tallied_callee *callee)
{
    vec_each(row, &snapshot->functions)
        if (row->address == callee->address && row->state <= ROW_SAMPLED &&
            strcmp(row->module, image_name(callee->module.image)) == 0)
            return true;
    return false;
}

/* Samples are of threads, and a goroutine that waits is on none. Only the row's own time can
 * show that not much was missed. */
static bool misses_waits(const struct callee_tally *tally, const struct row *row, int64_t sample_ns)
{
    double busy = (double)row->figures.total_ns / (double)MAX(row->probed_ns, 1);
    return image_is_go(tally->image) &&
           (busy <= 0 || busy * (double)sample_ns > 1.25 * (double)tally->ns);
}

static const char *find_doubt(const struct callee_tally *tally, const struct row *row,
                              int64_t sample_ns)
{
    if (tally->sightings < TELLING_SIGHTINGS)
        return tally->sightings ? "sampling hardly saw it" : "sampling did not see it";
    return misses_waits(tally, row, sample_ns) ? "sampling does not see goroutines wait" : NULL;
}

/* False if nothing speaks for it. */
static bool make_candidate(const struct decision *decision, const struct tallied_callee *callee,
                           struct candidate *candidate)
{
    double share = MIN((double)callee->ns / (double)MAX(decision->tally->ns, 1), 1);
    *candidate = (struct candidate){
        .callee = callee,
        .ground = BY_CODE,
        .is_runtime = function_is_runtime(callee->module.image, callee->symbol),
    };
    if (share >= SAMPLED_SHARE && (callee->sightings > 1 || decision->doubt)) {
        candidate->ground = BY_SAMPLES;
        candidate->share = MAX(share, callee->slow_share);
    } else if (callee->slow_share >= SLOW_SHARE) {
        candidate->ground = BY_SLOW_CALLS;
        candidate->share = callee->slow_share;
    }
    return candidate->ground != BY_CODE || (callee->is_in_code && decision->doubt);
}

static uint32_t size_of(const struct tallied_callee *callee)
{
    return callee->symbol ? callee->symbol->size : 0;
}

/* With only the code to go by, small functions and the runtime's come last: they are the likeliest
 * to be quick, and to be called from everywhere. */
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->share != b->share)
        return COMPARE(b->share, a->share);
    if (a->is_runtime != b->is_runtime)
        return COMPARE(a->is_runtime, b->is_runtime);
    if (size_of(a->callee) != size_of(b->callee))
        return COMPARE(size_of(b->callee), size_of(a->callee));
    return COMPARE(a->callee->address, b->callee->address);
}

static void decide(struct decision *decision, const struct snapshot *snapshot)
{
    bool is_explained = false;
    vec_each(callee, &decision->tally->callees) {
        struct candidate candidate;
        if (!make_candidate(decision, *callee, &candidate))
            continue;
        if (is_probed(snapshot, *callee)) {
            decision->probed++;
            continue;
        }
        is_explained |= (*callee)->slow_share >= SLOW_SHARE;
        vec_push(&decision->candidates, candidate);
    }
    vec_sort(&decision->candidates, compare_candidates);
    is_explained &= decision->tally->callees.count > FEW_CALLEES;
    vec_each(candidate, &decision->candidates) {
        if (decision->chosen_count == MOST_CHOSEN || (is_explained && candidate->ground == BY_CODE))
            break;
        decision->chosen[candidate->ground]++;
        decision->chosen_count++;
    }
}

static const char *account_for_none(struct arena *arena, const struct decision *decision)
{
    const struct callee_tally *tally = decision->tally;
    const char *name = decision->row->name;
    if (!tally->callees.count && !tally->pointer_calls)
        return arena_printf(arena, "%s calls no other function: its time is its own", name);
    if (!decision->doubt)
        return arena_printf(arena, "%s: no %scallee has %.0f%% of its time; its own code has %s",
                            name, decision->probed ? "other " : "", 100 * SAMPLED_SHARE,
                            units_percent((double)tally->own_ns / (double)tally->ns).text);
    if (!tally->pointer_calls)
        return arena_printf(arena, "%s: all of its callees that can be probed already are", name);
    return arena_printf(arena,
                        "%s: %s calls are through pointers, and %s. Press d again while it is at "
                        "work.",
                        name, decision->probed ? "its other" : "its", decision->doubt);
}

static const char *account_for_some(struct arena *arena, const struct decision *decision)
{
    static const char *const grounds[] = {
        [BY_SAMPLES] = "seen in samples",
        [BY_SLOW_CALLS] = "seen in its slowest calls",
        [BY_CODE] = "named in its code",
    };
    size_t count = decision->chosen_count;
    const char *text = arena_printf(arena, "probing %zu callee%s of %s:", count,
                                    count == 1 ? "" : "s", decision->row->name);
    const char *comma = "";
    for (int ground = 0; ground < GROUND_COUNT; ground++) {
        if (!decision->chosen[ground])
            continue;
        text = arena_printf(arena, "%s%s %zu %s", text, comma, decision->chosen[ground],
                            grounds[ground]);
        comma = ",";
    }
    if (decision->chosen[BY_CODE])
        text = arena_printf(arena, "%s, since %s", text, decision->doubt);
    if (decision->doubt && decision->tally->pointer_calls)
        text = arena_printf(arena, "%s. Calls through pointers may be missing", text);
    size_t left = decision->candidates.count - count;
    if (left)
        return arena_printf(arena, "%s. %zu more %s left: d adds the next.", text, left,
                            left == 1 ? "is" : "are");
    if (!decision->doubt && decision->tally->callees.count > count + decision->probed)
        return arena_printf(arena, "%s. Each of the others has under %.0f%% of its time.", text,
                            100 * SAMPLED_SHARE);
    return arena_printf(arena, "%s.", text);
}

static const struct callee_choice *make_choice(const struct decision *decision)
{
    struct arena *arena = arena_create();
    struct chosen_callee *chosen = arena_new(arena, struct chosen_callee, decision->chosen_count);
    for (size_t i = 0; i < decision->chosen_count; i++) {
        const struct tallied_callee *callee = decision->candidates.items[i].callee;
        chosen[i] =
            (struct chosen_callee){callee->module.device, callee->module.inode, callee->address,
                                   arena_strdup(arena, callee->import_name)};
    }
    struct callee_choice *choice = arena_new(arena, struct callee_choice, 1);
    *choice = (struct callee_choice){
        .arena = arena,
        .callees = {chosen, decision->chosen_count},
        .account = (decision->chosen_count ? account_for_some : account_for_none)(arena, decision),
    };
    return choice;
}

static void gather(struct callee_tally *tally, struct family *family, const struct row *row,
                   int64_t sample_ns)
{
    struct watch_options options = {.duration_ns = sample_ns, .round_gap_ns = 5 * NS_PER_MS};
    struct watch_listener listener = callee_tally_listener(tally);
    if (sample_ns > 0 && (tally->callees.count > 0 || tally->pointer_calls > 0))
        watch_family(family, &options, &listener);
    vec_each(call, &row->slowest)
        callee_tally_add_slow_call(tally, *call);
    vec_each(call, &row->recent)
        callee_tally_add_slow_call(tally, *call);
}

const struct callee_choice *survey_callees(const struct survey_scope *scope,
                                           const struct snapshot *snapshot, const struct row *row,
                                           int64_t sample_ns, struct error *error)
{
    struct family family;
    struct callee_tally tally = {0};
    const struct callee_choice *choice = NULL;
    if (family_init(&family, scope, error) && callee_tally_init(&tally, &family, row, error)) {
        gather(&tally, &family, row, sample_ns);
        struct decision decision = {&tally, row, .doubt = find_doubt(&tally, row, sample_ns)};
        decide(&decision, snapshot);
        choice = make_choice(&decision);
        vec_finish(&decision.candidates);
    }
    callee_tally_finish(&tally);
    family_finish(&family);
    return choice;
}
