#include "collectors/watcher/goroutine_scan.h"

#include "base/clock.h"
#include "base/table.h"

#include <sys/uio.h>

enum {
    MOST_GOROUTINES = 1 << 18,
    BATCH = 256,
    /* The runtime counts in a byte of struct g how often the goroutine has stopped running. Its
     * place varies within this range from Go 1.17 on. The other bytes there are flags of 0 or 1,
     * which the garbage collector can change, and times that change only if the goroutine has run.
     */
    SWITCHES_FROM = 184,
    SWITCHES_TO = 216,
};

struct head {
    uint64_t words[SWITCHES_TO / sizeof(uint64_t)];
};

void goroutine_scan_finish(struct goroutine_scan *scan)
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

static void update(struct goroutine_scan *scan, struct scanned_goroutine *goroutine,
                   const struct head *head, int64_t now_ns)
{
    goroutine->head = goroutine_decode(head->words);
    uint64_t switches = hash_switches(head);
    scan->sees_switches |= goroutine->still_since_ns && switches != goroutine->switches;
    goroutine->switches = switches;
    /* By its depth, since the garbage collector may move the stack of one that waits. */
    uint64_t depth = goroutine->head.stack_high - goroutine->head.saved_stack_pointer;
    uint64_t fingerprint =
        goroutine->head.machine
            ? 0
            : hash_number(hash_number(switches, depth), goroutine->head.saved_pc) | 1;
    if (fingerprint && fingerprint == goroutine->fingerprint)
        return;
    goroutine->fingerprint = fingerprint;
    goroutine->still_since_ns = now_ns;
    goroutine->previous_ns = scan->at_ns;
    goroutine->has_been_looked_at = false;
}

void goroutine_scan_run(struct goroutine_scan *scan, pid_t tid)
{
    struct addresses addresses = {0};
    goroutines_list(scan->list_address, tid, MOST_GOROUTINES, &addresses);
    for (size_t i = scan->all.count; i < addresses.count; i++)
        vec_push(&scan->all, (struct scanned_goroutine){.address = addresses.items[i]});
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

bool goroutine_scan_is_still(const struct goroutine_scan *scan,
                             const struct scanned_goroutine *goroutine)
{
    return scan->sees_switches && goroutine->fingerprint && goroutine->still_since_ns < scan->at_ns;
}
