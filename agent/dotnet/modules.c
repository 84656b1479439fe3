#include "agent/dotnet/modules.h"

#include "agent/server.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    HOLD_STEP_MS = 5,
    EARLY_HOLD_MS = 2000,
};

static struct {
    pthread_mutex_t lock;
    struct dotnet_shared *shared; /* NULL between sessions */
    uint32_t count, released;
    bool is_behind; /* perfdash has let a wait run out */
    /* Before the first session of a process that is just starting, one thread may wait. */
    bool expects_perfdash;
    uint64_t early_module;
} modules = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool describe(struct com_object *info, uint64_t id, struct dotnet_module *module)
{
    *module = (struct dotnet_module){.id = id};
    uint32_t name_length = 0;
    uint64_t assembly = 0;
    return COM_CALL(info, INFO_GET_MODULE_INFO_2, id, &module->address, 0, &name_length, NULL,
                    &assembly, &module->flags) >= 0;
}

bool module_is_lasting(struct com_object *info, uint64_t id)
{
    struct dotnet_module module;
    return describe(info, id, &module) && !(module.flags & DOTNET_MODULE_COLLECTIBLE);
}

/* Collectible modules can come without end, so they get only half of the room. */
static struct dotnet_module *add(struct com_object *info, uint64_t id, bool holds)
{
    struct dotnet_module module;
    if (!describe(info, id, &module) || module.flags & DOTNET_MODULE_DYNAMIC)
        return NULL;
    bool is_collectible = module.flags & DOTNET_MODULE_COLLECTIBLE;
    if (modules.count >= (is_collectible ? DOTNET_MODULES / 2 : DOTNET_MODULES))
        return NULL;
    module.is_held = holds && !is_collectible;
    struct dotnet_module *added = &modules.shared->modules[modules.count];
    *added = module;
    RECORDED_STORE(modules.shared->module_count, ++modules.count);
    return added;
}

void modules_expect_perfdash(void)
{
    modules.expects_perfdash = true;
}

void modules_begin(struct com_object *info, struct dotnet_shared *shared)
{
    pthread_mutex_lock(&modules.lock);
    modules.shared = shared;
    modules.count = modules.released = 0;
    modules.is_behind = modules.expects_perfdash = false;
    if (modules.early_module)
        add(info, modules.early_module, true);
    modules.early_module = 0;
    struct com_object *list = NULL;
    if (COM_CALL(info, INFO_ENUM_MODULES, &list) >= 0) {
        uint32_t fetched = 0;
        for (uint64_t id = 0; COM_CALL(list, MODULES_NEXT, 1, &id, &fetched) == 0 && fetched;)
            add(info, id, false);
        COM_CALL(list, COM_RELEASE);
    }
    pthread_mutex_unlock(&modules.lock);
}

void modules_release(uint32_t count)
{
    pthread_mutex_lock(&modules.lock);
    RECORDED_STORE(modules.released, count);
    modules.is_behind &= count < modules.count;
    pthread_mutex_unlock(&modules.lock);
    syscall(SYS_futex, &modules.released, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

void modules_end(void)
{
    pthread_mutex_lock(&modules.lock);
    modules.shared = NULL;
    pthread_mutex_unlock(&modules.lock);
    modules_release(UINT32_MAX);
}

static bool wait_for_release(uint32_t count, uint32_t limit_ms)
{
    const struct timespec step = {.tv_nsec = HOLD_STEP_MS * 1000000L};
    for (uint32_t waited_ms = 0;; waited_ms += HOLD_STEP_MS) {
        uint32_t released = RECORDED_LOAD(modules.released);
        if (released >= count || waited_ms >= limit_ms)
            return released >= count;
        syscall(SYS_futex, &modules.released, FUTEX_WAIT_PRIVATE, released, &step);
    }
}

void modules_on_load(struct com_object *info, uint64_t id)
{
    pthread_mutex_lock(&modules.lock);
    uint32_t limit_ms = modules.shared && !modules.is_behind ? modules.shared->hold_ms : 0;
    const struct dotnet_module *module = modules.shared ? add(info, id, limit_ms > 0) : NULL;
    uint32_t count = module && module->is_held ? modules.count : 0;
    if (module)
        server_wake_perfdash();
    if (modules.expects_perfdash && module_is_lasting(info, id)) {
        modules.expects_perfdash = false;
        modules.early_module = id;
        limit_ms = EARLY_HOLD_MS;
        count = 1;
    }
    pthread_mutex_unlock(&modules.lock);
    if (!count || wait_for_release(count, limit_ms))
        return;
    pthread_mutex_lock(&modules.lock);
    if (modules.shared)
        RECORDED_STORE(modules.shared->modules[count - 1].is_held, false);
    modules.early_module = 0;
    modules.is_behind = modules.released < modules.count;
    pthread_mutex_unlock(&modules.lock);
}

/* A module is not unloaded before this returns, so none goes while they are being listed. */
void modules_on_unload(void)
{
    pthread_mutex_lock(&modules.lock);
    pthread_mutex_unlock(&modules.lock);
}
