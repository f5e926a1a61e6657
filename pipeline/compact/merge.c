#include "merge.h"

#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "store/format.h"
#include "store/reader.h"
#include "store/workdir.h"
#include "store/writer.h"

/* These bound the memory of a merge, unless one segment alone has more. */
#define MOST_STACKS 500000
#define MOST_THREADS 10000
/* A rollup cannot leave inputs out, so it may have this many times more. */
#define ROLLUP_ALLOWANCE 8

struct job {
    int directory, draft;
    const struct kept_segment *inputs;
    size_t count;
    unsigned level;
    const struct rollup_plan *rollup; /* in place of `inputs` and `level`; or NULL */
    uint64_t most_bytes;
    struct segment_keeper keeper;
    uint64_t bytes;
    size_t fitting; /* how many inputs the last attempt found room for, or 0 if not known */
};

static struct error *admit(struct segment_keeper *keeper, uint64_t bytes)
{
    struct job *job = CONTAINER_OF(keeper, struct job, keeper);
    job->bytes += bytes;
    return job->bytes > job->most_bytes ? error_new(ERROR_FAILED, "the draft is too large") : NULL;
}

static int open_input(const struct job *job, size_t index)
{
    struct rollup_name name = job->rollup ? job->rollup->inputs.items[index]
                                          : (struct rollup_name){0, job->inputs[index].number};
    return name.seconds ? workdir_open_rollup(job->directory, name)
                        : workdir_open_own_segment(job->directory, name.last);
}

static struct error *write_draft(struct job *job)
{
    job->bytes = job->fitting = 0;
    if (ftruncate(job->draft, 0) || lseek(job->draft, 0, SEEK_SET))
        return error_system(errno, "cannot empty the draft");
    const struct rollup_plan *rollup = job->rollup;
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    CLEANUP(recording_free)
    struct recording recording = {.begin = rollup ? rollup->rollup.begin : job->inputs[0].begin};
    CLEANUP(store_writer_cleanup)
    struct store_writer *writer = store_writer_to_stream(job->draft, catalog, &recording);
    store_writer_set_keeper(writer, &job->keeper);
    store_writer_begin_draft(
        writer, rollup ? rollup->first : job->inputs[job->count - 1].number,
        (uint8_t)(BLOCK_COARSE | (rollup ? BLOCK_ROLLUP : job->level << BLOCK_LEVEL_SHIFT)));
    CLEANUP(downsampler_free) struct downsampler downsampler;
    downsampler_init(&downsampler, rollup ? rollup->coarseness : compaction_levels[job->level],
                     recording.begin, catalog, &recording, store_writer_sink(writer));
    uint32_t allowance = rollup ? ROLLUP_ALLOWANCE : 1;
    for (size_t i = 0; i < job->count; i++) {
        if (catalog->stacks.count > allowance * MOST_STACKS ||
            catalog->threads.count > allowance * allowance * MOST_THREADS) {
            job->fitting = i;
            return error_new(ERROR_FAILED, "the draft has too many names");
        }
        AUTO_CLOSE int input = open_input(job, i);
        if (input < 0)
            return error_system(errno, "cannot open a segment");
        TRY(store_read_segment(input, catalog, &recording, &downsampler.sink));
    }
    TRY(downsampler_finish(&downsampler));
    if (downsampler.has_merged_threads && !rollup)
        recording_warn(&recording, "merged threads",
                       "to fit --max-size, old threads that had ended and shared a name and a "
                       "program were merged into one, with pid and tid 0");
    return store_writer_end_draft(writer);
}

/* Readers do without one that cannot be made, so a failure is no news. */
static struct merge_result make_rollup(struct job *job)
{
    CLEANUP(error_cleanup) struct error *error = write_draft(job);
    return (struct merge_result){.bytes = error ? 0 : job->bytes};
}

/* Tries with ever fewer segments. */
static struct merge_result merge_segments(struct job *job)
{
    struct merge_result result = {0};
    while (job->count) {
        CLEANUP(error_cleanup) struct error *error = write_draft(job);
        if (!error) {
            result.first = job->inputs[0].number;
            result.last = job->inputs[job->count - 1].number;
            result.begin = job->inputs[0].begin;
            result.bytes = job->bytes;
            break;
        }
        /* An input that is gone was dropped meanwhile. */
        if (!job->fitting && job->bytes <= job->most_bytes && error->number != ENOENT)
            snprintf(result.failure, sizeof(result.failure), "%s", error->message);
        /* The first may be at the level already, and there only to share its names. */
        bool absorbs = job->inputs[0].level == job->level;
        if (job->fitting > absorbs) {
            job->count = job->fitting;
        } else if (absorbs && (job->fitting || job->count <= 2 ||
                               job->inputs[0].bytes > job->most_bytes / 2)) {
            job->inputs++;
            job->count--;
        } else {
            job->count = (job->count + absorbs) / 2;
        }
    }
    return result;
}

static int run_child(void *argument, int report)
{
    struct job *job = argument;
    struct merge_result result = job->rollup ? make_rollup(job) : merge_segments(job);
    return !write_fully(report, &result, sizeof(result));
}

static bool start(struct merge *merge, int directory, struct job job)
{
    AUTO_CLOSE int unlocked = workdir_open_inside(directory, ".");
    AUTO_CLOSE int draft = unlocked < 0 ? -1 : workdir_create_draft(directory);
    if (draft < 0)
        return false;
    job.directory = unlocked;
    job.draft = draft;
    job.keeper = (struct segment_keeper){admit, .compacts = !job.rollup};
    int report;
    pid_t child = child_start(run_child, &job,
                              (struct child_options){job.rollup ? "latmap-rollup" : "latmap-merge",
                                                     {unlocked, draft},
                                                     .is_low_priority = true,
                                                     .output = &report});
    if (child < 0)
        return false;
    *merge = job.rollup ? (struct merge){child, report, .rollup = job.rollup->rollup}
                        : (struct merge){child, report, job.level, job.inputs[0].number};
    return true;
}

bool merge_start(struct merge *merge, int directory, const segment_list *segments,
                 struct merge_plan plan, uint64_t most_bytes)
{
    return start(merge, directory,
                 (struct job){.inputs = segments->items + plan.first,
                              plan.count,
                              plan.level,
                              .most_bytes = most_bytes});
}

bool merge_start_rollup(struct merge *merge, int directory, const struct rollup_plan *plan,
                        uint64_t most_bytes)
{
    /* A larger one would save too little. */
    most_bytes = lesser(most_bytes, plan->input_bytes / 4 * 3);
    return start(
        merge, directory,
        (struct job){.count = plan->inputs.count, .rollup = plan, .most_bytes = most_bytes});
}

bool merge_has_ended(struct merge *merge, bool waits, struct merge_result *result)
{
    int status = 0;
    if (!child_reap_worker(&merge->pid, waits, &status))
        return false;
    if (read(merge->report, result, sizeof(*result)) != sizeof(*result)) {
        *result = (struct merge_result){0};
        snprintf(result->failure, sizeof(result->failure), "its process ended with %s %d",
                 WIFSIGNALED(status) ? "signal" : "status",
                 WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    }
    descriptor_close(&merge->report);
    return true;
}

void merge_abandon(struct merge *merge)
{
    if (merge->pid)
        descriptor_close(&merge->report);
    child_kill(&merge->pid);
}
