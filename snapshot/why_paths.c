#include "snapshot/why_paths.h"

#include "base/vec.h"
#include "snapshot/figures.h"

#include <string.h>

static const char *frame_name(struct arena *arena, const struct frame *frame)
{
    if (frame->function)
        return frame->function;
    return arena_printf(arena, "[%s]", frame->module ? frame->module : "unknown");
}

static const char *wait_name(struct arena *arena, const struct why_part *part)
{
    if (part->state == WHY_RUNNABLE)
        return arena_printf(arena, "[%s]", part->reason ? part->reason : "waiting for a CPU");
    if (part->object)
        return arena_printf(arena, "[blocked on %s]", part->object);
    const char *what = part->reason ? part->reason : part->syscall;
    return what ? arena_printf(arena, "[blocked: %s]", what) : "[blocked]";
}

static struct why_path path_of(struct arena *arena, const struct why_part *part)
{
    const char **names = arena_new(arena, const char *, part->stack.count + 1);
    size_t count = 0;
    for (size_t i = part->stack.count; i-- > 0;) {
        names[count] = frame_name(arena, part->stack.items[i]);
        count += !count || strcmp(names[count], names[count - 1]) != 0;
    }
    if (part->state != WHY_RUNNING || !count)
        names[count++] = part->state == WHY_RUNNING ? "[running]" : wait_name(arena, part);
    return (struct why_path){{names, count}, part->state, part->ns};
}

size_t why_paths_shared(const struct why_path *a, const struct why_path *b)
{
    size_t count = 0;
    while (count < MIN(a->names.count, b->names.count) &&
           strcmp(a->names.items[count], b->names.items[count]) == 0)
        count++;
    return count;
}

static int compare_paths(const void *left, const void *right)
{
    const struct why_path *a = left;
    const struct why_path *b = right;
    size_t shared = why_paths_shared(a, b);
    if (shared == MIN(a->names.count, b->names.count))
        return COMPARE(b->names.count, a->names.count);
    return strcmp(a->names.items[shared], b->names.items[shared]);
}

struct why_paths why_paths_of(struct arena *arena, const struct slow_call *const *calls,
                              size_t count)
{
    VEC(struct why_path) paths = {0};
    for (size_t i = 0; i < count; i++)
        vec_each(part, &calls[i]->why)
            if (part->ns > 0)
                vec_push(&paths, path_of(arena, part));
    vec_sort(&paths, compare_paths);
    size_t kept = 0;
    vec_each(path, &paths) {
        if (kept && compare_paths(&paths.items[kept - 1], path) == 0)
            paths.items[kept - 1].ns = count_add(paths.items[kept - 1].ns, path->ns);
        else
            paths.items[kept++] = *path;
    }
    paths.count = kept;
    struct why_paths result = {arena_copy_vec(arena, &paths), kept};
    vec_finish(&paths);
    return result;
}
