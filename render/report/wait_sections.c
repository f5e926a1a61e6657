/* Time off the CPU by cause and by site, and the longest busy stretches. */
#include <math.h>

#include "base/units.h"
#include "parts.h"
#include "phrases.h"

#define LISTED_IDLE_SITES 5
#define LISTED_STRETCHES 5
#define STACK_COLUMNS 80

static bool has_lengths(const struct analysis *analysis)
{
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (analysis->waits.by_cause[cause].has_lengths)
            return true;
    return false;
}

static void add_length_columns(struct section *section)
{
    static const char *const headings[] = {"waits", "p50 ms", "p99 ms", "max ms"};
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        section_add_column(section, COLUMN_NUMBER, "%s", headings[i]);
}

/* Returns whether they are estimates. */
static bool add_lengths(struct section *section, const struct wait_figures *figures)
{
    const uint64_t lengths[] = {figures->p50, figures->p99, figures->max};
    if (!figures->has_lengths) {
        for (size_t i = 0; i <= COUNT_OF(lengths); i++)
            section_add_blank(section);
        return false;
    }
    section_add_text(section, "%s%s", figures->is_estimated ? "≈" : "",
                     figure_count((uint64_t)fmax(round(figures->count), 1)).text)
        ->value = figures->count;
    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        section_add_number(section, to_milliseconds(lengths[i]), figure_ms(lengths[i]));
    return figures->is_estimated;
}

static void add_length_note(struct section *section, const struct analysis *analysis,
                            bool is_estimated)
{
    if (has_lengths(analysis))
        section_add_note(section, "p50, p99 and max are per wait, not per request.%s",
                         is_estimated ? " ≈ marks a row estimated from a sample." : "");
}

struct cause_row {
    enum cause cause;
    const struct wait_figures *figures;
    uint64_t waiting, unexplained;
};

static int compare_causes(const void *a, const void *b)
{
    const struct cause_row *first = a, *second = b;
    return COMPARE(second->waiting, first->waiting) ?: COMPARE(second->figures->time, first->figures->time) ?: COMPARE(first->cause, second->cause);
}

static void rank_causes(const struct analysis *analysis, struct cause_row rows[CAUSE_COUNT])
{
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        const struct wait_figures *figures = &analysis->waits.by_cause[cause];
        uint64_t unexplained = cause == CAUSE_OTHER ? analysis->unexplained : 0;
        rows[cause] = (struct cause_row){
            cause, figures, figures->time - figures->idle_time - unexplained, unexplained};
    }
    qsort(rows, CAUSE_COUNT, sizeof(*rows), compare_causes);
}

static void add_cause_columns(struct section *section, const struct analysis *analysis)
{
    const char *unit = unit_of(analysis->profile);
    section_add_column(section, COLUMN_LABEL, "cause");
    if (analysis->waiting) {
        section_add_column(section, COLUMN_NUMBER, "waiting %s", unit);
        section_add_column(section, COLUMN_NUMBER, "share");
    }
    if (analysis->idle)
        section_add_column(section, COLUMN_NUMBER, "idle %s", unit);
    if (analysis->unexplained)
        section_add_column(section, COLUMN_NUMBER, "unknown %s", unit);
    add_length_columns(section);
}

void add_causes(struct document *document, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    if (!analysis->waiting && !analysis->idle)
        return;
    struct section *section = document_add_section(document, "causes", "Off the CPU: by cause");
    if (!profile->view || profile->view->has_idle_time)
        section_introduce(section,
                          "An idle thread has no work to do. Any other wait may hold work up.");
    add_cause_columns(section, analysis);
    struct cause_row rows[CAUSE_COUNT];
    rank_causes(analysis, rows);
    bool is_estimated = false, is_mixed = false;
    for (const struct cause_row *row = rows; row < rows + CAUSE_COUNT && row->figures->time;
         row++) {
        section_add_text(section, "%s", cause_name(row->cause));
        if (analysis->waiting) {
            section_add_amount(section, profile, row->waiting);
            section_add_share(section, row->waiting, analysis->waiting,
                              colour_of_state(STATE_SLEEPING));
        }
        if (analysis->idle)
            section_add_amount(section, profile, row->figures->idle_time);
        if (analysis->unexplained)
            section_add_amount(section, profile, row->unexplained);
        is_estimated |= add_lengths(section, row->figures);
        is_mixed |= row->figures->has_lengths && row->figures->idle_time && row->waiting;
    }
    add_length_note(section, analysis, is_estimated);
    if (is_mixed)
        section_add_note(section, "Here they cover idle waits too; in the next table they do not.");
}

static void add_site_stack(struct section *section, const struct profile *profile,
                           const struct wait_site *site)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (site->name) {
        append_name(&text, profile, site->name);
        buffer_append_text(&text, site->name_count > 1 ? " and others: " : ": ");
    }
    append_stack(&text, profile, program_part(profile, site->path),
                 excess(STACK_COLUMNS, text.size));
    section_add_text(section, "%s", buffer_text(&text));
}

static void add_site_columns(struct section *section, const struct profile *profile)
{
    section_add_column(section, COLUMN_CODE, "function");
    section_add_column(section, COLUMN_LABEL, "cause");
    section_add_column(section, COLUMN_NUMBER, "%s", unit_of(profile));
    section_add_column(section, COLUMN_NUMBER, "waiters");
}

static void add_site(struct section *section, const struct profile *profile,
                     const struct wait_site *site, uint64_t whole)
{
    section_add_text(section, "%s",
                     site->verdict.site ? profile_text(profile, site->verdict.site) : "(any)");
    section_add_text(section, "%s", label_of(profile, &site->verdict));
    struct cell *amount = section_add_amount(section, profile, site->figures.time);
    amount->share = share_of(site->figures.time, whole);
    amount->fill = colour_of_state(site->state);
    add_decimal(section, site->figures.mean_waiters);
}

static bool has_room(const struct section *section, size_t limit, uint64_t time, uint64_t whole)
{
    return !section->rows.count || (section->rows.count < limit && is_notable(time, whole));
}

static void add_remainder(struct section *section, const struct profile *profile, uint64_t unlisted,
                          uint64_t whole)
{
    if (is_notable(unlisted, whole))
        section_add_note(section, "Other places have the remaining %s.",
                         figure_weight(profile, unlisted).text);
}

void add_wait_sites(struct document *document, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    if (!analysis->waiting)
        return;
    const char *waiters = view_is_of_requests(profile->view) ? "requests"
                          : view_overlaps(profile->view)     ? "goroutines"
                                                             : "threads";
    AUTO_FREE char *heading = string_format("Off the CPU: where %s wait", waiters);
    struct section *section = document_add_section(document, "waits", heading);
    if (profile_has_time_axis(profile))
        section_introduce(section, "Waiters is the mean number of %s that wait there at a time.",
                          waiters);
    add_site_columns(section, profile);
    add_length_columns(section);
    section_add_column(section, COLUMN_CODE, "stack");
    uint64_t unlisted = analysis->waiting;
    bool is_estimated = false;
    ARRAY_FOR_EACH (site, &analysis->waiting_sites) {
        if (!has_room(section, LISTED_SITES, site->figures.time, analysis->waiting))
            break;
        add_site(section, profile, site, analysis->waiting);
        is_estimated |= add_lengths(section, &site->figures);
        add_site_stack(section, profile, site);
        unlisted -= site->figures.time;
    }
    add_remainder(section, profile, unlisted, analysis->waiting);
    add_length_note(section, analysis, is_estimated);
}

void add_idle_sites(struct document *document, const struct analysis *analysis)
{
    if (!analysis->idle)
        return;
    struct section *section =
        document_add_section(document, "idle", "Off the CPU: where threads are idle");
    add_site_columns(section, analysis->profile);
    uint64_t unlisted = analysis->idle;
    ARRAY_FOR_EACH (site, &analysis->waits.sites) {
        if (!site->verdict.is_idle ||
            !has_room(section, LISTED_IDLE_SITES, site->figures.time, analysis->idle))
            continue;
        add_site(section, analysis->profile, site, analysis->idle);
        unlisted -= site->figures.time;
    }
    add_remainder(section, analysis->profile, unlisted, analysis->idle);
}

static void add_stretch(struct section *section, const struct analysis *analysis,
                        const struct stretch *stretch)
{
    const struct profile *profile = analysis->profile;
    const struct profile_thread *thread = &profile->threads.items[stretch->thread];
    section_add_text(section, "%s", profile_text(profile, thread->comm));
    if (has_several_inputs(analysis))
        section_add_count(section, input_of_thread(profile, stretch->thread));
    double start = (double)stretch->start / SECOND;
    section_add_text(section, "%.2f", start)->value = start;
    section_add_amount(section, profile, stretch->length);
    section_add_amount(section, profile, stretch->running);
    CLEANUP(buffer_free) struct buffer text = {0};
    if (stretch->stack_count) {
        append_stack(&text, profile, program_part(profile, stretch->stacks[0].path),
                     STACK_COLUMNS - 30);
        buffer_printf(&text, " (%s)",
                      figure_share(share_of(stretch->stacks[0].time, stretch->running)).text);
    }
    section_add_text(section, "%s", buffer_text(&text));
}

void add_stretches(struct document *document, const struct analysis *analysis)
{
    if (!analysis->stretches.count)
        return;
    struct section *section = document_add_section(document, "stretches", "Longest busy stretches");
    section_introduce(section, "From a wake-up to the next sleep. An event loop answers nothing "
                               "else for that long.");
    section_add_column(section, COLUMN_LABEL, "thread");
    if (has_several_inputs(analysis))
        section_add_column(section, COLUMN_NUMBER, "input");
    section_add_column(section, COLUMN_NUMBER, "at second");
    section_add_column(section, COLUMN_NUMBER, "ms");
    section_add_column(section, COLUMN_NUMBER, "CPU ms");
    section_add_column(section, COLUMN_CODE, "largest stack");
    for (size_t i = 0; i < analysis->stretches.count && i < LISTED_STRETCHES; i++)
        add_stretch(section, analysis, &analysis->stretches.items[i]);
}
