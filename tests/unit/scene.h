/* Runs a build of tests/targets/scenes.c and looks at it. The build is named by a variable of the
 * environment, which meson sets. */
#pragma once

#include "base/clock.h"
#include "base/vec.h"
#include "collectors/stacks/inspect.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

struct scene {
    pid_t pid, tid;
    uint64_t slot;
    struct arena *arena;
    struct image_cache *cache;
    struct space *space;
    struct unwinder *unwinder;
    struct inspector *inspector;
    struct thread_view view;
    char stack[4096]; /* the view's functions, each with a space before and after it */
};

static inline void scene_require(bool condition, const char *what)
{
    if (condition)
        return;
    const char *ci = getenv("CI");
    if (ci && strcmp(ci, "true") == 0)
        fail_msg("needs %s", what);
    print_message("needs %s\n", what);
    skip();
}

static inline int scene_setup(void **state)
{
    struct scene *scene = xcalloc(1, sizeof(*scene));
    scene->arena = arena_create();
    scene->cache = image_cache_create();
    scene->unwinder = unwinder_create(scene->arena);
    scene->inspector = inspector_create(scene->unwinder);
    *state = scene;
    return 0;
}

static inline void scene_stop(struct scene *scene)
{
    if (scene->pid > 0) {
        kill(scene->pid, SIGKILL);
        waitpid(scene->pid, NULL, 0);
    }
    space_release(scene->space);
    scene->space = NULL;
    scene->pid = 0;
}

static inline int scene_teardown(void **state)
{
    struct scene *scene = *state;
    scene_stop(scene);
    inspector_destroy(scene->inspector);
    unwinder_destroy(scene->unwinder);
    image_cache_destroy(scene->cache);
    arena_release(scene->arena);
    free(scene);
    return 0;
}

static inline uint64_t scene_read_value(FILE *output)
{
    char line[64];
    assert_non_null(fgets(line, sizeof(line), output));
    return strtoull(line + strcspn(line, "=") + 1, NULL, 10);
}

static inline void scene_start(struct scene *scene, const char *build, const char *name,
                               const char *activity, const char *thread)
{
    const char *path = getenv(build);
    scene_require(geteuid() == 0, "root, for BPF and sampling");
    scene_require(path != NULL, build);
    scene_stop(scene);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    scene->pid = fork();
    if (scene->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], STDOUT_FILENO);
        if (path)
            execl(path, "scenes", name, activity, thread, NULL);
        _exit(127);
    }
    close(ends[1]);
    FILE *output = fdopen(ends[0], "r");
    scene->tid = (pid_t)scene_read_value(output);
    scene->slot = scene_read_value(output);
    fclose(output);
    scene->space = space_read(scene->cache, scene->pid, NULL);
    assert_non_null(scene->space);
}

static inline void scene_name_frames(struct scene *scene, const struct raw_frame *frames,
                                     size_t count)
{
    size_t length = (size_t)sprintf(scene->stack, " ");
    for (size_t i = 0; i < count && length < sizeof(scene->stack); i++) {
        const struct frame *frame =
            unwinder_describe(scene->unwinder, scene->space, frames[i].pc, i > 0);
        const char *name =
            frame->module && frame->module[0] == '[' ? frame->module : frame->function;
        length += (size_t)snprintf(scene->stack + length, sizeof(scene->stack) - length, "%s ",
                                   name ? name : "?");
    }
}

/* Inspects the thread until it is in `state` with `functions` on its stack. */
static inline void scene_await(struct scene *scene, const char *state, const char *functions)
{
    struct thread_view *view = &scene->view;
    for (int64_t end_ns = clock_monotonic_ns() + 20 * NS_PER_S; clock_monotonic_ns() < end_ns;) {
        assert_true(
            inspect_thread(scene->inspector, scene->space, scene->pid, scene->tid, NULL, view));
        scene_name_frames(scene, view->frames, view->frame_count);
        if (strcmp(view->state, state) == 0 && strstr(scene->stack, functions))
            return;
        usleep(1000);
    }
    fail_msg("never %s in '%s'; last %s in '%s'", state, functions, view->state, scene->stack);
}

#define scene_test(function) cmocka_unit_test_setup_teardown(function, scene_setup, scene_teardown)
