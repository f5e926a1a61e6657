#include "commands.h"
#include "latmap/base/text.h"
#include "latmap/render/formats.h"
#include "latmap/render/layout.h"
#include "option_values.h"
#include "reading.h"

static const char help[] =
    "Draws a recording as one flame graph of its time on and off the CPU. FORMAT is svg (the "
    "default), html, png or pdf. INPUT is a workdir (default " DEFAULT_WORKDIR
    "), a perf.data, 'perf script' text, folded stacks, or - for standard input; several merge.\v"
    "Examples:\n"
    "  latmap render > latency.svg\n"
    "  latmap render --hide-idle --by thread -o busy.png\n"
    "  latmap render --state running --min-busy 50ms -o stalls.svg\n"
    "  latmap render --wakers -o wakers.svg\n"
    "  latmap render --filter 'fsync|futex' --reverse -o waits.svg";

enum {
    OPTION_TITLE = 0x300,
    OPTION_WIDTH,
    OPTION_REVERSE,
    OPTION_WAKERS,
};

static const struct argp_option options[] = {
    {"title", OPTION_TITLE, "TEXT", 0, "The heading; by default, what was recorded"},
    {"width", OPTION_WIDTH, "PIXELS", 0, "The picture's width (default 1200)"},
    {"reverse", OPTION_REVERSE, NULL, 0, "Merge stacks from their leaves"},
    {"wakers", OPTION_WAKERS, NULL, 0, "Continue each wait into the stack that ended it"},
    {0},
};

static struct error *parse_width(const char *text, unsigned *width)
{
    uint64_t number;
    if (!text_to_number(text, &number) || number < MIN_WIDTH || number > MAX_WIDTH)
        return error_new(ERROR_USAGE, "--width takes a number of pixels from %d to %d, not '%s'",
                         MIN_WIDTH, MAX_WIDTH, text);
    *width = (unsigned)number;
    return NULL;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct output_options *output = state->input;
    switch (key) {
    case OPTION_TITLE:
        output->title = text;
        return 0;
    case OPTION_WIDTH:
        return option_result(parse_width(text, &output->width));
    case OPTION_REVERSE:
        output->reverse = true;
        return 0;
    case OPTION_WAKERS:
        output->wakers = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

int command_render(int argc, char **argv)
{
    static const struct argp parser = {options, parse_option};
    return run_reading_command(&(struct reading_command){"render", help, &parser}, argc, argv);
}
