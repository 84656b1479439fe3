#include "tests/unit/scene.h"

#include "collectors/survey/survey.h"
#include "collectors/survey/traits.h"
#include "collectors/symbols/match.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

static const struct catalog *survey(const struct scene *scene, int64_t sample_ns)
{
    return survey_functions(&(struct survey_scope){&scene->pid, .pid_count = 1}, sample_ns, NULL);
}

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
        const struct catalog *catalog = survey(scene, sample_ns);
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
    const struct catalog *catalog = survey(scene, 0);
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
        /* The inlined copies of a function's head stand for its `.part`. */
        bool is_for_part = match->is_inlined_only &&
                           image_symbol_at(match->image, entry->address)->flags & SYMBOL_PART;
        if (entry->is_event || match->address == entry->address || is_for_part)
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
        const struct catalog *catalog = survey(scene, 0);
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
        const struct catalog *catalog = forbid_sampling() ? survey(scene, 50 * NS_PER_MS) : NULL;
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

static const struct symbol *symbol_named(const struct scene *scene, const char *name)
{
    size_t count = 0;
    const struct symbol *symbols = image_symbols(scene->space->modules[0].image, &count);
    while (count > 0 && strcmp(symbols[count - 1].names[0], name) != 0)
        count--;
    assert_true(count > 0);
    return &symbols[count - 1];
}

/* `names` has spaces between them. One that ends in a "+" is inlined into the next. */
static struct why_part made_part(const struct scene *scene, int64_t ns, const char *names)
{
    const struct frame **frames = arena_new(scene->arena, const struct frame *, strlen(names));
    size_t count = 0;
    char *rest = arena_strdup(scene->arena, names);
    for (char *name; (name = strsep(&rest, " "));) {
        struct frame *frame = arena_new(scene->arena, struct frame, 1);
        frame->function = name;
        frame->inlined = strchr(name, '+') != NULL;
        name[strcspn(name, "+")] = '\0';
        if (strcmp(name, "...") != 0) {
            const struct symbol *symbol = symbol_named(scene, name);
            frame->module = "scenes";
            /* The extremes: a first instruction, and the return address of a last one. */
            frame->address = symbol->address + (count > 0 ? symbol->size : 0);
        }
        frames[count++] = frame;
    }
    return (struct why_part){WHY_BLOCKED, ns, .stack = {frames, count}};
}

static struct row made_function(const struct scene *scene, const char *name)
{
    return (struct row){
        .name = name, .module = "scenes", .address = symbol_named(scene, name)->address};
}

/* For the first of `rows`, without sampling. */
static void assert_chooses(const struct scene *scene, struct rows rows, const char *expected,
                           const char *account)
{
    const struct callee_choice *choice =
        survey_callees(&(struct survey_scope){&scene->pid, .pid_count = 1},
                       &(struct snapshot){.functions = rows}, rows.items, 0, NULL);
    assert_non_null(choice);
    char names[256] = "";
    const struct module *program = scene->space->modules;
    vec_each(callee, &choice->callees) {
        assert_int_equal(callee->inode, program->inode);
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s ",
                 image_symbol_at(program->image, callee->address)->names[0]);
    }
    assert_string_equal(names, expected);
    if (!strstr(choice->account, account))
        fail_msg("no '%s' in '%s'", account, choice->account);
    arena_release(choice->arena);
}

static void chooses_callees_by_the_slowest_calls(void **state)
{
    struct scene *scene = *state;
    scene_start(scene, "SCENES", "inside", "sleep", "main");
    struct row rows[] = {made_function(scene, "watched"), made_function(scene, "rest")};
    assert_chooses(scene, (struct rows){rows, 1}, "", "through pointers");

    const struct why_part parts[] = {
        made_part(scene, 400, "hot_leaf rest watched"),
        made_part(scene, 200, "warm_leaf ... watched"),
        made_part(scene, 150, "watched"),
        made_part(scene, 80, "hot_leaf yield serve+ watched"),
        made_part(scene, 80, "yield watched"),
        made_part(scene, 50, "jump_out watched"),
    };
    const struct why_part shorter = made_part(scene, 9, "recurse watched");
    const struct slow_call *const calls[] = {
        &(struct slow_call){.duration_ns = 1000, .why = {parts, COUNT_OF(parts)}},
        &(struct slow_call){.duration_ns = 30, .why = {&shorter, 1}},
    };
    rows[0].slowest = (struct slow_calls){calls, 1};
    rows[0].recent = (struct slow_calls){calls, 2};
    assert_chooses(scene, (struct rows){rows, 1}, "rest recurse yield ", "3 seen in its slowest");
    assert_chooses(scene, (struct rows){rows, 2}, "recurse yield ", "2 seen in its slowest");
    rows[1].state = ROW_REMOVED;
    assert_chooses(scene, (struct rows){rows, 2}, "rest recurse yield ", "3 seen in its slowest");
}

static void goes_by_the_code_only_where_nothing_else_tells(void **state)
{
    struct scene *scene = *state;
    scene_start(scene, "SCENES", "inside", "sleep", "main");
    struct row rows[] = {made_function(scene, "handle_job"), made_function(scene, "warm_leaf")};
    assert_chooses(scene, (struct rows){rows, 2}, "hot_leaf ", "1 named in its code, since");
    assert_chooses(scene, (struct rows){rows + 1, 1}, "", "calls no other function");

    const struct why_part part = made_part(scene, 9, "warm_leaf handle_job");
    const struct slow_call *call = &(struct slow_call){.duration_ns = 10, .why = {&part, 1}};
    rows[0].slowest = (struct slow_calls){&call, 1};
    assert_chooses(scene, (struct rows){rows, 1}, "warm_leaf hot_leaf ", "1 named in its code");

    /* This one has too many callees to take them all. */
    const struct why_part rest = made_part(scene, 9, "rest play_with_second_stack");
    call = &(struct slow_call){.duration_ns = 10, .why = {&rest, 1}};
    rows[0] = made_function(scene, "play_with_second_stack");
    rows[0].slowest = (struct slow_calls){&call, 1};
    assert_chooses(scene, (struct rows){rows, 1}, "rest ", "more are left");
}

static bool is_lock(const char *name)
{
    return function_is_lock(&(struct symbol){.names = &name, .name_count = 1});
}

static void knows_a_lock_by_its_name(void **state)
{
    (void)state;
    assert_true(is_lock("pthread_rwlock_wrlock") && is_lock("_ZN5Mutex4waitEv"));
    assert_true(is_lock("lock_slow") && is_lock("publicLock"));
    assert_false(is_lock("pthread_cond_clockwait") || is_lock("BlockingQueue_take"));
    /* Queue::pop(Mutex*) */
    assert_false(is_lock("_ZN5Queue3popEP5Mutex"));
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
        scene_test(chooses_callees_by_the_slowest_calls),
        scene_test(goes_by_the_code_only_where_nothing_else_tells),
        cmocka_unit_test(knows_a_lock_by_its_name),
        scene_test(lists_user_processes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
