#include "collectors/survey/sockets.h"

#include "base/clock.h"
#include "base/memory.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

#define READING_LIMIT_NS (200 * NS_PER_MS)

/* The columns of the tables. */
enum {
    TCP_LOCAL_ADDRESS = 1,
    TCP_STATE = 3,
    TCP_INODE = 9,
    UNIX_INODE = 6,
    UNIX_PATH = 7,
    MOST_COLUMNS = 10,
};

struct reading {
    struct sockets *sockets;
    struct table listening_ports;
};

typedef void line_reader(struct reading *reading, char *const *columns, size_t count);

void sockets_finish(struct sockets *sockets)
{
    table_finish(&sockets->roles);
}

static void set_role(struct sockets *sockets, uint64_t inode, enum socket_role role)
{
    table_put(&sockets->roles, inode, (void *)((uintptr_t)role + 1));
}

/* The kernel lists the listening sockets first. An accepted one has the port of its listener. */
static void read_tcp_line(struct reading *reading, char *const *columns, size_t count)
{
    const char *colon = count > TCP_INODE ? strchr(columns[TCP_LOCAL_ADDRESS], ':') : NULL;
    if (!colon)
        return;
    uint64_t port = strtoull(colon + 1, NULL, 16);
    if (strtol(columns[TCP_STATE], NULL, 16) == TCP_LISTEN)
        table_put(&reading->listening_ports, port, reading);
    set_role(reading->sockets, strtoull(columns[TCP_INODE], NULL, 10),
             table_get(&reading->listening_ports, port) ? SOCKET_SERVING : SOCKET_OUTGOING);
}

/* An accepted socket has the path of its listener. */
static void read_unix_line(struct reading *reading, char *const *columns, size_t count)
{
    if (count > UNIX_INODE)
        set_role(reading->sockets, strtoull(columns[UNIX_INODE], NULL, 10),
                 count > UNIX_PATH ? SOCKET_SERVING : SOCKET_UNKNOWN);
}

static void read_table(struct sockets *sockets, pid_t tid, const char *name, line_reader *read_line)
{
    int64_t start_ns = clock_monotonic_ns();
    int64_t end_ns = start_ns + READING_LIMIT_NS - sockets->spent_ns;
    char line[512];
    snprintf(line, sizeof line, "/proc/%d/net/%s", tid, name);
    FILE *file = end_ns > start_ns ? fopen(line, "re") : NULL;
    if (!file)
        return;
    struct reading reading = {.sockets = sockets};
    while (clock_monotonic_ns() < end_ns && fgets(line, sizeof line, file)) {
        char *columns[MOST_COLUMNS];
        char *rest = NULL;
        size_t count = 0;
        for (char *word = strtok_r(line, " \n", &rest); word && count < MOST_COLUMNS;
             word = strtok_r(NULL, " \n", &rest))
            columns[count++] = word;
        read_line(&reading, columns, count);
    }
    fclose(file);
    table_finish(&reading.listening_ports);
    sockets->spent_ns += clock_monotonic_ns() - start_ns;
}

static void find_role(struct sockets *sockets, pid_t tid, int fd, uint64_t inode)
{
    char path[64];
    char protocol[32] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    set_role(sockets, inode, strncmp(protocol, "UDP", 3) == 0 ? SOCKET_SERVING : SOCKET_UNKNOWN);
    if (strcmp(protocol, "TCP") == 0)
        read_table(sockets, tid, "tcp", read_tcp_line);
    else if (strcmp(protocol, "TCPv6") == 0)
        read_table(sockets, tid, "tcp6", read_tcp_line);
    else if (strncmp(protocol, "UNIX", 4) == 0)
        read_table(sockets, tid, "unix", read_unix_line);
}

enum socket_role sockets_role(struct sockets *sockets, pid_t tid, int fd, uint64_t inode)
{
    if (!table_get(&sockets->roles, inode))
        find_role(sockets, tid, fd, inode);
    return (enum socket_role)((uintptr_t)table_get(&sockets->roles, inode) - 1);
}
