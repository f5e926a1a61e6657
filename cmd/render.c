#include "cmd/common/graph_options.h"
#include "cmd/common/reading.h"
#include "commands.h"
#include "render/formats.h"

static const char help[] =
    "Draws a recording as one flame graph of its time on and off the CPU. FORMAT is svg (the "
    "default), html, png or pdf. INPUT is a workdir (default " DEFAULT_WORKDIR
    "), a perf.data, 'perf script' text, folded stacks, clickhouse://HOST/DATABASE, or - for "
    "standard input; several merge.\v"
    "Examples:\n"
    "  latmap render > latency.svg\n"
    "  latmap render --show-idle --all-frames --by thread -o all.png\n"
    "  latmap render --state running --min-busy 50ms -o stalls.svg\n"
    "  latmap render --wakers -o wakers.svg\n"
    "  latmap render --filter 'fsync|futex' --reverse -o waits.svg";

enum {
    OPTION_WAKERS = 0x300,
};

static const struct argp_option options[] = {
    {"wakers", OPTION_WAKERS, NULL, 0, "Continue each wait into the stack that ended it"},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    (void)text;
    struct output_options *output = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = output;
    else if (key == OPTION_WAKERS)
        output->wakers = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

int command_render(int argc, char **argv)
{
    static const struct argp_child children[] = {{&graph_parser}, {0}};
    static const struct argp parser = {options, parse_option, .children = children};
    return run_reading_command(&(struct reading_command){"render", help, &parser}, argc, argv);
}
