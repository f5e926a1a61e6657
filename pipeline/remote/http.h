/* Requests to one store, through libcurl, which is loaded when the first connection is made. */
#pragma once

#include "address.h"
#include "base/buffer.h"

struct http;

/* Borrows `address`. Nothing is sent yet. */
MUST_CHECK struct error *http_open(const struct address *address, struct http **http);

/* Whether http_open would work. It leaves the library unloaded, so a recorder stays small. */
MUST_CHECK struct error *http_probe(const struct address *address);

struct http_request {
    const char *path;
    const char *const *parameters; /* names and values by turns, then NULL */
    const char *header;            /* may be NULL */
    const struct buffer *body;
    const char *form_name; /* if not NULL, the body goes as a form's file of this name */
    unsigned patience;     /* the seconds for which the server may be silent */
};

/*
 * `answer` gets the body. If the server answers with a failure, the error is NULL, `status` is not
 * 2xx, and `answer` is the first line of its text without any password.
 */
MUST_CHECK struct error *http_post(struct http *http, const struct http_request *request,
                                   long *status, struct buffer *answer);

static inline bool http_succeeded(long status)
{
    return status / 100 == 2;
}

void http_free(struct http *http);
DEFINE_CLEANUP(http)
