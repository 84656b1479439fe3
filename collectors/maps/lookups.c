#include "collectors/maps/lookups.h"

#include <bpf/bpf.h>

bool maps_add_jump(struct maps *maps, uint32_t from_body, uint32_t to_body)
{
    uint64_t key = pd_jump_key(from_body, to_body);
    uint32_t yes = 1;
    return bpf_map_update_elem(maps->jumps_fd, &key, &yes, BPF_ANY) == 0;
}

bool maps_can_jump(const struct maps *maps, uint32_t from_body, uint32_t to_body)
{
    uint64_t key = pd_jump_key(from_body, to_body);
    uint32_t yes = 0;
    return bpf_map_lookup_elem(maps->jumps_fd, &key, &yes) == 0;
}

void maps_cover_caller(struct maps *maps, const struct pd_caller_key *key)
{
    uint32_t yes = 1;
    bpf_map_update_elem(maps->covered_fd, key, &yes, BPF_ANY);
}

static void uncover(void *maps, const void *key, const void *value)
{
    (void)value;
    bpf_map_delete_elem(((struct maps *)maps)->covered_fd, key);
}

void maps_uncover_all_callers(struct maps *maps)
{
    maps_each_entry(maps->covered_fd, sizeof(struct pd_caller_key), sizeof(uint32_t), uncover,
                    maps);
}

bool maps_take_caller(struct maps *maps, const struct pd_caller_key *key, struct pd_caller *caller)
{
    return bpf_map_lookup_and_delete_elem(maps->callers_fd, key, caller) == 0;
}

bool maps_read_birth(const struct maps *maps, uint32_t exec_id, struct pd_birth *birth)
{
    uint32_t index = pd_birth_index(exec_id);
    return bpf_map_lookup_elem(maps->births_fd, &index, birth) == 0 && birth->exec_id == exec_id;
}

bool maps_read_cut_call(const struct maps *maps, uint64_t key, struct pd_cut_call *call)
{
    return bpf_map_lookup_elem(maps->cut_calls_fd, &key, call) == 0;
}

bool maps_knows_fiber(const struct maps *maps, uint64_t stack_key)
{
    struct pd_handle top;
    return bpf_map_lookup_elem(maps->fiber_tops_fd, &stack_key, &top) == 0;
}

int64_t maps_last_active_ns(const struct maps *maps, pid_t tid)
{
    struct pd_activity activity = {0};
    bpf_map_lookup_elem(maps->activities_fd, &tid, &activity);
    return (int64_t)activity.active_ns;
}
