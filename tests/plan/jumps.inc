/* Finding every way out: fragments, landing pads, tail jumps, tables, thunks and data. */

case with_fragment, SITES, OPTION_PLAIN
        site ENTRY
        push %rbx
        je with_fragment.cold
        pop %rbx
        site EXIT
        ret
finish with_fragment
        int3
function with_fragment.cold
        pop %rbx
        site EXIT
        ret
finish with_fragment.cold

case with_nameless_fragment, SITES, OPTION_PLAIN
        .cfi_startproc
        site ENTRY
        push %rbx
        .cfi_def_cfa_offset 16
        je 1f
        jo 2f /* cannot happen */
        pop %rbx
        site EXIT
        ret
        .cfi_endproc
finish with_nameless_fragment
        int3
        .cfi_startproc
        .cfi_def_cfa_offset 16
1:      pop %rbx
        site EXIT
        ret
2:      .cfi_endproc
        .cfi_startproc /* another function's */
        .cfi_def_cfa_offset 32
        add $24, %rsp
        ret
        .cfi_endproc

case catches, SITES, OPTION_PLAIN
        .cfi_startproc
        .cfi_lsda 0x1b, .Lcall_sites
        site ENTRY
        push %rbx
        .cfi_def_cfa_offset 16
.Lthrows:
        call helper
        pop %rbx
        site EXIT
        ret
.Llanding_pad:
        call helper
        pop %rbx
        site EXIT
        ret
        .cfi_endproc
finish catches
        .pushsection .gcc_except_table, "a"
.Lcall_sites:
        .byte 0xff, 0xff, 1, 4
        .byte .Lthrows - catches, 5, .Llanding_pad - catches, 0
        .popsection

case split_into_sections, SITES, OPTION_PLAIN
        site ENTRY
        je split_into_sections.__part.1
        jmp split_into_sections.cold
finish split_into_sections
        int3
        .cfi_startproc
function split_into_sections.cold
        site EXIT
        ret
finish split_into_sections.cold
        .cfi_endproc
        .cfi_startproc
function split_into_sections.__part.1
        site EXIT
        ret
finish split_into_sections.__part.1
        .cfi_endproc

case tail_jumps, SITES
        test %edi, %edi
        site ENTRY
        je second_hop
        jmp first_hop
finish tail_jumps
        int3
function first_hop
        jmp second_hop
finish first_hop
        int3
function second_hop
        site EXIT
        ret
finish second_hop

case mutual_tail_recursion, SITES, OPTION_PLAIN
        site ENTRY
        dec %edi
        jne other_half
        site EXIT
        ret
finish mutual_tail_recursion
        int3
function other_half
        site CHAIN
        jmp mutual_tail_recursion
finish other_half

case tail_jumps_to_imports, SITES
        test %edi, %edi
        site ENTRY
        site LEAVE, 0, IF_E
        je getpid@PLT
        site LEAVE
        jmp *getppid@GOTPCREL(%rip)
finish tail_jumps_to_imports

case tail_jump_through_pointer, SITES, 0, "through a pointer"
        site ENTRY
        mov (%rdi), %rax
        site LEAVE
        jmp *16(%rax)
finish tail_jump_through_pointer

case tail_jump_through_table_of_functions, SITES, 0, "through a pointer"
        site ENTRY
        lea .Lfunctions(%rip), %rax
        site LEAVE
        jmp *(%rax, %rdi, 8)
finish tail_jump_through_table_of_functions
        .pushsection .data.rel.ro
        .balign 8
.Lfunctions:
        .quad helper, system_call
        .popsection

case tail_jump_with_the_register_of_a_switch, SITES, OPTION_PLAIN, "through a pointer"
        site ENTRY
        lea .Lswitch_before_jump(%rip), %rax
        movslq (%rax, %rdi, 4), %rcx
        add %rax, %rcx
        jmp *%rcx
.Lreturning_case:
        site EXIT
        ret
.Ljumping_case:
        mov (%rsi), %rax
        site LEAVE
        jmp *(%rax, %rdx, 8)
finish tail_jump_with_the_register_of_a_switch
        .pushsection .rodata
        .balign 4
.Lswitch_before_jump:
        .long .Lreturning_case - .Lswitch_before_jump, .Ljumping_case - .Lswitch_before_jump, 0
        .popsection

case untracked_tail_jump, COUNTED, 0, "one of its exits"
        site ENTRY
        mov (%rdi), %rax
        notrack jmp *%rax
finish untracked_tail_jump

case tail_jump_to_what_cannot_be_timed, SITES, 0, "cannot be followed"
        site ENTRY
        site LEAVE
        jmp switches_stacks
finish tail_jump_to_what_cannot_be_timed

case falls_into_the_next, SITES
        site ENTRY
        xor %esi, %esi
finish falls_into_the_next
        .balign 16
function fallen_into
        site EXIT
        ret
finish fallen_into

case jumps_into_a_middle, SITES
        site ENTRY
        push %rbx
        jmp 1f
finish jumps_into_a_middle
function shares_its_end
        push %rbx
1:      call helper
        pop %rbx
        site EXIT
        ret
finish shares_its_end

case frameless_switch, SITES
        cmp $2, %edi
        site ENTRY
        ja 3f
        lea .Lcases(%rip), %rdx
        movslq (%rdx, %rdi, 4), %rax
        add %rdx, %rax
        notrack jmp *%rax
1:      site EXIT
        ret
2:      inc %esi /* a case, so the branch above is not the only way to the return */
3:      site EXIT
        ret
finish frameless_switch
        int3
function frameless_switch.cold
4:      site EXIT
        ret
finish frameless_switch.cold
        .pushsection .rodata
.Lcases:
        .long 1b - .Lcases, 2b - .Lcases, 4b - .Lcases
        .popsection

case unchecked_switch_with_nameless_cases, SITES, OPTION_PLAIN
        .cfi_startproc
        site ENTRY
        lea .Lunchecked(%rip), %rax
        jmp *(%rax, %rdi, 8)
1:      site EXIT
        ret
        .cfi_endproc
finish unchecked_switch_with_nameless_cases
        int3
        .cfi_startproc
2:      site EXIT
        ret
3:      site EXIT
        ret
        .cfi_endproc
        .pushsection .data.rel.ro
        .balign 8
.Lunchecked:
        .quad 2b, 3b, 1b, 0
        .popsection

case computed_goto, SITES
        site ENTRY
        push %rbx
        lea .Llabels(%rip), %rbx
        mov (%rdi), %rax
        jmp *%rax
1:      jmp *(%rbx, %rsi, 8)
2:      pop %rbx
        site EXIT
        ret
finish computed_goto
        .pushsection .data.rel.ro
        .balign 8
.Llabels:
        .quad 1b, 2b
        .popsection

case goto_or_tail_jump, COUNTED, 0, "may or may not leave"
        site ENTRY
        lea 1f(%rip), %rax
        cmove %rdi, %rax
        jmp *%rax
1:      ret
finish goto_or_tail_jump

case jump_by_arithmetic, COUNTED, 0, "targets are unknown"
        site ENTRY
        push %rbx
        jmp *%rdi
        pop %rbx
        ret
finish jump_by_arithmetic

.macro thunk change:vararg
        call 2f
1:      pause
        lfence
        jmp 1b
2:      \change
        ret
.endm

function indirect_thunk
        thunk mov %rax, (%rsp)
finish indirect_thunk
function return_thunk
        thunk lea 8(%rsp), %rsp
finish return_thunk

case retpolines, SITES, OPTION_AUTO, "through a pointer"
        site ENTRY
        call indirect_thunk
        je 1f
        site LEAVE
        jmp indirect_thunk
1:      site EXIT
        jmp return_thunk
finish retpolines

case inline_return_thunk, SITES, OPTION_PLAIN
        site ENTRY
        inc %eax
        site EXIT
        thunk lea 8(%rsp), %rsp
finish inline_return_thunk

case jumps_over_lock, SITES
        cmpl $0, (%rsi)
        site ENTRY
        je 1f
        lock
1:      cmpxchg %ecx, (%rdi)
        site EXIT
        ret
finish jumps_over_lock

case jumps_into_an_instruction, COUNTED, 0, "overlap"
        site ENTRY
        je 1f + 1
1:      mov $0xc3, %eax
        ret
finish jumps_into_an_instruction

case data_among_code, SITES, OPTION_PLAIN
        site ENTRY
        lea 1f(%rip), %rax
        jmp 2f
1:      .byte 0xc3, 0x06, 0xc3
2:      movzbl (%rax), %eax
        site EXIT
        ret
        .byte 0xc3
finish data_among_code

case table_among_code, COUNTED, 0, " "
        site ENTRY
        lea 1f(%rip), %rdx
        movslq (%rdx, %rdi, 4), %rax
        add %rdx, %rax
        jmp *%rax
1:      .long 2f - 1b, 2f - 1b
2:      ret
finish table_among_code

case data_after_fatal_call, SITES, OPTION_PLAIN
        site ENTRY
        je 1f
        call fatal
        .byte 0xc3
1:      site EXIT
        ret
finish data_after_fatal_call

case code_after_last_call, SITES, OPTION_PLAIN
        site ENTRY
        je 1f
        push %rax
        call *%rbx
        .balign 16
1:      site EXIT
        ret
finish code_after_last_call

case ends_in_a_call, SITES, 0, "never returns"
        site ENTRY
        push %rax
        call *%rbx
finish ends_in_a_call
function after_the_end
        ret
finish after_the_end

case without_a_size, SITES
        site ENTRY
        inc %eax
        site EXIT
        ret
        .byte 0xc3, 0x06

case table_without_a_size, REFUSED, 0, "may be data"
        .byte 0x50, 0x51, 0x06

case runs_into_data, COUNTED, 0, "past its end"
        site ENTRY
        inc %eax
finish runs_into_data
        .byte 0xc3

case restartable_sequence, SITES
        .cfi_startproc
        site ENTRY
        lea .Lsequence(%rip), %rax
        mov %rax, 8(%rdi)
1:      cmp %esi, 4(%rdi)
        jne 3f
        incq (%rdx)
2:      site EXIT
        ret
3:      site EXIT
        ret
        .cfi_endproc
finish restartable_sequence
        .pushsection .data.rel.ro
        .balign 32
.Lsequence:
        .quad 0, 1b, 2b - 1b, 3b
        .popsection

case handler_that_is_pushed, SITES
        .cfi_startproc
        site ENTRY
        push %rbx
        .cfi_adjust_cfa_offset 8
        lea 1f(%rip), %r11
        push %r11
        .cfi_adjust_cfa_offset 8
        call *%rbx
        add $16, %rsp
        .cfi_adjust_cfa_offset -16
        site EXIT
        ret
        .cfi_adjust_cfa_offset 8
1:      test %eax, %eax
        jnz 2f
        pop %rbx
        site EXIT
        ret
2:      mov 16(%r14), %rsp
        pop 16(%r14)
        pop %r11
        jmp *%r11
        .cfi_endproc
finish handler_that_is_pushed

case stored_address_of_data, COUNTED, 0, "another stack pointer"
        .cfi_startproc
        site ENTRY
        push %rbx
        .cfi_adjust_cfa_offset 8
        lea 1f(%rip), %rax
        mov %rax, (%rdi)
        pop %rbx
        ret
1:      .byte 0xc3, 0xc3
        .cfi_endproc
finish stored_address_of_data
