/* Where metrics are served. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct metrics_address {
    char host[256]; /* without brackets */
    uint16_t port;  /* 0 for no address */
};

/* `text` is PORT, HOST:PORT or [IPV6]:PORT. The default host is the loopback address. */
MUST_CHECK struct error *metrics_address_parse(const char *text, struct metrics_address *address);

/* As in a URL. The caller frees it. */
char *metrics_address_text(const struct metrics_address *address);
