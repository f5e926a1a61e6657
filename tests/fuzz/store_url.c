/* A store's URL, and a label. */
#include "model/labels.h"
#include "reading.h"
#include "remote/address.h"

static void check_address(const char *text)
{
    CLEANUP(address_free) struct address address;
    CLEANUP(error_cleanup) struct error *error = address_parse(text, &address);
    require(!error || !strstr(error->message, "secret"), "no error repeats the URL");
    if (error)
        return;
    require(!strpbrk(address.origin, "@?#\\ \r\n"), "the origin is a host and a port");
    require(!strpbrk(address.path, "`'\"\\?#% \r\n"), "the path is safe in SQL and in a URL");
    require(!address.user || !strchr(address.user, ':'), "there is no password");
}

static void check_label(const char *text)
{
    CLEANUP(labels_free) struct labels given = {0};
    CLEANUP(error_cleanup) struct error *error = labels_parse(&given, text);
    CLEANUP(recording_free) struct recording recording = {0};
    if (error)
        recording_set_fact(&recording, FACT_LABELS, "%s", text);
    else
        labels_store(&given, &recording);
    CLEANUP(labels_free) struct labels stored = labels_of(&recording);
    require(labels_include(&stored, &given), "a label is stored as it was given");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = string_format("%.*s", (int)size, (const char *)data);
    check_address(text);
    check_label(text);
    return 0;
}
