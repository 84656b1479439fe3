#include "collectors/attach/filters.h"

#include "collectors/attach/rules.h"
#include "collectors/rows/field_specs.h"

#include <bpf/bpf.h>
#include <math.h>
#include <string.h>

_Static_assert((int)FILTER_ACCEPT == (int)PD_ACCEPT, "jumps pass to the kernel unchanged");
_Static_assert((int)FILTER_MAX_STRING_BYTES < (int)PD_CONSTANT_BYTES, "and strings with a NUL");

enum {
    MOST_NAMED_ENUMERATORS = 8
};

/* One test on its way to the kernel. */
struct translation {
    const struct filter *filter;
    const struct filter_test *test;
    const struct field_spec *spec;
    struct pd_test *out;
    struct error *error;
};

#define BLAME_CONSTANT(job, ...) \
    filter_blame((job)->error, (job)->filter->text, (job)->test->constant_offset, __VA_ARGS__)

static const struct field_spec *field_named(const struct probe_rule *rule, const char *name)
{
    vec_each(spec, &rule->fields)
        if (filter_same_field(spec->name, name))
            return spec;
    return NULL;
}

void filters_add_paths(struct probe_rule *rule, const struct filter *filter, struct arena *arena)
{
    for (size_t i = 0; filter && i < filter->tests.count; i++) {
        const char *name = filter->tests.items[i].field;
        if (field_named(rule, name))
            continue;
        fields_add_path(rule, name, arena);
        /* By this address the binder knows that a glob's functions were asked for one field. */
        ((struct field_spec *)rule->fields.items)[rule->fields.count - 1].name = name;
    }
}

static void set_empty_range(struct pd_test *test)
{
    test->low = 1;
    test->high = 0;
}

static bool set_integer_range(const struct translation *job, long double number)
{
    const struct field_spec *spec = job->spec;
    bool is_signed = spec->kind == VALUE_SIGNED;
    long double least = is_signed ? -ldexpl(1, 8 * spec->size - 1) : 0;
    long double most = ldexpl(1, 8 * spec->size - is_signed) - 1;
    enum filter_comparison comparison = job->test->comparison;
    long double low = comparison == FILTER_GREATER ? floorl(number) + 1 : ceill(number);
    long double high = comparison == FILTER_LESS ? ceill(number) - 1 : floorl(number);
    low = comparison == FILTER_LESS ? least : fmaxl(low, least);
    high = comparison == FILTER_GREATER ? most : fminl(high, most);
    if (low > high && comparison == FILTER_EQUAL)
        return BLAME_CONSTANT(job, "%s is a whole number from %.0Lf to %.0Lf", spec->name, least,
                              most);
    job->out->is_signed = is_signed;
    set_empty_range(job->out);
    if (low <= high) {
        job->out->low = pd_order(job->out, is_signed ? (uint64_t)(int64_t)low : (uint64_t)low);
        job->out->high = pd_order(job->out, is_signed ? (uint64_t)(int64_t)high : (uint64_t)high);
    }
    return true;
}

static uint64_t real_order(const struct pd_test *test, long double number)
{
    union {
        float narrow;
        double wide;
        uint32_t narrow_bits;
        uint64_t wide_bits;
    } real = {.wide = (double)number};
    if (!test->shift)
        return pd_order(test, real.wide_bits);
    real.narrow = (float)number;
    return pd_order(test, real.narrow_bits);
}

/* The constant is rounded to the field's type, as it would be in the source. */
static bool set_real_range(const struct translation *job)
{
    struct pd_test *out = job->out;
    long double number = job->test->number;
    out->is_signed = out->is_float = true;
    out->shift = job->spec->size == sizeof(float) ? 32 : 0;
    out->low = real_order(out, number == 0 ? -0.0 : number);
    out->high = real_order(out, number == 0 ? 0.0 : number);
    if (job->test->comparison == FILTER_LESS) {
        out->high = out->low - 1;
        out->low = real_order(out, -INFINITY);
    } else if (job->test->comparison == FILTER_GREATER) {
        out->low = out->high + 1;
        out->high = real_order(out, INFINITY);
    }
    return true;
}

static bool blame_enumerator(const struct translation *job)
{
    const struct enumerators *known = &job->spec->enumerators;
    if (!known->count)
        return BLAME_CONSTANT(job, "%s is a number, and has no enumerators", job->spec->name);
    struct arena *scratch = arena_create();
    const char *names = known->items[0].name;
    for (size_t i = 1; i < MIN(known->count, MOST_NAMED_ENUMERATORS); i++)
        names = arena_printf(scratch, "%s, %s", names, known->items[i].name);
    BLAME_CONSTANT(job, "%s has no such enumerator; it has %s%s", job->spec->name, names,
                   known->count > MOST_NAMED_ENUMERATORS ? " and more" : "");
    arena_release(scratch);
    return false;
}

static bool translate_number(const struct translation *job)
{
    const struct filter_test *test = job->test;
    job->out->kind = PD_TEST_RANGE;
    if (test->comparison == FILTER_PREFIX)
        return BLAME_CONSTANT(job, "%s is no string, so it has no prefix", job->spec->name);
    if (test->constant == FILTER_NUMBER)
        return job->spec->kind == VALUE_REAL ? set_real_range(job)
                                             : set_integer_range(job, test->number);
    uint64_t number = 0;
    if (!field_enumerator(job->spec, test->text, &number) &&
        !field_enumerator(job->spec, filter_unqualified(test->text), &number))
        return blame_enumerator(job);
    return set_integer_range(job, job->spec->kind == VALUE_SIGNED ? (long double)(int64_t)number
                                                                  : (long double)number);
}

static bool translate_text(const struct translation *job, struct pd_filter *filter, size_t *used)
{
    const struct filter_test *test = job->test;
    const char *name = job->spec->name;
    size_t length = strlen(test->text);
    if (test->comparison == FILTER_LESS || test->comparison == FILTER_GREATER)
        return BLAME_CONSTANT(job, "%s is a string: compare it with ==, != or ^=", name);
    if (test->constant_offset == test->field_offset)
        return BLAME_CONSTANT(job, "%s is a string: compare it, as in %s != \"\"", name, name);
    if (job->spec->is_type_name)
        return BLAME_CONSTANT(job, "the kernel sees %s mangled: capture it as a str to compare it",
                              name);
    if (length > job->spec->size)
        return BLAME_CONSTANT(job, "only %d bytes of %s are kept", job->spec->size, name);
    if (*used + length >= PD_CONSTANTS_BYTES)
        return BLAME_CONSTANT(job, "the strings of a condition hold %d bytes together",
                              PD_CONSTANTS_BYTES);
    job->out->kind = test->comparison == FILTER_PREFIX ? PD_TEST_PREFIX : PD_TEST_TEXT;
    job->out->constant_offset = (uint16_t)*used;
    job->out->length = (uint16_t)(length + (job->out->kind == PD_TEST_TEXT));
    memcpy(filter->constants + *used, test->text, length);
    *used += length + 1;
    return true;
}

static bool translate(const struct translation *job, struct pd_filter *filter, size_t *used)
{
    const struct field_spec *spec = job->spec;
    /* Such a field is never read, and the row says why. It may be there in a glob's other rows. */
    if (job->test->constant != FILTER_NULL && spec->missing)
        return true;
    if (job->test->constant != FILTER_NULL)
        return spec->kind == VALUE_TEXT ? translate_text(job, filter, used) : translate_number(job);
    job->out->kind = PD_TEST_NULL;
    if (spec->kind != VALUE_HEX)
        set_empty_range(job->out);
    return true;
}

bool filters_translate(const struct live_row *row, const struct probe_rule *rule,
                       struct pd_filter *filter, struct error *error)
{
    size_t used = 0;
    struct pd_test *out = filter->tests;
    vec_each(test, &rule->where->tests) {
        const struct field_spec *spec = field_named(rule, test->field);
        if (!spec || !spec->kind)
            return filter_blame(error, rule->where->text, test->field_offset,
                                "it has no such field: name one with --fields");
        *out = (struct pd_test){
            .field = (uint8_t)(spec - rule->fields.items),
            .negated = test->negated,
            .at_exit = row->kind == ROW_FUNCTION && spec->argument == FIELD_RESULT,
            .if_true = test->if_true,
            .if_false = test->if_false,
        };
        for (const struct field_spec *before = rule->fields.items; before < spec; before++)
            out->value_offset += (uint16_t)fields_text_room(before);
        if (!translate(&(struct translation){rule->where, test, spec, out++, error}, filter, &used))
            return false;
    }
    return true;
}

/* The rows of a glob mostly have the same filter, and share it. 0 if there is no room. */
static uint32_t store(int filters_fd, const struct pd_filter *filter)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof *filter; i++)
        hash = pd_mix(hash, ((const uint8_t *)filter)[i]);
    struct pd_filter present;
    uint32_t id = (uint32_t)hash | 1;
    for (; bpf_map_lookup_elem(filters_fd, &id, &present) == 0; id += 2)
        if (memcmp(&present, filter, sizeof present) == 0)
            return id;
    return bpf_map_update_elem(filters_fd, &id, filter, BPF_NOEXIST) == 0 ? id : 0;
}

static void remember_strings(struct probes *probes, const struct filter *filter,
                             const struct pd_filter *translated)
{
    for (size_t i = 0; i < filter->tests.count; i++) {
        const char *text = filter->tests.items[i].text;
        bool is_new = translated->tests[i].kind == PD_TEST_TEXT ||
                      translated->tests[i].kind == PD_TEST_PREFIX;
        vec_each(known, &probes->compared_strings)
            is_new &= strcmp(*known, text) != 0;
        if (is_new)
            vec_push(&probes->compared_strings, text);
    }
}

/* Why the row's filter never gets to see a result, or NULL. */
static const char *lack_of_results(const struct probes *probes, const struct live_row *row)
{
    if (probes->options.returns == RETURNS_NONE)
        return "no result is read while calls are only counted";
    vec_each(span, &probes->rules->spans)
        if ((*span)->row && (*span)->row->id == row->id &&
            !(*span)->settings.points.items[0].on_return)
            return "a span is judged at its first point, which has no result yet";
    return NULL;
}

static bool check_results(const struct probes *probes, const struct live_row *row,
                          const struct probe_rule *rule, struct error *error)
{
    const char *lack = lack_of_results(probes, row);
    vec_each(test, &rule->where->tests)
        if (lack && field_named(rule, test->field)->argument == FIELD_RESULT)
            return filter_blame(error, rule->where->text, test->field_offset, "%s", lack);
    return true;
}

bool filters_load(struct probes *probes, const struct live_row *row, const struct probe_rule *rule,
                  uint32_t *id, struct error *error)
{
    *id = 0;
    if (!rule->where)
        return true;
    struct pd_filter filter = {0};
    if (!filters_translate(row, rule, &filter, error) || !check_results(probes, row, rule, error))
        return error_prefix(error, "cannot filter %s", row->name);
    remember_strings(probes, rule->where, &filter);
    *id = store(probes->maps->filters_fd, &filter);
    return *id || error_fail(error, "cannot filter %s: a session holds %d different filters",
                             row->name, PD_MAX_FILTERS);
}
