/* A .NET assembly: its methods are named, matched, bound to fields and wrapped in probes. The seed
 * is tests/targets/awaits.cs, as csc compiles it. */
#include "collectors/assembly/callees.h"
#include "collectors/assembly/emitted_inlinees.h"
#include "collectors/assembly/loop_inlinees.h"
#include "collectors/assembly/method_labels.h"
#include "collectors/managed/probed_body.h"
#include "collectors/rows/field_specs.h"

#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MOST_METHODS = 32
};

static uint32_t define(void *context, const struct definition *definition, struct error *error)
{
    (void)context, (void)definition, (void)error;
    return token_of(TABLE_SIGNATURE, 1);
}

static void probe_method(const struct loaded_assemblies *loaded, const struct method_code *code,
                         struct arena *arena)
{
    static const uint64_t stubs[AGENT_MAX_STUBS];
    const struct field_spec specs[] = {field_spec_of_path("*"), field_spec_of_path("return")};
    struct probe_rule rule = {.fields = {specs, COUNT_OF(specs)}};
    struct method_values values;
    struct il_wrapped wrapped = {0};
    struct il_body body = {0};
    if (method_fields_bind(loaded, code, &rule, &values, arena, NULL) &&
        probed_body_write(code, &(struct probing){1, stubs, &values, define, NULL}, &wrapped, NULL))
        assert(il_body_parse(&body, bytes_of_list(&wrapped.body), NULL) &&
               il_can_wrap(&body, NULL));
    il_body_finish(&body);
    il_wrapped_finish(&wrapped);
    method_parameters(loaded, code, arena);
    method_code_note(code);
    struct methods callees = {0};
    callees_find(loaded, code, &callees);
    vec_finish(&callees);
    struct loop_inlinees inlinees;
    loop_inlinees_find(&inlinees, loaded, code->method.assembly, code->method.code, true);
    loop_inlinees_finish(&inlinees);
}

static void read_methods(const struct loaded_assemblies *loaded, const char *text)
{
    struct probe probe;
    struct methods methods = {0};
    struct emitted_inlinees emitted = {0};
    struct arena *arena = arena_create();
    probe_parse(&probe, text, NULL);
    loaded_match(loaded, &probe, &methods);
    for (size_t i = 0; i < MIN(methods.count, MOST_METHODS); i++) {
        const struct method *method = &methods.items[i];
        free(method_probe(method->assembly, method->token));
        struct method_code code;
        if (method_code_read(&code, method, NULL)) {
            probe_method(loaded, &code, arena);
            emitted_inlinees_may_have(&emitted, loaded, &code);
        }
        method_code_finish(&code);
    }
    emitted_inlinees_finish(&emitted);
    arena_release(arena);
    vec_finish(&methods);
    probe_finish(&probe);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("assembly", MFD_CLOEXEC);
    if (write(fd, data, size) != (ssize_t)size)
        abort();
    struct loaded_assembly one = {.was_read = true, .assembly = assembly_open(fd, 0, NULL)};
    struct loaded_assembly *all[] = {&one};
    const struct loaded_assemblies loaded = {.all = {all, 1, 1}};
    if (one.assembly) {
        read_methods(&loaded, "*:*");
        read_methods(&loaded, "Item(*)");
        read_methods(&loaded, "*<T>*(*)");
        state_machine_builders_are_plain(one.assembly);
    }
    assembly_destroy(one.assembly);
    return 0;
}
