#include "collectors/symbols/debug_info.h"

#include "base/clock.h"
#include "collectors/symbols/debug_job.h"
#include "collectors/symbols/image_private.h"
#include "collectors/symbols/unit_functions.h"

#include <errno.h>
#include <inttypes.h>

/* A rehearsal waits this long for each job, since most are over by then. */
#define BRIEF_WAIT_NS (20 * NS_PER_MS)

enum {
    /* Units can claim the same code: after folding, and where a linker kept one of many copies. */
    MAX_UNITS_AT_ADDRESS = 64,
};

struct answer {
    struct unit_offsets units;
    char *failure;
};

struct debug_info {
    struct debug_owner owner;
    uint64_t lowest;
    struct debug_job *job; /* under way, or NULL. It has `search` to itself */
    struct debug_data *data;
    struct unit_search *search;
    struct unit_reader *reader;
    struct error *failure;  /* of loading, or NULL */
    struct table answers;   /* by question_key */
    struct table functions; /* a unit's offset to its `struct unit_functions` */
    uint64_t tally;
};

static struct debug_info *info_of(struct image *image)
{
    if (!image->debug_info) {
        image->debug_info = xcalloc(1, sizeof *image->debug_info);
        image->debug_info->owner =
            (struct debug_owner){image->path, image->name, image->root, image_may_download(image)};
        image->debug_info->lowest = MAX(image->code.items[0].start, 1);
    }
    return image->debug_info;
}

static uint64_t question_key(enum debug_question question, const char *text)
{
    return hash_text(question, text);
}

static void take_results(struct debug_info *info, struct debug_job *job)
{
    if (!info->data) {
        info->data = job->data;
        info->search = job->search;
        info->reader = job->reader;
    }
    if (!job->data) {
        info->failure = xcalloc(1, sizeof *info->failure);
        *info->failure = job->error;
    } else if (job->question != QUESTION_NONE) {
        struct answer *answer = table_get_or_add(
            &info->answers, question_key(job->question, job->text), sizeof *answer);
        *answer = (struct answer){job->found, job->error.kind ? xstrdup(job->error.message) : NULL};
    }
    free(job->text);
    free(job);
}

/* Whether no job is under way after this time. */
static bool settle(struct debug_info *info, int64_t wait_ns)
{
    if (info->job && debug_job_wait(info->job, wait_ns)) {
        take_results(info, info->job);
        info->job = NULL;
    }
    return !info->job;
}

static struct debug_job *add_job(struct image *image, enum debug_question question,
                                 const char *text)
{
    struct debug_info *info = image->debug_info;
    struct debug_job *job = info->job = xcalloc(1, sizeof *job);
    *job = (struct debug_job){&info->owner, image->fd,    info->lowest,
                              info->data,   info->search, .question = question};
    job->text = xstrdup(text);
    return job;
}

static bool is_answered(const struct debug_info *info, enum debug_question question,
                        const char *text)
{
    if (info->failure || !info->data)
        return info->failure != NULL;
    return question == QUESTION_NONE || table_get(&info->answers, question_key(question, text));
}

static bool fail_with_code(struct error *error, int code)
{
    if (error)
        error->code = code;
    return false;
}

/* Sees to it that the DWARF is loaded, and the question answered. */
static bool ask(struct image *image, enum debug_question question, const char *text,
                struct error *error)
{
    struct debug_info *info = info_of(image);
    struct debug_policy *policy = image->policy;
    bool is_rehearsing = policy && policy->is_rehearsing;
    while (!is_answered(info, question, text)) {
        if (is_rehearsing && policy->has_put_off) {
            error_fail(error, "the debug information of %s is still being read", image->name);
            return fail_with_code(error, EAGAIN);
        }
        if (!info->job)
            (is_rehearsing ? debug_job_start : debug_job_run)(add_job(image, question, text));
        if (!settle(info, is_rehearsing ? BRIEF_WAIT_NS : INT64_MAX) && is_rehearsing)
            policy->has_put_off = true;
    }
    if (info->failure && error)
        *error = *info->failure;
    return !info->failure;
}

bool debug_load(struct image *image, struct error *error)
{
    return ask(image, QUESTION_NONE, "", error);
}

bool debug_info_is_loaded(struct image *image)
{
    struct debug_info *info = info_of(image);
    if (!info->data && !info->failure && !info->job) {
        debug_job_start(add_job(image, QUESTION_NONE, ""));
        settle(info, BRIEF_WAIT_NS);
    }
    if (!info->data)
        settle(info, 0);
    return info->data != NULL;
}

bool debug_info_is_busy(struct debug_info *info)
{
    return info && !settle(info, 0);
}

void debug_info_trim(const struct debug_info *info)
{
    if (info && info->data)
        debug_data_trim(info->data);
}

void debug_info_destroy(struct debug_info *info)
{
    if (!info)
        return;
    if (info->job)
        info->job->is_cancelled = true;
    settle(info, INT64_MAX);
    table_each(entry, &info->answers) {
        struct answer *answer = entry->value;
        vec_finish(&answer->units);
        free(answer->failure);
    }
    table_finish_freeing(&info->answers);
    table_each(entry, &info->functions)
        unit_functions_destroy(entry->value);
    table_finish(&info->functions);
    unit_reader_destroy(info->reader);
    unit_search_destroy(info->search);
    debug_data_destroy(info->data);
    free(info->failure);
    free(info);
}

static bool find_units(struct image *image, enum debug_question question, const char *text,
                       struct debug_units *units, struct error *error)
{
    const struct answer *answer =
        ask(image, question, text, error)
            ? table_get(&image->debug_info->answers, question_key(question, text))
            : NULL;
    if (!answer || answer->failure)
        return answer && error_fail(error, "%s", answer->failure);
    vec_each(offset, &answer->units)
        vec_push(units, *offset);
    return true;
}

bool debug_units_naming(struct image *image, const struct pattern *pattern,
                        struct debug_units *units, struct error *error)
{
    return find_units(image, QUESTION_NAME, pattern->glob, units, error);
}

bool debug_units_of_file(struct image *image, const char *path, struct debug_units *units,
                         struct error *error)
{
    return find_units(image, QUESTION_FILE, path, units, error);
}

bool debug_unit_open(struct image *image, uint64_t offset, Dwarf_Die *unit, struct error *error)
{
    if (!debug_load(image, error))
        return false;
    struct debug_info *info = image->debug_info;
    const struct debug_unit *found = debug_data_unit(info->data, offset);
    if (!found)
        return error_fail(error, "%s has no unit at 0x%" PRIx64, image->name, offset);
    debug_data_count_read(info->data, &info->tally, found->size);
    return unit_reader_open(info->reader, found, unit, error);
}

/* The units whose code holds an address, one after the other. */
struct covering {
    struct debug_info *info;
    uint64_t address;
    const struct mapped_range *range;
    const struct debug_unit *unit;
    int count;
};

static bool next_covering(struct covering *covering)
{
    const struct debug_data *data = covering->info->data;
    if (covering->count++ == MAX_UNITS_AT_ADDRESS)
        return false;
    covering->range = range_map_next(&data->code, covering->address, covering->range);
    if (covering->range)
        covering->unit = &data->units.items[covering->range->value];
    return covering->range != NULL;
}

static bool fail_as_uncovered(const struct image *image, struct error *error)
{
    error_fail(error, "the debug information of %s leaves this code out: build its file with -g",
               image->name);
    return fail_with_code(error, ENODATA);
}

bool debug_line_unit_at(struct image *image, uint64_t address, Dwarf_Die *unit)
{
    struct covering covering = {image->debug_info, .address = address};
    return next_covering(&covering) &&
           unit_reader_skeleton(covering.info->reader, covering.unit, unit);
}

bool debug_unit_at(struct image *image, uint64_t address, Dwarf_Die *unit, struct error *error)
{
    if (!debug_load(image, error))
        return false;
    struct covering covering = {image->debug_info, .address = address};
    if (!next_covering(&covering))
        return fail_as_uncovered(image, error);
    return unit_reader_open(covering.info->reader, covering.unit, unit, error);
}

static const struct unit_functions *functions_of(const struct covering *covering, Dwarf_Die *unit,
                                                 struct error *error)
{
    struct debug_info *info = covering->info;
    if (!unit_reader_open(info->reader, covering->unit, unit, error))
        return NULL;
    struct unit_functions *functions = table_get(&info->functions, covering->unit->offset);
    if (!functions) {
        functions = unit_functions_create(unit, info->lowest);
        table_put(&info->functions, covering->unit->offset, functions);
        debug_data_count_read(info->data, &info->tally, covering->unit->size);
    }
    if (!functions->is_damaged)
        return functions;
    error_fail(error, "the unit at 0x%" PRIx64 " is damaged", covering->unit->offset);
    debug_data_blame(info->data, error);
    return NULL;
}

bool debug_function_at(struct image *image, uint64_t address, Dwarf_Die *unit, Dwarf_Die *function,
                       struct error *error)
{
    if (!debug_load(image, error))
        return false;
    bool has_failed = false;
    for (struct covering covering = {image->debug_info, .address = address};
         next_covering(&covering);) {
        const struct unit_functions *functions = functions_of(&covering, unit, error);
        const struct mapped_range *range =
            functions ? range_map_next(&functions->code, address, NULL) : NULL;
        has_failed |= !functions;
        if (range) {
            *function = functions->entries.items[range->value];
            return true;
        }
    }
    return !has_failed && fail_as_uncovered(image, error);
}

bool debug_function_starting(struct image *image, uint64_t address, size_t index,
                             Dwarf_Die *function)
{
    if (!debug_load(image, NULL))
        return false;
    for (struct covering covering = {image->debug_info, .address = address};
         next_covering(&covering);) {
        Dwarf_Die unit;
        const struct unit_functions *functions = functions_of(&covering, &unit, NULL);
        for (const struct mapped_range *range = NULL;
             functions && (range = range_map_next(&functions->code, address, range)) &&
             range->start == address;)
            if (index-- == 0) {
                *function = functions->entries.items[range->value];
                return true;
            }
    }
    return false;
}
