#include "tests/screen/sample.h"

#include "base/clock.h"
#include "base/table.h"
#include "base/vec.h"
#include "snapshot/history.h"
#include "snapshot/stats.h"

#include <string.h>

#define ATTACHED_AT_NS (INT64_C(1798192800) * NS_PER_S) /* 2026-12-25T10:00:00Z */
#define SET_LIST(list, arena, ...)                                   \
    do {                                                             \
        const __typeof__(*(list).items) values[] = {__VA_ARGS__};    \
        (list).count = COUNT_OF(values);                             \
        (list).items = arena_copy(arena, values, 1, sizeof(values)); \
    } while (0)

enum {
    PID = 4182,
    WORKER = 4190,
    BUCKETS = 40,
};

struct maker {
    struct snapshot *now;
    const struct snapshot *before;
    struct arena *arena;
    const char *name;
    int64_t second;
};

static const char *text(const struct maker *maker, const char *plain)
{
    return maker->name ? arena_printf(maker->arena, "%s%s", maker->name, plain) : plain;
}

/* Adds a second of calls: most near `typical_ns`, and a second hump above. */
static struct figures add_calls(const struct maker *maker, const struct figures *before,
                                int64_t calls, int64_t typical_ns)
{
    struct bucket buckets[BUCKETS];
    struct figures added = {.min_ns = UNKNOWN, .max_ns = UNKNOWN, .histogram = {buckets, 0}};
    int64_t from_ns = typical_ns / 2, hump = 26 + maker->second / 10 % 4;
    for (int64_t i = 0; i < BUCKETS; i++, from_ns += from_ns / 8) {
        int64_t weight = MAX(36 - (i - 6) * (i - 6), 0) * 3 + MAX(9 - (i - hump) * (i - hump), 0);
        int64_t count = calls * weight / 893;
        if (count == 0)
            continue;
        buckets[added.histogram.count++] = (struct bucket){from_ns, from_ns + from_ns / 8, count};
        added.calls = added.completed += count;
        added.total_ns += count * from_ns;
        added.min_ns = added.min_ns < 0 ? from_ns : added.min_ns;
        added.max_ns = from_ns;
    }
    added.self_ns = added.total_ns * 3 / 4;
    return figures_add(maker->arena, before ? before : &(struct figures){0}, &added);
}

static struct stack make_stack(const struct maker *maker, const char *innermost)
{
    const struct frame frames[] = {
        {innermost, "server", text(maker, "src/table.cc"), 212, .address = 0x4a10},
        {text(maker, "handle_request"), "server", "src/server.cc", 88, .address = 0x2f31},
        {NULL, text(maker, "libc.so.6"), NULL, 0, .address = 0x891f5},
    };
    const struct frame *kept = arena_copy(maker->arena, frames, 1, sizeof(frames));
    const struct frame *pointers[] = {kept, kept + 1, kept + 2};
    return (struct stack){arena_copy(maker->arena, pointers, 1, sizeof(pointers)), 3};
}

static struct fields make_fields(const struct maker *maker)
{
    struct fields fields;
    SET_LIST(fields, maker->arena, {"key", {VALUE_TEXT, .text = text(maker, "user:17")}},
             {"size", {VALUE_UNSIGNED, .number = 512}});
    return fields;
}

/* A part's stack ends with the probed function. */
static struct stack make_inside(const struct maker *maker, const char *innermost,
                                const char *function)
{
    struct stack stack = make_stack(maker, text(maker, innermost));
    ((struct frame *)stack.items[1])->function = function;
    stack.count = 2;
    return stack;
}

static struct why make_why(const struct maker *maker, const char *function, int64_t call_ns)
{
    struct waker holder = {PID, PID, text(maker, "indexer"), .held_lock = true,
                           .stack = make_stack(maker, text(maker, "rebuild_index"))};
    struct why why;
    SET_LIST(why, maker->arena,
             {WHY_BLOCKED, call_ns * 7 / 10, make_inside(maker, "pthread_mutex_lock", function),
              "mutex", "futex", text(maker, "cache_lock"),
              .waited_for = arena_copy(maker->arena, &holder, 1, sizeof holder)},
             {WHY_RUNNING, call_ns / 4, .stack = make_inside(maker, "checksum", function)});
    return why;
}

static const struct slow_call *make_slow_call(const struct maker *maker, const struct row *row,
                                              int64_t duration_ns, int64_t second)
{
    struct slow_call *call = arena_new(maker->arena, struct slow_call, 1);
    *call = (struct slow_call){
        .duration_ns = duration_ns,
        .started_at_ns = ATTACHED_AT_NS + second * NS_PER_S - 750 * NS_PER_MS,
        .pid = PID,
        .tid = WORKER,
        .thread = text(maker, "worker"),
        .fields = make_fields(maker),
        .stack = make_stack(maker, row->name),
        .time = {duration_ns / 4, 0, duration_ns - duration_ns / 4, NS_PER_MS, 3, 1, 12, 0},
        .why = make_why(maker, row->name, duration_ns),
    };
    SET_LIST(call->inner, maker->arena, {text(maker, "read"), 2, duration_ns / 2});
    return call;
}

static struct row make_row(const struct maker *maker, uint32_t id, const char *name,
                           const char *module, int64_t calls, int64_t typical_ns)
{
    const struct row *old = snapshot_row(maker->before, id);
    calls += calls * (int64_t)(hash_number(id, (uint64_t)maker->second / 2) % 8) / 10;
    struct row row = {
        .id = id,
        .name = text(maker, name),
        .symbol = text(maker, name),
        .module = text(maker, module),
        .category = text(maker, module),
        .address = 0x4000 + 0x100 * id,
        .probed_ns = maker->now->elapsed_ns,
        .figures = add_calls(maker, old ? &old->figures : NULL, calls, typical_ns),
        .floor_ns = 300,
        .stuck_after_ns = UNKNOWN,
    };
    if (calls > 0) {
        const struct slow_call *first = make_slow_call(maker, &row, row.figures.max_ns, 1);
        const struct slow_call *last = make_slow_call(maker, &row, typical_ns * 9, maker->second);
        SET_LIST(row.slowest, maker->arena, first, last);
        SET_LIST(row.recent, maker->arena, last);
    }
    return row;
}

static void add_functions(const struct maker *maker)
{
    struct arena *arena = maker->arena;
    struct row get = make_row(maker, SAMPLE_GET, "db::Table::get", "server", 9000, 6000);
    struct row request = make_row(maker, SAMPLE_REQUEST, "handle_request", "server", 3000, 48000);
    struct row sync = make_row(maker, SAMPLE_SYNC, "wal_sync", "server", 20, 2400000);
    struct row read = make_row(maker, SAMPLE_READ, "read", "libc.so.6", 2000, 9000);
    struct row allocate = make_row(maker, SAMPLE_MALLOC, "malloc", "libc.so.6", 40000, 128);

    request.file = text(maker, "src/server.cc");
    request.line = 71;
    SET_LIST(request.notes, arena, text(maker, "inlined into retry, where it is not counted"));
    SET_LIST(request.plan, arena, {0x4204, "entry", "push", text(maker, "first emulated")},
             {0x42f1, "exit", "jne", "last emulated before ret"});
    struct stack callers = make_stack(maker, text(maker, "serve"));
    SET_LIST(request.callers, arena, {callers.items[0], 9000}, {callers.items[2], 1000});
    sync.stuck_after_ns = 2 * NS_PER_S;
    sync.figures.in_flight = 1;
    sync.figures.calls = sync.figures.completed + 1;
    allocate.state = ROW_SAMPLED;
    allocate.probed_ns = allocate.skipped_ns = maker->now->elapsed_ns / 2;
    allocate.unseen =
        (struct unseen){allocate.figures.calls, allocate.figures.calls, allocate.skipped_ns, 0, 0};

    const struct row *old = snapshot_row(maker->before, SAMPLE_READ);
    read.by_field = "fd";
    SET_LIST(read.by, arena,
             {false,
              {VALUE_SIGNED, .number = 7},
              .figures = add_calls(maker, old ? &old->by.items[0].figures : NULL, 1500, 8000)},
             {true,
              {0},
              .figures = add_calls(maker, old ? &old->by.items[1].figures : NULL, 500, 16000)});
    SET_LIST(maker->now->functions, arena, get, request, sync, read, allocate,
             make_row(maker, SAMPLE_TEMPLATE,
                      "std::vector<std::pair<int, std::string>, std::allocator<int> >::push_back",
                      "server", 400, 1600),
             make_row(maker, SAMPLE_UNCALLED, "shutdown", "server", 0, 1000));

    struct row span = make_row(maker, SAMPLE_SPAN, "query", "spans", 900, 96000);
    old = snapshot_row(maker->before, SAMPLE_SPAN);
    struct figures parse = add_calls(maker, old ? &old->steps.items[0].figures : NULL, 900, 32000);
    struct figures reply = add_calls(maker, old ? &old->steps.items[1].figures : NULL, 900, 64000);
    SET_LIST(span.steps, arena, {text(maker, "accept..parsed"), parse, parse.total_ns},
             {"parsed..reply", reply, parse.total_ns + reply.total_ns});
    SET_LIST(maker->now->spans, arena, span);
}

static void add_events(const struct maker *maker)
{
    struct arena *arena = maker->arena;
    int64_t second = maker->second;
    struct event hit = {SAMPLE_HIT,
                        text(maker, "cache:hit"),
                        "server",
                        text(maker, "cache"),
                        "debug",
                        .probed_ns = maker->now->elapsed_ns,
                        .count = 900 * second};
    struct event miss = hit;
    miss.id = SAMPLE_MISS;
    miss.name = text(maker, "cache:miss");
    miss.level = "warning";
    miss.count = 100 * second;
    miss.by_field = "why";
    SET_LIST(miss.keywords, arena, text(maker, "disk"));
    SET_LIST(
        miss.by, arena,
        {false, {VALUE_TEXT, .text = text(maker, "expired")}, .figures = {.calls = 75 * second}},
        {false, {VALUE_TEXT, .text = "absent"}, .figures = {.calls = 25 * second}});

    const struct event *old = snapshot_event(maker->before, SAMPLE_HIT);
    struct event_sample *sample = arena_new(arena, struct event_sample, 1);
    *sample = (struct event_sample){
        maker->now->taken_at_ns,        PID, WORKER, text(maker, "worker"), make_fields(maker),
        make_stack(maker, "cache_find")};
    hit.measured_field = text(maker, "size");
    hit.distribution = add_calls(maker, old ? &old->distribution : NULL, 900, 512);
    SET_LIST(hit.recent, arena, sample);
    SET_LIST(maker->now->events, arena, hit, miss);
}

/* One part in `parts` of a row. */
static struct thread_row share_of(const struct maker *maker, uint32_t id, int64_t parts)
{
    const struct figures *all = &snapshot_row(maker->now, id)->figures;
    return (struct thread_row){id,
                               all->calls / parts,
                               all->completed / parts,
                               all->total_ns / parts,
                               all->self_ns / parts,
                               all->max_ns};
}

static struct tree_node node_of(const struct maker *maker, int32_t parent, uint32_t id)
{
    struct thread_row all = share_of(maker, id, 1);
    return (struct tree_node){parent, id, all.completed, all.total_ns, all.self_ns};
}

static void add_activity(const struct maker *maker)
{
    struct snapshot *now = maker->now;
    struct arena *arena = maker->arena;
    const char *process = now->target.name;
    struct thread main = {PID, PID, text(maker, "server"), process, UNKNOWN, UNKNOWN, {0}};
    struct thread worker = {PID, WORKER, text(maker, "worker"), process, UNKNOWN, UNKNOWN, {0}};
    struct thread child = {
        4200, 4200, "backup", "backup", ATTACHED_AT_NS, ATTACHED_AT_NS + NS_PER_S, {0}};
    SET_LIST(main.rows, arena, share_of(maker, SAMPLE_SYNC, 1), share_of(maker, SAMPLE_GET, 2));
    SET_LIST(worker.rows, arena, share_of(maker, SAMPLE_REQUEST, 1),
             share_of(maker, SAMPLE_GET, 2));
    SET_LIST(child.rows, arena, {SAMPLE_READ, 3, 3, 30000, 30000, 12000});
    SET_LIST(now->threads, arena, main, worker, child);

    SET_LIST(now->tree, arena, node_of(maker, -1, SAMPLE_REQUEST), node_of(maker, 0, SAMPLE_GET),
             node_of(maker, 1, SAMPLE_MALLOC), node_of(maker, 0, SAMPLE_READ),
             node_of(maker, -1, SAMPLE_SYNC));
    static const struct waker disk = {.thread = "disk"};
    struct why syncing;
    SET_LIST(syncing, arena,
             {WHY_BLOCKED, 4200 * NS_PER_MS, make_inside(maker, "fsync", text(maker, "wal_sync")),
              NULL, "fsync", text(maker, "/data/wal"), .waited_for = &disk});
    SET_LIST(now->open_calls, arena,
             {1, SAMPLE_REQUEST, text(maker, "handle_request"), now->elapsed_ns,
              .before_attach = true, .pid = PID, .tid = PID, .thread = main.name,
              .state = "disk wait", .stack = make_stack(maker, "fsync")},
             {2, SAMPLE_SYNC, text(maker, "wal_sync"), 4200 * NS_PER_MS,
              .stuck = maker->name || maker->second >= SAMPLE_STUCK_AFTER_S, .pid = PID, .tid = PID,
              .depth = 1, .thread = main.name, .state = "disk wait", .fields = make_fields(maker),
              .stack = make_stack(maker, "fsync"), .why = syncing});
    SET_LIST(now->marks, arena, {NS_PER_S / 2, MARK_FORK, 4200, 3, text(maker, "backup")},
             {now->elapsed_ns - 1, MARK_LIBRARY, PID, 1, text(maker, "libssl.so.3")});
}

struct snapshot *sample_next(const struct snapshot *before, const char *name)
{
    struct snapshot *now = snapshot_create();
    now->elapsed_ns = (before ? before->elapsed_ns : 0) + NS_PER_S;
    now->taken_at_ns = ATTACHED_AT_NS + now->elapsed_ns;
    struct maker maker = {now, before, now->arena, name, now->elapsed_ns / NS_PER_S};
    now->target.pid = PID;
    now->target.name = text(&maker, "server");
    now->target.process_count = 1;
    now->target.thread_count = 2;
    now->overhead.share = 0.018;
    now->overhead.limit = 0.1;
    now->lost[LOST_STACKS] = 3;
    add_functions(&maker);
    add_events(&maker);
    add_activity(&maker);
    history_extend(now, before);
    return now;
}

struct catalog *sample_catalog(const char *const *names, size_t count)
{
    struct arena *arena = arena_create();
    struct catalog *catalog = arena_new(arena, struct catalog, 1);
    struct catalog_entry *entries = arena_new(arena, struct catalog_entry, count);
    for (size_t i = 0; i < count; i++) {
        bool in_libc = strncmp(names[i], "str", 3) == 0,
             is_event = strncmp(names[i], "cache:", 6) == 0;
        entries[i] = (struct catalog_entry){
            .name = names[i],
            .module = in_libc ? "libc.so.6" : "server",
            .address = hash_text(0, names[i]) & 0xffff,
            .is_event = is_event,
            .self_share = i < 2 ? 0.25F : 0,
            .total_share = i < 2 ? 0.8F / (float)(i + 1) : 0,
            .blocked_threads = i == 0,
        };
    }
    *catalog = (struct catalog){arena, PID, "server", 990, .entries = {entries, count}};
    return catalog;
}

struct process_list *sample_processes(const char *name)
{
    struct arena *arena = arena_create();
    struct process_list *list = arena_new(arena, struct process_list, 1);
    list->arena = arena;
    SET_LIST(list->entries, arena, {PID, 1, 2, name, "www", "server --port 80", 0.93, 48 << 20},
             {977, 1, 6, "postgres", "postgres", "postgres -D /srv/db", 0.04, 210 << 20},
             {1, 0, 1, "init", "root", "/sbin/init", 0, 9 << 20});
    return list;
}
