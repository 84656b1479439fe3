#include "tui/widgets/call_details.h"

#include "base/units.h"
#include "snapshot/stats.h"
#include "snapshot/value.h"
#include "snapshot/why.h"
#include "tui/draw/name.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *evidence_fields_text(struct arena *arena, const struct fields *fields)
{
    if (fields->count == 0)
        return NULL;
    char *text = fields_format(fields);
    const char *copy = arena_strdup(arena, text);
    free(text);
    return copy;
}

const char *evidence_frame_name(struct arena *arena, const struct frame *frame)
{
    return frame->function ? frame->function : arena_printf(arena, "0x%" PRIx64, frame->address);
}

void evidence_write_thread(struct pen *pen, const char *name, int pid, int tid)
{
    pen_printf(pen, INK_TEXT, "%s %d", name, tid);
    if (pid != tid)
        pen_printf(pen, INK_MUTED, " in process %d", pid);
}

void evidence_write_fields(struct page *page, const struct fields *fields)
{
    if (fields->count == 0)
        return;
    char *text = fields_format(fields);
    page_paragraph(page, "Fields", INK_ACCENT, text);
    free(text);
}

const char *evidence_duration_mark(const struct slow_call *call, const struct glyphs *glyphs)
{
    if (call->at_least)
        return glyphs->at_least;
    return slow_call_is_inflated(call) ? glyphs->near_floor : "";
}

void evidence_write_stopped(struct page *page, int64_t stopped_ns, const char *remark)
{
    if (stopped_ns <= 0)
        return;
    char *text = xprintf("for about %s, %s",
                         units_duration(stopped_ns, page->canvas->glyphs->ascii).text, remark);
    page_paragraph(page, "Stopped", INK_WARNING, text);
    free(text);
}

static void write_frame(struct pen *pen, const struct frame *frame, unsigned style)
{
    char place[256];
    if (frame->file && frame->line > 0)
        snprintf(place, sizeof(place), "  %s:%d%s", basename(frame->file), frame->line,
                 frame->inlined ? ", inlined" : "");
    else
        snprintf(place, sizeof(place), "  %s", frame->module ? frame->module : "");
    int room = pen_room(pen);
    if (frame->function)
        pen_name(pen, style, frame->function,
                 MAX(room - canvas_measure(pen->canvas, place), room * 2 / 3));
    else
        pen_printf(pen, INK_MUTED, "0x%" PRIx64, frame->address);
    pen_text(pen, INK_MUTED, place);
}

void evidence_write_frames(struct page *page, const char *label, const struct stack *stack)
{
    for (size_t i = 0, run = 0; i < stack->count; i += run) {
        struct pen pen = page_labelled(page, i == 0 ? label : "");
        run = stack_run_length(stack, i);
        if (run > 1)
            pen_printf(&pen, INK_MUTED, "%zu frames  %s", run, stack->items[i]->module);
        else if (pen_room(&pen) > 0)
            write_frame(&pen, stack->items[i], i == 0 && *label ? STYLE_HEADING : INK_TEXT);
    }
}

void evidence_write_stack(struct page *page, const struct stack *stack, const char *why_none)
{
    if (stack->count == 0)
        page_paragraph(page, "Stack", INK_MUTED, why_none);
    evidence_write_frames(page, "Stack", stack);
}
