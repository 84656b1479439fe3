/* From a .NET runtime's events to counters, names, pauses and routes, with no .NET. */
#include "base/clock.h"
#include "collectors/runtimes/dotnet/counter_events.h"
#include "collectors/runtimes/dotnet/ipc.h"
#include "collectors/runtimes/dotnet/known_events.h"
#include "collectors/runtimes/dotnet/method_table.h"
#include "collectors/runtimes/dotnet/web_requests.h"
#include "snapshot/why.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* `texts` ends with NULL. */
static void put_texts(struct ipc_payload *payload, const char *const *texts)
{
    for (; *texts; texts++)
        for (size_t i = 0; i <= strlen(*texts); i++)
            ipc_put_bytes(payload, (uint8_t[]){(uint8_t)(*texts)[i], 0}, 2);
}

#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void send_metric(struct counter_events *counters, uint32_t id, int64_t at_ns,
                        struct ipc_payload *payload)
{
    struct trace_type type = {METRICS_PROVIDER, "", .id = id};
    counter_events_add(
        counters,
        &(struct trace_event){&type, .at_ns = at_ns, .payload = {payload->items, payload->count}});
    vec_finish(payload);
}

static void report_sales(struct counter_events *counters, int second, const char *gain)
{
    struct ipc_payload payload = {0};
    put_texts(&payload, TEXTS("SHARED", "Shop", "", "sold", "", "", gain, "1000"));
    send_metric(counters, 4, 0, &payload);
    put_texts(&payload, TEXTS("SHARED", "Shop", "", "wait", "", "", "0,5=1,5;0,95=2;0,99=2,5"));
    ipc_put_u32(&payload, 4);
    ipc_put_bytes(&payload, &(double){6}, sizeof(double));
    send_metric(counters, 6, 0, &payload);
    put_texts(&payload, TEXTS("SHARED"));
    ipc_put_u64(&payload, 0);
    ipc_put_u64(&payload, NS_PER_S / 100);
    send_metric(counters, 3, second * NS_PER_S, &payload);
}

static void two_processes_add_up_over_the_same_time(void **state)
{
    (void)state;
    struct counter_patterns patterns = {.items = (const char *[]){"Shop:*"}, .count = 1};
    struct counter_tallies tallies = {0};
    struct counter_events first = {&tallies, &patterns, .pid = 1};
    struct counter_events second = {&tallies, &patterns, 2, .tags_pid = true};
    for (int i = 1; i <= 3; i++) {
        report_sales(&first, i, "10");
        report_sales(&second, i, "0.5");
    }
    struct snapshot *snapshot = snapshot_create();
    counter_tallies_collect(&tallies, snapshot);
    const struct counter *sold = &snapshot->counters.items[0], *wait = sold + 1;
    assert_true(sold->all.value == 31.5 && sold->by.items[1].value == 1.5);
    assert_string_equal(sold->by.items[1].tags, "pid=2");
    assert_int_equal(sold->all.measured_ns, 3 * NS_PER_S);
    /* The quantiles came with decimal commas. */
    assert_true(wait->all.count == 24 && wait->all.value == 1.5 && wait->by.items[0].p99 == 2.5);
    snapshot_release(snapshot);
    counter_events_finish(&first);
    counter_events_finish(&second);
    counter_tallies_finish(&tallies);
}

static void send_precompiled(struct method_table *table, const char *name, uint64_t address)
{
    struct ipc_payload payload = {0};
    ipc_put_u64(&payload, 1);
    put_texts(&payload, TEXTS("Shop.Orders", name, "void ()"));
    ipc_put_u64(&payload, address);
    struct trace_type type = {RUNTIME_PROVIDER, "", .id = 159};
    method_table_add(table,
                     &(struct trace_event){&type, .payload = {payload.items, payload.count}});
    vec_finish(&payload);
}

static void a_method_of_unknown_size_is_named_only_once_its_neighbours_are_known(void **state)
{
    (void)state;
    struct method_table table = {0};
    send_precompiled(&table, "Place", 0x1fff0);
    assert_null(method_table_name_at(&table, 0x20010, true).function);
    table.is_whole = true;
    assert_null(method_table_name_at(&table, 0x20110, false).function);
    send_precompiled(&table, "Cancel", 0x20100);
    assert_string_equal(method_table_name_at(&table, 0x20010, true).function, "Shop.Orders.Place");
    assert_string_equal(method_table_name_at(&table, 0x20110, true).function, "Shop.Orders.Cancel");
    assert_null(method_table_name_at(&table, 0x1ffe0, true).function);
    assert_null(method_table_name_at(&table, 0x2f000, true).function);
    method_table_finish(&table);
}

static bool has_frames(const struct stack *stack)
{
    return stack->count > 0;
}

static void assert_sentence(const struct slow_call *call, const char *expected)
{
    char *sentence = why_sentence(&call->why, true);
    assert_string_equal(sentence ? sentence : "", expected);
    free(sentence);
}

static void a_pause_is_a_cause_only_where_it_held_the_call_up(void **state)
{
    (void)state;
    struct arena *arena = arena_create();
    struct gc_pauses pauses = {0};
    gc_pauses_add(&pauses, 1100, 1400);
    gc_pauses_add(&pauses, 1450, 1700);
    const struct frame *frame = &(struct frame){.function = "Shop.Orders.Place"};
    struct why_part part = {WHY_BLOCKED, 500, .stretches = {&(struct stretch){0, 500}, 1}};
    struct slow_call call = {500, .started_at_ns = 1000, .why = {&part, 1}};

    const struct slow_call *told = gc_pauses_explain(&pauses, &call, has_frames, arena);
    assert_int_equal(told->gc_ns, 350);
    assert_sentence(told, "500ns blocked, overlapping a garbage collection");
    part.stack = (struct stack){&frame, 1};
    assert_sentence(gc_pauses_explain(&pauses, &call, has_frames, arena),
                    "500ns paused for garbage collection in Shop.Orders.Place");

    call.why.count = 0;
    assert_sentence(gc_pauses_explain(&pauses, &call, has_frames, arena),
                    "350ns paused for garbage collection");
    call.duration_ns = 50000;
    told = gc_pauses_explain(&pauses, &call, has_frames, arena);
    assert_int_equal(told->gc_ns, 550);
    assert_sentence(told, "");
    call.started_at_ns = 1700;
    assert_ptr_equal(gc_pauses_explain(&pauses, &call, has_frames, arena), &call);
    vec_finish(&pauses);
    arena_release(arena);
}

static void a_route_is_its_path_without_the_values(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"/items/7", "[id, 7]", "/items/{id}"},
        {"/v1/orders/1/lines/1", "[order, 1],[line, 1]", "/v1/orders/{order}/lines/{line}"},
        {"/users/users", "[name, users]", "/users/{name}"},
        {"/files/a/b.txt", "[path, a/b],[type, txt]", "/files/{path}.{type}"},
        {"/Home/Edit/3", "[controller, Home],[action, Edit],[id, 3]", "/Home/Edit/{id}"},
        {"/list", "[page_size, 20],[filter, ]", "/list"},
        {"/nowhere", "", "/nowhere"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *route = web_route(cases[i][0], cases[i][1]);
        assert_string_equal(route, cases[i][2]);
        free(route);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_processes_add_up_over_the_same_time),
        cmocka_unit_test(a_method_of_unknown_size_is_named_only_once_its_neighbours_are_known),
        cmocka_unit_test(a_pause_is_a_cause_only_where_it_held_the_call_up),
        cmocka_unit_test(a_route_is_its_path_without_the_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
