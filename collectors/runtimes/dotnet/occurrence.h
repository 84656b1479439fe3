/* One event with its fields decoded, and copies of it that last. */
#pragma once

#include "collectors/runtimes/dotnet/metadata.h"
#include "collectors/target/target.h"

enum {
    OCCURRENCE_TEXT_BYTES = 1024 /* a copy keeps so much of a string */
};

struct occurrence {
    int64_t at_ns;
    pid_t pid, tid;
    uint64_t activity; /* a hash of its activity id; 0 if it has none */
    uint8_t activity_id[ACTIVITY_ID_BYTES];
    bool may_lack_activity; /* it is from before activity ids were turned on */
    bool is_stop;           /* by its opcode */
    bool is_left_by_throw;  /* as in struct known_event */
    struct fields fields;
    struct bytes stack;
};

struct occurrence occurrence_of(const struct trace_event *event, struct fields fields);
/* In one allocation, for free(). It has also those of `more` whose names are new. */
struct occurrence *occurrence_copy(const struct occurrence *occurrence, struct fields more);

/* NULL if there is none of that name. */
const struct value *occurrence_field(const struct occurrence *occurrence, const char *name);
struct fields occurrence_fields(const struct occurrence *occurrence, struct arena *arena);
struct stack occurrence_stack(const struct occurrence *occurrence, struct target *target,
                              struct arena *arena);
