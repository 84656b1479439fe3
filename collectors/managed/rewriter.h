/* Changes the code of a .NET process's methods, through its agent. */
#pragma once

#include "base/table.h"
#include "collectors/managed/probed_body.h"
#include "collectors/recorded/agent_link.h"

/* Set `link`, and zero the rest. */
struct rewriter {
    struct agent_link *link;
    size_t changed_count; /* since the last rewriter_apply */
    struct table tokens;  /* of what has been defined */
};

void rewriter_finish(struct rewriter *rewriter);

/* These two take effect at rewriter_apply. `module` is the runtime's id. An error is a clause. */
bool rewriter_probe(struct rewriter *rewriter, uint64_t module, const struct method_code *code,
                    uint32_t row, const struct method_values *values, struct error *error);
bool rewriter_restore(struct rewriter *rewriter, uint64_t module, uint32_t method,
                      struct error *error);
/* From its return on, calls run the new code. */
bool rewriter_apply(struct rewriter *rewriter, struct error *error);
