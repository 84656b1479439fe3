/*
 * An IFUNC's symbol is that of a resolver, which the loader runs to pick a variant for the CPU. We
 * never run it: the choice is read from the slots that the loader has filled in the target.
 */
#pragma once

#include "collectors/arch/scan.h"
#include "collectors/symbols/space.h"

enum ifunc_choice {
    IFUNC_CHOSEN,  /* the variant in use */
    IFUNC_UNBOUND, /* no slot tells yet: every variant that the resolver refers to */
    IFUNC_IN_VDSO, /* the kernel's code, which cannot be probed: no variant */
};

/* Appends the variants of `ifunc`. `tid` is a live thread of the process, or 0 for none. */
enum ifunc_choice ifunc_variants(const struct space *space, pid_t tid, struct image *image,
                                 const struct symbol *ifunc, struct addresses *variants);
/* Another IFUNC that may pick the variant at `address`, or NULL. */
const struct symbol *ifunc_sharing(struct image *image, const struct symbol *ifunc,
                                   uint64_t address);

/* Where a call through the GOT slot at `slot` of `from` arrives in process `pid`, whether or not
 * the loader has bound it yet. */
bool import_resolve(const struct space *space, pid_t pid, struct image *from, uint64_t slot,
                    struct image **image, uint64_t *address);
