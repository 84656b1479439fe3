#include "cli/commands/list_snippets.h"

#include "base/text.h"
#include "collectors/plan/plan.h"
#include "collectors/symbols/inlining.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void print_snippet(struct image *image, const struct snippet *snippet,
                          struct snippet_outcome outcome)
{
    static const char *const verdicts[] = {
        [SNIPPET_ABSENT] = "no code is left",
        [SNIPPET_LOST] = "not every way in can be probed",
        [SNIPPET_COUNTED] = "counted",
        [SNIPPET_MIXED] = "counted, not timed: mixed with the caller's code",
        [SNIPPET_UNTIMED] = "counted, not timed: the frame or a way out cannot be followed",
        [SNIPPET_TIMED] = "timed",
    };
    char *text = snippet_describe(image, snippet);
    char *clean = text_clean(text, strlen(text));
    printf("    %s: %s%s\n", clean, verdicts[outcome.verdict],
           outcome.doubts ? "; the count may be off" : "");
    free(clean);
    free(text);
}

struct snippet_tally list_snippets(struct planner *planner, const struct match *match,
                                   bool count_only, struct sites *sites)
{
    struct snippets *snippets = match->snippets;
    if (!snippets->is_line)
        inlining_load(match->image, snippets);
    struct snippet_tally tally = {0};
    for (size_t first = 0, count = 0; first < snippets->count; first += count) {
        count = snippets_group_size(snippets, first);
        struct snippet_request request = {&snippets->items[first], count, snippets->is_line,
                                          .count_only = count_only};
        struct snippet_plan plan;
        plan_snippets(planner, &request, &plan);
        for (size_t i = 0; i < count; i++) {
            snippet_tally_add(&tally, plan.outcomes[i]);
            if (!request.snippets[i].is_remnant)
                print_snippet(match->image, &request.snippets[i], plan.outcomes[i]);
        }
        vec_each(each, &plan.sites) {
            const struct site *site = &each->site;
            printf("    %-6s %#10" PRIx64 "  %-8s %-9s %s\n",
                   snippets->is_line && site->role == SITE_ENTRY ? "event"
                                                                 : site_role_name(site->role),
                   site->address, site->instruction, site->emulated ? "emulated" : "stepped",
                   site->reason);
            vec_push(sites, *site);
        }
        snippet_plan_finish(&plan);
    }
    return tally;
}
