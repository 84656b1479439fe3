/* How the views tell of one call or event: its thread, its fields and its stack. */
#pragma once

#include "snapshot/snapshot.h"
#include "tui/draw/panel.h"

/* `fd=3 path="/etc/hosts"`, or NULL if there are none. */
const char *evidence_fields_text(struct arena *arena, const struct fields *fields);
/* The function's name, or else its address. */
const char *evidence_frame_name(struct arena *arena, const struct frame *frame);

void evidence_write_thread(struct pen *pen, const char *name, int pid, int tid);
void evidence_write_fields(struct page *page, const struct fields *fields);
/* `label` stands in the margin of the first. */
void evidence_write_frames(struct page *page, const char *label, const struct stack *stack);
/* `why_none` is written in place of an empty stack. */
void evidence_write_stack(struct page *page, const struct stack *stack, const char *why_none);
/* For a call that took at least its time, or that probes made much longer; otherwise "". */
const char *evidence_duration_mark(const struct slow_call *call, const struct glyphs *glyphs);
/* Nothing if the process was not stopped. */
void evidence_write_stopped(struct page *page, int64_t stopped_ns, const char *remark);
