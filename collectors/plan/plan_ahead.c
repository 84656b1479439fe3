#include "collectors/plan/plan_ahead.h"

#include "base/table.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/resource.h>

enum {
    LEAST_REQUESTS = 2000,
    MAX_HELPERS = 3,
    HELPER_NICENESS = 5, /* the target comes first */
    BATCH_REQUESTS = 128,
};

struct slot {
    struct plan plan;
    atomic_bool is_ready;
};

struct helper {
    struct plan_ahead *ahead;
    struct image *image;
    pthread_t thread;
};

struct plan_ahead {
    struct image *image;
    bool avoids_calls;
    struct plan_requests requests;
    struct slot *slots;      /* one for each request */
    struct table by_address; /* to the request */
    atomic_size_t next;      /* the first request that no thread has taken on */
    struct helper helpers[MAX_HELPERS];
    size_t helper_count;
};

/* False if there was none left. */
static bool plan_next_batch(struct plan_ahead *ahead, struct planner *planner)
{
    size_t first = atomic_fetch_add(&ahead->next, BATCH_REQUESTS);
    for (size_t i = first; i < MIN(first + BATCH_REQUESTS, ahead->requests.count); i++) {
        plan_function(planner, &ahead->requests.items[i], &ahead->slots[i].plan);
        ahead->slots[i].is_ready = true;
    }
    return first < ahead->requests.count;
}

static void *help(void *context)
{
    struct helper *helper = context;
    pthread_setname_np(pthread_self(), "planner");
    setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), HELPER_NICENESS));
    struct planner *planner = planner_create(helper->image);
    if (helper->ahead->avoids_calls)
        planner_avoid_calls(planner);
    while (plan_next_batch(helper->ahead, planner))
        image_trim(helper->image);
    planner_destroy(planner);
    image_destroy(helper->image);
    return NULL;
}

static bool add_helper(struct plan_ahead *ahead)
{
    struct helper *helper = &ahead->helpers[ahead->helper_count];
    *helper = (struct helper){ahead, .image = image_open_twin(ahead->image)};
    if (!helper->image || pthread_create(&helper->thread, NULL, help, helper) != 0) {
        image_destroy(helper->image);
        return false;
    }
    ahead->helper_count++;
    return true;
}

struct plan_ahead *plan_ahead_create(struct image *image, struct plan_requests requests,
                                     bool avoids_calls)
{
    cpu_set_t cpus;
    if (requests.count < LEAST_REQUESTS || sched_getaffinity(0, sizeof cpus, &cpus) != 0 ||
        CPU_COUNT(&cpus) < 2) {
        vec_finish(&requests);
        return NULL;
    }
    struct plan_ahead *ahead = xcalloc(1, sizeof *ahead);
    *ahead = (struct plan_ahead){image, avoids_calls, requests,
                                 .slots = xcalloc(requests.count, sizeof *ahead->slots)};
    vec_each(request, &requests)
        table_put(&ahead->by_address, request->address, request);
    while (ahead->helper_count < MIN((size_t)CPU_COUNT(&cpus) - 1, MAX_HELPERS) &&
           add_helper(ahead))
        continue;
    return ahead;
}

void plan_ahead_destroy(struct plan_ahead *ahead)
{
    if (!ahead)
        return;
    ahead->next = ahead->requests.count;
    for (size_t i = 0; i < ahead->helper_count; i++)
        pthread_join(ahead->helpers[i].thread, NULL);
    for (size_t i = 0; i < ahead->requests.count; i++)
        plan_finish(&ahead->slots[i].plan);
    free(ahead->slots);
    table_finish(&ahead->by_address);
    vec_finish(&ahead->requests);
    free(ahead);
}

static bool are_alike(const struct plan_request *a, const struct plan_request *b)
{
    return a->returns == b->returns && a->plain == b->plain &&
           a->argument_count == b->argument_count && a->own_exits_only == b->own_exits_only &&
           a->needs_result == b->needs_result;
}

void plan_ahead_take(struct plan_ahead *ahead, struct image *image, struct planner *planner,
                     const struct plan_request *request, struct plan *plan)
{
    const struct plan_request *foreseen =
        ahead && ahead->image == image ? table_get(&ahead->by_address, request->address) : NULL;
    if (foreseen && are_alike(foreseen, request)) {
        struct slot *slot = &ahead->slots[foreseen - ahead->requests.items];
        while (!slot->is_ready && plan_next_batch(ahead, planner))
            continue;
        if (atomic_exchange(&slot->is_ready, false)) {
            table_remove(&ahead->by_address, request->address);
            *plan = slot->plan;
            slot->plan = (struct plan){0};
            return;
        }
    }
    plan_function(planner, request, plan);
}
