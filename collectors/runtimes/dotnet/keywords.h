/*
 * The names of an EventSource's keywords. Its events have only their bits, so the names are read
 * from the constants of its nested class `Keywords`, in the process's assemblies.
 */
#pragma once

#include "base/arena.h"

#include <stdint.h>
#include <sys/types.h>

struct keyword_names {
    const char *of_bit[64]; /* NULL where there is none */
};

/* .NET's own assemblies are many, and are searched only `in_framework`. False if the source's class
 * was not found. */
bool keyword_names_read(struct keyword_names *names, pid_t pid, const char *provider,
                        bool in_framework, struct arena *arena);
/* The bits that a word stands for: a name in any case, or a number. */
uint64_t keyword_bits(const struct keyword_names *names, const char *word);
