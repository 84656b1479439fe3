/* The smallest BPF programs, for finding out what the kernel allows and what a bare probe costs. */
#pragma once

#include "collectors/kernel/links.h"

#include <linux/bpf.h>

/* Each returns a descriptor, or a negative errno. */

/* A program that does nothing. */
int trial_load_empty(enum bpf_prog_type type);
int trial_load_empty_uprobe(enum link_method method);
/* A program that the kernel refuses under lockdown, since it could read kernel memory. */
int trial_load_kernel_reader(void);

/* A counter, and a uprobe program that adds its site's cookie to it. */
int trial_create_counter(void);
int trial_load_counting_uprobe(enum link_method method, int counter_fd);
uint64_t trial_read_counter(int counter_fd);

/* Opens and closes a sampling event on this thread. Returns 0 or an errno. */
int trial_open_sampler(bool in_kernel);
