/*
 * Control flow that a compiler may or may not produce, written out so that it is certain. jumps.c
 * calls these. With -fcf-protection, every function starts with endbr64.
 */
#ifdef __CET__
#define LANDING endbr64
#else
#define LANDING
#endif
#define FUNCTION(name) .p2align 4; .globl name; .type name, @function; name: .cfi_startproc; LANDING
#define END(name) .cfi_endproc; .size name, . - name
#define PUSH(register) push %register; .cfi_adjust_cfa_offset 8
#define POP(register) pop %register; .cfi_adjust_cfa_offset -8
/* Calls first_part() and keeps the first argument. */
#define FIRST_PART PUSH(rdi); call first_part; POP(rdi)

        .text
FUNCTION(tail_direct)
        FIRST_PART
        jmp     second_part
END(tail_direct)

/* Jumps if its argument is not 0. */
FUNCTION(tail_conditional)
        FIRST_PART
        test    %rdi, %rdi
        jnz     second_part
        ret
END(tail_conditional)

FUNCTION(tail_indirect)
        FIRST_PART
        jmp     *%rdi
END(tail_indirect)

FUNCTION(tail_plt)
        FIRST_PART
        jmp     usleep@PLT
END(tail_plt)

/* An indirect jump that stays inside: the work comes after it. */
FUNCTION(jump_table)
        cmp     $2, %edi
        ja      3f
        lea     .Ltable(%rip), %rdx
        mov     %edi, %edi
        movslq  (%rdx, %rdi, 4), %rax
        add     %rdx, %rax
        notrack jmp *%rax
.Lcase_0:
        FIRST_PART
        ret
.Lcase_1:
        FIRST_PART
        xor     %eax, %eax
        ret
.Lcase_2:
        FIRST_PART
3:      ret
END(jump_table)

/* Each of these runs as many laps as its argument says. */
FUNCTION(loop_to_entry)
        dec     %rdi
        jnz     loop_to_entry
        ret
END(loop_to_entry)

FUNCTION(loop_with_frame)
        PUSH(rbx)
        dec     %rdi
        POP(rbx)
        jz      1f
        jmp     loop_with_frame
1:      ret
END(loop_with_frame)

/* These two hand over to each other until the argument is used up. */
FUNCTION(chain_even)
        dec     %rdi
        jz      1f
        jmp     chain_odd
1:      ret
END(chain_even)

FUNCTION(chain_odd)
        dec     %rdi
        jnz     chain_even
        ret
END(chain_odd)

/* With an argument of 1 it returns from its fragment; with 2 it comes back from there first. */
FUNCTION(split)
        PUSH(rbx)
        test    %edi, %edi
        jnz     split.cold
.Lrejoin:
        POP(rbx)
        ret
END(split)

        .section .text.unlikely, "ax", @progbits
        .type   split.cold, @function
split.cold:
        .cfi_startproc
        .cfi_def_cfa_offset 16
        mov     %edi, %ebx
        call    first_part
        cmp     $2, %ebx
        je      .Lrejoin
        POP(rbx)
        ret
END(split.cold)

        .text
/* No size and no unwind information. */
        .p2align 4
        .globl  sizeless
        .type   sizeless, @function
sizeless:
        LANDING
        lea     1(%rdi), %rax
        test    %rdi, %rdi
        jz      1f
        add     %rax, %rax
1:      ret

/* Data among the code. Its bytes decode as `push %rbp; ret`, and a probe would change them. */
        .p2align 4
        .globl  text_object, text_label
        .type   text_object, @object
text_object:
        .quad   0xc355c355c355c355
        .size   text_object, 8
text_label:
        .quad   0xc355c355c355c355

/* The same inside a function, which returns those bytes. */
FUNCTION(holds_data)
        jmp     2f
1:      .quad   0xc355c355c355c355
2:      mov     1b(%rip), %rax
        ret
END(holds_data)

/* Jumps into the middle of a `mov`, whose constant is `nop; nop; nop; ret`. */
FUNCTION(overlapping)
        xor     %eax, %eax
        test    %edi, %edi
        jnz     1f + 1
1:      mov     $0xc3909090, %eax
        ret
END(overlapping)

        .section .rodata
        .p2align 2
.Ltable:
        .long   .Lcase_0 - .Ltable, .Lcase_1 - .Ltable, .Lcase_2 - .Ltable

        .section .note.GNU-stack, "", @progbits
