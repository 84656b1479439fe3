#include "collectors/runtimes/dotnet/ipc.h"

#include "base/clock.h"
#include "collectors/runtimes/dotnet/utf16.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAGIC "DOTNET_IPC_V1"
#define UNKNOWN_COMMAND 0x80131385U
#define VERSION_TIMEOUT_NS (3 * NS_PER_S)

enum {
    OLDEST_VERSION = 8,
    REPLY_SET = 0xff,
    REPLY_OK = 0,
};

void ipc_put_bytes(struct ipc_payload *payload, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        vec_push(payload, ((const uint8_t *)bytes)[i]);
}

void ipc_put_u32(struct ipc_payload *payload, uint32_t number)
{
    ipc_put_bytes(payload, &number, sizeof number);
}

void ipc_put_u64(struct ipc_payload *payload, uint64_t number)
{
    ipc_put_bytes(payload, &number, sizeof number);
}

void ipc_put_string(struct ipc_payload *payload, const char *text)
{
    uint16_t *units = xcalloc(text ? strlen(text) + 1 : 1, sizeof *units);
    size_t count = text ? utf16_from_utf8(text, units) + 1 : 0;
    ipc_put_u32(payload, (uint32_t)count);
    ipc_put_bytes(payload, units, count * sizeof *units);
    free(units);
}

bool ipc_check_size(const struct ipc_payload *payload, struct error *error)
{
    return !payload || payload->count <= UINT16_MAX - sizeof(struct ipc_header) ||
           error_fail(error, "the request is over the 64 KiB that .NET accepts");
}

static struct ipc_header header_for(enum ipc_command command, size_t payload_size)
{
    return (struct ipc_header){
        .magic = MAGIC,
        .size = (uint16_t)(sizeof(struct ipc_header) + payload_size),
        .set = (uint8_t)(command >> 8),
        .id = (uint8_t)command,
    };
}

/* In one piece, since the runtime serves nobody else while it waits for the rest of a message. */
bool ipc_send(int fd, enum ipc_command command, const struct ipc_payload *payload,
              struct error *error)
{
    size_t size = payload ? payload->count : 0;
    struct ipc_header header = header_for(command, size);
    if (!ipc_check_size(payload, error))
        return false;
    struct iovec parts[] = {{&header, sizeof header}, {size ? payload->items : NULL, size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    return sendmsg(fd, &message, MSG_NOSIGNAL) == header.size ||
           error_system(error, errno, "cannot write to the .NET diagnostics socket");
}

static bool receive_all(int fd, void *buffer, size_t size, int64_t until_ns, struct error *error)
{
    for (size_t done = 0; done < size;) {
        int64_t left_ms = (until_ns - clock_monotonic_ns()) / NS_PER_MS;
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)MAX(left_ms, 0)) == 0) {
            error_fail(error, "the .NET runtime does not answer. If the process is stopped or "
                              "frozen, let it continue");
            if (error)
                error->code = ETIMEDOUT;
            return false;
        }
        ssize_t got = recv(fd, (char *)buffer + done, size - done, MSG_DONTWAIT);
        if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN))
            return error_fail(error, "the .NET runtime closed its diagnostics socket");
        done += (size_t)MAX(got, 0);
    }
    return true;
}

bool ipc_receive(int fd, int64_t timeout_ns, struct ipc_reply *reply, struct error *error)
{
    int64_t until_ns = clock_monotonic_ns() + timeout_ns;
    struct ipc_header header = {0};
    reply->hresult = 0;
    reply->size = 0;
    if (!receive_all(fd, &header, sizeof header, until_ns, error))
        return false;
    if (memcmp(header.magic, MAGIC, sizeof MAGIC) != 0 || header.size < sizeof header ||
        header.set != REPLY_SET)
        return error_fail(error, "the answer on the .NET diagnostics socket is not .NET's");
    if (!receive_all(fd, reply->payload, header.size - sizeof header, until_ns, error))
        return false;
    reply->size = header.size - sizeof header;
    if (header.id == REPLY_OK)
        return true;
    reply->hresult = (uint32_t)bytes_number((struct bytes){reply->payload, reply->size}, 0, 4);
    return error_fail(error, "the .NET runtime refused, with error 0x%08X", reply->hresult);
}

bool ipc_request(const struct endpoint *endpoint, enum ipc_command command,
                 const struct ipc_payload *payload, int64_t timeout_ns, struct ipc_reply *reply,
                 struct error *error)
{
    reply->hresult = 0;
    reply->size = 0;
    int fd = endpoint_connect(endpoint);
    if (fd < 0)
        return error_system(error, errno, "cannot connect to the .NET diagnostics socket");
    bool ok = ipc_send(fd, command, payload, error) && ipc_receive(fd, timeout_ns, reply, error);
    close(fd);
    return ok;
}

/* A pid and a GUID, and then the command line, the system, the architecture, the entry assembly and
 * the version. */
static int version_in(const struct ipc_reply *reply)
{
    struct bytes rest = bytes_from((struct bytes){reply->payload, reply->size}, 8 + 16);
    for (int skipped = 0; skipped < 4; skipped++)
        rest = bytes_from(rest, 4 + 2 * bytes_number(rest, 0, 4));
    char text[8];
    utf16_to_utf8(bytes_from(rest, 4), text, sizeof text, NULL);
    return (int)strtol(text, NULL, 10);
}

static bool ask_version(const struct endpoint *endpoint, int *version, struct error *error)
{
    struct ipc_reply reply;
    struct error failure = {0};
    bool ok = ipc_request(endpoint, IPC_PROCESS_INFO_2, NULL, VERSION_TIMEOUT_NS, &reply, &failure);
    if (failure.code == ETIMEDOUT) {
        if (error)
            *error = failure;
        return error_prefix(error, "process %d", endpoint->pid);
    }
    /* The reply has no room for a very long command line. What the oldest takes, all do. */
    *version = ok ? version_in(&reply) : OLDEST_VERSION;
    if (*version >= OLDEST_VERSION && reply.hresult != UNKNOWN_COMMAND)
        return true;
    return error_fail(error,
                      "process %d runs .NET %d%s, which is too old. Run it on .NET %d or later: "
                      "with DOTNET_ROLL_FORWARD=LatestMajor it needs no rebuild",
                      endpoint->pid, ok ? *version : 5, ok ? "" : " or earlier", OLDEST_VERSION);
}

bool ipc_open(struct endpoint *endpoint, pid_t pid, int *version, struct error *error)
{
    if (endpoint_open(endpoint, pid, error) && ask_version(endpoint, version, error))
        return true;
    endpoint_close(endpoint);
    return false;
}
