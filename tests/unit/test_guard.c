/* The overhead guard's decisions: which rows to sample, when their probes go in and out, and where
 * a function's exits are probed. All inputs are made up, and no kernel takes part. */
#include "collectors/attach/uprobes.h"
#include "collectors/overhead/exit_choice.h"
#include "collectors/overhead/relief.h"
#include "collectors/overhead/thread_calls.h"
#include "collectors/overhead/turns.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

enum {
    MOST_ROWS = 16,
    MOST_UPROBES = 64,
    EMULATED_NS = 500, /* one hit */
    STEPPED_NS = 2000,
};

struct world {
    struct uprobe_file file;
    struct uprobe uprobes[MOST_UPROBES];
    struct pd_site sites[MOST_UPROBES];
    struct live_row rows[MOST_ROWS];
    struct row_list list;
    uint32_t uprobe_count;
};

static void clear_world(struct world *world)
{
    vec_each(row, &world->list)
        vec_finish(&(*row)->uses);
    vec_finish(&world->list);
    *world = (struct world){0};
}

static int make_world(void **state)
{
    *state = xcalloc(1, sizeof(struct world));
    return 0;
}

static int free_world(void **state)
{
    clear_world(*state);
    free(*state);
    return 0;
}

static struct uprobe *add_uprobe(struct world *world, uint64_t hits, uint32_t cost_ns)
{
    uint32_t index = world->uprobe_count++;
    world->sites[index].cost_ns = cost_ns;
    world->uprobes[index] = (struct uprobe){.file = &world->file,
                                            .id = index + 1,
                                            .kernel = &world->sites[index],
                                            .blamed_hits = hits,
                                            .charged_hits = hits};
    return &world->uprobes[index];
}

static void add_use(struct live_row *row, struct uprobe *uprobe, enum use_kind kind)
{
    vec_push(&row->uses, ((struct use){.uprobe = uprobe, .kind = kind}));
    uprobe->users++;
}

/* A row with an entry and no exit yet. */
static struct live_row *add_row(struct world *world, uint64_t calls)
{
    struct live_row *row = &world->rows[world->list.count];
    *row = (struct live_row){.state = ROW_LIVE, .placed = true, .timed = true};
    vec_push(&world->list, row);
    add_use(row, add_uprobe(world, calls, EMULATED_NS), USE_ENTRY);
    return row;
}

static struct live_row *add_function(struct world *world, uint64_t calls, uint32_t exit_ns)
{
    struct live_row *row = add_row(world, calls);
    add_use(row, add_uprobe(world, calls, exit_ns), USE_OWN_EXIT);
    return row;
}

static void only_the_hot_row_is_held_back(void **state)
{
    struct world *world = *state;
    add_function(world, 10, EMULATED_NS);
    struct live_row *hot = add_function(world, 100000, EMULATED_NS);
    add_function(world, 500, EMULATED_NS);

    struct relief relief = relief_plan(&world->list, 0.1);
    assert_int_equal(relief.held_back.count, 1);
    assert_ptr_equal(relief.held_back.items[0], hot);
    assert_int_equal(relief.cut.count, 0);
    relief_finish(&relief);
}

static void a_quiet_row_is_cut_from_an_exit_that_it_shares_with_a_hot_one(void **state)
{
    struct world *world = *state;
    struct uprobe *shared = add_uprobe(world, 100010, STEPPED_NS);
    struct live_row *quiet = add_row(world, 10);
    struct live_row *hot = add_row(world, 100000);
    add_use(quiet, shared, USE_FOREIGN_EXIT);
    add_use(hot, shared, USE_OWN_EXIT);

    struct relief relief = relief_plan(&world->list, 0.1);
    assert_int_equal(relief.held_back.count, 1);
    assert_ptr_equal(relief.held_back.items[0], hot);
    assert_int_equal(relief.cut.count, 1);
    assert_ptr_equal(relief.cut.items[0], quiet);
    relief_finish(&relief);
}

static void many_cheap_noisy_exits_are_cut_and_sample_no_row(void **state)
{
    struct world *world = *state;
    struct live_row *quiet = add_row(world, 10);
    for (int i = 0; i < 40; i++)
        add_use(quiet, add_uprobe(world, 200, STEPPED_NS), USE_FOREIGN_EXIT);

    struct relief relief = relief_plan(&world->list, 0.5);
    assert_int_equal(relief.held_back.count, 0);
    assert_int_equal(relief.cut.count, 1);
    relief_finish(&relief);
}

static void rows_that_cost_nothing_or_are_sampled_already_are_left_alone(void **state)
{
    struct world *world = *state;
    add_function(world, 0, STEPPED_NS);
    add_function(world, 100000, STEPPED_NS)->state = ROW_SAMPLED;

    struct relief relief = relief_plan(&world->list, 0.1);
    assert_int_equal(relief.held_back.count + relief.cut.count, 0);
    relief_finish(&relief);
}

static uint64_t next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return *seed >> 33;
}

static uint64_t calls_of(const struct live_row *row)
{
    return row->uses.items[0].uprobe->blamed_hits;
}

static void the_fewest_and_dearest_rows_are_held_back(void **state)
{
    struct world *world = *state;
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        uint64_t all_calls = 0;
        for (uint64_t rows = 1 + next_random(&seed) % MOST_ROWS; rows > 0; rows--) {
            uint64_t most = 1ULL << next_random(&seed) % 20;
            all_calls += calls_of(add_function(world, 1 + next_random(&seed) % most, EMULATED_NS));
        }
        double kept_part = (double)(1 + next_random(&seed) % 63) / 64;
        struct relief relief = relief_plan(&world->list, kept_part);

        uint64_t kept_calls = all_calls;
        uint64_t last_held = UINT64_MAX;
        vec_each(row, &relief.held_back) {
            assert_true(calls_of(*row) <= last_held);
            last_held = calls_of(*row);
            kept_calls -= last_held;
            (*row)->state = ROW_SAMPLED;
        }
        vec_each(row, &world->list)
            assert_true((*row)->state == ROW_SAMPLED || calls_of(*row) <= last_held);
        assert_true((double)kept_calls <= (double)all_calls * kept_part);
        assert_true((double)(kept_calls + last_held) > (double)all_calls * kept_part);
        relief_finish(&relief);
        clear_world(world);
    }
}

/* A server whose calls take 1 µs and 100 bytes each, and 1 µs more while they are counted. */
static void time_stolen_from_a_turn_gives_no_wrong_rate(void **state)
{
    (void)state;
    const double calls = 1e6;
    for (int stolen_ms = 0; stolen_ms <= 100; stolen_ms++) {
        struct counted counted = {.calls = 1e4,
                                  .cpu_ns = 20e6 + stolen_ms * 1e6,
                                  .cost_ns = 10e6,
                                  .io_bytes = 1e6,
                                  .steps_with_io = 40};
        struct call_estimate estimate = thread_calls_estimate(
            &counted, &counted, (struct work){calls * 1000, calls * 100}, 1000);
        assert_true(estimate.least <= calls && calls <= estimate.most);
        assert_true(estimate.is_good || stolen_ms > 10);
        assert_true(!estimate.is_good || fabs(estimate.likely / calls - 1) < 0.25);
    }
}

/* A thread that only computes, under single steps that cost less than the calibration said. */
static void cheaper_steps_give_no_wrong_rate(void **state)
{
    (void)state;
    const double calls = 1e6, hit_ns = 14000;
    for (int work_ns = 1000; work_ns <= 100000; work_ns += 100) {
        struct counted counted = {.calls = 1e3,
                                  .cpu_ns = 1e3 * (work_ns + hit_ns * LEAST_COST_FACTOR),
                                  .cost_ns = 1e3 * hit_ns};
        struct call_estimate estimate =
            thread_calls_estimate(&counted, &counted, (struct work){calls * work_ns, 0}, 1000);
        assert_true(estimate.least <= calls && calls <= estimate.most);
        assert_true(estimate.is_good || work_ns < 1.5 * hit_ns);
        assert_true(!estimate.is_good || fabs(estimate.likely / calls - 1) < 0.25);
    }
}

/* A thread that makes a call every 2.5 µs, and polls for whatever time the probes leave it. */
static void the_lower_bound_holds_for_a_thread_that_polls(void **state)
{
    (void)state;
    const double calls = 1e6, period_ns = 2500;
    for (int hit_ns = 100; hit_ns < period_ns; hit_ns += 100) {
        struct counted counted = {.calls = 1e4, .cpu_ns = 1e4 * period_ns, .cost_ns = 1e4 * hit_ns};
        struct call_estimate estimate =
            thread_calls_estimate(&counted, &counted, (struct work){calls * period_ns, 0}, 1000);
        assert_true(calls / 2 < estimate.least && estimate.least <= calls);
    }
}

static struct turns turn_of(enum turn_phase phase)
{
    return (struct turns){.is_sampling = true,
                          .in_turn = true,
                          .phase = phase,
                          .longest_counting_ns = LONGEST_COUNTING_NS};
}

static enum turn_step step_at(struct turns turns, int64_t now_ms, struct turn_news news)
{
    news.now_ns = now_ms * NS_PER_MS;
    return turns_next_step(&turns, news);
}

static void a_rest_lasts_until_the_last_turn_is_paid_for(void **state)
{
    (void)state;
    struct turns resting = {.is_sampling = true, .least_rest_ns = 50 * NS_PER_MS};
    struct turn_news dear = {.pay_off_ns = 300 * NS_PER_MS};
    struct turn_news cheap = {.pay_off_ns = NS_PER_MS};
    assert_int_equal(step_at(resting, 299, dear), STEP_WAIT);
    assert_int_equal(step_at(resting, 300, dear), STEP_BEGIN_TURN);
    assert_int_equal(step_at(resting, 49, cheap), STEP_WAIT);
    assert_int_equal(step_at(resting, 50, cheap), STEP_BEGIN_TURN);
    assert_int_equal(step_at((struct turns){0}, 1000000, cheap), STEP_WAIT);
}

static void an_alarm_ends_any_turn_at_once(void **state)
{
    (void)state;
    struct turn_news alarm = {.has_alarm = true, .needs_exits = true};
    assert_int_equal(step_at(turn_of(TURN_TIMING), 0, alarm), STEP_END_TURN);
    assert_int_equal(step_at(turn_of(TURN_DRAINING), 0, alarm), STEP_END_TURN);
    assert_int_equal(step_at(turn_of(TURN_COUNTING), 0, alarm), STEP_END_TURN);
}

static void turns_without_an_alarm_lead_back_to_exact_counts(void **state)
{
    (void)state;
    struct turn_news calm = {0};
    assert_int_equal(step_at(turn_of(TURN_COUNTING), 499, calm), STEP_WAIT);
    assert_int_equal(step_at(turn_of(TURN_COUNTING), 500, calm), STEP_GO_ON_TO_TIMING);
    assert_int_equal(step_at(turn_of(TURN_TIMING), 1999, calm), STEP_WAIT);
    assert_int_equal(step_at(turn_of(TURN_TIMING), 2000, calm), STEP_END_SAMPLING);
}

static void exits_stay_for_open_calls_but_not_for_ever(void **state)
{
    (void)state;
    struct turn_news open_call = {.needs_exits = true};
    assert_int_equal(step_at(turn_of(TURN_DRAINING), 0, (struct turn_news){0}), STEP_END_TURN);
    assert_int_equal(step_at(turn_of(TURN_DRAINING), 249, open_call), STEP_WAIT);
    assert_int_equal(step_at(turn_of(TURN_DRAINING), 250, open_call), STEP_END_TURN);
}

/* All of the row's calls were made in the last second. */
static struct exit_facts facts_of(const struct live_row *row)
{
    return (struct exit_facts){
        .row = row,
        .charge = {.calls_seen = calls_of(row), .charged_calls = calls_of(row)},
        .length_ns = NS_PER_S,
    };
}

static void exits_move_only_for_a_hot_function_that_gains_by_it(void **state)
{
    struct world *world = *state;
    struct exit_facts hot = facts_of(add_function(world, 20000, STEPPED_NS));
    struct exit_facts cheap = facts_of(add_function(world, 20000, EMULATED_NS));
    struct exit_facts warm = facts_of(add_function(world, 5000, STEPPED_NS));
    assert_true(exits_are_worth_moving(hot, EMULATED_NS, false));
    assert_false(exits_are_worth_moving(hot, STEPPED_NS, false));
    assert_false(exits_are_worth_moving(cheap, EMULATED_NS, true));
    assert_false(exits_are_worth_moving(warm, EMULATED_NS, false));
    assert_true(exits_are_worth_moving(warm, EMULATED_NS, true));
}

static void an_exit_that_mostly_serves_other_calls_moves_even_to_a_dear_caller(void **state)
{
    struct world *world = *state;
    struct live_row *row = add_row(world, 10000);
    add_use(row, add_uprobe(world, 50000, EMULATED_NS), USE_FOREIGN_EXIT);
    assert_true(exits_are_worth_moving(facts_of(row), STEPPED_NS, false));
}

static void new_callers_may_leave_one_call_in_a_thousand_untimed(void **state)
{
    struct exit_facts facts = facts_of(add_function(*state, 50000, STEPPED_NS));
    /* At this rate, 100 calls pass while a new caller gets its probe. */
    facts.charge.calls_seen = 99999;
    assert_false(exits_can_afford_new_caller(facts));
    facts.charge.calls_seen = 100000;
    assert_true(exits_can_afford_new_caller(facts));
    facts.untimed = 1;
    assert_false(exits_can_afford_new_caller(facts));
}

static void exits_move_back_when_callers_cost_more_or_lose_calls(void **state)
{
    struct live_row *row = add_function(*state, 20000, STEPPED_NS);
    struct uprobe *caller = add_uprobe(*state, 20000, EMULATED_NS);
    add_use(row, caller, USE_CALLER_EXIT);
    row->exits = row->next_exits = EXITS_CALLERS;
    row->callers_wanted = true;
    struct exit_facts sound = facts_of(row);
    sound.planned_share = 0.04;
    assert_false(exits_have_gone_wrong(sound, 20000, false));

    struct exit_facts thrown = sound;
    thrown.newly_abandoned = 1;
    assert_true(exits_have_gone_wrong(thrown, 20000, false));

    struct exit_facts lossy = sound;
    lossy.untimed = 100;
    assert_false(exits_have_gone_wrong(lossy, 20000, false));
    assert_true(exits_have_gone_wrong(lossy, 20000, true));
    lossy.new_callers = 3;
    assert_true(exits_have_gone_wrong(lossy, 20000, false));

    caller->charged_hits = 1000000;
    assert_true(exits_have_gone_wrong(sound, 20000, false));
}

static void a_counting_turn_wants_entries_alone(void **state)
{
    struct live_row *row = add_function(*state, 1, EMULATED_NS);
    assert_true(row_wants(row, &row->uses.items[1]));
    row->phase = TURN_COUNTING;
    assert_true(row_wants(row, &row->uses.items[0]));
    assert_false(row_wants(row, &row->uses.items[1]));
    row->placed = false;
    assert_false(row_wants(row, &row->uses.items[0]));
}

#define WORLD_TEST(name) cmocka_unit_test_setup_teardown(name, make_world, free_world)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(only_the_hot_row_is_held_back),
        WORLD_TEST(a_quiet_row_is_cut_from_an_exit_that_it_shares_with_a_hot_one),
        WORLD_TEST(many_cheap_noisy_exits_are_cut_and_sample_no_row),
        WORLD_TEST(rows_that_cost_nothing_or_are_sampled_already_are_left_alone),
        WORLD_TEST(the_fewest_and_dearest_rows_are_held_back),
        cmocka_unit_test(time_stolen_from_a_turn_gives_no_wrong_rate),
        cmocka_unit_test(cheaper_steps_give_no_wrong_rate),
        cmocka_unit_test(the_lower_bound_holds_for_a_thread_that_polls),
        cmocka_unit_test(a_rest_lasts_until_the_last_turn_is_paid_for),
        cmocka_unit_test(an_alarm_ends_any_turn_at_once),
        cmocka_unit_test(turns_without_an_alarm_lead_back_to_exact_counts),
        cmocka_unit_test(exits_stay_for_open_calls_but_not_for_ever),
        WORLD_TEST(exits_move_only_for_a_hot_function_that_gains_by_it),
        WORLD_TEST(an_exit_that_mostly_serves_other_calls_moves_even_to_a_dear_caller),
        WORLD_TEST(new_callers_may_leave_one_call_in_a_thousand_untimed),
        WORLD_TEST(exits_move_back_when_callers_cost_more_or_lose_calls),
        WORLD_TEST(a_counting_turn_wants_entries_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
