/* Time by state: in all, by pool and by thread. And the counted events. */
#include <math.h>

#include "analysis/summary/ranking.h"
#include "parts.h"
#include "phrases.h"

static void add_state_notes(struct section *section, const struct profile *profile)
{
    const char *sched = recording_fact(&profile->notes, FACT_SCHED);
    const char *events = recording_fact(&profile->notes, FACT_SCHED_EVENTS);
    if (is_notable(profile->unattributed, time_sum(profile->time)))
        section_add_note(section, "%s (%s) of the total has no stack.",
                         figure_weight(profile, profile->unattributed).text,
                         figure_percent(profile->unattributed, time_sum(profile->time)).text);
    if (recording_fact(&profile->notes, FACT_APPROXIMATE) && !profile->is_untimed)
        section_add_note(section, "Running time is approximate: it is not the kernel's own count.");
    if (sched && events && *events)
        section_add_note(section, "Sched collector: %s (%s).", sched, events);
    else if (sched)
        section_add_note(section, "Sched collector: %s.", sched);
    AUTO_FREE char *overhead = phrase_overhead(profile);
    if (overhead)
        section_add_note(section, "%s", overhead);
}

void add_states(struct document *document, const struct analysis *analysis)
{
    static const char *const meanings[STATE_COUNT] = {
        [STATE_RUNNING] = "on a CPU",
        [STATE_RUNNABLE] = "waiting for a CPU",
        [STATE_SLEEPING] = "waiting for a lock, a socket, a timer or work",
        [STATE_IO] = "waiting for a disk",
        [STATE_BLOCKED] = "held up in the kernel",
        [STATE_STOPPED] = "stopped by a signal or a debugger",
        [STATE_UNKNOWN] = "the recording cannot tell",
    };
    const struct profile *profile = analysis->profile;
    uint64_t total = time_sum(profile->time);
    struct section *section = document_add_section(
        document, "states", profile->is_untimed ? "Samples by state" : "Time by state");
    if (profile->view)
        section_introduce(section, "%s of %s.%s", figure_weight(profile, total).text,
                          whole_of(profile), profile->view->caveat);
    else
        section_introduce(section, "Over all threads, %s.", figure_weight(profile, total).text);
    section_add_column(section, COLUMN_LABEL, "state");
    section_add_column(section, COLUMN_NUMBER, "%s", unit_of(profile));
    section_add_column(section, COLUMN_NUMBER, "share");
    section_add_column(section, COLUMN_LABEL, "meaning");
    for (enum state state = 0; state < STATE_COUNT; state++) {
        if (!profile->time[state])
            continue;
        section_add_text(section, "%s", state_name(state));
        double amount = section_add_amount(section, profile, profile->time[state])->value;
        section_add_share(section, profile->time[state], total, colour_of_state(state));
        section_add_text(section, "%s", meanings[state]);
        section_add_portion(section, state_name(state), amount, colour_of_state(state));
    }
    add_state_notes(section, profile);
}

static void add_state_columns(struct section *section, const uint64_t time[STATE_COUNT])
{
    for (enum state state = 0; state < STATE_COUNT; state++)
        if (time[state])
            section_add_column(section, COLUMN_NUMBER, "%s", state_name(state));
}

static void add_pool(struct section *section, const struct analysis *analysis,
                     const struct pool *pool)
{
    section_add_text(section, "%s", profile_text(analysis->profile, pool->name));
    if (has_several_inputs(analysis))
        section_add_count(section, pool->input + 1);
    section_add_count(section, pool->thread_count);
    add_decimal(section, pool->cores);
    for (enum state state = 0; state < STATE_COUNT; state++)
        if (analysis->capacity->total.time[state])
            section_add_share(section, pool->time[state], time_sum(pool->time),
                              colour_of_state(state));
}

/* Where each pool is one thread, the table of threads says the same. */
static bool has_real_pool(const struct capacity *capacity)
{
    ARRAY_FOR_EACH (pool, &capacity->pools)
        if (pool->thread_count > 1)
            return true;
    return false;
}

void add_pools(struct document *document, const struct analysis *analysis)
{
    const struct capacity *capacity = analysis->capacity;
    if (!capacity || !has_real_pool(capacity))
        return;
    struct section *section = document_add_section(document, "pools", "Thread pools");
    section_introduce(section, "Threads whose names differ at most by numbers, and the share of "
                               "their time in each state.");
    section_add_column(section, COLUMN_LABEL, "pool");
    if (has_several_inputs(analysis))
        section_add_column(section, COLUMN_NUMBER, "input");
    section_add_column(section, COLUMN_NUMBER, "threads");
    section_add_column(section, COLUMN_NUMBER, "cores");
    add_state_columns(section, capacity->total.time);
    for (size_t i = 0; i < capacity->pools.count && i < LISTED_ROWS; i++)
        add_pool(section, analysis, &capacity->pools.items[i]);
    if (capacity->pools.count > LISTED_ROWS)
        section_add_note(section, "%zu more ran less; -f json lists them all.",
                         capacity->pools.count - LISTED_ROWS);
}

void add_threads(struct document *document, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    thread_ranking threads = rank_threads(profile);
    if (!threads.count)
        return;
    struct section *section = document_add_section(document, "threads", "Threads");
    section_introduce(section, "Each state in %s%s%s.", unit_of(profile),
                      profile->view ? " of " : "", profile->view ? whole_of(profile) : "");
    section_add_column(section, COLUMN_LABEL, "thread");
    section_add_column(section, COLUMN_NUMBER, "pid");
    section_add_column(section, COLUMN_NUMBER, "tid");
    add_state_columns(section, profile->time);
    for (size_t i = 0; i < threads.count && i < LISTED_THREADS; i++) {
        const struct profile_thread *thread = &threads.items[i];
        section_add_text(section, "%s", profile_text(profile, thread->comm));
        add_task_number(section, profile, thread->pid);
        add_task_number(section, profile, thread->tid);
        for (enum state state = 0; state < STATE_COUNT; state++)
            if (profile->time[state])
                section_add_amount(section, profile, thread->time[state]);
    }
    size_t unlisted = excess(threads.count, LISTED_THREADS) + profile->threads_merged;
    if (unlisted)
        section_add_note(section, "%s%zu more ran less; -f json lists them all.",
                         profile->may_have_more_threads ? "At least " : "", unlisted);
    ARRAY_FREE(&threads);
}

void add_counters(struct document *document, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    uint64_t samples = 0;
    for (counter_id id = COUNTER_TIME + 1; id < profile->catalog->counters.count; id++)
        samples += profile->events[id].samples;
    if (!samples)
        return;
    struct section *section = document_add_section(document, "events", "Counted events");
    if (!isnan(profile_ratio(profile))) {
        AUTO_FREE char *name = phrase_ratio_name(profile);
        struct ratio_counts counts = ratio_counts_of(&profile->ratio, profile->events);
        section_introduce(section, "%s: %s.", name, figure_estimate(&profile->ratio, &counts).text);
    }
    section_add_column(section, COLUMN_LABEL, "event");
    section_add_column(section, COLUMN_NUMBER, "count");
    section_add_column(section, COLUMN_NUMBER, "samples");
    for (counter_id id = COUNTER_TIME + 1; id < profile->catalog->counters.count; id++) {
        section_add_text(section, "%s", catalog_counter_name(profile->catalog, id));
        section_add_count(section, profile->events[id].count);
        section_add_count(section, profile->events[id].samples);
    }
}
