#include "collectors/managed/row_commands.h"

#include "collectors/assembly/callees.h"
#include "collectors/assembly/method_labels.h"
#include "collectors/attach/editing.h"
#include "collectors/managed/method_rows.h"

enum {
    MOST_CALLEES = 40
};

static bool is_method(const struct managed *managed, uint32_t row_id, struct error *error)
{
    const struct agent_row *row = recordings_row(managed->rows.recordings, row_id);
    return (row && row->live.kind == ROW_FUNCTION) ||
           error_fail(error, "a span of methods gets its fields, split and filter only at the "
                             "start, from --fields, --by and --where");
}

/* Reads the row's method in the first process that has it. Finish `code` also after a failure. */
static struct managed_process *read_code(const struct managed *managed, uint32_t row_id,
                                         struct method_code *code, struct error *error)
{
    *code = (struct method_code){0};
    if (!is_method(managed, row_id, error))
        return NULL;
    vec_each(process, &managed->processes) {
        struct placed_methods found = method_rows_find(*process, row_id);
        bool has_it = found.count > 0;
        bool ok = has_it && method_code_read(code, &found.items[0].method, error);
        vec_finish(&found);
        if (has_it)
            return ok ? *process : NULL;
    }
    error_fail(error, "no running process has a probe on this method");
    return NULL;
}

const struct parameter_listing *managed_list_fields(const void *monitor, uint32_t row_id)
{
    const struct managed *managed = monitor;
    if (!recordings_row(managed->rows.recordings, row_id))
        return NULL;
    struct arena *arena = arena_create();
    struct parameter_listing *listing = arena_new(arena, struct parameter_listing, 1);
    *listing = (struct parameter_listing){arena, row_id, .path = ""};
    struct method_code code;
    struct error error = {0};
    struct managed_process *process = read_code(managed, row_id, &code, &error);
    if (process)
        listing->parameters = method_parameters(&process->files, &code, arena);
    else
        listing->problem = arena_strdup(arena, error.message);
    method_code_finish(&code);
    const struct probe_rule *rule = &recordings_row(managed->rows.recordings, row_id)->live.rule;
    const char **names = arena_new(arena, const char *, rule->fields.count);
    listing->captured.items = names;
    vec_each(spec, &rule->fields)
        names[listing->captured.count++] = arena_strdup(arena, spec->name);
    return listing;
}

bool managed_edit(void *monitor, const struct row_edit *edit, struct error *error)
{
    struct managed *managed = monitor;
    struct managed_rows *rows = &managed->rows;
    struct arena *arena = rows->target->arena;
    const struct agent_row *row = recordings_row(rows->recordings, edit->row_id);
    if (!is_method(managed, edit->row_id, error))
        return false;
    if (row->live.state != ROW_LIVE || !managed->processes.count)
        return error_fail(error, "no running process has a probe on this method");
    struct probe_rule *rule = arena_copy(arena, &row->live.rule, 1, sizeof *rule);
    if (!editing_change_rule(rule, edit, arena, error))
        return false;
    table_put(&rows->edited, edit->row_id, rule);
    bool ok = true;
    vec_each(process, &managed->processes)
        ok = ok && method_rows_renew(rows, *process, edit->row_id, error);
    if (ok)
        return true;
    table_put(&rows->edited, edit->row_id, (void *)&row->live.rule);
    vec_each(process, &managed->processes)
        method_rows_renew(rows, *process, edit->row_id, NULL);
    return false;
}

void managed_list_edited(const void *monitor, struct edited_rows *edited)
{
    const struct managed_rows *rows = &((const struct managed *)monitor)->rows;
    table_each(entry, &rows->edited) {
        const struct agent_row *row = recordings_row(rows->recordings, (uint32_t)entry->key);
        vec_push(edited, editing_saved_rule(rows->live_rows, &row->live));
    }
}

static void add_rule(struct selection *selection, const struct method *method)
{
    char *probe = method_probe(method->assembly, method->token);
    vec_push(&selection->probes,
             (struct probe_rule){.probe = arena_strdup(selection->arena, probe), .optional = true});
    free(probe);
}

bool managed_choose_callees(struct managed *managed, uint32_t row_id, struct selection *selection,
                            struct error *error)
{
    struct method_code code;
    struct methods callees = {0};
    struct managed_process *process = read_code(managed, row_id, &code, error);
    if (process)
        callees_find(&process->files, &code, &callees);
    method_code_finish(&code);
    if (!process)
        return false;
    size_t count = MIN(callees.count, MOST_CALLEES);
    for (size_t i = 0; i < count; i++)
        add_rule(selection, &callees.items[i]);
    const char *name = recordings_row(managed->rows.recordings, row_id)->live.name;
    if (count)
        journal_tell(&managed->rows.target->journal, REPORT_NOTICE,
                     "added %zu of the %zu methods that the code of %.200s may call", count,
                     callees.count, name);
    vec_finish(&callees);
    return count || error_fail(error,
                               "%.200s calls no method of the program's own: "
                               "press a to add one of .NET's",
                               name);
}
