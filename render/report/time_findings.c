/* Where the time goes, what stalled, and how much is not known. */
#include <math.h>

#include "latmap/base/units.h"
#include "parts.h"
#include "phrases.h"

#define NAMED_IN_A_SENTENCE 3
#define STALL (50 * MILLISECOND)
/* A wait is a stall if it is this many times the usual one at its site. */
#define STALL_FACTOR 10

/* A twentieth. */
static bool is_worth_naming(uint64_t part, uint64_t whole)
{
    return part && part >= whole / 20;
}

static uint64_t own_time(const struct function *function)
{
    return function->own.time[STATE_RUNNING];
}

static void add_cpu_finding(struct document *document, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    uint64_t running = profile->time[STATE_RUNNING], in_kernel = 0;
    const struct function *named[NAMED_IN_A_SENTENCE];
    size_t count = 0;
    ARRAY_FOR_EACH (function, &analysis->functions) {
        in_kernel += function->kind == FRAME_KERNEL ? own_time(function) : 0;
        if (function->kind != FRAME_MARKER && count < COUNT_OF(named) && own_time(function) &&
            (!count || is_worth_naming(own_time(function), running)))
            named[count++] = function;
    }
    if (!count)
        return;
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_printf(
        &text, "%s %s ", profile->is_untimed ? "Samples on the CPU" : "CPU time",
        own_time(named[0]) < running / 10
            ? (profile->is_untimed ? "are spread thinly, led by" : "is spread thinly, led by")
            : (profile->is_untimed ? "fall first in" : "goes first to"));
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(&text, list_joint(i, count));
        append_name(&text, profile, named[i]->name);
        buffer_printf(&text, " (%s)", figure_share(share_of(own_time(named[i]), running)).text);
    }
    if (in_kernel > running / 4)
        buffer_printf(&text, ". The kernel has %s in all",
                      figure_share(share_of(in_kernel, running)).text);
    document_add_finding(document, "own_functions", "%s.", buffer_text(&text));
    if (profile->ratio.kind == RATIO_CPI && !isnan(profile_ratio(profile)))
        document_add_key_figure(document, figure_ratio(profile_ratio(profile)).text,
                                "cycles per instruction");
}

static void append_site(struct buffer *text, const struct profile *profile,
                        const struct wait_site *site)
{
    if (site->verdict.cause == CAUSE_RUN_QUEUE) {
        buffer_append_text(text, "for a CPU");
        return;
    }
    buffer_append_text(text, "in ");
    append_name(text, profile, site->verdict.site);
}

/* The run queue is one place here, wherever threads were when they joined it. */
static size_t choose_sites(const struct analysis *analysis, struct wait_site *named)
{
    struct wait_site queue = {{CAUSE_RUN_QUEUE}, analysis->waits.by_cause[CAUSE_RUN_QUEUE]};
    bool owes_queue = is_worth_naming(queue.figures.time, analysis->waiting);
    size_t count = 0;
    ARRAY_FOR_EACH (site, &analysis->waits.sites) {
        if (site->verdict.is_idle || site->verdict.cause == CAUSE_RUN_QUEUE ||
            !is_explained(analysis, site))
            continue;
        if (owes_queue && queue.figures.time >= site->figures.time && count < NAMED_IN_A_SENTENCE) {
            named[count++] = queue;
            owes_queue = false;
        }
        if (count < NAMED_IN_A_SENTENCE && is_worth_naming(site->figures.time, analysis->waiting))
            named[count++] = *site;
    }
    if (owes_queue && count < NAMED_IN_A_SENTENCE)
        named[count++] = queue;
    return count;
}

static void add_waiting_finding(struct document *document, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    uint64_t active = analysis->waiting + profile->time[STATE_RUNNING];
    struct wait_site named[NAMED_IN_A_SENTENCE];
    size_t count = choose_sites(analysis, named);
    if (!count || !is_worth_naming(analysis->waiting, active))
        return;
    CLEANUP(buffer_free) struct buffer text = {0};
    /* A selection would make the share say nothing about the service. */
    if (profile->left_out || active == analysis->waiting)
        buffer_printf(&text, "Idleness aside, threads waited for %s",
                      figure_weight(profile, analysis->waiting).text);
    else
        buffer_printf(&text, "Idleness aside, %s of the threads' %s waiting",
                      figure_share(share_of(analysis->waiting, active)).text,
                      profile->is_untimed ? "samples are of" : "time is spent");
    buffer_append_text(&text, ". Of that, ");
    for (size_t i = 0; i < count; i++) {
        buffer_printf(&text, "%s%s%s ", list_joint(i, count),
                      figure_share(share_of(named[i].figures.time, analysis->waiting)).text,
                      i ? "" : " is");
        append_site(&text, profile, &named[i]);
        if (named[i].verdict.cause != CAUSE_RUN_QUEUE)
            buffer_printf(&text, " (%s)",
                          named[i].verdict.is_matched ? label_of(profile, &named[i].verdict)
                                                      : "cause unknown");
    }
    document_add_finding(document, "waits", "%s.", buffer_text(&text));
}

static void add_long_wait_finding(struct document *document, const struct analysis *analysis)
{
    const struct wait_site *worst = NULL;
    ARRAY_FOR_EACH (site, &analysis->waits.sites) {
        const struct wait_figures *figures = &site->figures;
        if (!site->verdict.is_idle && is_explained(analysis, site) && figures->max >= STALL &&
            figures->max / STALL_FACTOR >= figures->p50 &&
            is_notable(figures->time, analysis->waiting) &&
            (!worst || figures->max > worst->figures.max))
            worst = site;
    }
    if (!worst)
        return;
    CLEANUP(buffer_free) struct buffer place = {0};
    append_site(&place, analysis->profile, worst);
    document_add_finding(document, "waits",
                         "One wait %s took %s ms, where the usual one takes %s ms.",
                         buffer_text(&place), figure_ms(worst->figures.max).text,
                         figure_ms(worst->figures.p50).text);
}

static void add_stretch_finding(struct document *document, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    const struct stretch *stretch = analysis->stretches.items;
    if (!analysis->stretches.count || stretch->length < STALL)
        return;
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_append_text(&text, "The thread '");
    append_name(&text, profile, profile->threads.items[stretch->thread].comm);
    buffer_printf(&text, "' was busy for %s ms without a break, from second %.2f",
                  figure_ms(stretch->length).text, (double)stretch->start / SECOND);
    if (has_several_inputs(analysis))
        buffer_printf(&text, " of input %u", input_of_thread(profile, stretch->thread));
    if (stretch->running < stretch->length / 2 && !profile->left_out) {
        buffer_printf(&text, ", but had a CPU for only %s ms of that",
                      figure_ms(stretch->running).text);
    } else if (stretch->stack_count && stretch->stacks[0].time > stretch->running / 2) {
        path_id path = user_part(profile, stretch->stacks[0].path);
        if (path != PATH_EMPTY && paths_at(&profile->paths, path)->kind != FRAME_MARKER) {
            buffer_append_text(&text, ", mostly in ");
            append_name(&text, profile, leaf_name(profile, path));
        }
    }
    document_add_finding(document, "stretches", "%s.", buffer_text(&text));
}

static void add_unknown_finding(struct document *document, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    uint64_t total = time_sum(profile->time), unknown = profile->time[STATE_UNKNOWN];
    const char *whole = profile->is_untimed ? "samples" : "threads' time";
    if (is_worth_naming(unknown, total))
        document_add_finding(document, "states",
                             "For %s of the %s, the input does not say what the thread waited for.",
                             figure_share(share_of(unknown, total)).text, whole);
    if (is_worth_naming(excess(profile->unattributed, unknown), total))
        document_add_finding(document, "states",
                             "For %s of the %s there is no stack, so no function is named.",
                             figure_share(share_of(profile->unattributed, total)).text, whole);
    if (total == profile->time[STATE_RUNNING] && !profile->left_out)
        document_add_finding(document, "states",
                             "The input holds no waits, so this report covers only the CPU.");
    else if (analysis->idle > total - total / 100 && !profile->left_out)
        document_add_finding(document, "idle", "The threads were idle nearly throughout.");
}

void add_time_findings(struct document *document, const struct analysis *analysis)
{
    add_cpu_finding(document, analysis);
    add_waiting_finding(document, analysis);
    add_long_wait_finding(document, analysis);
    add_stretch_finding(document, analysis);
    add_unknown_finding(document, analysis);
}
