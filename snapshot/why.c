#include "snapshot/why.h"

#include "base/text.h"
#include "base/units.h"
#include "base/vec.h"
#include "snapshot/figures.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_COMPARED = 64, /* parts; a file may hold any number */
    MOST_TOLD_OF_CIRCLE = 8,
};

int64_t why_unexplained_ns(const struct why *why, int64_t call_ns)
{
    vec_each(part, why)
        call_ns = call_ns > part->ns ? call_ns - MAX(part->ns, 0) : 0;
    return MAX(call_ns, 0);
}

static bool is_same(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool matches(const char *text, const char *const *patterns)
{
    for (; text && *patterns; patterns++)
        if (text_glob(*patterns, text))
            return true;
    return false;
}

/* Whether it is of a C library or a language's own, and so says little about the program. */
static bool is_plumbing(const struct frame *frame)
{
    static const char *const modules[] = {
        "libc.so*", "libc-*",        "libpthread*", "ld-*",        "libstdc++*", "libc++*",
        "[vdso]",   "libcoreclr.so", "libclr*.so",  "libSystem.*", NULL};
    static const char *const functions[] = {
        "__*",       "pthread_*",     "std::*",         "<std::*",   "core::*",
        "<core::*",  "alloc::*",      "<alloc::*",      "runtime.*", "runtime/*",
        "sync.*",    "syscall.*",     "internal/*",     "time.*",    "net.*",
        "os.*",      "io.*",          "bufio.*",        "System.*",  "Microsoft.*",
        "Interop.*", "ILStubClass.*", "dynamicClass.*", "...",       NULL};
    return !frame->function || matches(frame->module, modules) ||
           matches(frame->function, functions);
}

size_t stack_run_length(const struct stack *stack, size_t index)
{
    size_t end = index;
    while (end < stack->count && !stack->items[end]->function &&
           is_same(stack->items[end]->module, "libcoreclr.so"))
        end++;
    return MAX(end - index, 1);
}

/* Two names that place a stack. Either may be NULL. */
struct place {
    const char *inner; /* the library's function that the program called, or else its own */
    const char *outer; /* the program's function around that */
    const char *own;   /* the first of them that is the program's */
};

static size_t next_own(const struct stack *stack, size_t from)
{
    while (from < stack->count && is_plumbing(stack->items[from]))
        from++;
    return from;
}

static const char *name_at(const struct stack *stack, size_t index)
{
    return index < stack->count ? stack->items[index]->function : NULL;
}

static struct place place_of(const struct stack *stack)
{
    size_t own = next_own(stack, 0);
    size_t second = next_own(stack, own + 1);
    struct place place = {.own = name_at(stack, own)};
    for (size_t i = 0; i < own; i++)
        if (name_at(stack, i) && is_same(stack->items[i]->module, stack->items[0]->module))
            place.inner = name_at(stack, i);
    place.outer = place.inner ? place.own : name_at(stack, second);
    place.inner = place.inner ? place.inner : place.own;
    return place;
}

static bool have_one_cause(const struct why_part *a, const struct why_part *b)
{
    if (a->state != b->state || !is_same(a->reason, b->reason))
        return false;
    return a->state != WHY_BLOCKED ||
           (is_same(a->object, b->object) && is_same(a->syscall, b->syscall) &&
            (a->object || is_same(place_of(&a->stack).own, place_of(&b->stack).own)));
}

/* Whether two stacks have the same `depth` outermost functions. */
static bool share_outer(const struct stack *a, const struct stack *b, size_t depth)
{
    bool same = a->count >= depth && b->count >= depth;
    for (size_t i = 1; same && i <= depth; i++)
        same = is_same(name_at(a, a->count - i), name_at(b, b->count - i));
    return same;
}

/* Narrows the running time down to the deepest function that has over half of it. */
static struct why_part heaviest_path(const struct why *why, struct why_part all)
{
    struct why_part path = all;
    path.stack.count = 0;
    for (size_t depth = 1; path.stack.count == depth - 1 && depth <= MOST_COMPARED; depth++) {
        vec_each(part, why) {
            int64_t ns = 0;
            vec_each(other, why)
                if (other->state == WHY_RUNNING && share_outer(&part->stack, &other->stack, depth))
                    ns = count_add(ns, other->ns);
            if (ns > all.ns / 2) {
                path.ns = ns;
                path.stack = (struct stack){part->stack.items + part->stack.count - depth, depth};
                break;
            }
        }
    }
    return path;
}

struct why_part why_lead(const struct why *why)
{
    const struct why largest = {why->items, MIN(why->count, MOST_COMPARED)};
    struct why_part lead = {0};
    vec_each(part, &largest) {
        int64_t ns = 0;
        vec_each(other, &largest)
            ns = count_add(ns, have_one_cause(part, other) ? other->ns : 0);
        if (ns > lead.ns) {
            lead = *part;
            lead.ns = ns;
        }
    }
    return lead.state == WHY_RUNNING ? heaviest_path(&largest, lead) : lead;
}

/* Text that is written piece by piece. */
struct words {
    FILE *stream;
    char *text;
    size_t size;
};

static FILE *words_begin(struct words *words)
{
    words->stream = open_memstream(&words->text, &words->size);
    if (!words->stream)
        abort();
    return words->stream;
}

static char *words_end(struct words *words)
{
    fclose(words->stream);
    return words->text;
}

static void put_place(FILE *stream, const char *inner, const char *outer)
{
    if (inner)
        fprintf(stream, " in %s", inner);
    if (inner && outer)
        fprintf(stream, " under %s", outer);
}

/* Names the program's innermost real function, and what that has inlined there or else its caller.
 */
static void put_waker_place(FILE *stream, const struct stack *stack)
{
    size_t inner = next_own(stack, 0);
    size_t outer = next_own(stack, inner + 1);
    while (outer < stack->count && stack->items[inner]->inlined && stack->items[outer]->inlined) {
        inner = outer;
        outer = next_own(stack, inner + 1);
    }
    /* A thread's first function is on all of its stacks. */
    bool tells = next_own(stack, outer + 1) < stack->count ||
                 (inner < stack->count && stack->items[inner]->inlined);
    put_place(stream, name_at(stack, inner), tells ? name_at(stack, outer) : NULL);
}

char *waker_text(const struct waker *waker)
{
    const char *verb = waker->held_lock ? "held" : "woken";
    if (waker->fiber_id > 0)
        return xprintf("%s by goroutine %" PRId64, verb, waker->fiber_id);
    if (waker->tid <= 0 && is_same(waker->thread, WAKER_TIMER))
        return xstrdup("woken by a timer");
    if (waker->tid <= 0 &&
        (is_same(waker->thread, WAKER_DISK) || is_same(waker->thread, WAKER_NETWORK)))
        return xprintf("waiting for the %s", waker->thread);
    if (waker->stack.count || waker->held_lock)
        return xprintf("%s by thread %s", verb, waker->thread);
    return xprintf("%s by process %s", verb, waker->thread);
}

static void put_wait(FILE *stream, const struct why_part *part)
{
    struct place place = place_of(&part->stack);
    bool is_fault = is_same(part->syscall, "page fault");
    if (is_same(part->reason, REASON_STOPPED) || is_same(part->reason, REASON_DEADLOCK))
        fputs(is_same(part->reason, REASON_STOPPED) ? "stopped" : "deadlocked", stream);
    else if (is_fault)
        fputs("on page faults", stream);
    else if (is_same(part->reason, REASON_AWAIT))
        fputs("awaiting", stream);
    else if (!part->syscall && part->reason)
        fprintf(stream, "parked (%s)", part->reason);
    else
        fputs("blocked", stream);
    /* Without a library's frame, the system call says what it was doing. */
    if (part->syscall && !is_fault && place.inner == place.own &&
        !is_same(place.own, part->syscall))
        put_place(stream, part->syscall, place.own);
    else
        put_place(stream, place.inner, place.outer);
    if (part->object)
        fprintf(stream, ", on %s", part->object);
    if (!part->waited_for || is_same(part->reason, REASON_SLEEP))
        return;
    char *waker = waker_text(part->waited_for);
    fprintf(stream, ", %s", waker);
    free(waker);
    put_waker_place(stream, &part->waited_for->stack);
}

static const char *runnable_text(const struct why_part *part)
{
    if (is_same(part->reason, REASON_THROTTLED))
        return "throttled: its cgroup had used up its CPU quota";
    return is_same(part->reason, REASON_STOLEN) ? "taken by the hypervisor or by interrupts"
                                                : "waiting for a CPU";
}

char *why_part_text(const struct why_part *part)
{
    struct words words;
    FILE *stream = words_begin(&words);
    bool is_collection = part->gc_ns > 0 && is_same(part->reason, REASON_COLLECTOR);
    if (is_collection) {
        fputs(part->state == WHY_RUNNING ? "running a garbage collection"
                                         : "paused for garbage collection",
              stream);
        put_place(stream, place_of(&part->stack).own, NULL);
    } else if (part->state == WHY_BLOCKED) {
        put_wait(stream, part);
    } else if (part->state == WHY_RUNNABLE) {
        fputs(runnable_text(part), stream);
    } else {
        struct place place = place_of(&part->stack);
        fputs("running", stream);
        put_place(stream, place.inner, place.outer);
    }
    if (part->gc_ns > 0 && !is_collection)
        fputs(", overlapping a garbage collection", stream);
    return words_end(&words);
}

char *why_sentence(const struct why *why, bool ascii)
{
    struct why_part lead = why_lead(why);
    if (!lead.ns)
        return NULL;
    char *text = why_part_text(&lead);
    char *sentence = xprintf("%s %s", units_duration(lead.ns, ascii).text, text);
    free(text);
    return sentence;
}

char *why_cause(const struct why *why)
{
    struct why_part lead = why_lead(why);
    struct place place = place_of(&lead.stack);
    const char *where = place.own ? place.own : place.inner;
    if (!lead.ns)
        return NULL;
    if (lead.state == WHY_RUNNABLE)
        return xstrdup(is_same(lead.reason, REASON_THROTTLED) ? "throttled" : runnable_text(&lead));
    if (is_same(lead.reason, REASON_STOPPED))
        return xstrdup("stopped");
    if (lead.gc_ns > 0 && is_same(lead.reason, REASON_COLLECTOR))
        return xstrdup("garbage collection");
    if (lead.object && lead.syscall && !is_same(lead.syscall, "futex"))
        return xprintf("%s on %s", lead.syscall, lead.object);
    if (lead.object)
        return xprintf("%s %s",
                       is_same(lead.reason, REASON_DEADLOCK) ? "deadlocked on" : "waiting for",
                       lead.object);
    const char *what = lead.reason ? lead.reason : lead.syscall ? lead.syscall : "blocked";
    return xprintf("%s%s%s", lead.state == WHY_RUNNING ? "running" : what, where ? " in " : "",
                   where ? where : "");
}

const struct deadlocked_thread *deadlocked_thread(const struct snapshot *snapshot, int tid)
{
    vec_each(thread, &snapshot->deadlocked)
        if (thread->tid == tid)
            return thread;
    return NULL;
}

char *deadlock_sentence(const struct snapshot *snapshot, const struct deadlock *deadlock)
{
    struct words words;
    FILE *stream = words_begin(&words);
    size_t told = MIN(deadlock->count, MOST_TOLD_OF_CIRCLE);
    for (size_t i = 0; i <= told; i++) {
        int tid = deadlock->items[i % deadlock->count];
        const struct deadlocked_thread *thread = deadlocked_thread(snapshot, tid);
        fprintf(stream, "%s (%d)", thread ? thread->thread : "thread", tid);
        if (i == told)
            break;
        fprintf(stream, "%s waits", i ? ", which" : "");
        put_place(stream, thread ? place_of(&thread->stack).own : NULL, NULL);
        fprintf(stream, " for %s, held by ", thread ? thread->lock : "a lock");
    }
    if (told < deadlock->count)
        fprintf(stream, ", in a circle of %zu threads", deadlock->count);
    return words_end(&words);
}
