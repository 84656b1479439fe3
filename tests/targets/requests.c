/*
 * Points for spans. A line is a list of words, each of which reaches one point, with the id that
 * follows it: "open 7 parsed 7 reply 7". `thread` hands the rest of the line to a new thread, and
 * `helper` to a process that was forked at the start.
 */
#include "target.h"

#include <pthread.h>
#include <sys/sdt.h>
#include <sys/socket.h>

static int helper_fd;

PROBED void accept_request(long id, const char *name)
{
    KEEP(id + name);
}

PROBED void send_reply(long id, const char *name)
{
    KEEP(id + name);
    target_sleep(4 * MS);
}

PROBED void give_up(long id, const char *name)
{
    KEEP(id + name);
}

PROBED void reach(const char *point, long id)
{
    char name[32];
    snprintf(name, sizeof name, "request-%ld", id);
    if (target_asks(point, "open")) {
        accept_request(id, name);
        target_sleep(2 * MS);
    }
    if (target_asks(point, "parsed"))
        STAP_PROBE2(server, parsed, id, name);
    if (target_asks(point, "reply"))
        send_reply(id, name);
    if (target_asks(point, "cancel"))
        give_up(id, name);
}

static void *follow(void *words)
{
    for (char *word = words; *(word += strspn(word, " "));) {
        char *rest = word + strcspn(word, " ");
        if (target_asks(word, "thread")) {
            pthread_t thread;
            MUST(pthread_create(&thread, NULL, follow, rest) == 0);
            MUST(pthread_join(thread, NULL) == 0);
            break;
        }
        if (target_asks(word, "helper")) {
            MUST(write(helper_fd, rest, strlen(rest) + 1) > 0 && read(helper_fd, rest, 1) == 1);
            break;
        }
        reach(word, strtol(rest, &rest, 10));
        word = rest;
    }
    return NULL;
}

int main(void)
{
    int ends[2];
    MUST(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    bool is_helper = fork() == 0;
    helper_fd = ends[is_helper];
    close(ends[!is_helper]);
    char words[4096];
    while (is_helper && read(helper_fd, words, sizeof words) > 0) {
        follow(words);
        MUST(write(helper_fd, "", 1) == 1);
    }
    for (const char *line; !is_helper && (line = target_next());) {
        int64_t outside_ns = 0;
        snprintf(words, sizeof words, "%.*s", (int)sizeof words - 1, line);
        TIMED(outside_ns, follow(words));
        target_tell("outside_ns", outside_ns);
    }
}
