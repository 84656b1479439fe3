/* A .NET assembly: a PE file with metadata and the IL of its methods. The file is untrusted, and
 * may change while it is open, so it is read and never mapped. */
#pragma once

#include "base/table.h"
#include "base/vec.h"
#include "collectors/assembly/metadata.h"

struct assembly_section {
    uint32_t virtual_size, address, size, offset;
};

/* What method_labels.h has worked out so far. */
struct label_cache {
    struct table last_by_name, earlier; /* chains of the tokens of methods that share a name */
    struct table by_token, owners;      /* their labels, and back */
};

/* For callees.h: chains of the tokens of virtual and static methods that share a name. */
struct virtual_index {
    bool is_built;
    struct table first_by_name, next;
};

struct assembly {
    const char *name; /* its own, such as "System.Text.Json" */
    struct metadata metadata;

    int fd;
    uint64_t file_offset;
    VEC(struct assembly_section) sections;
    uint8_t *metadata_bytes;
    struct label_cache *labels;
    struct virtual_index *virtuals;
};

/* Whether a PE file starts there. */
bool assembly_is_at(int fd, uint64_t file_offset);
/* Takes over `fd`. The offset is 0 unless it is inside a single-file program. */
struct assembly *assembly_open(int fd, uint64_t file_offset, struct error *error);
void assembly_destroy(struct assembly *assembly);

/* Up to `size` bytes from a relative virtual address, for the caller to free. */
struct bytes assembly_read(const struct assembly *assembly, uint32_t address, size_t size);
/* Whether it is one of .NET's own, going by its name. */
bool assembly_name_is_framework(const char *name);
