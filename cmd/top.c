#include "cmd/common/selection_options.h"
#include "cmd/record/run.h"
#include "commands.h"

#define SAVED_TIME (30 * SECOND)

static const char help[] =
    "Shows each second where a target's time goes: its requests, its functions on the CPU, its "
    "waits and its threads. Into a pipe it prints plain text.\v"
    "Keys: Tab and the arrows choose a row, Enter shows a function's callers, s sorts, / filters, "
    "p pauses, w saves the last 30 s as DIR/snapshot-N, and q quits.\n\n"
    "Examples:\n"
    "  sudo latmap top -p 1234\n"
    "  sudo latmap top --service postgresql --comm postgres\n"
    "  sudo latmap top -p 1234 -d 1m > minute.txt";

static const char *const recording_flags[] = {
    "pid",      "all",      "cgroup",    "service", "program",     "no-children", "user",
    "duration", "overhead", "frequency", "sched",   "no-requests", "call-graph",  NULL};

static const char *const selecting_flags[] = {
    "filter",          "exclude",  "tid",      "comm",  "cmdline", "hide-idle", "state",
    "min-wait",        "max-wait", "min-busy", "rules", "tasks",   "classify",  "hide",
    "full-signatures", NULL};

typedef ARRAY(struct argp_option) option_list;

static void add_options(option_list *list, const struct argp *parser, const char *const *names)
{
    for (; *names; names++) {
        const struct argp_option *option = parser->options;
        while (!option->name || strcmp(option->name, *names) != 0)
            option++;
        ARRAY_PUSH(list, {option->name, option->key, option->arg, option->flags, option->doc});
    }
    ARRAY_PUSH(list, {0});
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct record_request *request = state->input;
    if (key != ARGP_KEY_INIT)
        return record_parser.parser(key, text, state);
    state->child_inputs[0] = &request->snapshot.selection;
    return 0;
}

int command_top(int argc, char **argv)
{
    option_list recording = {0}, selecting = {0};
    ARRAY_PUSH(&recording,
               {"output", 'o', "DIR", 0, "Where to save (default " DEFAULT_WORKDIR ")"});
    add_options(&recording, &record_parser, recording_flags);
    add_options(&selecting, &selection_parser, selecting_flags);
    const struct argp selection = {selecting.items, selection_parser.parser};
    const struct argp_child children[] = {
        {&selection, 0, "Selection (what is saved holds everything):", 1}, {0}};
    const struct argp parser = {recording.items, parse_option, "[-- COMMAND...]", help, children};
    struct record_request request = record_request_defaults();
    request.is_top = true;
    request.snapshot.window = SAVED_TIME;
    int status = argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &request)
                     ? EXIT_USAGE
                     : record_run(&request);
    record_request_free(&request);
    ARRAY_FREE(&recording);
    ARRAY_FREE(&selecting);
    return status;
}
