#include "cli/launch/follow.h"

#include "cli/launch/loader.h"
#include "cli/launch/program.h"
#include "collectors/kernel/privileges.h"
#include "collectors/runtimes/monitors.h"

#include <linux/capability.h>
#include <string.h>

void follower_init(struct follower *follower, bool follows_forks)
{
    *follower = (struct follower){.images = image_cache_create(), .follows_forks = follows_forks};
    image_cache_stay_local(follower->images);
}

void follower_finish(struct follower *follower)
{
    table_finish_freeing(&follower->habits);
    if (follower->images)
        image_cache_destroy(follower->images);
    follower->images = NULL;
}

/* `own` are the executable's habits, and `all` include its libraries'. */
static bool is_worth_tracing(const struct follower *follower, pid_t pid, unsigned own, unsigned all)
{
    bool expects_no_eintr = (own & HABIT_WAITS) && !(own & HABIT_HANDLES_SIGNALS);
    /* Under a tracer without this capability, a set-uid program would not get its user. */
    if (!privileges_have(CAP_SYS_PTRACE) || expects_no_eintr ||
        (all & (HABIT_TRACES | HABIT_CHECKS_LEAKS)))
        return false;
    if (follower->follows_forks && (all & (HABIT_FORKS | HABIT_EXECUTES | HABIT_LOADS_LIBRARIES)))
        return true;
    return ((own & HABIT_EXECUTES) && !(own & HABIT_LOADS_LIBRARIES)) || program_is_wrapper(pid);
}

static void plan_to_run(struct follower *follower, pid_t pid, const struct space *space,
                        struct follow_plan *plan)
{
    unsigned own = 0;
    unsigned all = 0;
    for (size_t i = 0; i < space->module_count; i++) {
        unsigned habits = habits_of_module(&follower->habits, &space->modules[i]);
        own |= space->modules[i].is_executable ? habits : 0;
        all |= habits;
    }
    /* A runtime's own use of ptrace, as for crash dumps, need not end the following so early. */
    if (monitors_await_runtime(space))
        all &= own | ~(unsigned)HABIT_TRACES;
    plan->is_debugger = (own & HABIT_TRACES) && !(own & HABIT_CHECKS_LEAKS);
    if (is_worth_tracing(follower, pid, own, all))
        plan->release.kind = RELEASE_FOLLOWED;
    /* A program that blocks and accepts every signal would get the breakpoint's too. */
    if ((own & HABIT_FILLS_SIGNAL_SET) && (own & HABIT_ACCEPTS_SIGNALS) &&
        !(own & HABIT_INTERPRETS))
        plan->release.breakpoint = 0;
}

struct follow_plan follower_plan(struct follower *follower, const struct hold *hold)
{
    struct follow_plan plan = {
        .release = {.serial = hold->serial, .kind = RELEASE_FREE},
        .has_new_code = true,
        .is_ready = hold->reason == HOLD_EXECUTED || hold->reason == HOLD_STARTING,
    };
    struct space *space = space_read(follower->images, hold->pid, NULL);
    if (!space)
        return plan;
    struct loader loader = loader_inspect(hold->pid, space);
    plan.release.breakpoint = loader.hook;
    bool at_hook = hold->reason == HOLD_STARTING || hold->reason == HOLD_LOADING;
    if (hold->reason == HOLD_EXECUTED && loader.starts_program) {
        plan.is_ready = false;
        plan.release.kind = RELEASE_STARTING;
        plan.release.breakpoint = loader.hook ? loader.hook : loader.entry;
    } else if (at_hook && loader.is_busy) {
        plan.is_ready = plan.has_new_code = false;
        plan.release.kind = hold->reason == HOLD_STARTING ? RELEASE_STARTING : RELEASE_FOLLOWED;
    } else {
        plan_to_run(follower, hold->pid, space, &plan);
    }
    space_release(space);
    return plan;
}
