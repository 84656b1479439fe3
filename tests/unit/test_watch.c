#include "cli/watch/limits.h"
#include "cli/watch/successor.h"

#include "base/clock.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* One function whose calls take either 1 ms or 100 ms. */
struct scene {
    struct profile profile;
    struct limits limits;
    int64_t fast, slow, seconds;
    int64_t inflated; /* the slow calls that would be fast without the probes inside them */
    int64_t stopped_ns;
    int new_breaches;
};

static void scene_init(struct scene *scene, const char *subject, const char *limit)
{
    *scene = (struct scene){0};
    profile_init(&scene->profile);
    assert_true(profile_add_limit(&scene->profile, subject, limit, NULL));
}

static void scene_finish(struct scene *scene)
{
    limits_finish(&scene->limits);
    profile_finish(&scene->profile);
}

static struct figures figures_of(struct bucket buckets[2], int64_t fast, int64_t slow)
{
    buckets[0] = (struct bucket){NS_PER_MS, NS_PER_MS + 1, fast};
    buckets[1] = (struct bucket){100 * NS_PER_MS, 100 * NS_PER_MS + 1, slow};
    return (struct figures){.calls = fast + slow,
                            .completed = fast + slow,
                            .total_ns = (fast + 100 * slow) * NS_PER_MS,
                            .min_ns = NS_PER_MS,
                            .max_ns = (slow ? 100 : 1) * NS_PER_MS,
                            .histogram = {buckets + !fast, !!fast + !!slow}};
}

static void pass_second(struct scene *scene, int64_t fast, int64_t slow)
{
    scene->fast += fast;
    scene->slow += slow;
    struct bucket buckets[2], net_buckets[2];
    const struct figures net =
        figures_of(net_buckets, scene->fast + scene->inflated, scene->slow - scene->inflated);
    const struct row row = {
        .id = 1,
        .name = "work",
        .symbol = "work",
        .module = "app",
        .figures = figures_of(buckets, scene->fast, scene->slow),
        .less_probes = scene->inflated ? &net : NULL,
    };
    const struct snapshot snapshot = {.elapsed_ns = ++scene->seconds * NS_PER_S,
                                      .target.stopped_ns = scene->stopped_ns,
                                      .functions = {&row, 1}};
    struct breaches breaches = {0};
    limits_check(&scene->limits, &scene->profile, &snapshot, &breaches);
    vec_each(breach, &breaches)
        scene->new_breaches += breach->is_new;
    vec_finish(&breaches);
}

static void one_outlier_raises_no_alarm(void **state)
{
    (void)state;
    static const char *const limits[] = {"p99>5ms", "mean>2ms"};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct scene scene;
        scene_init(&scene, NULL, limits[i]);
        pass_second(&scene, 0, 1);
        pass_second(&scene, 30, 0);
        assert_int_equal(scene.new_breaches, 0);
        scene_finish(&scene);
    }
}

static void chance_raises_no_alarm_in_a_day(void **state)
{
    (void)state;
    struct scene scene;
    scene_init(&scene, "work", "p99>5ms");
    uint64_t seed = 1;
    for (int second = 0; second < 86400; second++) {
        int slow = 0;
        for (int call = 0; call < 50; call++) {
            seed = seed * UINT64_C(6364136223846793005) + 1;
            slow += (seed >> 33) % 1000 < 7;
        }
        pass_second(&scene, 50 - slow, slow);
    }
    assert_int_equal(scene.new_breaches, 0);
    scene_finish(&scene);
}

static void each_bad_spell_is_one_alarm(void **state)
{
    (void)state;
    static const char *const limits[] = {"p99>5ms", "avg>5ms"};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct scene scene;
        scene_init(&scene, "app:wo*", limits[i]);
        for (int spell = 1; spell <= 2; spell++) {
            for (int second = 0; second < 100; second++)
                pass_second(&scene, 1000, 0);
            pass_second(&scene, 800, 200);
            assert_int_equal(scene.new_breaches, spell);
            pass_second(&scene, 800, 200);
            assert_int_equal(scene.new_breaches, spell);
        }
        scene_finish(&scene);
    }
}

static void time_that_probes_added_raises_no_alarm(void **state)
{
    (void)state;
    static const char *const limits[] = {"p99>5ms", "avg>5ms"};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct scene scene;
        scene_init(&scene, NULL, limits[i]);
        pass_second(&scene, 1000, 0);
        scene.inflated = 200;
        pass_second(&scene, 800, 200);
        assert_int_equal(scene.new_breaches, 0);
        pass_second(&scene, 800, 200);
        assert_int_equal(scene.new_breaches, 1);
        scene_finish(&scene);
    }
}

static void a_stop_drops_its_window_and_the_next(void **state)
{
    (void)state;
    struct scene scene;
    scene_init(&scene, NULL, "p99>5ms");
    pass_second(&scene, 1000, 0);
    scene.stopped_ns = NS_PER_S;
    pass_second(&scene, 800, 200);
    pass_second(&scene, 800, 200);
    pass_second(&scene, 1000, 0);
    assert_int_equal(scene.new_breaches, 0);
    pass_second(&scene, 800, 200);
    assert_int_equal(scene.new_breaches, 1);
    scene_finish(&scene);
}

static void a_limit_binds_only_its_subject(void **state)
{
    (void)state;
    struct scene scene;
    scene_init(&scene, "libc:work", "p50>5ms");
    pass_second(&scene, 0, 1000);
    assert_int_equal(scene.new_breaches, 0);
    scene_finish(&scene);
}

static void titles_tell_services_apart(void **state)
{
    (void)state;
    static const struct {
        const char *program, *command, *other_program, *other_command;
        bool same;
    } cases[] = {
        {"./app", "./app -p 1", "/opt/app", "/opt/app -p 1", true},
        {"app", "app -p 1", "app", "app -p 2", false},
        {"app", "app", "app", "app --client", false},
        {"python3", "python3 a.py", "python3", "python3 b.py", false},
        {"redis *:6379", "redis *:6379", "redis *:6380", "redis *:6380", false},
        {"redis unix:/a", "redis unix:/a", "redis unix:/b", "redis unix:/b", false},
        {"app: :80 busy 7/8", "app: :80 busy 7/8", "app: :80 idle", "app: :80 idle", true},
        {"app: master", "app: master", "app", "app -s reload", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct process_facts old = {
            .executable = "/opt/app", .program = cases[i].program, .command = cases[i].command};
        const struct process_facts other = {.executable = "/opt/app",
                                            .program = cases[i].other_program,
                                            .command = cases[i].other_command};
        if (successor_titles_agree(&old, &other) != cases[i].same)
            fail_msg("'%s' and '%s'", old.command, other.command);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_outlier_raises_no_alarm),
        cmocka_unit_test(chance_raises_no_alarm_in_a_day),
        cmocka_unit_test(each_bad_spell_is_one_alarm),
        cmocka_unit_test(time_that_probes_added_raises_no_alarm),
        cmocka_unit_test(a_stop_drops_its_window_and_the_next),
        cmocka_unit_test(a_limit_binds_only_its_subject),
        cmocka_unit_test(titles_tell_services_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
