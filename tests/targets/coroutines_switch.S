/* void switch_context(struct context *from, struct context *to) */
        .text
        .globl  switch_context
        .type   switch_context, @function
switch_context:
        .irp    register, rbp, rbx, r12, r13, r14, r15
        push    %\register
        .endr
        mov     %rsp, (%rdi)
        mov     (%rsi), %rsp
        .irp    register, r15, r14, r13, r12, rbx, rbp
        pop     %\register
        .endr
        ret
        .size   switch_context, . - switch_context

        .section .note.GNU-stack, "", @progbits
