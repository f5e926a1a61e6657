#include "server.h"

#include <dlfcn.h>
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "base/dynamic_library.h"
#include "base/file.h"
#include "exposition.h"

#define LIBRARY "libmicrohttpd.so.12"

#define MOST_CONNECTIONS 32
#define CONNECTION_MEMORY (16 * KIB)
/* From its start, so that a trickle of bytes does not keep a connection. */
#define PATIENCE (10 * SECOND)
#define PATIENCE_WHEN_FULL SECOND
#define CHECK_INTERVAL_MS 250

/* Scrapes count as latmap's cost, so a flood of them would make --overhead cut the samples. */
#define CPU_SHARE 400 /* one part in so many */
#define CPU_BURST (20 * MILLISECOND)

#define HTTP_FUNCTIONS(X)                                                                          \
    X(MHD_add_response_header)                                                                     \
    X(MHD_create_response_from_buffer)                                                             \
    X(MHD_destroy_response)                                                                        \
    X(MHD_get_connection_info)                                                                     \
    X(MHD_get_daemon_info)                                                                         \
    X(MHD_get_timeout)                                                                             \
    X(MHD_queue_response)                                                                          \
    X(MHD_run)                                                                                     \
    X(MHD_start_daemon)                                                                            \
    X(MHD_stop_daemon)

struct http {
    HTTP_FUNCTIONS(DYNAMIC_POINTER)
};

struct client {
    int descriptor;
    uint64_t since;
};

struct metrics_server {
    struct http http;
    int listener; /* until the daemon owns it */
    int stop;
    struct MHD_Daemon *daemon;
    struct table clients;
    struct labels labels;
    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock;
    struct metrics latest; /* under the lock */
};

static struct error *load_library(struct http *http)
{
    static const struct dynamic_function functions[] = {
#define LOCATE(name) {#name, offsetof(struct http, name)},
        HTTP_FUNCTIONS(LOCATE)
#undef LOCATE
    };
    if (dynamic_library_load(LIBRARY, functions, COUNT_OF(functions), http))
        return NULL;
    return error_new(ERROR_FAILED,
                     "--metrics needs libmicrohttpd (%s); install libmicrohttpd12 (libmicrohttpd, "
                     "outside Debian)",
                     dlerror());
}

/* -1 with errno if it fails. */
static int listen_at(const struct addrinfo *place)
{
    int listener = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* Or a restarted recorder would find its port taken by the connections of the last. */
    if (listener >= 0 && (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
                          bind(listener, place->ai_addr, place->ai_addrlen) ||
                          listen(listener, 2 * MOST_CONNECTIONS)))
        descriptor_close(&listener);
    return listener;
}

static const char *fix_for(int failure)
{
    switch (failure) {
    case EADDRINUSE:
        return "give --metrics another port, or end what has this one (ss -ltnp shows it)";
    case EACCES:
        return "give --metrics a port from 1024 up";
    default:
        return "give --metrics one of this machine's addresses, or a port alone";
    }
}

static struct error *take_port(const struct metrics_address *address, int *listener)
{
    AUTO_FREE char *port = string_format("%u", address->port);
    AUTO_FREE char *name = metrics_address_text(address);
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM}, *places;
    int failure = getaddrinfo(address->host, port, &hints, &places);
    if (failure)
        return error_new(ERROR_FAILED, "cannot serve metrics on %s: %s; %s", name,
                         gai_strerror(failure), fix_for(EADDRNOTAVAIL));
    /* A name may also stand for an address that this machine lacks, such as ::1 without IPv6. */
    for (const struct addrinfo *place = places; place && *listener < 0 && failure != EADDRINUSE;
         place = place->ai_next) {
        *listener = listen_at(place);
        failure = errno;
    }
    freeaddrinfo(places);
    if (*listener >= 0)
        return NULL;
    return error_new(ERROR_FAILED, "cannot serve metrics on %s: %s; %s", name, strerror(failure),
                     fix_for(failure));
}

struct error *metrics_server_open(const struct metrics_address *address,
                                  struct metrics_server **result)
{
    struct metrics_server *server = NEW(struct metrics_server);
    server->listener = server->stop = -1;
    server->clients = TABLE_OF(struct client, descriptor);
    pthread_mutex_init(&server->lock, NULL);
    struct error *failure = load_library(&server->http) ?: take_port(address, &server->listener);
    if (failure)
        metrics_server_free(server);
    else
        *result = server;
    return failure;
}

static unsigned write_page(struct metrics_server *server, const char *method, const char *path,
                           struct buffer *page)
{
    bool is_known = !strcmp(path, "/metrics");
    if (!is_known ||
        (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)) {
        buffer_append_text(page, "latmap serves only GET /metrics\n");
        return is_known ? MHD_HTTP_METHOD_NOT_ALLOWED : MHD_HTTP_NOT_FOUND;
    }
    pthread_mutex_lock(&server->lock);
    struct metrics metrics = server->latest;
    pthread_mutex_unlock(&server->lock);
    exposition_append(page, &metrics, &server->labels);
    return MHD_HTTP_OK;
}

/* NOLINTBEGIN(readability-non-const-parameter): the library sets this signature. */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request)
/* NOLINTEND(readability-non-const-parameter) */
{
    (void)version, (void)upload, (void)upload_size, (void)request;
    struct metrics_server *server = context;
    const struct http *http = &server->http;
    CLEANUP(buffer_free) struct buffer page = {0};
    unsigned status = write_page(server, method, path, &page);
    struct MHD_Response *response =
        http->MHD_create_response_from_buffer(page.size, page.bytes, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    http->MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, EXPOSITION_TYPE);
    http->MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    http->MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    enum MHD_Result result = http->MHD_queue_response(connection, status, response);
    http->MHD_destroy_response(response);
    return result;
}

/* The library tells of a connection's end before it closes the descriptor. */
static void note_client(void *context, struct MHD_Connection *connection, void **own,
                        enum MHD_ConnectionNotificationCode news)
{
    (void)own;
    struct metrics_server *server = context;
    int descriptor =
        server->http.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
            ->connect_fd;
    struct client *client = table_insert(&server->clients, &descriptor, NULL);
    client->since = clock_read(CLOCK_MONOTONIC);
    if (news == MHD_CONNECTION_NOTIFY_CLOSED)
        table_remove(&server->clients, &descriptor);
}

static void drop_slow_clients(const struct table *clients)
{
    uint64_t patience = clients->count < MOST_CONNECTIONS ? PATIENCE : PATIENCE_WHEN_FULL;
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    for (uint32_t i = 0; i < clients->count; i++) {
        const struct client *client = table_at(clients, i);
        if (now - client->since > patience)
            shutdown(client->descriptor, SHUT_RDWR);
    }
}

/* False if the server is to stop. */
static bool wait_for(const struct metrics_server *server, int descriptor, int timeout_ms)
{
    struct pollfd waits[] = {{server->stop, POLLIN}, {descriptor, POLLIN}};
    poll(waits, COUNT_OF(waits), timeout_ms);
    return !waits[0].revents;
}

static int next_timeout_ms(const struct metrics_server *server)
{
    MHD_UNSIGNED_LONG_LONG timeout;
    if (server->http.MHD_get_timeout(server->daemon, &timeout) == MHD_YES)
        return (int)lesser(timeout, CHECK_INTERVAL_MS);
    return server->clients.count ? CHECK_INTERVAL_MS : -1;
}

static void *serve(void *context)
{
    struct metrics_server *server = context;
    pthread_setname_np(pthread_self(), "latmap-metrics");
    int events =
        server->http.MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    uint64_t used = 0, paid_at = 0; /* when the CPU time so far will be within its share */
    for (bool goes_on = true; goes_on;) {
        uint32_t earlier_clients = server->clients.count;
        server->http.MHD_run(server->daemon);
        drop_slow_clients(&server->clients);
        uint64_t now = clock_read(CLOCK_MONOTONIC), total = clock_read(CLOCK_THREAD_CPUTIME_ID);
        paid_at = greater(paid_at, now) + (total - used) * CPU_SHARE;
        used = total;
        int pause_ms = (int)(excess(paid_at, now + CPU_BURST * CPU_SHARE) / MILLISECOND);
        /* A daemon that was full listens again only in its next run. */
        bool has_room = server->clients.count < earlier_clients;
        goes_on = (!pause_ms || wait_for(server, -1, pause_ms)) &&
                  wait_for(server, events, has_room ? 0 : next_timeout_ms(server));
    }
    return NULL;
}

struct error *metrics_server_start(struct metrics_server *server, const struct labels *labels,
                                   const struct metrics *metrics)
{
    labels_set_all(&server->labels, labels);
    server->latest = *metrics;
    server->stop = eventfd(0, EFD_CLOEXEC);
    if (server->stop < 0)
        return error_system(errno, "cannot serve metrics");
    /* select() could not take the high descriptors of a recorder that has many events. */
    server->daemon = server->http.MHD_start_daemon(
        MHD_USE_EPOLL, 0, NULL, NULL, answer, server, MHD_OPTION_LISTEN_SOCKET, server->listener,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        (size_t)CONNECTION_MEMORY, MHD_OPTION_NOTIFY_CONNECTION, note_client, server,
        MHD_OPTION_END);
    server->listener = -1;
    if (!server->daemon)
        return error_system(errno, "cannot start libmicrohttpd for --metrics");
    /* Signals are for the main thread. */
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    int failure = pthread_create(&server->thread, NULL, serve, server);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    server->has_thread = !failure;
    return failure ? error_system(failure, "cannot start a thread for --metrics") : NULL;
}

void metrics_server_publish(struct metrics_server *server, const struct metrics *metrics)
{
    if (pthread_mutex_trylock(&server->lock))
        return;
    server->latest = *metrics;
    pthread_mutex_unlock(&server->lock);
}

void metrics_server_free(struct metrics_server *server)
{
    if (!server)
        return;
    if (server->has_thread) {
        eventfd_write(server->stop, 1);
        pthread_join(server->thread, NULL);
    }
    if (server->daemon)
        server->http.MHD_stop_daemon(server->daemon);
    descriptor_close(&server->listener);
    descriptor_close(&server->stop);
    pthread_mutex_destroy(&server->lock);
    table_free(&server->clients);
    labels_free(&server->labels);
    free(server);
}
