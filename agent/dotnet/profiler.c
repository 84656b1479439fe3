/*
 * The agent as .NET sees it: a profiler. The runtime loads this library, asks DllGetClassObject for
 * a factory and the factory for the profiler, and from then on calls the profiler's methods.
 */
#include "agent/dotnet/bodies.h"
#include "agent/dotnet/modules.h"
#include "agent/dotnet/stubs.h"
#include "agent/pools.h"
#include "agent/server.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

enum {
    EVENT_MASK = 0x40004, /* COR_PRF_ENABLE_REJIT and COR_PRF_MONITOR_MODULE_LOADS */
    OPEN_FOR_WRITING = 1,
    SHUTDOWN_WAIT_S = 2,
};

/* The places of methods in ICorProfilerCallback4. */
enum {
    ON_SHUTDOWN = 4,
    ON_MODULE_LOAD_FINISHED = 14,
    ON_MODULE_UNLOAD_STARTED = 15,
    ON_INITIALIZE_FOR_ATTACH = 80,
    ON_GET_REJIT_PARAMETERS = 84,
    ON_REJIT_ERROR = 86,
    CALLBACK_COUNT = 89,
};

static const struct guid callback_ids[] = {
    {0x8a8cc829, 0xccf2, 0x49fe, {0xbb, 0xae, 0x0f, 0x02, 0x22, 0x28, 0x07, 0x1a}},
    {0x4fd2ed52, 0x7731, 0x4b8d, {0x94, 0x69, 0x03, 0xd2, 0xcc, 0x30, 0x86, 0xc5}},
    {0x7b63b2e3, 0x107d, 0x4d48, {0xb2, 0xf6, 0xf6, 0x1e, 0x22, 0x94, 0x70, 0xd2}},
};
static const struct guid info_10_id = {
    0x2f1b5152, 0xc869, 0x40c9, {0xaa, 0x5f, 0x3a, 0xbe, 0x02, 0x6b, 0xd7, 0x20}};
static const struct guid emit_id = {
    0xba3fee4c, 0xecb9, 0x4e41, {0x83, 0xb7, 0x18, 0x3f, 0xa4, 0x1c, 0xd8, 0x59}};

static struct {
    struct com_object *info;
    void *shared;
    pthread_mutex_t busy; /* while the agent's thread is in the runtime; and for ever at its exit */
    com_method callbacks[CALLBACK_COUNT];
    struct com_object object;
} profiler = {.busy = PTHREAD_MUTEX_INITIALIZER};

static struct agent_reply define(uint32_t kind, const struct dotnet_definition *definition,
                                 size_t size)
{
    struct agent_reply reply = {.status = E_INVALIDARG};
    struct com_object *emit = NULL;
    if (size < sizeof *definition || definition->signature_bytes > size - sizeof *definition ||
        (reply.status = COM_CALL(profiler.info, INFO_GET_MODULE_METADATA, definition->module,
                                 OPEN_FOR_WRITING, &emit_id, &emit)) < 0)
        return reply;
    const char *signature = (const char *)(definition + 1);
    uint32_t bytes = definition->signature_bytes;
    const char *name = signature + bytes + bytes % 2;
    if (kind == DOTNET_DEFINE_SIGNATURE)
        reply.status = COM_CALL(emit, EMIT_GET_TOKEN_FROM_SIG, signature, bytes, &reply.value);
    else if (kind == DOTNET_DEFINE_TYPE_REF)
        reply.status =
            COM_CALL(emit, EMIT_DEFINE_TYPE_REF_BY_NAME, definition->parent, name, &reply.value);
    else
        reply.status = COM_CALL(emit, EMIT_DEFINE_MEMBER_REF, definition->parent, name, signature,
                                bytes, &reply.value);
    COM_CALL(emit, COM_RELEASE);
    if (kind == DOTNET_DEFINE_MEMBER_REF)
        COM_CALL(profiler.info, INFO_APPLY_METADATA, definition->module);
    return reply;
}

static struct agent_reply serve(uint32_t kind, const void *payload, size_t size)
{
    struct agent_reply reply = {0};
    pthread_mutex_lock(&profiler.busy);
    if (kind >= DOTNET_DEFINE_SIGNATURE && kind <= DOTNET_DEFINE_MEMBER_REF)
        reply = define(kind, payload, size);
    else if (kind == DOTNET_SET_BODY)
        reply.status = bodies_set(profiler.info, payload, size);
    else if (kind == DOTNET_APPLY)
        reply.status = bodies_apply(profiler.info, &reply.value);
    else if (kind == DOTNET_RELEASE_LOADS)
        modules_release(*(const uint32_t *)payload);
    else
        reply.status = E_INVALIDARG;
    pthread_mutex_unlock(&profiler.busy);
    return reply;
}

static void begin_session(struct agent_greeting *greeting)
{
    pthread_mutex_lock(&profiler.busy);
    COM_CALL(profiler.info, INFO_INITIALIZE_CURRENT_THREAD);
    stubs_list(greeting->stubs);
    modules_begin(profiler.info, profiler.shared);
    pthread_mutex_unlock(&profiler.busy);
}

static void end_session(void)
{
    modules_end();
    pthread_mutex_lock(&profiler.busy);
    bodies_revert(profiler.info);
    pthread_mutex_unlock(&profiler.busy);
}

/* perfdash's data is one byte: whether the process is just starting. */
static hresult on_attach(struct com_object *self, struct com_object *runtime, const uint8_t *data,
                         uint32_t size)
{
    static const struct agent_runtime dotnet = {sizeof(struct dotnet_shared), begin_session, serve,
                                                end_session};
    (void)self;
    if (size && *data)
        modules_expect_perfdash();
    hresult status = COM_CALL(runtime, COM_QUERY_INTERFACE, &info_10_id, &profiler.info);
    if (status >= 0)
        status = stubs_init(profiler.info);
    if (status >= 0)
        status = COM_CALL(profiler.info, INFO_SET_EVENT_MASK, EVENT_MASK);
    return status < 0 || server_start(&dotnet, &profiler.shared) ? status : E_OUTOFMEMORY;
}

static hresult on_shutdown(void)
{
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += SHUTDOWN_WAIT_S;
    pthread_mutex_timedlock(&profiler.busy, &limit);
    return 0;
}

static hresult on_module_loaded(struct com_object *self, uint64_t module, hresult status)
{
    (void)self;
    int saved_errno = errno;
    if (status >= 0)
        modules_on_load(profiler.info, module);
    errno = saved_errno;
    return 0;
}

static hresult on_module_unloading(void)
{
    modules_on_unload();
    return 0;
}

static hresult on_body_wanted(struct com_object *self, uint64_t module, uint32_t method,
                              struct com_object *control)
{
    (void)self;
    return bodies_supply(module, method, control, module_is_lasting(profiler.info, module));
}

static hresult on_rejit_error(struct com_object *self, uint64_t module, uint32_t method,
                              uint64_t function, hresult status)
{
    (void)self, (void)function;
    struct dotnet_shared *shared = profiler.shared;
    struct dotnet_error *error = &shared->errors[pool_take(&shared->error_count, DOTNET_ERRORS)];
    error->method = method;
    error->status = (uint32_t)status;
    RECORDED_STORE(error->module, module);
    return 0;
}

static hresult do_nothing(void)
{
    return 0;
}

/* The objects are static, so their counts of references never run out. */
static uint32_t count_reference(void)
{
    return 1;
}

static hresult query_profiler(struct com_object *self, const struct guid *id, void **object)
{
    (void)self;
    *object = NULL;
    for (size_t i = 0; i < sizeof callback_ids / sizeof *callback_ids; i++)
        if (memcmp(id, &callback_ids[i], sizeof *id) == 0)
            *object = &profiler.object;
    return *object ? 0 : E_NOINTERFACE;
}

static hresult create_profiler(struct com_object *self, void *outer, const struct guid *id,
                               void **object)
{
    (void)outer;
    com_method *callbacks = profiler.callbacks;
    for (size_t i = 0; i < CALLBACK_COUNT; i++)
        callbacks[i] = i <= COM_RELEASE ? (com_method)count_reference : (com_method)do_nothing;
    callbacks[COM_QUERY_INTERFACE] = (com_method)query_profiler;
    callbacks[ON_SHUTDOWN] = (com_method)on_shutdown;
    callbacks[ON_MODULE_LOAD_FINISHED] = (com_method)on_module_loaded;
    callbacks[ON_MODULE_UNLOAD_STARTED] = (com_method)on_module_unloading;
    callbacks[ON_INITIALIZE_FOR_ATTACH] = (com_method)on_attach;
    callbacks[ON_GET_REJIT_PARAMETERS] = (com_method)on_body_wanted;
    callbacks[ON_REJIT_ERROR] = (com_method)on_rejit_error;
    profiler.object.methods = callbacks;
    return query_profiler(self, id, object);
}

static hresult query_factory(struct com_object *self, const struct guid *id, void **object)
{
    (void)id;
    *object = self;
    return 0;
}

/* The runtime looks for it by this name. */
__attribute__((visibility("default"))) hresult
get_factory(const struct guid *class, const struct guid *id,
            const void **object) __asm__("DllGetClassObject");

hresult get_factory(const struct guid *class, const struct guid *id, const void **object)
{
    static const com_method methods[] = {(com_method)query_factory, (com_method)count_reference,
                                         (com_method)count_reference, (com_method)create_profiler,
                                         (com_method)do_nothing};
    static const struct com_object factory = {methods};
    (void)id;
    *object = &factory;
    return !profiler.info && memcmp(class, DOTNET_AGENT_CLSID, sizeof *class) == 0 ? 0 : E_FAIL;
}
