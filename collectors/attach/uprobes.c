#include "collectors/attach/uprobes.h"

#include <bpf/bpf.h>
#include <string.h>

void uprobes_drop_planners(struct uprobes *uprobes)
{
    vec_each(file, &uprobes->files) {
        planner_destroy((*file)->planner);
        (*file)->planner = NULL;
    }
}

void uprobes_finish(struct uprobes *uprobes)
{
    uprobes_drop_planners(uprobes);
    vec_each(file, &uprobes->files) {
        vec_finish(&(*file)->wanted);
        free(*file);
    }
    vec_finish(&uprobes->files);
    vec_finish(&uprobes->all);
    table_finish_freeing(&uprobes->by_address);
}

static struct uprobe_file *uprobes_file(struct uprobes *uprobes, struct image *image)
{
    vec_each(file, &uprobes->files)
        if ((*file)->image == image)
            return *file;
    struct uprobe_file *file = xcalloc(1, sizeof *file);
    file->image = image;
    vec_push(&uprobes->files, file);
    return file;
}

struct planner *uprobes_planner(struct uprobes *uprobes, struct image *image)
{
    struct uprobe_file *file = uprobes_file(uprobes, image);
    if (!file->planner)
        file->planner = planner_create(image);
    if (uprobes->shadow_stacks)
        planner_avoid_calls(file->planner);
    return file->planner;
}

struct uprobe *uprobe_get(struct uprobes *uprobes, struct image *image, uint64_t address,
                          bool on_return, bool emulated)
{
    uint64_t key = hash_number(hash_number((uintptr_t)image, address), on_return);
    struct uprobe *uprobe = table_get(&uprobes->by_address, key);
    if (uprobe)
        return uprobe;
    uint64_t offset = 0;
    uint32_t id =
        image_file_offset(image, address, &offset) ? mapped_add(&uprobes->maps->sites) : 0;
    if (!id)
        return NULL;
    uprobe = xcalloc(1, sizeof *uprobe);
    *uprobe = (struct uprobe){
        .file = uprobes_file(uprobes, image),
        .address = address,
        .id = id,
        .kernel = mapped_at(&uprobes->maps->sites, id),
        .on_return = on_return,
        .emulated = emulated,
    };
    uprobe->kernel->cost_ns = uprobe_hit_ns(uprobes, uprobe);
    table_put(&uprobes->by_address, key, uprobe);
    vec_push(&uprobes->all, uprobe);
    return uprobe;
}

/* In a small function, one site can both begin and end a call. */
uint32_t uprobe_hit_ns(const struct uprobes *uprobes, const struct uprobe *uprobe)
{
    return costs_hit_ns(uprobes->costs, uprobe->emulated, uprobe->on_return) +
           (uprobe->opens && uprobe->closes ? costs_action_ns(uprobes->costs) : 0);
}

/* Many inlined copies can meet at one site. They leave room for functions, and give up their times
 * before their counts. */
static size_t room_for(const struct pd_action *action)
{
    bool counts = action->kind == PD_ACTION_ENTRY || action->kind == PD_ACTION_EVENT;
    return PD_MAX_ACTIONS - (!action->copy ? 0 : counts ? 2 : PD_MAX_ACTIONS / 2);
}

/* Drops, then the ends of resumptions, and then their starts. */
static int order_of_step(const struct pd_action *action)
{
    int depth = MIN(action->key_field, INT8_MAX - 1);
    if (action->point > PD_COROUTINE_SUSPEND)
        return 0;
    return action->point == PD_COROUTINE_SUSPEND ? INT8_MAX - depth : INT8_MAX + 1 + depth;
}

/* By kind. Among those of one, an inlined copy begins after its caller and ends before it. */
static int order_of(const struct pd_action *action)
{
    int depth = action->point;
    if (action->kind == PD_ACTION_COROUTINE)
        return action->kind * (UINT8_MAX + 1) + order_of_step(action);
    return action->kind * (UINT8_MAX + 1) +
           (action->kind == PD_ACTION_ENTRY ? depth : UINT8_MAX - depth);
}

struct pd_action *uprobe_add_action(struct uprobes *uprobes, struct uprobe *uprobe,
                                    const struct pd_action *action)
{
    struct mapped_array *actions = &uprobes->maps->actions;
    struct pd_action wanted = *action;
    __u32 *place = &uprobe->kernel->first_action;
    size_t count = 0;
    for (__u32 index = *place; index; count++) {
        struct pd_action *present = mapped_at(actions, index);
        wanted.next = index = present->next;
        if (memcmp(present, &wanted, sizeof wanted) == 0)
            return present;
        if (order_of(present) <= order_of(action))
            place = &present->next;
    }
    uint32_t index = count < room_for(action) ? mapped_add(actions) : 0;
    if (!index)
        return NULL;
    /* The kernel may be walking the list, so the action is whole before it is linked in. */
    struct pd_action *added = mapped_at(actions, index);
    *added = *action;
    added->next = *place;
    SHARED_STORE(*place, index);
    bool opens = action->kind == PD_ACTION_ENTRY || action->kind == PD_ACTION_EVENT ||
                 (action->kind == PD_ACTION_COROUTINE && action->point <= PD_COROUTINE_RESUME);
    uprobe->opens |= opens;
    uprobe->closes |= !opens;
    uprobe->kernel->cost_ns = uprobe_hit_ns(uprobes, uprobe);
    return added;
}

bool uprobe_serve(struct uprobes *uprobes, struct uprobe *uprobe, const struct pd_action *action,
                  struct live_row *row, enum use_kind kind)
{
    struct pd_action *added = uprobe_add_action(uprobes, uprobe, action);
    if (!added)
        return false;
    vec_each(use, &row->uses)
        if (use->action == added)
            return true;
    vec_push(&row->uses, (struct use){uprobe, added, kind});
    return true;
}

/* In a process that is being probed, no call may start before its exits are in place. */
static int placing_rank(const struct uprobe *uprobe)
{
    return uprobe->opens + (uprobe->opens && !uprobe->closes);
}

static bool file_opens_calls(const struct uprobe_file *file)
{
    return file->wanted.count && file->wanted.items[file->wanted.count - 1]->opens;
}

static int compare_files(const void *a, const void *b)
{
    return file_opens_calls(*(struct uprobe_file *const *)a) -
           file_opens_calls(*(struct uprobe_file *const *)b);
}

bool row_wants(const struct live_row *row, const struct use *use)
{
    if (!row->placed || use->uprobe->file->dormant)
        return false;
    if (row->phase == TURN_COUNTING)
        return use->kind == USE_ENTRY;
    switch (use->kind) {
    case USE_OWN_EXIT:
        return row->timed && (row->exits != EXITS_CALLERS || row->next_exits == EXITS_CUT);
    case USE_FOREIGN_EXIT:
        return row->timed && row->exits == EXITS_PLANNED;
    case USE_LEAVE:
        return row->timed && row->exits != EXITS_CUT;
    case USE_CALLER_EXIT:
        return row->callers_wanted;
    case USE_JUMP:
        return row->timed && row->next_exits == EXITS_CUT;
    default:
        return true;
    }
}

void uprobes_refresh(struct uprobes *uprobes)
{
    vec_each(uprobe, &uprobes->all) {
        (*uprobe)->users = (*uprobe)->stands_alone;
        (*uprobe)->steady_users = 0;
    }
    vec_each(row, &uprobes->live_rows->all) {
        vec_each(use, &(*row)->uses) {
            bool is_wanted = row_wants(*row, use);
            use->uprobe->users += is_wanted;
            use->uprobe->steady_users += is_wanted && (*row)->state == ROW_LIVE;
        }
    }
    vec_each(uprobe, &uprobes->all)
        if ((*uprobe)->kernel->is_held_back != !(*uprobe)->steady_users)
            (*uprobe)->kernel->is_held_back = !(*uprobe)->steady_users;
    vec_each(file, &uprobes->files)
        (*file)->wanted.count = 0;
    uprobes->wanted_count = 0;
    for (int rank = 0; rank <= 2; rank++) {
        vec_each(each, &uprobes->all) {
            struct uprobe *uprobe = *each;
            if (uprobe->users && !uprobe->refused && placing_rank(uprobe) == rank) {
                vec_push(&uprobe->file->wanted, uprobe);
                uprobes->wanted_count++;
            }
        }
    }
    vec_sort(&uprobes->files, compare_files);
}
