#include "collectors/attach/movers.h"

#include "base/clock.h"
#include "base/text.h"
#include "collectors/arch/remap.h"
#include "collectors/proc/task.h"
#include "collectors/symbols/image_raw.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define HUGE_PAGE_BYTES (UINT64_C(2) << 20)
/* Many times what any program here needs to get to its move. */
#define START_UP_CPU_NS (500 * NS_PER_MS)

#define CAUSE(who) \
    "calls are not counted: " who ", and a breakpoint in the copy would crash the program"

static const char by_node[] = CAUSE("node may copy this code to huge pages (--use-largepages)");
static const char by_bolt[] = CAUSE("BOLT's -hugify may copy this code to huge pages");
static const char by_hugetlbfs[] =
    CAUSE("libhugetlbfs may copy this code to huge pages (HUGETLB_ELFMAP)");
static const char by_iodlr[] = CAUSE("iodlr may copy this code to huge pages");
static const char by_hand[] = CAUSE("this file has a function that replaces its code with a copy");
static const char by_library[] =
    CAUSE("a library of this program has a function that replaces code with a copy");
static const char by_v8[] = CAUSE("V8 runs a copy of its builtins");

/* What a file shows of copying code. */
struct traits {
    bool is_node, has_iodlr, is_hugified, remaps_by_hand;
    struct range builtins;   /* V8's, or empty */
    bool can_remap_builtins; /* V8 maps them from the file again if it can, which is harmless */
};

/* One search for a process's hazards. */
struct search {
    struct movers *movers;
    struct probes *probes;
    const struct process *process;
    struct mover_state *state;
    struct hazards *hazards;
    bool has_looked;
};

void movers_finish(struct movers *movers)
{
    table_finish_freeing(&movers->by_image);
}

static bool has_symbol(struct image *image, const char *name)
{
    Elf64_Sym symbol;
    return image_find_raw_symbol(image, name, &symbol);
}

/* Node's mover and iodlr's keep themselves out of the way, in a section of this name. */
static bool has_mover_stub(const struct image *image)
{
    struct section section;
    return elf_file_find_section(image_file(image), "lpstub", &section);
}

static bool is_hugified(struct image *image)
{
    struct section section;
    struct bytes command = elf_file_named_bytes(image_file(image), ".note.bolt_info");
    if (command.size)
        return memmem(command.data, command.size, "-hugify", strlen("-hugify")) != NULL;
    return elf_file_find_section(image_file(image), ".bolt.org.text", &section);
}

static void find_builtins(struct image *image, struct traits *traits)
{
    Elf64_Sym code;
    Elf64_Sym size;
    if (!image_find_raw_symbol(image, "v8_Default_embedded_blob_code_", &code) &&
        !image_find_raw_symbol(image, "v8_Default_embedded_blob_code_data_", &code))
        return;
    if (!image_find_raw_symbol(image, "v8_Default_embedded_blob_code_size_", &size))
        return;
    uint64_t bytes = bytes_number(image_bytes_from(image, size.st_value), 0, sizeof(uint32_t));
    traits->builtins = (struct range){code.st_value, code.st_value + bytes};
    traits->can_remap_builtins =
        code.st_value % MACHINE_PAGE == 0 &&
        has_symbol(image, "_ZN2v84base2OS10RemapPagesEPKvmPvNS1_16MemoryPermissionE");
}

static const struct traits *traits_of(struct movers *movers, struct image *image)
{
    struct traits *traits = table_get(&movers->by_image, (uintptr_t)image);
    if (traits)
        return traits;
    traits = xcalloc(1, sizeof *traits);
    table_put(&movers->by_image, (uintptr_t)image, traits);
    bool has_stub = has_mover_stub(image);
    traits->is_node = has_stub && has_symbol(image, "_ZN4node25MapStaticCodeToLargePagesEv");
    traits->has_iodlr = has_stub && !traits->is_node;
    traits->is_hugified = is_hugified(image);
    traits->remaps_by_hand = !has_stub && image_remaps_its_code(image);
    /* V8 is far larger than that, and the search reads every symbol. */
    if (image_file(image)->content.size > 4 * HUGE_PAGE_BYTES)
        find_builtins(image, traits);
    image_trim(image);
    return traits;
}

/* Node takes underscores for dashes, and also finds options in the files that these two name. */
static bool may_ask_for_large_pages(const char *text)
{
    for (const char *at = text; (at = strstr(at, "largepages")); at++)
        if (at - text >= 4 && strncmp(at - 4, "use", 3) == 0 &&
            strncmp(at, "largepages=off", strlen("largepages=off")) != 0)
            return true;
    return strstr(text, "--env-file") || strstr(text, "-config-file");
}

static const char *value_of(const char *variable, const char *name)
{
    size_t length = strlen(name);
    return strncmp(variable, name, length) == 0 && variable[length] == '=' ? variable + length + 1
                                                                           : "";
}

static void read_argument(struct mover_state *state, const char *argument)
{
    state->asks_for_large_pages |= argument[0] == '-' && may_ask_for_large_pages(argument);
}

static void read_variable(struct mover_state *state, const char *variable)
{
    state->asks_for_large_pages |= may_ask_for_large_pages(value_of(variable, "NODE_OPTIONS"));
    state->preloads_iodlr |= strstr(value_of(variable, "LD_PRELOAD"), "lppreload") != NULL;
    state->asks_for_elfmap |= strpbrk(value_of(variable, "HUGETLB_ELFMAP"), "Rr") != NULL;
}

static void read_strings(const struct search *search, const char *name,
                         void (*read_one)(struct mover_state *state, const char *text))
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/%s", search->process->anchor_tid, name);
    FILE *strings = fopen(path, "re");
    if (!strings)
        return;
    char *text = NULL;
    for (size_t capacity = 0; getdelim(&text, &capacity, '\0', strings) > 0;)
        read_one(search->state, text);
    free(text);
    fclose(strings);
}

static bool is_outside_loader(const struct search *search)
{
    const struct process *process = search->process;
    struct thread_view view;
    if (!inspect_thread(search->probes->target->inspector, process->space, process->pid,
                        process->anchor_tid, NULL, &view))
        return false;
    for (size_t i = 0; i < view.depth; i++) {
        const struct module *module = space_module_at(process->space, view.frames[i].pc);
        if (module && strncmp(image_name(module->image), "ld-", strlen("ld-")) == 0)
            return false;
    }
    return view.depth > 0;
}

/* The movers that act at start-up do so before the program first waits for anything, unless
 * that is in a constructor, which the loader calls. */
static void look_at_progress(struct search *search)
{
    struct mover_state *state = search->state;
    struct task_stat stat;
    if (state->started_up || search->has_looked || !search->process->space ||
        !task_stat_read(search->process->pid, search->process->anchor_tid, &stat))
        return;
    search->has_looked = true;
    if (state->first_cpu_ns == UNKNOWN)
        state->first_cpu_ns = stat.cpu_ns;
    state->started_up = !stat.has_executed || (stat.state == 'S' && is_outside_loader(search)) ||
                        stat.cpu_ns - state->first_cpu_ns > START_UP_CPU_NS;
}

static bool is_starting_up(struct search *search)
{
    look_at_progress(search);
    return !search->state->started_up;
}

/* Probes outlast an exec, and node forks only to exec: perhaps a node with other options. */
static bool is_about_to_exec(const struct search *search)
{
    struct task_stat stat;
    return clock_monotonic_ns() - search->state->first_seen_ns < NS_PER_S &&
           task_stat_read(search->process->pid, 0, &stat) && !stat.has_executed;
}

/* V8 opens the path that `maps` shows, and wants the device and inode that are shown there. */
static bool v8_finds_file(const struct process *process, const struct module *module)
{
    char root[32];
    snprintf(root, sizeof root, "/proc/%d/root", process->anchor_tid);
    int fd = open_regular_file(root, image_path(module->image));
    if (fd < 0)
        return false;
    struct stat status;
    bool found = fstat(fd, &status) == 0 && status.st_dev == module->device &&
                 status.st_ino == module->inode;
    close(fd);
    return found;
}

static bool has_remapped_builtins(const struct space *space, const struct module *module)
{
    for (size_t i = 0; i < space->module_count; i++)
        if (space->modules[i].image == module->image && space->modules[i].bias != module->bias)
            return true;
    return false;
}

static bool copies_builtins(struct search *search, const struct traits *traits,
                            const struct module *module)
{
    if (!traits->can_remap_builtins || module->has_moved_code)
        return true;
    return !has_remapped_builtins(search->process->space, module) &&
           (!v8_finds_file(search->process, module) ||
            (search->state->asks_for_large_pages && is_starting_up(search)));
}

/* Node and iodlr move only the huge pages that the code fills entirely. */
static struct range whole_huge_pages(const struct module *module)
{
    uint64_t start = (module->start + HUGE_PAGE_BYTES - 1) & ~(HUGE_PAGE_BYTES - 1);
    uint64_t end = module->end & ~(HUGE_PAGE_BYTES - 1);
    return start < end ? (struct range){start - module->bias, end - module->bias}
                       : (struct range){0};
}

static void add(struct search *search, const struct image *image, struct range range,
                const char *cause, bool passes)
{
    if (range.start < range.end)
        vec_push(search->hazards, (struct hazard){image, range.start, range.end, cause, passes});
}

static const struct range whole_file = {0, UINT64_MAX};

/* The kernel would probe it as it is mapped, before anyone could look at the process again. */
static void search_unmapped(struct search *search, struct image *image)
{
    const struct traits *traits = traits_of(search->movers, image);
    const struct mover_state *state = search->state;
    bool is_loading =
        !state->started_up &&
        ((state->preloads_iodlr && image_file(image)->content.size > HUGE_PAGE_BYTES) ||
         (state->asks_for_elfmap && image_is_program(image)));
    if (is_loading || traits->is_node || traits->has_iodlr || traits->is_hugified ||
        traits->remaps_by_hand)
        add(search, image, whole_file, NULL, true);
    else
        add(search, image, traits->builtins, NULL, true);
}

/* A library that does this for its program is small. The two that are known have their own rules.
 */
static bool has_moving_library(struct search *search)
{
    const struct space *space = search->process->space;
    for (size_t i = 1; !search->state->preloads_iodlr && i < space->module_count; i++) {
        struct image *image = space->modules[i].image;
        if (image_file(image)->content.size <= HUGE_PAGE_BYTES &&
            !text_glob("libhugetlbfs*", image_name(image)) &&
            traits_of(search->movers, image)->remaps_by_hand)
            return true;
    }
    return false;
}

static void search_module(struct search *search, const struct module *module)
{
    struct image *image = module->image;
    const struct traits *traits = traits_of(search->movers, image);
    const struct mover_state *state = search->state;
    if (traits->builtins.end && copies_builtins(search, traits, module))
        add(search, image, traits->builtins, by_v8, false);
    /* Each of the others moves a file's code once. */
    if (module->has_moved_code)
        return;
    struct range huge = whole_huge_pages(module);
    if (traits->remaps_by_hand)
        add(search, image, whole_file, by_hand, false);
    else if (module->is_executable && has_moving_library(search))
        add(search, image, whole_file, by_library, false);
    if (traits->has_iodlr && module->is_executable)
        add(search, image, huge, by_iodlr, false);
    if (traits->is_node && is_about_to_exec(search))
        add(search, image, whole_file, NULL, true);
    if (traits->is_node && state->asks_for_large_pages && is_starting_up(search))
        add(search, image, huge, by_node, true);
    if (traits->is_hugified && is_starting_up(search))
        add(search, image, whole_file, by_bolt, true);
    if (state->asks_for_elfmap && module->is_executable && is_starting_up(search))
        add(search, image, whole_file, by_hugetlbfs, true);
    /* iodlr also moves libraries, whether it is preloaded or part of the executable. */
    struct image *executable = search->process->space->modules[0].image;
    if (huge.end &&
        (state->preloads_iodlr ||
         (has_mover_stub(executable) && traits_of(search->movers, executable)->has_iodlr)) &&
        is_starting_up(search))
        add(search, image, huge, by_iodlr, true);
}

void movers_find_hazards(struct movers *movers, struct probes *probes,
                         const struct process *process, struct mover_state *state,
                         struct hazards *hazards)
{
    struct search search = {movers, probes, process, state, hazards, .has_looked = false};
    if (!state->is_read) {
        *state = (struct mover_state){
            .is_read = true,
            .first_seen_ns = clock_monotonic_ns(),
            .first_cpu_ns = UNKNOWN,
        };
        read_strings(&search, "cmdline", read_argument);
        read_strings(&search, "environ", read_variable);
    }
    /* Searching the code of every program that the target starts would take too long. */
    bool is_target = process->space && process->pid == probes->target->processes.pid;
    const struct module *executable = is_target ? &process->space->modules[0] : NULL;
    if (executable)
        search_module(&search, executable);
    vec_each(file, &probes->uprobes->files) {
        const struct module *module =
            process->space ? space_module_of(process->space, (*file)->image) : NULL;
        if (!module)
            search_unmapped(&search, (*file)->image);
        else if (module != executable)
            search_module(&search, module);
    }
}
