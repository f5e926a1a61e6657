#include "address.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define LOOPBACK "127.0.0.1"

struct error *metrics_address_parse(const char *text, struct metrics_address *address)
{
    const char *colon = strrchr(text, ':'), *host = colon ? text : LOOPBACK;
    size_t length = colon ? (size_t)(colon - text) : strlen(LOOPBACK);
    bool has_brackets = length >= 2 && host[0] == '[' && host[length - 1] == ']';
    if (has_brackets) {
        host++;
        length -= 2;
    }
    uint64_t port;
    if (!length || length >= sizeof(address->host) ||
        strcspn(host, has_brackets ? "[]" : "[]:") < length ||
        !text_to_number(colon ? colon + 1 : text, &port) || !port || port > UINT16_MAX)
        return error_new(ERROR_USAGE,
                         "--metrics takes a port from 1 to 65535, alone or after a host, such as "
                         "9464, 0.0.0.0:9464 or [::1]:9464; not '%s'",
                         text);
    snprintf(address->host, sizeof(address->host), "%.*s", (int)length, host);
    address->port = (uint16_t)port;
    return NULL;
}

char *metrics_address_text(const struct metrics_address *address)
{
    return strchr(address->host, ':') ? string_format("[%s]:%u", address->host, address->port)
                                      : string_format("%s:%u", address->host, address->port);
}
