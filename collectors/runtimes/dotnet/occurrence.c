#include "collectors/runtimes/dotnet/occurrence.h"

#include "collectors/target/processes.h"
#include "snapshot/filter.h"

enum {
    MOST_FIELDS = 128,
    MOST_BYTES = 8192, /* of names and strings in one copy */
};

struct occurrence occurrence_of(const struct trace_event *event, struct fields fields)
{
    uint64_t halves[2];
    memcpy(halves, event->activity, sizeof halves);
    uint64_t activity =
        halves[0] | halves[1] ? hash_number(hash_number(0, halves[0]), halves[1]) : 0;
    struct occurrence occurrence = {event->at_ns, event->pid,       event->tid,
                                    activity,     .fields = fields, .stack = event->stack};
    occurrence.is_stop = event->type->opcode == OPCODE_STOP;
    memcpy(occurrence.activity_id, event->activity, ACTIVITY_ID_BYTES);
    return occurrence;
}

const struct value *occurrence_field(const struct occurrence *occurrence, const char *name)
{
    vec_each(field, &occurrence->fields)
        if (filter_same_field(field->name, name))
            return &field->value;
    return NULL;
}

/* It is not cut inside a character. */
static size_t kept_length(const char *text)
{
    size_t length = strnlen(text, OCCURRENCE_TEXT_BYTES);
    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    return length;
}

static const char *copy_text(char **room, const char *text, bool *cut)
{
    char *copy = *room;
    size_t length = kept_length(text);
    memcpy(copy, text, length);
    copy[length] = '\0';
    *room += length + 1;
    *cut |= text[length] != '\0';
    return copy;
}

struct chosen {
    const struct field *fields[MOST_FIELDS];
    size_t count, text_bytes;
};

static void choose(struct chosen *chosen, const struct field *field)
{
    size_t bytes =
        kept_length(field->name) + 1 + (field->value.text ? kept_length(field->value.text) + 1 : 0);
    if (chosen->count == MOST_FIELDS || chosen->text_bytes + bytes > MOST_BYTES)
        return;
    chosen->fields[chosen->count++] = field;
    chosen->text_bytes += bytes;
}

struct occurrence *occurrence_copy(const struct occurrence *occurrence, struct fields more)
{
    struct chosen chosen;
    chosen.count = chosen.text_bytes = 0;
    vec_each(field, &occurrence->fields)
        choose(&chosen, field);
    vec_each(field, &more)
        if (!occurrence_field(occurrence, field->name))
            choose(&chosen, field);
    size_t count = chosen.count;
    size_t stack_bytes = MIN(occurrence->stack.size, UNWIND_MAX_FRAMES * sizeof(uint64_t));
    size_t size =
        sizeof *occurrence + count * sizeof(struct field) + stack_bytes + chosen.text_bytes;

    struct occurrence *copy = xrealloc(NULL, size, 1);
    struct field *fields = (struct field *)(copy + 1);
    char *room = (char *)(fields + count);
    *copy = *occurrence;
    copy->fields = (struct fields){fields, count};
    copy->stack = (struct bytes){(const uint8_t *)room, stack_bytes};
    if (stack_bytes)
        room = mempcpy(room, occurrence->stack.data, stack_bytes);
    for (size_t i = 0; i < count; i++) {
        fields[i] = *chosen.fields[i];
        fields[i].name = copy_text(&room, fields[i].name, &(bool){false});
        if (fields[i].value.text)
            fields[i].value.text = copy_text(&room, fields[i].value.text, &fields[i].value.cut);
    }
    return copy;
}

struct fields occurrence_fields(const struct occurrence *occurrence, struct arena *arena)
{
    struct field *fields = arena_copy_vec(arena, &occurrence->fields);
    for (size_t i = 0; i < occurrence->fields.count; i++) {
        fields[i].name = arena_strdup(arena, fields[i].name);
        fields[i].value.text = arena_strdup(arena, fields[i].value.text);
    }
    return (struct fields){fields, occurrence->fields.count};
}

struct stack occurrence_stack(const struct occurrence *occurrence, struct target *target,
                              struct arena *arena)
{
    const struct space *space = processes_space(target, occurrence->pid);
    size_t count = space ? occurrence->stack.size / sizeof(uint64_t) : 0;
    const struct frame **frames = arena_new(arena, const struct frame *, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t pc = bytes_number(occurrence->stack, i * sizeof pc, sizeof pc);
        frames[i] = unwinder_describe(target->unwinder, space, pc, true);
    }
    return (struct stack){frames, count};
}
