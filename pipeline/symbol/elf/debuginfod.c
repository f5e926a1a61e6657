#include "debuginfod.h"

#include <dlfcn.h>
#include <errno.h>

#include "base/dynamic_library.h"
#include "base/text.h"

/* Loaded on request, because it brings curl and some thirty more libraries. */
#define LIBRARY "libdebuginfod.so.1"
#define SERVERS_VARIABLE "DEBUGINFOD_URLS"
/* A server that does not answer would cost this long for each file. The library's own is 90. */
#define TIMEOUT_SECONDS "30"
#define MAX_FAILURES 3

struct debuginfod {
    void *(*begin)(void);
    int (*find)(void *client, const unsigned char *id, int id_size, char **path);
    void (*end)(void *client);
    void *client;
    char *failure;
    unsigned failures;
};

static struct error *load(struct debuginfod *debuginfod)
{
    static const struct dynamic_function functions[] = {
        {"debuginfod_begin", offsetof(struct debuginfod, begin)},
        {"debuginfod_find_debuginfo", offsetof(struct debuginfod, find)},
        {"debuginfod_end", offsetof(struct debuginfod, end)},
    };
    if (dynamic_library_load(LIBRARY, functions, COUNT_OF(functions), debuginfod))
        return NULL;
    return error_new(ERROR_FAILED, "--debuginfod needs " LIBRARY "; install libdebuginfod1 (%s)",
                     dlerror());
}

static struct error *check_servers(const char *servers)
{
    const char *urls = servers[0] ? servers : getenv(SERVERS_VARIABLE) ?: "";
    if (!urls[strspn(urls, " ")])
        return error_new(ERROR_USAGE, "--debuginfod knows of no server; give one as "
                                      "--debuginfod=URL, or set " SERVERS_VARIABLE);
    if (servers[0] && !text_starts_with(urls, "http://") && !text_starts_with(urls, "https://") &&
        !text_starts_with(urls, "file://"))
        return error_new(ERROR_USAGE,
                         "--debuginfod takes a URL that begins with https://, http:// or file://, "
                         "not '%s'",
                         urls);
    return NULL;
}

struct error *debuginfod_new(const char *servers, struct debuginfod **result)
{
    if (LATMAP_STATIC)
        return error_new(ERROR_FAILED,
                         "--debuginfod needs " LIBRARY ", which a static latmap cannot load; use "
                         "the ordinary build, or fetch the debug files and give --debug-dir");
    TRY(check_servers(servers));
    AUTO_FREE struct debuginfod *debuginfod = NEW(struct debuginfod);
    TRY(load(debuginfod));
    /* The library takes its settings in no other way. */
    if (servers[0])
        setenv(SERVERS_VARIABLE, servers, true);
    setenv("DEBUGINFOD_TIMEOUT", TIMEOUT_SECONDS, false);
    debuginfod->client = debuginfod->begin();
    if (!debuginfod->client)
        return error_new(ERROR_FAILED, "cannot start the debuginfod client");
    *result = TAKE(debuginfod);
    return NULL;
}

void debuginfod_free(struct debuginfod *debuginfod)
{
    if (!debuginfod)
        return;
    debuginfod->end(debuginfod->client);
    free(debuginfod->failure);
    free(debuginfod);
}

int debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id, char **path)
{
    if (!id->size || debuginfod->failures >= MAX_FAILURES)
        return -1;
    int result = debuginfod->find(debuginfod->client, id->bytes, id->size, path);
    if (result >= 0 || result == -ENOENT)
        return result < 0 ? -1 : result;
    debuginfod->failures += result == -ETIME ? MAX_FAILURES : 1;
    /* Without the URLs, which may hold a password. */
    if (!debuginfod->failure)
        debuginfod->failure = string_format(
            "debuginfod failed: %s; check the server's URL, and see why with DEBUGINFOD_VERBOSE=1",
            result == -ETIME ? "no answer in time" : strerror(-result));
    return -1;
}

const char *debuginfod_failure(const struct debuginfod *debuginfod)
{
    return debuginfod ? debuginfod->failure : NULL;
}
