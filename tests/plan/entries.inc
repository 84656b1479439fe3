/* Where the entry goes, and what may carry a probe. */

case entry_moves_to_push, SITES
        endbr64
        site ENTRY
        push %rbx
        call helper
        pop %rbx
        site EXIT
        ret
finish entry_moves_to_push

case plain_plan_stays, SITES, OPTION_PLAIN
        site ENTRY
        endbr64
        test %edi, %edi
        je 1f
        site EXIT
        ret
1:      site EXIT
        ret
finish plain_plan_stays

case entry_moves_past_frame, COUNTED, OPTION_COUNT
        sub $24, %rsp
        mov %rdi, %rsi
        site ENTRY, 24
        call helper
        add $24, %rsp
        ret
finish entry_moves_past_frame

case entry_keeps_arguments, COUNTED, OPTION_COUNT|OPTION_TWO_ARGUMENTS
        site ENTRY
        mov %rdi, %rsi
        push %rbx
        ud2
finish entry_keeps_arguments

case entry_passes_other_registers, COUNTED, OPTION_COUNT|OPTION_TWO_ARGUMENTS
        mov %rdi, %rdx
        site ENTRY
        push %rbx
        ud2
finish entry_passes_other_registers

case entry_stays_before_slow_work, COUNTED, OPTION_COUNT
        site ENTRY
        mov %rdx, %rcx
        rep movsb
        push %rbx
        ud2
finish entry_stays_before_slow_work

case entry_stays_out_of_loop, SITES
        site ENTRY
        xor %eax, %eax
1:      add %edi, %eax
        dec %edi
        jne 1b
        site EXIT
        ret
finish entry_stays_out_of_loop

case loop_to_start, SITES
        dec %edi
        site ENTRY
        site LAP, 0, IF_NE
        jne loop_to_start
        site EXIT
        ret
finish loop_to_start

case unfit_loop_to_start, REFUSED, 0, "loops back"
        dec %edi
        loop unfit_loop_to_start
        ret
finish unfit_loop_to_start

function short_intruder
        jmp .Lshort_middle
finish short_intruder
case entered_by_short_jump, COUNTED, OPTION_COUNT
        site ENTRY
        mov %rdi, %rax
.Lshort_middle:
        push %rbx
        ud2
finish entered_by_short_jump

case entered_by_long_jump, COUNTED, OPTION_COUNT
        site ENTRY
        mov %rdi, %rax
.Llong_middle:
        push %rbx
        ud2
finish entered_by_long_jump
        .skip 256, 0xcc
function long_intruder
        jmp .Llong_middle
finish long_intruder

case starts_with_long_nop, SITES, OPTION_PLAIN
        .byte 0x0f, 0x1f, 0x44, 0, 0
        site ENTRY
        mov %edi, %eax
        site EXIT
        ret
finish starts_with_long_nop

case starts_with_vex, SITES, OPTION_PLAIN
        vpcmpeqb (%rdi), %ymm0, %ymm1
        vpxorq %ymm16, %ymm16, %ymm16
        site ENTRY
        mov %edi, %eax
        site EXIT
        ret
finish starts_with_vex

case starts_with_false_nop, SITES, OPTION_PLAIN, "left out"
        xchg %r8, %rax
        site ENTRY
        site EXIT
        ret
finish starts_with_false_nop

case starts_with_lock, SITES, 0, "left out"
        lock incl (%rdi)
        site ENTRY
        site EXIT
        ret
finish starts_with_lock

case starts_with_string_copy, COUNTED, 0, "may take long"
        rep movsb
        site ENTRY
        ret
finish starts_with_string_copy

case starts_with_system_call, REFUSED, 0, "cannot safely probe"
        syscall
        ret
finish starts_with_system_call

case starts_with_pushf, SITES, OPTION_PLAIN, "left out"
        pushf
        site ENTRY, 8
        pop %rax
        site EXIT
        ret
finish starts_with_pushf

case shadow_stack_keeps_off_calls, COUNTED, OPTION_COUNT|OPTION_SHADOW_STACK
        site ENTRY
        sub $8, %rsp
        call helper
        ud2
finish shadow_stack_keeps_off_calls

case outermost_frame, REFUSED, 0, "never called"
        .cfi_startproc
        .cfi_undefined rip
        xor %ebp, %ebp
        hlt
        .cfi_endproc
finish outermost_frame

case parent.cold, REFUSED, 0, "fragment"
        ret
finish parent.cold

case undecodable_start, REFUSED, 0, "cannot be decoded"
        .byte 0x06
finish undecodable_start

case go_stack_check, SITES, OPTION_GO
        cmp 16(%r14), %rsp
        site ENTRY, 0, IF_A
        jbe 1f
        sub $24, %rsp
        call helper
        add $24, %rsp
        site EXIT
        ret
1:      mov %rax, 8(%rsp)
        call helper
        mov 8(%rsp), %rax
        jmp go_stack_check
finish go_stack_check

case go_big_frame_that_recovers, SITES, OPTION_GO|OPTION_PLAIN
        mov %rsp, %r12
        sub $8064, %r12
        jb 1f
        cmp 16(%r14), %r12
        site ENTRY, 0, IF_A
        jbe 1f
        sub $8192, %rsp
        call helper
        add $8192, %rsp
        site EXIT
        ret
        call helper
        add $8192, %rsp
        site EXIT
        ret
1:      call helper
        jmp go_big_frame_that_recovers
finish go_big_frame_that_recovers

case go_leaf_gets_no_trampoline, SITES, OPTION_GO|OPTION_TRAMPOLINE
        site ENTRY
        add %rbx, %rax
        site EXIT
        ret
finish go_leaf_gets_no_trampoline

case go_nil_check_stays_inside, SITES, OPTION_GO
        site ENTRY
        mov (%rax), %rcx
        test %rcx, %rcx
        je 1f
        mov (%rcx), %rax
1:      site EXIT
        ret
finish go_nil_check_stays_inside

case go_assembly_leaf, SITES, OPTION_GO_ASSEMBLY
        site ENTRY
        mov 8(%rsp), %r14
        site EXIT
        ret
finish go_assembly_leaf

case go_assembly_with_stack_check, SITES, OPTION_GO_ASSEMBLY
        mov %fs:-8, %r14
        cmp 16(%r14), %rsp
        site ENTRY, 0, IF_A
        jbe 1f
        rep movsb
        site EXIT
        ret
1:      call helper
        jmp go_assembly_with_stack_check
finish go_assembly_with_stack_check

case go_assembly_that_calls, COUNTED, OPTION_GO_ASSEMBLY, "stack may move"
        site ENTRY
        call helper
        ret
finish go_assembly_that_calls
