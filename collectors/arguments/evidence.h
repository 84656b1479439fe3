/* What DWARF and the prologue say of where one parameter comes in. locate.h weighs it. */
#pragma once

#include "collectors/arguments/expressions.h"
#include "collectors/arguments/signature.h"

struct evidence {
    struct location stated;       /* by DWARF, for the first instruction */
    struct location traced;       /* back from a later location */
    struct location conventional; /* by its type; evidence_read leaves this alone */
    struct piece claim;           /* the first place that DWARF names, even for a changed value */
    bool is_described;            /* DWARF has a location for it somewhere */
    bool is_constant;
    bool is_in_frame; /* its one location is in the function's frame, as all are at -O0 */
};

/* `evidence` starts zeroed. */
void evidence_read(const struct signature *signature, const struct formal *formal,
                   struct evidence *evidence);
/* Why what the formal's location lacks cannot be read. */
const char *evidence_reason(const struct evidence *evidence, const struct formal *formal);

/* What the registers hold at `site`, which the function's first instructions lead straight to. */
bool evidence_moves_until(const struct signature *signature, uint64_t site, struct moves *moves);
