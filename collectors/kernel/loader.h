/* Loading a BPF object in a way that suits the running kernel, and explaining a refusal. */
#pragma once

#include "base/error.h"

struct bpf_object_skeleton;

/*
 * Loads an object that has been opened. If the verifier refuses one of its programs, the error
 * names that program and the compiler, and quotes the verifier's last lines.
 *
 * With PERFDASH_VERIFIER_LOG set, stderr gets the verifier's whole log of a refused program, and
 * its statistics for each of the others.
 */
bool loader_load(struct bpf_object_skeleton *skeleton, struct error *error);
