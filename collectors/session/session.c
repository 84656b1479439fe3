#include "collectors/session/session.h"

#include "base/clock.h"
#include "collectors/attach/editing.h"
#include "collectors/attach/libraries.h"
#include "collectors/attach/liveness.h"
#include "collectors/attach/rehearsal.h"
#include "collectors/attach/requests.h"
#include "collectors/attach/rules.h"
#include "collectors/calls/slow_calls.h"
#include "collectors/collect/collect.h"
#include "collectors/in_flight/open_calls.h"
#include "collectors/managed/row_commands.h"
#include "collectors/overhead/caller_exits.h"
#include "collectors/overhead/guard.h"
#include "collectors/session/parts.h"
#include "collectors/session/schedule.h"
#include "collectors/target/processes.h"

#include <semaphore.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    COLLECTORS_NICENESS = -10,
};

enum request_kind {
    REQUEST_SNAPSHOT,
    REQUEST_CATCH_UP,
    REQUEST_NOTE_MISSED_CALLS,
    REQUEST_ADD,
    REQUEST_ADD_CALLEES,
    REQUEST_ADD_METHOD_CALLEES,
    REQUEST_ALLOW_AGENT,
    REQUEST_REMOVE,
    REQUEST_LIST_PARAMETERS,
    REQUEST_EDIT,
    REQUEST_EDITED_ROWS,
    REQUEST_RESET_RECENT,
    REQUEST_ADOPT,
    REQUEST_REST,
    REQUEST_STOP,
};

struct request {
    enum request_kind kind;
    int number;       /* a tag, a row's id or a pid */
    pid_t pid;        /* to catch up with */
    int64_t asked_ns; /* for a snapshot, which has to wait for what monitors have not had yet */
    struct selection selection;
    const struct callee_choice *callees;
    struct row_edit edit;       /* owns its text, which is also the path to list */
    struct edited_rows *edited; /* to fill */
    sem_t *done;                /* posted once it is served, unless NULL */
};

struct requests VEC_OF(struct request);

struct session {
    struct parts parts;
    struct schedule schedule;
    pthread_t thread;
    bool running;
    const struct snapshot *last;
    struct requests waiting; /* for debug information, which another thread is reading */

    pthread_mutex_t lock;
    struct requests requests;
    int wake_fd;
};

static void request_finish(struct request *request)
{
    selection_copy_finish(&request->selection);
    free((char *)request->edit.text);
    if (request->callees)
        arena_release(request->callees->arena);
}

static void send_parameters(struct parts *parts, uint32_t row_id, const char *path)
{
    const struct parameter_listing *listing = monitors_list_fields(parts->monitors, row_id);
    if (!listing)
        listing = editing_list(parts->probes, row_id, path);
    journal_report(&parts->target->journal,
                   (struct report){.kind = REPORT_PARAMETERS, .parameters = listing});
}

static bool edit_row(struct parts *parts, const struct row_edit *edit, struct error *error)
{
    /* A result may be gone by the time that a probe in the caller is hit. */
    struct live_row *row = live_rows_get(parts->live_rows, edit->row_id);
    if (row && edit->text && strstr(edit->text, "return"))
        caller_exits_restore(parts->caller_exits, row);
    bool ok = monitors_edit(parts->monitors, edit, error)
                  ? error->kind == ERROR_NONE
                  : editing_apply(parts->probes, edit, error);
    send_parameters(parts, edit->row_id, "");
    return ok;
}

static bool add_method_callees(struct parts *parts, uint32_t row_id, struct error *error)
{
    struct selection callees = {.arena = arena_create()};
    bool ok = managed_choose_callees(parts->managed, row_id, &callees, error) &&
              parts_add(parts, &callees, error);
    selection_copy_finish(&callees);
    return ok;
}

static bool change_probes(struct parts *parts, const struct request *request, struct error *error)
{
    switch (request->kind) {
    case REQUEST_ADD:
        return parts_add(parts, &request->selection, error);
    case REQUEST_ADD_CALLEES:
        return request_add_callees(parts->probes, request->callees, error);
    case REQUEST_ADD_METHOD_CALLEES:
        return add_method_callees(parts, (uint32_t)request->number, error);
    case REQUEST_ALLOW_AGENT:
        managed_allow_agent(parts->managed);
        return managed_apply(parts->managed, error);
    case REQUEST_EDIT:
        return edit_row(parts, &request->edit, error);
    case REQUEST_REMOVE:
        return monitors_remove(parts->monitors, (uint32_t)request->number) ||
               request_remove(parts->probes, (uint32_t)request->number, error);
    default:
        caller_exits_start_over(parts->caller_exits);
        if (!request_adopt(parts->probes, request->number, error))
            return false;
        monitors_catch_up(parts->monitors, request->number);
        return true;
    }
}

static bool awaits_debug_info(const struct process *process)
{
    return process && process->attachment->awaits_debug_info;
}

/* False if it has to be repeated. */
static bool catch_up(struct session *session, pid_t pid)
{
    schedule_take_notices(&session->schedule);
    struct process *process = processes_get(session->parts.target, pid);
    if (!process || awaits_debug_info(process))
        return !process;
    libraries_catch_up(session->parts.probes, process);
    /* A constructor of its new libraries may copy the code that those probes were in. */
    if (liveness_has_hazards(process))
        link_closer_wait(session->parts.closer, NS_PER_S);
    monitors_catch_up(session->parts.monitors, pid);
    return !awaits_debug_info(process);
}

static void serve(struct session *session, const struct request *request)
{
    struct parts *parts = &session->parts;
    struct error error = {0};
    switch (request->kind) {
    case REQUEST_SNAPSHOT:
        schedule_report(&session->schedule, REPORT_REQUESTED, request->number);
        break;
    case REQUEST_CATCH_UP:
        journal_report(&parts->target->journal,
                       (struct report){.kind = REPORT_CAUGHT_UP, .tag = request->number});
        break;
    case REQUEST_LIST_PARAMETERS:
        send_parameters(parts, request->edit.row_id, request->edit.text);
        break;
    case REQUEST_EDITED_ROWS:
        *request->edited = editing_rules(parts->probes);
        monitors_list_edited(parts->monitors, request->edited);
        break;
    case REQUEST_NOTE_MISSED_CALLS:
        processes_note_missed_calls(parts->target);
        break;
    case REQUEST_RESET_RECENT:
        slow_calls_reset_recent(parts->slow_calls);
        monitors_reset_recent(parts->monitors);
        break;
    case REQUEST_REST:
        guard_rest(parts->guard);
        break;
    case REQUEST_STOP:
        session->last = schedule_stop(&session->schedule);
        break;
    default:
        if (!change_probes(parts, request, &error))
            journal_tell(&parts->target->journal, REPORT_FAILURE, "%s", error.message);
        if (error.kind && request->kind == REQUEST_ADOPT &&
            !processes_get(parts->target, request->number))
            break;
        guard_settle(parts->guard);
        open_calls_find_earlier(parts->open_calls);
        schedule_report(&session->schedule, REPORT_CHANGED, 0);
    }
}

static bool rehearse(struct session *session, const struct selection *selection)
{
    struct selection probed = monitors_leave(selection);
    bool is_ready = rehearse_selection(session->parts.probes, &probed);
    vec_finish(&probed.probes);
    vec_finish(&probed.spans);
    return is_ready;
}

/* Takes over the request. Additions keep their order, since the later rule wins. */
static void take_up(struct session *session, struct request *request)
{
    bool must_wait = request->kind == REQUEST_CATCH_UP && !catch_up(session, request->pid);
    if (request->kind == REQUEST_ADD) {
        vec_each(earlier, &session->waiting)
            must_wait |= earlier->kind == REQUEST_ADD;
        must_wait = must_wait || !rehearse(session, &request->selection);
    }
    if (request->kind == REQUEST_SNAPSHOT)
        must_wait =
            clock_monotonic_ns() < request->asked_ns + monitors_lag_ns(session->parts.monitors);
    if (request->edit.text) {
        vec_each(earlier, &session->waiting)
            must_wait |= earlier->edit.text != NULL;
        must_wait =
            must_wait || !editing_rehearse(session->parts.probes, request->edit.row_id,
                                           request->kind == REQUEST_EDIT ? "" : request->edit.text);
    }
    if (must_wait) {
        vec_push(&session->waiting, *request);
        return;
    }
    serve(session, request);
    request_finish(request);
    if (request->done)
        sem_post(request->done);
}

static void *run(void *context)
{
    struct session *session = context;
    pthread_setname_np(pthread_self(), "collectors");
    /* Forks, new callers and the guard cannot wait for a turn on a busy machine. */
    if (getpriority(PRIO_PROCESS, 0) == 0)
        setpriority(PRIO_PROCESS, 0, COLLECTORS_NICENESS);
    while (!session->last) {
        schedule_step(&session->schedule);
        struct requests requests = session->waiting;
        session->waiting = (struct requests){0};
        pthread_mutex_lock(&session->lock);
        vec_each(request, &session->requests)
            vec_push(&requests, *request);
        session->requests.count = 0;
        pthread_mutex_unlock(&session->lock);
        vec_each(request, &requests)
            take_up(session, request);
        vec_finish(&requests);
    }
    return NULL;
}

static void send_request(struct session *session, struct request request)
{
    pthread_mutex_lock(&session->lock);
    vec_push(&session->requests, request);
    pthread_mutex_unlock(&session->lock);
    eventfd_write(session->wake_fd, 1);
}

static void send_and_wait(struct session *session, struct request request)
{
    sem_t done;
    sem_init(&done, 0, 0);
    request.done = &done;
    send_request(session, request);
    while (sem_wait(&done) != 0)
        continue;
    sem_destroy(&done);
}

static bool start(struct session *session, const struct session_options *options,
                  struct error *error)
{
    struct parts *parts = &session->parts;
    if (!parts_init(parts, options, error) ||
        !schedule_init(&session->schedule, parts, session->wake_fd, error))
        return false;
    guard_settle(parts->guard);
    open_calls_find_earlier(parts->open_calls);
    image_cache_trim(parts->target->images);
    journal_report(
        &parts->target->journal,
        (struct report){.kind = REPORT_CHANGED, .snapshot = collect(&parts->collector, NULL)});
    int code = pthread_create(&session->thread, NULL, run, session);
    session->running = code == 0;
    return session->running || error_system(error, code, "cannot start a thread");
}

struct session *session_create(const struct session_options *options, struct error *error)
{
    struct session *session = xcalloc(1, sizeof *session);
    pthread_mutex_init(&session->lock, NULL);
    session->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (start(session, options, error))
        return session;
    session_destroy(session);
    return NULL;
}

const struct snapshot *session_stop(struct session *session)
{
    if (session->running) {
        send_request(session, (struct request){.kind = REQUEST_STOP});
        pthread_join(session->thread, NULL);
        session->running = false;
    }
    return session->last ? snapshot_retain(session->last) : NULL;
}

const char *session_unmatched(const struct session *session)
{
    const char *probe = requests_unmatched(session->parts.probes);
    return probe ? probe : monitors_unmatched(session->parts.monitors);
}

void session_destroy(struct session *session)
{
    if (!session)
        return;
    snapshot_release(session_stop(session));
    snapshot_release(session->last);
    schedule_finish(&session->schedule);
    parts_finish(&session->parts);
    vec_each(request, &session->requests)
        request_finish(request);
    vec_finish(&session->requests);
    vec_each(request, &session->waiting)
        request_finish(request);
    vec_finish(&session->waiting);
    close(session->wake_fd);
    pthread_mutex_destroy(&session->lock);
    free(session);
}

int session_fd(const struct session *session)
{
    return session->parts.target->journal.event_fd;
}

bool session_next_report(struct session *session, struct report *report)
{
    return journal_next_report(&session->parts.target->journal, report);
}

void session_request_snapshot(struct session *session, int tag)
{
    send_request(session, (struct request){.kind = REQUEST_SNAPSHOT,
                                           .number = tag,
                                           .asked_ns = clock_monotonic_ns()});
}

void session_catch_up(struct session *session, pid_t pid, int tag)
{
    send_request(session, (struct request){.kind = REQUEST_CATCH_UP, .number = tag, .pid = pid});
}

void session_note_missed_calls(struct session *session)
{
    send_request(session, (struct request){.kind = REQUEST_NOTE_MISSED_CALLS});
}

void session_add(struct session *session, const struct selection *selection)
{
    send_request(session,
                 (struct request){.kind = REQUEST_ADD, .selection = selection_copy(selection)});
}

void session_add_callees(struct session *session, const struct callee_choice *choice)
{
    arena_retain(choice->arena);
    send_request(session, (struct request){.kind = REQUEST_ADD_CALLEES, .callees = choice});
}

void session_list_parameters(struct session *session, uint32_t row_id, const char *path)
{
    send_request(session, (struct request){.kind = REQUEST_LIST_PARAMETERS,
                                           .edit = {.row_id = row_id, .text = xstrdup(path)}});
}

void session_edit(struct session *session, const struct row_edit *edit)
{
    struct request request = {.kind = REQUEST_EDIT, .edit = *edit};
    request.edit.text = xstrdup(edit->text);
    send_request(session, request);
}

struct edited_rows session_edited_rows(struct session *session)
{
    struct edited_rows edited = {0};
    send_and_wait(session, (struct request){.kind = REQUEST_EDITED_ROWS, .edited = &edited});
    return edited;
}

bool session_add_method_callees(struct session *session, uint32_t row_id)
{
    if (monitor_owns_row(row_id))
        send_request(session,
                     (struct request){.kind = REQUEST_ADD_METHOD_CALLEES, .number = (int)row_id});
    return monitor_owns_row(row_id);
}

void session_allow_agent(struct session *session)
{
    send_request(session, (struct request){.kind = REQUEST_ALLOW_AGENT});
}

void session_remove(struct session *session, uint32_t row_id)
{
    send_request(session, (struct request){.kind = REQUEST_REMOVE, .number = (int)row_id});
}

void session_reset_recent(struct session *session)
{
    send_request(session, (struct request){.kind = REQUEST_RESET_RECENT});
}

void session_adopt(struct session *session, pid_t pid)
{
    send_request(session, (struct request){.kind = REQUEST_ADOPT, .number = pid});
}

void session_prepare_to_suspend(struct session *session)
{
    send_and_wait(session, (struct request){.kind = REQUEST_REST});
}

void session_set_logging(struct session *session, bool on)
{
    const struct parts *parts = &session->parts;
    SHARED_STORE(parts->maps->control->logging, on && parts->options.log);
}

void session_count_lost_log_rows(struct session *session, int64_t count)
{
    SHARED_ADD(session->parts.maps->control->lost[PD_LOST_LOG_RECORDS], (uint64_t)count);
}
