/* enum plan_kind, enum site_role and condition codes. */
#define REFUSED 0
#define COUNTED 1
#define SITES 2
#define TRAMPOLINE 3

#define ENTRY 0
#define LAP 1
#define CHAIN 2
#define EXIT 3
#define LEAVE 4

#define IF_AE 3
#define IF_E 4
#define IF_NE 5
#define IF_A 7
#define IF_S 8
#define IF_NS 9
#define IF_LE 14
#define ALWAYS 16

.macro record type, name=none, note="", options=0, kind=0, offset=0, condition=0
.Lcode\@:
        .pushsection .rodata
.Lname\@: .asciz "\name"
.Lnote\@: .asciz "\note"
        .section .data.rel.ro.records, "aw"
        .quad .Lname\@, .Lnote\@, .Lcode\@
        .long \type, \options, \kind, \offset, \condition, 0
        .popsection
.endm

.macro function name
        .type \name, @function
\name:
.endm

.macro finish name
        .size \name, . - \name
.endm

/* Starts a function to plan. The sites up to the next case are the whole of its plan. */
.macro case name, kind, options=0, note=""
        .balign 16, 0xcc
        record RECORD_CASE, \name, "\note", \options, \kind
        function \name
.endm

/* The next instruction has this site. */
.macro site role, offset=0, condition=ALWAYS
        record RECORD_SITE, none, "", 0, \role, \offset, \condition
.endm

function helper
        ret
finish helper

function system_call
        mov $39, %eax
        syscall
        ret
finish system_call

function fatal
        ud2
finish fatal
