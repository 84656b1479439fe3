/*
 * Writes the IL by which a method calls the agent's stubs, and wraps the method in it.
 *
 * A plain method enters in its prologue and leaves in its epilogue. A filter learns the type of an
 * exception that is on its way out, and a fault handler ends the call as that passes.
 *
 * For an async method this is its MoveNext. It enters if the state is -1, and otherwise resumes. It
 * leaves just before SetResult or SetException, since those run whoever awaits it. If it gets to
 * its epilogue without that, it suspends. Objects move, so the call is known by its task's Id.
 */
#pragma once

#include "agent/dotnet/requests.h"
#include "collectors/assembly/il_wrap.h"
#include "collectors/managed/method_fields.h"

struct definition {
    enum dotnet_request_kind kind;
    uint32_t parent;
    struct bytes signature;
    const char *name; /* or NULL */
};

struct probing {
    uint64_t probe;        /* see agent/recorder.h */
    const uint64_t *stubs; /* their addresses in the process */
    const struct method_values *values;
    /* Adds to the metadata of the method's module. Returns the token, or 0. */
    uint32_t (*define)(void *context, const struct definition *definition, struct error *error);
    void *context;
};

/* Finish `wrapped` also after a failure. */
bool probed_body_write(const struct method_code *code, const struct probing *probing,
                       struct il_wrapped *wrapped, struct error *error);
