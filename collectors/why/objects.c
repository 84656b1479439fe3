#include "collectors/why/objects.h"

#include "base/memory.h"
#include "collectors/symbols/names.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <string.h>

enum {
    /* A variable up to this size is taken to be the lock itself, wherever in it the futex lies. */
    LOCK_BYTES = 64
};

const char *syscall_name(int number)
{
    static const char *const names[] = {
#include "collectors/syscall_names.h"
    };
    if (number == PD_NO_SYSCALL)
        return "page fault";
    return (size_t)number < COUNT_OF(names) ? names[number] : NULL;
}

static char *path_of(const struct pd_object *object, size_t size)
{
    char *path = xcalloc(size + sizeof ".../", 1);
    char *end = stpcpy(path, object->kind == PD_OBJECT_CUT_FILE ? "..." : size ? "" : "/");
    while (size > 0) {
        const char *before = memrchr(object->names, '\0', size - 1);
        size_t start = before ? (size_t)(before + 1 - object->names) : 0;
        *end++ = '/';
        end = mempcpy(end, object->names + start, size - 1 - start);
        size = start;
    }
    return path;
}

static char *socket_name(const struct pd_object *object, size_t size)
{
    const char *names = object->names;
    char host[INET6_ADDRSTRLEN];
    if (object->family == AF_UNIX && size)
        return *names ? xprintf("%.*s", (int)size, names)
                      : xprintf("@%.*s", (int)size - 1, names + 1);
    if (!inet_ntop(object->family, object->peer_address, host, sizeof host))
        return xprintf("socket:[%llu]", object->inode);
    if (!object->peer_port)
        return xprintf("port %u", object->own_port);
    return xprintf(object->family == AF_INET ? "%s:%u" : "[%s]:%u", host, ntohs(object->peer_port));
}

char *object_name(const struct pd_object *object)
{
    size_t size = MIN(object->name_bytes, sizeof object->names);
    switch (object->kind) {
    case PD_OBJECT_FILE:
    case PD_OBJECT_CUT_FILE:
        return path_of(object, size);
    case PD_OBJECT_TEXT:
        return xprintf("%.*s", (int)size, object->names);
    case PD_OBJECT_PIPE:
        return xprintf("pipe:[%llu]", object->inode);
    case PD_OBJECT_SOCKET:
        return socket_name(object, size);
    default:
        return NULL;
    }
}

bool object_is_on_network(const struct pd_object *object)
{
    return object->kind == PD_OBJECT_SOCKET &&
           (object->family == AF_INET || object->family == AF_INET6);
}

bool object_is_local_socket(const struct pd_object *object)
{
    struct in6_addr peer;
    memcpy(&peer, object->peer_address, sizeof peer);
    if (!object_is_on_network(object))
        return false;
    if (object->family == AF_INET)
        return peer.s6_addr[0] == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&peer) ||
           (IN6_IS_ADDR_V4MAPPED(&peer) && peer.s6_addr[12] == IN_LOOPBACKNET);
}

char *lock_name(const struct space *space, uint64_t address)
{
    for (size_t i = 0; space && i < space->module_count; i++) {
        const struct module *module = &space->modules[i];
        struct variable variable;
        if (!image_variable_at(module->image, address - module->bias, &variable))
            continue;
        char *name = name_for_display(variable.name);
        uint64_t offset = address - module->bias - variable.address;
        if (variable.size <= LOCK_BYTES || !offset)
            return name;
        char *inside = xprintf("%s+0x%" PRIx64, name, offset);
        free(name);
        return inside;
    }
    return xprintf("0x%" PRIx64, address);
}
