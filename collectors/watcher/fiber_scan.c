#include "collectors/watcher/fiber_scan.h"

#include "base/clock.h"
#include "base/table.h"

#include <sys/uio.h>

enum {
    MOST_FIBERS = 1 << 18,
    BATCH = 256,
};

struct head {
    uint64_t words[FIBER_RECORD_WORDS];
};

void fiber_scan_finish(struct fiber_scan *scan)
{
    vec_finish(&scan->all);
}

static void update(struct fiber_scan *scan, struct scanned_fiber *fiber, const struct head *head,
                   int64_t now_ns)
{
    uint64_t earlier_switches = fiber->head.switches;
    fiber->head = scan->support->decode(head->words);
    uint64_t switches = fiber->head.switches;
    scan->sees_switches |= fiber->still_since_ns && switches != earlier_switches;
    /* By its depth, since the garbage collector may move the stack of one that waits. */
    uint64_t depth = fiber->head.stack_high - fiber->head.saved_stack_pointer;
    uint64_t fingerprint =
        fiber->head.thread ? 0
                           : hash_number(hash_number(switches, depth), fiber->head.saved_pc) | 1;
    if (fingerprint && fingerprint == fiber->fingerprint)
        return;
    fiber->fingerprint = fingerprint;
    fiber->still_since_ns = now_ns;
    fiber->previous_ns = scan->at_ns;
    fiber->has_been_looked_at = false;
}

void fiber_scan_run(struct fiber_scan *scan, pid_t tid)
{
    struct addresses addresses = {0};
    scan->support->list(scan->list_address, tid, MOST_FIBERS, &addresses);
    for (size_t i = scan->all.count; i < addresses.count; i++)
        vec_push(&scan->all, (struct scanned_fiber){.address = addresses.items[i]});
    vec_finish(&addresses);
    int64_t began_ns = clock_monotonic_ns();
    struct head heads[BATCH];
    struct iovec places[BATCH];
    for (size_t first = 0; first < scan->all.count; first += BATCH) {
        size_t count = MIN(scan->all.count - first, BATCH);
        for (size_t i = 0; i < count; i++)
            places[i] = (struct iovec){(void *)scan->all.items[first + i].address, sizeof *heads};
        struct iovec room = {heads, count * sizeof *heads};
        ssize_t bytes = process_vm_readv(tid, &room, 1, places, count, 0);
        int64_t now_ns = clock_monotonic_ns();
        for (size_t i = 0; i < count; i++) {
            if (bytes >= (ssize_t)((i + 1) * sizeof *heads))
                update(scan, &scan->all.items[first + i], &heads[i], now_ns);
            else
                scan->all.items[first + i].fingerprint = 0;
        }
    }
    scan->at_ns = began_ns;
}

bool fiber_scan_is_still(const struct fiber_scan *scan, const struct scanned_fiber *fiber)
{
    return scan->sees_switches && fiber->fingerprint && fiber->still_since_ns < scan->at_ns;
}
