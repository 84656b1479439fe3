#include "collectors/survey/cpu_profile.h"

#include "collectors/survey/traits.h"
#include "collectors/symbols/names.h"

#include <math.h>
#include <string.h>

/* A stack gives a credit of 1 to the program's innermost function on it, and these to others. */
#define CALLER_CREDIT 0.4
#define CALLER_DECAY 0.9 /* for each further level */
#define RUNTIME_CREDIT 0.2

/* Weights in a score, where 1 is all of the CPU time. */
#define WAITING_WEIGHT 0.4
#define UNSURE_WEIGHT 0.004
#define LOOP_WEIGHT 0.05
#define RUNTIME_WAIT_WEIGHT 0.01
#define NAMELESS_WEIGHT 0.3
#define IDLE_WEIGHT 0.005      /* for all of the score of an idle function */
#define WAITING_CPU_WEIGHT 0.1 /* for the CPU time that it takes to fall asleep and wake up */

/* A function is idle if waits for work are this share of the time that threads spend in it. */
#define IDLE_SHARE 0.25
/* A thread with this share of the CPU samples is no mere timer. */
#define WORKER_SHARE 0.1

enum {
    TELLING_SAMPLES = 50, /* fewer say little about the CPU time, and count for less */
    TELLING_STACKS = 8,   /* fewer do not show that a function stays on a thread's stack */
    TELLING_WORK = 3,     /* fewer samples do not show that a function or a thread does work */
    USUAL_WAIT_DEPTH = 8, /* an unsure wait with a deeper stack counts for more */
    LOCK_DEPTH = 3,       /* a lock's function is among so many innermost frames of its wait */
};

/* The sightings of one thread with one stack, in a wait that is yet to be judged. */
struct open_wait {
    uint64_t key;
    enum wait_kind kind;
    struct findings stack;
    int64_t count, ns;
};

struct profiled_thread {
    struct findings trunk; /* the frames that all of its stacks share, outermost first */
    int stacks;
    int64_t samples;
    size_t idle_depth; /* in frames of the program, of its wait for work; 0 if none was seen */
    bool varied, has_run, has_ended;
    VEC(struct open_wait) open_waits;
};

static bool can_be_probed(const struct space *space, const struct module *module,
                          const struct symbol *symbol, uint64_t address)
{
    bool is_vdso = true;
    for (size_t i = 0; i < space->module_count; i++)
        is_vdso &= module != &space->modules[i];
    return !is_vdso && (!symbol || symbol_can_be_probed(symbol)) &&
           !image_entry_refusal(module->image, address);
}

static uint64_t place_key(const struct image *image, uint64_t address)
{
    return hash_number((uintptr_t)image, address);
}

static struct survey_finding *create_finding(const struct space *space, const struct module *module,
                                             uint64_t address)
{
    const struct symbol *symbol = image_symbol_at(module->image, address);
    struct survey_finding *finding = xcalloc(1, sizeof(*finding));
    *finding = (struct survey_finding){
        .image = module->image,
        .symbol = symbol,
        .address = address,
        .in_executable = module->is_executable,
        .can_probe = can_be_probed(space, module, symbol, address),
        .is_runtime = function_is_runtime(module->image, symbol),
        .is_lock = function_is_lock(symbol),
        .awaits_condition = function_awaits_condition(symbol),
        .is_root = function_is_main(symbol),
    };
    return finding;
}

/* All tiers of a method are one finding. Its names are stored after it. */
static struct survey_finding *method_at(struct cpu_profile *cpu_profile, pid_t pid, uint64_t pc)
{
    const struct code_namer *namer = &cpu_profile->namer;
    const struct code_sighting sighting = {.pid = pid, .address = pc};
    struct code_name name =
        namer->name_at ? namer->name_at(namer->context, &sighting) : (struct code_name){0};
    if (!name.function)
        return NULL;
    const char *module = name.module ? name.module : "";
    size_t function_size = strlen(name.function) + 1, module_size = strlen(module) + 1;
    struct survey_finding *finding =
        table_get_or_add(&cpu_profile->findings, hash_text(0, name.function),
                         sizeof *finding + function_size + module_size);
    if (!finding->method.function) {
        char *names = (char *)(finding + 1);
        finding->method.function = memcpy(names, name.function, function_size);
        finding->method.module = memcpy(names + function_size, module, module_size);
        finding->can_probe = !method_is_stub(name.function);
        finding->is_runtime = method_is_runtime(name.function);
    }
    return finding;
}

static struct survey_finding *finding_at(struct cpu_profile *cpu_profile, const struct space *space,
                                         uint64_t pc)
{
    const struct module *module = space_module_at(space, pc);
    if (!module)
        return method_at(cpu_profile, space->pid, pc);
    uint64_t pc_key = place_key(module->image, pc - module->bias);
    struct survey_finding *finding = table_get(&cpu_profile->by_pc, pc_key);
    uint64_t start;
    uint64_t end;
    if (finding || !image_bounds_at(module->image, pc - module->bias, &start, &end))
        return finding;
    finding = table_get(&cpu_profile->findings, place_key(module->image, start));
    if (!finding) {
        finding = create_finding(space, module, start);
        table_put(&cpu_profile->findings, place_key(module->image, start), finding);
    }
    table_put(&cpu_profile->by_pc, pc_key, finding);
    return finding;
}

const struct survey_finding *cpu_profile_finding(const struct cpu_profile *cpu_profile,
                                                 const struct image *image, uint64_t address)
{
    return table_get(&cpu_profile->findings, place_key(image, address));
}

void cpu_profile_finish(struct cpu_profile *cpu_profile)
{
    table_each(entry, &cpu_profile->threads) {
        struct profiled_thread *thread = entry->value;
        vec_each(wait, &thread->open_waits)
            vec_finish(&wait->stack);
        vec_finish(&thread->open_waits);
        vec_finish(&thread->trunk);
    }
    table_finish_freeing(&cpu_profile->threads);
    table_finish_freeing(&cpu_profile->findings);
    table_finish(&cpu_profile->by_pc);
    vec_finish(&cpu_profile->stack);
    wait_reader_finish(&cpu_profile->waits);
}

static void narrow_trunk(struct profiled_thread *thread, const struct findings *stack)
{
    struct findings *trunk = &thread->trunk;
    size_t shared = 0;
    if (thread->stacks++ == 0) {
        for (size_t i = stack->count; i > 0; i--)
            vec_push(trunk, stack->items[i - 1]);
    }
    while (shared < MIN(trunk->count, stack->count) &&
           trunk->items[shared] == stack->items[stack->count - 1 - shared])
        shared++;
    thread->varied |= shared < MAX(trunk->count, stack->count);
    for (size_t i = shared; i < trunk->count; i++)
        trunk->items[i]->comes_and_goes = true;
    for (size_t i = 0; i < stack->count - shared; i++)
        stack->items[i]->comes_and_goes = true;
    trunk->count = shared;
}

/* False if this stack has been through the function before, by recursion. */
static bool is_first_visit(const struct cpu_profile *cpu_profile, struct survey_finding *finding)
{
    bool is_first = finding->last_visit != cpu_profile->visits;
    finding->last_visit = cpu_profile->visits;
    return is_first;
}

static void give_credit(struct cpu_profile *cpu_profile, const struct findings *stack,
                        enum activity activity, double count, int64_t ns)
{
    /* What the program called, rather than its insides. */
    struct survey_finding *runtime_entry = NULL;
    double caller_credit = 0;
    cpu_profile->visits++;
    vec_each(item, stack) {
        struct survey_finding *finding = *item;
        if (!is_first_visit(cpu_profile, finding))
            continue;
        finding->ns[activity] += ns;
        if (finding->is_runtime) {
            if (caller_credit == 0)
                runtime_entry = finding;
        } else if (caller_credit == 0) {
            finding->direct[activity] += count;
            caller_credit = CALLER_CREDIT;
        } else {
            finding->indirect[activity] += caller_credit * count;
            caller_credit *= CALLER_DECAY;
        }
    }
    if (runtime_entry)
        (caller_credit > 0 ? runtime_entry : stack->items[0])->direct[activity] +=
            RUNTIME_CREDIT * count;
}

/* Puts the functions that can be probed into the profile's `stack`, and counts them. */
static void read_stack(struct cpu_profile *cpu_profile, const struct sighting *sighting)
{
    const struct space *space = sighting->member->space;
    bool is_running = sighting->state == 'R';
    cpu_profile->samples += is_running;
    cpu_profile->generated_samples += is_running && space->has_generated_code &&
                                      sighting->frame_count > 0 &&
                                      !space_module_at(space, sighting->frames[0].pc);
    cpu_profile->stack.count = 0;
    cpu_profile->visits++;
    for (size_t i = 0; i < sighting->frame_count; i++) {
        struct survey_finding *finding =
            finding_at(cpu_profile, space, sighting->frames[i].pc - (i > 0));
        if (!finding || !finding->can_probe)
            continue;
        vec_push(&cpu_profile->stack, finding);
        finding->self_samples += i == 0 && is_running;
        if (is_first_visit(cpu_profile, finding)) {
            finding->total_samples += is_running;
            finding->blocked_this_round += !is_running;
        }
    }
}

/* A condition's caller may well be named after the lock that goes with it. */
static bool is_in_lock(const struct findings *stack)
{
    for (size_t i = 0; i < MIN(stack->count, LOCK_DEPTH); i++)
        if (stack->items[i]->awaits_condition || stack->items[i]->is_lock)
            return !stack->items[i]->awaits_condition;
    return false;
}

static void keep_for_later(struct profiled_thread *thread, const struct findings *stack,
                           enum wait_kind kind, int64_t ns)
{
    uint64_t key = kind;
    vec_each(finding, stack)
        key = hash_number(key, (uintptr_t)*finding);
    vec_each(wait, &thread->open_waits) {
        if (wait->key == key) {
            wait->count++;
            wait->ns += ns;
            return;
        }
    }
    struct open_wait wait = {key, kind, .count = 1, .ns = ns};
    vec_each(finding, stack)
        vec_push(&wait.stack, *finding);
    vec_push(&thread->open_waits, wait);
}

static size_t program_depth(const struct findings *stack)
{
    size_t depth = 0;
    vec_each(finding, stack)
        depth += !(*finding)->is_runtime;
    return depth;
}

static struct profiled_thread *thread_of(struct cpu_profile *cpu_profile, pid_t tid)
{
    return table_get_or_add(&cpu_profile->threads, (uint64_t)tid, sizeof(struct profiled_thread));
}

static void add_sighting(void *context, const struct sighting *sighting)
{
    struct cpu_profile *cpu_profile = context;
    const struct findings *stack = &cpu_profile->stack;
    bool is_running = sighting->state == 'R';
    enum wait_kind kind = is_running ? WAIT_OVER : wait_read(&cpu_profile->waits, sighting);
    struct profiled_thread *thread = thread_of(cpu_profile, sighting->tid);
    thread->has_run |= sighting->has_run;
    thread->samples += is_running;
    read_stack(cpu_profile, sighting);
    if (kind == WAIT_FOR_WORK)
        thread->idle_depth = program_depth(stack);
    if (sighting->complete)
        narrow_trunk(thread, stack);
    if (is_running)
        give_credit(cpu_profile, stack, ACTIVITY_RUNNING, 1, sighting->ns);
    else if (kind == WAIT_FOR_WORK)
        give_credit(cpu_profile, stack, ACTIVITY_IDLE, 1, sighting->ns);
    else if (kind == WAIT_HELD_UP || (kind == WAIT_FUTEX && is_in_lock(stack)))
        give_credit(cpu_profile, stack, ACTIVITY_HELD_UP, 1, sighting->ns);
    else if (kind != WAIT_OVER)
        keep_for_later(thread, stack, kind, sighting->ns);
}

static void end_round(void *context)
{
    struct cpu_profile *cpu_profile = context;
    cpu_profile->rounds++;
    table_each(entry, &cpu_profile->findings) {
        struct survey_finding *finding = entry->value;
        finding->blocked_threads = MAX(finding->blocked_threads, finding->blocked_this_round);
        finding->blocked_this_round = 0;
    }
}

static void end_thread(void *context, pid_t tid)
{
    thread_of(context, tid)->has_ended = true;
}

struct watch_listener cpu_profile_listener(struct cpu_profile *cpu_profile)
{
    return (struct watch_listener){add_sighting, end_round, end_thread, cpu_profile};
}

/* The thread wrappers of C++ and Rust are made for each start routine, which is often inlined. */
static bool may_hold_start_routine(const struct survey_finding *finding)
{
    return finding->in_executable && finding->symbol && name_is_mangled(finding->symbol->names[0]);
}

static void judge_trunk(const struct profiled_thread *thread)
{
    bool in_program = false;
    vec_each(item, &thread->trunk) {
        struct survey_finding *finding = *item;
        finding->is_root |= !in_program;
        finding->is_constant |= thread->varied && thread->stacks >= TELLING_STACKS;
        finding->has_returned |= thread->has_ended && !finding->is_runtime;
        in_program |= !finding->is_runtime || may_hold_start_routine(finding);
    }
}

/* A thread's loop calls one function to get work and another to do it. This tells whether the wait
 * is under the second: most of the loop's CPU time is there, apart from what waiting takes. */
static bool is_under_work(const struct findings *stack)
{
    double waiting = 0;
    bool is_work = false;
    for (size_t i = 0; i + 1 < stack->count; i++) {
        const struct survey_finding *finding = stack->items[i];
        if (finding->is_runtime)
            continue;
        waiting += finding->direct[ACTIVITY_RUNNING];
        double work = (double)finding->total_samples - waiting;
        /* The outermost that returns is the one that the loop calls. */
        if (finding->comes_and_goes && !finding->is_root && !finding->is_constant)
            is_work = work >= TELLING_WORK && 2 * work > (double)stack->items[i + 1]->total_samples;
    }
    return is_work;
}

static bool is_held_up(const struct cpu_profile *cpu_profile, const struct profiled_thread *thread,
                       const struct open_wait *wait)
{
    bool is_worker = thread->samples >= TELLING_WORK &&
                     (double)thread->samples >= WORKER_SHARE * (double)cpu_profile->samples;
    /* One that is nearer to the thread's start may be its wait for another client. */
    bool is_beside_idle = thread->idle_depth && program_depth(&wait->stack) >= thread->idle_depth;
    /* New work does not end a sleep, so a worker's sleep delays that work. */
    return is_beside_idle || (wait->kind == WAIT_FOR_REPLY && thread->has_run) ||
           (wait->kind == WAIT_SLEEP && is_worker) || is_under_work(&wait->stack);
}

static void judge_wait(struct cpu_profile *cpu_profile, const struct profiled_thread *thread,
                       const struct open_wait *wait)
{
    if (is_held_up(cpu_profile, thread, wait)) {
        give_credit(cpu_profile, &wait->stack, ACTIVITY_HELD_UP, (double)wait->count, wait->ns);
        return;
    }
    /* Where nothing runs, depth is the only sign: a wait for work is close to the thread's loop. */
    double depth = (double)(program_depth(&wait->stack) + 1) / USUAL_WAIT_DEPTH;
    give_credit(cpu_profile, &wait->stack, ACTIVITY_UNSURE, (double)wait->count * depth * depth,
                wait->ns);
}

void cpu_profile_conclude(struct cpu_profile *cpu_profile)
{
    table_each(entry, &cpu_profile->threads)
        judge_trunk(entry->value);
    table_each(entry, &cpu_profile->threads) {
        const struct profiled_thread *thread = entry->value;
        vec_each(wait, &thread->open_waits)
            judge_wait(cpu_profile, thread, wait);
    }
}

bool survey_finding_is_idle(const struct survey_finding *finding)
{
    int64_t all_ns = 0;
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        all_ns += finding->ns[activity];
    return (double)finding->ns[ACTIVITY_IDLE] > IDLE_SHARE * (double)all_ns;
}

static double credit(const struct survey_finding *finding, enum activity activity)
{
    return finding->direct[activity] +
           finding->indirect[activity] * (finding->is_constant ? LOOP_WEIGHT : 1);
}

/* Approaches 1, so that a large pool of threads does not outweigh everything else. */
static double blocked_score(const struct cpu_profile *cpu_profile,
                            const struct survey_finding *finding, enum activity activity)
{
    double threads = credit(finding, activity) / (double)MAX(cpu_profile->rounds, 1);
    return threads / (threads + 1);
}

double cpu_profile_score(const struct cpu_profile *cpu_profile,
                         const struct survey_finding *finding)
{
    double running =
        credit(finding, ACTIVITY_RUNNING) / (double)MAX(cpu_profile->samples, TELLING_SAMPLES);
    if (finding->direct[ACTIVITY_UNSURE] > 0 &&
        finding->ns[ACTIVITY_UNSURE] > finding->ns[ACTIVITY_RUNNING])
        running *= WAITING_CPU_WEIGHT;
    double blocked = WAITING_WEIGHT * blocked_score(cpu_profile, finding, ACTIVITY_HELD_UP) +
                     UNSURE_WEIGHT * (blocked_score(cpu_profile, finding, ACTIVITY_UNSURE) +
                                      blocked_score(cpu_profile, finding, ACTIVITY_IDLE));
    double score = running + blocked * (finding->is_runtime ? RUNTIME_WAIT_WEIGHT : 1);
    if (!finding->symbol && !finding->method.function)
        score *= NAMELESS_WEIGHT;
    if (survey_finding_is_idle(finding))
        score *= IDLE_WEIGHT;
    /* A probe on a root would see no call end, however busy it is. */
    return finding->is_root && !finding->has_returned ? fmin(score, 1) - 2 : score;
}
