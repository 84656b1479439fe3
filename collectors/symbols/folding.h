/*
 * Compilers and linkers fold functions whose code is the same into one, which keeps all of their
 * names. A probe there counts the calls of each. Other names that share an address are only
 * spellings of one function, as malloc and __libc_malloc are.
 */
#pragma once

#include "collectors/symbols/image.h"

/* The other functions that have the code of `symbol`, when it is known as `name`: "a, b and 3
 * more". NULL if there are none. The caller frees it. */
char *folding_describe(struct image *image, const struct symbol *symbol, const char *name);
