#include "collectors/why/present.h"

#include "base/clock.h"
#include "collectors/proc/task.h"
#include "collectors/target/processes.h"
#include "collectors/target/threads.h"
#include "collectors/why/episode_decode.h"
#include "collectors/why/named_stacks.h"
#include "collectors/why/objects.h"
#include "snapshot/why.h"

#include <string.h>

enum {
    MOST_DEADLOCKED_STACKS = 256
};

struct look {
    uint64_t switches;
    struct episode *episode; /* without its times and its waker */
    struct episode whole;
    char name[32]; /* a thread may have named itself since the target last read that */
};

static void look_destroy(struct look *look)
{
    if (look)
        free(look->episode);
    free(look);
}

void present_finish(struct present *present)
{
    table_each(entry, &present->looks)
        look_destroy(entry->value);
    table_finish(&present->looks);
    circles_finish(&present->deadlocks);
    vec_finish(&present->threads);
}

void present_refresh(struct present *present)
{
    thread_states_read(present->target->maps, &present->threads);
    circles_finish(&present->deadlocks);
    present->deadlocks = mutex_circles(present->target->maps, &present->threads);
    present->at_ns = clock_monotonic_ns();
    VEC(uint64_t) stale = {0};
    table_each(entry, &present->looks) {
        const struct look *look = entry->value;
        const struct pd_thread_state *thread =
            thread_states_find(&present->threads, (pid_t)entry->key);
        if (!thread || thread->state != PD_BLOCKED || look->episode->state != WHY_BLOCKED ||
            thread->switches != look->switches)
            vec_push(&stale, entry->key);
    }
    vec_each(tid, &stale)
        look_destroy(table_remove(&present->looks, *tid));
    vec_finish(&stale);
}

const struct pd_thread_state *present_host(const struct present *present, pid_t pid, uint64_t fiber)
{
    vec_each(thread, &present->threads)
        if (thread->pid == (uint32_t)pid && thread->fiber == fiber)
            return thread;
    return NULL;
}

const struct pd_object *present_descriptor(const struct present *present, pid_t pid, int descriptor)
{
    const struct process *process = processes_get(present->target, pid);
    const struct pd_thread_state *thread =
        process ? thread_states_find(&present->threads, process->anchor_tid) : NULL;
    return thread ? thread_descriptor(present->target->maps, thread, descriptor) : NULL;
}

/* Returns the name of the object, for the caller to free. */
static char *describe_wait(const struct present *present, const struct pd_thread_state *thread,
                           struct episode *episode)
{
    pid_t tid = (pid_t)thread->tid;
    enum pd_wait_subject subject = pd_wait_subject(thread->syscall);
    uint64_t pointer = pd_wait_pointer(subject, thread->arguments);
    uint64_t words[] = {UINT64_MAX, UINT64_MAX};
    bool has_second = pd_wait_has_second(subject, thread->arguments);
    if (pointer)
        task_memory_read(tid, pointer, words, has_second ? sizeof words : sizeof *words);
    const struct maps *maps = present->target->maps;
    const struct pd_object *object = thread_descriptor(maps, thread, (int)words[1]);
    if (object->kind != PD_OBJECT_SOCKET)
        object = thread_descriptor(maps, thread,
                                   pd_wait_descriptor(subject, thread->arguments, words[0]));
    episode_describe_wait(episode, thread->syscall, thread->arguments[0], thread->flags, object);
    if (thread->flags & PD_STOPPED)
        return NULL;
    if (subject < PD_WAITS_ON_PATH)
        return object_name(object);
    char *path = xcalloc(PD_PATH_BYTES, 1);
    task_memory_read(tid, thread->arguments[subject - PD_WAITS_ON_PATH], path, PD_PATH_BYTES - 1);
    return path;
}

/* NULL if the thread has gone. */
static struct look *look_at(struct present *present, const struct pd_thread_state *thread)
{
    struct look *look = table_get(&present->looks, thread->tid);
    const struct process *process = processes_get(present->target, (pid_t)thread->pid);
    struct thread_view view;
    if (look || !process || !process->space ||
        !inspect_thread(present->target->inspector, process->space, process->pid,
                        (pid_t)thread->tid, NULL, &view))
        return look;
    struct stack_room room;
    struct episode episode = {
        .state = thread->state == PD_BLOCKED && view.was_parked ? WHY_BLOCKED : WHY_RUNNING,
        .stack = addresses_of_frames(view.frames, view.frame_count, &room),
    };
    char *object = episode.state == WHY_BLOCKED ? describe_wait(present, thread, &episode) : NULL;
    episode.object = object;
    look = xcalloc(1, sizeof *look);
    *look = (struct look){thread->switches, .episode = episode_copy(&episode)};
    task_name_read(process->pid, (pid_t)thread->tid, look->name, sizeof look->name);
    table_put(&present->looks, thread->tid, look);
    free(object);
    return look;
}

static bool is_deadlocked(const struct present *present, pid_t tid)
{
    vec_each(circle, &present->deadlocks)
        vec_each(member, circle)
            if (*member == tid)
                return true;
    return false;
}

static bool is_in_pthread_mutex(const struct present *present, const struct pd_thread_state *thread,
                                const struct episode *wait)
{
    const struct space *space = processes_space(present->target, (pid_t)thread->pid);
    for (size_t i = 0; space && i < MIN(wait->stack.count, 3); i++) {
        const char *name =
            unwinder_describe(present->target->unwinder, space, wait->stack.items[i], i > 0)
                ->function;
        if (name && strstr(name, "pthread_mutex_"))
            return true;
    }
    return false;
}

static void add_holder(struct present *present, const struct pd_thread_state *thread,
                       struct episode *wait)
{
    pid_t owner = mutex_owner(thread);
    const struct pd_thread_state *holder = mutex_holder(&present->threads, thread, owner);
    if (!holder && owner && thread->own_tid == thread->tid &&
        thread->arguments[1] & FUTEX_PRIVATE_FLAG && is_in_pthread_mutex(present, thread, wait)) {
        wait->reason = REASON_MUTEX;
        wait->waker.pid = (pid_t)thread->pid;
        wait->waker.tid = owner;
        wait->waker.name = "(ended)";
    }
    if (!holder)
        return;
    const struct look *look = look_at(present, holder);
    wait->reason = is_deadlocked(present, (pid_t)thread->tid) ? REASON_DEADLOCK : REASON_MUTEX;
    wait->waker.pid = (pid_t)holder->pid;
    wait->waker.tid = (pid_t)holder->tid;
    wait->waker.name = look ? look->name : threads_name(present->target, (pid_t)holder->tid);
    wait->waker.stack = look ? look->episode->stack : (struct addresses_seen){0};
}

const struct episode *present_wait(struct present *present, const struct pd_thread_state *thread)
{
    struct look *look = thread->state == PD_BLOCKED ? look_at(present, thread) : NULL;
    if (!look || look->episode->state != WHY_BLOCKED)
        return NULL;
    struct episode *wait = &look->whole;
    *wait = *look->episode;
    wait->end_ns = present->at_ns;
    wait->length_ns = wait->weight_ns = present->at_ns - (int64_t)thread->since_ns;
    if (thread->flags & PD_ON_DISK)
        wait->waker.name = WAKER_DISK;
    else if (wait->lock)
        add_holder(present, thread, wait);
    return wait;
}

static struct deadlocked_thread describe_member(struct present *present, struct arena *arena,
                                                pid_t tid, pid_t holder_tid, bool with_stack)
{
    const struct pd_thread_state *thread = thread_states_find(&present->threads, tid);
    const struct space *space = processes_space(present->target, (pid_t)thread->pid);
    const struct look *look = with_stack ? look_at(present, thread) : NULL;
    char *lock = lock_name(space, thread->arguments[0]);
    struct deadlocked_thread member = {
        .pid = (int)thread->pid,
        .tid = tid,
        .thread = arena_strdup(arena, look ? look->name : threads_name(present->target, tid)),
        .lock = arena_strdup(arena, lock),
        .holder_tid = holder_tid,
        .stack = named_stack(present->target, arena, look ? space : NULL,
                             look ? look->episode->stack : (struct addresses_seen){0}),
    };
    free(lock);
    return member;
}

void present_collect(struct present *present, struct snapshot *snapshot)
{
    struct arena *arena = snapshot->arena;
    struct deadlock *deadlocks = arena_new(arena, struct deadlock, present->deadlocks.count);
    VEC(struct deadlocked_thread) members = {0};
    for (size_t i = 0; i < present->deadlocks.count; i++) {
        const struct circle *circle = &present->deadlocks.items[i];
        deadlocks[i] = (struct deadlock){arena_copy_vec(arena, circle), circle->count};
        for (size_t j = 0; j < circle->count; j++) {
            struct deadlocked_thread member = describe_member(
                present, arena, circle->items[j], circle->items[(j + 1) % circle->count],
                members.count < MOST_DEADLOCKED_STACKS);
            vec_push(&members, member);
        }
    }
    snapshot->deadlocks.items = deadlocks;
    snapshot->deadlocks.count = present->deadlocks.count;
    snapshot->deadlocked.items = arena_copy_vec(arena, &members);
    snapshot->deadlocked.count = members.count;
    vec_finish(&members);
}
