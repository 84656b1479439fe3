#include "cli/common/notifier.h"

#include "cli/common/message.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    MOST_KEPT = 40
};

__attribute__((format(printf, 4, 0))) static void
show(struct notifier *notifier, enum tui_tone tone, bool lasting, const char *format, va_list list)
{
    char text[2048];
    vsnprintf(text, sizeof text, format, list);
    if (!notifier->tui) {
        message_print("%s", text);
        return;
    }
    tui_message(notifier->tui, tone, "%s", text);
    if (lasting && notifier->kept.count < MOST_KEPT)
        vec_push(&notifier->kept, xstrdup(text));
    else
        notifier->not_kept += lasting;
}

void notify(struct notifier *notifier, enum tui_tone tone, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    show(notifier, tone, false, format, list);
    va_end(list);
}

void notify_lasting(struct notifier *notifier, enum tui_tone tone, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    show(notifier, tone, true, format, list);
    va_end(list);
}

void notifier_leave_dashboard(struct notifier *notifier)
{
    vec_each(text, &notifier->kept) {
        message_print("%s", *text);
        free(*text);
    }
    if (notifier->not_kept)
        message_print("and %zu more messages", notifier->not_kept);
    vec_finish(&notifier->kept);
    *notifier = (struct notifier){0};
}
