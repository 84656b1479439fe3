/*
 * Names for generated code. A JIT compiler can list what it has compiled in /tmp/perf-PID.map, a
 * line for each function: its address and its size in hex, and its name. node does so with
 * --perf-basic-prof, and the JVM on `jcmd PID Compiler.perfmap`. The file is the target's, and
 * untrusted.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct perf_map *perf_map_create(pid_t pid);
void perf_map_destroy(struct perf_map *map);

/* Takes in lines that the file has gained, a few times a second at most. The latest line for an
 * address counts. The name is valid until the next call. NULL if there is none. */
const char *perf_map_name_at(struct perf_map *map, uint64_t address);
