/* The caches behind a walk: the rule and the description of each address that has been met. */
#include "collectors/stacks/walk.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/table.h"
#include "collectors/stacks/frameless.h"
#include "collectors/symbols/names.h"

#include <stdlib.h>

/* Reading one file's source lines may take this long at a stretch, and a tenth of the time in the
 * long run. Frames that are met in between go without a line until they are met again. */
#define LINES_BURST_NS (500 * NS_PER_MS)

enum {
    LINES_TIME_DIVISOR = 10,
    MAX_INLINED = 32,
    MAX_RULES = 1 << 16, /* then the cache starts afresh */
};

/* The tables are keyed by address_key. */
struct image_notes {
    const char *name;
    struct table rules, frames, frames_without_line, stacks;
    int64_t lines_paid_off_ns; /* when the time spent on lines is back down to its share */
};

struct unwinder {
    struct arena *arena, *rule_arena;
    size_t rule_count;
    struct table notes;           /* by image */
    struct table names;           /* by symbol */
    struct table files;           /* by the image's own string */
    struct table generated_rules; /* by pid and address */
    struct generated_frames *generated;
};

struct unwinder *unwinder_create(struct arena *arena)
{
    struct unwinder *unwinder = xcalloc(1, sizeof(*unwinder));
    unwinder->arena = arena;
    unwinder->rule_arena = arena_create();
    unwinder->generated = generated_frames_create(arena);
    return unwinder;
}

struct generated_frames *unwinder_generated(struct unwinder *unwinder)
{
    return unwinder->generated;
}

static void forget_rules(struct unwinder *unwinder)
{
    table_each(entry, &unwinder->notes) {
        struct image_notes *notes = entry->value;
        table_finish(&notes->rules);
        notes->rules = (struct table){0};
    }
    table_finish(&unwinder->generated_rules);
    arena_release(unwinder->rule_arena);
    unwinder->rule_count = 0;
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    forget_rules(unwinder);
    table_each(entry, &unwinder->notes) {
        struct image_notes *notes = entry->value;
        table_finish(&notes->frames);
        table_finish(&notes->stacks);
        table_finish(&notes->frames_without_line);
    }
    table_finish_freeing(&unwinder->notes);
    generated_frames_destroy(unwinder->generated);
    table_finish(&unwinder->names);
    table_finish(&unwinder->files);
    free(unwinder);
}

static struct image_notes *notes_for(struct unwinder *unwinder, struct image *image)
{
    struct image_notes *notes = table_get(&unwinder->notes, (uintptr_t)image);
    if (!notes) {
        notes = xcalloc(1, sizeof(*notes));
        notes->name = arena_strdup(unwinder->arena, image_name(image));
        table_put(&unwinder->notes, (uintptr_t)image, notes);
    }
    return notes;
}

static uint64_t address_key(uint64_t address, bool is_return_address)
{
    return address << 1 | is_return_address;
}

static void make_room_for_rule(struct unwinder *unwinder)
{
    if (unwinder->rule_count == MAX_RULES) {
        forget_rules(unwinder);
        unwinder->rule_arena = arena_create();
    }
    unwinder->rule_count++;
}

const struct frame_rule *unwinder_rule(struct unwinder *unwinder, const struct space *space,
                                       uint64_t pc, bool is_return_address)
{
    const struct module *module = space_module_at(space, pc - is_return_address);
    if (!module)
        return NULL;
    struct image_notes *notes = notes_for(unwinder, module->image);
    uint64_t key = address_key(pc - module->bias, is_return_address);
    const struct frame_rule *rule = table_get(&notes->rules, key);
    if (rule)
        return rule;
    make_room_for_rule(unwinder);
    rule =
        frame_rule_find(unwinder->rule_arena, module->image, pc - module->bias, is_return_address);
    table_put(&notes->rules, key, (void *)rule);
    return rule;
}

const struct frame_rule *unwinder_generated_rule(struct unwinder *unwinder,
                                                 const struct space *space, uint64_t pc)
{
    if (!space->has_managed_runtime || !space->pid)
        return frame_rule_frame_pointer();
    uint64_t key = hash_number((uint64_t)space->pid, pc);
    const struct frame_rule *rule = table_get(&unwinder->generated_rules, key);
    if (rule)
        return rule;
    make_room_for_rule(unwinder);
    rule = frameless_rule_find(unwinder->rule_arena, space->pid, pc);
    table_put(&unwinder->generated_rules, key, (void *)rule);
    return rule;
}

/* `symbol` is the image's own string. */
static const char *display_name(struct unwinder *unwinder, const char *symbol)
{
    char *name = table_get(&unwinder->names, (uintptr_t)symbol);
    if (!name) {
        char *display = name_for_display(symbol);
        name = arena_strdup(unwinder->arena, display);
        free(display);
        table_put(&unwinder->names, (uintptr_t)symbol, name);
    }
    return name;
}

static const char *function_name(struct unwinder *unwinder, const struct symbol *symbol)
{
    return symbol && symbol->name_count ? display_name(unwinder, symbol->names[0]) : NULL;
}

static const char *file_name(struct unwinder *unwinder, const char *file)
{
    char *name = table_get(&unwinder->files, (uintptr_t)file);
    if (!name) {
        name = arena_strdup(unwinder->arena, file);
        table_put(&unwinder->files, (uintptr_t)file, name);
    }
    return name;
}

static bool has_time_for_lines(const struct image_notes *notes)
{
    return notes->lines_paid_off_ns - clock_monotonic_ns() < LINES_BURST_NS * LINES_TIME_DIVISOR;
}

static void charge_for_lines(struct image_notes *notes, int64_t start_ns)
{
    notes->lines_paid_off_ns = MAX(notes->lines_paid_off_ns, start_ns) +
                               (clock_monotonic_ns() - start_ns) * LINES_TIME_DIVISOR;
}

static void add_source_line(struct unwinder *unwinder, struct image *image, uint64_t address,
                            struct frame *frame)
{
    int64_t start_ns = clock_monotonic_ns();
    const char *file;
    int line;
    if (image_source_line(image, address, &file, &line)) {
        frame->file = file_name(unwinder, file);
        frame->line = line;
    }
    charge_for_lines(notes_for(unwinder, image), start_ns);
}

const char *unwinder_function(struct unwinder *unwinder, const struct space *space, uint64_t pc,
                              bool is_return_address)
{
    const struct module *module = space_module_at(space, pc - is_return_address);
    if (!module)
        return NULL;
    uint64_t inside = pc - module->bias - is_return_address;
    return function_name(unwinder, image_symbol_at(module->image, inside));
}

const struct frame *unwinder_describe(struct unwinder *unwinder, const struct space *space,
                                      uint64_t pc, bool is_return_address)
{
    const struct module *module = space_module_at(space, pc - is_return_address);
    if (!module)
        return generated_frame_at(unwinder->generated, space->pid, pc, is_return_address);
    struct image_notes *notes = notes_for(unwinder, module->image);
    uint64_t key = address_key(pc - module->bias, is_return_address);
    struct frame *frame = table_get(&notes->frames, key);
    bool has_time_for_line =
        !frame && has_time_for_lines(notes) && !image_awaits_lines(module->image);
    if (!frame && !has_time_for_line)
        frame = table_get(&notes->frames_without_line, key);
    if (frame)
        return frame;

    uint64_t inside = pc - module->bias - is_return_address;
    frame = arena_new(unwinder->arena, struct frame, 1);
    frame->module = notes->name;
    frame->address = pc - module->bias;
    frame->function = function_name(unwinder, image_symbol_at(module->image, inside));
    if (has_time_for_line)
        add_source_line(unwinder, module->image, inside, frame);
    table_put(has_time_for_line ? &notes->frames : &notes->frames_without_line, key, frame);
    return frame;
}

/* `whole` has the outermost function's name and the innermost one's line. */
static struct stack split_by_inlining(struct unwinder *unwinder, struct image *image,
                                      uint64_t address, const struct frame *whole)
{
    struct inlined_call calls[MAX_INLINED];
    size_t count = whole->file ? image_inlined_at(image, address, calls, COUNT_OF(calls)) : 0;
    const struct frame **frames = arena_new(unwinder->arena, const struct frame *, count + 1);
    frames[0] = whole;
    for (size_t depth = 0; count && depth <= count; depth++) {
        struct frame *frame = arena_copy(unwinder->arena, whole, 1, sizeof *whole);
        frame->inlined = depth > 0;
        if (depth > 0)
            frame->function = display_name(unwinder, calls[depth - 1].name);
        if (depth < count) {
            frame->file = calls[depth].file ? file_name(unwinder, calls[depth].file) : NULL;
            frame->line = calls[depth].line;
        }
        frames[count - depth] = frame;
    }
    return (struct stack){frames, count + 1};
}

struct stack unwinder_describe_inlined(struct unwinder *unwinder, const struct space *space,
                                       uint64_t pc, bool is_return_address)
{
    const struct module *module = space_module_at(space, pc - is_return_address);
    if (!module)
        return (struct stack){0};
    struct image_notes *notes = notes_for(unwinder, module->image);
    uint64_t key = address_key(pc - module->bias, is_return_address);
    const struct stack *known = table_get(&notes->stacks, key);
    if (known || !has_time_for_lines(notes) || image_awaits_lines(module->image))
        return known ? *known : (struct stack){0};
    const struct frame *whole = unwinder_describe(unwinder, space, pc, is_return_address);
    int64_t start_ns = clock_monotonic_ns();
    struct stack stack =
        split_by_inlining(unwinder, module->image, pc - module->bias - is_return_address, whole);
    charge_for_lines(notes, start_ns);
    table_put(&notes->stacks, key, arena_copy(unwinder->arena, &stack, 1, sizeof stack));
    return stack;
}
