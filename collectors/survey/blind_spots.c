#include "collectors/survey/blind_spots.h"

#include "base/text.h"
#include "base/units.h"
#include "collectors/survey/debug_advice.h"
#include "collectors/survey/traits.h"

#include <string.h>

/* Code with less of the CPU time is not worth a note of its own. */
#define TELLING_SHARE 0.1

enum {
    TELLING_SAMPLES = 20,
    MOST_NOTES = 2,
};

struct notes VEC_OF(const char *);

/* A program that runs code of another language. In `advice`, PID stands for its pid. */
struct language {
    const char *files[3];
    const char *fact, *advice;
};

static const struct language languages[] = {
    {{"libjvm.so", "libj9vm*"},
     "Java methods are JIT-compiled or interpreted, and cannot be probed",
     "The JVM's own functions, JNI libraries and libc can. 'jcmd PID Compiler.perfmap' gives "
     "names to the Java frames in stacks."},
    {{"node", "nodejs", "libnode.so*"},
     "JavaScript functions are JIT-compiled or interpreted, and cannot be probed",
     "Node's own functions, native addons and libc can. Start node with --perf-basic-prof to give "
     "names to the JavaScript frames in stacks."},
    {{"python", "python?*", "libpython*"},
     "Python functions are interpreted, and cannot be probed",
     "The interpreter's C functions, extension modules and libc can. If it has static events, "
     "--preset python times garbage collection and imports."},
    {{"ruby", "libruby*"},
     "Ruby methods are interpreted, and cannot be probed",
     "The interpreter's C functions, native extensions and libc can."},
    {{"php", "php?*", "libphp*"},
     "PHP functions are interpreted, and cannot be probed",
     "The interpreter's C functions, its extensions and libc can."},
};

static const struct language unknown_jit = {
    .fact = "JIT-compiled code is in no file, and cannot be probed",
    .advice = "The functions of the program and its libraries can.",
};

/* 0 if the samples are too few to tell. */
static double share_of(const struct cpu_profile *cpu_profile, int64_t samples)
{
    return cpu_profile->samples < TELLING_SAMPLES ? 0
                                                  : (double)samples / (double)cpu_profile->samples;
}

static const struct language *language_of(const struct space *space)
{
    for (const struct language *language = languages; language < languages + COUNT_OF(languages);
         language++)
        for (size_t i = 0; i < COUNT_OF(language->files) && language->files[i]; i++)
            for (size_t j = 0; j < space->module_count; j++)
                if (text_glob(language->files[i], image_name(space->modules[j].image)))
                    return language;
    return NULL;
}

/* " (40.0% of the samples)", or "" for a share that is not worth telling. */
static const char *share_text(struct arena *arena, double share, const char *where)
{
    return share < TELLING_SHARE
               ? ""
               : arena_printf(arena, " (%s of the samples %s)", units_percent(share).text, where);
}

static const char *language_note(struct arena *arena, const struct language *language, pid_t pid,
                                 double generated_share)
{
    const char *advice = language->advice;
    const char *mark = strstr(advice, "PID");
    if (mark)
        advice = arena_printf(arena, "%.*s%d%s", (int)(mark - advice), advice, pid,
                              mark + strlen("PID"));
    return arena_printf(arena, "%s%s. %s", language->fact,
                        share_text(arena, generated_share, "are in JIT code"), advice);
}

static double nameless_share(const struct cpu_profile *cpu_profile, const struct image *image)
{
    int64_t samples = 0;
    table_each(entry, &cpu_profile->findings) {
        const struct survey_finding *finding = entry->value;
        if (finding->image == image && !finding->symbol)
            samples += finding->self_samples;
    }
    return share_of(cpu_profile, samples);
}

static const char *stripped_note(struct arena *arena, struct image *image, pid_t pid, double share)
{
    char *advice = debug_advice(image, pid);
    const char *note = arena_printf(
        arena, "%s is stripped: functions that it does not export show as addresses%s. %s",
        image_name(image), share_text(arena, share, "are in those"), advice);
    free(advice);
    return note;
}

void blind_spots_describe(struct catalog *catalog, const struct member *leader,
                          const struct cpu_profile *cpu_profile, const char *refusal)
{
    struct arena *arena = catalog->arena;
    const struct space *space = leader->space;
    struct notes notes = {0};
    double generated_share = share_of(cpu_profile, cpu_profile->generated_samples);
    const struct language *language = language_of(space);
    if (refusal)
        vec_push(&notes, arena_strdup(arena, refusal));
    else if (!language && !cpu_profile->namer.name_at && generated_share >= TELLING_SHARE)
        language = &unknown_jit;
    if (language)
        vec_push(&notes, language_note(arena, language, leader->pid, generated_share));
    for (size_t i = 0; i < space->module_count && notes.count < MOST_NOTES; i++) {
        struct image *image = space->modules[i].image;
        if (!image_is_stripped(image) || function_is_runtime(image, NULL))
            continue;
        /* An interpreter's or a library's own names are missed only where the time goes. */
        double share = nameless_share(cpu_profile, image);
        if (share >= TELLING_SHARE || (i == 0 && !language))
            vec_push(&notes, stripped_note(arena, image, leader->pid, share));
    }
    catalog->blind_spots.items = arena_copy_vec(arena, &notes);
    catalog->blind_spots.count = notes.count;
    vec_finish(&notes);
}
