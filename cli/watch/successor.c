#include "cli/watch/successor.h"

#include "base/clock.h"
#include "cli/common/message.h"
#include "collectors/proc/task.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#define LOOK_GAP_NS (50 * NS_PER_MS)
#define IDLE_LOOK_GAP_NS (250 * NS_PER_MS)

/* In milliseconds. */
enum {
    EAGER_MS = 30000,      /* after this long without a successor, look less often */
    OVERLAP_MS = 10000,    /* how long before the old one ends its successor may start */
    SETTLE_MS = 50,        /* time for its loader, or for failing at once */
    TITLE_SETTLE_MS = 500, /* time for writing its title */
    DAEMON_MS = 1000,      /* one that forks and exits this soon has put itself in the background */
};

static uint64_t ticks(int64_t ms)
{
    return (uint64_t)(ms * sysconf(_SC_CLK_TCK) / 1000);
}

static void take_up(struct lineage *lineage, pid_t pid, bool is_successor)
{
    arena_release(lineage->arena);
    *lineage = (struct lineage){
        .arena = arena_create(),
        .since_ticks = task_ticks_now(),
        .is_successor = is_successor,
    };
    if (!process_describe(&lineage->holder, pid, lineage->arena))
        lineage->holder = (struct process_facts){
            .pid = pid, .name = "", .executable = "", .program = "", .command = ""};
    lineage->first_command = lineage->holder.command;
}

void successors_watch(struct successors *successors, pid_t pid)
{
    struct lineage lineage = {0};
    take_up(&lineage, pid, false);
    vec_push(&successors->lineages, lineage);
}

void successors_finish(struct successors *successors)
{
    vec_each(lineage, &successors->lineages)
        arena_release(lineage->arena);
    vec_finish(&successors->lineages);
}

/* Follows changes of title and of program, and notices the end. */
static void observe(struct lineage *lineage)
{
    struct arena *arena = arena_create();
    struct process_facts now;
    if (!process_describe(&now, lineage->holder.pid, arena) || now.ended ||
        now.start_ticks != lineage->holder.start_ticks) {
        lineage->ended_ticks = task_ticks_now();
    } else if (*now.command && *now.executable) { /* both are empty while it exits */
        bool same_program = strcmp(now.executable, lineage->holder.executable) == 0;
        lineage->first_command =
            same_program ? arena_strdup(arena, lineage->first_command) : now.command;
        lineage->holder = now;
        arena_release(lineage->arena);
        lineage->arena = arena_retain(arena);
    }
    arena_release(arena);
}

/* A title is written as one string, over all of the arguments. */
static bool has_title(const struct process_facts *process)
{
    size_t length = strlen(process->command);
    return strncmp(process->program, process->command, length) == 0 &&
           strchr(process->command, ' ') && strcmp(process->command, process->executable) != 0;
}

/* The next word that is a path or has a port, or NULL. */
static const char *next_address(const char *text, size_t *length)
{
    for (; *text; text += *length) {
        text += strspn(text, " ");
        *length = strcspn(text, " ");
        for (size_t i = 0; i < *length; i++)
            if ((text[i] == '/' && !isdigit((unsigned char)text[i + 1])) ||
                (text[i] == ':' && isdigit((unsigned char)text[i + 1])))
                return text;
    }
    return NULL;
}

/* "./server -p 1" and "/opt/server -p 1" are the same. */
static const char *without_folder(const struct process_facts *process)
{
    size_t length = strnlen(process->command, strlen(process->program));
    const char *slash = memrchr(process->command, '/', length);
    return slash ? slash + 1 : process->command;
}

/* Titles tell of passing states and counts; only their addresses tell services apart. */
static bool same_addresses(const char *a, const char *b)
{
    for (size_t a_length = 0, b_length = 0;; a += a_length, b += b_length) {
        a = next_address(a, &a_length);
        b = next_address(b, &b_length);
        if (!a || !b)
            return a == b;
        if (a_length != b_length || strncmp(a, b, a_length) != 0)
            return false;
    }
}

bool successor_titles_agree(const struct process_facts *old, const struct process_facts *candidate)
{
    if (has_title(old) && has_title(candidate))
        return same_addresses(strchr(old->command, ' '), strchr(candidate->command, ' '));
    return strcmp(without_folder(old), without_folder(candidate)) == 0;
}

static bool has_same_command(const struct lineage *lineage, const struct process_facts *process)
{
    return strcmp(process->command, lineage->holder.command) == 0 ||
           strcmp(process->command, lineage->first_command) == 0;
}

/* A new release may lie in another folder, behind a link: then the names have to do. */
static bool runs_same_program(const struct lineage *lineage, const struct process_facts *process)
{
    const struct process_facts *old = &lineage->holder;
    return process->uid == old->uid && *process->command && *process->executable &&
           (strcmp(process->executable, old->executable) == 0 ||
            strcmp(process->name, old->name) == 0);
}

static bool looks_alike(const struct process_facts *process, const void *context)
{
    const struct lineage *lineage = context;
    return process->pid != lineage->holder.parent && runs_same_program(lineage, process) &&
           (has_same_command(lineage, process) ||
            successor_titles_agree(&lineage->holder, process));
}

static bool is_newcomer(const struct successors *successors, const struct lineage *lineage,
                        const struct process_facts *process)
{
    const struct process_facts *old = &lineage->holder;
    vec_each(other, &successors->lineages)
        if (other->holder.pid == process->pid && other->holder.start_ticks == process->start_ticks)
            return false;
    /* A fork keeps the place of the stack, which an exec draws anew. */
    if (!process->has_executed && process->stack_address == old->stack_address &&
        process->parent != old->parent)
        return lineage->is_successor && lineage->ended_ticks - old->start_ticks < ticks(DAEMON_MS);
    return process->start_ticks >= lineage->since_ticks &&
           process->start_ticks + ticks(OVERLAP_MS) >= lineage->ended_ticks;
}

static pid_t find(const struct successors *successors, struct lineage *lineage,
                  const struct census *census, struct notifier *notifier)
{
    const struct process_facts *eldest = NULL;
    vec_each(process, &census->all) {
        if (!runs_same_program(lineage, process) || !is_newcomer(successors, lineage, process) ||
            census_find_ancestor(census, process, looks_alike, lineage))
            continue;
        uint64_t age = task_ticks_now() - process->start_ticks;
        bool settled =
            age >= ticks(has_same_command(lineage, process) ? SETTLE_MS : TITLE_SETTLE_MS);
        if (settled && looks_alike(process, lineage)) {
            if (!eldest || process->start_ticks < eldest->start_ticks)
                eldest = process;
        } else if (settled && process->pid > lineage->last_near_miss) {
            lineage->last_near_miss = process->pid;
            notify(notifier, TUI_INFO, "pid %d is not taken for the successor: it runs '%.100s'",
                   process->pid, message_name(process->command).text);
        }
    }
    return eldest ? eldest->pid : 0;
}

pid_t successors_look(struct successors *successors, struct notifier *notifier)
{
    if (clock_monotonic_ns() < successors->next_look_ns)
        return 0;
    int64_t gap_ns = IDLE_LOOK_GAP_NS;
    pid_t found = 0;
    vec_each(lineage, &successors->lineages) {
        if (!lineage->ended_ticks)
            observe(lineage);
        uint64_t changed_ticks = MAX(lineage->ended_ticks, lineage->since_ticks);
        if (task_ticks_now() - changed_ticks < ticks(EAGER_MS))
            gap_ns = LOOK_GAP_NS;
        if (!lineage->ended_ticks || found)
            continue;
        struct census census;
        census_take(&census);
        found = find(successors, lineage, &census, notifier);
        census_finish(&census);
        if (found)
            take_up(lineage, found, true);
    }
    successors->next_look_ns = clock_monotonic_ns() + gap_ns;
    return found;
}
