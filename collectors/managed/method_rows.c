#include "collectors/managed/method_rows.h"

#include "collectors/assembly/method_labels.h"
#include "collectors/managed/method_spans.h"

enum {
    MOST_REFUSALS_NAMED = 10
};

/* One method, with all that the rules say of it. */
struct method_finding {
    struct method method;
    struct probe_rule settings;
    struct point_rules points;
    bool is_shown;                  /* for its own sake, and not only as a point */
    bool is_selected, is_described; /* by a rule that is new to its module */
};

struct method_findings {
    VEC(struct method_finding *) all;
    struct table by_token;
};

struct probed_method {
    struct managed_module *module;
    struct agent_row *row;
};

/* The changes to one process, which take effect together. */
struct batch {
    struct managed_rows *rows;
    struct managed_process *process;
    VEC(struct probed_method) probed;
    size_t kept_count, refusal_count;
    bool has_broken_span;
    bool is_edit;      /* so a method that is refused stays as it was */
    bool has_old_code; /* in which calls may be under way */
    struct error first_failure;
};

bool rule_may_name_methods(const struct rule *rule)
{
    const struct probe *probe = &rule->probe;
    if (probe->kind != PROBE_NAME || probe->table)
        return false;
    bool is_one_word = !strchr(probe->pattern, '.');
    return !is_one_word || (!rule->images_done.count && !rule->settings.optional);
}

static void find(const struct batch *batch, struct managed_module *module,
                 struct method_findings *findings)
{
    struct rules *rules = batch->rows->rules;
    for (size_t i = 0; i < rules->all.count; i++) {
        struct rule *rule = rules->all.items[i];
        struct methods methods = {0};
        if (rule_may_name_methods(rule))
            loaded_match_in(&batch->process->files, module->file, &rule->probe, &methods, NULL);
        rule->matched |= methods.count > 0;
        vec_each(method, &methods) {
            struct method_finding *finding =
                table_get_or_add(&findings->by_token, method->token, sizeof *finding);
            if (!finding->method.token)
                vec_push(&findings->all, finding);
            finding->method = *method;
            probe_rule_overlay(&finding->settings, &rule->settings);
            if (rule->span)
                vec_push(&finding->points, rule);
            finding->is_shown |= !rule->span && !rule->settings.implied;
            bool is_new = i >= module->rules_seen;
            finding->is_selected |= is_new && !rule->settings.implied;
            finding->is_described |= is_new;
        }
        vec_finish(&methods);
    }
}

/* The same method in another process, or in another build of its assembly, has the same row. */
static uint64_t key_of(const struct method_code *code, const struct live_row *identity)
{
    uint64_t key = hash_text(hash_number(0, code->method.kind), identity->module);
    return hash_text(hash_number(key, 0), identity->name);
}

static uint64_t fingerprint(const struct live_row *row, size_t point_count)
{
    const struct probe_rule *rule = &row->rule;
    uint64_t key =
        hash_text(hash_number(hash_text(0, rule->by ? rule->by : ""), rule->stuck_after_ns),
                  rule->where ? rule->where->text : "");
    vec_each(spec, &rule->fields)
        key = hash_number(hash_text(key, spec->name),
                          spec->kind << 17 | spec->size << 1 | !spec->missing);
    return hash_number(key, point_count << 1 | row->hidden);
}

static void add_notes(struct managed_rows *rows, struct agent_row *row,
                      const struct method_code *code)
{
    row_add_note(rows->live_rows, &row->live, method_code_note(code));
    vec_each(spec, &row->live.rule.fields) {
        char *note = spec->missing ? xprintf("%s is null: %s", spec->name, spec->missing) : NULL;
        row_add_note(rows->live_rows, &row->live, note);
        free(note);
    }
    row->silence_note = "no calls seen: none has begun since attach";
    row->may_be_inlined = method_code_may_be_inlined(code);
    if (row->may_be_inlined)
        row->silence_note = "no calls seen: none has begun since attach, or it was inlined into a "
                            "loop that was already running, or into code that the program emits";
}

static const char *keep(struct arena *arena, char *text)
{
    const char *kept = arena_strdup(arena, text);
    free(text);
    return kept;
}

static struct agent_row *row_for(struct batch *batch, const struct method_code *code,
                                 const struct method_finding *finding, struct method_values *values,
                                 struct error *error)
{
    const struct method *method = &code->method;
    struct arena *arena = batch->rows->target->arena;
    struct live_row identity = {
        .name = keep(arena, method_label(method->assembly, method->token)),
        .frame_name = keep(arena, method_name(method->assembly, method->token)),
        .symbol = keep(arena, method_text(method->assembly, method->token, false)),
        .module = arena_strdup(arena, method->assembly->name),
        .hidden = !finding->is_shown,
    };
    struct managed_rows *rows = batch->rows;
    uint64_t key = key_of(code, &identity);
    identity.id = (uintptr_t)table_get(&rows->ids, key);
    const struct probe_rule *edited = table_get(&rows->edited, identity.id);
    identity.rule = edited ? *edited : finding->settings;
    method_spans_add_fields(&finding->points, &identity.rule, arena);
    identity.rule.category = identity.rule.category ? identity.rule.category : identity.module;
    if (!identity.rule.stuck_after_ns)
        identity.rule.stuck_after_ns = rows->live_rows->stuck_after_ns;
    struct agent_points points;
    if (!method_fields_bind(&batch->process->files, code, &identity.rule, values, arena, error) ||
        !method_spans_place(rows, &finding->points, &identity, method->kind == METHOD_ASYNC,
                            &points, error))
        return NULL;
    struct agent_row *row = recordings_row(rows->recordings, identity.id);
    if (row && fingerprint(&row->live, row->capture ? row->capture->point_count : 0) ==
                   fingerprint(&identity, points.count))
        return row;
    bool has_figures = row && !row->live.hidden;
    if (!(row = recordings_add_row(rows->recordings, &identity, method->token, &points, error)))
        return NULL;
    row->is_task = method->kind == METHOD_ASYNC;
    add_notes(rows, row, code);
    if (has_figures)
        row_add_note(rows->live_rows, &row->live,
                     "its totals also hold calls from before its fields, split or filter changed");
    table_put(&rows->ids, key, (void *)(uintptr_t)row->live.id);
    return row;
}

/* What the probes assume of the builders holds from .NET 5 on, but no rule says that it must. */
static bool builders_are_plain(struct managed_process *process)
{
    vec_each(module, &process->modules) {
        const char *name = (*module)->file->name;
        const struct assembly *core = name && strcmp(name, "System.Private.CoreLib") == 0
                                          ? loaded_read(&process->files, (*module)->file)
                                          : NULL;
        if (core)
            return state_machine_builders_are_plain(core);
    }
    return false;
}

static bool check_async(struct managed_process *process, struct error *error)
{
    if (!process->builders_checked)
        process->builders_are_plain = builders_are_plain(process);
    process->builders_checked = true;
    return process->builders_are_plain ||
           error_fail(error, "async methods are not understood in this version of .NET");
}

static void drop_tasks(struct managed_process *process, uint32_t id)
{
    struct agent_reply reply;
    table_each(entry, &process->source->rows) {
        const struct agent_row *row = entry->value;
        if ((row->is_task || row->live.kind == ROW_SPAN) && row->live.id == id)
            agent_link_request(process->rewriter.link, AGENT_DROP_ROW,
                               (struct bytes){(const void *)&row->index, sizeof row->index}, &reply,
                               NULL);
    }
}

static bool probe_code(struct batch *batch, struct managed_module *module,
                       const struct method_code *code, const struct method_finding *finding,
                       struct error *error)
{
    struct managed_process *process = batch->process;
    struct method_values values;
    struct agent_row *row = row_for(batch, code, finding, &values, error);
    struct agent_row *before = table_get(&module->probed, code->method.token);
    batch->kept_count += row && row == before;
    if (!row || row == before)
        return row;

    /* From the old code to the new, no call is missed. */
    if (before && !recordings_enable(batch->rows->recordings, process->source, row, error))
        return false;
    if (!rewriter_probe(&process->rewriter, module->id, code, row->index, &values, error))
        return false;
    bool has_old_code = !before && !module->is_new;
    batch->has_old_code |= has_old_code;
    row->hides_earlier_calls |= has_old_code && row->is_task;
    if (has_old_code && process->has_fixed_code &&
        emitted_inlinees_may_have(&process->emitted_inlinees, &process->files, code))
        row->emitted_code_note = NOTE_MAY_BE_LOW
            ": it may be inlined into code that the program has emitted, as ASP.NET does for "
            "endpoints, or into a collectible assembly. Only 'perfdash run' sees those calls";
    table_put(&module->probed, code->method.token, row);
    vec_push(&batch->probed, (struct probed_method){module, row});
    return true;
}

static void refuse(struct batch *batch, const struct method *method, bool is_point,
                   const struct error *reason)
{
    char *name = method_label(method->assembly, method->token);
    if (!batch->refusal_count++ || is_point) {
        batch->first_failure = *reason;
        error_prefix(&batch->first_failure, "cannot probe %s", name);
    }
    if (batch->is_edit)
        batch->first_failure = *reason;
    else if (++batch->rows->refusal_count <= MOST_REFUSALS_NAMED)
        journal_note(&batch->rows->target->journal, "%s is not probed: %s", name, reason->message);
    else
        journal_note(&batch->rows->target->journal,
                     "more methods are not probed: `perfdash list --plan` says which, and why");
    free(name);
}

static void probe(struct batch *batch, struct managed_module *module,
                  const struct method_finding *finding)
{
    const struct method *method = &finding->method;
    struct method_code code = {0};
    struct error reason = {0};
    bool ok =
        (!module->is_collectible ||
         error_fail(&reason, "its assembly is collectible, and may be unloaded at any time")) &&
        method_code_read(&code, method, &reason) &&
        (method->kind != METHOD_ASYNC || check_async(batch->process, &reason)) &&
        probe_code(batch, module, &code, finding, &reason);
    if (!ok)
        refuse(batch, method, finding->points.count, &reason);
    batch->has_broken_span |= !ok && finding->points.count;
    method_code_finish(&code);
}

static void findings_finish_all(struct method_findings *findings)
{
    vec_each(finding, &findings->all)
        vec_finish(&(*finding)->points);
    vec_finish(&findings->all);
    table_finish_freeing(&findings->by_token);
}

static void update_module(struct batch *batch, struct managed_module *module)
{
    struct method_findings findings = {0};
    find(batch, module, &findings);
    module->rules_seen = batch->rows->rules->all.count;
    vec_each(each, &findings.all) {
        const struct method_finding *finding = *each;
        bool is_probed = table_get(&module->probed, finding->method.token);
        if (batch->process->rewriter.link->fd >= 0 &&
            (finding->is_selected || (finding->is_described && is_probed)))
            probe(batch, module, finding);
    }
    findings_finish_all(&findings);
}

static bool was_held(const struct managed_process *process, const struct managed_module *module)
{
    const struct dotnet_shared *shared = process->rewriter.link->shared;
    return RECORDED_LOAD(shared->modules[module->index].is_held);
}

static void enable(struct batch *batch, const struct probed_method *probed)
{
    struct managed_rows *rows = batch->rows;
    struct error failure = {0};
    if (!recordings_enable(rows->recordings, batch->process->source, probed->row, &failure) ||
        !method_spans_enable(rows, batch->process->source, probed->row, &failure))
        journal_note(&rows->target->journal, "some methods are not probed: %s", failure.message);
    if (probed->row->hides_earlier_calls && !probed->row->live.hidden &&
        probed->row->live.rule.stuck_after_ns > 0)
        journal_note(
            &rows->target->journal,
            "--stuck cannot see async calls that were already awaiting at attach, only later ones");
    if (probed->module->is_new && !was_held(batch->process, probed->module))
        row_add_note(rows->live_rows, &probed->row->live,
                     "its first calls may have been missed: its assembly was in use before its "
                     "probe was in place");
}

/* A field that no method of the batch can give is a mistake. */
static bool check_fields(const struct batch *batch, struct error *error)
{
    struct table found = {0};
    vec_each(probed, &batch->probed)
        vec_each(spec, &probed->row->live.rule.fields)
            if (!spec->missing)
                table_put(&found, hash_text(0, spec->name), &found);
    bool ok = true;
    vec_each(probed, &batch->probed)
        vec_each(spec, &probed->row->live.rule.fields)
            if (ok && !table_get(&found, hash_text(0, spec->name)))
                ok = error_usage(error, "cannot read %s of %s: %s", spec->name,
                                 probed->row->live.name, spec->missing);
    table_finish(&found);
    return ok;
}

static bool finish(struct batch *batch, struct error *error)
{
    struct managed_process *process = batch->process;
    if (batch->has_old_code)
        recordings_note_stacks(batch->rows->recordings, process->source);
    bool ok = !batch->probed.count || rewriter_apply(&process->rewriter, error);
    for (size_t i = 0; ok && i < batch->probed.count; i++)
        enable(batch, &batch->probed.items[i]);
    if (batch->has_broken_span ||
        (batch->refusal_count && !batch->probed.count && !batch->kept_count)) {
        ok = false;
        if (error)
            *error = batch->first_failure;
    }
    ok = ok && check_fields(batch, error);
    vec_finish(&batch->probed);
    return ok;
}

bool method_rows_update(struct managed_rows *rows, struct managed_process *process,
                        struct error *error)
{
    struct batch batch = {rows, .process = process};
    vec_each(module, &process->modules)
        if ((*module)->rules_seen < rows->rules->all.count)
            update_module(&batch, *module);
    bool ok = finish(&batch, error);
    vec_each(module, &process->modules)
        (*module)->is_new = false;
    return ok;
}

struct placed_methods method_rows_find(const struct managed_process *process, uint32_t id)
{
    struct placed_methods found = {0};
    vec_each(module, &process->modules)
        table_each(entry, &(*module)->probed)
            if (((const struct agent_row *)entry->value)->live.id == id)
                vec_push(&found,
                         (struct placed_method){
                             *module, method_at((*module)->file->assembly, (uint32_t)entry->key)});
    return found;
}

bool method_rows_renew(struct managed_rows *rows, struct managed_process *process, uint32_t id,
                       struct error *error)
{
    struct batch batch = {rows, .process = process, .is_edit = true};
    struct placed_methods found = method_rows_find(process, id);
    vec_each(placed, &found) {
        struct method_findings findings = {0};
        find(&batch, placed->module, &findings);
        const struct method_finding *finding = table_get(&findings.by_token, placed->method.token);
        if (finding)
            probe(&batch, placed->module, finding);
        findings_finish_all(&findings);
    }
    vec_finish(&found);
    return finish(&batch, error);
}

void method_rows_restore(struct managed_process *process, uint32_t id)
{
    struct placed_methods found = method_rows_find(process, id);
    vec_each(placed, &found) {
        table_remove(&placed->module->probed, placed->method.token);
        rewriter_restore(&process->rewriter, placed->module->id, placed->method.code, NULL);
    }
    if (process->source && (!found.count || rewriter_apply(&process->rewriter, NULL)))
        drop_tasks(process, id);
    vec_finish(&found);
}

void method_rows_take_errors(struct managed_rows *rows, struct managed_process *process)
{
    const struct dotnet_shared *shared = process->rewriter.link->shared;
    while (process->errors_seen < recorded_last(&shared->error_count, DOTNET_ERRORS) &&
           RECORDED_LOAD(shared->errors[process->errors_seen + 1].module)) {
        struct dotnet_error failure = shared->errors[++process->errors_seen];
        const struct managed_module *module = table_get(&process->modules_by_id, failure.module);
        const struct assembly *assembly =
            module ? loaded_read(&process->files, module->file) : NULL;
        char *name = assembly ? method_name(assembly, failure.method) : xstrdup("a method");
        journal_note(&rows->target->journal,
                     "the runtime could not compile %s again (error %#x), so its calls, and those "
                     "that it has inlined, are not seen",
                     name, failure.status);
        free(name);
    }
}
