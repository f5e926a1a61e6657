#include "options.h"

#include <sched.h>
#include <unistd.h>

#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/common/import_options.h"
#include "cmd/common/option_values.h"
#include "collect/events/event_specs.h"
#include "remote/http.h"
#include "symbol/elf/debug_file.h"

#define MIN_STACK_COPY 512
#define MIN_OVERHEAD 0.1
#define MIN_MAX_SIZE (64 * KIB)

static const char help[] =
    "Records where a target's time goes, on the CPU and off it, until -d has passed, the target "
    "exits, or you press Ctrl-C. A COMMAND beside another target only sets the duration.\v"
    "Examples:\n"
    "  sudo latmap record -p $(pgrep -o nginx) -d 30s\n"
    "  latmap record -- make -j4\n"
    "  sudo latmap record --service postgresql -d 1m -o busy-hour\n"
    "  latmap record --ratio page-faults,task-clock -- ./import\n"
    "  sudo latmap record -e page-faults,syscalls:sys_enter_write -c 1 -- ./import\n"
    "  sudo latmap record -p 1234 --trigger-wait 200ms --hide-idle --max-size 1G\n"
    "  ssh web-1 sudo latmap record -p 1234 -d 10s -o - > web-1.latmap\n\n"
    "'latmap doctor' shows what this machine lets you record.";

enum {
    OPTION_CGROUP = 0x100,
    OPTION_SERVICE,
    OPTION_PROGRAM,
    OPTION_NO_CHILDREN,
    OPTION_FORCE_CPU,
    OPTION_USER,
    OPTION_EVENT_FILTER,
    OPTION_RATIO,
    OPTION_CALL_GRAPH,
    OPTION_FOLDED,
    OPTION_SCHED,
    OPTION_NO_REQUESTS,
    OPTION_MAX_SIZE,
    OPTION_OVERHEAD,
    OPTION_METRICS,
    OPTION_LABEL,
    OPTION_PUSH,
};

static const struct argp_option options[] = {
    {0, 0, 0, 0, "Target:", 1},
    {"pid", 'p', "PID[,PID...]", 0, "Processes, with all their threads and descendants"},
    {"all", 'a', 0, 0, "The whole system"},
    {"cgroup", OPTION_CGROUP, "PATH", 0, "A cgroup and those below it"},
    {"service", OPTION_SERVICE, "UNIT", 0, "The cgroup of a systemd unit, across its restarts"},
    {"program", OPTION_PROGRAM, "PATH", 0,
     "Every process that runs this file, now or later, and its descendants"},
    {"no-children", OPTION_NO_CHILDREN, 0, 0, "Leave out descendants"},
    {"force-cpu", OPTION_FORCE_CPU, "N", 0, "Run COMMAND on this CPU only"},
    {"user", OPTION_USER, "NAME", 0,
     "Run COMMAND as this user, such as root (default: under sudo, the user who called it)"},
    {0, 0, 0, 0, "Recording:", 2},
    {"output", 'o', "DIR", 0,
     "The workdir (default " DEFAULT_WORKDIR "), or - for standard output"},
    {"folded", OPTION_FOLDED, 0, 0,
     "Write folded stacks to standard output every second, and no workdir unless -o names one"},
    {"duration", 'd', "TIME", 0, "Stop after TIME, such as 250ms, 30s or 5m"},
    {"max-size", OPTION_MAX_SIZE, "SIZE", 0,
     "Keep the workdir under SIZE, such as 500K, 100M or 2G: older time gets coarser, and is "
     "dropped only when that is not enough (default: a quarter of the free space)"},
    {"overhead", OPTION_OVERHEAD, "PERCENT", 0,
     "Sample less often if latmap would cost more than this share of the target's CPU time, or of "
     "one CPU if that is more"},
    {"metrics", OPTION_METRICS, "[HOST:]PORT", 0,
     "Serve /metrics for Prometheus, on the loopback address unless HOST is given"},
    {"push", OPTION_PUSH, "URL", 0,
     "Also send each minute to clickhouse://HOST/DATABASE or pyroscope://HOST; see 'latmap push "
     "--help'"},
    {"label", OPTION_LABEL, "KEY=VALUE", 0,
     "Tell this recording from others in a fleet (default: its host and service)"},
    {0, 0, 0, 0, "Collectors:", 3},
    {"event", 'e', "EVENT[,EVENT...]", 0,
     "Also sample these, by perf's names: page-faults, cycles:u, sched:sched_switch, "
     "cpu/event=0x3c/, {a,b}"},
    {"event-filter", OPTION_EVENT_FILTER, "FILTER", 0,
     "Count the tracepoints of the -e before it only where their fields match, as in 'fd == 2 && "
     "count > 100'"},
    {"frequency", 'F', "HZ", 0, "Samples a second of the clock (default 997), or of each -e event"},
    {"period", 'c', "PERIOD", 0,
     "Events for each sample of CPI's counters (default 3062779), or of each -e event"},
    {"ratio", OPTION_RATIO, "A,B", 0, "Colour by event A per event B instead of CPI"},
    {"call-graph", OPTION_CALL_GRAPH, "MODE", 0,
     "auto (the default), fp for frame pointers alone, or dwarf[,BYTES] to limit how much of each "
     "stack is copied (default 8 MB with BPF, else 32768)"},
    {"sched", OPTION_SCHED, "BACKEND", 0, "auto (the default), bpf, tracepoints or off"},
    {"no-requests", OPTION_NO_REQUESTS, 0, 0, "Do not time the requests that the target serves"},
    {0},
};

static struct error *parse_number(const char *flag, const char *text, uint64_t least, uint64_t most,
                                  uint64_t *number)
{
    if (text_to_number(text, number) && *number >= least && *number <= most)
        return NULL;
    return error_new(ERROR_USAGE, "%s takes a whole number from %lu to %lu, not '%s'", flag, least,
                     most, text);
}

static struct error *parse_pids(const char *text, number_list *pids)
{
    AUTO_FREE char *list = string_copy(text);
    char *rest = list;
    for (const char *item; (item = strsep(&rest, ",\n "));) {
        uint64_t pid;
        if (!text_to_number(item, &pid) || !pid || pid > INT32_MAX)
            return error_new(ERROR_USAGE, "-p takes pids such as 1234 or 1234,1240, not '%s'",
                             text);
        ARRAY_PUSH(pids, (uint32_t)pid);
    }
    return NULL;
}

/* With -e, the rates are those events', and the other collectors keep their own. */
static struct error *assign_rates(struct recorder_options *recorder)
{
    if (recorder->events.count) {
        if (recorder->frequency && recorder->period)
            return error_new(ERROR_USAGE, "with -e, give either -F or -c; an event can have a rate "
                                          "of its own, as in page-faults/period=100/");
        recorder->event_frequency = recorder->frequency;
        recorder->event_period = recorder->period;
        recorder->frequency = recorder->period = 0;
    }
    recorder->frequency = recorder->frequency ?: DEFAULT_FREQUENCY;
    return NULL;
}

static struct error *add_event_filter(const char *text, struct recorder_options *recorder)
{
    if (!recorder->events.count)
        return error_new(ERROR_USAGE, "--event-filter goes after the -e that it belongs to");
    ARRAY_PUSH(&recorder->events.items[recorder->events.count - 1].filters, text);
    return NULL;
}

static struct error *parse_call_graph(const char *text, struct recorder_options *recorder)
{
    uint64_t size = strcmp(text, "fp") ? DEFAULT_STACK_COPY : 0;
    recorder->stack_copy_is_chosen = text_starts_with(text, "dwarf,");
    if (recorder->stack_copy_is_chosen)
        TRY(parse_number("--call-graph dwarf,BYTES", strchr(text, ',') + 1, MIN_STACK_COPY,
                         MAX_STACK_LIMIT, &size));
    else if (size && strcmp(text, "auto") != 0 && strcmp(text, "dwarf") != 0)
        return error_new(ERROR_USAGE, "--call-graph takes auto, fp, dwarf or dwarf,BYTES, not '%s'",
                         text);
    recorder->stack_limit =
        size && !recorder->stack_copy_is_chosen ? MAX_STACK_LIMIT : (uint32_t)size;
    /* A perf record holds 64 KB at most, with the kernel's frames and the registers. */
    recorder->stack_copy = (uint32_t)(size < MAX_STACK_COPY ? size & ~UINT64_C(7) : MAX_STACK_COPY);
    return NULL;
}

static struct error *parse_sched(const char *text, enum sched_back_end *back_end)
{
    static const char *const names[] = {[SCHED_AUTO] = "auto",
                                        [SCHED_BPF] = "bpf",
                                        [SCHED_TRACEPOINTS] = "tracepoints",
                                        [SCHED_OFF] = "off",
                                        NULL};
    unsigned index;
    TRY(option_choice("--sched", text, names, &index));
    *back_end = index;
    return NULL;
}

static struct error *parse_time(const char *text, uint64_t *duration)
{
    if (parse_duration(text, duration) && *duration)
        return NULL;
    return error_new(ERROR_USAGE, "-d takes a time above zero, such as 250ms, 30s or 5m, not '%s'",
                     text);
}

static struct error *parse_max_size(const char *text, uint64_t *size)
{
    if (parse_size(text, size) && *size >= MIN_MAX_SIZE)
        return NULL;
    return error_new(ERROR_USAGE,
                     "--max-size takes a size of at least %luK, such as 500K, 100M or 2G, not '%s'",
                     MIN_MAX_SIZE / KIB, text);
}

static struct error *parse_overhead(const char *text, double *percent)
{
    char *rest;
    *percent = strtod(text, &rest);
    if (*percent >= MIN_OVERHEAD && *percent <= 100 && rest == text + strspn(text, "0123456789.") &&
        (!*rest || !strcmp(rest, "%")))
        return NULL;
    return error_new(ERROR_USAGE,
                     "--overhead takes a percentage from %g to 100, such as 1 or 0.5, not '%s'",
                     MIN_OVERHEAD, text);
}

static struct error *parse_cpu(const char *text, int *cpu)
{
    uint64_t number;
    TRY(parse_number("--force-cpu", text, 0, CPU_SETSIZE - 1, &number));
    *cpu = (int)number;
    return NULL;
}

/* Whatever can be told without the store is told before the recording begins. */
static struct error *parse_push(const char *text, struct address *address)
{
    if (address->url)
        return error_new(ERROR_USAGE,
                         "give --push once; 'latmap push' can send the workdir to a second store");
    TRY(address_parse(text, address));
    TRY(address_read_password(address));
    address_hide_password();
    return http_probe(address);
}

static struct error *check_together(const struct record_request *request)
{
    int targets = (request->pids.count > 0) + request->whole_system + !!request->cgroup +
                  !!request->service + !!request->program;
    if (targets > 1)
        return error_new(ERROR_USAGE, "give only one of -p, -a, --cgroup, --service and --program");
    if (!targets && !request->command)
        return error_new(ERROR_USAGE, "nothing to record: give -p PID, -a, --cgroup PATH, "
                                      "--service UNIT, --program PATH or -- COMMAND");
    if (!targets && request->recorder.naming.servers)
        return error_new(ERROR_USAGE,
                         "--debuginfod fetches before the start, when a command has no files yet; "
                         "record without it, and then run: latmap render --debuginfod");
    if (request->cpu >= 0 && !request->command)
        return error_new(ERROR_USAGE,
                         "--force-cpu needs -- COMMAND: latmap never moves a running process");
    if (request->user && !request->command)
        return error_new(ERROR_USAGE, "--user says who runs -- COMMAND; it does not pick a target");
    if (request->no_children && targets && !request->pids.count)
        return error_new(ERROR_USAGE, "--no-children goes with -p or -- COMMAND");
    if (request->push.url && (record_request_streams(request) || request->snapshot.window ||
                              (request->folded && !request->names_output)))
        return error_new(ERROR_USAGE, "--push sends from a workdir that holds every minute; give "
                                      "-o DIR, and no trigger or --snapshot");
    if (request->is_top && record_request_streams(request))
        return error_new(ERROR_USAGE, "top saves workdirs, which -o - cannot carry; give -o DIR");
    if (request->folded && record_request_streams(request))
        return error_new(ERROR_USAGE,
                         "--folded and -o - both write to standard output; give -o DIR");
    if (request->folded && request->max_size && !request->names_output)
        return error_new(ERROR_USAGE,
                         "--folded keeps no workdir for --max-size to limit; give -o DIR");
    if (record_request_streams(request) && request->max_size)
        return error_new(ERROR_USAGE, "--max-size needs a workdir, since what -o - has sent cannot "
                                      "be taken back; give -o DIR");
    if (record_request_streams(request) && isatty(STDOUT_FILENO))
        return error_new(ERROR_USAGE, "-o - writes binary data; send it to a file or a pipe");
    return NULL;
}

static error_t parse_collector_option(int key, const char *text, struct recorder_options *recorder)
{
    switch (key) {
    case 'd':
        return option_result(parse_time(text, &recorder->duration));
    case 'F':
        return option_result(
            parse_number("-F", text, 1, MAX_EVENT_FREQUENCY, &recorder->frequency));
    case 'c':
        return option_result(parse_number("-c", text, 1, MAX_EVENT_PERIOD, &recorder->period));
    case OPTION_OVERHEAD:
        return option_result(parse_overhead(text, &recorder->overhead_percent));
    case OPTION_RATIO:
        recorder->ratio = text;
        return 0;
    case 'e':
        ARRAY_PUSH(&recorder->events, {text});
        return 0;
    case OPTION_EVENT_FILTER:
        return option_result(add_event_filter(text, recorder));
    case ARGP_KEY_SUCCESS:
        return option_result(assign_rates(recorder));
    case OPTION_CALL_GRAPH:
        return option_result(parse_call_graph(text, recorder));
    case OPTION_SCHED:
        return option_result(parse_sched(text, &recorder->sched));
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct record_request *request = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = request;
        state->child_inputs[1] = &request->recorder.naming;
        return 0;
    case 'p':
        return option_result(parse_pids(text, &request->pids));
    case 'a':
        request->whole_system = true;
        return 0;
    case OPTION_CGROUP:
        request->cgroup = text;
        return 0;
    case OPTION_SERVICE:
        request->service = text;
        return 0;
    case OPTION_PROGRAM:
        request->program = text;
        return 0;
    case OPTION_METRICS:
        return option_result(metrics_address_parse(text, &request->metrics));
    case OPTION_PUSH:
        return option_result(parse_push(text, &request->push));
    case OPTION_LABEL:
        return option_result(labels_parse(&request->labels, text));
    case OPTION_NO_REQUESTS:
        request->recorder.no_requests = true;
        return 0;
    case OPTION_NO_CHILDREN:
        request->no_children = true;
        return 0;
    case OPTION_FORCE_CPU:
        return option_result(parse_cpu(text, &request->cpu));
    case OPTION_USER:
        request->user = text;
        return 0;
    case 'o':
        request->output = text;
        request->names_output = true;
        return 0;
    case OPTION_FOLDED:
        request->folded = true;
        return 0;
    case OPTION_MAX_SIZE:
        return option_result(parse_max_size(text, &request->max_size));
    case ARGP_KEY_ARG:
        request->command = &state->argv[state->next - 1];
        state->next = state->argc;
        return 0;
    case ARGP_KEY_END:
        return option_result(check_together(request));
    default:
        return parse_collector_option(key, text, &request->recorder);
    }
}

static const struct argp_child children[] = {
    {&snapshot_parser}, {&naming_parser, 0, "Debug information:"}, {0}};

const struct argp record_parser = {options, parse_option, "[-- COMMAND...]", help, children};

struct record_request record_request_defaults(void)
{
    return (struct record_request){
        .recorder = {.stack_limit = MAX_STACK_LIMIT, .stack_copy = DEFAULT_STACK_COPY},
        .output = DEFAULT_WORKDIR,
        .cpu = -1};
}

void record_request_free(struct record_request *request)
{
    ARRAY_FREE(&request->pids);
    labels_free(&request->labels);
    address_free(&request->push);
    debug_finder_free(request->recorder.naming.finder);
    ARRAY_FOR_EACH (option, &request->recorder.events)
        ARRAY_FREE(&option->filters);
    ARRAY_FREE(&request->recorder.events);
    snapshot_request_free(&request->snapshot);
}
