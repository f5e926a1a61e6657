#include "http.h"

static struct error *explain(void)
{
    return error_new(ERROR_FAILED,
                     "this latmap was built without libcurl, so it reaches no store; copy the "
                     "workdir to a machine with the whole package, or build with -Dcurl=enabled");
}

struct error *http_open(const struct address *address, struct http **http)
{
    (void)address, (void)http;
    return explain();
}

struct error *http_probe(const struct address *address)
{
    (void)address;
    return explain();
}

struct error *http_post(struct http *http, const struct http_request *request, long *status,
                        struct buffer *answer)
{
    (void)http, (void)request, (void)answer;
    *status = 0;
    return explain();
}

void http_free(struct http *http)
{
    (void)http;
}
