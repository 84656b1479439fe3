#include "cli/commands/list_coroutines.h"

#include "base/text.h"
#include "collectors/plan/coroutine_steps.h"
#include "collectors/symbols/inlining.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define TIMED "timed from its first resumption to its end"

/* Takes over `subject`. */
static void print_verdict(char *subject, const char *doubt)
{
    char *text = xprintf("%s: %s%s", subject, doubt ? "not probed: " : "", doubt ? doubt : TIMED);
    char *clean = text_clean(text, strlen(text));
    printf("    %s\n", clean);
    free(clean);
    free(text);
    free(subject);
}

static void print_steps(const struct coroutine_steps *steps, struct sites *sites)
{
    vec_each(step, &steps->all) {
        const struct site *site = &step->site;
        printf("    %-7s %#9" PRIx64 "  %-8s %-9s %s\n", step_kind_name(step->kind), site->address,
               site->instruction, site->emulated ? "emulated" : "stepped", site->reason);
        vec_push(sites, *site);
    }
    if (!steps->doubt && !steps->sees_drops)
        puts("    it can be dropped unseen");
}

bool list_coroutine(struct planner *planner, const struct match *match, struct sites *sites)
{
    const struct coroutine *coroutine = coroutine_at(match->image, match->address);
    if (!coroutine)
        return false;
    struct coroutine_steps steps;
    coroutine_steps_find(&steps, planner, match->image, coroutine);
    char *clean = steps.doubt ? text_clean(steps.doubt, strlen(steps.doubt)) : NULL;
    printf("    %s%s\n", clean ? "its resumptions are counted, not whole calls: " : TIMED,
           clean ? clean : "");
    free(clean);
    print_steps(&steps, sites);
    coroutine_steps_finish(&steps);
    return !steps.doubt;
}

bool list_coroutine_copies(struct planner *planner, const struct match *match, struct sites *sites)
{
    struct coroutine_steps steps;
    coroutine_steps_find_inlined(&steps, planner, match->image, match->snippets);
    if (steps.doubt)
        print_verdict(inlining_describe(match->image, match->snippets), steps.doubt);
    for (size_t i = 0; i < steps.copies.count && !steps.doubt; i++)
        print_verdict(snippet_describe(match->image, steps.copies.items[i].copy),
                      steps.copies.items[i].doubt);
    print_steps(&steps, sites);
    coroutine_steps_finish(&steps);
    return !steps.doubt;
}
