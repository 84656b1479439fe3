/* A 32-bit program that needs no 32-bit libraries: -m32 -nostdlib -static. Each step calls work. */
        .text
        .globl  _start, work
        .type   work, @function
work:
        push    %ebp
        pop     %ebp
        ret
        .size   work, . - work

_start:
        mov     $4, %eax                /* write(1, ready, 6) */
        mov     $1, %ebx
        mov     $ready, %ecx
        mov     $6, %edx
        int     $0x80
        mov     $3, %eax                /* read(0, line, 64) */
        xor     %ebx, %ebx
        mov     $line, %ecx
        mov     $64, %edx
        int     $0x80
        test    %eax, %eax
        jle     1f
        call    work
        jmp     _start
1:      mov     $1, %eax                /* exit(0) */
        int     $0x80

        .data
ready:  .ascii  "ready\n"
line:   .zero   64

        .section .note.GNU-stack, "", @progbits
