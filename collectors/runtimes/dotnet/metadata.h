/* What a .NET runtime says of a kind of event, and the events themselves. */
#pragma once

#include "base/arena.h"
#include "base/bytes.h"

#include <sys/types.h>

/* System.TypeCode, and two more. */
enum type_code {
    TYPE_OBJECT = 1,
    TYPE_BOOLEAN = 3,
    TYPE_CHAR,
    TYPE_INT8,
    TYPE_UINT8,
    TYPE_INT16,
    TYPE_UINT16,
    TYPE_INT32,
    TYPE_UINT32,
    TYPE_INT64,
    TYPE_UINT64,
    TYPE_FLOAT,
    TYPE_DOUBLE,
    TYPE_DECIMAL,
    TYPE_DATE_TIME,
    TYPE_GUID,
    TYPE_STRING,
    TYPE_ARRAY,
};

enum trace_level {
    LEVEL_ALWAYS,
    LEVEL_CRITICAL,
    LEVEL_ERROR,
    LEVEL_WARNING,
    LEVEL_INFO,
    LEVEL_VERBOSE,
};

enum {
    OPCODE_START = 1,
    OPCODE_STOP = 2,
    ACTIVITY_ID_BYTES = 16,
};

/* A payload is described by a tree of these, in preorder. An array has one child: its element. */
struct trace_field {
    const char *name; /* with those of the objects around it: "item.price" */
    enum type_code type;
    size_t descendants;
};

/* The runtime's own events come with no name and no fields. */
struct trace_type {
    const char *provider, *name;
    uint32_t id, version, level;
    uint8_t opcode;
    uint64_t keywords;
    const struct trace_field *fields;
    size_t field_count;
    bool may_have_more; /* its payload may go on after those */
};

/* What it points to lasts until the next event, and `type` as long as the stream. */
struct trace_event {
    const struct trace_type *type;
    pid_t pid, tid;
    int64_t at_ns; /* on the monotonic clock */
    uint8_t activity[ACTIVITY_ID_BYTES];
    struct bytes payload;
    struct bytes stack;     /* 8-byte return addresses of managed frames, innermost first */
    struct eventpipe *pipe; /* that it came by, if any */
};

/* Reads a description, from the event's id on. NULL if it is damaged. Fields that cannot be
 * understood are left out. Takes the bytes that it allocates off `*budget`, and fails at 0. */
struct trace_type *metadata_read(struct bytes bytes, const char *provider, struct arena *arena,
                                 size_t *budget);
/* Takes a name off `*bytes`. NULL if it does not end. */
const char *metadata_take_name(struct bytes *bytes, struct arena *arena, size_t *budget);
