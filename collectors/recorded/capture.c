#include "collectors/recorded/capture.h"

#include "bpf/filters.h"
#include "collectors/attach/filters.h"
#include "collectors/rows/field_specs.h"

_Static_assert((int)RECORDED_ACCEPT == (int)PD_ACCEPT, "jumps pass to the recorder unchanged");

/* The strings share the room equally. */
static void place_fields(struct recorded_capture *capture, const struct probe_rule *rule)
{
    size_t strings = 0, used = 0;
    vec_each(spec, &rule->fields)
        strings += spec->kind == VALUE_TEXT && !spec->missing;
    size_t room = MIN(RECORDING_TEXT_BYTES / MAX(strings, 1) / 8 * 8, RECORDING_LABEL_BYTES);
    vec_each(spec, &rule->fields) {
        struct recorded_field *field = &capture->fields[capture->field_count++];
        field->flags = spec->argument == FIELD_RESULT ? RECORDED_RESULT : 0;
        if (spec->missing) {
            field->flags = RECORDED_MISSING;
        } else if (spec->kind == VALUE_TEXT) {
            *field = (struct recorded_field){field->flags | RECORDED_TEXT, used, room};
            used += room;
        }
    }
    capture->call_bytes = offsetof(struct recorded_call, values.text) + used;
}

/* Returns the bytes of constants that are used after it, or SIZE_MAX if it does not fit. */
static size_t add_constant(struct recorded_capture *capture, struct recorded_test *test,
                           const char *text, const struct text_codec *codec, size_t used)
{
    void *units = xcalloc(strlen(text) + 1, codec->unit_bytes);
    size_t size = codec->encode(text, units) * codec->unit_bytes;
    bool fits =
        size <= capture->fields[test->field].text_room && used + size <= sizeof capture->constants;
    if (fits)
        memcpy(capture->constants + used, units, size);
    free(units);
    test->low = used;
    test->high = size;
    return fits ? used + size : SIZE_MAX;
}

/* The kernel's form of a filter has already checked the types, and made ranges of the numbers. */
static bool add_tests(struct recorded_capture *capture, const struct live_row *row,
                      const struct text_codec *codec, struct error *error)
{
    static const uint8_t kinds[] = {
        [PD_TEST_RANGE] = RECORDED_TEST_RANGE,
        [PD_TEST_PREFIX] = RECORDED_TEST_PREFIX,
        [PD_TEST_TEXT] = RECORDED_TEST_EQUAL,
        [PD_TEST_NULL] = RECORDED_TEST_NULL,
    };
    struct pd_filter filter = {0};
    if (!filters_translate(row, &row->rule, &filter, error))
        return false;
    size_t used = 0;
    vec_each(written, &row->rule.where->tests) {
        const struct pd_test *from = &filter.tests[capture->test_count];
        struct recorded_test *test = &capture->tests[capture->test_count++];
        *test = (struct recorded_test){
            from->low,     from->high,     kinds[from->kind], from->field,    from->negated,
            from->if_true, from->if_false, from->is_signed,   from->is_float, from->shift};
        capture->tests_result |= from->at_exit;
        if (from->kind == PD_TEST_PREFIX || from->kind == PD_TEST_TEXT)
            used = add_constant(capture, test, written->text, codec, used);
        if (used == SIZE_MAX)
            return filter_blame(error, row->rule.where->text, written->constant_offset,
                                "this is longer than what is kept of %s", written->field);
    }
    return true;
}

bool capture_build(struct recorded_capture *capture, const struct live_row *row,
                   const struct text_codec *codec, struct error *error)
{
    int by = row_field(row, row->rule.by);
    *capture = (struct recorded_capture){.is_split = by >= 0, .by_field = MAX(by, 0)};
    place_fields(capture, &row->rule);
    return !row->rule.where || add_tests(capture, row, codec, error);
}

struct value capture_value(const struct field_spec *spec, const struct text_codec *codec,
                           uint64_t number, struct bytes room, bool is_cut, struct arena *arena)
{
    if (spec->kind != VALUE_TEXT)
        return field_value(spec, number);
    char text[2 * RECORDING_LABEL_BYTES + 1];
    room.size = MIN(room.size, number);
    codec->decode(room, text, sizeof text, NULL);
    return (struct value){VALUE_TEXT, is_cut, .text = arena_strdup(arena, text)};
}

struct fields capture_fields(const struct recorded_capture *capture, const struct live_row *row,
                             const struct text_codec *codec, const struct recorded_values *values,
                             bool is_open, struct arena *arena)
{
    struct field *items = arena_new(arena, struct field, row->rule.fields.count);
    struct fields fields = {items, 0};
    for (size_t i = 0; i < row->rule.fields.count; i++) {
        const struct field_spec *spec = &row->rule.fields.items[i];
        struct recorded_field place = capture->fields[i];
        if (is_open && spec->argument == FIELD_RESULT)
            continue;
        struct field *field = &items[fields.count++];
        field->name = spec->name;
        struct bytes room = {(const uint8_t *)values->text + place.text_offset, place.text_room};
        if (values->read >> i & 1)
            field->value =
                capture_value(spec, codec, values->numbers[i], room, values->cut >> i & 1, arena);
    }
    return fields;
}
