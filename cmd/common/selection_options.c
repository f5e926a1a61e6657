#include "selection_options.h"

#include "analysis/causes/rules.h"
#include "analysis/critical_path/path_view.h"
#include "analysis/requests/request_view.h"
#include "analysis/runtimes/task_view.h"
#include "base/text.h"
#include "base/units.h"
#include "option_values.h"
#include "query/moments.h"
#include "query/selection.h"

enum {
    OPTION_FILTER = 0x200,
    OPTION_EXCLUDE,
    OPTION_PID,
    OPTION_TID,
    OPTION_COMM,
    OPTION_CMDLINE,
    OPTION_STATE,
    OPTION_FROM,
    OPTION_TO,
    OPTION_MIN_WAIT,
    OPTION_MAX_WAIT,
    OPTION_MIN_BUSY,
    OPTION_HIDE_IDLE,
    OPTION_FULL_SIGNATURES,
    OPTION_RULES,
    OPTION_EVENT,
    OPTION_REQUESTS,
    OPTION_SLOWER_THAN,
    OPTION_CLASSIFY,
    OPTION_HIDE,
    OPTION_CRITICAL_PATH,
    OPTION_TASKS,
    OPTION_LABEL,
    OPTION_NO_ROLLUPS,
};

#define STATE_NAMES "running, runnable, sleeping, io, blocked, stopped, unknown"

static const struct argp_option options[] = {
    {"filter", OPTION_FILTER, "REGEX", 0, "Keep stacks in which any frame matches", 1},
    {"exclude", OPTION_EXCLUDE, "REGEX", 0, "Drop stacks in which any frame matches", 1},
    {"pid", OPTION_PID, "N[,N...]", 0, "Keep these processes", 2},
    {"tid", OPTION_TID, "N[,N...]", 0, "Keep these threads", 2},
    {"comm", OPTION_COMM, "REGEX", 0, "Keep threads whose name matches", 2},
    {"cmdline", OPTION_CMDLINE, "REGEX", 0, "Keep processes whose title (argv[0]) matches", 2},
    {"label", OPTION_LABEL, "KEY=VALUE", 0,
     "Keep recordings with this label, such as service=nginx or host=web-1", 2},
    {"hide-idle", OPTION_HIDE_IDLE, NULL, 0, "Drop waits for work, as pictures do by default", 3},
    {"state", OPTION_STATE, "S[,S...]", 0, "Keep these states: " STATE_NAMES, 3},
    {"from", OPTION_FROM, "TIME", 0,
     "Begin at a time since the start (2.5s) or before the end (-5m), at 10:30, or at '2026-03-02 "
     "14:00'",
     3},
    {"to", OPTION_TO, "TIME", 0, "End at this time", 3},
    {"no-rollups", OPTION_NO_ROLLUPS, NULL, 0,
     "Read every row of a long range, however long that takes", 3},
    {"min-wait", OPTION_MIN_WAIT, "TIME", 0, "Drop waits shorter than this", 3},
    {"max-wait", OPTION_MAX_WAIT, "TIME", 0, "Drop waits longer than this", 3},
    {"min-busy", OPTION_MIN_BUSY, "TIME", 0,
     "Drop running time in busy stretches shorter than this", 3},
    {"full-signatures", OPTION_FULL_SIGNATURES, NULL, 0, "Keep parameter lists in names", 1},
    {"requests", OPTION_REQUESTS, NULL, 0,
     "Size by the time that requests spent, queueing included, instead of threads' time", 4},
    {"slower-than", OPTION_SLOWER_THAN, "TIME|pNN", 0,
     "The same for requests slower than a time or percentile, such as 20ms, p99 or p99.9", 4},
    {"event", OPTION_EVENT, "NAME", 0,
     "Size by this recorded event, in its own unit, instead of time", 4},
    {"critical-path", OPTION_CRITICAL_PATH, NULL, 0,
     "Keep only the chain of work and waits that decided when a job ended", 4},
    {"tasks", OPTION_TASKS, NULL, 0,
     "Show a Go program's goroutines, as sampled, instead of its threads", 4},
    {"rules", OPTION_RULES, "FILE", 0, "Name the causes of waits by these rules first", 4},
    {"classify", OPTION_CLASSIFY, "RUNTIME", 0,
     "Root each on-CPU stack under its class, such as [interpreter] or [jit]; RUNTIME is v8", 5},
    {"hide", OPTION_HIDE, "C[,C...]", 0,
     "With --classify, drop these classes, such as other,compiler,jit", 5},
    {0},
};

static struct error *parse_numbers(const char *flag, const char *text, number_list *numbers)
{
    AUTO_FREE char *copy = string_copy(text);
    for (char *rest = copy; rest;) {
        uint64_t number;
        if (!text_to_number(strsep(&rest, ","), &number) || number > UINT32_MAX)
            return error_new(ERROR_USAGE, "%s takes numbers such as 1234 or 1234,1240, not '%s'",
                             flag, text);
        ARRAY_PUSH(numbers, (uint32_t)number);
    }
    return NULL;
}

static struct error *parse_states(const char *text, unsigned *states)
{
    AUTO_FREE char *copy = string_copy(text);
    for (char *rest = copy; rest;) {
        const char *name = strsep(&rest, ",");
        enum state state = 0;
        while (state < STATE_COUNT && strcmp(name, state_name(state)) != 0)
            state++;
        if (state == STATE_COUNT)
            return error_new(ERROR_USAGE, "--state takes any of " STATE_NAMES "; not '%s'", name);
        *states |= 1U << state;
    }
    return NULL;
}

static struct error *parse_length(const char *flag, const char *text, uint64_t *length)
{
    if (parse_duration(text, length))
        return NULL;
    return error_new(ERROR_USAGE, "%s takes a time such as 100us, 250ms or 2s, not '%s'", flag,
                     text);
}

static struct error *parse_max_wait(const char *text, uint64_t *length)
{
    TRY(parse_length("--max-wait", text, length));
    return *length ? NULL
                   : error_new(ERROR_USAGE, "--max-wait 0 would drop every wait; for that, use "
                                            "--state running");
}

static struct error *parse_event(const char *text, struct selection *selection)
{
    if (selection->event || !*text)
        return error_new(ERROR_USAGE, "--event takes one name, such as page-faults, and only once");
    selection->event = text;
    return NULL;
}

static struct error *choose_view(struct selection *selection, const struct view_ops *view)
{
    if (selection->view && selection->view != view)
        return error_new(
            ERROR_USAGE,
            "--requests and --slower-than show the time of requests, "
            "--critical-path that of a job, and --tasks that of goroutines; give only one of them");
    selection->view = view;
    return NULL;
}

static struct error *parse_slower_than(const char *text, struct selection *selection)
{
    selection->slower_than = 0;
    selection->slowest_share = 0;
    char *end = NULL;
    if (*text == 'p' && !text[1 + strspn(text + 1, "0123456789.")])
        selection->slowest_share = 1 - strtod(text + 1, &end) / 100;
    bool is_percentile =
        end && !*end && selection->slowest_share > 0 && selection->slowest_share < 1;
    if (is_percentile || parse_duration(text, &selection->slower_than))
        return choose_view(selection, &request_view);
    return error_new(ERROR_USAGE,
                     "--slower-than takes a time such as 20ms, or a percentile between p0 and p100 "
                     "such as p99 or p99.9; not '%s'",
                     text);
}

static struct error *parse_runtime(const char *text, struct selection *selection)
{
    class_table_free(TAKE(selection->classes));
    return class_table_parse(class_tables_shipped(), text, &selection->classes);
}

/* At the end, because --hide may come before --classify. */
static struct error *choose_hidden(struct selection *selection)
{
    if (!selection->hidden_names.size)
        return NULL;
    if (!selection->classes)
        return error_new(ERROR_USAGE, "--hide drops classes, so it needs --classify, as in "
                                      "--classify v8 --hide other,compiler,jit; to drop stacks by "
                                      "name use --exclude, and for idle time --hide-idle");
    return class_table_choose(selection->classes,
                              buffer_text(&selection->hidden_names) + strlen(","),
                              &selection->hidden_classes);
}

static struct error *check(const struct selection *selection)
{
    TRY(selection_check_order(selection));
    if (selection->max_wait && selection->min_wait > selection->max_wait)
        return error_new(ERROR_USAGE, "--min-wait must not be longer than --max-wait");
    if (selection->event && view_overlaps(selection->view))
        return error_new(ERROR_USAGE,
                         "events are not counted for each request or goroutine; leave out --event, "
                         "or else --requests, --slower-than and --tasks");
    return NULL;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct selection *selection = state->input;
    switch (key) {
    case OPTION_FILTER:
        return option_result(patterns_add(&selection->filter, text));
    case OPTION_EXCLUDE:
        return option_result(patterns_add(&selection->exclude, text));
    case OPTION_COMM:
        return option_result(patterns_add(&selection->comm, text));
    case OPTION_CMDLINE:
        return option_result(patterns_add(&selection->cmdline, text));
    case OPTION_PID:
        return option_result(parse_numbers("--pid", text, &selection->pids));
    case OPTION_TID:
        return option_result(parse_numbers("--tid", text, &selection->tids));
    case OPTION_STATE:
        return option_result(parse_states(text, &selection->states));
    case OPTION_FROM:
        return option_result(moment_parse("--from", text, &selection->from));
    case OPTION_TO:
        return option_result(moment_parse("--to", text, &selection->to));
    case OPTION_MIN_WAIT:
        return option_result(parse_length("--min-wait", text, &selection->min_wait));
    case OPTION_MAX_WAIT:
        return option_result(parse_max_wait(text, &selection->max_wait));
    case OPTION_MIN_BUSY:
        return option_result(parse_length("--min-busy", text, &selection->min_busy));
    case OPTION_RULES:
        ARRAY_PUSH(&selection->rule_files, text);
        return option_result(rules_add_file(selection, text));
    case OPTION_EVENT:
        return option_result(parse_event(text, selection));
    case OPTION_REQUESTS:
        return option_result(choose_view(selection, &request_view));
    case OPTION_SLOWER_THAN:
        return option_result(parse_slower_than(text, selection));
    case OPTION_CLASSIFY:
        return option_result(parse_runtime(text, selection));
    case OPTION_HIDE:
        buffer_printf(&selection->hidden_names, ",%s", text);
        return 0;
    case OPTION_TASKS:
        return option_result(choose_view(selection, &task_view));
    case OPTION_CRITICAL_PATH:
        return option_result(choose_view(selection, &critical_path_view));
    case OPTION_LABEL:
        return option_result(labels_parse(&selection->labels, text));
    case OPTION_NO_ROLLUPS:
        selection->needs_every_row = true;
        return 0;
    case OPTION_HIDE_IDLE:
        selection->hide_idle = true;
        return 0;
    case OPTION_FULL_SIGNATURES:
        selection->full_signatures = true;
        return 0;
    case ARGP_KEY_END:
        return option_result(check(selection) ?: choose_hidden(selection));
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp selection_parser = {options, parse_option};
