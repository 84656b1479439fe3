#include "collectors/stacks/inspect.h"

#include "base/clock.h"
#include "collectors/proc/memory_map.h"
#include "collectors/proc/task.h"
#include "collectors/stacks/parked.h"
#include "collectors/stacks/sampler.h"
#include "collectors/stacks/walk.h"

#include <poll.h>
#include <string.h>

#define MAPPINGS_FRESH_NS (200 * NS_PER_MS)

enum {
    ATTEMPTS = 5,
    SAMPLE_WAIT_MS = 1,
    /* `_start` pushes a few words before it calls anything. */
    START_FRAME_BYTES = 256,
};

struct data_range {
    uint64_t start, end;
    bool is_stack; /* the main thread's, or right above a guard page */
};

struct inspector {
    struct unwinder *unwinder;
    struct trampoline_lookup trampoline_lookup; /* of the inspection that is under way */
    struct parked_reader parked;
    struct memory_window window;
    VEC(struct raw_frame) frames;
    /* Kept for a moment, since the threads of one process are inspected in a row. */
    VEC(struct data_range) mappings;
    uint64_t guard_end; /* while they are read: the end of the last guard page */
    pid_t mappings_pid;
    int64_t mappings_read_ns;
};

struct inspector *inspector_create(struct unwinder *unwinder)
{
    struct inspector *inspector = xcalloc(1, sizeof(*inspector));
    inspector->unwinder = unwinder;
    return inspector;
}

void inspector_destroy(struct inspector *inspector)
{
    if (!inspector)
        return;
    parked_reader_finish(&inspector->parked);
    vec_finish(&inspector->frames);
    vec_finish(&inspector->mappings);
    free(inspector);
}

void inspector_avoid_bpf(struct inspector *inspector)
{
    parked_reader_finish(&inspector->parked);
    inspector->parked.bpf_tried = true;
}

static void keep_if_data(void *context, const struct mapping *mapping)
{
    struct inspector *inspector = context;
    bool is_stack = mapping->start == inspector->guard_end || strcmp(mapping->path, "[stack]") == 0;
    if (!mapping->readable && !mapping->writable && !mapping->executable)
        inspector->guard_end = mapping->end;
    else if (mapping->readable && mapping->writable)
        vec_push(&inspector->mappings, (struct data_range){mapping->start, mapping->end, is_stack});
}

static void read_mappings(struct inspector *inspector, pid_t pid, pid_t tid)
{
    inspector->mappings.count = inspector->guard_end = 0;
    if (!memory_map_each(tid, keep_if_data, inspector))
        return;
    inspector->mappings_pid = pid;
    inspector->mappings_read_ns = clock_monotonic_ns();
}

static const struct data_range *find_mapping(const struct inspector *inspector, uint64_t address)
{
    vec_each(mapping, &inspector->mappings) {
        if (address >= mapping->start && address < mapping->end)
            return mapping;
    }
    return NULL;
}

static const struct data_range *fresh_mapping(struct inspector *inspector, pid_t pid, pid_t tid,
                                              uint64_t address)
{
    if (inspector->mappings_pid != pid ||
        clock_monotonic_ns() - inspector->mappings_read_ns > MAPPINGS_FRESH_NS ||
        !find_mapping(inspector, address))
        read_mappings(inspector, pid, tid);
    return find_mapping(inspector, address);
}

bool inspect_are_apart(struct inspector *inspector, pid_t pid, pid_t tid, uint64_t low,
                       uint64_t high)
{
    const struct data_range *mapping = fresh_mapping(inspector, pid, tid, low);
    return mapping && high >= mapping->end;
}

/* `top` is the stack pointer of the thread's first frame. A stack that the program carved out of
 * its heap has no known lower end. */
static void find_own_stack(struct inspector *inspector, pid_t pid, uint64_t top,
                           struct thread_view *view)
{
    const struct data_range *mapping = fresh_mapping(inspector, pid, view->tid, top);
    if (mapping && mapping->is_stack) {
        view->stack_low = mapping->start;
        view->stack_high = top;
    }
}

/* `known` has a bit for each register of `copy` that holds a value. */
static enum walk_state walk_thread(struct inspector *inspector, struct thread_view *view,
                                   const struct stack_copy *copy, uint32_t known, bool is_running)
{
    memory_window_reset(&inspector->window, view->tid);
    struct stack_memory memory = stack_memory_of(copy, &inspector->window);
    memory.trampoline_lookup = inspector->trampoline_lookup;
    struct walk walk = walk_from(inspector->unwinder, view->space, &memory, copy);
    walk.registers.known = known;
    view->was_parked = !is_running;
    view->fiber = copy->registers[MACHINE_FIBER];
    inspector->frames.count = 0;
    struct raw_frame frame;
    while (inspector->frames.count < INSPECT_MAX_DEPTH && walk_next(&walk, &frame)) {
        /* The thread has run on since the copy, and may have changed what lies past it. */
        frame.guessed |= is_running && memory.left_copy;
        vec_push(&inspector->frames, frame);
    }
    return walk.state;
}

static bool walk_parked(struct inspector *inspector, pid_t pid, struct thread_view *view,
                        enum walk_state *end)
{
    struct parked_thread thread;
    if (!parked_read(&inspector->parked, pid, view->tid, &thread))
        return false;
    struct stack_copy copy = {0};
    memcpy(copy.registers, thread.registers.values, sizeof(copy.registers));
    *end = walk_thread(inspector, view, &copy, thread.registers.known, false);
    return parked_still(&inspector->parked, &thread);
}

static bool walk_sample(struct inspector *inspector, struct sampler *sampler,
                        struct thread_view *view, enum walk_state *end)
{
    struct pollfd wait = {.fd = sampler ? sampler_fd(sampler) : -1, .events = POLLIN};
    poll(&wait, 1, SAMPLE_WAIT_MS);
    struct stack_copy copy;
    if (!sampler || !sampler_next(sampler, &copy))
        return false;
    *end = walk_thread(inspector, view, &copy, MACHINE_ALL_REGISTERS, true);
    return true;
}

/* A thread can go on and off its CPU at any time, so the two ways of seeing it take turns. */
static bool catch_thread(struct inspector *inspector, pid_t pid, struct thread_view *view,
                         enum walk_state *end)
{
    static const struct sampler_options one_sample = {.period_ns = 50 * NS_PER_US,
                                                      .stack_bytes = SAMPLER_MAX_STACK_BYTES,
                                                      .buffer_bytes = 1 << 16,
                                                      .once = true};
    if (walk_parked(inspector, pid, view, end))
        return true;
    struct sampler *sampler = sampler_create(view->tid, &one_sample);
    bool caught = false;
    for (int attempt = 0; attempt < ATTEMPTS && !caught; attempt++)
        caught =
            walk_sample(inspector, sampler, view, end) || walk_parked(inspector, pid, view, end);
    sampler_destroy(sampler);
    return caught;
}

/* A thread that has trapped at a probe can wait for a CPU with its address just past the
 * breakpoint, although the instruction there has not run. A walk from that address finds the wrong
 * frames. */
static bool may_be_in_trap(const struct thread_view *view, uint64_t pc)
{
    const struct module *module = space_module_at(view->space, pc - 1);
    size_t size = 0;
    const uint8_t *in_file =
        module ? image_bytes(module->image, pc - 1 - module->bias, &size) : NULL;
    uint8_t in_memory = 0;
    return in_file && size && task_memory_read(view->tid, pc - 1, &in_memory, 1) == 1 &&
           in_memory != *in_file;
}

/* NULL for a thread that has ended. */
static const char *state_name(char state)
{
    switch (state) {
    case 'R':
        return "running";
    case 'D':
        return "disk wait";
    case 'T':
    case 't':
        return "stopped";
    case 'Z':
    case 'X':
        return NULL;
    default:
        return "sleeping";
    }
}

static void show_frames(const struct inspector *inspector, enum walk_state end,
                        struct thread_view *view)
{
    view->has_stack = true;
    view->complete = end == WALK_OUTERMOST || end == WALK_THREAD_START;
    view->frames = inspector->frames.items;
    view->depth = inspector->frames.count;
    view->frame_count = MIN(view->depth, UNWIND_MAX_FRAMES);
    view->stack_pointer = view->frames[0].stack_pointer;
}

void inspect_copy(struct inspector *inspector, const struct space *space, pid_t tid,
                  const struct stack_copy *copy, const struct trampoline_lookup *trampoline_lookup,
                  struct thread_view *view)
{
    inspector->trampoline_lookup = *trampoline_lookup;
    *view = (struct thread_view){
        .tid = tid, .state = state_name('R'), .unwinder = inspector->unwinder, .space = space};
    enum walk_state end = walk_thread(inspector, view, copy, MACHINE_ALL_REGISTERS, true);
    if (inspector->frames.count)
        show_frames(inspector, end, view);
}

bool inspect_is_stopped(struct inspector *inspector, pid_t pid, pid_t tid)
{
    return parked_is_stopped(&inspector->parked, pid, tid);
}

bool inspect_thread(struct inspector *inspector, const struct space *space, pid_t pid, pid_t tid,
                    const struct trampoline_lookup *trampoline_lookup, struct thread_view *view)
{
    inspector->trampoline_lookup =
        trampoline_lookup ? *trampoline_lookup : (struct trampoline_lookup){0};
    *view = (struct thread_view){.tid = tid, .unwinder = inspector->unwinder, .space = space};
    struct task_stat stat;
    if (!task_stat_read(pid, tid, &stat))
        return false;
    view->state = state_name(stat.state);
    if (!view->state)
        return false;
    if (stat.state != 'R' && inspect_is_stopped(inspector, pid, tid))
        view->state = state_name('T');
    enum walk_state end;
    bool is_caught = catch_thread(inspector, pid, view, &end);
    view->was_parked &= is_caught;
    if (!is_caught || inspector->frames.count == 0)
        return true;

    if (stat.state == 'R' && may_be_in_trap(view, inspector->frames.items[0].pc))
        return true;

    show_frames(inspector, end, view);
    uint64_t top = view->frames[view->depth - 1].stack_pointer;
    if (end == WALK_THREAD_START || stat.first_stack_pointer - top < START_FRAME_BYTES)
        find_own_stack(inspector, pid, top, view);
    return true;
}
