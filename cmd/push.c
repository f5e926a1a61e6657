#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "cmd/common/import_options.h"
#include "cmd/common/messages.h"
#include "cmd/common/option_values.h"
#include "cmd/push/pusher.h"
#include "commands.h"
#include "import/to_workdir.h"
#include "symbol/elf/debug_file.h"

static const char help[] =
    "Sends a store the minutes of a recording that it lacks, so it is safe to run again. URL is "
    "clickhouse://[USER@]HOST[:PORT]/DATABASE or pyroscope://[USER@]HOST[:PORT], with +https after "
    "the scheme for TLS. "
    "The password comes from LATMAP_PASSWORD, or from the file that LATMAP_PASSWORD_FILE names.\v"
    "Examples:\n"
    "  latmap push latmap.data clickhouse://db/latmap --label zone=eu-1\n"
    "  latmap report clickhouse://db/latmap --label service=nginx --from -1h\n"
    "  latmap push latmap.data pyroscope+https://ops@profiles.example";

enum {
    OPTION_LABEL = 0x100,
};

static const struct argp_option options[] = {
    {"label", OPTION_LABEL, "KEY=VALUE", 0, "Add a label, or replace one such as host or service"},
    {0},
};

struct push_request {
    const char *input;
    struct address address;
    struct labels labels;
    struct import_options options;
};

static struct error *explain_arguments(void)
{
    return error_new(ERROR_USAGE,
                     "push takes one INPUT and then a URL, as in: latmap push " DEFAULT_WORKDIR
                     " clickhouse://HOST/DATABASE");
}

static struct error *take_argument(struct push_request *request, const char *text)
{
    if (request->address.origin || address_recognise(text) == !request->input)
        return explain_arguments();
    if (request->input)
        return address_parse(text, &request->address);
    request->input = text;
    return NULL;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct push_request *request = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &request->options;
        return 0;
    case OPTION_LABEL:
        return option_result(labels_parse(&request->labels, text));
    case ARGP_KEY_ARG:
        return option_result(take_argument(request, text));
    case ARGP_KEY_END:
        return request->address.origin ? 0 : option_result(explain_arguments());
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static struct error *push_path(const struct push_request *request, const char *path)
{
    struct push_result result;
    TRY(push_workdir(&(struct push_job){path, &request->address, &request->labels, 0, UINT64_MAX},
                     &result));
    if (result.sent || !result.too_old)
        say("sent %" PRIu64 " minute%s to %s, which had %" PRIu64 " already", result.sent,
            result.sent == 1 ? "" : "s", request->address.name, result.present);
    AUTO_FREE char *too_old = phrase_too_old(&request->address, result.too_old);
    return result.too_old ? error_new(ERROR_FAILED, "%s", too_old) : NULL;
}

/* Each minute is read apart, which only a workdir allows. */
static struct error *push_copy(const struct push_request *request)
{
    AUTO_FREE char *path = string_format("%s/latmap-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    if (!mkdtemp(path))
        return error_system(errno, "cannot make a directory for a copy of the input in %s",
                            getenv("TMPDIR") ?: "/tmp");
    CLEANUP(recording_free) struct recording recording = {0};
    AUTO_FREE char *renamed = NULL;
    struct error *error =
        import_to_workdir(request->input, &request->options, path, &recording, &renamed);
    say_warnings(&recording);
    error = error ?: push_path(request, path);
    AUTO_CLOSEDIR DIR *listing = opendir(path);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    rmdir(path);
    return error;
}

static struct error *push(struct push_request *request)
{
    TRY(address_read_password(&request->address));
    AUTO_CLOSE int directory = open(request->input, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return directory >= 0 && workdir_recognise(directory) ? push_path(request, request->input)
                                                          : push_copy(request);
}

int command_push(int argc, char **argv)
{
    const struct argp_child children[] = {{&import_parser, 0, "Other tools' files:", 1}, {0}};
    const struct argp parser = {options, parse_option, "INPUT URL", help, children};
    struct push_request request = {0};
    int status =
        argp_parse(&parser, argc, argv, 0, NULL, &request) ? EXIT_USAGE : conclude(push(&request));
    debug_finder_free(request.options.naming.finder);
    labels_free(&request.labels);
    address_free(&request.address);
    return status;
}
