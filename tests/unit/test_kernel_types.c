/* The excerpt of the running kernel's types, against libbpf's reading of all of them. */
#include "base/memory.h"
#include "collectors/kernel/kernel_types.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static const char *const wanted[] = {"task_struct", "mm_struct", "signal_struct", "pid"};

/* Returns how many members were compared. */
static size_t compare_layouts(const struct btf *whole, uint32_t whole_id, const struct btf *excerpt,
                              uint32_t excerpt_id)
{
    assert_int_equal(btf__resolve_size(whole, whole_id), btf__resolve_size(excerpt, excerpt_id));
    const struct btf_type *real = btf__type_by_id(whole, btf__resolve_type(whole, whole_id));
    const struct btf_type *copy = btf__type_by_id(excerpt, excerpt_id);
    assert_true(btf_kind(real) == btf_kind(copy) || (btf_is_any_enum(real) && btf_is_enum(copy)));
    assert_string_equal(btf__name_by_offset(whole, real->name_off),
                        btf__name_by_offset(excerpt, copy->name_off));
    if (btf_is_int(real))
        assert_int_equal(btf_int_encoding(real), btf_int_encoding(copy));
    if (btf_is_array(real))
        return compare_layouts(whole, btf_array(real)->type, excerpt, btf_array(copy)->type);
    if (!btf_is_composite(real))
        return 0;
    assert_int_equal(btf_vlen(real), btf_vlen(copy));
    size_t compared = btf_vlen(real);
    for (uint32_t i = 0; i < btf_vlen(real); i++) {
        assert_string_equal(btf__name_by_offset(whole, btf_members(real)[i].name_off),
                            btf__name_by_offset(excerpt, btf_members(copy)[i].name_off));
        assert_int_equal(btf_member_bit_offset(real, i), btf_member_bit_offset(copy, i));
        assert_int_equal(btf_member_bitfield_size(real, i), btf_member_bitfield_size(copy, i));
        compared +=
            compare_layouts(whole, btf_members(real)[i].type, excerpt, btf_members(copy)[i].type);
    }
    return compared;
}

static struct btf *program_types(void)
{
    struct btf *program = btf__new_empty();
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        btf__add_struct(program, wanted[i], 0);
    btf__add_struct(program, "no_kernel_has_this", 0);
    return program;
}

static void the_excerpt_is_small_and_has_the_kernels_layouts(void **state)
{
    (void)state;
    struct btf *whole = btf__load_vmlinux_btf();
    struct btf *program = program_types();
    struct kernel_types types;
    const char *path = kernel_types_init(&types);
    assert_non_null(path);
    assert_int_equal(kernel_types_select(&types, program, "bpf_iter_task"),
                     btf__find_by_name_kind(whole, "bpf_iter_task", BTF_KIND_FUNC));

    struct btf *excerpt = btf__parse(path, NULL);
    assert_non_null(excerpt);
    assert_true(btf__type_cnt(excerpt) * 20 < btf__type_cnt(whole));
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        int real = btf__find_by_name_kind(whole, wanted[i], BTF_KIND_STRUCT);
        int copy = btf__find_by_name_kind(excerpt, wanted[i], BTF_KIND_STRUCT);
        assert_true(real > 0 && copy > 0);
        assert_true(compare_layouts(whole, (uint32_t)real, excerpt, (uint32_t)copy) > 5);
    }
    kernel_types_finish(&types);
    btf__free(excerpt);
    btf__free(program);
    btf__free(whole);
}

static void types_of_an_unknown_form_are_passed_on_whole(void **state)
{
    (void)state;
    struct btf *program = program_types();
    uint32_t size = 0;
    const struct btf_header *header = btf__raw_data(program, &size);
    uint8_t *bytes = test_malloc(size);
    memcpy(bytes, header, size);
    ((struct btf_type *)(bytes + header->hdr_len + header->type_off))->info = 31 << 24;

    struct kernel_types types;
    const char *path = kernel_types_init(&types);
    fclose(types.kernel);
    types.kernel = tmpfile();
    fwrite(bytes, 1, size, types.kernel);
    rewind(types.kernel);
    struct btf *whole = btf__load_vmlinux_btf();
    assert_int_equal(kernel_types_select(&types, program, "bpf_iter_task"),
                     btf__find_by_name_kind(whole, "bpf_iter_task", BTF_KIND_FUNC));
    btf__free(whole);

    uint8_t *found = test_malloc(size);
    FILE *file = fopen(path, "re");
    assert_int_equal(fread(found, 1, size, file), size);
    assert_memory_equal(found, bytes, size);
    fclose(file);
    kernel_types_finish(&types);
    test_free(found);
    test_free(bytes);
    btf__free(program);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_excerpt_is_small_and_has_the_kernels_layouts),
        cmocka_unit_test(types_of_an_unknown_form_are_passed_on_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
