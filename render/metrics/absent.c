/* Stands in for server.c in a build without libmicrohttpd. */
#include "server.h"

static struct error *refuse(void)
{
    return error_new(ERROR_FAILED, "this latmap was built without --metrics; %s",
                     LATMAP_STATIC ? "a static one cannot have it, so install the package"
                                   : "install libmicrohttpd-dev, and build it again with "
                                     "-Dmicrohttpd=enabled");
}

struct error *metrics_server_open(const struct metrics_address *address,
                                  struct metrics_server **server)
{
    (void)address, (void)server;
    return refuse();
}

struct error *metrics_server_start(struct metrics_server *server, const struct labels *labels,
                                   const struct metrics *metrics)
{
    (void)server, (void)labels, (void)metrics;
    return refuse();
}

void metrics_server_publish(struct metrics_server *server, const struct metrics *metrics)
{
    (void)server, (void)metrics;
}

void metrics_server_free(struct metrics_server *server)
{
    (void)server;
}
