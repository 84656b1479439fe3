#include "collectors/assembly/state_machine.h"

#define COMPILER_SERVICES "System.Runtime.CompilerServices"

static const char *const builders[] = {
    COMPILER_SERVICES ".AsyncTaskMethodBuilder",
    COMPILER_SERVICES ".AsyncTaskMethodBuilder`1",
    COMPILER_SERVICES ".AsyncValueTaskMethodBuilder",
    COMPILER_SERVICES ".AsyncValueTaskMethodBuilder`1",
};

bool state_machine_builders_are_plain(const struct assembly *core)
{
    const struct metadata *metadata = &core->metadata;
    bool are_plain = true;
    for (size_t i = 0; i < COUNT_OF(builders); i++) {
        static const char *const names[] = {"m_task", "_result"};
        size_t count = 0;
        uint32_t type = type_find(metadata, TABLE_TYPE, builders[i]);
        tokens_each(field, metadata_list(metadata, type, TYPE_FIELDS))
            if (!member_is_static_field(metadata, field))
                are_plain &= count < COUNT_OF(names) &&
                             strcmp(member_name(metadata, field), names[count++]) == 0;
        are_plain &= count > 0;
    }
    return are_plain;
}

static uint32_t token_in(const struct il_instruction *instruction)
{
    return (uint32_t)bytes_number(instruction->operand, 0, 4);
}

uint32_t state_machine_field(const struct method *method, const struct il_body *body,
                             const char *name)
{
    const struct metadata *metadata = &method->assembly->metadata;
    uint32_t machine = member_owner(metadata, method->code);
    il_each(instruction, body->code) {
        uint32_t field = token_in(&instruction);
        if (instruction.opcode >= IL_LDFLD && instruction.opcode <= IL_STFLD &&
            strcmp(member_name(metadata, field), name) == 0 &&
            member_owner(metadata, field) == machine)
            return field;
    }
    return 0;
}

static bool is_core_library(const struct assembly *assembly)
{
    return strcmp(assembly->name, "System.Private.CoreLib") == 0;
}

/* Whether it is the framework's own, and no type of the same name. */
static bool is_known_builder(const struct assembly *assembly, uint32_t type)
{
    const struct metadata *metadata = &assembly->metadata;
    uint32_t scope = metadata_number(metadata, type, TYPE_REF_SCOPE);
    char *name = type_full_name(metadata, type);
    bool is_known = false;
    for (size_t i = 0; i < COUNT_OF(builders); i++)
        is_known |= strcmp(name, builders[i]) == 0;
    free(name);
    return is_known &&
           (is_core_library(assembly) ||
            assembly_name_is_framework(metadata_string(metadata, scope, ASSEMBLY_REF_NAME)));
}

static uint32_t find_task_id(const struct assembly *assembly)
{
    const struct metadata *metadata = &assembly->metadata;
    if (is_core_library(assembly)) {
        uint32_t task = type_find(metadata, TABLE_TYPE, "System.Threading.Tasks.Task");
        tokens_each(method, metadata_list(metadata, task, TYPE_METHODS))
            if (strcmp(member_name(metadata, method), "get_Id") == 0)
                return method;
        return 0;
    }
    /* Every reference assembly that has this interface has Task too. */
    uint32_t interface =
        type_find(metadata, TABLE_TYPE_REF, COMPILER_SERVICES ".IAsyncStateMachine");
    uint32_t scope = metadata_number(metadata, interface, TYPE_REF_SCOPE);
    return assembly_name_is_framework(metadata_string(metadata, scope, ASSEMBLY_REF_NAME)) ? scope
                                                                                           : 0;
}

/* False if there is more than one of either, as when the method drives a builder of its own. */
static bool find_ends(struct state_machine *machine, const struct metadata *metadata,
                      const struct il_body *body, uint32_t builder_type)
{
    il_each(instruction, body->code) {
        const char *name =
            instruction.opcode == IL_CALL ? member_name(metadata, token_in(&instruction)) : "";
        bool is_result = strcmp(name, "SetResult") == 0;
        if ((!is_result && strcmp(name, "SetException") != 0) ||
            member_owner(metadata, token_in(&instruction)) != builder_type)
            continue;
        uint32_t *end = is_result ? &machine->set_result : &machine->set_exception;
        if (*end != STATE_MACHINE_NOWHERE)
            return false;
        *end = instruction.offset;
    }
    return machine->set_exception != STATE_MACHINE_NOWHERE;
}

static uint32_t either_field(const struct method *method, const struct il_body *body,
                             const char *in_csharp, const char *in_basic)
{
    uint32_t field = state_machine_field(method, body, in_csharp);
    return field ? field : state_machine_field(method, body, in_basic);
}

bool state_machine_read(struct state_machine *machine, const struct method *method,
                        const struct il_body *body, struct error *error)
{
    const struct metadata *metadata = &method->assembly->metadata;
    *machine = (struct state_machine){
        .state = either_field(method, body, "<>1__state", "$State"),
        .builder = either_field(method, body, "<>t__builder", "$Builder"),
        .set_result = STATE_MACHINE_NOWHERE,
        .set_exception = STATE_MACHINE_NOWHERE,
    };
    struct signature_type state, builder;
    if (!signature_of_field(member_signature(metadata, machine->state), &state) ||
        !signature_of_field(member_signature(metadata, machine->builder), &builder) ||
        state.element != ELEMENT_I4)
        return error_fail(error, "its state machine is not as the C# compiler makes them");
    if (type_is(metadata, builder.number, COMPILER_SERVICES, "AsyncVoidMethodBuilder"))
        return error_fail(error, "it is async void, so it has no task by which to follow it");
    if (!is_known_builder(method->assembly, builder.number))
        return error_fail(error, "its async builder, %s, is not supported",
                          type_own_name(metadata, builder.number));
    machine->has_result = builder.element == ELEMENT_GENERIC;
    machine->task_id_or_scope = find_task_id(method->assembly);
    return (machine->task_id_or_scope && find_ends(machine, metadata, body, builder.number)) ||
           error_fail(error, "the places where it completes cannot be told");
}
