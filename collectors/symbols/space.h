/* An address space: the files that a process has mapped as code, as of one moment. */
#pragma once

#include "collectors/symbols/image_cache.h"

#include <sys/types.h>

struct module {
    struct image *image;
    uint64_t bias;       /* the address in the process less the address in the file */
    uint64_t start, end; /* its code, in the process */
    dev_t device;        /* this and `inode` are as in its mappings */
    ino_t inode;
    bool is_executable;
    bool has_moved_code; /* the process has put other memory in the place of some of its code */
};

struct space {
    pid_t pid;                    /* that it was read from; 0 for a file */
    const struct module *modules; /* the executable first */
    size_t module_count;
    bool has_generated_code;  /* anonymous or shared executable memory: a JIT compiler's */
    bool has_managed_runtime; /* Go, a JVM, .NET, V8 and the like, which walk their own stacks */
    uint64_t vdso_start, vdso_end; /* 0 if it has none */
    const char *unreadable;        /* the path of a mapped file that could not be opened, or NULL */
};

/* Opens the very files that `pid` maps: deleted, replaced or in another mount namespace, and also
 * when its main thread has ended. Refuses a 32-bit process and a kernel thread. */
struct space *space_read(struct image_cache *cache, pid_t pid, struct error *error);
/* One file, with a bias of 0 and no process. */
struct space *space_from_file(struct image_cache *cache, const char *path, struct error *error);
struct space *space_retain(struct space *space);
void space_release(struct space *space);

/* Also finds "[vdso]", which cannot be probed and so is not among `modules`. */
const struct module *space_module_at(const struct space *space, uint64_t process_address);
/* The largest mapping of the image, or NULL. `space` may be NULL. */
const struct module *space_module_of(const struct space *space, const struct image *image);
