#include "collectors/session/parts.h"

#include "collectors/attach/linking.h"
#include "collectors/attach/requests.h"
#include "collectors/calls/slow_calls.h"
#include "collectors/collect/snapshot_rows.h"
#include "collectors/overhead/calibration.h"
#include "collectors/rows/sources.h"
#include "collectors/target/lifecycle.h"
#include "collectors/target/processes.h"

static void on_usage(void *unseen, pid_t tid, const struct pd_thread_usage *usage)
{
    unseen_on_usage(unseen, tid, usage);
}

static void on_rows_stopping(void *open_calls)
{
    open_calls_drop_stopped(open_calls);
}

static void on_rows_resumed(void *open_calls)
{
    open_calls_find_earlier(open_calls);
}

static void on_gap(void *open_calls, pid_t pid)
{
    open_calls_drop_process(open_calls, pid);
}

static void create_rows(struct parts *parts)
{
    parts->closer = link_closer_create();
    parts->maps = maps_create();
    parts->target = target_create(parts->maps);
    parts->live_rows = live_rows_create(parts->target, parts->options.selection->stuck_after_ns);
    parts->callers = callers_create(parts->target);
    parts->tree = tree_create(parts->live_rows);
    parts->uprobes = (struct uprobes){parts->maps, parts->live_rows, .costs = &parts->costs};
    parts->escapes = (struct escapes){&parts->uprobes, .live_rows = parts->live_rows};
    parts->meter =
        (struct meter){parts->target, parts->live_rows, &parts->uprobes, &parts->costs,
                       .limit = parts->no_kernel.kind ? -1 : parts->options.max_overhead};
    parts->unseen = unseen_create(&parts->meter);
}

static void create_calls(struct parts *parts)
{
    const struct session_options *options = &parts->options;
    parts->explainer = explainer_create(parts->target, parts->live_rows);
    parts->slow_calls = slow_calls_create(parts->live_rows, parts->explainer);
    parts->log_feed = (struct log_feed){parts->target, parts->live_rows, options->log,
                                        options->log_context, .above_ns = options->log_above_ns};
    parts->watcher = watcher_create(&(struct watcher_handles){
        .target = parts->target,
        .maps = parts->maps,
        .live_rows = parts->live_rows,
        .callers = parts->callers,
        .slow_calls = parts->slow_calls,
        .log_feed = &parts->log_feed,
        .explainer = parts->explainer,
        .on_usage = on_usage,
        .context = parts->unseen,
    });
    parts->open_calls = open_calls_create(parts->live_rows, parts->watcher, parts->explainer);
}

static void create_probes(struct parts *parts)
{
    const struct session_options *options = &parts->options;
    parts->probes = probes_create(&(struct probes){
        .target = parts->target,
        .maps = parts->maps,
        .live_rows = parts->live_rows,
        .uprobes = &parts->uprobes,
        .escapes = &parts->escapes,
        .closer = parts->closer,
        .features = parts->features,
        .options = {options->children, options->wait_for_matches, options->plain_plans,
                    options->returns, options->will_hold, options->hold_context},
        .listener = {on_rows_stopping, on_rows_resumed, on_gap, parts->open_calls},
    });
}

static void create_guard(struct parts *parts)
{
    bool removes_quickly = parts->features.method == LINK_MULTI;
    parts->cover = cover_create(&parts->uprobes, &parts->escapes);
    parts->caller_exits = caller_exits_create(&(struct caller_exits_handles){
        .live_rows = parts->live_rows,
        .probes = parts->probes,
        .meter = &parts->meter,
        .cover = parts->cover,
        .callers = parts->callers,
        .open_calls = parts->open_calls,
        .is_allowed = removes_quickly && parts->options.returns == RETURNS_AUTO &&
                      !parts->options.plain_plans,
    });
    parts->guard = guard_create(&(struct guard_handles){
        .live_rows = parts->live_rows,
        .probes = parts->probes,
        .closer = parts->closer,
        .meter = &parts->meter,
        .caller_exits = parts->caller_exits,
        .unseen = parts->unseen,
        .callers = parts->callers,
        .watcher = parts->watcher,
        .open_calls = parts->open_calls,
        .can_sample = removes_quickly,
    });
}

static void write_to_log(void *log_feed, struct log_row *row)
{
    log_feed_write(log_feed, row);
}

static void create_monitors(struct parts *parts)
{
    const struct session_options *options = &parts->options;
    parts->monitors = monitors_create(&(struct monitor_handles){
        .target = parts->target,
        .max_overhead = options->max_overhead,
        .stuck_after_ns = options->selection->stuck_after_ns,
        .log_above_ns = options->log_above_ns,
        .log = write_to_log,
        .log_context = &parts->log_feed,
    });
}

static bool match_methods(void *managed, struct error *error)
{
    return managed_match(managed, error);
}

static bool has_assembly(void *managed, const struct rule *rule)
{
    return managed_has_assembly(managed, rule);
}

static void explain_methods(void *managed, const struct rule *rule, struct error *error)
{
    managed_explain(managed, rule, error);
}

static void create_managed(struct parts *parts)
{
    parts->managed = managed_create(&(struct managed_handles){
        .target = parts->target,
        .live_rows = parts->live_rows,
        .rules = parts->probes->rules,
        .explainer = parts->explainer,
        .monitor = monitors_handles(parts->monitors),
        .may_load_agent = parts->options.may_load_agent,
        .may_ask = parts->options.may_ask,
        .is_starting = parts->options.will_hold != NULL,
    });
    monitors_adopt(parts->monitors, &managed_monitor, parts->managed);
    parts->probes->sharer =
        (struct rule_sharer){match_methods, has_assembly, explain_methods, parts->managed};
}

static void create_collector(struct parts *parts)
{
    parts->collector = (struct collector){
        .target = parts->target,
        .maps = parts->maps,
        .live_rows = parts->live_rows,
        .callers = parts->callers,
        .tree = parts->tree,
        .slow_calls = parts->slow_calls,
        .open_calls = parts->open_calls,
        .meter = &parts->meter,
        .splits = row_splits_create(parts->live_rows, parts->open_calls),
        .unseen = parts->unseen,
        .monitors = parts->monitors,
        .managed = parts->managed,
        .is_count_only = parts->options.returns == RETURNS_NONE,
    };
}

/* The first process is matched before the maps are loaded, to know how large they must be. */
static bool load(struct parts *parts, struct error *error)
{
    const struct session_options *options = &parts->options;
    struct maps_sizes sizes = {.logging = options->log != NULL,
                               .watching = options->max_overhead >= 0};
    struct selection probed = monitors_leave(options->selection);
    bool ok = requests_match(parts->probes, &probed, options->pids[0], &sizes, error);
    vec_finish(&probed.probes);
    vec_finish(&probed.spans);
    if (ok && parts->no_kernel.kind) {
        maps_do_without_kernel(parts->maps);
        if (!parts->may_use_bpf)
            inspector_avoid_bpf(parts->target->inspector);
    } else if (!ok || !maps_load(parts->maps, parts->features.method, &sizes, error)) {
        return false;
    }
    struct pd_control *control = parts->maps->control;
    control->follow_children = options->children;
    control->logging = options->log != NULL;
    control->log_above_ns = (uint64_t)options->log_above_ns;
    SHARED_STORE(control->counting, 1);
    return true;
}

/* The first look at a thread loads a BPF program and unwind tables. It is taken before the probes
 * are in place, since from then on the guard and the rings must not be kept waiting. */
static void warm_up(struct parts *parts)
{
    const struct process *process = processes_get(parts->target, parts->options.pids[0]);
    struct thread_view view;
    if (parts->live_rows->all.count)
        inspect_thread(parts->target->inspector, process->space, process->pid, process->anchor_tid,
                       NULL, &view);
    rows_find_sources(parts->live_rows);
}

static bool attach(struct parts *parts, struct error *error)
{
    const struct session_options *options = &parts->options;
    /* It ends only after the target's probes are placed, since old kernels do both in one queue. */
    struct calibrator *calibrator = costs_measure(&(struct calibration_request){
        parts->maps, &parts->target->journal, parts->features, parts->closer, &parts->costs});
    bool ok = requests_prepare(parts->probes, options->pids, options->pid_count, error) &&
              explainer_start(parts->explainer, parts->probes, error);
    if (ok) {
        warm_up(parts);
        image_cache_hurry(parts->target->images);
        guard_prepare(parts->guard);
    }
    ok = ok && linking_apply(parts->probes, error);
    if (ok)
        linking_review(parts->probes);
    calibrator_destroy(calibrator);
    if (ok && options->returns == RETURNS_TRAMPOLINE)
        journal_note(
            &parts->target->journal,
            "--returns trampoline is at your own risk: it replaces return addresses, which "
            "can crash a program that throws exceptions, unwinds or switches stacks");
    return ok;
}

static bool attach_without_kernel(struct parts *parts, struct error *error)
{
    const struct session_options *options = &parts->options;
    return requests_prepare(parts->probes, options->pids, options->pid_count, error) &&
           explainer_start(parts->explainer, parts->probes, error) &&
           linking_apply(parts->probes, error);
}

static bool start_monitors(struct parts *parts, struct error *error)
{
    const struct session_options *options = &parts->options;
    bool may_wait = options->wait_for_matches || options->will_hold;
    parts->live_rows->has_stuck_limits |= selection_has_stuck_limits(options->selection);
    return monitors_add(parts->monitors, options->selection, may_wait, error);
}

static bool refuse_probes(const struct parts *parts, struct error *error)
{
    if (error)
        *error = parts->no_kernel;
    return false;
}

bool parts_add(struct parts *parts, const struct selection *selection, struct error *error)
{
    struct selection probed = monitors_leave(selection);
    bool ok = true;
    if (probed.probes.count + probed.spans.count > 0)
        ok = parts->no_kernel.kind ? refuse_probes(parts, error)
                                   : request_add(parts->probes, &probed, error) &&
                                         managed_apply(parts->managed, error);
    vec_finish(&probed.probes);
    vec_finish(&probed.spans);
    parts->live_rows->has_stuck_limits |= selection_has_stuck_limits(selection);
    return monitors_add(parts->monitors, selection, parts->options.will_hold != NULL,
                        ok ? error : NULL) &&
           ok;
}

/* Monitors can do without the probes' programs, which cost every context switch something. Those
 * are still loaded, where allowed, for probes that may be added and to learn of new processes at
 * once. False if they are needed and cannot be had. */
static bool choose_kernel(struct parts *parts)
{
    const struct session_options *options = &parts->options;
    const struct selection *selection = options->selection;
    bool suffice = monitors_suffice(selection);
    parts->may_use_bpf = features_detect(&parts->features, &parts->no_kernel);
    if (!parts->may_use_bpf)
        return suffice || (!selection->probes.count && !selection->spans.count &&
                           monitors_fit(options->pids[0]));
    if (suffice && !options->is_interactive && !options->will_hold &&
        monitors_fit(options->pids[0]))
        error_fail(&parts->no_kernel, "this session was started without probes");
    return true;
}

bool parts_init(struct parts *parts, const struct session_options *options, struct error *error)
{
    *parts = (struct parts){.options = *options};
    if (!choose_kernel(parts))
        return refuse_probes(parts, error);
    create_rows(parts);
    create_calls(parts);
    create_probes(parts);
    create_guard(parts);
    create_monitors(parts);
    create_managed(parts);
    create_collector(parts);
    return load(parts, error) &&
           (parts->no_kernel.kind ? attach_without_kernel(parts, error) : attach(parts, error)) &&
           start_monitors(parts, error) && managed_apply(parts->managed, error);
}

void parts_finish(struct parts *parts)
{
    if (!parts->maps)
        return;
    probes_destroy(parts->probes);
    monitors_destroy(parts->monitors);
    watcher_destroy(parts->watcher);
    explainer_destroy(parts->explainer);
    /* The kernel waits once for the tracepoints while the closer waits for the probes. */
    maps_destroy(parts->maps);
    link_closer_destroy(parts->closer);
    rows_forget_shown(&parts->collector);
    row_splits_destroy(parts->collector.splits);
    guard_destroy(parts->guard);
    caller_exits_destroy(parts->caller_exits);
    cover_destroy(parts->cover);
    unseen_destroy(parts->unseen);
    meter_finish(&parts->meter);
    open_calls_destroy(parts->open_calls);
    slow_calls_destroy(parts->slow_calls);
    escapes_finish(&parts->escapes);
    uprobes_finish(&parts->uprobes);
    tree_destroy(parts->tree);
    callers_destroy(parts->callers);
    live_rows_destroy(parts->live_rows);
    target_destroy(parts->target);
}
