#include "base/text.h"
#include "cmd/common/option_values.h"
#include "cmd/common/reading.h"
#include "commands.h"

static const char help[] =
    "Says what limits a service and how much more load it can take, then gives the figures: cores, "
    "pools, functions, waits by cause, stalls and wakers. FORMAT is text (the default), json, csv, "
    "html or pdf. INPUT is a workdir (default " DEFAULT_WORKDIR
    "), a perf.data, 'perf script' text, folded stacks, clickhouse://HOST/DATABASE, or - for "
    "standard input; several merge.\v"
    "Examples:\n"
    "  latmap report\n"
    "  latmap report --ops 120000 --title 'Checkout at noon' -o noon.pdf\n"
    "  latmap report --from 2s --to 5s\n"
    "  latmap report --filter mutex_lock    # who held the lock, doing what\n"
    "  latmap report host1.data host2.data -o both.csv";

enum {
    OPTION_OPS = 0x300,
    OPTION_TITLE,
};

static const struct argp_option options[] = {
    {"ops", OPTION_OPS, "N", 0,
     "The number of operations done in the recording, or in the selected range; adds the cost of "
     "each and the highest rate (default: the requests)"},
    {"title", OPTION_TITLE, "TEXT", 0, "The heading; by default, what was recorded"},
    {0},
};

static struct error *parse_operations(const char *text, double *operations)
{
    uint64_t number;
    if (!text_to_number(text, &number) || !number)
        return error_new(ERROR_USAGE,
                         "--ops takes the number of operations done during the recording, a whole "
                         "number from 1, not '%s'",
                         text);
    *operations = (double)number;
    return NULL;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct output_options *output = state->input;
    switch (key) {
    case OPTION_OPS:
        return option_result(parse_operations(text, &output->operations));
    case OPTION_TITLE:
        output->title = text;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

int command_report(int argc, char **argv)
{
    static const struct argp parser = {options, parse_option};
    static const struct reading_command command = {"report", help, &parser};
    return run_reading_command(&command, argc, argv);
}
