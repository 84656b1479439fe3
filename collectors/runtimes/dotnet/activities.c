#include "collectors/runtimes/dotnet/activities.h"

#include "collectors/proc/task.h"
#include "collectors/runtimes/dotnet/detect.h"
#include "collectors/target/processes.h"

/* An id is a path of numbers in 12 bytes, and then this plus their sum, mixed with the pid. */
#define CHECKSUM_SEED 0x599D99ADU

enum {
    PATH_NIBBLES = 24,
    NIBBLE_OVERFLOW = 0xb,
    NIBBLE_ONE_BYTE = 0xc, /* and up to four */

    DISPENSER_WORDS = 24,
    LEAST_RECORD_BYTES = 256,
    MOST_RECORD_BYTES = 4096,
    MOST_THREADS = 1 << 15,
    MOST_VARIABLES_TRIED = 1 << 15,
};

struct worker {
    pid_t tid;
    uint8_t id[ACTIVITY_ID_BYTES];
};

/* The runtime has an array of its threads' records, by their managed ids, which start at 1. */
struct process_threads {
    uint32_t exec_id;
    uint64_t array_at; /* where its address is, with its length after that; 0 if not found */
    size_t tid_offset;
    bool is_read;
    VEC(struct worker) workers;
};

struct activities {
    struct target *target;
    struct table by_pid;
};

struct activities *activities_create(struct target *target)
{
    struct activities *activities = xcalloc(1, sizeof *activities);
    activities->target = target;
    return activities;
}

void activities_forget(struct activities *activities)
{
    table_each(entry, &activities->by_pid) {
        struct process_threads *threads = entry->value;
        vec_finish(&threads->workers);
        threads->is_read = false;
    }
}

void activities_destroy(struct activities *activities)
{
    activities_forget(activities);
    table_finish_freeing(&activities->by_pid);
    free(activities);
}

/* The ids that the process knows its threads by, to ours. */
static struct table read_tids(pid_t pid)
{
    struct table outer = {0};
    struct task_ids tids = {0};
    bool has_own_ids = task_inner_id(pid, 0) != pid;
    task_list(pid, &tids);
    vec_each(tid, &tids)
        table_put(&outer, (uint64_t)(has_own_ids ? task_inner_id(pid, *tid) : *tid),
                  (void *)(uintptr_t)*tid);
    vec_finish(&tids);
    return outer;
}

/* A record begins, or nearly, with its managed id. The first two are of threads that never end, and
 * have the kernel's ids of those at one offset, which this returns; or 0. */
static size_t find_tid_offset(pid_t pid, uint64_t array, const struct table *tids)
{
    uint64_t slots[3];
    uint64_t records[2][MOST_RECORD_BYTES / 4 / sizeof(uint64_t)];
    if (task_memory_read(pid, array, slots, sizeof slots) != sizeof slots || slots[0])
        return 0;
    for (uint32_t i = 0; i < 2; i++) {
        uint32_t managed_id = i + 1;
        if (!dotnet_may_be_allocated(slots[managed_id]) ||
            task_memory_read(pid, slots[managed_id], records[i], sizeof records[i]) !=
                sizeof records[i] ||
            !memmem(records[i], 64, &managed_id, sizeof managed_id))
            return 0;
    }
    for (size_t i = 8; i < COUNT_OF(records[0]); i++)
        if (records[1][i] > 2 && records[0][i] != records[1][i] && table_get(tids, records[0][i]) &&
            table_get(tids, records[1][i]))
            return i * sizeof(uint64_t);
    return 0;
}

/* A variable points to the dispenser of ids, which holds the array. */
static void find_array(const struct process *process, const struct table *tids,
                       struct process_threads *threads)
{
    struct addresses variables = dotnet_read_variables(process->space, process->anchor_tid);
    size_t tried = 0;
    vec_each(variable, &variables) {
        uint64_t words[DISPENSER_WORDS];
        if (threads->array_at || !dotnet_may_be_allocated(*variable) ||
            ++tried > MOST_VARIABLES_TRIED ||
            task_memory_read(process->anchor_tid, *variable, words, sizeof words) != sizeof words)
            continue;
        for (size_t i = 0; !threads->array_at && i + 1 < DISPENSER_WORDS; i++) {
            uint32_t length = (uint32_t)words[i + 1];
            if (dotnet_may_be_allocated(words[i]) && length > 2 && length <= MOST_THREADS &&
                (threads->tid_offset = find_tid_offset(process->anchor_tid, words[i], tids)))
                threads->array_at = *variable + i * sizeof *words;
        }
    }
    vec_finish(&variables);
}

static bool is_activity_id(struct bytes id, pid_t inner_pid)
{
    uint32_t sum = CHECKSUM_SEED;
    for (size_t i = 0; i < 3; i++)
        sum += (uint32_t)bytes_number(id, 4 * i, 4);
    return id.size && id.data[0] && bytes_number(id, 12, 4) == (sum ^ (uint32_t)inner_pid);
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void read_worker(struct process_threads *threads, struct bytes record,
                        const struct table *tids, pid_t inner_pid)
{
    struct worker worker = {
        .tid = (pid_t)(uintptr_t)table_get(tids, bytes_number(record, threads->tid_offset, 8))};
    for (size_t at = threads->tid_offset; worker.tid && at < record.size; at += 4) {
        struct bytes id = bytes_slice(record, at, ACTIVITY_ID_BYTES);
        if (is_activity_id(id, inner_pid)) {
            memcpy(worker.id, id.data, id.size);
            vec_push(&threads->workers, worker);
            return;
        }
    }
}

/* A record ends before the next begins, and where malloc's header says if that is credible. */
static void read_workers(const struct process *process, const struct table *tids,
                         struct process_threads *threads)
{
    pid_t pid = process->anchor_tid;
    pid_t inner_pid = task_inner_id(process->pid, 0);
    uint64_t array[2] = {0};
    task_memory_read(pid, threads->array_at, array, sizeof array);
    size_t count = MIN((uint32_t)array[1], MOST_THREADS);
    uint64_t *slots = xcalloc(count + 1, sizeof *slots);
    count = task_memory_read(pid, array[0], slots, count * sizeof *slots) / sizeof *slots;
    qsort(slots, count, sizeof *slots, compare_addresses);
    slots[count] = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        uint8_t copy[sizeof(uint64_t) + MOST_RECORD_BYTES];
        if (!dotnet_may_be_allocated(slots[i]))
            continue;
        struct bytes chunk = {copy, task_memory_read(pid, slots[i] - 8, copy, sizeof copy)};
        struct bytes record = bytes_from(chunk, 8);
        uint64_t allocated = bytes_number(chunk, 0, 8);
        record.size = MIN(record.size, slots[i + 1] - slots[i]);
        record.size = allocated >= LEAST_RECORD_BYTES ? MIN(record.size, allocated) : record.size;
        read_worker(threads, record, tids, inner_pid);
    }
    free(slots);
}

static unsigned nibble(const uint8_t *id, size_t index)
{
    return index % 2 ? id[index / 2] & 0xfU : id[index / 2] >> 4U;
}

/* The path of an activity begins with that of the one around it. A number in a path is one nibble,
 * or a nibble that tells how many whole bytes follow. */
bool activity_is_inside(const uint8_t *inner, const uint8_t *outer)
{
    size_t length = 0;
    while (length < PATH_NIBBLES && nibble(outer, length)) {
        unsigned code = nibble(outer, length++);
        if (code > NIBBLE_OVERFLOW)
            length += length % 2 + (size_t)2 * (code - NIBBLE_ONE_BYTE + 1);
    }
    for (size_t i = 0; i < MIN(length, PATH_NIBBLES); i++)
        if (nibble(inner, i) != nibble(outer, i))
            return false;
    return length > 0;
}

pid_t activities_find(struct activities *activities, pid_t pid, const uint8_t id[ACTIVITY_ID_BYTES])
{
    const struct process *process = processes_get(activities->target, pid);
    if (!process || !is_activity_id((struct bytes){id, ACTIVITY_ID_BYTES}, task_inner_id(pid, 0)))
        return -1;
    struct process_threads *threads =
        table_get_or_add(&activities->by_pid, (uint64_t)pid, sizeof *threads);
    if (!threads->is_read) {
        struct table tids = read_tids(pid);
        if (threads->exec_id != process->exec_id) {
            *threads = (struct process_threads){.exec_id = process->exec_id};
            find_array(process, &tids, threads);
        }
        if (threads->array_at)
            read_workers(process, &tids, threads);
        threads->is_read = true;
        table_finish(&tids);
    }
    vec_each(worker, &threads->workers)
        if (activity_is_inside(worker->id, id))
            return worker->tid;
    return threads->array_at ? 0 : -1;
}
