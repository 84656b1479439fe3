#include "collectors/arguments/object.h"

#include "collectors/arguments/scopes.h"
#include "collectors/arguments/sequences.h"

#include <string.h>

#define IN_VECTOR "it is in a vector register, which the kernel cannot read"

enum {
    LISTED_INDEXES = 4,
    MOST_INDIRECTIONS = 4, /* before one member */
};

struct object object_of(const struct formal *formal)
{
    return (struct object){
        .type = formal->type, .formal = formal, .reading.is_by_entry = formal->is_by_entry};
}

static void lose(struct object *object, const char *reason)
{
    if (!object->reading.missing)
        object->reading.missing = reason;
}

static void add_step(struct object *object, enum pd_step_kind kind, uint64_t number, uint32_t size)
{
    struct reading *reading = &object->reading;
    if (reading->step_count == PD_MAX_STEPS)
        lose(object, "its path goes through too many pointers");
    else if ((int64_t)number != (int32_t)number)
        lose(object, "its offset is over 2 GB");
    else
        reading->steps[reading->step_count++] =
            (struct pd_step){(int32_t)number, (uint8_t)kind, .size = (uint8_t)size};
}

/* The piece of a parameter that holds these of the object's bytes. Its offset is theirs in it. */
static struct piece piece_for(struct object *object, uint64_t offset, uint32_t size)
{
    offset += object->offset;
    vec_each(piece, &object->formal->location) {
        if (offset < piece->offset || offset - piece->offset + size > piece->size)
            continue;
        struct piece found = *piece;
        found.offset = (uint32_t)(offset - piece->offset);
        found.size = size;
        if (found.kind == PIECE_VECTOR)
            lose(object, IN_VECTOR);
        if (found.kind == PIECE_MEMORY) {
            found = piece_plus(found, found.offset);
            found.offset = 0;
        }
        return found;
    }
    lose(object, object->formal->missing);
    return (struct piece){0};
}

/* Has the reading lead to the object's address, less its offset. */
static void take_address(struct object *object)
{
    if (!object->formal)
        return;
    struct piece piece = piece_for(object, 0, 1);
    if (piece.kind == PIECE_VALUE)
        lose(object, "it is in a register, and not in memory");
    object->formal = NULL;
    object->offset = piece.offset;
    piece.kind = piece.kind == PIECE_INDIRECT ? PIECE_MEMORY : PIECE_VALUE;
    piece.offset = 0;
    piece.size = MACHINE_WORD;
    object->reading.value = piece;
}

static void leave_if_indirect(struct object *object)
{
    const struct location *location = object->formal ? &object->formal->location : NULL;
    if (location && location->count &&
        (location->items->kind == PIECE_INDIRECT || object->formal->is_by_entry))
        take_address(object);
}

/* Has the reading's value be a number in the object. After that, the object is what it points to.
 */
static void load(struct object *object, uint64_t offset, uint32_t size)
{
    leave_if_indirect(object);
    if (object->formal)
        object->reading.value = piece_for(object, offset, size);
    else
        add_step(object, PD_STEP_LOAD, object->offset + offset, size);
    if (object->reading.value.kind == PIECE_INDIRECT)
        lose(object, "where it is kept is not understood");
    object->formal = NULL;
    object->offset = 0;
}

static void load_length(struct object *object, uint64_t offset)
{
    leave_if_indirect(object);
    if (object->formal)
        object->reading.length = piece_for(object, offset, MACHINE_WORD);
    else
        add_step(object, PD_STEP_LOAD_LENGTH, object->offset + offset, MACHINE_WORD);
    if (object->reading.length.kind == PIECE_INDIRECT)
        lose(object, "where it is kept is not understood");
}

static void add_offset(struct object *object)
{
    take_address(object);
    if (object->offset)
        add_step(object, PD_STEP_ADD, object->offset, 0);
    object->offset = 0;
}

static void become(struct object *object, Dwarf_Die type)
{
    object->type = type;
    object->dimension = 0;
    object->bit_offset = object->bit_size = 0;
}

static void follow(struct object *object)
{
    load(object, 0, MACHINE_WORD);
    become(object, type_target(object->type));
}

/* The value becomes the address of the first item, and the length their number. */
static void open_sequence(struct type_reader *reader, struct object *object,
                          const struct sequence *sequence)
{
    if (sequence->form == SEQUENCE_SHORT_STRING) {
        add_offset(object);
        add_step(object, PD_STEP_SHORT_STRING, 0, 0);
        return;
    }
    if (sequence->form == SEQUENCE_COUNTED || sequence->form == SEQUENCE_RANGE)
        load_length(object, sequence->length_offset);
    load(object, sequence->data_offset, MACHINE_WORD);
    if (sequence->form != SEQUENCE_RANGE)
        return;
    uint32_t item_size = sequence_item_size(reader, sequence);
    if (!item_size)
        lose(object, "the debug information lacks the size of its items");
    add_step(object, PD_STEP_COUNT, item_size, 0);
}

static bool has_length(const struct sequence *sequence)
{
    return sequence->form == SEQUENCE_COUNTED || sequence->form == SEQUENCE_RANGE ||
           sequence->form == SEQUENCE_SHORT_STRING;
}

static void take_length(struct type_reader *reader, struct object *object,
                        const struct sequence *sequence)
{
    if (sequence->form == SEQUENCE_COUNTED) {
        load(object, sequence->length_offset, MACHINE_WORD);
    } else {
        open_sequence(reader, object, sequence);
        add_step(object, PD_STEP_TAKE_LENGTH, 0, 0);
    }
    become(object, (Dwarf_Die){0});
    object->is_length = true;
}

/* Through one pointer of any sort. False if the object is none. */
static bool go_through(struct type_reader *reader, struct object *object)
{
    enum type_kind kind = type_kind(object->type);
    if (kind == TYPE_POINTER || kind == TYPE_REFERENCE) {
        follow(object);
        return true;
    }
    struct sequence sequence = sequence_of(reader, object->type);
    if (sequence.form != SEQUENCE_POINTER)
        return false;
    open_sequence(reader, object, &sequence);
    object->offset = sequence.item_offset;
    become(object, sequence.item);
    return true;
}

static void go_through_all(struct type_reader *reader, struct object *object)
{
    for (int i = 0; i < MOST_INDIRECTIONS && go_through(reader, object);)
        i++;
}

static void enter(struct object *object, const struct member *member)
{
    if (member->is_unplaced)
        lose(object, "where that member lies is not understood");
    if (member->is_virtual) {
        add_offset(object);
        add_step(object, PD_STEP_VIRTUAL_BASE, member->offset, 0);
    } else {
        object->offset += member->offset;
    }
    become(object, member->type);
    object->bit_offset = member->bit_offset;
    object->bit_size = member->bit_size;
}

/* Rust calls the members of a tuple __0, __1 and so on. */
static const char *source_name(const char *name)
{
    bool is_numbered =
        strncmp(name, "__", 2) == 0 && name[2] && !name[2 + strspn(name + 2, "0123456789")];
    return is_numbered ? name + 2 : name;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as TYPE_MAX_DEPTH */
static bool find_member(struct type_reader *reader, struct object *object, const char *name,
                        int depth)
{
    struct members members = {0};
    if (depth < TYPE_MAX_DEPTH)
        type_members(reader, scope_definition(reader, object->type), &members);
    bool is_found = false;
    for (size_t i = 0; i < members.count && !is_found; i++)
        if ((is_found = strcmp(source_name(members.items[i].name), name) == 0))
            enter(object, &members.items[i]);
    for (size_t i = 0; i < members.count && !is_found; i++) {
        if (!members.items[i].lends_members)
            continue;
        struct object inner = *object;
        enter(&inner, &members.items[i]);
        if (type_kind(inner.type) == TYPE_POINTER)
            follow(&inner);
        if ((is_found = find_member(reader, &inner, name, depth + 1)))
            *object = inner;
    }
    vec_finish(&members);
    return is_found;
}

bool object_member(struct type_reader *reader, struct object *object, const char *name)
{
    go_through_all(reader, object);
    struct sequence sequence = sequence_of(reader, object->type);
    if (has_length(&sequence) &&
        (strcmp(name, "len") == 0 || strcmp(name, "size") == 0 || strcmp(name, "length") == 0)) {
        take_length(reader, object, &sequence);
        return true;
    }
    return find_member(reader, object, name, 0);
}

/* A struct with one member, such as an atomic, a duration or std::array, stands for that member. */
static bool unwrap(struct type_reader *reader, struct object *object)
{
    struct members members = {0};
    if (sequence_of(reader, object->type).form == SEQUENCE_NONE)
        type_members(reader, object->type, &members);
    bool is_wrapper = members.count == 1;
    if (is_wrapper)
        enter(object, members.items);
    vec_finish(&members);
    return is_wrapper;
}

/* Through references and wrappers, which nobody thinks of as a step. */
static void settle(struct type_reader *reader, struct object *object)
{
    for (int i = 0; i < TYPE_MAX_DEPTH; i++) {
        Dwarf_Die target = type_target(object->type);
        enum type_kind kind = type_kind(object->type);
        /* Rust's references are pointers whose names start with &. */
        bool is_reference = kind == TYPE_REFERENCE ||
                            (kind == TYPE_POINTER && *entry_name(type_bare(object->type)) == '&');
        struct sequence sequence =
            kind == TYPE_POINTER ? sequence_of(reader, target) : (struct sequence){0};
        if (is_reference || has_length(&sequence))
            follow(object);
        else if (!unwrap(reader, object))
            return;
    }
}

static bool index_array(struct object *object, uint32_t index)
{
    uint64_t lengths[TYPE_MAX_DEPTH];
    size_t count = type_dimensions(object->type, lengths);
    uint64_t stride = type_size(type_target(object->type));
    for (size_t i = object->dimension + 1; i < count; i++)
        stride = MIN(stride * lengths[i], UINT32_MAX);
    /* An array of one at the end of a struct is often longer. */
    if (!stride || (lengths[object->dimension] > 1 && index >= lengths[object->dimension]))
        return false;
    object->offset += index * stride;
    if (++object->dimension == count)
        become(object, type_target(object->type));
    return true;
}

bool object_index(struct type_reader *reader, struct object *object, uint32_t index)
{
    settle(reader, object);
    if (type_kind(object->type) == TYPE_ARRAY)
        return index_array(object, index);
    struct sequence sequence = sequence_of(reader, object->type);
    if (type_kind(object->type) == TYPE_POINTER)
        sequence = (struct sequence){SEQUENCE_POINTER, .item = type_target(object->type)};
    uint64_t stride = sequence.form ? sequence_item_size(reader, &sequence) : 0;
    if (!sequence.item.addr || (!stride && index))
        return false;
    open_sequence(reader, object, &sequence);
    if (has_length(&sequence))
        add_step(object, PD_STEP_CHECK_INDEX, index, 0);
    object->offset = sequence.item_offset + index * stride;
    become(object, sequence.item);
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as TYPE_MAX_DEPTH */
static void add_names(struct type_reader *reader, Dwarf_Die type, int depth,
                      struct member_names *names)
{
    struct members members = {0};
    if (depth < TYPE_MAX_DEPTH)
        type_members(reader, scope_definition(reader, type), &members);
    vec_each(member, &members) {
        if (!*member->name)
            add_names(reader, member->type, depth + 1, names);
        else if (strncmp(member->name, "_vptr", strlen("_vptr")) != 0)
            vec_push(names, source_name(member->name));
    }
    vec_finish(&members);
}

void object_member_names(struct type_reader *reader, struct object object,
                         struct member_names *names)
{
    static const char *const indexes[LISTED_INDEXES] = {"[0]", "[1]", "[2]", "[3]"};
    struct object inner = object;
    go_through_all(reader, &inner);
    struct sequence sequence = sequence_of(reader, inner.type);
    if (has_length(&sequence))
        vec_push(names, "len");
    else
        add_names(reader, inner.type, 0, names);
    bool has_items = has_length(&sequence) || type_kind(inner.type) == TYPE_ARRAY;
    uint32_t count = has_items ? LISTED_INDEXES : !names->count;
    for (uint32_t i = 0; i < count && !sequence.is_text; i++) {
        inner = object;
        if (object_index(reader, &inner, i))
            vec_push(names, indexes[i]);
    }
}

bool object_has_members(struct type_reader *reader, struct object object)
{
    bool is_pointer = type_kind(object.type) == TYPE_POINTER;
    go_through_all(reader, &object);
    enum type_kind kind = type_kind(object.type);
    if (kind == TYPE_ARRAY)
        return !type_is_character(type_target(object.type));
    return kind == TYPE_RECORD ||
           (is_pointer && kind != TYPE_OTHER && !type_is_character(object.type));
}

static void read_number(struct object *object, enum value_kind kind, uint32_t size)
{
    if (size != 1 && size != 2 && size != 4 && size != MACHINE_WORD) {
        lose(object, "it is wider than 64 bits");
        size = MACHINE_WORD;
    }
    if (kind == VALUE_REAL && size < sizeof(float))
        lose(object, "16-bit reals are not understood");
    load(object, 0, object->bit_size ? (object->bit_offset + object->bit_size + 7) / 8 : size);
    if (object->bit_size)
        add_step(object, PD_STEP_BITS, object->bit_offset, object->bit_size);
    object->reading.kind = kind;
    object->reading.size = size;
}

static void read_characters(struct object *object)
{
    uint64_t lengths[TYPE_MAX_DEPTH];
    if (type_dimensions(object->type, lengths) != object->dimension + 1 ||
        !type_is_character(type_target(object->type)))
        return;
    add_offset(object);
    object->reading.kind = VALUE_TEXT;
    object->reading.size =
        lengths[object->dimension] > 1 ? (uint32_t)lengths[object->dimension] : 0;
}

static void read_record(struct type_reader *reader, struct object *object)
{
    struct sequence sequence = sequence_of(reader, object->type);
    if (sequence.is_text) {
        open_sequence(reader, object, &sequence);
        object->reading.kind = VALUE_TEXT;
        object->reading.has_length = has_length(&sequence);
    } else if (has_length(&sequence)) {
        take_length(reader, object, &sequence);
    } else if (sequence.form == SEQUENCE_POINTER) {
        open_sequence(reader, object, &sequence);
        object->reading.kind = VALUE_HEX;
        object->reading.size = MACHINE_WORD;
    }
}

static void read_settled(struct type_reader *reader, struct object *object, struct arena *arena)
{
    static const enum value_kind number_kinds[] = {
        [TYPE_SIGNED] = VALUE_SIGNED,   [TYPE_UNSIGNED] = VALUE_UNSIGNED,
        [TYPE_BOOLEAN] = VALUE_BOOLEAN, [TYPE_REAL] = VALUE_REAL,
        [TYPE_POINTER] = VALUE_HEX,     [TYPE_RECORD] = VALUE_UNREADABLE,
    };
    enum type_kind kind = type_kind(object->type);
    if (kind == TYPE_RECORD) {
        read_record(reader, object);
    } else if (kind == TYPE_ARRAY) {
        read_characters(object);
    } else if (kind == TYPE_POINTER && type_is_character(type_target(object->type))) {
        load(object, 0, MACHINE_WORD);
        object->reading.kind = VALUE_TEXT;
    } else if (number_kinds[kind]) {
        read_number(object, number_kinds[kind], type_size(object->type));
        object->reading.enumerators = type_enumerators(object->type, arena);
    }
    if (object->is_length) {
        object->reading.kind = VALUE_UNSIGNED;
        object->reading.size = MACHINE_WORD;
    }
}

struct reading object_read(struct type_reader *reader, struct object object, struct arena *arena)
{
    struct object settled = object;
    settle(reader, &settled);
    read_settled(reader, &settled, arena);
    enum type_kind kind = type_kind(object.type);
    if (settled.reading.kind || (kind != TYPE_REFERENCE && kind != TYPE_POINTER))
        return settled.reading;
    read_number(&object, VALUE_HEX, MACHINE_WORD);
    return object.reading;
}

struct reading object_read_word(struct object object)
{
    const struct location *location = &object.formal->location;
    const struct piece *first = location->items;
    uint32_t size = type_size(object.type);
    enum type_kind kind = type_kind(object.type);
    if (kind == TYPE_RECORD && location->count &&
        (first->kind == PIECE_INDIRECT ||
         (first->kind == PIECE_MEMORY && first->base != MACHINE_STACK_POINTER))) {
        add_offset(&object);
        size = MACHINE_WORD;
    } else {
        size = size && size < MACHINE_WORD ? size : MACHINE_WORD;
        load(&object, 0, size);
    }
    object.reading.kind = kind == TYPE_SIGNED ? VALUE_SIGNED : VALUE_UNSIGNED;
    object.reading.size = size;
    return object.reading;
}
