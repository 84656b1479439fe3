#include "collectors/overhead/relief.h"

#include "collectors/engine.h"

enum {
    /* An exit is noisy if it has so many hits for each call of the rows that want it. */
    NOISE = 4,
    /* One that costs less than this part of what may remain is not worth cutting for. */
    SMALLEST_NOISE_PART = 16,
};

struct candidate {
    struct probed *probed;
    int64_t calls;
    int64_t own_cost_ns;
};

struct candidates VEC_OF(struct candidate);

static bool is_steady(const struct probed *probed)
{
    return probed->state == ROW_LIVE && probed->placed && probed->kind != PROBED_SPAN;
}

static int64_t hits_of(const struct spot *spot)
{
    return (int64_t)(spot->recent_hits + spot->earlier_hits);
}

static int64_t cost_ns_of(const struct spot *spot)
{
    return hits_of(spot) * spot->kernel->cost_ns;
}

/* Its entries, and of each exit as many hits as it can have caused. */
static struct candidate candidate_of(struct probed *probed)
{
    struct candidate candidate = {.probed = probed};
    vec_each(use, &probed->uses) {
        if (use->kind == USE_ENTRY) {
            candidate.calls += hits_of(use->spot);
            candidate.own_cost_ns += cost_ns_of(use->spot);
        }
    }
    int64_t exits_ns = 0;
    int64_t dearest_ns = 0;
    vec_each(use, &probed->uses) {
        if (use->kind != USE_ENTRY && probed_wants(probed, use) && hits_of(use->spot)) {
            exits_ns += cost_ns_of(use->spot);
            dearest_ns = MAX(dearest_ns, (int64_t)use->spot->kernel->cost_ns);
        }
    }
    candidate.own_cost_ns += MIN(exits_ns, candidate.calls * dearest_ns);
    return candidate;
}

static int compare_candidates(const void *a, const void *b)
{
    return COMPARE(((const struct candidate *)b)->own_cost_ns,
                   ((const struct candidate *)a)->own_cost_ns);
}

/* Leaves in each spot's `steady_calls` the calls of those that want it, and returns what the spots
 * cost together. */
static int64_t survey_spots(struct engine *engine, const struct candidate *candidates, size_t count)
{
    uint64_t stamp = ++engine->spots.last_stamp;
    int64_t cost_ns = 0;
    for (const struct candidate *each = candidates; each < candidates + count; each++) {
        vec_each(use, &each->probed->uses) {
            struct spot *spot = use->spot;
            if (!probed_wants(each->probed, use))
                continue;
            if (spot->stamp != stamp) {
                spot->stamp = stamp;
                spot->steady_calls = 0;
                cost_ns += cost_ns_of(spot);
            }
            spot->steady_calls += each->calls;
        }
    }
    return cost_ns;
}

static bool has_noisy_exit(const struct probed *probed, int64_t allowed_ns)
{
    vec_each(use, &probed->uses) {
        const struct spot *spot = use->spot;
        if (use->kind != USE_ENTRY && probed_wants(probed, use) &&
            hits_of(spot) > NOISE * (spot->steady_calls + PD_SAMPLE_EVERY) &&
            cost_ns_of(spot) > allowed_ns / SMALLEST_NOISE_PART)
            return true;
    }
    return false;
}

struct relief relief_plan(struct engine *engine, double kept_part)
{
    struct candidates candidates = {0};
    int64_t own_ns = 0;
    vec_each(probed, &engine->probed.all) {
        if (is_steady(*probed)) {
            vec_push(&candidates, candidate_of(*probed));
            own_ns += candidates.items[candidates.count - 1].own_cost_ns;
        }
    }
    vec_sort(&candidates, compare_candidates);
    int64_t allowed_ns =
        (int64_t)((double)survey_spots(engine, candidates.items, candidates.count) * kept_part);
    struct relief relief = {0};
    size_t held = 0;
    for (; held < candidates.count && own_ns > allowed_ns; held++) {
        vec_push(&relief.held_back, candidates.items[held].probed);
        own_ns -= candidates.items[held].own_cost_ns;
    }
    if (held < candidates.count &&
        survey_spots(engine, candidates.items + held, candidates.count - held) > allowed_ns)
        for (size_t i = held; i < candidates.count; i++)
            if (has_noisy_exit(candidates.items[i].probed, allowed_ns))
                vec_push(&relief.cut, candidates.items[i].probed);
    /* Many exits, none of them noisy enough, can add up too. */
    if (!held && !relief.cut.count && candidates.count && candidates.items[0].own_cost_ns)
        vec_push(&relief.held_back, candidates.items[0].probed);
    vec_finish(&candidates);
    return relief;
}

void relief_finish(struct relief *relief)
{
    vec_finish(&relief->held_back);
    vec_finish(&relief->cut);
}
