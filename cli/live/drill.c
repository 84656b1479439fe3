#include "cli/live/drill.h"

#include "base/clock.h"
#include "cli/live/scope.h"

struct drill {
    struct scope scope;
    const struct snapshot *snapshot;
    const struct row *row;
    const struct callee_choice *choice;
    struct error error;
};

static void choose_callees(void *data)
{
    struct drill *drill = data;
    struct survey_scope scope = scope_for_survey(&drill->scope);
    drill->choice = survey_callees(&scope, drill->snapshot, drill->row, NS_PER_S, &drill->error);
}

static void take_choice(struct pickers *pickers, const struct drill *drill)
{
    pickers->is_drilling = false;
    if (!drill->choice) {
        notify(pickers->notifier, TUI_ERROR, "%s", drill->error.message);
        return;
    }
    bool adds = drill->choice->callees.count > 0;
    notify(pickers->notifier, adds ? TUI_INFO : TUI_WARNING, "%s", drill->choice->account);
    if (adds)
        session_add_callees(pickers->attachment->session, drill->choice);
}

static void drill_done(void *data, void *owner)
{
    struct drill *drill = data;
    struct pickers *pickers = owner;
    /* The session may have stopped if the dashboard has closed. */
    if (pickers && pickers->notifier->tui)
        take_choice(pickers, drill);
    if (drill->choice)
        arena_release(drill->choice->arena);
    snapshot_release(drill->snapshot);
    scope_finish(&drill->scope);
    free(drill);
}

void drill_start(struct pickers *pickers, uint32_t row_id, bool children)
{
    const struct attachment *attachment = pickers->attachment;
    const struct row *row = snapshot_row(attachment->latest, row_id);
    if (!row)
        return;
    if (attachment->has_exited) {
        notify(pickers->notifier, TUI_WARNING, "the target has exited, so nothing can be added");
        return;
    }
    if (session_add_method_callees(attachment->session, row_id))
        return;
    if (pickers->is_drilling) {
        notify(pickers->notifier, TUI_WARNING, "still sampling for the last d: try again then");
        return;
    }
    struct drill *drill = xcalloc(1, sizeof *drill);
    drill->scope = scope_of_attachment(attachment, children);
    drill->snapshot = snapshot_retain(attachment->latest);
    drill->row = row;
    pickers->is_drilling = true;
    notify(pickers->notifier, TUI_INFO, "sampling for a second, to see what %.200s calls",
           row->name);
    jobs_start(pickers->jobs, choose_callees, drill_done, drill, pickers);
}
