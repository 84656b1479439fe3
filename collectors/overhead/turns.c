#include "collectors/overhead/turns.h"

/* A timing turn that lasts this long ends the sampling. */
#define LONGEST_TIMING_NS (2 * NS_PER_S)
#define LONGEST_DRAINING_NS (250 * NS_PER_MS)
#define DRAINING_LOOK_NS (2 * NS_PER_MS)

int64_t turns_due_ns(const struct turns *turns, struct turn_news news)
{
    if (!turns->is_sampling)
        return INT64_MAX;
    if (!turns->in_turn)
        return turns->since_ns + MAX(news.pay_off_ns, turns->least_rest_ns);
    if (turns->phase == TURN_DRAINING)
        return news.now_ns + DRAINING_LOOK_NS;
    return turns->since_ns +
           (turns->phase == TURN_TIMING ? LONGEST_TIMING_NS : turns->longest_counting_ns);
}

enum turn_step turns_next_step(const struct turns *turns, struct turn_news news)
{
    bool is_due = news.now_ns >= turns_due_ns(turns, news);
    if (!turns->in_turn)
        return is_due ? STEP_BEGIN_TURN : STEP_WAIT;
    if (news.has_alarm)
        return STEP_END_TURN;
    if (turns->phase == TURN_DRAINING)
        return news.needs_exits && news.now_ns < turns->since_ns + LONGEST_DRAINING_NS
                   ? STEP_WAIT
                   : STEP_END_TURN;
    if (!is_due)
        return STEP_WAIT;
    return turns->phase == TURN_COUNTING ? STEP_GO_ON_TO_TIMING : STEP_END_SAMPLING;
}
