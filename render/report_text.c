/* report -f text. */
#include <math.h>

#include "latmap/query/ranking.h"
#include "latmap/render/formats.h"
#include "latmap/render/summary.h"
#include "latmap/render/wording.h"
#include "wakers.h"

#define REPORT_THREADS 40
#define REPORT_STACKS 10

static void write_heading(FILE *out, const struct profile *profile)
{
    AUTO_FREE char *extent = phrase_extent(profile), *left_out = phrase_left_out(profile);
    const char *sched = recording_fact(&profile->notes, FACT_SCHED);
    const char *events = recording_fact(&profile->notes, FACT_SCHED_EVENTS);
    fprintf(out, "%s: %s\n", phrase_target(profile), extent);
    if (sched && events && *events)
        fprintf(out, "Sched collector: %s (%s)\n", sched, events);
    else if (sched)
        fprintf(out, "Sched collector: %s\n", sched);
    if (left_out)
        fprintf(out, "Note: %s.\n", left_out);
    ARRAY_FOR_EACH (warning, &profile->notes.warnings)
        fprintf(out, "Warning: %s\n", warning->text);
}

static void write_time(FILE *out, const struct profile *profile, const char *label, uint64_t time,
                       const char *remark)
{
    fprintf(out, "  %-10s %12s %s %7s%s\n", label, figure_amount(profile, time).text,
            unit_of(profile), figure_percent(time, time_sum(profile->time)).text, remark);
}

static void write_states(FILE *out, const struct profile *profile)
{
    bool approximate = recording_fact(&profile->notes, FACT_APPROXIMATE) && !profile->is_untimed;
    fprintf(out, "\n%s by state, over all threads:\n", profile->is_untimed ? "Samples" : "Time");
    for (enum state state = 0; state < STATE_COUNT; state++)
        write_time(out, profile, state_name(state), profile->time[state],
                   state == STATE_RUNNING && approximate ? "  (approximate)" : "");
    write_time(out, profile, "total", time_sum(profile->time), "");
    write_time(out, profile, "no stack", profile->unattributed, "  (part of the total)");
}

static void write_events(FILE *out, const struct profile *profile)
{
    AUTO_FREE char *name =
        profile->ratio.kind == RATIO_CLASSIC ? string_copy("CPI") : phrase_ratio_name(profile);
    double ratio = profile_ratio(profile);
    fprintf(out, "\n%s: %s\n", name, isnan(ratio) ? "unavailable" : figure_ratio(ratio).text);
    for (counter_id id = COUNTER_TIME + 1; id < profile->catalog->counters.count; id++)
        fprintf(out, "  %-16s %18s in %s samples\n", catalog_counter_name(profile->catalog, id),
                figure_count(profile->events[id].count).text,
                figure_count(profile->events[id].samples).text);
}

static void write_threads(FILE *out, const struct profile *profile)
{
    thread_ranking threads = rank_threads(profile);
    if (!threads.count)
        return;
    fprintf(out, "\nThreads, in %s:\n%9s %8s %10s", unit_of(profile), "pid", "tid", "observed");
    for (enum state state = 0; state < STATE_COUNT; state++)
        if (profile->time[state])
            fprintf(out, " %10s", state_name(state));
    fputs("  name\n", out);
    for (size_t i = 0; i < threads.count && i < REPORT_THREADS; i++) {
        const struct profile_thread *thread = &threads.items[i];
        fprintf(out, "%9u %8u %10s", thread->pid, thread->tid,
                figure_amount(profile, thread->observed).text);
        for (enum state state = 0; state < STATE_COUNT; state++)
            if (profile->time[state])
                fprintf(out, " %10s", figure_amount(profile, thread->time[state]).text);
        fprintf(out, "  %s\n", profile_text(profile, thread->comm));
    }
    if (threads.count > REPORT_THREADS)
        fprintf(out, "  and %zu more that ran less; -f json lists them all\n",
                threads.count - REPORT_THREADS);
    ARRAY_FREE(&threads);
}

void write_report_text(FILE *out, const struct profile *profile,
                       const struct output_options *options)
{
    (void)options;
    write_heading(out, profile);
    write_states(out, profile);
    write_events(out, profile);
    write_threads(out, profile);
    fputc('\n', out);
    write_top_stacks(out, profile, REPORT_STACKS);
    write_wakers_text(out, profile);
}
