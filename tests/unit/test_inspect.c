#include "tests/unit/scene.h"

#include "collectors/proc/task.h"

static const struct {
    const char *name;
    enum call_verdict verdict;
} verdicts[] = {
    {"inside", CALL_ON_STACK},
    {"recursion", CALL_ON_STACK},
    {"realigned", CALL_ON_STACK},
    {"no-table", CALL_ON_STACK},
    {"no-way-up", CALL_UNSURE},
    {"jumped", CALL_LEFT},
    {"jumped-buffer", CALL_LEFT},
    {"coroutine-runs/heap", CALL_ON_STACK},
    {"coroutine-runs/array", CALL_ON_STACK},
    {"coroutine-waits/heap", CALL_SUSPENDED},
    {"coroutine-waits/array", CALL_SUSPENDED},
    {"coroutine-called/heap", CALL_SUSPENDED},
    {"coroutine-called/array", CALL_SUSPENDED},
    {"coroutine-jumped/heap", CALL_LEFT},
    {"coroutine-jumped/array", CALL_LEFT},
    {"signal-interrupts/heap", CALL_ON_STACK},
    {"signal-interrupts/array", CALL_ON_STACK},
    {"signal-after-jump/heap", CALL_LEFT},
    {"signal-after-jump/array", CALL_LEFT},
    {"signal-jumped/heap", CALL_LEFT},
    {"signal-jumped/array", CALL_LEFT},
};

static void check_verdicts(struct scene *scene, const char *build, const char *activity,
                           const char *thread, bool may_be_unsure)
{
    int wrong = 0;
    for (size_t i = 0; i < COUNT_OF(verdicts); i++) {
        scene_start(scene, build, verdicts[i].name, activity, thread);
        scene_await(scene, strcmp(activity, "spin") == 0 ? "running" : "sleeping", " rest ");
        enum call_verdict verdict = judge_call(&scene->view, scene->slot);
        if (verdict == verdicts[i].verdict || (may_be_unsure && verdict == CALL_UNSURE))
            continue;
        print_error("%s %s %s %s: verdict %d, not %d, in%s\n", build, verdicts[i].name, activity,
                    thread, verdict, verdicts[i].verdict, scene->stack);
        wrong++;
    }
    assert_int_equal(wrong, 0);
}

static void judges_calls_of_sleeping_threads(void **state)
{
    check_verdicts(*state, "SCENES", "sleep", "main", false);
    check_verdicts(*state, "SCENES", "sleep", "thread", false);
    check_verdicts(*state, "SCENES_FRAME_POINTERS", "sleep", "thread", false);
    check_verdicts(*state, "SCENES_STATIC", "sleep", "thread", false);
}

/* A sample stops at the first page that was never touched, and what lies past it is in doubt. */
static void never_misjudges_a_running_thread(void **state)
{
    check_verdicts(*state, "SCENES", "spin", "main", true);
    check_verdicts(*state, "SCENES_FRAME_POINTERS", "spin", "thread", true);
}

static void is_sure_of_plain_cases_in_a_running_thread(void **state)
{
    struct scene *scene = *state;
    scene_start(scene, "SCENES", "recursion", "spin", "thread");
    scene_await(scene, "running", " rest recurse recurse ");
    assert_int_equal(scene->view.frame_count, UNWIND_MAX_FRAMES);
    assert_true(scene->view.depth > 1000);
    assert_int_equal(judge_call(&scene->view, scene->slot), CALL_ON_STACK);

    scene_start(scene, "SCENES", "jumped", "spin", "main");
    scene_await(scene, "running", " rest ");
    assert_int_equal(judge_call(&scene->view, scene->slot), CALL_LEFT);
}

static void works_without_bpf(void **state)
{
    struct scene *scene = *state;
    inspector_avoid_bpf(scene->inspector);
    check_verdicts(scene, "SCENES", "sleep", "thread", true);
    check_verdicts(scene, "SCENES_FRAME_POINTERS", "sleep", "main", true);
    scene_start(scene, "SCENES", "coroutine-waits/heap", "sleep", "main");
    scene_await(scene, "sleeping", " rest play_with_second_stack play main ");
    assert_int_equal(judge_call(&scene->view, scene->slot), CALL_SUSPENDED);
}

static void tells_which_function_owns_a_return_address(void **state)
{
    struct scene *scene = *state;
    scene_start(scene, "SCENES", "inside", "sleep", "main");
    scene_await(scene, "sleeping", " rest watched ");
    const struct raw_frame *owner = thread_view_frame(&scene->view, scene->slot);
    assert_non_null(owner);
    assert_string_equal(unwinder_describe(scene->unwinder, scene->space, owner->pc, true)->function,
                        "watched");
    assert_in_range(scene->slot, scene->view.stack_low, scene->view.stack_high);
}

static void sees_stopped_and_ended_threads(void **state)
{
    struct scene *scene = *state;
    scene_start(scene, "SCENES", "inside", "spin", "main");
    kill(scene->pid, SIGSTOP);
    scene_await(scene, "stopped", " rest watched play main ");

    siginfo_t info;
    kill(scene->pid, SIGKILL);
    waitid(P_PID, (id_t)scene->pid, &info, WEXITED | WNOWAIT);
    assert_false(
        inspect_thread(scene->inspector, scene->space, scene->pid, scene->tid, NULL, &scene->view));
}

static void sees_every_thread_of_a_pool(void **state)
{
    struct scene *scene = *state;
    scene_start(scene, "SCENES_FRAME_POINTERS", "pool", "sleep", "main");
    struct task_ids tids = {0};
    task_list(scene->pid, &tids);
    assert_int_equal(tids.count, 501);
    vec_each(tid, &tids) {
        scene->tid = *tid;
        scene_await(scene, "sleeping",
                    *tid == scene->pid ? " serve " : " wait_for_job pool_thread ");
        assert_true(scene->view.complete);
    }
    vec_finish(&tids);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scene_test(judges_calls_of_sleeping_threads),
        scene_test(never_misjudges_a_running_thread),
        scene_test(is_sure_of_plain_cases_in_a_running_thread),
        scene_test(works_without_bpf),
        scene_test(tells_which_function_owns_a_return_address),
        scene_test(sees_stopped_and_ended_threads),
        scene_test(sees_every_thread_of_a_pool),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
