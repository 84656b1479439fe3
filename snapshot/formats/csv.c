#include "snapshot/formats/csv.h"

#include "base/clock.h"
#include "base/text.h"
#include "snapshot/stats.h"
#include "snapshot/value.h"

#include <string.h>

static void append(struct csv_text *out, const char *bytes, size_t length)
{
    if (out->count + length >= out->capacity) {
        out->capacity = 2 * (out->count + length) + 1;
        out->items = xrealloc(out->items, out->capacity, 1);
    }
    memcpy(out->items + out->count, bytes, length);
    out->count += length;
}

static void append_digits(struct csv_text *out, uint64_t number, unsigned base, int at_least)
{
    char digits[20];
    size_t start = sizeof digits;
    for (; number || at_least > 0; number /= base, at_least--)
        digits[--start] = "0123456789abcdef"[number % base];
    append(out, digits + start, sizeof digits - start);
}

/* Every cell ends with a comma, and end_record makes a newline of the last one. */
static void end_record(struct csv_text *out)
{
    out->items[out->count - 1] = '\n';
}

static void add_trusted(struct csv_text *out, const char *text)
{
    append(out, text, strlen(text));
    vec_push(out, ',');
}

static void add_count(struct csv_text *out, int64_t count)
{
    if (count >= 0)
        append_digits(out, (uint64_t)count, 10, 1);
    vec_push(out, ',');
}

static bool starts_formula(const char *text)
{
    text += strspn(text, " ");
    return *text == '=' || *text == '+' || *text == '-' || *text == '@';
}

/* In much of Europe a spreadsheet splits cells at semicolons, so those are quoted too. */
static bool is_plain(const char *text)
{
    for (; *text; text++) {
        unsigned char c = (unsigned char)*text;
        if (c < ' ' || c > '~' || c == '"' || c == ',' || c == ';')
            return false;
    }
    return true;
}

static void add_text(struct csv_text *out, const char *text)
{
    text = text ? text : "";
    if (is_plain(text) && !starts_formula(text)) {
        add_trusted(out, text);
        return;
    }
    char *clean = text_clean(text, strlen(text));
    append(out, "\"'", starts_formula(clean) ? 2 : 1);
    const char *rest = clean;
    for (const char *quote; (quote = strchr(rest, '"')); rest = quote + 1) {
        append(out, rest, (size_t)(quote - rest));
        append(out, "\"\"", 2);
    }
    append(out, rest, strlen(rest));
    append(out, "\",", 2);
    free(clean);
}

static void add_caller(struct csv_text *out, const struct frame *caller)
{
    if (caller && !caller->function) {
        append(out, "0x", 2);
        append_digits(out, caller->address, 16, 1);
    }
    add_text(out, caller ? caller->function : NULL);
    add_text(out, caller ? caller->module : NULL);
}

static void add_flag(struct csv_text *out, bool flag)
{
    add_trusted(out, flag ? "true" : "false");
}

/* All that comes before the fields. */
static void start_log_row(struct csv_text *out, uint64_t run, const struct log_row *row)
{
    static const char *const kinds[] = {
        [LOG_CALL] = "call", [LOG_STEP] = "step", [LOG_EVENT] = "event"};
    append_digits(out, run, 16, 16);
    vec_push(out, '-');
    append_digits(out, row->serial, 10, 1);
    vec_push(out, ',');
    add_trusted(out, clock_format_iso(row->at_ns, 6).text);
    add_count(out, row->pid);
    add_count(out, row->tid);
    add_text(out, row->thread);
    add_text(out, row->category);
    add_text(out, row->name);
    add_trusted(out, kinds[row->kind]);
    add_text(out, row->kind == LOG_STEP ? row->step : NULL);
    add_caller(out, row->caller);
    add_count(out, row->step_ns);
    add_count(out, row->total_ns);
}

void csv_add_log_row(struct csv_text *out, uint64_t run, const struct log_row *row)
{
    start_log_row(out, run, row);
    char *fields = row->fields.count ? fields_format(&row->fields) : NULL;
    add_text(out, fields);
    free(fields);
    add_flag(out, row->at_least);
    end_record(out);
}

void csv_add_basic_log_row(struct csv_text *out, uint64_t run, const struct log_row *row)
{
    start_log_row(out, run, row);
    char *fields = fields_format(&row->fields);
    char *marked = row->at_least ? xprintf("%s%sat_least=true", fields, *fields ? " " : "") : NULL;
    add_text(out, marked ? marked : fields);
    free(marked);
    free(fields);
    end_record(out);
}

/* What the records of one row or event, and of its parts, have in common. */
struct subject {
    const char *name, *module, *category;
    bool sampled;
    int64_t found_max_ns;
    enum accuracy count_accuracy;
};

static int64_t timed_max_ns(const struct figures *figures)
{
    return figures->completed != 0 ? figures->max_ns : UNKNOWN;
}

static void add_figures(struct csv_text *out, const struct figures *figures, int64_t max_ns)
{
    bool timed = figures->completed != 0;
    bool summed = !figures_only_counted(figures);
    const int64_t counts[] = {
        figures->calls,
        figures->completed,
        figures->in_flight,
        figures->abandoned,
        figures->untimed,
        summed ? figures->total_ns : UNKNOWN,
        summed ? figures->self_ns : UNKNOWN,
        timed ? figures->min_ns : UNKNOWN,
        max_ns,
        figures_mean_ns(figures),
        figures_quantile_ns(figures, 0.5),
        figures_quantile_ns(figures, 0.9),
        figures_quantile_ns(figures, 0.99),
        figures_quantile_ns(figures, 0.999),
    };
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        add_count(out, counts[i]);
}

/* Up to and with the figures. `part` is NULL for the subject itself, which has the found calls. */
static void start_record(struct csv_text *out, const struct subject *subject, const char *kind,
                         const char *part, const struct figures *figures)
{
    add_text(out, subject->name);
    add_text(out, subject->module);
    add_text(out, subject->category);
    add_trusted(out, kind);
    add_text(out, part);
    add_figures(out, figures, MAX(timed_max_ns(figures), part ? UNKNOWN : subject->found_max_ns));
    add_flag(out, subject->sampled);
}

static void end_with_accuracy(struct csv_text *out, const struct subject *subject)
{
    add_trusted(out, subject->count_accuracy ? accuracy_names[subject->count_accuracy] : "");
    end_record(out);
}

static void end_part_record(struct csv_text *out, const struct subject *subject,
                            const struct figures *figures)
{
    append(out, ",,,,,,", 6);
    add_flag(out, subject->found_max_ns > timed_max_ns(figures));
    append(out, ",,,", 3);
    end_with_accuracy(out, subject);
}

static void add_real(struct csv_text *out, double real)
{
    char number[40] = "";
    if (real >= 0)
        snprintf(number, sizeof number, "%.9g", real);
    add_trusted(out, number);
}

static void add_subject_columns(struct csv_text *out, struct estimate rate, const struct row *row,
                                const char *const *notes, size_t note_count)
{
    add_real(out, rate.value);
    add_count(out, row ? row->floor_ns : UNKNOWN);
    add_count(out, row ? row_net_mean_ns(row) : UNKNOWN);
    struct csv_text joined = {0};
    for (size_t i = 0; i < note_count; i++) {
        append(&joined, " | ", i ? 3 : 0);
        append(&joined, notes[i], strlen(notes[i]));
    }
    vec_push(&joined, '\0');
    add_text(out, joined.items);
    vec_finish(&joined);
    add_real(out, rate.low);
    add_real(out, rate.high);
    add_flag(out, row && row_max_is_found(row));
    add_count(out, row ? row->found.completed : UNKNOWN);
}

static void add_filter(struct csv_text *out, const char *where, int64_t filtered)
{
    add_text(out, where);
    add_count(out, where || filtered ? filtered : UNKNOWN);
}

static struct figures only_a_count(int64_t count)
{
    return (struct figures){count,   UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN,
                            UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, {0}};
}

static void add_split(struct csv_text *out, const struct subject *subject, const char *field,
                      const struct split *split, struct figures figures)
{
    char *value = split_format(split);
    char *part = xprintf("%s=%s", field, value);
    start_record(out, subject, "split", part, &figures);
    end_part_record(out, subject, &figures);
    free(part);
    free(value);
}

static void add_row(struct csv_text *out, const struct row *row, const char *kind,
                    const struct snapshot *snapshot)
{
    struct subject subject = {row->name,
                              row->module,
                              row->category,
                              row_is_sampled(row),
                              row_found_since(row, NULL).max_ns,
                              row->count_accuracy};
    start_record(out, &subject, kind, NULL, &row->figures);
    add_subject_columns(out, row_rate(row, snapshot, NULL), row, row->notes.items,
                        row->notes.count);
    add_filter(out, row->where, row->filtered);
    end_with_accuracy(out, &subject);
    vec_each(step, &row->steps) {
        start_record(out, &subject, "step", step->name, &step->figures);
        end_part_record(out, &subject, &step->figures);
    }
    vec_each(split, &row->by)
        add_split(out, &subject, row->by_field, split, split->figures);
}

static void add_event(struct csv_text *out, const struct event *event,
                      const struct snapshot *snapshot)
{
    struct subject subject = {event->name,     event->module,
                              event->category, event_is_sampled(event),
                              UNKNOWN,         event->count_accuracy};
    struct figures figures = only_a_count(event->count);
    start_record(out, &subject, "event", NULL, &figures);
    add_subject_columns(out, event_rate(event, snapshot, NULL), NULL, event->notes.items,
                        event->notes.count);
    add_filter(out, event->where, event->filtered);
    end_with_accuracy(out, &subject);
    vec_each(split, &event->by)
        add_split(out, &subject, event->by_field, split, only_a_count(split->figures.calls));
}

void snapshot_write_csv(FILE *stream, const struct snapshot *snapshot)
{
    struct csv_text out = {0};
    add_trusted(&out, "name,module,category,kind,part,calls,completed,in_flight,abandoned,untimed,"
                      "total_ns,self_ns,min_ns,max_ns,mean_ns,p50_ns,p90_ns,p99_ns,p999_ns,"
                      "sampled,rate,floor_ns,net_mean_ns,notes,"
                      "rate_low,rate_high,max_at_least,found_calls,where,filtered,count_accuracy");
    end_record(&out);
    vec_each(row, &snapshot->functions)
        add_row(&out, row, "function", snapshot);
    vec_each(row, &snapshot->spans)
        add_row(&out, row, "span", snapshot);
    vec_each(event, &snapshot->events)
        add_event(&out, event, snapshot);
    fwrite(out.items, 1, out.count, stream);
    vec_finish(&out);
}
