/* Where the time goes, what stalled, and how much is not known. */
#include <math.h>

#include "base/units.h"
#include "parts.h"
#include "phrases.h"
#include "render/common/missing_stacks.h"

/* Less is too little to draw a conclusion from. */
#define LEAST_TIME (20 * MILLISECOND)
#define STALL (50 * MILLISECOND)
/* A wait is a stall if it is this many times the usual one at its site. */
#define STALL_FACTOR 10

static uint64_t own_time(const struct function *function)
{
    return function->own.time[STATE_RUNNING];
}

static void append_leading_functions(struct buffer *text, const struct analysis *analysis,
                                     bool with_kernel)
{
    const struct profile *profile = analysis->profile;
    uint64_t running = profile->time[STATE_RUNNING];
    const struct function *named[NAMED_IN_A_SENTENCE];
    size_t count = 0;
    for (size_t i = 0; i < analysis->functions.count && i < LISTED_ROWS && count < COUNT_OF(named);
         i++) {
        const struct function *function = &analysis->functions.items[i];
        if (function->kind != FRAME_MARKER && (with_kernel || function->kind != FRAME_KERNEL) &&
            is_worth_naming(own_time(function), running))
            named[count++] = function;
    }
    if (!count)
        return;
    buffer_printf(text, "%s%s ", text->size ? " " : "",
                  !with_kernel          ? "Outside it, the most is in"
                  : profile->event      ? "The most is in"
                  : profile->is_untimed ? "Samples on the CPU fall first in"
                  : profile->view       ? "On the CPU, it goes first to"
                                        : "CPU time goes first to");
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(text, list_joint(i, count));
        append_name(text, profile, named[i]->name);
        buffer_printf(text, " (%s)", figure_share(share_of(own_time(named[i]), running)).text);
    }
    buffer_append_text(text, ".");
}

/*
 * Kernel function names say little to most readers, so kernel time is listed by its user-space
 * caller.
 */
void add_cpu_finding(struct document *document, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    uint64_t running = profile->time[STATE_RUNNING];
    if (!analysis->functions.count || !running ||
        (!profile->is_untimed && !profile->event && running < LEAST_TIME))
        return;
    CLEANUP(buffer_free) struct buffer text = {0};
    bool kernel_leads = analysis->in_kernel > running / 3 && analysis->kernel_entries.count;
    if (kernel_leads)
        append_kernel_share(&text, analysis);
    append_leading_functions(&text, analysis, !kernel_leads);
    if (text.size)
        document_add_finding(document, "own_functions", "%s", buffer_text(&text));
    else if (!is_worth_naming(own_time(analysis->functions.items), running))
        document_add_finding(document, "own_functions",
                             "The %s is spread thinly: no function has 5%% of it.",
                             profile->event ? "count" : "work on the CPU");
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

/* A wait for a child process would count the child's time twice. */
static bool delays_work(const struct wait_site *site)
{
    return site->verdict.cause != CAUSE_CHILD;
}

static void append_leading_sites(struct buffer *text, const struct analysis *analysis,
                                 uint64_t held_up)
{
    const struct wait_site *named[NAMED_IN_A_SENTENCE];
    size_t count = 0;
    for (size_t i = 0;
         i < analysis->waiting_sites.count && i < LISTED_SITES && count < COUNT_OF(named); i++) {
        const struct wait_site *site = &analysis->waiting_sites.items[i];
        if (delays_work(site) && is_worth_naming(site->figures.time, held_up))
            named[count++] = site;
    }
    bool is_one_place = count && named[0]->figures.time >= held_up - held_up / 100;
    buffer_append_text(text, is_one_place ? ", almost all" : count ? ": " : ", in many places");
    for (size_t i = 0; i < count; i++) {
        const struct verdict *verdict = &named[i]->verdict;
        buffer_printf(text, "%s%s ", list_joint(i, count),
                      is_one_place ? ""
                                   : figure_weight(analysis->profile, named[i]->figures.time).text);
        append_site(text, analysis->profile, named[i]);
        if (verdict->cause != CAUSE_RUN_QUEUE)
            buffer_printf(text, " (%s)",
                          verdict->is_matched ? label_of(analysis->profile, verdict)
                                              : "cause unknown");
    }
}

static void add_waiting_finding(struct document *document, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    uint64_t running = profile->time[STATE_RUNNING], held_up = 0;
    ARRAY_FOR_EACH (site, &analysis->waiting_sites)
        held_up += delays_work(site) ? site->figures.time : 0;
    if (!is_worth_naming(held_up, held_up + running) ||
        (held_up < LEAST_TIME && !profile->is_untimed))
        return;
    CLEANUP(buffer_free) struct buffer text = {0};
    bool has_unknown = is_worth_naming(profile->time[STATE_UNKNOWN], time_sum(profile->time));
    if (profile->view)
        buffer_printf(&text, "%s%s ", profile->view->has_idle_time ? "Known idleness aside, " : "",
                      profile->view->subject);
    else
        buffer_printf(&text, "%s aside, threads ",
                      has_unknown ? "Unknown time and known idleness" : "Known idleness");
    if (running)
        buffer_printf(&text, "%s %s and ", profile->is_untimed ? "were running in" : "ran for",
                      figure_weight(profile, running).text);
    buffer_printf(&text, "%s %s", profile->is_untimed ? "were waiting in" : "waited for",
                  figure_weight(profile, held_up).text);
    append_leading_sites(&text, analysis, held_up);
    document_add_finding(document, "waits", "%s.", buffer_text(&text));
}

static void add_long_wait_finding(struct document *document, const struct analysis *analysis)
{
    const struct wait_site *worst = NULL;
    for (size_t i = 0; i < analysis->waiting_sites.count && i < LISTED_SITES; i++) {
        const struct wait_site *site = &analysis->waiting_sites.items[i];
        const struct wait_figures *figures = &site->figures;
        if (delays_work(site) && figures->max >= STALL &&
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
        path_id path = program_part(profile, stretch->stacks[0].path);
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
    if (is_worth_naming(unknown, total))
        document_add_finding(document, "states", "For %s of the %s, the state is not known.",
                             figure_share(share_of(unknown, total)).text, whole_of(profile));
    AUTO_FREE char *unattributed = phrase_unattributed(profile);
    AUTO_FREE char *truncated = phrase_truncated(profile);
    if (unattributed)
        document_add_finding(document, "states", "%s", unattributed);
    if (truncated)
        document_add_finding(document, "states", "%s", truncated);
    if (total == profile->time[STATE_RUNNING] && !profile->left_out && !profile->view)
        document_add_finding(document, "states",
                             "The input holds no waits, so this report covers only the CPU.");
}

void add_time_findings(struct document *document, const struct analysis *analysis)
{
    uint64_t selected = time_sum(analysis->profile->time), left_out = analysis->profile->left_out;
    if (left_out)
        document_add_finding(document, "states",
                             "What follows covers only the selection: %s of %s%s.",
                             figure_percent(selected, selected + left_out).text,
                             analysis->profile->view ? "the " : "what was recorded",
                             analysis->profile->view ? whole_of(analysis->profile) : "");
    add_cpu_finding(document, analysis);
    add_waiting_finding(document, analysis);
    add_long_wait_finding(document, analysis);
    add_stretch_finding(document, analysis);
    add_unknown_finding(document, analysis);
}
