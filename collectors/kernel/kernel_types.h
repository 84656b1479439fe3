/*
 * The few types of the running kernel that a BPF program reads, in a file for libbpf's
 * `btf_custom_path`. Left to itself, libbpf holds two copies of all of them while it loads a
 * program, which is more memory than the rest of perfdash needs.
 */
#pragma once

#include <bpf/btf.h>
#include <stdint.h>
#include <stdio.h>

struct kernel_types {
    FILE *kernel;
    int excerpt_fd;
    char excerpt_path[32];
};

/* Returns the path to open the program with, or NULL if libbpf is to find the types itself. */
const char *kernel_types_init(struct kernel_types *types);
void kernel_types_finish(struct kernel_types *types);

/*
 * Fills the file with the structs that the program names and all that they contain; pointers lose
 * their targets. If the kernel's types are of a form that is not known here, the path leads to all
 * of them. Returns the kernel's id for `function`, which may be NULL; 0 if it was not found.
 */
uint32_t kernel_types_select(struct kernel_types *types, const struct btf *program,
                             const char *function);
