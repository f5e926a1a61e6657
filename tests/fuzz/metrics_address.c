/* The parser of --metrics. What it accepts means the same when it is written out and read again. */
#include "fuzz.h"
#include "render/metrics/address.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = strndup((const char *)data, size);
    struct metrics_address address, again;
    CLEANUP(error_cleanup) struct error *error = metrics_address_parse(text, &address);
    if (error)
        return 0;
    AUTO_FREE char *written = metrics_address_text(&address);
    if (!*address.host || !address.port || metrics_address_parse(written, &again) ||
        again.port != address.port || strcmp(again.host, address.host) != 0)
        abort();
    return 0;
}
