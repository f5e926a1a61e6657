#include <math.h>
#include <pthread.h>

#include "analysis/causes/causes.h"
#include "analysis/critical_path/path_view.h"
#include "analysis/diff/comparison_build.h"
#include "analysis/diff/split.h"
#include "cmd/common/graph_options.h"
#include "cmd/common/load.h"
#include "cmd/common/messages.h"
#include "cmd/common/option_values.h"
#include "cmd/common/reading.h"
#include "commands.h"
#include "import/input.h"
#include "query/completeness.h"
#include "query/event_weights.h"
#include "query/moments.h"
#include "remote/address.h"
#include "render/diff/diff.h"

static const char help[] =
    "Compares two recordings: time on and off the CPU, and CPI, per request, second or operation. "
    "Changes within the sampling noise are not flagged. FORMAT is svg (the default), png, pdf, "
    "text (the default on a terminal) or json. BEFORE and AFTER are anything that 'latmap render' "
    "reads. Given one workdir, it compares before and after its last deploy, or else its last "
    "restart.\v"
    "Examples:\n"
    "  latmap diff old.data new.data -o change.svg\n"
    "  latmap diff week -f text\n"
    "  latmap diff week --at '2026-03-02 14:00'\n"
    "  latmap diff old.data new.data -f text --ops 52000,61000\n"
    "  latmap diff old.data new.data -f text --ops 1,1 --fail-over 10";

enum {
    OPTION_OPS = 0x400,
    OPTION_FAIL_OVER,
    OPTION_AT,
};

static const struct argp_option options[] = {
    {"at", OPTION_AT, "TIME", 0,
     "With one input: compare before and after this time, which is given as for --from"},
    {"ops", OPTION_OPS, "BEFORE,AFTER", 0,
     "Compare per operation: how many were done in each recording. 1,1 compares whole runs"},
    {"fail-over", OPTION_FAIL_OVER, "PERCENT", 0,
     "Exit 3 if time, idleness and the run queue aside, grows in total or in any function by more "
     "than this share of the earlier total. With --event, the same for its count"},
    {0},
};

struct diff_request {
    struct run runs[SIDE_COUNT];
    struct selection selections[SIDE_COUNT]; /* they borrow all but their times */
    double limit;                            /* NAN without a gate */
    bool is_exceeded;
    struct moment at;
    struct split split; /* of a single input */
};

/* A plain decimal number. Returns what follows it, or NULL. */
static const char *read_number(const char *text, double *number)
{
    char *end;
    *number = strtod(text, &end);
    bool is_plain = end > text && strspn(text, "0123456789.e") == (size_t)(end - text);
    return is_plain && *number <= 1e18 ? end : NULL;
}

static struct error *parse_operations(const char *text, struct run *runs)
{
    const char *rest = read_number(text, &runs[BEFORE].operations);
    rest = rest && *rest == ',' ? read_number(rest + 1, &runs[AFTER].operations) : NULL;
    if (rest && !*rest && fmin(runs[BEFORE].operations, runs[AFTER].operations) >= 1e-6)
        return NULL;
    return error_new(ERROR_USAGE,
                     "--ops takes the operations of both recordings, such as 52000,61000, not '%s'",
                     text);
}

static struct error *parse_limit(const char *text, double *limit)
{
    const char *rest = read_number(text, limit);
    if (rest && (!*rest || !strcmp(rest, "%")))
        return NULL;
    return error_new(ERROR_USAGE, "--fail-over takes a percentage such as 10 or 2.5, not '%s'",
                     text);
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct diff_request *own = state->input;
    switch (key) {
    case OPTION_AT:
        return option_result(moment_parse("--at", text, &own->at));
    case OPTION_OPS:
        return option_result(parse_operations(text, own->runs));
    case OPTION_FAIL_OVER:
        return option_result(parse_limit(text, &own->limit));
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* The selection may leave one side empty: a function can be new, or gone. */
static struct error *check_data(const struct run *runs)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct profile *profile = runs[side].profile;
        bool was_observed =
            (profile->left_out || profile->event) && (profile->window || profile->is_unordered);
        if (time_sum(profile->time) || (was_observed && time_sum(runs[!side].profile->time)))
            continue;
        CLEANUP(error_cleanup) struct error *error = explain_no_data(profile);
        return error_new(error->kind, "'%s' has %s", runs[side].name, error->message);
    }
    return NULL;
}

/*
 * Pids and tids differ between runs, so a side that they leave empty is a mistake, and must not
 * pass a gate.
 */
static struct error *check_ids(const struct run *runs, const struct selection *selection)
{
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (!time_sum(runs[side].profile->time) && (selection->pids.count || selection->tids.count))
            return error_new(ERROR_NO_DATA,
                             "'%s' has no data for these --pid or --tid numbers; give those of "
                             "both recordings, or select by --comm",
                             runs[side].name);
    return NULL;
}

/* Missing data would look like an improvement, and could hide a regression. */
static struct error *check_complete(const struct diff_request *own)
{
    const char *flag = !isnan(own->limit)                 ? "--fail-over"
                       : own->runs[BEFORE].operations > 0 ? "--ops"
                                                          : NULL;
    for (enum side side = 0; flag && side < SIDE_COUNT; side++) {
        const char *missing = profile_missing(own->runs[side].profile);
        if (missing)
            return error_new(ERROR_FAILED,
                             "%s needs whole recordings, and part of %s is missing (%s); record "
                             "again, or choose a whole part with --from and --to",
                             flag, side == BEFORE ? "BEFORE" : "AFTER", missing);
    }
    return NULL;
}

static struct error *load_run(const struct reading_request *request, const char *path,
                              struct run *run)
{
    /* Each side has its own end, and its own day. */
    struct diff_request *own = request->command->own_input;
    enum side side = (enum side)(run - own->runs);
    struct selection *selection = &own->selections[side];
    *selection = request->selection;
    if (own->split.names[side]) {
        run->is_part = true;
        selection->from = own->split.from[side];
        selection->to = own->split.to[side];
    }
    TRY(selection_settle_times(selection, &path, 1, &request->import));
    CLEANUP(query_cleanup)
    struct query *query =
        query_for_output(selection, ANALYSES(&variance_analysis, &request_sums_analysis));
    /* Per second, every critical path is a second long. */
    if (request->selection.view == &critical_path_view && !(run->operations > 0))
        run->operations = 1;
    run->name = own->split.names[side] ?: input_name(&(struct input_job){.path = path});
    TRY(query_read(query, &path, 1, &request->import));
    CLEANUP(error_cleanup) struct error *error = query_check_event(query);
    if (error)
        return error_new(error->kind, "'%s': %s", run->name, error->message);
    run_set_profile(run, query_finish(query));
    profile_offer_events(run->profile);
    return NULL;
}

struct load_job {
    const struct reading_request *request;
    struct run *runs;
};

/* Returns an error, or NULL. */
static void *load_before(void *argument)
{
    const struct load_job *job = argument;
    return load_run(job->request, job->request->inputs.items[BEFORE], &job->runs[BEFORE]);
}

/* Loads the two inputs in parallel where that is safe. */
static struct error *load_sides(const struct reading_request *request, struct run *runs)
{
    const char *const *inputs = request->inputs.items;
    struct load_job job = {request, runs};
    pthread_t thread;
    if (!input_allows_thread(inputs[BEFORE], &request->import) ||
        pthread_create(&thread, NULL, load_before, &job))
        return load_before(&job) ?: load_run(request, inputs[AFTER], &runs[AFTER]);
    CLEANUP(error_cleanup) struct error *after = load_run(request, inputs[AFTER], &runs[AFTER]);
    void *before;
    pthread_join(thread, &before);
    return before ?: TAKE(after);
}

/* Makes the one input both sides. */
static struct error *split_input(struct reading_request *request, struct diff_request *own)
{
    const char *path = request->inputs.items[0];
    if (!input_can_be_read_again(path))
        return error_new(ERROR_USAGE, "diff takes two inputs, or reads one twice, which a pipe "
                                      "does not allow; save it to a file");
    struct selection *selection = &request->selection,
                     at = {.from = own->at, .labels = selection->labels};
    TRY(selection_settle_times(selection, &path, 1, &request->import));
    TRY(selection_settle_times(&at, &path, 1, &request->import));
    if (address_recognise(path) && at.from.kind == MOMENT_UNSET)
        return error_new(ERROR_USAGE,
                         "a store does not keep deploys; say where to cut it with --at TIME");
    TRY(split_find(path, selection->from, at.from, selection->to, &own->split));
    /* A store has whole minutes, and one that is cut belongs to neither side. */
    if (address_recognise(path) && at.from.kind == MOMENT_UTC) {
        own->split.to[BEFORE].nanoseconds = at.from.nanoseconds / MINUTE * MINUTE;
        own->split.from[AFTER].nanoseconds = (at.from.nanoseconds + MINUTE - 1) / MINUTE * MINUTE;
        if (at.from.nanoseconds % MINUTE)
            say("a store has whole minutes, so the one with %s is on neither side", at.from.text);
    }
    ARRAY_PUSH(&request->inputs, path);
    return NULL;
}

static struct error *load_runs(struct reading_request *request, struct run *runs)
{
    struct diff_request *own = request->command->own_input;
    if (request->inputs.count == 1)
        TRY(split_input(request, own));
    else if (request->inputs.count != SIDE_COUNT)
        return error_new(ERROR_USAGE, "diff takes two inputs, or one: latmap diff BEFORE AFTER, or "
                                      "latmap diff DIR [--at TIME]");
    else if (own->at.kind != MOMENT_UNSET)
        return error_new(ERROR_USAGE, "--at cuts one input in two; give only one");
    const char *const *inputs = request->inputs.items;
    if (!strcmp(inputs[BEFORE], "-") && !strcmp(inputs[AFTER], "-"))
        return error_new(ERROR_USAGE, "only one of BEFORE and AFTER can be standard input");
    TRY(load_sides(request, runs));
    return check_data(runs) ?: check_ids(runs, &request->selection);
}

static struct error *compare(struct reading_request *request, const struct format *format)
{
    struct diff_request *own = request->command->own_input;
    request->selection.merges_threads = true;
    TRY(load_runs(request, own->runs));
    TRY(check_complete(own));
    CLEANUP(comparison_cleanup) struct comparison *comparison = NULL;
    TRY(comparison_new(own->runs, request->options.grouping, &comparison));
    profile_add_causes(comparison->merged, &request->selection);
    struct gate gate = {0};
    if (!isnan(own->limit))
        gate = comparison_gate(comparison, own->limit,
                               request->selection.states & 1U << STATE_RUNNABLE);
    struct diff diff = {comparison, isnan(own->limit) ? NULL : &gate};

    bool is_for_terminal = !request->format_name && writes_to_terminal(request);
    diff_writer *write = is_for_terminal ? write_diff_text : format->write_diff;
    struct output_file output;
    TRY(output_file_open(&output, request->output_path));
    TRY(output_file_finish(&output, write(output.stream, &diff, &request->options)));
    if (diff.gate) {
        AUTO_FREE char *verdict = phrase_gate(comparison, &gate);
        say("%s", verdict);
    }
    own->is_exceeded = gate.is_exceeded;
    return NULL;
}

int command_diff(int argc, char **argv)
{
    static const struct argp parser = {options, parse_option};
    struct diff_request own = {.limit = NAN};
    struct reading_command command = {"diff",
                                      help,
                                      .own_options = &graph_parser,
                                      .arguments = "BEFORE AFTER\nDIR [--at TIME]",
                                      .more_options = &parser,
                                      .own_input = &own,
                                      .carry_out = compare};
    int status = run_reading_command(&command, argc, argv);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        run_free(&own.runs[side]);
    split_free(&own.split);
    return status == EXIT_DONE && own.is_exceeded ? EXIT_EXCEEDED : status;
}
