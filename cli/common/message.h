/* Messages to the user on stderr. */
#pragma once

#include "base/error.h"

/* Prints "perfdash: " and the text, cleaned of whatever a terminal could take for a command. Lines
 * after the first are indented, so that a name with a newline cannot pass for a message. */
void message_print(const char *format, ...) PRINTF_LIKE(1);

/* From now on a message that stderr has no room for is kept, and its sender does not wait. What is
 * still kept at exit gets a last, short chance. */
void messages_stop_waiting(void);
/* Writes the kept messages that there is room for by now. True if none is left. */
bool messages_flush(void);

struct message_name {
    char text[256];
};

/* A name that others chose, for use in a message: cut short, and unable to start a new line. */
struct message_name message_name(const char *name);
