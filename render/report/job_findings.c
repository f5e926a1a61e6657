/* What a job's time went to, and what would shorten it. */
#include <math.h>

#include "job_parts.h"
#include "phrases.h"

/* How many threads had work in a step. */
enum demand {
    DEMAND_NONE,
    DEMAND_ONE,
    DEMAND_SEVERAL,
    DEMAND_COUNT,
};

static struct figure figure_duration(uint64_t time)
{
    struct figure figure;
    bool is_long = time >= SECOND;
    snprintf(figure.text, sizeof(figure.text), "%.100s %s",
             is_long ? figure_decimal((double)time / SECOND).text : figure_ms(time).text,
             is_long ? "s" : "ms");
    return figure;
}

/* "cc1 #3 (pid 71, for main.o)". The caller frees it. */
static char *phrase_run(const struct profile *profile, const struct job_run *run)
{
    struct buffer text = {0};
    append_name(&text, profile, run->name);
    if (run->ordinal > 1)
        buffer_printf(&text, " #%u", run->ordinal);
    buffer_printf(&text, " (pid %u", run->process.number);
    if (run->file)
        buffer_printf(&text, ", for %s", profile_text(profile, run->file));
    buffer_append_text(&text, ")");
    return buffer_text(&text);
}

char *phrase_critical_path(const struct profile *profile, const struct job *job)
{
    size_t count = 1;
    while (count < lesser(job->stages.count, NAMED_IN_A_SENTENCE) &&
           is_worth_naming(job->stages.items[count].time, job->time))
        count++;
    CLEANUP(buffer_free) struct buffer text = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(&text, list_joint(i, count));
        append_name(&text, profile, job->stages.items[i].name);
        buffer_printf(&text, " (%s)",
                      figure_share(share_of(job->stages.items[i].time, job->time)).text);
    }
    return string_format("The critical path takes %s%s, and is led by %s.",
                         figure_duration(job->time).text,
                         job->inputs > 1 ? " in all inputs together" : "", buffer_text(&text));
}

static void add_least_time_finding(struct document *document, const struct analysis *analysis,
                                   const struct job *job)
{
    struct figure least = figure_duration(least_time(job));
    uint64_t queued = job->parts[PATH_QUEUED], unknown = job->parts[PATH_UNKNOWN];
    if (is_worth_naming(unknown, job->time)) {
        bool lacks_privilege = recording_back_end(&analysis->profile->notes) == BACK_END_SWITCHES;
        document_add_finding(document, "critical_path",
                             "What more CPUs would bring is not known: for %s of the path, the "
                             "recording does not say what it waited for%s.",
                             figure_share(share_of(unknown, job->time)).text,
                             lacks_privilege ? "; record with sudo to see who wakes whom" : "");
        return;
    }
    if (is_worth_naming(queued, job->time))
        document_add_finding(document, "critical_path",
                             "More CPUs could bring it down to %s at best: the path spent %s "
                             "waiting for one.",
                             least.text, figure_duration(queued).text);
    else
        document_add_finding(document, "critical_path",
                             "More CPUs alone would not help: the path hardly waited for one, and "
                             "would still take %s.",
                             least.text);
    document_add_key_figure(document, least.text, "at best, with more CPUs");
}

static double threads_with_work(const struct job *job, size_t index)
{
    const struct job_step *step = &job->steps.items[index];
    return share_of(step->running + step->queued, job_step_length(job, index));
}

static enum demand demand_of(const struct job *job, size_t index)
{
    return (enum demand)fmin(round(threads_with_work(job, index)), DEMAND_SEVERAL);
}

static string_id main_stage(const struct job *job, enum demand demand)
{
    struct stage_sum {
        string_id stage;
        uint32_t steps;
    } most = {0};
    CLEANUP(table_free) struct table sums = TABLE_OF(struct stage_sum, stage);
    for (size_t i = 0; i < job->steps.count; i++) {
        struct stage_sum *sum = table_insert(&sums, &job->steps.items[i].stage, NULL);
        sum->steps += demand_of(job, i) == demand;
        if (sum->steps > most.steps)
            most = *sum;
    }
    return most.stage;
}

static void add_parallel_finding(struct document *document, const struct profile *profile,
                                 const struct job *job, uint64_t time)
{
    double sum = 0;
    for (size_t i = 0; i < job->steps.count; i++)
        if (demand_of(job, i) == DEMAND_SEVERAL)
            sum += threads_with_work(job, i) * (double)job_step_length(job, i);
    AUTO_FREE char *longest = phrase_run(profile, &job->longest);
    document_add_finding(document, "parallelism",
                         "For %s of the time it had work for about %.0f threads at once. To use "
                         "more CPUs than that, it needs more parallel work, such as a higher -j. "
                         "Its longest thread, %s, would still run for %s.",
                         figure_share(share_of(time, job->time)).text, sum / (double)time, longest,
                         figure_duration(job->longest.time).text);
}

/* Each state of affairs that lasted a quarter of the job. */
static void add_parallelism_findings(struct document *document, const struct profile *profile,
                                     const struct job *job)
{
    uint64_t time[DEMAND_COUNT] = {0};
    for (size_t i = 0; i < job->steps.count; i++)
        time[demand_of(job, i)] += job_step_length(job, i);
    if (time[DEMAND_SEVERAL] > job->time / 4)
        add_parallel_finding(document, profile, job, time[DEMAND_SEVERAL]);
    for (enum demand demand = 0; demand < DEMAND_SEVERAL; demand++) {
        if (time[demand] <= job->time / 4)
            continue;
        CLEANUP(buffer_free) struct buffer stage = {0};
        append_name(&stage, profile, main_stage(job, demand));
        document_add_finding(document, "parallelism", "For %s of the time %s, chiefly in %s.",
                             figure_share(share_of(time[demand], job->time)).text,
                             demand == DEMAND_ONE ? "it was serial, with work for about one thread"
                                                  : "it did more waiting than running",
                             buffer_text(&stage));
    }
}

void add_job_findings(struct document *document, const struct analysis *analysis)
{
    const struct job *job = reported_job(analysis);
    if (!job)
        return;
    document_add_key_figure(document, figure_duration(job->time).text, "critical path");
    add_least_time_finding(document, analysis, job);
    add_parallelism_findings(document, analysis->profile, job);
}
