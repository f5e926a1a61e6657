/* The flight recorder's part of the command line of `latmap record`. */
#include "options.h"

#include "cmd/common/option_values.h"
#include "cmd/common/selection_options.h"

#define DEFAULT_WINDOW (30 * SECOND)
#define LONGEST_TIME (SECOND * 3600 * 24 * 365)

enum {
    OPTION_SNAPSHOT = 0x400,
    OPTION_TRIGGER,
    OPTION_TRIGGER_WAIT,
    OPTION_TRIGGER_BUSY,
    OPTION_TRIGGER_REQUEST,
    OPTION_FILTER,
    OPTION_EXCLUDE,
    OPTION_COMM,
    OPTION_CMDLINE,
    OPTION_TRIGGER_PID,
    OPTION_TID,
    /* From here on, they select among waits alone. */
    OPTION_STATE,
    OPTION_HIDE_IDLE,
    OPTION_RULES,
};

static const struct argp_option options[] = {
    {0, 0, 0, 0, "Flight recorder (each trigger flag implies --snapshot):", 10},
    {"snapshot", OPTION_SNAPSHOT, "TIME", OPTION_ARG_OPTIONAL,
     "Keep the last TIME (default 30s) in memory, and save it as DIR/snapshot-N on SIGUSR2, on "
     "another trigger, and at the end"},
    {"trigger", OPTION_TRIGGER, "SYMBOL", 0,
     "Save when the target calls this function, or FILE:SYMBOL; repeatable"},
    {"trigger-wait", OPTION_TRIGGER_WAIT, "TIME", 0, "Save when a wait lasts longer than TIME"},
    {"trigger-busy", OPTION_TRIGGER_BUSY, "TIME", 0,
     "Save when a busy stretch lasts longer than TIME"},
    {"trigger-request", OPTION_TRIGGER_REQUEST, "TIME", 0,
     "Save when a request has taken longer than TIME"},
    {0, 0, 0, 0, "Which waits and stretches trigger (a snapshot still holds everything):", 11},
    {"filter", OPTION_FILTER, "REGEX", 0, "Those in which any frame matches"},
    {"exclude", OPTION_EXCLUDE, "REGEX", 0, "Not those in which any frame matches"},
    {"comm", OPTION_COMM, "REGEX", 0, "Those of threads whose name matches"},
    {"cmdline", OPTION_CMDLINE, "REGEX", 0, "Those of processes whose title (argv[0]) matches"},
    {"trigger-pid", OPTION_TRIGGER_PID, "N[,N...]", 0,
     "Those of these processes (--pid names the target)"},
    {"tid", OPTION_TID, "N[,N...]", 0, "Those of these threads"},
    {"state", OPTION_STATE, "S[,S...]", 0,
     "Waits in these states: runnable, sleeping, io, blocked, stopped, unknown"},
    {"hide-idle", OPTION_HIDE_IDLE, NULL, 0, "Not waits for work"},
    {"rules", OPTION_RULES, "FILE", 0,
     "Not waits that these rules, or latmap's own, call idle; --metrics uses them too"},
    {0},
};

static struct error *parse_time(const char *flag, const char *text, uint64_t *time)
{
    if (parse_duration(text, time) && *time && *time <= LONGEST_TIME)
        return NULL;
    return error_new(ERROR_USAGE,
                     "%s takes a time above zero and up to 365d, such as 250ms or 30s, not '%s'",
                     flag, text);
}

/* Hands the option to the parser that the reading commands use. */
static error_t parse_selection(int key, char *text, struct snapshot_request *request)
{
    const struct argp_option *own = options, *theirs = selection_parser.options;
    while (own->key != key)
        own++;
    while (!theirs->name ||
           strcmp(theirs->name, key == OPTION_TRIGGER_PID ? "pid" : own->name) != 0)
        theirs++;
    if (key != OPTION_RULES)
        request->selecting_flag = own->name;
    if (key >= OPTION_STATE && key != OPTION_RULES)
        request->wait_selecting_flag = own->name;
    return selection_parser.parser(theirs->key, text,
                                   &(struct argp_state){.input = &request->selection});
}

static struct error *check_selection(const struct snapshot_request *request)
{
    if (request->wait_selecting_flag && !request->limits[EPISODE_WAIT])
        return error_new(ERROR_USAGE,
                         "in record, --%s only chooses the waits for --trigger-wait; add that, or "
                         "give it to render or report instead",
                         request->wait_selecting_flag);
    if (request->selecting_flag && !request->limits[EPISODE_WAIT] && !request->limits[EPISODE_BUSY])
        return error_new(ERROR_USAGE,
                         "in record, --%s only chooses what fires --trigger-wait or "
                         "--trigger-busy; add one, or select in render or report instead",
                         request->selecting_flag);
    if (request->selection.states == 1U << STATE_RUNNING)
        return error_new(ERROR_USAGE, "no wait has the state running; use --trigger-busy");
    return NULL;
}

static struct error *settle(struct record_request *whole)
{
    struct snapshot_request *request = &whole->snapshot;
    bool has_limit = request->limits[EPISODE_WAIT] || request->limits[EPISODE_BUSY];
    /* This is how perf spells it. */
    if (!has_limit && whole->recorder.events.count &&
        !strcmp(request->selecting_flag ?: "", "filter"))
        return error_new(ERROR_USAGE, "in record, --filter only chooses what fires a trigger; for "
                                      "a tracepoint's fields, write --event-filter");
    /* Metrics have a use of their own for rules. */
    if (request->selection.rule_files.count && !whole->metrics.port)
        request->selecting_flag = request->wait_selecting_flag = "rules";
    TRY(check_selection(request));
    if (!request->window && (has_limit || request->request_limit || request->symbols.count))
        request->window = DEFAULT_WINDOW;
    if (!request->window)
        return NULL;
    if (record_request_streams(whole))
        return error_new(ERROR_USAGE, "each snapshot is a workdir, which -o - cannot carry; give "
                                      "-o DIR");
    if (whole->folded)
        return error_new(
            ERROR_USAGE,
            "--folded writes all the time and --snapshot only on a trigger; give one of them");
    if (has_limit && whole->recorder.sched == SCHED_OFF)
        return error_new(ERROR_USAGE, "--sched off sees no waits or busy stretches, so none could "
                                      "trigger; leave it out");
    uint64_t time;
    if (whole->command && parse_duration(whole->command[0], &time))
        return error_new(ERROR_USAGE, "'%s' would be run as the command; write --snapshot=%s",
                         whole->command[0], whole->command[0]);
    whole->recorder.keeps_exact_times = true;
    whole->recorder.needs_requests = request->request_limit != 0;
    whole->recorder.trigger_symbols = request->symbols.items;
    whole->recorder.trigger_symbol_count = request->symbols.count;
    return NULL;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct record_request *whole = state->input;
    struct snapshot_request *request = &whole->snapshot;
    switch (key) {
    case OPTION_SNAPSHOT:
        request->window = DEFAULT_WINDOW;
        return text ? option_result(parse_time("--snapshot", text, &request->window)) : 0;
    case OPTION_TRIGGER:
        ARRAY_PUSH(&request->symbols, text);
        return *text ? 0
                     : option_result(error_new(ERROR_USAGE, "--trigger takes a function's name"));
    case OPTION_TRIGGER_WAIT:
        return option_result(parse_time("--trigger-wait", text, &request->limits[EPISODE_WAIT]));
    case OPTION_TRIGGER_BUSY:
        return option_result(parse_time("--trigger-busy", text, &request->limits[EPISODE_BUSY]));
    case OPTION_TRIGGER_REQUEST:
        return option_result(parse_time("--trigger-request", text, &request->request_limit));
    case ARGP_KEY_END:
        return option_result(settle(whole));
    default:
        return key >= OPTION_FILTER && key <= OPTION_RULES ? parse_selection(key, text, request)
                                                           : ARGP_ERR_UNKNOWN;
    }
}

const struct argp snapshot_parser = {options, parse_option};

void snapshot_request_free(struct snapshot_request *request)
{
    ARRAY_FREE(&request->symbols);
    selection_free(&request->selection);
}
