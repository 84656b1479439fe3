/* Plans the functions of tests/plan/cases.S, as this program's own file holds them. */
#include "collectors/plan/shadow_stack.h"
#include "tests/plan/cases.h"
#include "tests/plan/raw_code.h"

#include <fcntl.h>
#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

struct fixture {
    struct image *image;
    uint64_t load_bias;
};

static int take_load_bias(struct dl_phdr_info *program, size_t size, void *bias)
{
    (void)size;
    *(uint64_t *)bias = program->dlpi_addr;
    return 1;
}

static int open_self(void **state)
{
    struct fixture *fixture = xcalloc(1, sizeof(*fixture));
    fixture->image = image_open(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), "self", "/", NULL);
    dl_iterate_phdr(take_load_bias, &fixture->load_bias);
    *state = fixture;
    return fixture->image ? 0 : -1;
}

static int close_self(void **state)
{
    struct fixture *fixture = *state;
    image_destroy(fixture->image);
    free(fixture);
    return 0;
}

static uint64_t address_of(const struct fixture *fixture, const struct record *record)
{
    return (uintptr_t)record->address - fixture->load_bias;
}

static uint64_t address_named(const struct fixture *fixture, const char *name)
{
    const struct record *record = plan_records;
    while (record->type != RECORD_END && strcmp(record->name, name) != 0)
        record++;
    assert_int_equal(record->type, RECORD_CASE);
    return address_of(fixture, record);
}

/* A caller's exit is made to look like a plan, which is refused if there is none. */
static void plan_from_caller(struct planner *planner, const struct record *record, uint64_t address,
                             struct plan *plan)
{
    static const uint8_t call_rbx[] = {0xff, 0xd3};
    size_t offset = 0;
    while (memcmp(record->address + offset, call_rbx, sizeof(call_rbx)) != 0)
        offset++;
    struct site site;
    *plan = (struct plan){.kind = PLAN_REFUSED};
    if (plan_caller_exit(planner, address + offset + sizeof(call_rbx), &site)) {
        plan->kind = PLAN_SITES;
        vec_push(&plan->sites, site);
    }
}

static enum plan_returns returns_of(int options)
{
    if (options & OPTION_AUTO)
        return RETURNS_AUTO;
    if (options & OPTION_TRAMPOLINE)
        return RETURNS_TRAMPOLINE;
    return options & OPTION_COUNT ? RETURNS_NONE : RETURNS_SITES;
}

static void plan_case(const struct fixture *fixture, const struct record *record, struct plan *plan)
{
    int options = record->options;
    struct plan_request request = {
        .address = address_of(fixture, record),
        .returns = returns_of(options),
        .plain = options & OPTION_PLAIN,
        .argument_count = options & OPTION_TWO_ARGUMENTS ? 2 : 0,
        .needs_result = options & OPTION_RESULT,
    };
    struct raw_code go = {.bytes = record->address, .address = request.address};
    struct region *region = &go.regions[0].region;
    assert_true(image_bounds_at(fixture->image, request.address, &region->start, &region->end));
    region->flags = options & OPTION_GO ? SYMBOL_GO : SYMBOL_GO_ASSEMBLY;
    go.size = region->end - region->start;

    struct planner *planner = options & (OPTION_GO | OPTION_GO_ASSEMBLY)
                                  ? raw_code_planner(&go)
                                  : planner_create(fixture->image);
    if (options & OPTION_SHADOW_STACK)
        planner_avoid_calls(planner);
    if (options & OPTION_CALLER)
        plan_from_caller(planner, record, request.address, plan);
    else
        plan_function(planner, &request, plan);
    planner_destroy(planner);
}

static bool has_site(const struct plan *plan, uint64_t address, const struct record *wanted)
{
    vec_each(site, &plan->sites)
        if (site->address == address && (int)site->role == wanted->kind &&
            site->frame_offset == wanted->frame_offset && site->condition == wanted->condition)
            return true;
    return false;
}

static bool is_as_expected(const struct fixture *fixture, const struct record *record,
                           const struct plan *plan)
{
    size_t count = 0;
    for (const struct record *site = record + 1; site->type == RECORD_SITE; site++, count++)
        if (!has_site(plan, address_of(fixture, site), site))
            return false;
    bool loops = false;
    vec_each(site, &plan->sites)
        loops |= site->role == SITE_LAP || site->role == SITE_CHAIN;
    return count == plan->sites.count && (int)plan->kind == record->kind &&
           (*record->note ? plan->note && strstr(plan->note, record->note) : !plan->note) &&
           plan->lap_or_chain == loops && plan->on_fiber == !!(record->options & OPTION_GO) &&
           plan->never_returns == (strcmp(record->note, "never returns") == 0);
}

static void test_cases(void **state)
{
    const struct fixture *fixture = *state;
    size_t cases = 0, failures = 0;
    for (const struct record *record = plan_records; record->type != RECORD_END; record++) {
        if (record->type != RECORD_CASE)
            continue;
        struct plan plan;
        plan_case(fixture, record, &plan);
        cases++;
        if (!is_as_expected(fixture, record, &plan)) {
            failures++;
            print_error("%s: kind %d, %s\n", record->name, plan.kind,
                        plan.note ? plan.note : "no note");
            vec_each(site, &plan.sites)
                print_error("  %+d %s: %s, frame %d, condition %d\n",
                            (int)(site->address - address_of(fixture, record)), site->instruction,
                            site_role_name(site->role), site->frame_offset, site->condition);
        }
        plan_finish(&plan);
    }
    assert_true(cases > 0);
    assert_int_equal(failures, 0);
}

static void test_only_starts_are_planned(void **state)
{
    const struct fixture *fixture = *state;
    struct planner *planner = planner_create(fixture->image);
    const uint64_t addresses[] = {0, address_named(fixture, "entry_moves_to_push") + 1, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        struct plan plan;
        plan_function(planner, &(struct plan_request){.address = addresses[i]}, &plan);
        assert_int_equal(plan.kind, PLAN_REFUSED);
        assert_int_equal(plan.sites.count, 0);
        plan_finish(&plan);
    }
    planner_destroy(planner);
}

static void test_tail_jumps_name_their_targets(void **state)
{
    const struct fixture *fixture = *state;
    struct planner *planner = planner_create(fixture->image);
    struct plan plan;
    struct plan_request request = {
        .address = address_named(fixture, "tail_jumps"),
        .returns = RETURNS_SITES,
    };
    plan_function(planner, &request, &plan);
    assert_int_equal(plan.bodies.count, 3);
    assert_int_equal(plan.bodies.items[0], request.address);
    const struct symbol *last = image_symbol_at(fixture->image, plan.sites.items[1].body);
    assert_string_equal(last->names[0], "second_hop");
    plan_finish(&plan);

    request.address = address_named(fixture, "tail_jumps_to_imports");
    plan_function(planner, &request, &plan);
    assert_string_equal(image_import_at(fixture->image, plan.sites.items[1].import_slot), "getpid");
    assert_string_equal(image_import_at(fixture->image, plan.sites.items[2].import_slot),
                        "getppid");
    plan_finish(&plan);
    planner_destroy(planner);
}

static void test_callees(void **state)
{
    const struct fixture *fixture = *state;
    struct planner *planner = planner_create(fixture->image);
    struct callees callees = {0};
    assert_int_equal(plan_callees(planner, address_named(fixture, "calls_an_import"), &callees), 0);
    assert_int_equal(callees.count, 2);
    assert_string_equal(image_import_at(fixture->image, callees.items[0].import_slot), "getpid");
    assert_string_equal(image_symbol_at(fixture->image, callees.items[1].address)->names[0],
                        "helper");
    assert_int_equal(plan_callees(planner, address_named(fixture, "retpolines"), &callees), 2);
    assert_int_equal(callees.count, 2);
    vec_finish(&callees);
    planner_destroy(planner);
}

static void test_huge_function_is_only_counted(void **state)
{
    (void)state;
    enum {
        SIZE = 1 << 23,
        START = 0x1000,
        NOP = 0x90
    };
    uint8_t *bytes = memset(xcalloc(SIZE, 1), NOP, SIZE);
    struct raw_code raw = {bytes, SIZE, START, {{.region = {.start = START, .end = START + SIZE}}}};
    struct planner *planner = raw_code_planner(&raw);
    struct plan plan;
    plan_function(planner, &(struct plan_request){.address = START}, &plan);
    assert_int_equal(plan.kind, PLAN_COUNT_ONLY);
    assert_non_null(strstr(plan.note, "too large"));
    plan_finish(&plan);
    planner_destroy(planner);
    free(bytes);
}

static void test_shadow_stacks_rule_out_what_would_crash(void **state)
{
    (void)state;
    static const char with[] = "flags\t\t: fpu user_shstk avx_vnni\n";
    static const char without[] = "flags\t\t: fpu ibt\n";
    static const struct {
        const char *cpuinfo;
        int major, minor;
        struct shadow_stack_rules rules;
    } cases[] = {
        {with, 6, 6, {true, true}},  {with, 6, 10, {true, true}}, {with, 6, 11, {true, false}},
        {with, 7, 0, {true, false}}, {with, 5, 14, {true, true}}, {without, 6, 8, {false, false}},
        {"", 6, 8, {true, true}},    {"", 5, 15, {false, false}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct shadow_stack_rules rules =
            shadow_stack_rules_for(cases[i].cpuinfo, cases[i].major, cases[i].minor);
        assert_int_equal(rules.avoid_calls, cases[i].rules.avoid_calls);
        assert_int_equal(rules.avoid_trampoline, cases[i].rules.avoid_trampoline);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_cases),
        cmocka_unit_test(test_only_starts_are_planned),
        cmocka_unit_test(test_tail_jumps_name_their_targets),
        cmocka_unit_test(test_callees),
        cmocka_unit_test(test_huge_function_is_only_counted),
        cmocka_unit_test(test_shadow_stacks_rule_out_what_would_crash),
    };
    return cmocka_run_group_tests(tests, open_self, close_self);
}
