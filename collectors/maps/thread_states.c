#include "collectors/maps/thread_states.h"

#include "bpf/probes.skel.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

static int compare_tids(const void *a, const void *b)
{
    return COMPARE(((const struct pd_thread_state *)a)->tid,
                   ((const struct pd_thread_state *)b)->tid);
}

void thread_states_read(const struct maps *maps, struct thread_states *states)
{
    states->count = 0;
    if (!maps_have_kernel(maps))
        return;
    int iterator = bpf_iter_create(bpf_link__fd(maps->skeleton->links.list_threads));
    if (iterator < 0)
        return;
    struct pd_thread_state batch[64];
    ssize_t size = 0;
    /* It pauses after a million tasks. */
    while ((size = read(iterator, batch, sizeof batch)) > 0 || (size < 0 && errno == EAGAIN))
        for (ssize_t i = 0; i < size / (ssize_t)sizeof *batch; i++)
            vec_push(states, batch[i]);
    close(iterator);
    vec_sort(states, compare_tids);
}

const struct pd_thread_state *thread_states_find(const struct thread_states *states, pid_t tid)
{
    const struct pd_thread_state wanted = {.tid = (uint32_t)tid};
    return states->count
               ? bsearch(&wanted, states->items, states->count, sizeof wanted, compare_tids)
               : NULL;
}

const struct pd_object *thread_descriptor(const struct maps *maps,
                                          const struct pd_thread_state *thread, int descriptor)
{
    struct pd_object *object = &maps->skeleton->bss->asked_object;
    object->kind = PD_OBJECT_NONE;
    const uint64_t arguments[] = {thread->task, (uint64_t)descriptor, thread->pid};
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof arguments);
    if (descriptor >= 0)
        bpf_prog_test_run_opts(bpf_program__fd(maps->skeleton->progs.describe_descriptor), &run);
    return object;
}
