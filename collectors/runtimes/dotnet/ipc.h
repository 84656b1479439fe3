/*
 * The protocol of .NET's diagnostics socket. Each connection carries one command and its reply. A
 * message is a header and then a payload of little-endian numbers and counted UTF-16 strings.
 */
#pragma once

#include "base/bytes.h"
#include "base/vec.h"
#include "collectors/runtimes/dotnet/endpoint.h"

/* The command set is in the high byte. */
enum ipc_command {
    IPC_STOP_TRACING = 0x0201,
    IPC_COLLECT_TRACING_2 = 0x0203,
    IPC_COLLECT_TRACING_3 = 0x0204, /* from .NET 9 */
    IPC_ATTACH_PROFILER = 0x0301,
    IPC_RESUME_RUNTIME = 0x0401,
    IPC_PROCESS_INFO_2 = 0x0404,
};

struct ipc_header {
    char magic[14];
    uint16_t size; /* with the header */
    uint8_t set, id;
    uint16_t reserved;
};

struct ipc_payload VEC_OF(uint8_t);

void ipc_put_bytes(struct ipc_payload *payload, const void *bytes, size_t size);
void ipc_put_u32(struct ipc_payload *payload, uint32_t number);
void ipc_put_u64(struct ipc_payload *payload, uint64_t number);
/* `text` is UTF-8, or NULL for no string. */
void ipc_put_string(struct ipc_payload *payload, const char *text);

/* Fails if it is too large to be sent. */
bool ipc_check_size(const struct ipc_payload *payload, struct error *error);

struct ipc_reply {
    uint32_t hresult; /* why the runtime refused; 0 if it did not */
    size_t size;
    uint8_t payload[UINT16_MAX];
};

/* Sends a command on a new connection, and waits for its reply. False also if the runtime refuses.
 * The error's code is ETIMEDOUT if the process does not answer. `payload` may be NULL. */
bool ipc_request(const struct endpoint *endpoint, enum ipc_command command,
                 const struct ipc_payload *payload, int64_t timeout_ns, struct ipc_reply *reply,
                 struct error *error);
/* Its two halves, for a connection that goes on after the reply. Without an `error`, the first
 * makes only system calls. */
bool ipc_send(int fd, enum ipc_command command, const struct ipc_payload *payload,
              struct error *error);
bool ipc_receive(int fd, int64_t timeout_ns, struct ipc_reply *reply, struct error *error);

/* Opens the endpoint of a process, and asks for its runtime's major version. It fails, with advice,
 * for one that is too old. Close the endpoint after success. */
bool ipc_open(struct endpoint *endpoint, pid_t pid, int *version, struct error *error);
