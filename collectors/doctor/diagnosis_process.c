#include "collectors/doctor/diagnosis.h"

#include "collectors/arch/machine.h"
#include "collectors/kernel/privileges.h"
#include "collectors/kernel/trial.h"
#include "collectors/proc/task.h"
#include "collectors/symbols/space.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

struct patient {
    pid_t pid, live_tid;
    const struct module *executable;
    uint64_t entry_address; /* in the process */
    uint64_t entry_offset;  /* in the file */
};

static void note_failure(struct diagnosis *diagnosis, const char *subject,
                         const struct error *error)
{
    bool needs_remedy =
        (error->code == EPERM || error->code == EACCES) && !strchr(error->message, '\n');
    diagnosis_note(diagnosis, subject, VERDICT_FAILED, "%s%s%s", error->message,
                   needs_remedy ? "\n" : "",
                   needs_remedy ? privileges_remedy(diagnosis->features.method).text : "");
}

static bool find_entry_point(struct patient *patient, struct error *error)
{
    struct image *image = patient->executable->image;
    Elf64_Ehdr header;
    if (pread(image_fd(image), &header, sizeof(header), 0) != sizeof(header) ||
        !image_file_offset(image, header.e_entry, &patient->entry_offset))
        return error_fail(error, "%s has no entry point", image_path(image));
    patient->entry_address = patient->executable->bias + header.e_entry;
    return true;
}

static bool read_entry_byte(const struct patient *patient, uint8_t *byte, struct error *error)
{
    return task_memory_read(patient->live_tid, patient->entry_address, byte, 1) == 1 ||
           error_system(error, errno, "cannot read the memory of process %d", patient->pid);
}

static bool try_probe(struct diagnosis *diagnosis, const struct patient *patient,
                      struct error *error)
{
    /* A multi link places nothing in a process whose main thread has ended. */
    enum link_method method =
        patient->live_tid == patient->pid ? diagnosis->features.method : LINK_PERF;
    struct link_request request = {
        .method = method,
        .program_fd = trial_load_empty_uprobe(method),
        .file_fd = image_fd(patient->executable->image),
        .pid = patient->live_tid,
        .sites = &(struct link_site){.file_offset = patient->entry_offset},
        .site_count = 1,
    };
    struct link *link = link_create(&request, error);
    uint8_t byte = 0;
    bool readable = link && read_entry_byte(patient, &byte, error);
    link_close(diagnosis->closer, link);
    close(request.program_fd);
    return readable &&
           (byte == MACHINE_BREAKPOINT ||
            error_fail(error, "the kernel took a probe and did not place it\n"
                              "Run the program from a local file system, with its code neither "
                              "writable nor moved to huge pages."));
}

static void examine(struct diagnosis *diagnosis, pid_t pid, const struct space *space)
{
    struct error error = {0};
    struct patient patient = {
        .pid = pid, .live_tid = task_live_thread(pid), .executable = space->modules};
    uint8_t byte = 0;
    if (!find_entry_point(&patient, &error) || !read_entry_byte(&patient, &byte, &error)) {
        note_failure(diagnosis, "process", &error);
        return;
    }
    struct image *image = patient.executable->image;
    diagnosis_note(diagnosis, "process", VERDICT_OK, "%d, %s, can be read", pid, image_path(image));

    size_t count = 0;
    image_symbols(image, &count);
    if (image_is_stripped(image))
        diagnosis_note(diagnosis, "symbols", VERDICT_LIMITED,
                       "stripped: %zu functions have names\n"
                       "Install its debug symbols, or probe its libraries or addresses.",
                       count);
    else
        diagnosis_note(diagnosis, "symbols", VERDICT_OK, "%zu functions", count);
    if (space->has_generated_code)
        diagnosis_note(diagnosis, "JIT code", VERDICT_LIMITED,
                       "code that it generates while running cannot be probed\n"
                       "Probe the runtime's own functions, libraries or static events.");

    if (!diagnosis->can_probe)
        diagnosis_note(diagnosis, "probes", VERDICT_UNTRIED, "needs uprobes");
    else if (try_probe(diagnosis, &patient, &error))
        diagnosis_note(diagnosis, "probes", VERDICT_OK, "a trial probe was placed in it");
    else
        note_failure(diagnosis, "probes", &error);
}

void diagnosis_add_process(struct diagnosis *diagnosis, pid_t pid)
{
    struct error error = {0};
    struct image_cache *cache = image_cache_create();
    struct space *space = space_read(cache, pid, &error);
    if (space && space->module_count == 0)
        error_fail(&error, "process %d runs no code from a file", pid);
    if (space && space->module_count > 0)
        examine(diagnosis, pid, space);
    else
        note_failure(diagnosis, "process", &error);
    space_release(space);
    image_cache_destroy(cache);
}
