#include "import_options.h"

#include "latmap/import/input.h"
#include "option_values.h"

enum {
    OPTION_SYMFS = 0x600,
    OPTION_KALLSYMS,
    OPTION_INPUT_UNIT,
};

static const struct argp_option options[] = {
    {"symfs", OPTION_SYMFS, "DIR", 0, "Look for the binaries of a perf.data under DIR"},
    {"kallsyms", OPTION_KALLSYMS, "FILE", 0,
     "Name the kernel frames of a perf.data from this copy of /proc/kallsyms"},
    {"input-unit", OPTION_INPUT_UNIT, "UNIT", 0,
     "What the weight of a folded stack is: samples (the default), ns, us, ms or s"},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    static const char *const units[] = {"samples", "ns", "us", "ms", "s", NULL};
    struct import_options *chosen = state->input;
    unsigned index;
    switch (key) {
    case OPTION_SYMFS:
        chosen->symfs = text;
        return 0;
    case OPTION_KALLSYMS:
        chosen->kallsyms = text;
        return 0;
    case OPTION_INPUT_UNIT:
        chosen->unit = text;
        return option_result(option_choice("--input-unit", text, units, &index));
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp import_parser = {options, parse_option};
