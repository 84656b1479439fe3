#include "collectors/recorded/totals.h"

#include "collectors/maps/figures.h"
#include "snapshot/figures.h"
#include "snapshot/value.h"

#define NO_FIGURES ((struct figures){.min_ns = UNKNOWN, .max_ns = UNKNOWN})
#define MOST_IN_BUCKET (INT64_C(1) << 48)

_Static_assert((int)RECORDING_SUB_BUCKETS == (int)PD_SUB_BUCKETS &&
                   (int)RECORDING_OCTAVES == (int)PD_OCTAVES,
               "every row has the same buckets");

enum {
    MOST_EXCEPTION_TYPES = 32
};

enum part_kind {
    PART_REST, /* the calls that are in no split */
    PART_SPLIT,
    PART_UNSPLIT,   /* open calls whose value is still to come */
    PART_EXCEPTION, /* from here on they have only `calls`, and are in no sum */
    PART_FILTERED,
    PART_SINCE_START, /* of a step: the time since its span began */
};

struct part {
    struct part *next; /* of its row */
    uint64_t key;
    uint32_t row_id;
    const char *by; /* the field that its calls were split by, or NULL */
    enum part_kind kind;
    struct split split;
    bool is_listed;
};

struct totals {
    struct arena *arena;
    struct table by_key, by_row;
};

struct parts VEC_OF(struct part *);

struct reader {
    struct totals *totals;
    const struct sources *sources;
    struct source *source;
    size_t chunks_left; /* more cannot be in use, unless the target lies */
};

struct totals *totals_create(void)
{
    struct totals *totals = xcalloc(1, sizeof *totals);
    totals->arena = arena_create();
    return totals;
}

void totals_destroy(struct totals *totals)
{
    if (!totals)
        return;
    arena_release(totals->arena);
    table_finish(&totals->by_key);
    table_finish(&totals->by_row);
    free(totals);
}

static struct figures figures_copy(struct arena *arena, struct figures figures)
{
    figures.histogram.items = arena_copy_vec(arena, &figures.histogram);
    return figures;
}

static void add_part(struct totals *totals, uint32_t row, const char *by, enum part_kind kind,
                     struct value value, struct figures figures)
{
    uint64_t key = hash_number(
        hash_number(hash_text(row, by ? by : ""), kind << 16 | value.kind << 1 | value.cut),
        value.text ? hash_text(0, value.text) : value.number);
    struct part *part = table_get(&totals->by_key, key);
    if (part) {
        part->split.figures = figures_add(totals->arena, &part->split.figures, &figures);
        return;
    }
    value.text = arena_strdup(totals->arena, value.text);
    part = arena_new(totals->arena, struct part, 1);
    *part = (struct part){table_get(&totals->by_row, row),
                          key,
                          row,
                          by,
                          kind,
                          .split = {.value = value, .figures = figures}};
    table_put(&totals->by_key, key, part);
    table_put(&totals->by_row, row, part);
}

static void add(struct totals *totals, const struct agent_row *row, enum part_kind kind,
                struct value value, struct figures figures)
{
    add_part(totals, row->live.id, kind < PART_UNSPLIT ? row->live.rule.by : NULL, kind, value,
             figures);
}

static void add_count(struct totals *totals, const struct agent_row *row, enum part_kind kind,
                      const char *text, uint64_t count)
{
    struct figures figures = NO_FIGURES;
    figures.calls = recorded_amount(count);
    if (count)
        add(totals, row, kind, (struct value){VALUE_TEXT, .text = text}, figures);
}

static size_t read_buckets(struct reader *reader, const struct recorded_figures *sums,
                           struct bucket *buckets, size_t *chunk_count)
{
    size_t count = *chunk_count = 0;
    for (size_t octave = 0; octave < RECORDING_OCTAVES && *chunk_count < reader->chunks_left;
         octave++) {
        uint32_t index = RECORDED_LOAD(sums->chunks[octave]) % RECORDING_CHUNKS;
        *chunk_count += index > 0;
        for (size_t i = 0; index && i < RECORDING_SUB_BUCKETS; i++) {
            uint64_t calls = RECORDED_LOAD(reader->source->recording->chunks[index].counts[i]);
            if (calls)
                buckets[count++] = (struct bucket){figures_bucket_start_ns(octave, i),
                                                   figures_bucket_start_ns(octave, i + 1),
                                                   MIN(recorded_amount(calls), MOST_IN_BUCKET)};
        }
    }
    return count;
}

static int64_t within(int64_t ns, const struct bucket *bucket)
{
    return MIN(MAX(ns, bucket->from_ns), bucket->to_ns - 1);
}

static struct figures read_figures(struct reader *reader, const struct recorded_figures *sums)
{
    struct figures figures = NO_FIGURES;
    struct bucket buckets[RECORDING_OCTAVES * RECORDING_SUB_BUCKETS];
    size_t count = 0, chunk_count = 0;
    uint64_t total_ns = 0;
    /* A sum and its buckets agree if no call ended in between. */
    for (int tries = 0; !tries || (tries < 3 && total_ns != RECORDED_LOAD(sums->total_ns));
         tries++) {
        total_ns = RECORDED_LOAD(sums->total_ns);
        count = read_buckets(reader, sums, buckets, &chunk_count);
    }
    reader->chunks_left -= chunk_count;
    for (size_t i = 0; i < count; i++)
        figures.completed += buckets[i].count;
    if (count) {
        figures.total_ns = recorded_amount(total_ns);
        figures.self_ns = count_since(figures.total_ns, recorded_amount(sums->child_ns));
        figures.max_ns = within(recorded_amount(sums->max_ns), &buckets[count - 1]);
        figures.min_ns = within(recorded_amount(~sums->inverted_min_ns), buckets);
        figures.min_ns = MIN(figures.min_ns, figures.max_ns);
        figures.histogram = (struct histogram){
            arena_copy(reader->totals->arena, buckets, count, sizeof *buckets), count};
    }
    figures.abandoned = recorded_amount(RECORDED_LOAD(sums->abandoned)) % MOST_IN_BUCKET;
    figures.untimed = recorded_amount(RECORDED_LOAD(sums->untimed)) % MOST_IN_BUCKET;
    figures.calls = figures.completed + figures.abandoned + figures.untimed;
    return figures;
}

static void read_rest(struct reader *reader, const struct agent_row *row,
                      const struct recorded_figures *sums)
{
    struct figures figures = read_figures(reader, sums);
    if (figures.calls)
        add(reader->totals, row, PART_REST, (struct value){0}, figures);
}

static void read_split(struct reader *reader, const struct recorded_split *shared)
{
    if (!RECORDED_LOAD(shared->key))
        return;
    struct recorded_split split = *shared;
    const struct agent_row *row = source_row(reader->source, split.row);
    if (!row || !row->capture || !row->capture->is_split)
        return;
    struct value value = {0};
    if (split.read)
        value = capture_value(&row->live.rule.fields.items[row->capture->by_field],
                              &reader->sources->runtime->codec, split.number,
                              (struct bytes){(const uint8_t *)split.text, sizeof split.text},
                              split.cut, reader->totals->arena);
    add(reader->totals, row, PART_SPLIT, value, read_figures(reader, &shared->figures));
}

static void read_failure(struct reader *reader, uint32_t index)
{
    struct source *source = reader->source;
    if (!RECORDED_LOAD(source->recording->failures[index].key))
        return;
    struct recorded_failure failure = source->recording->failures[index];
    const struct agent_row *row = source_row(source, (uint32_t)failure.row);
    if (!row)
        return;
    char *name = table_get(&source->failure_names, index);
    if (!name && (name = reader->sources->runtime->name_failure(source->owner, failure.type)))
        table_put(&source->failure_names, index, name);
    add_count(reader->totals, row, PART_EXCEPTION, name ? name : "(unknown)", failure.count);
}

void totals_add_source(struct totals *totals, const struct sources *sources, struct source *source)
{
    struct reader reader = {totals, sources, source, RECORDING_CHUNKS};
    struct recording *recording = source->recording;
    /* These first, so that they never come to more than the abandoned calls. */
    for (uint32_t i = recorded_last(&recording->last_failure, RECORDING_FAILURES); i; i--)
        read_failure(&reader, i);
    table_each(entry, &source->rows) {
        const struct recorded_row *row = &recording->rows[entry->key];
        read_rest(&reader, entry->value, &row->figures);
        add_count(totals, entry->value, PART_FILTERED, "", RECORDED_LOAD(row->filtered));
        if (((const struct agent_row *)entry->value)->span)
            add_count(totals, entry->value, PART_SINCE_START, "",
                      RECORDED_LOAD(row->figures.child_ns));
    }
    for (uint32_t i = recorded_last(&recording->last_shard, RECORDING_SHARDS); i; i--) {
        const struct recorded_shard *shard = &recording->shards[i];
        uint32_t row = RECORDED_LOAD(shard->key) ? (uint32_t)RECORDED_LOAD(shard->row) : 0;
        if (source_row(source, row))
            read_rest(&reader, source_row(source, row), &shard->figures);
    }
    for (uint32_t i = recorded_last(&recording->last_split, RECORDING_SPLITS); i; i--)
        read_split(&reader, &recording->splits[i]);
}

void totals_add(struct totals *totals, const struct totals *more)
{
    table_each(entry, &more->by_key) {
        const struct part *part = entry->value;
        add_part(totals, part->row_id, part->by, part->kind, part->split.value,
                 figures_copy(totals->arena, part->split.figures));
    }
}

void totals_add_open(struct totals *totals, const struct agent_row *row, const struct value *value,
                     bool is_given_up)
{
    struct figures one = NO_FIGURES;
    one.calls = 1;
    one.abandoned = is_given_up;
    one.in_flight = !is_given_up;
    add(totals, row, value ? PART_SPLIT : PART_UNSPLIT, value ? *value : (struct value){0}, one);
}

static int compare_parts(const void *a, const void *b)
{
    const struct split *left = &(*(struct part *const *)a)->split;
    const struct split *right = &(*(struct part *const *)b)->split;
    int order = COMPARE(split_weight(&right->figures), split_weight(&left->figures));
    return order ? order : split_compare(left, right);
}

/* Its calls up to the last snapshot that had them among the others. */
static const struct figures *unlisted_of(const struct totals *before, const struct part *part,
                                         struct arena *arena)
{
    const struct part *earlier = before ? table_get(&before->by_key, part->key) : NULL;
    if (!earlier || (earlier->is_listed && !earlier->split.unlisted))
        return NULL;
    struct figures copy =
        figures_copy(arena, earlier->is_listed ? *earlier->split.unlisted : earlier->split.figures);
    return arena_copy(arena, &copy, 1, sizeof copy);
}

static void list_splits(struct totals *totals, const struct totals *before, struct parts *parts,
                        struct figures other, struct arena *arena, struct row *row)
{
    vec_sort(parts, compare_parts);
    struct split *list = arena_new(arena, struct split, MIN(parts->count, SPLITS_KEPT) + 1);
    row->by.items = list;
    vec_each(each, parts) {
        struct split *split = &(*each)->split;
        (*each)->is_listed = row->by.count < SPLITS_KEPT;
        if (!(*each)->is_listed) {
            other = figures_add(totals->arena, &other, &split->figures);
            continue;
        }
        split->unlisted = unlisted_of(before, *each, totals->arena);
        struct split *shown = &list[row->by.count++];
        *shown = (struct split){.value = split->value,
                                .figures = figures_copy(arena, split->figures),
                                .unlisted = unlisted_of(before, *each, arena)};
        shown->value.text = arena_strdup(arena, split->value.text);
    }
    if (other.calls)
        list[row->by.count++] =
            (struct split){.other = true, .figures = figures_copy(arena, other)};
}

static void list_exceptions(struct parts *parts, struct arena *arena, struct row *row)
{
    vec_sort(parts, compare_parts);
    row->exceptions.count = MIN(parts->count, MOST_EXCEPTION_TYPES);
    struct exception_count *list = arena_new(arena, struct exception_count, row->exceptions.count);
    row->exceptions.items = list;
    for (size_t i = 0; i < row->exceptions.count; i++)
        list[i] = (struct exception_count){arena_strdup(arena, parts->items[i]->split.value.text),
                                           parts->items[i]->split.figures.calls};
}

bool totals_collect(struct totals *totals, const struct totals *before,
                    const struct agent_row *owner, struct arena *arena, struct row *row)
{
    struct figures sum = NO_FIGURES, rest = NO_FIGURES;
    struct parts splits = {0}, exceptions = {0};
    bool has_more_values = false;
    for (struct part *part = table_get(&totals->by_row, owner->live.id); part; part = part->next) {
        if (part->kind < PART_EXCEPTION)
            sum = figures_add(totals->arena, &sum, &part->split.figures);
        bool is_of_now = part->by && row->by_field && strcmp(part->by, row->by_field) == 0;
        has_more_values |= is_of_now && part->kind == PART_REST;
        if (is_of_now && part->kind == PART_REST)
            rest = figures_add(totals->arena, &rest, &part->split.figures);
        else if (is_of_now && part->kind == PART_SPLIT)
            vec_push(&splits, part);
        else if (part->kind == PART_EXCEPTION)
            vec_push(&exceptions, part);
        else if (part->kind == PART_FILTERED)
            row->filtered = part->split.figures.calls;
    }
    row->figures = figures_copy(arena, sum);
    if (row->by_field)
        list_splits(totals, before, &splits, rest, arena, row);
    list_exceptions(&exceptions, arena, row);
    vec_finish(&splits);
    vec_finish(&exceptions);
    return has_more_values;
}

struct step totals_of_step(const struct totals *totals, const struct agent_row *step,
                           struct arena *arena)
{
    struct step sum = {.figures = NO_FIGURES};
    for (struct part *part = table_get(&totals->by_row, step->live.id); part; part = part->next) {
        if (part->kind == PART_REST)
            sum.figures = figures_copy(arena, part->split.figures);
        else if (part->kind == PART_SINCE_START)
            sum.since_start_total_ns = part->split.figures.calls;
    }
    sum.figures.self_ns = sum.figures.total_ns;
    return sum;
}
