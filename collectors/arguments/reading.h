/* How the BPF program can read one value: where it starts, and the steps that it takes from there.
 */
#pragma once

#include "bpf/shared.h"
#include "collectors/arch/location.h"
#include "snapshot/parameters.h"

struct reading {
    /* Each is one number of `size` bytes, which starts `offset` bytes into its register. The length
     * is PIECE_UNKNOWN if the steps need none to start with. */
    struct piece value, length;
    struct pd_step steps[PD_MAX_STEPS];
    uint8_t step_count;

    enum value_kind kind;
    uint32_t size;   /* of a number; for a string, the most that it can hold, or 0 */
    bool has_length; /* a string that no NUL ends */
    bool has_signed_length;
    bool is_result;
    bool is_by_entry; /* a result whose steps start from what `value` was at the entry */
    struct enumerators enumerators;
    const char *missing; /* why it cannot be read, or NULL */
};
