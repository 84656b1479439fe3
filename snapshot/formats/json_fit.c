#include "snapshot/formats/json_fit.h"

#include "base/vec.h"
#include "snapshot/formats/json.h"
#include "snapshot/history.h"
#include "snapshot/value.h"

#include <string.h>

enum {
    SCALAR_BYTES = 32, /* any number, time or word */
    FIELD_KEYS_BYTES = 48,
    HEAD_AND_NOTE_BYTES = 1024,
    MOST_FRAMES = 96,
    FEWEST_FRAMES = 4,
    MOST_INNER_ITEMS = 1 << 16,
};

static bool is_top_list(const struct member *member)
{
    vec_each(top, &snapshot_shape)
        if (top == member)
            return member->type != MEMBER_TEXTS && member->type != MEMBER_DEADLOCKS;
    return false;
}

struct any_list json_capped_list(struct json_caps caps, const struct member *member,
                                 const void *owner)
{
    struct any_list list = {0};
    if (member->type != MEMBER_HISTORY) {
        list = member_list(member, owner);
    } else {
        const struct history *history = MEMBER_OF(const struct history *, member, owner);
        if (history)
            list = (struct any_list){history->periods.items, history->periods.count};
    }
    size_t cap = 0;
    if (member->shape == &frame_shape)
        cap = caps.frames;
    else if (is_top_list(member))
        cap = caps.top_items;
    else if (member->shape && member->shape != &step_shape)
        cap = caps.inner_items;
    list.count = cap ? MIN(list.count, cap) : list.count;
    return list;
}

/* Upper bounds of what json_build.c would write, which are far quicker to get than the text. */
struct tally {
    struct json_caps caps;
    size_t limit_bytes;
    size_t bytes;
    size_t values; /* in the top-level item at hand */
    bool too_long; /* a top-level list */
};

static bool is_over(const struct tally *tally)
{
    return tally->bytes > tally->limit_bytes || tally->values > SNAPSHOT_MAX_VALUES ||
           tally->too_long;
}

static void add(struct tally *tally, size_t bytes)
{
    tally->bytes += bytes + 1;
    tally->values += 2; /* the reader counts commas and opening brackets */
}

static size_t number_bytes(int64_t number)
{
    size_t bytes = number < 0 ? strlen("null") : 1;
    for (; number > 9; number /= 10)
        bytes++;
    return bytes;
}

static size_t text_bytes(const char *text)
{
    size_t bytes = strlen("null");
    for (const char *at = text; at && *at; at++)
        bytes += *at < ' ' || *at > '~' ? strlen("\\u0000") : 1U + (*at == '"' || *at == '\\');
    return bytes;
}

static size_t value_bytes(const struct value *value)
{
    return SCALAR_BYTES + (value->kind == VALUE_TEXT ? text_bytes(value->text) : 0);
}

static void add_members(struct tally *tally, const struct shape *shape, const void *item);

static void add_item(struct tally *tally, const struct member *member, struct any_list list,
                     size_t index)
{
    add(tally, strlen("{}\n"));
    if (member->type == MEMBER_TEXTS) {
        add(tally, text_bytes(((const char *const *)list.items)[index]));
    } else if (member->type == MEMBER_HISTOGRAM) {
        const struct bucket *bucket = (const struct bucket *)list.items + index;
        add(tally, 2 * number_bytes(bucket->to_ns) + number_bytes(bucket->count));
    } else if (member->type == MEMBER_DEADLOCKS) {
        for (size_t i = 0; i < ((const struct deadlock *)list.items)[index].count; i++)
            add(tally, SCALAR_BYTES);
    } else if (member->type == MEMBER_POINTS) {
        const struct history_point *point = (const struct history_point *)list.items + index;
        for (size_t i = 0; i < 4 + point->bands.count; i++)
            add(tally, i < 4 ? SCALAR_BYTES : strlen("00,4294967295"));
        for (int i = 0; i < point->rate_at_least + point->max_at_least; i++)
            add(tally, SCALAR_BYTES);
    } else if (member->type == MEMBER_FIELDS) {
        const struct field *field = (const struct field *)list.items + index;
        add(tally, 3 * text_bytes(field->name) + value_bytes(&field->value));
    } else {
        add_members(tally, member->shape, member_item(member, list, index));
    }
}

static void add_list(struct tally *tally, const struct member *member, const void *owner)
{
    struct any_list list = json_capped_list(tally->caps, member, owner);
    bool is_top = is_top_list(member);
    tally->too_long |= is_top && list.count > SNAPSHOT_MAX_ITEMS;
    add(tally, member->type == MEMBER_FIELDS && list.count ? FIELD_KEYS_BYTES : strlen("[]"));
    for (size_t i = 0; i < list.count && !is_over(tally); i++) {
        tally->values = is_top ? 0 : tally->values;
        add_item(tally, member, list, i);
    }
}

static void add_member(struct tally *tally, const struct member *member, const void *owner)
{
    if (member->applies && !member->applies(owner))
        return;
    tally->bytes += strlen(member->key) + strlen("\"\":");
    switch (member->type) {
    case MEMBER_COUNT:
        add(tally, number_bytes(MEMBER_OF(int64_t, member, owner)));
        break;
    case MEMBER_INT:
        add(tally, number_bytes(MEMBER_OF(int, member, owner)));
        break;
    case MEMBER_ADDRESS:
        add(tally, strlen("\"0x\"") +
                       (size_t)(67 - __builtin_clzll(MEMBER_OF(uint64_t, member, owner) | 1)) / 4);
        break;
    case MEMBER_TEXT:
    case MEMBER_OPTIONAL_TEXT:
        add(tally, text_bytes(MEMBER_OF(const char *, member, owner)));
        break;
    case MEMBER_OBJECT:
    case MEMBER_INLINE:
        add(tally, strlen("{}"));
        add_members(tally, member->shape, (const char *)owner + member->offset);
        break;
    case MEMBER_OPTIONAL_OBJECT:
        add(tally, strlen("null"));
        if (MEMBER_OF(const void *, member, owner))
            add_members(tally, member->shape, MEMBER_OF(const void *, member, owner));
        break;
    case MEMBER_INLINE_FRAME:
        add_members(tally, &frame_shape, MEMBER_OF(const struct frame *, member, owner));
        break;
    case MEMBER_SPLIT_VALUE:
        add(tally, value_bytes(&((const struct split *)owner)->value));
        break;
    case MEMBER_DERIVED_RANGE:
        add(tally, SCALAR_BYTES);
        add(tally, SCALAR_BYTES);
        break;
    case MEMBER_LOSSES:
        for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
            add(tally, strlen(loss_name(loss)) + SCALAR_BYTES);
        break;
    case MEMBER_TEXTS:
    case MEMBER_LIST:
    case MEMBER_POINTERS:
    case MEMBER_DEADLOCKS:
    case MEMBER_HISTOGRAM:
    case MEMBER_FIELDS:
    case MEMBER_POINTS:
    case MEMBER_HISTORY:
        add_list(tally, member, owner);
        break;
    default:
        add(tally, SCALAR_BYTES);
    }
}

static void add_members(struct tally *tally, const struct shape *shape, const void *item)
{
    vec_each(member, shape)
        if (!is_over(tally))
            add_member(tally, member, item);
}

static bool tighten(struct json_caps *caps)
{
    if (!caps->frames)
        caps->frames = MOST_FRAMES;
    else if (caps->frames > FEWEST_FRAMES)
        caps->frames = MAX(caps->frames * 2 / 3, FEWEST_FRAMES);
    else if (caps->inner_items != 1)
        caps->inner_items = caps->inner_items ? caps->inner_items / 2 : MOST_INNER_ITEMS;
    else if (caps->top_items != 1)
        caps->top_items = caps->top_items ? caps->top_items / 2 : SNAPSHOT_MAX_ITEMS;
    else
        return false;
    return true;
}

static bool fits(const struct snapshot *snapshot, size_t limit_bytes, struct json_caps caps)
{
    struct tally tally = {caps, limit_bytes, .bytes = HEAD_AND_NOTE_BYTES};
    add_members(&tally, &snapshot_shape, snapshot);
    return !is_over(&tally);
}

/* Lifts a cap that the later, tighter ones have made needless. */
static void lift_if_needless(const struct snapshot *snapshot, size_t limit_bytes,
                             struct json_caps *caps, size_t *cap)
{
    size_t before = *cap;
    *cap = 0;
    if (before && !fits(snapshot, limit_bytes, *caps))
        *cap = before;
}

bool json_fit(const struct snapshot *snapshot, size_t limit_bytes, struct json_caps *caps)
{
    *caps = (struct json_caps){0};
    while (!fits(snapshot, limit_bytes, *caps))
        if (!tighten(caps))
            return false;
    if (caps->inner_items) {
        lift_if_needless(snapshot, limit_bytes, caps, &caps->inner_items);
        lift_if_needless(snapshot, limit_bytes, caps, &caps->frames);
    }
    return true;
}

char *json_caps_note(struct json_caps caps)
{
    const struct {
        const char *lists, *items;
        size_t cap;
    } cuts[] = {
        {"stacks", "innermost frames", caps.frames},
        {"lists of slow calls, splits, callers and the like", "first items", caps.inner_items},
        {"the lists of functions, threads and the like", "first items", caps.top_items},
    };
    char *note = NULL;
    for (size_t i = 0; i < COUNT_OF(cuts); i++) {
        if (!cuts[i].cap)
            continue;
        char *before = note;
        note = xprintf("%s, %s were cut to their %zu %s",
                       before ? before : "to keep the file within what perfdash reads",
                       cuts[i].lists, cuts[i].cap, cuts[i].items);
        free(before);
    }
    return note;
}
