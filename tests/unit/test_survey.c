#include "tests/unit/scene.h"

#include "collectors/survey/survey.h"
#include "collectors/symbols/match.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

static size_t position(const struct catalog *catalog, const char *name)
{
    size_t index = 0;
    while (index < catalog->entries.count && strcmp(catalog->entries.items[index].name, name) != 0)
        index++;
    return index;
}

enum {
    POOL_THREADS = 500 /* as in scenes.c */
};

static bool shows_blocked(const struct catalog *catalog, int threads)
{
    vec_each(entry, &catalog->entries)
        if ((int)entry->blocked_threads >= threads)
            return true;
    return false;
}

/* On a loaded machine it can take longer to get enough samples, and to visit every thread. */
static const struct catalog *survey_busy(const struct scene *scene, int blocked_threads)
{
    for (int64_t sample_ns = NS_PER_S / 2;; sample_ns *= 2) {
        const struct catalog *catalog = survey_functions(scene->pid, sample_ns, NULL);
        assert_non_null(catalog);
        if (catalog->samples >= 80 && shows_blocked(catalog, blocked_threads))
            return catalog;
        arena_release(catalog->arena);
        assert_true(sample_ns < 16 * NS_PER_S);
    }
}

static void ranks_hot_functions_above_loops_and_an_idle_pool(void **state)
{
    struct scene *scene = *state;
    scene_start(scene, "SCENES", "pool", "spin", "thread");
    const struct catalog *catalog = survey_busy(scene, POOL_THREADS);
    const struct catalog_entry *entries = catalog->entries.items;
    assert_string_equal(entries[0].name, "hot_leaf");
    assert_true(entries[0].self_share > 0.5);
    static const char *const telling[] = {"warm_leaf", "handle_job", "wait_for_job"};
    static const char *const idle[] = {"pause", "main", "play", "pool_thread", "recurse"};
    for (size_t i = 0; i < COUNT_OF(telling); i++) {
        for (size_t j = 0; j < COUNT_OF(idle); j++)
            assert_true(position(catalog, telling[i]) < position(catalog, idle[j]));
    }
    const struct catalog_entry *caller = &entries[position(catalog, "handle_job")];
    assert_true(caller->total_share > 0.9 && caller->self_share < 0.2);
    assert_int_equal(entries[position(catalog, "wait_for_job")].blocked_threads, POOL_THREADS);
    assert_int_equal(position(catalog, "_start"), catalog->entries.count);
    assert_true(entries[position(catalog, "scenes:job")].is_event);
    assert_true(entries[catalog->entries.count - 1].is_event);
    arena_release(catalog->arena);
}

static void ranks_a_stuck_process_by_where_it_waits(void **state)
{
    struct scene *scene = *state;
    scene_start(scene, "SCENES", "inside", "sleep", "main");
    scene_await(scene, "sleeping", " rest ");
    const struct catalog *catalog = survey_functions(scene->pid, 0, NULL);
    assert_string_equal(catalog->process, "scenes");
    assert_string_equal(catalog->entries.items[0].name, "rest");
    assert_string_equal(catalog->entries.items[1].name, "watched");
    assert_int_equal(catalog->entries.items[0].blocked_threads, 1);
    arena_release(catalog->arena);
}

static void check_probe(struct scene *scene, const struct catalog_entry *entry)
{
    char *text = catalog_entry_probe(entry);
    struct probe probe;
    struct matches matches = {0};
    struct error error = {0};
    if (!probe_parse(&probe, text, &error) ||
        !probe_resolve(&probe, scene->cache, scene->space, scene->pid, &matches, &error))
        fail_msg("%s: %s", text, error.message);
    /* A plain symbol rightly brings in the compiler's clones of its function. */
    size_t found = 0;
    vec_each(match, &matches) {
        if (entry->is_event || match->address == entry->address)
            found++;
        else if (!(image_symbol_at(match->image, match->address)->flags & SYMBOL_CLONE))
            fail_msg("%s also names %s", text, match->symbol);
    }
    assert_int_equal(found, 1);
    matches_finish(&matches);
    probe_finish(&probe);
    free(text);
}

static void each_entry_has_a_probe_of_its_own(void **state)
{
    static const char *const builds[] = {"SCENES", "SCENES_STATIC", "SCENES_GO"};
    struct scene *scene = *state;
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        scene_start(scene, builds[i], "inside", "sleep", "main");
        const struct catalog *catalog = survey_functions(scene->pid, 0, NULL);
        assert_true(catalog->entries.count > 500);
        for (size_t j = 0; j < catalog->entries.count; j++) {
            const struct catalog_entry *entry = &catalog->entries.items[j];
            if (j % 16 == 0 || entry->symbol || entry->is_event || strchr(entry->name, ':'))
                check_probe(scene, entry);
        }
        arena_release(catalog->arena);
    }
}

static void lists_nameless_hot_code_by_address(void **state)
{
    struct scene *scene = *state;
    scene_start(scene, "SCENES_STRIPPED", "pool", "spin", "main");
    const struct catalog *catalog = survey_busy(scene, 0);
    const struct catalog_entry *top = catalog->entries.items;
    assert_int_equal(strtoull(top->name, NULL, 16), top->address);
    assert_true(top->self_share > 0.5);
    check_probe(scene, top);
    arena_release(catalog->arena);
}

static bool forbid_sampling(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_bpf, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {COUNT_OF(filter), filter};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

static void lists_functions_where_sampling_is_forbidden(void **state)
{
    struct scene *scene = *state;
    scene_start(scene, "SCENES", "inside", "spin", "main");
    pid_t child = fork();
    if (child == 0) {
        const struct catalog *catalog =
            forbid_sampling() ? survey_functions(scene->pid, 50 * NS_PER_MS, NULL) : NULL;
        _exit(!catalog || catalog->samples != 0 ||
              position(catalog, "watched") == catalog->entries.count);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

static void escapes_glob_characters_in_a_probe(void **state)
{
    (void)state;
    char *probe =
        catalog_entry_probe(&(struct catalog_entry){.name = "main.(*T).f", .module = "a?"});
    assert_string_equal(probe, "a\\?:main.(\\*T).f");
    free(probe);
}

static void lists_user_processes(void **state)
{
    struct scene *scene = *state;
    scene_start(scene, "SCENES", "inside", "sleep", "thread");
    const struct process_list *list = survey_processes(NULL);
    size_t found = 0;
    vec_each(entry, &list->entries) {
        assert_int_not_equal(entry->pid, getpid());
        assert_string_not_equal(entry->name, "kthreadd");
        assert_true(entry == list->entries.items || entry->cpu_share <= entry[-1].cpu_share);
        if (entry->pid != scene->pid)
            continue;
        found++;
        assert_string_equal(entry->command, "scenes inside sleep thread");
        assert_string_equal(entry->user, "root");
        assert_int_equal(entry->parent_pid, getpid());
        assert_int_equal(entry->threads, 2);
    }
    assert_int_equal(found, 1);
    arena_release(list->arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scene_test(ranks_hot_functions_above_loops_and_an_idle_pool),
        scene_test(ranks_a_stuck_process_by_where_it_waits),
        scene_test(each_entry_has_a_probe_of_its_own),
        scene_test(lists_nameless_hot_code_by_address),
        scene_test(lists_functions_where_sampling_is_forbidden),
        cmocka_unit_test(escapes_glob_characters_in_a_probe),
        scene_test(lists_user_processes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
