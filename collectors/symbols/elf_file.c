#include "collectors/symbols/elf_file.h"

#include "base/memory.h"
#include "collectors/arch/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {

    MAX_SECTIONS = 65535,
    MAX_INFLATED_BYTES = 256 << 20,
    MAX_NOTE_SEARCH_BYTES = 4096,
};

const char *bytes_string(struct bytes bytes, uint64_t offset)
{
    bytes = bytes_from(bytes, offset);
    if (!bytes.size || !memchr(bytes.data, 0, MIN(bytes.size, MAX_STRING_BYTES)))
        return NULL;
    return (const char *)bytes.data;
}

/* Reading a mapped page that truncation took away raises SIGBUS: put zeros there and go on. */
static void replace_lost_page(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % MACHINE_PAGE;
    if (info->si_code != BUS_ADRERR ||
        mmap(page, MACHINE_PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
            MAP_FAILED) {
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved_errno;
}

static bool check_header(const Elf64_Ehdr *header, struct error *error)
{
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) {
        if (memcmp(header->e_ident, "#!", 2) == 0)
            return error_usage(error, "it is a script; name its interpreter or its process");
        return error_usage(error, "it is not an ELF program or library");
    }
    if (header->e_ident[EI_CLASS] == ELFCLASS32)
        return error_fail(error, "it is a 32-bit program, and perfdash probes only x86-64 code");
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        header->e_machine != MACHINE_ELF)
        return error_usage(error, "it is built for another processor than x86-64");
    return true;
}

/* libelf allocates for every section at once, and a count in the first one can be huge. */
static bool has_sane_section_count(const Elf64_Ehdr *header, const Elf64_Shdr *first)
{
    return header->e_shnum || !header->e_shoff || first->sh_size <= MAX_SECTIONS;
}

bool elf_file_map(struct elf_file *file, int fd, struct error *error)
{
    *file = (struct elf_file){0};
    if (pread(fd, &file->header, sizeof file->header, 0) < 0)
        return error_system(error, errno, "cannot read it");
    if (!check_header(&file->header, error))
        return false;
    Elf64_Shdr first = {0};
    if (pread(fd, &first, sizeof first, (off_t)file->header.e_shoff) > 0 &&
        !has_sane_section_count(&file->header, &first))
        return error_usage(error, "it has more than %d sections", MAX_SECTIONS);

    struct sigaction action = {.sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, NULL);
    elf_version(EV_CURRENT);
    file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (file->elf && elf_kind(file->elf) == ELF_K_ELF)
        file->content.data = (const uint8_t *)elf_rawfile(file->elf, &file->content.size);
    if (!file->content.data) {
        elf_file_finish(file);
        return error_usage(error, "it is a damaged ELF file");
    }
    elf_cntl(file->elf, ELF_C_FDDONE);
    return true;
}

bool elf_file_adopt(struct elf_file *file, void *buffer, size_t size)
{
    *file = (struct elf_file){.buffer = buffer, .content = {buffer, size}};
    Elf64_Shdr first = {0};
    if (bytes_item(file->content, 0, &file->header, sizeof file->header) &&
        check_header(&file->header, NULL)) {
        bytes_item(bytes_from(file->content, file->header.e_shoff), 0, &first, sizeof first);
        if (has_sane_section_count(&file->header, &first))
            file->elf = elf_memory(buffer, size);
    }
    if (!file->elf)
        elf_file_finish(file);
    return file->elf != NULL;
}

void elf_file_finish(struct elf_file *file)
{
    elf_end(file->elf);
    free(file->buffer);
    *file = (struct elf_file){0};
}

void elf_file_trim(const struct elf_file *file)
{
    /* Where libelf could not map the file it read it to the heap, which is never page-aligned. */
    if (file->elf && !file->buffer && (uintptr_t)file->content.data % MACHINE_PAGE == 0)
        madvise((void *)file->content.data, file->content.size, MADV_DONTNEED);
}

static struct bytes stored_bytes(const struct elf_file *file, const Elf64_Shdr *header)
{
    if (header->sh_type == SHT_NOBITS)
        return (struct bytes){0};
    return bytes_slice(file->content, header->sh_offset, header->sh_size);
}

bool elf_file_next_section(const struct elf_file *file, struct section *section)
{
    section->handle = elf_nextscn(file->elf, section->handle);
    if (!section->handle || !gelf_getshdr(section->handle, &section->header))
        return false;
    size_t index = 0;
    Elf64_Shdr names;
    const char *name = NULL;
    if (elf_getshdrstrndx(file->elf, &index) == 0 &&
        gelf_getshdr(elf_getscn(file->elf, index), &names))
        name = bytes_string(stored_bytes(file, &names), section->header.sh_name);
    section->name = name ? name : "";
    return true;
}

bool elf_file_find_section(const struct elf_file *file, const char *name, struct section *section)
{
    *section = (struct section){0};
    while (elf_file_next_section(file, section))
        if (strcmp(section->name, name) == 0)
            return true;
    return false;
}

uint64_t elf_file_inflated_size(const struct elf_file *file, const struct section *section)
{
    struct bytes stored = stored_bytes(file, &section->header);
    if (section->header.sh_flags & SHF_COMPRESSED)
        return bytes_number(stored, offsetof(Elf64_Chdr, ch_size), 8);
    /* The older GNU form: "ZLIB", then the size in big-endian order. */
    if (strncmp(section->name, ".zdebug", strlen(".zdebug")) == 0 && stored.size > 4 &&
        memcmp(stored.data, "ZLIB", 4) == 0)
        return __builtin_bswap64(bytes_number(stored, 4, 8));
    return stored.size;
}

struct bytes elf_file_section_bytes(const struct elf_file *file, Elf_Scn *handle)
{
    struct section section = {.handle = handle, .name = ""};
    if (!gelf_getshdr(handle, &section.header) || section.header.sh_type == SHT_NOBITS)
        return (struct bytes){0};
    if ((section.header.sh_flags & SHF_COMPRESSED) &&
        (elf_file_inflated_size(file, &section) > MAX_INFLATED_BYTES ||
         elf_compress(handle, 0, 0) < 0))
        return (struct bytes){0};
    Elf_Data *data = elf_rawdata(handle, NULL);
    return data && data->d_buf ? (struct bytes){data->d_buf, data->d_size} : (struct bytes){0};
}

struct bytes elf_file_named_bytes(const struct elf_file *file, const char *name)
{
    struct section section;
    if (!elf_file_find_section(file, name, &section))
        return (struct bytes){0};
    return elf_file_section_bytes(file, section.handle);
}

bool note_next(struct bytes *notes, struct note *note)
{
    Elf64_Nhdr header;
    if (!bytes_item(*notes, 0, &header, sizeof header))
        return false;
    uint64_t content_offset = sizeof header + ((header.n_namesz + UINT64_C(3)) & ~UINT64_C(3));
    *note = (struct note){
        .type = header.n_type,
        .owner = bytes_string(bytes_slice(*notes, sizeof header, header.n_namesz), 0),
        .content = bytes_slice(*notes, content_offset, header.n_descsz),
    };
    *notes = bytes_from(*notes, content_offset + ((header.n_descsz + UINT64_C(3)) & ~UINT64_C(3)));
    return note->owner != NULL;
}

struct bytes elf_file_build_id(const struct elf_file *file)
{
    for (struct section section = {0}; elf_file_next_section(file, &section);) {
        if (section.header.sh_type != SHT_NOTE)
            continue;
        struct bytes notes = stored_bytes(file, &section.header);
        notes.size = MIN(notes.size, MAX_NOTE_SEARCH_BYTES);
        for (struct note note; note_next(&notes, &note);)
            if (note.type == NT_GNU_BUILD_ID && strcmp(note.owner, "GNU") == 0)
                return note.content;
    }
    return (struct bytes){0};
}

int locate_file(const char *root, const char *path)
{
    if (!root)
        return open(path, O_PATH | O_CLOEXEC);
    int folder = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -1;
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    int handle = (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
    int code = errno;
    close(folder);
    errno = code;
    return handle;
}

/* The kernel's own files look regular, but reading one can take its content from another reader. */
static bool is_kernel_file(int handle)
{
    struct statfs system;
    return fstatfs(handle, &system) == 0 &&
           (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
            system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC);
}

int open_regular_file(const char *root, const char *path)
{
    int handle = locate_file(root, path);
    if (handle < 0)
        return -1;
    int fd = -1;
    struct stat status = {0};
    if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode) && !is_kernel_file(handle)) {
        char link[64];
        snprintf(link, sizeof link, "/proc/self/fd/%d", handle);
        /* Without O_NONBLOCK, the holder of a lease could keep us waiting. */
        fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    } else {
        errno = S_ISDIR(status.st_mode) ? EISDIR : ENOEXEC;
    }
    int code = errno;
    close(handle);
    errno = code;
    return fd;
}
