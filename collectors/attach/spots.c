#include "collectors/attach/spots.h"

#include "collectors/engine.h"

#include <bpf/bpf.h>
#include <string.h>

void spots_drop_planners(struct spots *spots)
{
    vec_each(file, &spots->files) {
        planner_destroy((*file)->planner);
        (*file)->planner = NULL;
    }
}

void spots_finish(struct spots *spots)
{
    spots_drop_planners(spots);
    vec_each(file, &spots->files) {
        vec_finish(&(*file)->wanted);
        free(*file);
    }
    vec_finish(&spots->files);
    vec_finish(&spots->all);
    table_finish_freeing(&spots->by_address);
    table_finish(&spots->bodies);
}

static struct spot_file *spots_file(struct spots *spots, struct image *image)
{
    vec_each(file, &spots->files)
        if ((*file)->image == image)
            return *file;
    struct spot_file *file = xcalloc(1, sizeof *file);
    file->image = image;
    vec_push(&spots->files, file);
    return file;
}

struct planner *spots_planner(struct spots *spots, struct image *image)
{
    struct spot_file *file = spots_file(spots, image);
    if (!file->planner)
        file->planner = planner_create(image);
    if (spots->shadow_stacks)
        planner_avoid_calls(file->planner);
    return file->planner;
}

uint32_t spots_known_body(const struct spots *spots, const struct image *image, uint64_t address)
{
    return (uint32_t)(uintptr_t)table_get(&spots->bodies, hash_number((uintptr_t)image, address));
}

uint32_t spots_body(struct spots *spots, const struct image *image, uint64_t address)
{
    uintptr_t number = spots_known_body(spots, image, address);
    if (!number) {
        number = spots->bodies.count + 1;
        table_put(&spots->bodies, hash_number((uintptr_t)image, address), (void *)number);
    }
    return (uint32_t)number;
}

bool spots_add_jump(struct engine *engine, uint32_t from_body, uint32_t to_body)
{
    uint64_t key = pd_jump_key(from_body, to_body);
    uint32_t yes = 1;
    return bpf_map_update_elem(engine->program->jumps_fd, &key, &yes, BPF_ANY) == 0;
}

bool spots_can_jump(const struct engine *engine, uint32_t from_body, uint32_t to_body)
{
    uint64_t key = pd_jump_key(from_body, to_body);
    uint32_t yes = 0;
    return bpf_map_lookup_elem(engine->program->jumps_fd, &key, &yes) == 0;
}

struct spot *spot_get(struct engine *engine, struct image *image, uint64_t address, bool on_return,
                      bool emulated)
{
    uint64_t key = hash_number(hash_number((uintptr_t)image, address), on_return);
    struct spot *spot = table_get(&engine->spots.by_address, key);
    if (spot)
        return spot;
    uint64_t offset = 0;
    uint32_t id =
        image_file_offset(image, address, &offset) ? mapped_add(&engine->program->sites) : 0;
    if (!id)
        return NULL;
    spot = xcalloc(1, sizeof *spot);
    *spot = (struct spot){
        .file = spots_file(&engine->spots, image),
        .address = address,
        .id = id,
        .kernel = mapped_at(&engine->program->sites, id),
        .on_return = on_return,
        .emulated = emulated,
    };
    spot->kernel->cost_ns = costs_hit_ns(&engine->costs, emulated, on_return);
    table_put(&engine->spots.by_address, key, spot);
    vec_push(&engine->spots.all, spot);
    return spot;
}

struct pd_action *spot_add_action(struct engine *engine, struct spot *spot,
                                  const struct pd_action *action)
{
    struct mapped_array *actions = &engine->program->actions;
    struct pd_action wanted = *action;
    __u32 *place = &spot->kernel->first_action;
    size_t count = 0;
    for (__u32 index = *place; index; count++) {
        struct pd_action *present = mapped_at(actions, index);
        wanted.next = index = present->next;
        if (memcmp(present, &wanted, sizeof wanted) == 0)
            return present;
        if (present->kind <= action->kind)
            place = &present->next;
    }
    uint32_t index = count < PD_MAX_ACTIONS ? mapped_add(actions) : 0;
    if (!index)
        return NULL;
    /* The kernel may be walking the list, so the action is whole before it is linked in. */
    struct pd_action *added = mapped_at(actions, index);
    *added = *action;
    added->next = *place;
    SHARED_STORE(*place, index);
    bool opens = action->kind == PD_ACTION_ENTRY || action->kind == PD_ACTION_EVENT;
    spot->opens |= opens;
    spot->closes |= !opens;
    return added;
}

bool spot_serve(struct engine *engine, struct spot *spot, const struct pd_action *action,
                struct probed *probed, enum use_kind kind)
{
    struct pd_action *added = spot_add_action(engine, spot, action);
    if (!added)
        return false;
    vec_each(use, &probed->uses)
        if (use->action == added)
            return true;
    vec_push(&probed->uses, (struct use){spot, added, kind});
    return true;
}

/* In a process that is being probed, no call may start before its exits are in place. */
static int placing_rank(const struct spot *spot)
{
    return spot->opens + (spot->opens && !spot->closes);
}

static bool file_opens_calls(const struct spot_file *file)
{
    return file->wanted.count && file->wanted.items[file->wanted.count - 1]->opens;
}

static int compare_files(const void *a, const void *b)
{
    return file_opens_calls(*(struct spot_file *const *)a) -
           file_opens_calls(*(struct spot_file *const *)b);
}

void spots_refresh(struct engine *engine)
{
    struct spots *spots = &engine->spots;
    vec_each(spot, &spots->all)
        (*spot)->users = (*spot)->steady_users = 0;
    vec_each(probed, &engine->probed.all) {
        vec_each(use, &(*probed)->uses) {
            bool is_wanted = probed_wants(*probed, use);
            use->spot->users += is_wanted;
            use->spot->steady_users += is_wanted && (*probed)->state == ROW_LIVE;
        }
    }
    vec_each(spot, &spots->all)
        if ((*spot)->kernel->is_held_back != !(*spot)->steady_users)
            (*spot)->kernel->is_held_back = !(*spot)->steady_users;
    vec_each(file, &spots->files)
        (*file)->wanted.count = 0;
    spots->wanted_count = 0;
    for (int rank = 0; rank <= 2; rank++) {
        vec_each(each, &spots->all) {
            struct spot *spot = *each;
            if (spot->users && !spot->refused && placing_rank(spot) == rank) {
                vec_push(&spot->file->wanted, spot);
                spots->wanted_count++;
            }
        }
    }
    vec_sort(&spots->files, compare_files);
}
