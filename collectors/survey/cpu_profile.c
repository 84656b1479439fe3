#include "collectors/survey/cpu_profile.h"

#include "base/text.h"
#include "collectors/symbols/names.h"

#include <math.h>

/* A stack gives a credit of 1 to the program's innermost function on it, and these to others. */
#define CALLER_CREDIT 0.4
#define CALLER_DECAY 0.9 /* for each further level */
#define RUNTIME_CREDIT 0.2

/* Weights in a score, where 1 is all of the CPU time. */
#define WAITING_WEIGHT 0.4
#define IDLE_WEIGHT 0.02
#define LOOP_WEIGHT 0.05
#define RUNTIME_WAIT_WEIGHT 0.01
#define NAMELESS_WEIGHT 0.3

enum {
    TELLING_SAMPLES = 50, /* fewer say little about the CPU time, and count for less */
    TELLING_STACKS = 8,   /* fewer do not show that a function stays on a thread's stack */
};

static const char *const runtime_files[] = {
    "libc.so*",   "libc-*",  "libc.musl*", "ld-*",      "libpthread*", "libm.so*", "libm-*",
    "libstdc++*", "libc++*", "libgcc_s*",  "libasan.*", "librt.*",     "libstd-*", "libgomp*",
};

/* Runtimes that are linked into the program: C's, C++'s, Rust's and Go's. */
static const char *const runtime_names[] = {
    "__*",        "_IO_*",     "_int_*",    "pthread_*",  "start_thread", "clone",
    "clone3",     "_ZNSt*",    "_ZNKSt*",   "_ZSt*",      "_ZN3std*",     "_ZN4core*",
    "_ZN5alloc*", "runtime.*", "runtime/*", "internal/*", "syscall.*",
};

/* A thread in one of these is waiting for work, however often it gets some. */
static const char *const idle_names[] = {"epoll_wait", "epoll_pwait*", "accept", "accept4"};

/* One in these is held up, even if it never gets to run. */
static const char *const lock_names[] = {"pthread_mutex_*lock", "pthread_rwlock_*lock"};

static bool matches_any(const char *text, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (text_glob(patterns[i], text))
            return true;
    }
    return false;
}

static bool has_name(const struct symbol *symbol, const char *const *patterns, size_t count)
{
    for (size_t i = 0; symbol && i < symbol->name_count; i++) {
        if (matches_any(symbol->names[i], patterns, count))
            return true;
    }
    return false;
}

bool symbol_can_be_probed(const struct symbol *symbol)
{
    return symbol->name_count > 0 && !(symbol->flags & (SYMBOL_FRAGMENT | SYMBOL_IFUNC |
                                                        SYMBOL_NOT_CALLED | SYMBOL_SECONDARY));
}

static bool can_be_probed(const struct space *space, const struct module *module,
                          const struct symbol *symbol, uint64_t address)
{
    bool is_vdso = true;
    for (size_t i = 0; i < space->module_count; i++)
        is_vdso &= module != &space->modules[i];
    return !is_vdso && (!symbol || symbol_can_be_probed(symbol)) &&
           !image_entry_refusal(module->image, address);
}

static struct survey_finding *create_finding(const struct cpu_profile *cpu_profile,
                                             const struct module *module, uint64_t address)
{
    static const char *const mains[] = {"main", "main.main", "runtime.main", "_ZN*4main17h*"};
    const struct symbol *symbol = image_symbol_at(module->image, address);
    struct survey_finding *finding = xcalloc(1, sizeof(*finding));
    *finding = (struct survey_finding){
        .module = module,
        .symbol = symbol,
        .address = address,
        .can_probe = can_be_probed(cpu_profile->space, module, symbol, address),
        .is_runtime =
            matches_any(image_name(module->image), runtime_files, COUNT_OF(runtime_files)) ||
            has_name(symbol, runtime_names, COUNT_OF(runtime_names)),
        .awaits_work = has_name(symbol, idle_names, COUNT_OF(idle_names)),
        .awaits_lock = has_name(symbol, lock_names, COUNT_OF(lock_names)),
        .is_root = has_name(symbol, mains, COUNT_OF(mains)),
    };
    return finding;
}

static struct survey_finding *finding_at(struct cpu_profile *cpu_profile, uint64_t pc)
{
    struct survey_finding *finding = table_get(&cpu_profile->by_pc, pc);
    if (finding)
        return finding;
    const struct module *module = space_module_at(cpu_profile->space, pc);
    uint64_t start;
    uint64_t end;
    if (!module || !image_bounds_at(module->image, pc - module->bias, &start, &end))
        return NULL;
    finding = table_get(&cpu_profile->findings, start + module->bias);
    if (!finding) {
        finding = create_finding(cpu_profile, module, start);
        table_put(&cpu_profile->findings, start + module->bias, finding);
    }
    table_put(&cpu_profile->by_pc, pc, finding);
    return finding;
}

void cpu_profile_finish(struct cpu_profile *cpu_profile)
{
    table_finish_freeing(&cpu_profile->findings);
    table_finish(&cpu_profile->by_pc);
    vec_finish(&cpu_profile->stack);
}

static void narrow_trunk(struct thread_trunk *trunk, const struct findings *stack)
{
    size_t shared = 0;
    if (trunk->stacks++ == 0) {
        for (size_t i = stack->count; i > 0; i--)
            vec_push(&trunk->shared, stack->items[i - 1]);
    }
    while (shared < MIN(trunk->shared.count, stack->count) &&
           trunk->shared.items[shared] == stack->items[stack->count - 1 - shared])
        shared++;
    trunk->varied |= shared < MAX(trunk->shared.count, stack->count);
    trunk->shared.count = shared;
}

static void give_credit(struct cpu_profile *cpu_profile, enum sighting sighting)
{
    struct survey_finding *runtime_entry =
        NULL; /* what the program called, rather than its insides */
    double caller_credit = 0;
    cpu_profile->stacks++;
    vec_each(item, &cpu_profile->stack) {
        struct survey_finding *finding = *item;
        if (finding->last_stack == cpu_profile->stacks)
            continue;
        finding->last_stack = cpu_profile->stacks;
        finding->total_samples += sighting == SEEN_RUNNING;
        finding->blocked_this_round += sighting != SEEN_RUNNING;
        if (finding->is_runtime) {
            if (caller_credit == 0)
                runtime_entry = finding;
        } else if (caller_credit == 0) {
            finding->direct[sighting] += 1;
            caller_credit = CALLER_CREDIT;
        } else {
            finding->indirect[sighting] += caller_credit;
            caller_credit *= CALLER_DECAY;
        }
    }
    if (runtime_entry)
        (caller_credit > 0 ? runtime_entry : cpu_profile->stack.items[0])->direct[sighting] +=
            RUNTIME_CREDIT;
}

void cpu_profile_add(struct cpu_profile *cpu_profile, struct thread_trunk *trunk,
                     enum sighting sighting, const struct raw_frame *frames, size_t count,
                     bool complete)
{
    cpu_profile->samples += sighting == SEEN_RUNNING;
    cpu_profile->stack.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct survey_finding *finding = finding_at(cpu_profile, frames[i].pc - (i > 0));
        if (!finding || !finding->can_probe)
            continue;
        finding->self_samples += i == 0 && sighting == SEEN_RUNNING;
        if (sighting == SEEN_WAITING && finding->awaits_work)
            sighting = SEEN_IDLE;
        else if (sighting == SEEN_IDLE && finding->awaits_lock)
            sighting = SEEN_WAITING;
        vec_push(&cpu_profile->stack, finding);
    }
    give_credit(cpu_profile, sighting);
    if (complete)
        narrow_trunk(trunk, &cpu_profile->stack);
}

void cpu_profile_end_round(struct cpu_profile *cpu_profile)
{
    cpu_profile->rounds++;
    table_each(entry, &cpu_profile->findings) {
        struct survey_finding *finding = entry->value;
        finding->blocked_threads = MAX(finding->blocked_threads, finding->blocked_this_round);
        finding->blocked_this_round = 0;
    }
}

/* The thread wrappers of C++ and Rust are made for each start routine, which is often inlined. */
static bool may_hold_start_routine(const struct survey_finding *finding)
{
    return finding->module->is_executable && finding->symbol &&
           name_is_mangled(finding->symbol->names[0]);
}

void cpu_profile_end_thread(struct thread_trunk *trunk)
{
    bool in_program = false;
    vec_each(item, &trunk->shared) {
        struct survey_finding *finding = *item;
        finding->is_root |= !in_program;
        finding->is_constant |= trunk->varied && trunk->stacks >= TELLING_STACKS;
        finding->has_returned |= trunk->has_ended && !finding->is_runtime;
        in_program |= !finding->is_runtime || may_hold_start_routine(finding);
    }
    vec_finish(&trunk->shared);
}

static double credit(const struct survey_finding *finding, enum sighting sighting)
{
    return finding->direct[sighting] +
           finding->indirect[sighting] * (finding->is_constant ? LOOP_WEIGHT : 1);
}

/* Approaches 1, so that a large pool of threads does not outweigh everything else. */
static double blocked_score(const struct cpu_profile *cpu_profile,
                            const struct survey_finding *finding, enum sighting sighting)
{
    double threads = credit(finding, sighting) / (double)MAX(cpu_profile->rounds, 1);
    return threads / (threads + 1);
}

double cpu_profile_score(const struct cpu_profile *cpu_profile,
                         const struct survey_finding *finding)
{
    double running =
        credit(finding, SEEN_RUNNING) / (double)MAX(cpu_profile->samples, TELLING_SAMPLES);
    double blocked = WAITING_WEIGHT * blocked_score(cpu_profile, finding, SEEN_WAITING) +
                     IDLE_WEIGHT * blocked_score(cpu_profile, finding, SEEN_IDLE);
    double score = running + blocked * (finding->is_runtime ? RUNTIME_WAIT_WEIGHT : 1);
    if (!finding->symbol)
        score *= NAMELESS_WEIGHT;
    /* A probe on a root would see no call end, however busy it is. */
    return finding->is_root && !finding->has_returned ? fmin(score, 1) - 2 : score;
}
