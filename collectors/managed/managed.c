#include "collectors/managed/managed.h"

#include "collectors/managed/agent_loading.h"
#include "collectors/managed/method_rows.h"
#include "collectors/managed/method_spans.h"
#include "collectors/managed/modules.h"
#include "collectors/managed/row_commands.h"
#include "collectors/proc/task.h"
#include "collectors/runtimes/dotnet/detect.h"
#include "collectors/target/processes.h"

#include <sys/epoll.h>
#include <unistd.h>

#define LOOK_NS (500 * NS_PER_MS)
/* For a runtime that is starting. */
#define RETRY_NS NS_PER_MS
#define HEAD_START_NS (10 * NS_PER_MS)
#define STARTING_NS (5 * NS_PER_S)

#define AGENT_TERMS                                                                            \
    "a small library into process %d, which stays there until the process ends. Every method " \
    "gets its own code back when perfdash leaves"

struct managed *managed_create(const struct managed_handles *handles)
{
    struct managed *managed = xcalloc(1, sizeof *managed);
    const struct sources sources = {handles->target, handles->live_rows, handles->explainer,
                                    handles->monitor, .runtime = &dotnet_recorded_runtime};
    *managed = (struct managed){
        .rows = {handles->target, handles->live_rows, handles->rules,
                 .recordings = recordings_create(&sources)},
        .may_load_agent = handles->may_load_agent,
        .may_ask = handles->may_ask,
        .is_starting = handles->is_starting,
        .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
    };
    return managed;
}

void managed_allow_agent(struct managed *managed)
{
    managed->may_load_agent = true;
}

static void disconnect(struct managed *managed, struct managed_process *process)
{
    /* The agent has the same open file, so closing ours would not end the watch. */
    if (process->rewriter.link)
        epoll_ctl(managed->epoll_fd, EPOLL_CTL_DEL, process->rewriter.link->wake_fd, NULL);
    modules_disconnect(&managed->rows, process);
}

static void process_destroy(struct managed *managed, struct managed_process *process)
{
    if (process->loader)
        agent_loader_finish(process->loader, NULL);
    disconnect(managed, process);
    loaded_finish(&process->files);
    free(process);
}

static void destroy(void *monitor)
{
    struct managed *managed = monitor;
    vec_each(process, &managed->processes) {
        (*process)->source = NULL;
        process_destroy(managed, *process);
    }
    vec_finish(&managed->processes);
    recordings_destroy(managed->rows.recordings);
    table_finish(&managed->rows.ids);
    table_finish(&managed->rows.edited);
    table_finish(&managed->rows.spans);
    close(managed->epoll_fd);
    free(managed);
}

static bool is_known(const struct managed *managed, pid_t pid)
{
    vec_each(process, &managed->processes)
        if ((*process)->pid == pid)
            return true;
    return false;
}

/* A fork has no runtime threads, and is about to execute something else. */
static void follow_processes(struct managed *managed)
{
    struct target *target = managed->rows.target;
    for (size_t i = managed->processes.count; i-- > 0;) {
        struct managed_process *process = managed->processes.items[i];
        const struct process *now = processes_get(target, process->pid);
        if (now && now->exec_id == process->exec_id)
            continue;
        process_destroy(managed, process);
        vec_swap_remove(&managed->processes, i);
    }
    vec_each(each, &target->processes.all) {
        if ((*each)->is_forked || !dotnet_is_in((*each)->space) || is_known(managed, (*each)->pid))
            continue;
        bool is_new = managed->is_starting || (*each)->image_since_ns;
        struct managed_process *process = xcalloc(1, sizeof *process);
        *process = (struct managed_process){
            .pid = (*each)->pid,
            .exec_id = (*each)->exec_id,
            .starting_until_ns = is_new ? clock_monotonic_ns() + STARTING_NS : 0,
            .files.pid = (*each)->pid,
        };
        vec_push(&managed->processes, process);
    }
}

/* The name of one that the rule matches, for the caller to free; or NULL. */
static char *first_match(struct managed_process *process, const struct rule *rule,
                         size_t first_file)
{
    struct methods methods = {0};
    for (size_t i = first_file; !methods.count && i < process->files.all.count; i++)
        loaded_match_in(&process->files, process->files.all.items[i], &rule->probe, &methods, NULL);
    char *name = methods.count ? method_name(methods.items->assembly, methods.items->token) : NULL;
    vec_finish(&methods);
    return name;
}

/* .NET loads an assembly only when it is first used. */
static char *match_to_come(struct managed *managed, struct managed_process *process,
                           const struct rule *rule)
{
    bool is_sought = !rule->matched && rule_is_required(rule) && probe_looks_managed(&rule->probe);
    char *name = is_sought ? loaded_match_beside(&process->files, &rule->probe) : NULL;
    if (name && managed->may_load_agent)
        journal_tell(&managed->rows.target->journal, REPORT_NOTICE,
                     "%s is not loaded yet: '%s' will be probed when it is", name,
                     rule->probe.text);
    return name;
}

static bool refuse_without_consent(const char *method, pid_t pid, struct error *error)
{
    return error_fail(
        error, "%.300s is a .NET method, and timing it takes --agent. That loads " AGENT_TERMS,
        method, pid);
}

/* An optional rule goes without a match rather than fail. */
static bool take_match(struct managed *managed, struct managed_process *process, struct rule *rule,
                       const char *method, struct error *error)
{
    struct journal *journal = &managed->rows.target->journal;
    if (rule->span && !method_spans_check(managed->rows.rules, rule, error))
        return false;
    if (!managed->may_load_agent && !managed->may_ask) {
        if (rule->settings.optional)
            journal_note(journal, ".NET methods are left out, since timing them takes --agent");
        return !rule_is_required(rule) || refuse_without_consent(method, process->pid, error);
    }
    if (!managed->may_load_agent && !rule->settings.implied)
        journal_tell(journal, REPORT_QUESTION,
                     "To time .NET methods such as %.200s, perfdash must load " AGENT_TERMS ".",
                     method, process->pid);
    process->wants_agent |= !rule->settings.implied;
    return rule->matched = true;
}

static bool match_process(struct managed *managed, struct managed_process *process,
                          struct error *error)
{
    struct rules *rules = managed->rows.rules;
    bool ok = true, is_fresh = false;
    for (size_t i = 0; ok && i < rules->all.count; i++) {
        struct rule *rule = rules->all.items[i];
        if (!rule_may_name_methods(rule))
            continue;
        if (!is_fresh)
            loaded_refresh(&process->files);
        is_fresh = true;
        char *method =
            first_match(process, rule, i < process->rules_seen ? process->files_seen : 0);
        if (!method && i >= process->rules_seen && !process->starting_until_ns)
            method = match_to_come(managed, process, rule);
        ok = !method || take_match(managed, process, rule, method, error);
        free(method);
    }
    process->rules_seen = rules->all.count;
    process->files_seen = process->files.all.count;
    return ok;
}

bool managed_match(struct managed *managed, struct error *error)
{
    follow_processes(managed);
    bool ok = true;
    vec_each(process, &managed->processes)
        ok = ok && match_process(managed, *process, error);
    return ok;
}

bool managed_has_assembly(const struct managed *managed, const struct rule *rule)
{
    const struct probe *probe = &rule->probe;
    return managed->processes.count && probe->module && !strpbrk(probe->module, "*?") &&
           loaded_may_be_meant(&managed->processes.items[0]->files, probe);
}

void managed_explain(struct managed *managed, const struct rule *rule, struct error *error)
{
    if (!managed->processes.count || rule->probe.kind != PROBE_NAME)
        return;
    struct managed_process *process = managed->processes.items[0];
    loaded_refresh(&process->files);
    char *method = first_match(process, rule, 0);
    if (method)
        refuse_without_consent(method, process->pid, error);
    else if (loaded_may_be_meant(&process->files, &rule->probe))
        loaded_explain(&process->files, &rule->probe, error);
    free(method);
}

/* A rule that waits for an assembly needs the agent before that is loaded. */
static bool has_waiting_rule(const struct managed *managed)
{
    vec_each(rule, &managed->rows.rules->all)
        if (!(*rule)->matched && rule_is_required(*rule) && rule_may_name_methods(*rule) &&
            probe_looks_managed(&(*rule)->probe))
            return true;
    return false;
}

/* It succeeds without a link for as long as the agent is on its way. */
static bool connect_to_agent(struct managed *managed, struct managed_process *process,
                             struct error *error)
{
    if (process->starting_until_ns && !process->loader)
        process->loader = agent_loader_start(process->pid);
    if (process->loader && !agent_loader_is_done(process->loader, 0)) {
        process->next_look_ns = clock_monotonic_ns() + RETRY_NS;
        return true;
    }
    bool is_loaded = process->loader ? agent_loader_finish(process->loader, error)
                                     : agent_load(process->pid, error);
    process->loader = NULL;
    process->has_failed = !is_loaded || !modules_connect(&managed->rows, process, error);
    if (!process->has_failed)
        epoll_ctl(managed->epoll_fd, EPOLL_CTL_ADD, process->rewriter.link->wake_fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    return !process->has_failed;
}

static bool update_process(struct managed *managed, struct managed_process *process,
                           struct error *error)
{
    bool had_agent = process->rewriter.link;
    process->wants_agent |= managed->may_load_agent && has_waiting_rule(managed);
    if (!had_agent && process->wants_agent && managed->may_load_agent &&
        !connect_to_agent(managed, process, error))
        return false;
    if (!process->rewriter.link)
        return true;
    bool has_new_modules = modules_read(process) || !had_agent;
    bool ok = method_rows_update(&managed->rows, process, error);
    if (has_new_modules)
        modules_release(process);
    method_rows_take_errors(&managed->rows, process);
    return ok;
}

bool managed_apply(struct managed *managed, struct error *error)
{
    bool ok = true;
    vec_each(process, &managed->processes) {
        struct error failure = {0};
        (*process)->has_failed = false;
        if (update_process(managed, *process, &failure) || !ok)
            continue;
        ok = false;
        if (error)
            *error = failure;
    }
    return ok;
}

static void poll_process(struct managed *managed, struct managed_process *process, int64_t now_ns)
{
    const struct agent_link *link = process->rewriter.link;
    struct error failure = {0};
    if (process->has_failed || (!link && now_ns < process->next_look_ns))
        return;
    process->next_look_ns = clock_monotonic_ns() + LOOK_NS;
    if (link && link->fd < 0) {
        process->has_failed = true;
        disconnect(managed, process);
        error_fail(&failure,
                   "the agent in process %d has stopped answering, so its methods are no "
                   "longer timed",
                   process->pid);
    } else if (link || process->loader || match_process(managed, process, &failure)) {
        update_process(managed, process, &failure);
    }
    if (failure.kind && task_live_thread(process->pid))
        journal_note(&managed->rows.target->journal, "%s", failure.message);
}

static int64_t poll_all(void *monitor)
{
    struct managed *managed = monitor;
    struct epoll_event events[16];
    follow_processes(managed);
    if (!managed->processes.count)
        return INT64_MAX;
    epoll_wait(managed->epoll_fd, events, COUNT_OF(events), 0);
    int64_t next_ns = INT64_MAX;
    vec_each(process, &managed->processes) {
        poll_process(managed, *process, clock_monotonic_ns());
        if (!(*process)->has_failed)
            next_ns = MIN(next_ns, (*process)->next_look_ns);
    }
    int64_t recordings_ns = recordings_poll(managed->rows.recordings);
    return MIN(next_ns, recordings_ns);
}

static void take_out(struct managed *managed, uint32_t row_id)
{
    recordings_remove_row(managed->rows.recordings, row_id);
    vec_each(process, &managed->processes)
        method_rows_restore(*process, row_id);
}

static bool remove_row(void *monitor, uint32_t row_id)
{
    struct managed *managed = monitor;
    struct managed_rows *rows = &managed->rows;
    const struct agent_row *row = recordings_row(rows->recordings, row_id);
    if (!row)
        return false;
    if (method_spans_need(rows, row)) {
        journal_tell(&rows->target->journal, REPORT_FAILURE,
                     "%s is a point of a span: remove the span first", row->live.name);
        return true;
    }
    take_out(managed, row_id);
    table_each(entry, &rows->ids) {
        const struct agent_row *point = recordings_row(rows->recordings, (uintptr_t)entry->value);
        if (point->live.hidden && point->live.state == ROW_LIVE && !method_spans_need(rows, point))
            take_out(managed, point->live.id);
    }
    return true;
}

static int descriptor(const void *monitor)
{
    return ((const struct managed *)monitor)->epoll_fd;
}

/* A held process is kept for a moment, so that the request to load the agent gets there first. */
static void catch_up(void *monitor, pid_t pid)
{
    struct managed *managed = monitor;
    follow_processes(managed);
    vec_each(each, &managed->processes) {
        struct managed_process *process = *each;
        if (process->pid != pid || process->rewriter.link)
            continue;
        poll_process(managed, process, MAX(process->next_look_ns, clock_monotonic_ns()));
        if (process->loader)
            agent_loader_is_done(process->loader, HEAD_START_NS);
    }
}

static void drain(void *monitor)
{
    follow_processes(monitor);
}

static bool check(void *monitor)
{
    return recordings_check(((struct managed *)monitor)->rows.recordings);
}

static void reset_recent(void *monitor)
{
    recordings_reset_recent(((struct managed *)monitor)->rows.recordings);
}

void managed_collect(struct managed *managed, struct snapshot *snapshot)
{
    recordings_collect(managed->rows.recordings, snapshot);
}

const struct monitor_type managed_monitor = {
    .destroy = destroy,
    .remove = remove_row,
    .list_fields = managed_list_fields,
    .edit = managed_edit,
    .list_edited = managed_list_edited,
    .fd = descriptor,
    .poll = poll_all,
    .catch_up = catch_up,
    .drain = drain,
    .check = check,
    .reset_recent = reset_recent,
};
