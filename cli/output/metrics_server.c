#include "cli/output/metrics_server.h"

#include "base/memory.h"
#include "snapshot/formats/prometheus.h"

#include <dlfcn.h>
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HTTP_LIBRARY "libmicrohttpd.so.12"

enum {
    MOST_CONNECTIONS = 256,
    IDLE_TIMEOUT_S = 10,
    LISTEN_BACKLOG = 128,
};

/* libmicrohttpd brings GnuTLS and its libraries with it, which take megabytes of memory just by
 * being loaded. So it is loaded only for --listen. */
#define HTTP_FUNCTIONS(X)              \
    X(MHD_start_daemon)                \
    X(MHD_stop_daemon)                 \
    X(MHD_create_response_from_buffer) \
    X(MHD_add_response_header)         \
    X(MHD_queue_response)              \
    X(MHD_destroy_response)

struct http {
#define DECLARE(name) __typeof__(name) *(name);
    HTTP_FUNCTIONS(DECLARE)
#undef DECLARE
};

struct metrics_server {
    struct http http;
    struct MHD_Daemon *daemon;
    char *url;
    bool with_fields;

    pthread_mutex_t lock;
    const struct snapshot *unserved; /* published, and not yet asked for */

    struct MHD_Response *page; /* the server's thread shares it among all scrapes of a snapshot */
};

static bool load_http(struct http *http, struct error *error)
{
    void *library = dlopen(HTTP_LIBRARY, RTLD_NOW);
    bool ok = library != NULL;
#define LOAD(name) ok = ok && (http->name = (__typeof__(name) *)dlsym(library, #name));
    HTTP_FUNCTIONS(LOAD)
#undef LOAD
    return ok || error_fail(error,
                            "--listen needs libmicrohttpd: %s\n"
                            "on Debian and Ubuntu, install libmicrohttpd12",
                            dlerror());
}

static struct MHD_Response *make_response(const struct http *http, char *text, size_t size,
                                          enum MHD_ResponseMemoryMode mode, const char *type)
{
    struct MHD_Response *response = http->MHD_create_response_from_buffer(size, text, mode);
    if (response)
        http->MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    return response;
}

static enum MHD_Result reply_briefly(const struct http *http, struct MHD_Connection *connection,
                                     unsigned status, char *text)
{
    struct MHD_Response *response =
        make_response(http, text, strlen(text), MHD_RESPMEM_PERSISTENT, "text/plain");
    if (!response)
        return MHD_NO;
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        http->MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = http->MHD_queue_response(connection, status, response);
    http->MHD_destroy_response(response);
    return result;
}

static void refresh_page(struct metrics_server *server)
{
    pthread_mutex_lock(&server->lock);
    const struct snapshot *snapshot = server->unserved;
    server->unserved = NULL;
    pthread_mutex_unlock(&server->lock);
    if (!snapshot)
        return;

    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (stream)
        snapshot_write_prometheus(stream, snapshot, server->with_fields);
    snapshot_release(snapshot);
    if (server->page)
        server->http.MHD_destroy_response(server->page);
    server->page = NULL;
    if (stream && fclose(stream) == 0)
        server->page = make_response(&server->http, text, size, MHD_RESPMEM_MUST_FREE,
                                     "text/plain; version=0.0.4; charset=utf-8");
    if (!server->page)
        free(text);
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, // NOLINT(readability-non-const-parameter)
                              void **request)
{
    (void)version, (void)upload, (void)upload_size, (void)request;
    struct metrics_server *server = context;
    const struct http *http = &server->http;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return reply_briefly(http, connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.\n");
    if (strcmp(path, "/metrics") != 0)
        return reply_briefly(http, connection, strcmp(path, "/") ? MHD_HTTP_NOT_FOUND : MHD_HTTP_OK,
                             "perfdash serves its metrics at /metrics.\n");
    refresh_page(server);
    if (!server->page)
        return reply_briefly(http, connection, MHD_HTTP_SERVICE_UNAVAILABLE, "Not attached yet.\n");
    return http->MHD_queue_response(connection, MHD_HTTP_OK, server->page);
}

static struct addrinfo *resolve(const char *address, struct error *error)
{
    const char *colon = strrchr(address, ':');
    const char *port = colon ? colon + 1 : address;
    size_t length = colon ? (size_t)(colon - address) : 0;
    bool bracketed = length > 2 && address[0] == '[' && address[length - 1] == ']';
    if (!*port || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > UINT16_MAX ||
        (!bracketed && memchr(address, ':', length))) {
        error_usage(error,
                    "--listen %s: expected PORT, HOST:PORT or [IPV6]:PORT, with a port up to "
                    "65535",
                    address);
        return NULL;
    }
    char *host = bracketed ? xstrndup(address + 1, length - 2) : xstrndup(address, length);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    int status = getaddrinfo(*host ? host : "127.0.0.1", port, &hints, &found);
    if (status != 0)
        error_usage(error, "--listen %s: %s: %s", address, host, gai_strerror(status));
    free(host);
    return status == 0 ? found : NULL;
}

static int listen_on(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 &&
        (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
         bind(fd, address->ai_addr, address->ai_addrlen) != 0 || listen(fd, LISTEN_BACKLOG) != 0)) {
        int code = errno;
        close(fd);
        errno = code;
        return -1;
    }
    return fd;
}

/* Of a name's addresses IPv4 comes first, so that "localhost" is where a bare port would be. */
static int open_socket(const char *address, struct error *error)
{
    struct addrinfo *found = resolve(address, error);
    if (!found)
        return -1;
    const struct addrinfo *chosen = found;
    while (chosen && chosen->ai_family != AF_INET)
        chosen = chosen->ai_next;
    int fd = listen_on(chosen ? chosen : found);
    if (fd < 0)
        error_system(error, errno, "cannot listen on %s", address);
    freeaddrinfo(found);
    return fd;
}

static char *url_of(int fd)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "?";
    char port[NI_MAXSERV] = "?";
    if (getsockname(fd, (struct sockaddr *)&address, &size) == 0)
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    bool six = address.ss_family == AF_INET6;
    return xprintf("http://%s%s%s:%s/metrics", six ? "[" : "", host, six ? "]" : "", port);
}

struct metrics_server *metrics_server_create(const char *address, bool with_fields,
                                             struct error *error)
{
    struct metrics_server *server = xcalloc(1, sizeof *server);
    server->with_fields = with_fields;
    pthread_mutex_init(&server->lock, NULL);
    int fd = open_socket(address, error);
    if (fd >= 0 && load_http(&server->http, error)) {
        server->url = url_of(fd);
        server->daemon = server->http.MHD_start_daemon(
            MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, server,
            MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
            MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S, MHD_OPTION_END);
        if (server->daemon)
            return server;
        error_system(error, errno, "cannot serve metrics on %s", address);
    }
    if (fd >= 0)
        close(fd);
    metrics_server_destroy(server);
    return NULL;
}

void metrics_server_destroy(struct metrics_server *server)
{
    if (!server)
        return;
    if (server->daemon)
        server->http.MHD_stop_daemon(server->daemon);
    if (server->page)
        server->http.MHD_destroy_response(server->page);
    snapshot_release(server->unserved);
    pthread_mutex_destroy(&server->lock);
    free(server->url);
    free(server);
}

const char *metrics_server_url(const struct metrics_server *server)
{
    return server->url;
}

void metrics_server_publish(struct metrics_server *server, const struct snapshot *snapshot)
{
    pthread_mutex_lock(&server->lock);
    const struct snapshot *replaced = server->unserved;
    server->unserved = snapshot_retain(snapshot);
    pthread_mutex_unlock(&server->lock);
    snapshot_release(replaced);
}
