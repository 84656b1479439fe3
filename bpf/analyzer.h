/*
 * Include this before a skeleton. Clang's analyzer assumes that no function of a system header
 * frees its argument, and so reports a leak in the generated code.
 */
#pragma once

#ifdef __clang_analyzer__
#include <bpf/libbpf.h>

void analyzer_destroy_skeleton(struct bpf_object_skeleton *skeleton);
#define bpf_object__destroy_skeleton analyzer_destroy_skeleton
#endif
