#include "tests/unit/scene.h"

#include "base/table.h"
#include "collectors/proc/task.h"
#include "collectors/stacks/expression.h"
#include "collectors/symbols/cfi_program.h"

#include <dwarf.h>
#include <sys/ptrace.h>
#include <sys/user.h>

enum {
    COPY_WORDS = 2048
};

struct capture {
    struct stack_copy copy;
    uint64_t words[COPY_WORDS];
    struct raw_frame frames[UNWIND_MAX_FRAMES];
    size_t count;
    bool complete;
};

static void trace(struct scene *scene, enum __ptrace_request request)
{
    assert_int_equal(ptrace(request, scene->tid, NULL, NULL), 0);
    assert_int_equal(waitpid(scene->tid, NULL, __WALL), scene->tid);
}

static void unwind_capture(struct scene *scene, struct capture *capture)
{
    capture->count = unwind(scene->unwinder, scene->space, &capture->copy, capture->frames,
                            UNWIND_MAX_FRAMES, &capture->complete);
    scene_name_frames(scene, capture->frames, capture->count);
}

static void capture_traced(struct scene *scene, struct capture *capture)
{
    struct user_regs_struct registers;
    assert_int_equal(ptrace(PTRACE_GETREGS, scene->tid, NULL, &registers), 0);
    capture->copy = (struct stack_copy){.bytes = (const uint8_t *)capture->words};
    machine_from_pt_regs((const uint64_t *)&registers, capture->copy.registers);
    capture->copy.size =
        task_memory_read(scene->tid, registers.rsp, capture->words, sizeof(capture->words));
    unwind_capture(scene, capture);
}

/* The loop runs through prologues, epilogues, a PLT stub, libc and the vdso. */
static void unwinds_at_every_instruction(void **state)
{
    static const char *const builds[] = {"SCENES", "SCENES_FRAME_POINTERS", "SCENES_STATIC"};
    struct scene *scene = *state;
    struct capture capture;
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        scene_start(scene, builds[i], "realigned", "spin", "main");
        scene_await(scene, "running", "[vdso] ");
        trace(scene, PTRACE_ATTACH);
        for (int step = 0; step < 400; step++) {
            trace(scene, PTRACE_SINGLESTEP);
            capture_traced(scene, &capture);
            if (!capture.complete ||
                !strstr(scene->stack, " rest rest_realigned watched play main "))
                fail_msg("%s: %s", builds[i], scene->stack);
        }
    }
}

static void passes_signal_frames_and_code_without_tables(void **state)
{
    struct scene *scene = *state;
    scene_start(scene, "SCENES", "signal-interrupts/heap", "sleep", "main");
    scene_await(scene, "sleeping", " rest on_signal ");
    assert_non_null(
        strstr(scene->stack, " raise_signal watched play_with_second_stack play main "));

    scene_start(scene, "SCENES", "no-table", "sleep", "main");
    scene_await(scene, "sleeping", " rest without_table rest_without_table watched play main ");
    assert_true(scene->view.complete);
}

static void unwinds_stripped_go(void **state)
{
    struct scene *scene = *state;
    scene_start(scene, "SCENES_GO", "", "spin", "");
    scene_await(scene, "running", " main.lap main.rest main.watched main.main runtime.main ");
    assert_true(scene->view.complete);
    scene_start(scene, "SCENES_GO", "", "sleep", "");
    scene_await(scene, "sleeping", " syscall.Pause main.rest main.watched main.main runtime.main ");
    assert_true(scene->view.complete);
}

static void describes_a_frame_once_with_its_line(void **state)
{
    struct scene *scene = *state;
    scene_start(scene, "SCENES", "inside", "sleep", "main");
    scene_await(scene, "sleeping", " rest watched ");
    uint64_t pc = thread_view_frame(&scene->view, scene->slot)->pc;
    const struct frame *frame = unwinder_describe(scene->unwinder, scene->space, pc, true);
    assert_ptr_equal(frame, unwinder_describe(scene->unwinder, scene->space, pc, true));
    assert_string_equal(frame->module, "scenes");

    assert_non_null(strstr(frame->file, "scenes.c"));
    FILE *source = fopen("tests/targets/scenes.c", "r");
    char line[256];
    for (int i = 0; i < frame->line; i++)
        assert_non_null(fgets(line, sizeof(line), source));
    fclose(source);
    assert_string_equal(line, "    inner();\n");

    frame = unwinder_describe(scene->unwinder, scene->space, 0x1234, false);
    assert_null(frame->module);
    assert_int_equal(frame->address, 0x1234);
}

static void capture_at_rest(struct scene *scene, struct capture *capture)
{
    scene_start(scene, "SCENES_FRAME_POINTERS", "realigned", "sleep", "main");
    scene_await(scene, "sleeping", " rest ");
    trace(scene, PTRACE_ATTACH);
    capture_traced(scene, capture);
    assert_true(capture->complete);
}

static void stops_at_a_trampoline_and_at_the_end_of_the_copy(void **state)
{
    struct scene *scene = *state;
    struct capture capture;
    capture_at_rest(scene, &capture);
    size_t index = (scene->slot - capture.copy.registers[MACHINE_STACK_POINTER]) / MACHINE_WORD;
    capture.words[index] = 0x7fffffffe000;
    unwind_capture(scene, &capture);
    assert_false(capture.complete);
    assert_string_equal(strstr(scene->stack, " rest "), " rest rest_realigned watched ");

    capture.copy.size = 0;
    unwind_capture(scene, &capture);
    assert_int_equal(capture.count, 1);
    assert_false(capture.complete);
}

static void climbs_steadily_through_scrambled_stacks(void **state)
{
    struct scene *scene = *state;
    struct capture good;
    capture_at_rest(scene, &good);
    uint64_t random = 1;
    for (int round = 0; round < 3000; round++) {
        struct capture capture = good;
        capture.copy.bytes = (const uint8_t *)capture.words;
        for (int change = 0; change < 8; change++) {
            random = hash_number(random, 1);
            uint64_t other = good.words[(random >> 16) % 128] + (random >> 62);
            capture.words[random % 128] = random & 1 << 30 ? other : random;
        }
        unwind_capture(scene, &capture);
        for (size_t i = 1; i < capture.count; i++)
            assert_true(capture.frames[i].stack_pointer > capture.frames[i - 1].stack_pointer);
    }
}

static bool evaluate(const Dwarf_Op *operations, size_t count, uint64_t *result)
{
    struct registers registers = {0};
    registers_set(&registers, MACHINE_STACK_POINTER, 0x1000);
    registers_set(&registers, MACHINE_PC, 0x40102b);
    struct stack_memory memory = {0};
    return expression_evaluate((struct expression){operations, count}, &registers, 0, &memory,
                               result);
}

static void evaluates_the_expression_of_a_plt_stub(void **state)
{
    (void)state;
    static const Dwarf_Op stub[] = {
        {.atom = DW_OP_breg7, .number = 8},
        {.atom = DW_OP_breg16},
        {.atom = DW_OP_lit15},
        {.atom = DW_OP_and},
        {.atom = DW_OP_lit11},
        {.atom = DW_OP_ge},
        {.atom = DW_OP_lit3},
        {.atom = DW_OP_shl},
        {.atom = DW_OP_plus},
    };
    uint64_t cfa = 0;
    assert_true(evaluate(stub, COUNT_OF(stub), &cfa));
    assert_int_equal(cfa, 0x1010);
}

static void refuses_faulty_expressions(void **state)
{
    (void)state;
    static const uint8_t second_steps[] = {DW_OP_plus, DW_OP_over,   DW_OP_deref, DW_OP_skip,
                                           DW_OP_drop, DW_OP_breg31, DW_OP_breg3};
    uint64_t result;
    for (size_t i = 0; i < COUNT_OF(second_steps); i++)
        assert_false(
            evaluate((Dwarf_Op[]){{.atom = DW_OP_lit1}, {.atom = second_steps[i]}}, 2, &result));
    Dwarf_Op pushes[EXPRESSION_MAX_OPERATIONS + 1];
    for (size_t i = 0; i < COUNT_OF(pushes); i++)
        pushes[i] = (Dwarf_Op){.atom = DW_OP_lit1};
    assert_true(evaluate(pushes, EXPRESSION_MAX_OPERATIONS, &result));
    assert_false(evaluate(pushes, COUNT_OF(pushes), &result));
}

static void refuses_tables_that_would_take_gigabytes(void **state)
{
    (void)state;
    static const uint8_t usual[] = {DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16,
                                    DW_CFA_offset | 6, 2};
    static const uint8_t high_register[] = {DW_CFA_undefined, 0xff, 0xff, 0xff, 0x3f};
    uint8_t states[1000];
    memset(states, DW_CFA_remember_state, sizeof(states));
    assert_true(cfi_program_is_modest((struct bytes){usual, sizeof(usual)}));
    assert_false(cfi_program_is_modest((struct bytes){high_register, sizeof(high_register)}));
    assert_false(cfi_program_is_modest((struct bytes){states, sizeof(states)}));
}

static void unwinds_by_debug_frame(void **state)
{
    struct scene *scene = *state;
    scene_start(scene, "SCENES_DEBUG_FRAME", "inside", "sleep", "main");
    scene_await(scene, "sleeping", " rest watched play main ");
    assert_false(thread_view_frame(&scene->view, scene->slot)->guessed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scene_test(unwinds_at_every_instruction),
        scene_test(passes_signal_frames_and_code_without_tables),
        scene_test(unwinds_stripped_go),
        scene_test(unwinds_by_debug_frame),
        scene_test(describes_a_frame_once_with_its_line),
        scene_test(stops_at_a_trampoline_and_at_the_end_of_the_copy),
        scene_test(climbs_steadily_through_scrambled_stacks),
        cmocka_unit_test(evaluates_the_expression_of_a_plt_stub),
        cmocka_unit_test(refuses_faulty_expressions),
        cmocka_unit_test(refuses_tables_that_would_take_gigabytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
