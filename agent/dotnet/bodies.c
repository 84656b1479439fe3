#include "agent/dotnet/bodies.h"

#include "agent/dotnet/requests.h"
#include "agent/pools.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUCKETS = 4096,
    /* Inlining is blocked, and inliners are asked for too, or they would lose their own probes. */
    REJIT_FLAGS = 3,
    /* The program cannot compile while a request is served, so each is kept short. */
    METHODS_AT_A_TIME = 32,
};

struct method {
    struct method *next, *next_changed;
    uint64_t module;
    uint32_t token;
    bool is_changed;          /* since the last bodies_apply */
    struct dotnet_body *body; /* the whole request; NULL for its own */
};

struct batch {
    uint32_t count;
    uint64_t modules[METHODS_AT_A_TIME];
    uint32_t tokens[METHODS_AT_A_TIME];
};

/* The lock is never held during a request to the runtime, which may call back. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct method *buckets[BUCKETS];
static struct method *changed;
static bool has_bodies;

static struct method *method_of(uint64_t module, uint32_t token, bool adds)
{
    struct method **bucket = &buckets[pool_key(module, token) % BUCKETS];
    struct method *method = *bucket;
    while (method && (method->module != module || method->token != token))
        method = method->next;
    if (!method && adds && (method = malloc(sizeof *method))) {
        *method = (struct method){.next = *bucket, .module = module, .token = token};
        *bucket = method;
    }
    return method;
}

static bool is_original(struct com_object *info, const struct dotnet_body *request)
{
    const uint8_t *bytes = NULL;
    uint32_t size = 0;
    return COM_CALL(info, INFO_GET_IL_FUNCTION_BODY, request->module, request->method, &bytes,
                    &size) >= 0 &&
           size == request->original_bytes &&
           dotnet_body_hash(bytes, size) == request->original_hash;
}

hresult bodies_set(struct com_object *info, const void *payload, size_t size)
{
    const struct dotnet_body *request = payload;
    if (size < sizeof *request ||
        size - sizeof *request !=
            request->map_count * sizeof(struct dotnet_map_entry) + request->body_bytes)
        return E_INVALIDARG;
    if (request->body_bytes && !is_original(info, request))
        return DOTNET_BODY_DIFFERS;
    struct dotnet_body *body = request->body_bytes ? malloc(size) : NULL;
    if (body)
        memcpy(body, payload, size);
    else if (request->body_bytes)
        return E_OUTOFMEMORY;
    pthread_mutex_lock(&lock);
    struct method *method = method_of(request->module, request->method, true);
    free(method ? method->body : body);
    if (method) {
        method->body = body;
        has_bodies = true;
    }
    if (method && !method->is_changed) {
        method->is_changed = true;
        method->next_changed = changed;
        changed = method;
    }
    pthread_mutex_unlock(&lock);
    return method ? 0 : E_OUTOFMEMORY;
}

static void batch_add(struct batch *batch, const struct method *method)
{
    batch->modules[batch->count] = method->module;
    batch->tokens[batch->count++] = method->token;
}

static void take_changed(struct batch *batch)
{
    batch->count = 0;
    pthread_mutex_lock(&lock);
    for (; changed && batch->count < METHODS_AT_A_TIME; changed = changed->next_changed) {
        batch_add(batch, changed);
        changed->is_changed = false;
    }
    pthread_mutex_unlock(&lock);
}

hresult bodies_apply(struct com_object *info, uint32_t *count)
{
    struct batch batch;
    take_changed(&batch);
    *count = batch.count;
    return batch.count ? COM_CALL(info, INFO_REQUEST_REJIT_WITH_INLINERS, REJIT_FLAGS, batch.count,
                                  batch.modules, batch.tokens)
                       : 0;
}

static bool take_any(struct batch *batch, size_t *bucket)
{
    batch->count = 0;
    pthread_mutex_lock(&lock);
    has_bodies = false;
    changed = NULL;
    while (*bucket < BUCKETS && batch->count < METHODS_AT_A_TIME) {
        struct method *method = buckets[*bucket];
        if (!method) {
            ++*bucket;
            continue;
        }
        batch_add(batch, method);
        buckets[*bucket] = method->next;
        free(method->body);
        free(method);
    }
    pthread_mutex_unlock(&lock);
    return batch->count > 0;
}

void bodies_revert(struct com_object *info)
{
    struct batch batch;
    hresult statuses[METHODS_AT_A_TIME];
    for (size_t bucket = 0; take_any(&batch, &bucket);)
        COM_CALL(info, INFO_REQUEST_REVERT, batch.count, batch.modules, batch.tokens, statuses);
}

hresult bodies_supply(uint64_t module, uint32_t token, struct com_object *control, bool can_revert)
{
    pthread_mutex_lock(&lock);
    const struct method *method = method_of(module, token, can_revert && has_bodies);
    const struct dotnet_body *body = method ? method->body : NULL;
    hresult status = 0;
    if (body) {
        const struct dotnet_map_entry *map = (const void *)(body + 1);
        status = COM_CALL(control, CONTROL_SET_IL_MAP, body->map_count, map);
        if (status >= 0)
            status = COM_CALL(control, CONTROL_SET_IL_FUNCTION_BODY, body->body_bytes,
                              map + body->map_count);
    }
    pthread_mutex_unlock(&lock);
    return status;
}
