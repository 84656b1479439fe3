/* The agent's recorder, called as probed code calls it. */
#include "agent/recorder.h"
#include "agent/tasks.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <cmocka.h>

enum {
    ROW = 1,
    THREADS = 4,
    CALLS = 20000,
};

static const uint64_t no_frame[2];

struct scene {
    struct recording *recording;
    uint64_t probe;
};

static int set_up_group(void **state)
{
    struct scene *scene = *state = calloc(1, sizeof *scene);
    scene->recording = mmap(NULL, sizeof *scene->recording, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return !recorder_init(scene->recording);
}

static int tear_down_group(void **state)
{
    free(*state);
    return 0;
}

static int start_session(void **state)
{
    struct scene *scene = *state;
    recorder_stop();
    madvise(scene->recording, sizeof *scene->recording, MADV_DONTNEED);
    scene->probe = recorder_probe(recorder_start(), ROW);
    scene->recording->rows[ROW].enabled = true;
    return 0;
}

static uint64_t completed_in(const struct recording *recording, const struct recorded_figures *sums)
{
    uint64_t count = 0;
    for (size_t octave = 0; octave < RECORDING_OCTAVES; octave++)
        for (size_t i = 0; sums->chunks[octave] && i < RECORDING_SUB_BUCKETS; i++)
            count += recording->chunks[sums->chunks[octave]].counts[i];
    return count;
}

static uint64_t completed(const struct scene *scene)
{
    const struct recording *recording = scene->recording;
    uint64_t count = completed_in(recording, &recording->rows[ROW].figures);
    for (size_t i = 1; i <= recording->last_shard; i++)
        count += completed_in(recording, &recording->shards[i].figures);
    return count;
}

static uint64_t enter(const struct scene *scene)
{
    return recorder_enter(scene->probe, no_frame, 0, NULL);
}

static void leave(const struct scene *scene, uint64_t ticket, uint32_t task_id)
{
    recorder_leave(scene->probe, ticket, no_frame, &(struct call_end){.task_id = task_id});
}

static void *make_calls(void *scene)
{
    for (int i = 0; i < CALLS; i++)
        leave(scene, enter(scene), 0);
    return NULL;
}

static void test_threads_lose_no_call_and_give_their_lanes_back(void **state)
{
    const struct scene *scene = *state;
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, make_calls, *state);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(completed(scene), THREADS * CALLS);
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(scene->recording->lanes[i].state, RECORDED_LANE_ENDED);
}

static void test_calls_that_nest_too_deeply_are_untimed(void **state)
{
    const struct scene *scene = *state;
    uint64_t tickets[2000];
    for (size_t i = 0; i < 2000; i++)
        tickets[i] = enter(scene);
    for (size_t i = 2000; i-- > 0;)
        leave(scene, tickets[i], 0);
    uint64_t untimed = scene->recording->rows[ROW].figures.untimed;
    assert_in_range(completed(scene), 1000, 1100);
    assert_int_equal(completed(scene) + untimed, 2000);
    assert_int_equal(scene->recording->lost[RECORDING_LOST_DEEP], untimed);
}

static void test_a_task_is_counted_once_whichever_end_comes_first(void **state)
{
    const struct scene *scene = *state;
    recorder_suspend(enter(scene), no_frame, 7);
    assert_int_equal(completed(scene), 0);
    leave(scene, recorder_resume(scene->probe, 0, 7), 7);
    assert_int_equal(completed(scene), 1);

    uint64_t first_run = enter(scene);
    leave(scene, recorder_resume(scene->probe, 0, 8), 8);
    assert_int_equal(completed(scene), 1);
    recorder_suspend(first_run, no_frame, 8);
    assert_int_equal(completed(scene), 2);

    /* One that began before its probe was in place. */
    leave(scene, recorder_resume(scene->probe, 0, 9), 9);
    assert_int_equal(completed(scene), 2);
    assert_int_equal(scene->recording->tasks_taken[0], 0);
}

static void test_a_task_that_resumes_before_it_is_filed_keeps_its_children(void **state)
{
    const struct scene *scene = *state;
    uint64_t first_run = enter(scene);
    uint64_t second_run = recorder_resume(scene->probe, 0, 7);
    recorder_suspend(enter(scene), no_frame, 8);
    recorder_suspend(second_run, no_frame, 7);
    recorder_suspend(first_run, no_frame, 7);
    const struct recorded_call *child = tasks_find(scene->recording, 8);
    assert_int_equal(child->waiting.parent, 7);
    assert_int_equal(scene->recording->nodes[child->node].parent,
                     tasks_find(scene->recording, 7)->node);
}

static void test_tasks_without_room_or_probe_are_untimed(void **state)
{
    const struct scene *scene = *state;
    for (uint32_t id = 1; id <= RECORDING_TASKS + 5; id++)
        recorder_suspend(enter(scene), no_frame, id);
    assert_int_equal(scene->recording->rows[ROW].figures.untimed, 5);
    assert_int_equal(scene->recording->lost[RECORDING_LOST_TASKS], 5);
    recorder_drop_row(ROW);
    assert_int_equal(scene->recording->rows[ROW].figures.untimed, RECORDING_TASKS + 5);
}

static void test_code_of_an_earlier_session_counts_nothing(void **state)
{
    const struct scene earlier = *(const struct scene *)*state;
    uint64_t old_ticket = enter(&earlier);
    start_session(state);
    uint64_t ticket = enter(*state);
    leave(&earlier, old_ticket, 0);
    assert_int_equal(enter(&earlier), 0);
    assert_int_equal(completed(*state), 0);
    leave(*state, ticket, 0);
    assert_int_equal(completed(*state), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_threads_lose_no_call_and_give_their_lanes_back, start_session),
        cmocka_unit_test_setup(test_calls_that_nest_too_deeply_are_untimed, start_session),
        cmocka_unit_test_setup(test_a_task_is_counted_once_whichever_end_comes_first,
                               start_session),
        cmocka_unit_test_setup(test_a_task_that_resumes_before_it_is_filed_keeps_its_children,
                               start_session),
        cmocka_unit_test_setup(test_tasks_without_room_or_probe_are_untimed, start_session),
        cmocka_unit_test_setup(test_code_of_an_earlier_session_counts_nothing, start_session),
    };
    return cmocka_run_group_tests(tests, set_up_group, tear_down_group);
}
