#include "tui/widgets/why_details.h"

#include "base/units.h"
#include "snapshot/why.h"
#include "tui/widgets/call_details.h"

enum {
    BAR_WIDTH = 9, /* it stands in the margin */
    CLOSED_PARTS = 4,
    MOST_DEADLOCKS = 8,
    NOTABLE_ONE_IN = 100,
};

unsigned why_state_ink(enum why_state state)
{
    static const unsigned inks[] = {
        [WHY_RUNNING] = INK_RATE + GRADIENT_STEPS - 1,
        [WHY_RUNNABLE] = INK_WARNING,
        [WHY_BLOCKED] = INK_LATENCY + GRADIENT_STEPS - 1,
    };
    return inks[state];
}

const char *why_cause_text(struct arena *arena, const struct why *why)
{
    char *cause = why_cause(why);
    const char *copy = arena_strdup(arena, cause);
    free(cause);
    return copy;
}

/* With `whole`, the text goes on over further lines. */
static void write_bar(struct page *page, unsigned ink, int64_t ns, int64_t call_ns,
                      const char *text, bool whole)
{
    const struct glyphs *glyphs = page->canvas->glyphs;
    double share = MIN((double)ns / (double)MAX(call_ns, 1), 1);
    struct pen pen = page_line(page);
    for (int i = 0; i < BAR_WIDTH; i++) {
        bool is_full = i + 0.5 <= share * BAR_WIDTH;
        pen_text(&pen, is_full ? ink : INK_RULE,
                 is_full ? glyphs->meter_full : glyphs->meter_empty);
    }
    pen_printf(&pen, ink, " %s", units_duration(ns, glyphs->ascii).text);
    pen_skip(&pen, page->area.x + BAR_WIDTH + 8 - pen.x);
    if (!whole) {
        pen_text(&pen, INK_TEXT, text);
        return;
    }
    /* It must wrap alike when the line is out of sight. */
    if (pen_room(&pen) == 0)
        pen = (struct pen){page->canvas, BAR_WIDTH + 8, -1, page->area.width};
    text += pen_words(&pen, STYLE_HEADING, text);
    if (*text)
        page_paragraph(page, "", STYLE_HEADING, text);
}

static void write_stacks(struct page *page, const struct why_part *part, const char *label)
{
    if (part->stack.count > 1)
        evidence_write_frames(page, label, &part->stack);
    const struct waker *waker = part->waited_for;
    if (!waker || !waker->stack.count)
        return;
    struct pen pen = page_labelled(page, waker->held_lock ? "Held by" : "Woken by");
    if (waker->fiber_id > 0)
        pen_printf(&pen, INK_TEXT, "goroutine %lld", (long long)waker->fiber_id);
    else
        evidence_write_thread(&pen, waker->thread, waker->pid, waker->tid);
    evidence_write_frames(page, "", &waker->stack);
}

void why_write(struct page *page, const struct why *why, int64_t call_ns, bool opened)
{
    char *sentence = why_sentence(why, page->canvas->glyphs->ascii);
    if (!sentence)
        return;
    page_paragraph(page, NULL, STYLE_HEADING, sentence);
    free(sentence);
    page->length += opened;
    size_t shown = 0;
    vec_each(part, why) {
        if (!opened && (shown == CLOSED_PARTS || part->ns < call_ns / NOTABLE_ONE_IN))
            break;
        char *text = why_part_text(part);
        write_bar(page, why_state_ink(part->state), part->ns, call_ns, text, opened);
        free(text);
        if (opened)
            write_stacks(page, part, "");
        shown++;
    }
    int64_t unexplained_ns = why_unexplained_ns(why, call_ns);
    if (unexplained_ns > call_ns / NOTABLE_ONE_IN)
        write_bar(page, INK_MUTED, unexplained_ns, call_ns, "unexplained", false);
    page->length += opened;
}

void why_write_lead_stacks(struct page *page, const struct why *why)
{
    struct why_part lead = why_lead(why);
    write_stacks(page, &lead, lead.state == WHY_RUNNING ? "Running" : "Blocked");
}

void why_write_deadlocks(struct page *page, const struct snapshot *snapshot, bool with_stacks)
{
    for (size_t i = 0; i < MIN(snapshot->deadlocks.count, MOST_DEADLOCKS); i++) {
        const struct deadlock *deadlock = &snapshot->deadlocks.items[i];
        char *sentence = deadlock_sentence(snapshot, deadlock);
        page_paragraph(page, "DEADLOCK", STYLE_ALARM, sentence);
        free(sentence);
        for (size_t j = 0; with_stacks && j < MIN(deadlock->count, MOST_DEADLOCKS); j++) {
            const struct deadlocked_thread *thread =
                deadlocked_thread(snapshot, deadlock->items[j]);
            if (thread)
                evidence_write_frames(page, thread->thread, &thread->stack);
        }
    }
}
