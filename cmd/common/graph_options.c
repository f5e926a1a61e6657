#include "graph_options.h"

#include "base/text.h"
#include "option_values.h"
#include "render/flamegraph/layout.h"
#include "render/formats.h"

enum {
    OPTION_TITLE = 0x380,
    OPTION_WIDTH,
    OPTION_REVERSE,
    OPTION_SHOW_IDLE,
    OPTION_ALL_FRAMES,
};

static const struct argp_option options[] = {
    {"title", OPTION_TITLE, "TEXT", 0, "The heading; by default, what was recorded"},
    {"width", OPTION_WIDTH, "PIXELS", 0,
     "The picture's width (default 1200, or in a browser the window's)"},
    {"reverse", OPTION_REVERSE, NULL, 0, "Merge stacks from their leaves"},
    {"show-idle", OPTION_SHOW_IDLE, NULL, 0, "Draw waits for work too"},
    {"all-frames", OPTION_ALL_FRAMES, NULL, 0,
     "Draw start-up frames, the kernel's, and those of libraries in a wait"},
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
    case OPTION_SHOW_IDLE:
        output->show_idle = true;
        return 0;
    case OPTION_ALL_FRAMES:
        output->all_frames = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp graph_parser = {options, parse_option};
