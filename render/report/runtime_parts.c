/* The GIL, collections and goroutines: as findings, as a table and as JSON. */
#include "runtime_parts.h"

#include "analysis/runtimes/runtime_sums.h"
#include "phrases.h"
#include "render/json/profile_parts.h"

#define BUSY_GIL 0.1
#define MUCH_COLLECTING 0.1
#define LONG_PAUSES 0.02
#define TELLING_WAITERS 0.05
#define LEAST_TIME (20 * MILLISECOND)

static double share_of_window(const struct profile *profile, uint64_t time)
{
    return profile->window ? (double)time / (double)profile->window : 0;
}

/* Two threads' samples of one lock can overlap a little. */
static double busy_share(const struct profile *profile, const struct gil_use *gil)
{
    return share_of(lesser(gil->held, profile->window), profile->window);
}

static void add_gil_finding(struct document *document, const struct profile *profile,
                            const struct runtime_sums *sums)
{
    const struct gil_use *gil = sums->gils.items;
    if (!sums->gils.count || busy_share(profile, gil) < BUSY_GIL || gil->held < LEAST_TIME)
        return;
    AUTO_FREE char *whose =
        sums->gils.count > 1 ? string_format(" of pid %u, the busiest,", gil->key.pid) : NULL;
    AUTO_FREE char *waits = gil->awaited >= gil->held / 100
                                ? string_format(", and threads waited %s for it",
                                                figure_weight(profile, gil->awaited).text)
                                : NULL;
    document_add_finding(document, waits ? "waits" : "states",
                         "Python's GIL%s was held %s of the time%s.", whose ?: "",
                         figure_share(busy_share(profile, gil)).text, waits ?: "");
}

static void add_collection_finding(struct document *document, const struct profile *profile,
                                   const struct runtime_sums *sums)
{
    double share = share_of(sums->collecting, profile->time[STATE_RUNNING]);
    if (share >= MUCH_COLLECTING && sums->collecting >= LEAST_TIME)
        document_add_finding(document, "total_functions",
                             "Garbage collection takes %s of the CPU time.",
                             figure_share(share).text);
    if (share_of_window(profile, sums->paused) < LONG_PAUSES || sums->paused < LEAST_TIME)
        return;
    double collecting = share_of(sums->paused_to_collect, sums->paused);
    AUTO_FREE char *reason = collecting > 0.95 ? string_copy("to collect garbage")
                             : collecting < 0.05
                                 ? string_copy("at safepoints")
                                 : string_format("at safepoints, %s of that to collect garbage",
                                                 figure_share(collecting).text);
    document_add_finding(document, "causes", "The runtime paused the program for %s in all, %s.",
                         figure_weight(profile, sums->paused).text, reason);
}

const struct task_wait *contended_tasks(const struct profile *profile)
{
    const struct runtime_sums *sums = profile_has_rates(profile) ? profile_runtimes(profile) : NULL;
    for (size_t i = 0; sums && i < sums->task_waits.count; i++) {
        const struct task_wait *wait = &sums->task_waits.items[i];
        if (wait->verdict.is_contention && share_of_window(profile, wait->time) >= TELLING_WAITERS)
            return wait;
    }
    return NULL;
}

void append_contended_tasks(struct buffer *text, const struct profile *profile,
                            const struct task_wait *wait)
{
    buffer_printf(text, "on average %s goroutines wait for a contended %s in ",
                  figure_decimal(share_of_window(profile, wait->time)).text,
                  label_of(profile, &wait->verdict));
    append_name(text, profile, wait->key.site);
    buffer_append_text(text, ", which --tasks shows");
}

static void add_task_findings(struct document *document, const struct profile *profile,
                              const struct runtime_sums *sums)
{
    const struct task_wait *wait = contended_tasks(profile);
    CLEANUP(buffer_free) struct buffer text = {0};
    if (wait)
        append_contended_tasks(&text, profile, wait);
    /* The headline may have said it. */
    if (wait && !(document->findings.count &&
                  strstr(document->findings.items->sentence, buffer_text(&text) + 1)))
        document_add_finding(document, "goroutines", "O%s.", buffer_text(&text) + 1);
    uint64_t runnable = sums->task_time[STATE_RUNNABLE];
    if (share_of_window(profile, runnable) >= 1)
        document_add_finding(document, "goroutines",
                             "On average %s goroutines are ready to run, and wait for their turn.",
                             figure_decimal(share_of_window(profile, runnable)).text);
}

void add_runtime_findings(struct document *document, const struct analysis *analysis)
{
    const struct runtime_sums *sums = profile_runtimes(analysis->profile);
    if (!sums || !profile_has_rates(analysis->profile))
        return;
    add_gil_finding(document, analysis->profile, sums);
    add_task_findings(document, analysis->profile, sums);
    add_collection_finding(document, analysis->profile, sums);
}

void add_goroutines(struct document *document, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    const struct runtime_sums *sums = profile_runtimes(profile);
    if (!sums || !time_sum(sums->task_time))
        return;
    struct section *section =
        document_add_section(document, "goroutines", "Goroutines: where they wait");
    section_introduce(
        section,
        "Estimated from samples, and no part of the threads' time. On average %s were "
        "waiting, and %s were ready to run.",
        figure_decimal(share_of_window(profile, sums->task_time[STATE_SLEEPING])).text,
        figure_decimal(share_of_window(profile, sums->task_time[STATE_RUNNABLE])).text);
    if (!sums->task_waits.count)
        return;
    section_add_column(section, COLUMN_NUMBER, "waiters");
    section_add_column(section, COLUMN_LABEL, "cause");
    section_add_column(section, COLUMN_CODE, "in");
    for (size_t i = 0; i < lesser(sums->task_waits.count, LISTED_SITES); i++) {
        const struct task_wait *wait = &sums->task_waits.items[i];
        double waiters = share_of_window(profile, wait->time);
        section_add_number(section, waiters, figure_decimal(waiters));
        section_add_text(section, "%s",
                         wait->verdict.is_matched ? label_of(profile, &wait->verdict) : "unknown");
        section_add_text(section, "%s", profile_text(profile, wait->key.site));
    }
}

static json_object *gils_json(const struct profile *profile, const struct runtime_sums *sums)
{
    json_object *list = json_new_array();
    for (size_t i = 0; i < lesser(sums->gils.count, LISTED_THREADS); i++) {
        const struct gil_use *gil = &sums->gils.items[i];
        json_object *item = json_new_object();
        json_set(item, "pid", json_integer(gil->key.pid));
        json_set(item, "busy_percent", json_number(100 * busy_share(profile, gil)));
        json_set(item, "held_ms", json_milliseconds(gil->held));
        json_set(item, "waited_ms", json_milliseconds(gil->awaited));
        json_push_row(list, item);
    }
    return list;
}

static json_object *goroutines_json(const struct profile *profile, const struct runtime_sums *sums)
{
    if (!time_sum(sums->task_time))
        return NULL;
    json_object *goroutines = json_new_object(), *waits = json_new_array();
    json_set(goroutines, "sampled", json_flag(true));
    json_set(goroutines, "waiting_ms", json_milliseconds(sums->task_time[STATE_SLEEPING]));
    json_set(goroutines, "runnable_ms", json_milliseconds(sums->task_time[STATE_RUNNABLE]));
    for (size_t i = 0; i < lesser(sums->task_waits.count, LISTED_THREADS); i++) {
        const struct task_wait *wait = &sums->task_waits.items[i];
        json_object *item = json_new_object();
        json_set(item, "site", json_text(profile_text(profile, wait->key.site)));
        json_set(item, "cause", json_text(cause_name(wait->verdict.cause)));
        json_set(item, "label", json_text(label_of(profile, &wait->verdict)));
        json_set(item, "ms", json_milliseconds(wait->time));
        json_push_row(waits, item);
    }
    json_set(goroutines, "waits", waits);
    return goroutines;
}

void set_runtime_members(json_object *report, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    const struct runtime_sums *sums = profile_has_rates(profile) ? profile_runtimes(profile) : NULL;
    json_object *runtime = NULL;
    if (sums &&
        (sums->gils.count || sums->collecting || sums->paused || time_sum(sums->task_time))) {
        runtime = json_new_object();
        json_set(runtime, "gil", gils_json(profile, sums));
        json_set(runtime, "collecting_ms", json_milliseconds(sums->collecting));
        json_set(runtime, "paused_ms", json_milliseconds(sums->paused));
        json_set(runtime, "goroutines", goroutines_json(profile, sums));
    }
    json_set(report, "runtime", runtime);
}
