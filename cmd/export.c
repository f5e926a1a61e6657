#include "cmd/common/option_values.h"
#include "cmd/common/reading.h"
#include "commands.h"
#include "render/formats.h"

static const char help[] =
    "Writes a recording's stacks for other tools. FORMAT is json (the default), folded, "
    "pprof, speedscope or trace (for Perfetto). INPUT is "
    "a workdir (default " DEFAULT_WORKDIR
    "), a perf.data, 'perf script' text, folded stacks, clickhouse://HOST/DATABASE, or - for "
    "standard input; several merge.\v"
    "Examples:\n"
    "  latmap export -f json > stacks.json\n"
    "  latmap export --state running -o cpu.folded\n"
    "  latmap export --wakers -o wakers.folded\n"
    "  latmap export -o app.pb.gz && go tool pprof -top app.pb.gz\n"
    "  latmap export -o app.speedscope.json\n"
    "  latmap export --from 2s --to 3s -o app.trace.json\n"
    "  latmap export -f folded --unit ms --min-wait 10ms";

enum {
    OPTION_UNIT = 0x300,
    OPTION_WAKERS,
};

static const struct argp_option options[] = {
    {"unit", OPTION_UNIT, "UNIT", 0,
     "The weight of a folded line: us, ms, ns or samples. The default is us, or samples where "
     "the input has no time"},
    {"wakers", OPTION_WAKERS, NULL, 0,
     "Continue each folded or speedscope wait into the stack that ended it; JSON always has it"},
    {0},
};

static struct error *parse_unit(const char *text, struct output_options *output)
{
    static const char *const names[] = {[UNIT_MICROSECONDS] = "us",
                                        [UNIT_MILLISECONDS] = "ms",
                                        [UNIT_NANOSECONDS] = "ns",
                                        [UNIT_SAMPLES] = "samples",
                                        NULL};
    unsigned index;
    TRY(option_choice("--unit", text, names, &index));
    output->unit = index;
    output->demands_time = index != UNIT_SAMPLES;
    return NULL;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct output_options *output = state->input;
    switch (key) {
    case OPTION_UNIT:
        return option_result(parse_unit(text, output));
    case OPTION_WAKERS:
        output->wakers = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

int command_export(int argc, char **argv)
{
    static const struct argp parser = {options, parse_option};
    return run_reading_command(&(struct reading_command){"export", help, &parser}, argc, argv);
}
