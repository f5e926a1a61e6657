#include "reading.h"

#include <malloc.h>
#include <unistd.h>

#include "analysis/requests/request_sums.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "import_options.h"
#include "load.h"
#include "messages.h"
#include "option_values.h"
#include "overwrite_check.h"
#include "query/completeness.h"
#include "query/event_weights.h"
#include "remote/address.h"
#include "render/common/wording.h"
#include "render/formats.h"
#include "selection_options.h"
#include "symbol/elf/debug_file.h"

#define FIRST_HEAP_SIZE (30 * MIB)

enum {
    OPTION_BY = 0x100,
};

static const struct argp_option options[] = {
    {"format", 'f', "FORMAT", 0, "The format; without this, the extension of FILE picks it"},
    {"output", 'o', "FILE", 0, "Write to FILE instead of standard output"},
    {"by", OPTION_BY, "GROUP", 0,
     "The root row of a graph or folded line: name (the thread's; the default), thread, process "
     "or none"},
    {0},
};

static struct error *parse_grouping(const char *text, enum grouping *grouping)
{
    static const char *const names[] = {[BY_NAME] = "name",
                                        [BY_THREAD] = "thread",
                                        [BY_PROCESS] = "process",
                                        [BY_NONE] = "none",
                                        NULL};
    unsigned index;
    TRY(option_choice("--by", text, names, &index));
    *grouping = index;
    return NULL;
}

/* Before any message can repeat a URL that holds a password. */
static struct error *check_input(const char *text)
{
    CLEANUP(address_free) struct address address = {0};
    return address_recognise(text) ? address_parse(text, &address) : NULL;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct reading_request *request = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &request->selection;
        state->child_inputs[1] = &request->import;
        if (request->command->own_options)
            state->child_inputs[2] = &request->options;
        if (request->command->more_options)
            state->child_inputs[3] = request->command->own_input;
        return 0;
    case 'f':
        request->format_name = text;
        return 0;
    case 'o':
        request->output_path = text;
        return 0;
    case OPTION_BY:
        return option_result(parse_grouping(text, &request->options.grouping));
    case ARGP_KEY_ARG:
        ARRAY_PUSH(&request->inputs, text);
        return option_result(check_input(text));
    case ARGP_KEY_NO_ARGS:
        ARRAY_PUSH(&request->inputs, DEFAULT_WORKDIR);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* The length of the format's extension that `path` ends in, or 0. */
static size_t extension_match(const struct format *format, const char *path)
{
    if (text_ends_with(path, format->extension))
        return strlen(format->extension);
    const char *other = format->other_extension;
    return other && text_ends_with(path, other) ? strlen(other) : 0;
}

/* The longest extension wins, so that .trace.json is not taken for .json. NULL if none fits. */
static const char *format_named_by(const char *path, const char *command)
{
    const char *name = NULL;
    size_t longest = 0;
    for (const struct format *format = formats; format->name; format++) {
        if (!strcmp(format->command, command) && extension_match(format, path) > longest) {
            longest = extension_match(format, path);
            name = format->name;
        }
    }
    return name;
}

/* Writing one format under another's extension would only fail later, in the viewer. */
static bool promises_other_format(const char *path)
{
    static const char *const extensions[] = {".png", ".pdf", ".jpg", ".html", ".csv", ".gz"};
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (text_ends_with(path, extensions[i]))
            return true;
    for (const struct format *format = formats; format->name; format++)
        if (extension_match(format, path))
            return true;
    return false;
}

static struct error *choose_format(const struct reading_request *request,
                                   const struct format **chosen)
{
    const char *command = request->command->name;
    const char *path = request->output_path ? request->output_path : "";
    const char *name = request->format_name ?: format_named_by(path, command);
    CLEANUP(buffer_free) struct buffer offered = {0};
    for (const struct format *format = formats; format->name; format++) {
        if (strcmp(format->command, command) != 0)
            continue;
        *chosen = format;
        if (name ? !strcmp(name, format->name) : !promises_other_format(path))
            return NULL;
        buffer_printf(&offered, "%s%s", offered.size ? " or " : "", format->name);
    }
    if (name)
        return error_new(ERROR_USAGE, "%s has no format '%s'; -f takes %s", command, name,
                         buffer_text(&offered));
    return error_new(ERROR_USAGE, "%s has no format for the extension of '%s'; give -f %s", command,
                     path, buffer_text(&offered));
}

struct error *explain_no_data(const struct profile *profile)
{
    if (view_is_of_requests(profile->view) && !profile->left_out && profile->window) {
        say_warnings(&profile->notes);
        return error_new(ERROR_NO_DATA,
                         "no data: no request that could be timed ended in %s; record the server "
                         "under load, or leave out --requests and --slower-than",
                         profile->window < profile->duration ? "this range" : "the recording");
    }
    if (profile->event && !profile->left_out) {
        say_warnings(&profile->notes);
        return error_new(ERROR_NO_DATA,
                         "no data: %s has no samples; record for longer, or sample more of its "
                         "occurrences with -c 1",
                         profile_event_name(profile));
    }
    if (!profile->left_out && !(profile->view && profile->duration && !profile->window)) {
        say_warnings(&profile->notes);
        return error_new(ERROR_NO_DATA, "no data: the recording holds no thread's time; record "
                                        "for longer, and check the machine with 'latmap doctor'");
    }
    ARRAY_FOR_EACH (event, &profile->notes.annotations) {
        if (profile->window || event->kind != ANNOTATION_GAP)
            continue;
        say_warnings(&profile->notes);
        return error_new(ERROR_NO_DATA, "no data: no recorder ran in this range; choose another");
    }
    if (!profile->window && !profile->is_unordered) {
        /* The warnings say which range is covered, if that is not all of it. */
        say_warnings(&profile->notes);
        time_t start = (time_t)((profile->notes.start_utc + profile->notes.begin) / SECOND);
        struct tm calendar;
        char clock[64] = "";
        if (profile->notes.start_utc && localtime_r(&start, &calendar))
            strftime(clock, sizeof(clock), " and began at %F %T %Z", &calendar);
        return error_new(ERROR_NO_DATA,
                         "no data: --from and --to select nothing of the recording, which is %s ms "
                         "long%s; choose a range inside it, from %.3fs to %.3fs",
                         figure_ms(profile->duration).text, clock,
                         (double)profile->notes.begin / 1e9,
                         (double)(profile->notes.begin + profile->duration) / 1e9);
    }
    uint64_t least;
    if (text_to_number(recording_fact(&profile->notes, FACT_LEAST_LATENCY) ?: "", &least))
        return error_new(ERROR_NO_DATA,
                         "no data: no selected request took over %s ms; give --slower-than a "
                         "shorter time such as 20ms, or a percentile such as p99",
                         figure_ms(least).text);
    if (profile->paths.classes && !profile->paths.has_runtime_frames)
        say_warnings(&profile->notes);
    return error_new(ERROR_NO_DATA,
                     "no data: the selection left out all %s; loosen it ('latmap report' "
                     "without it lists the threads and states)",
                     figure_weight(profile, profile->left_out).text);
}

bool writes_to_terminal(const struct reading_request *request)
{
    return (!request->output_path || !strcmp(request->output_path, "-")) && isatty(STDOUT_FILENO);
}

static struct error *write_output(const struct reading_request *request,
                                  const struct format *format, const struct profile *profile)
{
    struct output_file output;
    TRY(output_file_open(&output, request->output_path));
    if (format->try_write)
        return output_file_finish(&output,
                                  format->try_write(output.stream, profile, &request->options));
    format->write(output.stream, profile, &request->options);
    return output_file_close(&output);
}

static struct error *check_request(const struct reading_request *request,
                                   const struct format *format, const struct profile *profile)
{
    bool has_marks = profile->event && !profile->is_unordered;
    if (format->needs_time_axis && view_overlaps(profile->view) &&
        !view_is_of_requests(profile->view))
        return error_new(ERROR_USAGE,
                         "goroutines are only sampled, so they have no timeline; leave "
                         "out --tasks, or choose another format");
    if (format->needs_time_axis && !profile_has_time_axis(profile) && !has_marks)
        return error_new(
            ERROR_USAGE,
            "a %s needs a time axis, and this input %s; -f speedscope and -f pprof need none",
            format->name,
            profile->is_untimed && !profile->event ? "is weighed in samples, not in time"
                                                   : "does not say when its stacks were seen");
    if (!profile->is_untimed || !request->options.demands_time)
        return NULL;
    if (profile->event)
        return error_new(ERROR_USAGE,
                         "%s is a count, not a time; leave out --unit, or give --unit samples",
                         profile_event_name(profile));
    return error_new(ERROR_USAGE, "this input is weighed in samples, not in time; leave out "
                                  "--unit, or say with --input-unit what a folded weight is");
}

static bool can_be_read_again(const struct reading_request *request)
{
    ARRAY_FOR_EACH (input, &request->inputs)
        if (!input_can_be_read_again(*input))
            return false;
    return true;
}

/* A job's finding needs every row, and only reading the input tells whether it is a job. */
static struct error *load(struct reading_request *request, const struct format *format,
                          struct profile **profile)
{
    const char *const *inputs = request->inputs.items;
    size_t count = request->inputs.count;
    TRY(selection_settle_times(&request->selection, inputs, count, &request->import));
    if (!format->job_analyses || (!request->selection.view && can_be_read_again(request))) {
        TRY(profile_load(inputs, count, &request->import, &request->selection, format->analyses,
                         profile));
        if (!format->job_analyses || !recording_ran_to_end(&(*profile)->notes) ||
            (*profile)->event || profile_requests(*profile))
            return NULL;
        profile_free(TAKE(*profile));
    }
    return profile_load(inputs, count, &request->import, &request->selection, format->job_analyses,
                        profile);
}

static struct error *read_and_write(struct reading_request *request, const struct format *format)
{
    /* A picture sets idle time aside by itself, and keeps it a click away. */
    request->selection.hide_idle &= strcmp(format->command, "render") != 0;
    request->selection.needs_every_row |= format->needs_time_axis;
    request->options.input = request->inputs.items[0];
    request->selection.keeps_lines = format->needs_lines;
    request->selection.merges_threads =
        format->sums_threads &&
        (request->options.grouping == BY_NAME || request->options.grouping == BY_NONE);
    request->selection.keeps_threads = request->options.grouping == BY_THREAD;
    request->selection.keeps_wakers = request->options.wakers;
    CLEANUP(profile_cleanup) struct profile *profile = NULL;
    TRY(load(request, format, &profile));
    if (!time_sum(profile->time))
        return explain_no_data(profile);
    TRY(check_request(request, format, profile));
    counter_id natural_event = profile_natural_event(profile);
    if (natural_event)
        profile = profile_weigh(profile, natural_event);
    profile_offer_events(profile);
    if (request->selection.event && request->options.wakers)
        recording_warn(&profile->notes, "wakers",
                       "--wakers has no effect with --event: only waits have wakers");
    if (request->options.operations > 0 && profile_missing(profile)) {
        request->options.operations = 0;
        recording_warn(&profile->notes, "operations",
                       "--ops gives no figures, because part of the recording is missing; record "
                       "again, or choose a whole part with --from and --to");
    }

    TRY(write_output(request, format, profile));
    if (!format->has_notes) {
        AUTO_FREE char *left_out = phrase_left_out(profile);
        say_warnings(&profile->notes);
        if (left_out)
            say("%s", left_out);
    }
    return NULL;
}

static struct error *check_output(const struct reading_request *request)
{
    ARRAY_FOR_EACH (input, &request->inputs)
        TRY(check_output_is_not_input(request->output_path, *input));
    ARRAY_FOR_EACH (rules, &request->selection.rule_files)
        TRY(check_output_is_not_input(request->output_path, *rules));
    if (request->import.kallsyms)
        TRY(check_output_is_not_input(request->output_path, request->import.kallsyms));
    return check_output_is_not_binary(request->output_path);
}

static struct error *carry_out(struct reading_request *request)
{
    const struct format *format = formats;
    if (request->selection.hide_idle && request->options.show_idle)
        return error_new(ERROR_USAGE, "give only one of --hide-idle and --show-idle");
    TRY(check_output(request));
    TRY(choose_format(request, &format));
    if (format->is_binary && writes_to_terminal(request))
        return error_new(ERROR_USAGE, "%s is not text; give -o FILE%s, or redirect the output",
                         format->name, format->extension);
    if (format->probe)
        TRY(format->probe());
    return (request->command->carry_out ?: read_and_write)(request, format);
}

/*
 * A reading command fills and frees large tables, and every fresh page costs a fault. So the heap
 * keeps what is freed, and starts out on huge pages.
 */
static void prepare_heap(void)
{
    mallopt(M_MMAP_THRESHOLD, FIRST_HEAP_SIZE + MIB);
    mallopt(M_TRIM_THRESHOLD, 2 * FIRST_HEAP_SIZE);
    AUTO_FREE void *heap = reallocate(NULL, FIRST_HEAP_SIZE, 1);
    prefer_huge_pages(heap, FIRST_HEAP_SIZE);
    /* Beyond that, a large block gets a mapping, which grows without being copied. */
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);
}

int run_reading_command(const struct reading_command *command, int argc, char **argv)
{
    const struct argp_child children[] = {
        {&selection_parser, 0,
         "Selection (REGEX is POSIX extended; TIME is like 250ms or 30s):", 1},
        {&import_parser, 0, "Other tools' files:", 2},
        {command->own_options},
        {command->more_options},
        {0},
    };
    const struct argp parser = {options, parse_option, command->arguments ?: "[INPUT...]",
                                command->help, children};
    prepare_heap();
    struct reading_request request = {command};
    int status = argp_parse(&parser, argc, argv, 0, NULL, &request) ? EXIT_USAGE
                                                                    : conclude(carry_out(&request));
    ARRAY_FREE(&request.inputs);
    debug_finder_free(request.import.naming.finder);
    selection_free(&request.selection);
    return status;
}
