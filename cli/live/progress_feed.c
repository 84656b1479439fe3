#include "cli/live/progress_feed.h"

#include "base/progress.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static void send_text(void *context, const char *text)
{
    const struct progress_feed *feed = context;
    send(feed->fds[1], text, strlen(text), MSG_NOSIGNAL);
}

bool progress_feed_init(struct progress_feed *feed, struct error *error)
{
    *feed = (struct progress_feed){{-1, -1}};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, feed->fds) != 0)
        return error_system(error, errno, "cannot make a pair of sockets");
    progress_listen(send_text, feed);
    return true;
}

void progress_feed_finish(struct progress_feed *feed)
{
    progress_listen(NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(feed->fds); i++)
        if (feed->fds[i] >= 0)
            close(feed->fds[i]);
}

void progress_feed_show(struct progress_feed *feed, struct notifier *notifier)
{
    char text[1024];
    for (ssize_t length; (length = recv(feed->fds[0], text, sizeof text, 0)) > 0;)
        notify(notifier, TUI_INFO, "%.*s", (int)length, text);
}
