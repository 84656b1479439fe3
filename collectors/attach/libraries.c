#include "collectors/attach/libraries.h"

#include "base/clock.h"
#include "collectors/attach/linking.h"
#include "collectors/attach/liveness.h"
#include "collectors/attach/rehearsal.h"
#include "collectors/attach/resolve.h"
#include "collectors/attach/rules.h"
#include "collectors/proc/task.h"
#include "collectors/target/processes.h"

#include <string.h>

#define EAGER_LOOK_NS (10 * NS_PER_MS)
#define USUAL_LOOK_NS (100 * NS_PER_MS)
/* So that looking at all processes in turn costs about the same however many there are. */
#define LOOK_NS_PER_PROCESS (5 * NS_PER_MS)

/* The size of its executable mappings, which is much cheaper to read than their list. */
static uint64_t read_code_size(const struct process *process)
{
    char status[4096];
    task_file_read(process->pid, process->anchor_tid, "status", status, sizeof status);
    uint64_t size = 0;
    task_status_number(status, "VmLib", &size);
    return size;
}

static bool has_image(const struct space *space, const struct image *image)
{
    for (size_t i = 0; space && i < space->module_count; i++)
        if (space->modules[i].image == image)
            return true;
    return false;
}

static void mark_new_libraries(struct probes *probes, const struct process *process,
                               const struct space *space, int64_t now_ns)
{
    /* What the loader maps right after an exec is part of that exec. */
    if (!process->space || now_ns - process->image_since_ns < USUAL_LOOK_NS)
        return;
    for (size_t i = 0; i < space->module_count; i++)
        if (!has_image(process->space, space->modules[i].image))
            journal_mark(&probes->target->journal,
                         (struct mark){
                             .elapsed_ns = now_ns - probes->target->started_ns,
                             .kind = MARK_LIBRARY,
                             .pid = process->pid,
                             .text = image_name(space->modules[i].image),
                         });
}

/* Returns false if the space could not be read. */
static bool read_space(struct probes *probes, struct process *process, struct error *error)
{
    int64_t began_ns = clock_monotonic_ns();
    process->attachment->code_size = read_code_size(process);
    struct space *space = space_read(probes->target->images, process->pid, error);
    int64_t now_ns = clock_monotonic_ns();
    /* One library can replace another of the same size, so the list is read now and then anyway. */
    int64_t count = (int64_t)probes->target->processes.all.count;
    process->attachment->next_read_ns =
        now_ns + MAX(NS_PER_S, MIN(now_ns - began_ns, NS_PER_S / 20) * 500 * count);
    if (!space)
        return false;
    mark_new_libraries(probes, process, space, now_ns);
    if (!process->space || process->space->module_count != space->module_count ||
        process->space->has_generated_code != space->has_generated_code)
        liveness_hasten(process);
    space_release(process->space);
    process->space = space;
    return true;
}

/* Sets `*changed` if there is something new to place. */
static bool apply_rules(struct probes *probes, const struct process *process, bool *changed,
                        struct error *error)
{
    vec_each(file, &probes->uprobes->files) {
        if ((*file)->dormant && has_image(process->space, (*file)->image)) {
            (*file)->dormant = false;
            *changed = true;
        }
    }
    process->attachment->awaits_debug_info = !rehearse_rules(probes, process);
    if (process->attachment->awaits_debug_info) {
        process->attachment->next_look_ns = clock_monotonic_ns() + EAGER_LOOK_NS;
        return true;
    }
    struct findings findings = {.space = process->space, .pid = process->pid};
    resolve_match(probes, &findings);
    *changed |= findings.all.count > 0;
    bool ok = resolve_make_rows(probes, &findings, error);
    findings_finish(&findings);
    return ok;
}

void libraries_note_new_code(struct probes *probes, pid_t pid, bool in_library)
{
    const struct probes_options *options = &probes->options;
    if (!options->will_hold || !options->will_hold(options->hold_context, pid, in_library))
        processes_note_missed_calls(probes->target);
}

bool libraries_read(struct probes *probes, struct process *process, struct error *error)
{
    bool changed = false;
    return read_space(probes, process, error) && apply_rules(probes, process, &changed, error);
}

void libraries_catch_up(struct probes *probes, struct process *process)
{
    struct error error = {0};
    bool in_library = process->space != NULL; /* it has none after a fork or an exec */
    if (!read_space(probes, process, &error)) {
        if (strstr(error.message, "32-bit"))
            journal_note(&probes->target->journal,
                         "a 32-bit program was started, and is not probed");
        return;
    }
    bool changed = false;
    if (!apply_rules(probes, process, &changed, &error))
        journal_note(&probes->target->journal, "%s", error.message);
    if (changed) {
        libraries_note_new_code(probes, process->pid, in_library);
        linking_apply_or_note(probes);
    }
    linking_review(probes);
}

void libraries_inherit(struct process *child, const struct process *parent)
{
    int64_t now_ns = clock_monotonic_ns();
    child->space = space_retain(parent->space);
    child->attachment->code_size = parent->attachment->code_size;
    child->attachment->awaits_debug_info = parent->attachment->awaits_debug_info;
    child->attachment->next_look_ns = now_ns + USUAL_LOOK_NS;
    child->attachment->next_read_ns = now_ns + NS_PER_S;
}

void libraries_look(struct probes *probes, struct process *process, int64_t now_ns)
{
    if (now_ns >= process->attachment->next_read_ns || process->attachment->awaits_debug_info ||
        read_code_size(process) != process->attachment->code_size)
        libraries_catch_up(probes, process);
    bool is_eager = rules_unmatched(probes->rules) || process->attachment->awaits_debug_info;
    int64_t wait_ns = is_eager ? EAGER_LOOK_NS : USUAL_LOOK_NS;
    wait_ns = MAX(wait_ns, LOOK_NS_PER_PROCESS * (int64_t)probes->target->processes.all.count);
    /* A program loads most of its libraries in its first moments. */
    wait_ns = MIN(wait_ns, MAX((now_ns - process->image_since_ns) / 2, NS_PER_MS));
    /* At a round time, so that one wake-up serves all processes. */
    process->attachment->next_look_ns = now_ns + wait_ns - now_ns % wait_ns;
}

static bool is_named_by_path(const struct rules *rules, const struct image *image)
{
    vec_each(rule, &rules->all)
        if ((*rule)->probe.module && strchr((*rule)->probe.module, '/') &&
            table_get(&(*rule)->images_done, (uintptr_t)image))
            return true;
    return false;
}

void libraries_retire_unused(struct probes *probes)
{
    vec_each(file, &probes->uprobes->files) {
        bool used = is_named_by_path(probes->rules, (*file)->image);
        vec_each(process, &probes->target->processes.all)
            used |= has_image((*process)->space, (*file)->image);
        (*file)->dormant = !used;
    }
}
