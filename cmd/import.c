#include "cmd/common/import_options.h"
#include "cmd/common/messages.h"
#include "cmd/common/option_values.h"
#include "commands.h"
#include "compact/compactor.h"
#include "import/to_workdir.h"
#include "symbol/elf/debug_file.h"

static const char help[] =
    "Turns a perf.data, 'perf script' text or folded stacks into a workdir, which is smaller, "
    "quicker to read, and needs no binaries. INPUT may be gzip or zstd, or - for standard input.\v"
    "Examples:\n"
    "  latmap import perf.data -o before.data\n"
    "  offcputime -f -p 1234 10 | latmap import - --input-unit us -o waits.data";

static const struct argp_option options[] = {
    {"output", 'o', "DIR", 0, "The workdir to write (default " DEFAULT_WORKDIR ")"},
    {0},
};

struct import_request {
    const char *input, *output;
    struct import_options options;
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct import_request *request = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &request->options;
        return 0;
    case 'o':
        request->output = text;
        return 0;
    case ARGP_KEY_ARG:
        if (request->input)
            return option_result(
                error_new(ERROR_USAGE, "import takes one INPUT, and '%s' is a second", text));
        request->input = text;
        return 0;
    case ARGP_KEY_NO_ARGS:
        return option_result(error_new(ERROR_USAGE, "import needs an INPUT, such as perf.data"));
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static struct error *import(const struct import_request *request)
{
    CLEANUP(recording_free) struct recording recording = {0};
    AUTO_FREE char *renamed = NULL;
    TRY(import_to_workdir(request->input, &request->options, request->output, &recording,
                          &renamed));
    /* Another tool's samples may be counted and not weighed, which thinning would upset. */
    if (recording_fact(&recording, FACT_RECORDER))
        compactor_make_rollups(request->output, recording.start_utc, ROLLUP_LEAST_BYTES);
    if (renamed)
        say("the earlier recording is now %s", renamed);
    say_warnings(&recording);
    say("wrote %s; 'latmap render' and 'latmap report' read it", request->output);
    return NULL;
}

int command_import(int argc, char **argv)
{
    const struct argp_child children[] = {{&import_parser}, {0}};
    const struct argp parser = {options, parse_option, "INPUT", help, children};
    struct import_request request = {.output = DEFAULT_WORKDIR};
    int status = argp_parse(&parser, argc, argv, 0, NULL, &request) ? EXIT_USAGE
                                                                    : conclude(import(&request));
    debug_finder_free(request.options.naming.finder);
    return status;
}
