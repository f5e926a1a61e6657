/* Where a store is, as a user types it: clickhouse://HOST/DATABASE or pyroscope://HOST. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum store_kind {
    STORE_CLICKHOUSE,
    STORE_PYROSCOPE,
};

struct address {
    enum store_kind kind;
    const char *url;       /* as it was typed; borrowed */
    char *origin;          /* such as https://db:8443 */
    char *path;            /* the database, or what comes before Pyroscope's own paths */
    char *name;            /* for messages, such as "ClickHouse at db:8443" */
    char *user, *password; /* may be NULL */
};

/* Whether it is a URL of any kind, and so no file. */
bool address_recognise(const char *text);

/* No error repeats the text, which may hold a password. `address` is to be freed either way. */
MUST_CHECK struct error *address_parse(const char *text, struct address *address);

/* From the environment. */
MUST_CHECK struct error *address_read_password(struct address *address);

/* So that no command inherits it. */
void address_hide_password(void);

void address_free(struct address *address);
