/* The assemblies that a process has mapped. Each is read only when it is first needed. */
#pragma once

#include "collectors/assembly/method_match.h"
#include "collectors/proc/memory_map.h"

struct loaded_assembly {
    struct mapping mapping; /* that it starts in; it owns the path */
    uint64_t file_offset;
    char *name;          /* its file's, without ".dll"; NULL if it has no file of its own */
    bool is_collectible; /* known only with the agent */
    bool was_read;
    struct assembly *assembly; /* NULL if it could not be */
};

/* Set `pid`, and zero the rest. */
struct loaded_assemblies {
    pid_t pid; /* 0 for a single file */
    VEC(struct loaded_assembly *) all;
};

void loaded_finish(struct loaded_assemblies *loaded);
/* Adds the files named *.dll that the process has mapped by now. */
void loaded_refresh(struct loaded_assemblies *loaded);
/* False, with no error, if the file is no PE file at all. */
bool loaded_add_file(struct loaded_assemblies *loaded, const char *path, struct error *error);
/* Sets each of `found` to the one that starts at that address, also if it was loaded from memory;
 * or to NULL. */
void loaded_find(struct loaded_assemblies *loaded, const uint64_t *addresses, size_t count,
                 struct loaded_assembly **found);

/* NULL if it is no assembly, or cannot be read. */
const struct assembly *loaded_read(const struct loaded_assemblies *loaded,
                                   struct loaded_assembly *one);
/* As methods_match, for one of them or for all. */
void loaded_match_in(const struct loaded_assemblies *loaded, struct loaded_assembly *one,
                     const struct probe *probe, struct methods *methods, struct nearest *nearest);
void loaded_match(const struct loaded_assemblies *loaded, const struct probe *probe,
                  struct methods *methods);
/* Looks among the assemblies that lie beside those and are not loaded. Returns the name of a method
 * that matches, for the caller to free; or NULL. */
char *loaded_match_beside(const struct loaded_assemblies *loaded, const struct probe *probe);
/* Whether a probe that matches nothing was more likely meant for a method than for a function. */
bool loaded_may_be_meant(const struct loaded_assemblies *loaded, const struct probe *probe);
/* Says that nothing matches, and offers the nearest names. */
void loaded_explain(const struct loaded_assemblies *loaded, const struct probe *probe,
                    struct error *error);

/* Finds where a type that `from` refers to is defined. False if that assembly is not loaded. */
bool loaded_resolve_type(const struct loaded_assemblies *loaded, const struct assembly **from,
                         uint32_t *type);
