/* Unusual things done to the stack. */

case allocates_on_the_stack, SITES
        site ENTRY
        push %rbp
        mov %rsp, %rbp
        push %rbx
        sub %rdi, %rsp
        call helper
        test %eax, %eax
        jne 1f /* the frame cannot be found from the stack pointer here */
        lea -8(%rbp), %rsp
        pop %rbx
        pop %rbp
        site EXIT
        ret
1:      ud2
finish allocates_on_the_stack

case realigns_the_stack, SITES
        site ENTRY
        lea 8(%rsp), %r10
        and $-32, %rsp
        push -8(%r10)
        push %rbp
        mov %rsp, %rbp
        push %r10
        call helper
        pop %r10
        pop %rbp
        lea -8(%r10), %rsp
        site EXIT
        ret
finish realigns_the_stack

case probes_a_big_frame, SITES
        site ENTRY
        lea -65536(%rsp), %r11
1:      sub $4096, %rsp
        cmp %r11, %rsp
        jne 1b
        call helper
        site EXIT, 65536
        nop
        add $65536, %rsp
        ret
finish probes_a_big_frame

case fatal_call_before_a_label, SITES
        site ENTRY
        push %rbp
        mov %rsp, %rbp
        jne 2f
        push %rax
        call *%rbx /* it never returns, so the height after it is not this one */
1:      test %eax, %eax
        jne 3f
        leave
        site EXIT
        ret
2:      call helper
3:      jmp 1b
finish fatal_call_before_a_label

case split_stack, SITES, OPTION_AUTO
        cmp %fs:112, %rsp
        site ENTRY
        jb 2f
1:      call helper
        site EXIT
        ret
2:      call system_call /* stands for __morestack, which calls the jump after the return */
        site EXIT
        ret
        jmp 1b
finish split_stack

case split_stack_after_linking, SITES, 0, "through a pointer"
        stc
        .byte 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0
        site ENTRY
        site LEAVE, 0, IF_AE
        jb 2f
1:      jmp *%rdi
2:      call system_call
        site EXIT
        ret
        jmp 1b
finish split_stack_after_linking

case switches_stacks, COUNTED, OPTION_AUTO, "switches stacks"
        site ENTRY
        push %rbx
        mov %rsp, (%rdi)
        mov (%rsi), %rsp
        pop %rbx
        ret
finish switches_stacks

case jumps_to_a_saved_context, COUNTED, OPTION_AUTO, "switches stacks"
        site ENTRY
        mov 48(%rdi), %r8
        mov %r8, %rsp
        jmp *56(%rdi)
finish jumps_to_a_saved_context

case visits_another_stack, SITES, OPTION_AUTO
        site ENTRY
        push %rbp
        mov %rsp, %rbp
        mov %rdi, %rsp
        call helper
        leave
        site EXIT
        ret
finish visits_another_stack

case holds_its_return_address, COUNTED, OPTION_AUTO, "return address"
        site ENTRY
        pop %rdi
        syscall
        push %rdi
        ret
finish holds_its_return_address

case saves_its_context, SITES, OPTION_AUTO
        site ENTRY
        mov (%rsp), %rax
        mov %rax, 56(%rdi)
        site EXIT
        ret
finish saves_its_context

case returns_elsewhere, COUNTED, OPTION_AUTO, "another stack pointer"
        site ENTRY
        push %rdi
        ret
finish returns_elsewhere

case resumed_by_builtin_longjmp, SITES, OPTION_PLAIN
        .cfi_startproc
        site ENTRY
        push %rbp
        mov %rsp, %rbp
        .cfi_def_cfa rbp, 16
        lea 1f(%rip), %rax
        mov %rax, 8(%rdi)
        call helper
        leave
        site EXIT
        ret
1:      leave
        site EXIT
        ret
        .cfi_endproc
finish resumed_by_builtin_longjmp
