/* What the agent for .NET adds to protocol.h: its stubs, its requests and its shared memory. */
#pragma once

#include "agent/protocol.h"
#include "agent/recording.h"

/* The profiler's CLSID, as it lies in memory. */
#define DOTNET_AGENT_CLSID "perfdash .NET ag"

/* Every argument and result is a 64-bit integer. An object is the address of a pinned one. */
enum dotnet_stub {
    STUB_ENTER,      /* ticket (probe, anchor) */
    STUB_ENTER_WITH, /* ticket (probe, anchor, and one value for each of RECORDING_FIELDS) */
    STUB_RESUME,     /* ticket (probe, anchor, task id) */
    STUB_SUSPEND,    /* 0 (ticket, task id) */
    STUB_LEAVE,      /* 0 (probe, ticket, task id, result) */
    STUB_CLASSIFY,   /* failure (probe, exception) */
    STUB_FAIL,       /* 0 (probe, ticket, task id, failure) */
    STUB_COUNT,
};

/* For STUB_ENTER_WITH and STUB_LEAVE, the probe has a bit for each value that is a string. */
enum {
    DOTNET_STRING_BITS_SHIFT = 24
};

enum dotnet_request_kind {
    /* These three add to a module's metadata, and give a token. The payload is a struct
     * dotnet_definition, a signature, and then at an even offset a UTF-16 name with its NUL. */
    DOTNET_DEFINE_SIGNATURE = 16,
    DOTNET_DEFINE_TYPE_REF,
    DOTNET_DEFINE_MEMBER_REF,
    /* A struct dotnet_body, its map, and the body. Without those, the method gets its own back. */
    DOTNET_SET_BODY,
    /* Has some of the methods whose bodies were set, and those that inline them, compiled again.
     * It gives how many, which is 0 once none is left. */
    DOTNET_APPLY,
    /* The payload is how many modules perfdash has dealt with. */
    DOTNET_RELEASE_LOADS,
};

enum {
    DOTNET_BODY_DIFFERS = -2, /* a status: the method in the process is not the one in the file */
    DOTNET_MODULES = 4096,
    DOTNET_ERRORS = 256,
};

struct dotnet_definition {
    uint64_t module;
    uint32_t parent, signature_bytes;
};

struct dotnet_body {
    uint64_t module;
    uint32_t method;
    uint32_t original_bytes, original_hash;
    uint32_t map_count, body_bytes;
    uint32_t padding;
};

/* The runtime's COR_IL_MAP. */
struct dotnet_map_entry {
    uint32_t old_offset, new_offset, is_accurate;
};

static inline uint32_t dotnet_body_hash(const uint8_t *bytes, uint32_t size)
{
    uint32_t hash = 2166136261U;
    for (uint32_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * 16777619U;
    return hash;
}

/* The runtime's COR_PRF_MODULE_FLAGS. */
enum {
    DOTNET_MODULE_DYNAMIC = 0x4,
    DOTNET_MODULE_COLLECTIBLE = 0x8,
};

struct dotnet_module {
    uint64_t id, address;
    uint32_t flags;
    uint32_t is_held; /* the thread that loads it is still waiting for perfdash */
};

/* A method that the runtime could not compile again. */
struct dotnet_error {
    uint64_t module; /* set last */
    uint32_t method, status;
};

/* The type of a recorded failure is a module's id and a TypeDef token. */
struct dotnet_shared {
    struct recording recording;
    uint32_t hold_ms; /* for how long a thread that loads a module may wait for perfdash */
    uint32_t module_count, error_count;
    struct dotnet_module modules[DOTNET_MODULES]; /* one may be there twice */
    struct dotnet_error errors[DOTNET_ERRORS];
};
