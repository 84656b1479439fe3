/* The pure parts of explaining a call: keeping episodes, adding up parts, and the words. */
#include "base/clock.h"
#include "collectors/why/named_stacks.h"
#include "collectors/why/objects.h"
#include "collectors/why/parts.h"
#include "snapshot/incidents.h"
#include "snapshot/why.h"

#include <arpa/inet.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* From "inner outer", where a name that starts with ':' is in libc. */
static struct stack stack_named(struct arena *arena, const char *names)
{
    VEC(const struct frame *) frames = {0};
    char *rest = arena_strdup(arena, names);
    for (char *name; (name = strsep(&rest, " ")) && *name;) {
        struct frame *frame = arena_new(arena, struct frame, 1);
        *frame = (struct frame){name + (*name == ':'), *name == ':' ? "libc.so.6" : "app",
                                .address = hash_text(0, name)};
        vec_push(&frames, frame);
    }
    struct stack stack = {arena_copy_vec(arena, &frames), frames.count};
    vec_finish(&frames);
    return stack;
}

static void assert_text(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    free(text);
}

static int64_t share_of(const struct timeline *timeline, uint64_t key, int64_t from_ns,
                        int64_t to_ns)
{
    int64_t ns = 0;
    struct episodes episodes = timeline_of(timeline, key);
    vec_each(episode, &episodes)
        ns += episode_share_ns(*episode, from_ns, to_ns);
    return ns;
}

static void a_long_call_keeps_its_time_in_bounded_memory(void **state)
{
    (void)state;
    struct timeline timeline = {0};
    int64_t now_ns = NS_PER_S;
    for (uint64_t i = 0; i < 100000; i++) {
        const uint64_t stack[] = {0x1000 * (1 + hash_number(1, i) % 3), 0x9000};
        now_ns += 2 * NS_PER_MS;
        timeline_add(&timeline, 1,
                     &(struct episode){WHY_BLOCKED, now_ns, NS_PER_MS, NS_PER_MS, NS_PER_S,
                                       .stack = {stack, 2}});
    }
    assert_in_range(timeline_of(&timeline, 1).count, 1, 512);
    assert_in_range(share_of(&timeline, 1, 0, now_ns), 99 * NS_PER_S, 100 * NS_PER_S);
    assert_in_range(share_of(&timeline, 1, now_ns - 10 * NS_PER_S, now_ns), 49 * NS_PER_S / 10,
                    51 * NS_PER_S / 10);
    assert_int_equal(share_of(&timeline, 1, now_ns - 10 * NS_PER_MS, now_ns), 5 * NS_PER_MS);
    timeline_finish(&timeline);
}

static void many_threads_share_the_memory_and_the_latest_stay(void **state)
{
    (void)state;
    struct timeline timeline = {0};
    const uint64_t stack[100] = {0};
    for (int64_t i = 1; i <= 50000; i++) {
        timeline_add(
            &timeline, (uint64_t)i,
            &(struct episode){WHY_BLOCKED, i * NS_PER_MS, 100, 100, .stack = {stack, 100}});
        assert_in_range(timeline.bytes, 1, 2 << 20);
        assert_int_equal(share_of(&timeline, (uint64_t)MAX(i - 500, 1), 0, INT64_MAX), 100);
    }
    assert_in_range(timeline.by_key.count, 1, 3000);
    timeline_finish(&timeline);
}

static void blurring_parts_loses_no_time(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 200; seed++) {
        struct arena *arena = arena_create();
        struct part_sums sums = {0};
        int64_t times_ns[3] = {0};
        for (uint64_t i = 0, bits = seed; i < seed; i++) {
            bits = hash_number(bits, 1);
            struct why_part piece = {
                bits % 3, 1 + (int64_t)(bits >> 44),
                stack_named(arena, arena_printf(arena, "f%d g%d top", (int)(bits >> 8 & 15),
                                                (int)(bits >> 12 & 3))),
                .object = bits % 3 == WHY_BLOCKED ? arena_printf(arena, "%d", (int)(bits >> 16 & 7))
                                                  : NULL};
            times_ns[piece.state] += piece.ns;
            part_sums_add(&sums, &piece, &(struct stretch){(int64_t)i << 21, piece.ns});
        }
        struct why why = part_sums_take(&sums, arena);
        assert_in_range(why.count, 1, WHY_MOST_PARTS);
        vec_each(part, &why) {
            assert_true(part == why.items || part[-1].ns >= part->ns);
            assert_string_equal(part->stack.items[part->stack.count - 1]->function, "top");
            assert_in_range(part->stretches.count, 1, WHY_MOST_STRETCHES);
            times_ns[part->state] -= part->ns;
        }
        assert_memory_equal(times_ns, (int64_t[3]){0}, sizeof times_ns);
        arena_release(arena);
    }
}

static void a_stack_ends_with_the_probed_function(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a f b f main", "a f b f"},
        {"a jumped_to main start", "a jumped_to f"},
        {"a b", "a b ... f"},
        {"", "f"},
    };
    struct arena *arena = arena_create();
    struct stack call = stack_named(arena, "f");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct stack whole = stack_named(arena, cases[i][0]);
        struct stack inside =
            stack_inside_call(arena, whole, call.items[0], i == 1 ? whole.items[2] : NULL);
        struct stack expected = stack_named(arena, cases[i][1]);
        assert_int_equal(inside.count, expected.count);
        for (size_t j = 0; j < inside.count; j++)
            assert_string_equal(inside.items[j]->function, expected.items[j]->function);
    }
    arena_release(arena);
}

static void the_sentence_adds_up_what_has_one_cause(void **state)
{
    (void)state;
    struct arena *arena = arena_create();
    struct waker indexer = {1, 2, "indexer", .held_lock = true,
                            .stack = stack_named(arena, ":memcpy rebuild_index run :start_thread")};
    struct why_part wait = {
        WHY_BLOCKED,
        22 * NS_PER_MS,
        stack_named(arena, ":__lll_lock_wait :pthread_mutex_lock read_cache serve"),
        REASON_MUTEX,
        "futex",
        "cache_lock",
        .waited_for = &indexer};
    struct why_part parts[] = {
        {WHY_RUNNING, 30 * NS_PER_MS, .stack = stack_named(arena, "hash parse serve")},
        wait,
        wait,
        {WHY_RUNNING, 0, .stack = stack_named(arena, "lex parse serve")},
    };
    parts[2].ns = 20 * NS_PER_MS;
    parts[2].waited_for = NULL;
    struct why why = {parts, COUNT_OF(parts)};
    assert_text(why_sentence(&why, true),
                "42.0ms blocked in pthread_mutex_lock under read_cache, on "
                "cache_lock, held by thread indexer in rebuild_index");
    assert_text(why_cause(&why), "waiting for cache_lock");
    parts[3].ns = 30 * NS_PER_MS;
    assert_text(why_sentence(&why, true), "60.0ms running in parse under serve");
    assert_int_equal(why_unexplained_ns(&why, 110 * NS_PER_MS), 8 * NS_PER_MS);
    assert_null(why_sentence(&(struct why){0}, true));
    arena_release(arena);
}

static void only_nested_calls_of_one_stall_are_one_incident(void **state)
{
    (void)state;
    struct arena *arena = arena_create();
    const struct row outer = {1, .name = "outer"};
    const struct row inner = {2, .name = "inner"};
    struct stack under = stack_named(arena, "inner outer main");
    const struct slow_call calls[] = {
        {800000, 1200000, .tid = 1, .stack = under},
        {100000, 1050000, .tid = 1, .stack = under}, /* too small a part of it */
        {800000, 1100000, .tid = 2, .stack = under}, /* on another thread */
        {800000, 1100000, .tid = 1, .stack = stack_named(arena, "inner other"),
         .time.running_ns = UNKNOWN},
        {1000000, 1000000, .tid = 1, .stack = stack_named(arena, "outer main")},
    };
    struct incident_member members[COUNT_OF(calls)];
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        members[i] = (struct incident_member){i == 4 ? &outer : &inner, .call = &calls[i]};
    incidents_group(members, COUNT_OF(members));
    assert_ptr_equal(members[0].call, &calls[4]);
    assert_ptr_equal(members[1].call, &calls[0]);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        assert_int_equal(members[i].inner_count, i == 0);
    arena_release(arena);
}

static void objects_have_the_names_that_people_know(void **state)
{
    (void)state;
    struct pd_object object = {7, PD_OBJECT_FILE, 11, .names = "log\0b\0data"};
    assert_text(object_name(&object), "/data/b/log");
    object.kind = PD_OBJECT_CUT_FILE;
    assert_text(object_name(&object), ".../data/b/log");
    object = (struct pd_object){7, PD_OBJECT_SOCKET, .family = AF_INET6, .peer_port = htons(80)};
    object.peer_address[15] = 1;
    assert_text(object_name(&object), "[::1]:80");
    object = (struct pd_object){7, PD_OBJECT_SOCKET, 4, AF_UNIX, .names = "\0bus"};
    assert_text(object_name(&object), "@bus");
    object.name_bytes = 0;
    assert_text(object_name(&object), "socket:[7]");
    assert_string_equal(syscall_name(__NR_fsync), "fsync");
    assert_null(syscall_name(-2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_call_keeps_its_time_in_bounded_memory),
        cmocka_unit_test(many_threads_share_the_memory_and_the_latest_stay),
        cmocka_unit_test(blurring_parts_loses_no_time),
        cmocka_unit_test(a_stack_ends_with_the_probed_function),
        cmocka_unit_test(the_sentence_adds_up_what_has_one_cause),
        cmocka_unit_test(only_nested_calls_of_one_stall_are_one_incident),
        cmocka_unit_test(objects_have_the_names_that_people_know),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
