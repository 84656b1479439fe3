#include "collectors/watcher/fiber_scan.h"

#include "base/clock.h"
#include "base/table.h"

#include <sys/uio.h>

enum {
    MOST_FIBERS = 1 << 18,
    BATCH = 256,
    /* The runtime counts in a byte of struct g how often the fiber has stopped running. Its
     * place varies within this range from Go 1.17 on. The other bytes there are flags of 0 or 1,
     * which the garbage collector can change, and times that change only if the fiber has run.
     */
    SWITCHES_FROM = 184,
    SWITCHES_TO = 216,
};

struct head {
    uint64_t words[SWITCHES_TO / sizeof(uint64_t)];
};

void fiber_scan_finish(struct fiber_scan *scan)
{
    vec_finish(&scan->all);
}

static uint64_t hash_switches(const struct head *head)
{
    const uint8_t *bytes = (const uint8_t *)head;
    uint64_t hash = 0;
    for (size_t i = SWITCHES_FROM; i < SWITCHES_TO; i++)
        hash = hash * 257 + (bytes[i] > 1 ? bytes[i] : 0);
    return hash;
}

static void update(struct fiber_scan *scan, struct scanned_fiber *fiber, const struct head *head,
                   int64_t now_ns)
{
    fiber->head = fiber_decode(head->words);
    uint64_t switches = hash_switches(head);
    scan->sees_switches |= fiber->still_since_ns && switches != fiber->switches;
    fiber->switches = switches;
    /* By its depth, since the garbage collector may move the stack of one that waits. */
    uint64_t depth = fiber->head.stack_high - fiber->head.saved_stack_pointer;
    uint64_t fingerprint =
        fiber->head.machine ? 0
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
    fibers_list(scan->list_address, tid, MOST_FIBERS, &addresses);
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
