/* Moved exits, exits seen from the caller, and the choice of the trampoline. */

case stack_protector, SITES
        .cfi_startproc
        sub $88, %rsp
        site ENTRY, 88
        call helper
        sub %fs:40, %rdx
        site EXIT, 88, IF_E
        jne 1f
        add $88, %rsp
        ret
1:      call __stack_chk_fail@PLT
        .cfi_endproc
finish stack_protector

case both_ways_of_a_branch, SITES
        site ENTRY
        push %rbp
        mov %rsp, %rbp
        sub $32, %rsp
        call helper
        test %eax, %eax
        site EXIT, 40
        je 1f
        inc %eax
1:      leave
        ret
finish both_ways_of_a_branch

case one_way_in_is_a_call, SITES
        site ENTRY
        push %rbx
        test %edi, %edi
        je 1f
        call helper
1:      pop %rbx
        site EXIT
        ret
finish one_way_in_is_a_call

case rare_error_is_not_worth_a_hit, SITES
        site ENTRY
        push %rbx
        call helper
        test %eax, %eax
        js 1f
        call helper
        test %eax, %eax
        site EXIT, 8
        js 2f
        pop %rbx
        ret
1:      mov $-1, %eax
        pop %rbx
        site EXIT
        ret
2:      mov $-2, %eax
        pop %rbx
        ret
finish rare_error_is_not_worth_a_hit

case result_comes_late, SITES, OPTION_RESULT
        site ENTRY
        push %rbx
        call helper
        test %eax, %eax
        site EXIT, 8, IF_E
        je 1f
        mov $7, %eax
        pop %rbx
        site EXIT
        ret
1:      pop %rbx
        ret
finish result_comes_late

case slow_work_stays_inside, SITES
        test %esi, %esi
        site ENTRY
        site EXIT, 0, IF_E
        je 1f
        div %esi
        site EXIT
        ret
1:      ret
finish slow_work_stays_inside

case only_work_is_a_load, SITES
        test %rdi, %rdi
        site ENTRY
        je 1f
        mov (%rdi), %eax
1:      site EXIT
        ret
finish only_work_is_a_load

.macro summing_loop
        test %esi, %esi
        site ENTRY
        jle 2f
1:      add (%rdi), %eax
        dec %esi
        jne 1b
2:
.endm

case leaf_takes_trampoline, TRAMPOLINE, OPTION_AUTO
        summing_loop
        ret
finish leaf_takes_trampoline

.macro wrapper name, kind, work:vararg
case \name, \kind, OPTION_AUTO
        site ENTRY
        push %rbp
        mov %rsp, %rbp
        \work
        call helper
        pop %rbp
        .if \kind == SITES
        site EXIT
        .endif
        ret
finish \name
.endm

wrapper calls_a_leaf, TRAMPOLINE, mov %edi, -4(%rbp)
wrapper makes_a_system_call, SITES, syscall
wrapper callee_makes_a_system_call, SITES, call system_call
wrapper calls_a_pointer, SITES, call *%rax
wrapper calls_an_import, SITES, call getpid@PLT
wrapper calls_itself, SITES, call calls_itself
wrapper reads_return_address, SITES, mov 8(%rsp), %rax
wrapper reads_it_by_frame_pointer, SITES, mov 8(%rbp), %rax
wrapper walks_the_frames, SITES, mov (%rbp), %rax
wrapper gives_away_its_frame, SITES, mov %rbp, %rdi
wrapper callee_walks_the_frames, SITES, call frame_walker

function frame_walker
        mov 8(%rbp), %rax
        ret
finish frame_walker

case stepped_entry_is_dearer_than_sites, SITES, OPTION_AUTO
        sub $8, %rsp
        site ENTRY, 8
        call helper
        site EXIT, 8
        nop
        add $8, %rsp
        ret
finish stepped_entry_is_dearer_than_sites

case forced_trampoline, TRAMPOLINE, OPTION_TRAMPOLINE
        site ENTRY
        sub $8, %rsp
        call *%rax
        add $8, %rsp
        ret
finish forced_trampoline

case caller_in_a_loop, SITES, OPTION_CALLER
1:      call *%rbx
        add %rax, %r12
        dec %r13
        site EXIT, -8
        jne 1b
        ret
finish caller_in_a_loop

case caller_drops_arguments, SITES, OPTION_CALLER
        sub $24, %rsp
        call *%rbx
        add $16, %rsp
        site EXIT, -24
        call helper
        ud2
finish caller_drops_arguments

case caller_joins_another_path, REFUSED, OPTION_CALLER
        je 1f
        call *%rbx
1:      push %rax
        ud2
finish caller_joins_another_path

case caller_returns_at_once, SITES, OPTION_CALLER
        call *%rbx
        site EXIT, -8
        ret
finish caller_returns_at_once
