/* What a report says of a job, in place of headroom. */
#pragma once

#include "analysis/critical_path/job.h"
#include "parts.h"
#include "render/json/value.h"

report_part add_job_findings, add_job_sections;
void set_job_members(json_object *report, const struct analysis *analysis);

/* Its length, and its leading stages. The caller frees it. */
char *phrase_critical_path(const struct profile *profile, const struct job *job);

/* NULL for a server. With --ops, the user has asked how many operations it could do instead. */
static inline const struct job *reported_job(const struct analysis *analysis)
{
    return analysis->operations > 0 && analysis->capacity ? NULL : profile_job(analysis->profile);
}

/* What is left of the path if no thread ever waits for a CPU. Unknown time may be such waits. */
static inline uint64_t least_time(const struct job *job)
{
    return job->parts[PATH_RUNNING] + job->parts[PATH_WAITING];
}

/* Several steps as one, for tables and charts. */
struct job_period {
    uint64_t start, length;
    double running, queued; /* mean numbers of threads */
    string_id stage;
};

typedef ARRAY(struct job_period) job_period_list;

/* At most `most`, of a round number of steps each. The caller frees the list. */
job_period_list job_periods(const struct job *job, size_t most);
