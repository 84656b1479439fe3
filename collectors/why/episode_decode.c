#include "collectors/why/episode_decode.h"

#include "collectors/maps/stack_copies.h"
#include "collectors/target/processes.h"
#include "collectors/why/objects.h"
#include "snapshot/why.h"

#include <string.h>

enum {
    /* A waker's stack is left over only if the ring had no room for the wait itself. */
    MOST_WAKERS = 1024
};

_Static_assert((int)PD_RUNNABLE == (int)WHY_RUNNABLE && (int)PD_BLOCKED == (int)WHY_BLOCKED,
               "the kernel numbers the states as the snapshot does");

void episode_decoder_finish(struct episode_decoder *decoder)
{
    table_finish_freeing(&decoder->wakers);
}

struct addresses_seen addresses_of_frames(const struct raw_frame *frames, size_t count,
                                          struct stack_room *room)
{
    count = MIN(count, COUNT_OF(room->items));
    for (size_t i = 0; i < count; i++)
        room->items[i] = frames[i].pc;
    return (struct addresses_seen){room->items, count};
}

static struct addresses_seen unwind_record(struct target *target, const struct pd_episode *record,
                                           pid_t pid, struct stack_room *room)
{
    const struct space *space = processes_space(target, pid);
    if (!space || record->kind == PD_RUNNABLE)
        return (struct addresses_seen){0};
    struct stack_copy copy =
        stack_copy_of((const uint64_t *)record->registers, record + 1, record->stack_bytes);
    struct raw_frame frames[UNWIND_MAX_FRAMES];
    size_t count = unwind(target->unwinder, space, &copy, frames, COUNT_OF(frames), NULL);
    return addresses_of_frames(frames, count, room);
}

void episode_describe_wait(struct episode *episode, int syscall, uint64_t argument, uint32_t flags,
                           const struct pd_object *object)
{
    if (flags & PD_STOPPED) {
        episode->reason = REASON_STOPPED;
        return;
    }
    episode->syscall = syscall_name(syscall);
    episode->lock = syscall == __NR_futex ? argument : 0;
    if (syscall == __NR_nanosleep || syscall == __NR_clock_nanosleep)
        episode->reason = REASON_SLEEP;
    else if (object_is_on_network(object))
        episode->reason = REASON_NETWORK;
}

/* The kernel delivers a packet between local sockets in an interrupt, but on the sender's CPU and
 * before its call returns. */
static bool was_sent_by_waker(const struct pd_episode *record)
{
    static const int sends[] = {__NR_write,    __NR_writev,   __NR_sendto, __NR_sendmsg,
                                __NR_sendmmsg, __NR_sendfile, __NR_close,  __NR_shutdown};
    for (size_t i = 0; i < COUNT_OF(sends); i++)
        if (record->waker_syscall == sends[i])
            return record->waker_pid && object_is_local_socket(&record->object);
    return false;
}

/* False if a thread or process ended the wait. Otherwise `device` is what did, or NULL. */
static bool find_device(const struct pd_episode *record, const char **device)
{
    bool by_kernel = record->flags & (PD_BY_INTERRUPT | PD_BY_KERNEL_THREAD);
    /* A file system's own threads wait for the disk on a sync's behalf. */
    bool is_sync = record->syscall == __NR_fsync || record->syscall == __NR_fdatasync;
    if (record->flags & PD_BY_TIMER)
        *device = WAKER_TIMER;
    else if (record->flags & PD_ON_DISK || (by_kernel && is_sync))
        *device = WAKER_DISK;
    else if (by_kernel && object_is_on_network(&record->object) && !was_sent_by_waker(record))
        *device = WAKER_NETWORK;
    else
        return record->flags & PD_BY_INTERRUPT && !was_sent_by_waker(record);
    return true;
}

static void add_wait(struct episode_decoder *decoder, const struct pd_episode *record,
                     struct episode wait, uint64_t key)
{
    episode_describe_wait(&wait, record->syscall, record->argument, record->flags, &record->object);
    char *object = record->flags & PD_STOPPED ? NULL : object_name(&record->object);
    wait.object = object;
    struct episode *waking = table_remove(&decoder->wakers, record->tid);
    char name[sizeof record->waker_name + 1] = "";
    if (!find_device(record, &wait.waker.name)) {
        wait.waker.name = memcpy(name, record->waker_name, sizeof record->waker_name);
        wait.waker.pid = (pid_t)record->waker_pid;
        wait.waker.tid = (pid_t)record->waker_tid;
        if (waking && waking->end_ns == wait.end_ns)
            wait.waker.stack = waking->stack;
    }
    timeline_add(decoder->timeline, key, &wait);
    free(waking);
    free(object);
}

void episode_decode(struct episode_decoder *decoder, const struct pd_episode *record)
{
    struct stack_room room;
    bool is_waking = record->kind == PD_WAKING;
    struct episode episode = {
        .state = is_waking ? WHY_RUNNING : (enum why_state)record->kind,
        .end_ns = (int64_t)record->end_ns,
        .length_ns = (int64_t)record->length_ns,
        .weight_ns = (int64_t)record->weight_ns,
        .call_start_ns = (int64_t)record->call_start_ns,
        .stack = unwind_record(decoder->target, record,
                               (pid_t)(is_waking ? record->waker_pid : record->pid), &room),
        .reason =
            record->kind == PD_RUNNABLE && record->flags & PD_THROTTLED ? REASON_THROTTLED : NULL,
    };
    uint64_t key = timeline_key(record->exec_id, (pid_t)record->tid, record->fiber);
    if (is_waking) {
        if (decoder->wakers.count >= MOST_WAKERS)
            table_finish_freeing(&decoder->wakers);
        free(table_remove(&decoder->wakers, record->tid));
        table_put(&decoder->wakers, record->tid, episode_copy(&episode));
    } else if (record->kind == PD_BLOCKED) {
        add_wait(decoder, record, episode, key);
    } else {
        timeline_add(decoder->timeline, key, &episode);
    }
}
