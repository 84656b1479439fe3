#include "collectors/survey/family.h"

#include <unistd.h>

enum {
    TELLING_SAMPLES = 10,
};

static bool add_member(struct family *family, pid_t pid, struct error *error)
{
    if (table_get(&family->by_pid, (uint64_t)pid))
        return false;
    struct member member = {.pid = pid};
    task_stat_read(pid, 0, &member.stat);
    member.space = space_read(family->images, pid, error);
    if (!member.space)
        return false;
    struct member *added = xcalloc(1, sizeof *added);
    *added = member;
    vec_push(&family->members, added);
    table_put(&family->by_pid, (uint64_t)pid, added);
    return true;
}

bool family_init(struct family *family, const struct survey_scope *scope, struct error *error)
{
    *family = (struct family){.images = image_cache_create(), .follows_children = scope->children};
    struct error first = {0};
    for (size_t i = 0; i < scope->pid_count; i++)
        add_member(family, scope->pids[i], i == 0 ? &first : NULL);
    if (family->members.count == 0) {
        if (error)
            *error = first;
        return false;
    }
    family_grow(family);
    return true;
}

void family_finish(struct family *family)
{
    vec_each(member, &family->members)
        space_release((*member)->space);
    vec_finish(&family->members);
    table_finish_freeing(&family->by_pid);
    table_finish(&family->parents);
    image_cache_destroy(family->images);
}

static pid_t parent_of(struct family *family, pid_t pid)
{
    uintptr_t known = (uintptr_t)table_get(&family->parents, (uint64_t)pid);
    struct task_stat stat;
    if (!known) {
        known = task_stat_read(pid, 0, &stat) ? (uintptr_t)stat.parent_pid + 1 : 1;
        table_put(&family->parents, (uint64_t)pid, (void *)known);
    }
    return (pid_t)(known - 1);
}

void family_grow(struct family *family)
{
    if (!family->follows_children)
        return;
    struct task_ids pids = {0};
    task_list(0, &pids);
    pid_t self = getpid();
    /* Pids wrap around, so a child can come before its parent. */
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        vec_each(pid, &pids) {
            if (*pid == self || !table_get(&family->by_pid, (uint64_t)parent_of(family, *pid)))
                continue;
            has_grown |= add_member(family, *pid, NULL);
            /* As an orphan it is not tried again. */
            table_put(&family->parents, (uint64_t)*pid, (void *)1);
        }
    }
    vec_finish(&pids);
}

void family_notice_exec(struct family *family, struct member *member, const struct task_stat *stat)
{
    if (stat->first_stack_pointer == member->stat.first_stack_pointer || !stat->first_stack_pointer)
        return;
    struct space *space = space_read(family->images, member->pid, NULL);
    if (!space)
        return;
    space_release(member->space);
    member->space = space;
    member->stat = *stat;
}

struct program {
    const struct member *busiest;
    int64_t samples, resident_bytes;
};

static bool outweighs(const struct program *a, const struct program *b)
{
    if (MAX(a->samples, b->samples) >= TELLING_SAMPLES)
        return a->samples > b->samples;
    return a->resident_bytes > b->resident_bytes;
}

const struct member *family_leader(const struct family *family)
{
    struct table programs = {0};
    struct program best = {.busiest = family->members.items[0]};
    vec_each(each, &family->members) {
        const struct member *member = *each;
        struct program *program = table_get_or_add(
            &programs, (uintptr_t)member->space->modules[0].image, sizeof *program);
        if (!program->busiest || member->samples > program->busiest->samples)
            program->busiest = member;
        program->samples += member->samples;
        program->resident_bytes = MAX(program->resident_bytes, member->stat.resident_bytes);
        if (outweighs(program, &best))
            best = *program;
    }
    table_finish_freeing(&programs);
    return best.busiest;
}
