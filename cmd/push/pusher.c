#include "pusher.h"

#include <fcntl.h>
#include <inttypes.h>
#include <xxhash.h>

#include "base/file.h"
#include "cmd/common/load.h"
#include "remote/fleet_writer.h"
#include "remote/pyroscope.h"
#include "render/export/pprof.h"

/* A workdir that is pushed as another host or service is another recording. */
static uint64_t identify(const struct recording *recording, const struct labels *own,
                         const struct labels *labels)
{
    static const char *const keys[] = {LABEL_HOST, LABEL_SERVICE};
    CLEANUP(buffer_free) struct buffer identity = {0};
    buffer_printf(&identity, "%s\n%s", recording_fact(recording, FACT_HOST) ?: "",
                  recording_fact(recording, FACT_TARGET) ?: "");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strcmp(labels_find(own, keys[i]), labels_find(labels, keys[i])) != 0)
            buffer_printf(&identity, "\n%s=%s", keys[i], labels_find(labels, keys[i]));
    return XXH3_64bits_withSeed(identity.bytes, identity.size, recording->start_utc);
}

/* The period is read just as `latmap report --from --to` would read it. */
static struct error *push_period(const struct push_job *job, uint64_t start_utc,
                                 struct destination *destination, struct time_range period)
{
    struct selection selection = {.from = {MOMENT_SINCE_START, period.from - start_utc},
                                  .to = {MOMENT_SINCE_START, period.to - start_utc},
                                  .needs_every_row = true,
                                  .keeps_lines = true};
    CLEANUP(profile_cleanup) struct profile *profile = NULL;
    TRY(profile_load(&job->path, 1, NULL, &selection, destination->analyses, &profile));
    if ((profile->notes.start_utc ?: start_utc) != start_utc)
        return error_new(ERROR_FAILED, "%s was replaced while it was being pushed; push it again",
                         job->path);
    return destination->send(destination, profile, period);
}

/* Moves a moment that lies in a gap to its end. */
static uint64_t skip_gaps(const struct recording *recording, uint64_t utc)
{
    ARRAY_FOR_EACH (mark, &recording->annotations) {
        uint64_t start = recording->start_utc + mark->start;
        if (mark->kind == ANNOTATION_GAP && start <= utc && utc < start + mark->span)
            utc = start + mark->span;
    }
    return utc;
}

static struct error *push_minutes(const struct push_job *job, const struct recording *recording,
                                  struct destination *destination, struct push_result *result)
{
    uint64_t end = recording->start_utc + recording->end;
    end = lesser(job->until,
                 notes_find(&recording->warnings, WARNING_LIVE) ? end - SETTLING_TIME : end);
    uint64_t at = greater(result->begin, job->from / MINUTE * MINUTE);
    while ((at = skip_gaps(recording, at)) < end) {
        struct time_range period = {at, lesser((at / MINUTE + 1) * MINUTE, end)};
        destination->narrow(destination, &period);
        if (period.from < period.to)
            TRY(push_period(job, recording->start_utc, destination, period));
        *(period.from < period.to ? &result->sent : &result->present) += 1;
        at = period.to;
    }
    TRY(destination->finish(destination));
    result->too_old = destination->too_old;
    result->sent -= result->too_old;
    result->reached = end;
    return NULL;
}

struct error *push_workdir(const struct push_job *job, struct push_result *result)
{
    CLEANUP(recording_free) struct recording recording = {0};
    TRY(store_read_outline(job->path, UINT64_MAX, &recording));
    /* Another tool's recording ended when its file was written. */
    recording.start_utc =
        recording.start_utc
            ?: excess(strtoull(recording_fact(&recording, FACT_WRITTEN) ?: "0", NULL, 10),
                      recording.end);
    if (!recording.start_utc || recording_fact(&recording, FACT_UNTIMED) ||
        recording_fact(&recording, FACT_UNORDERED))
        return error_new(
            ERROR_FAILED,
            "a store keeps time by the minute, and this input does not say when its stacks were "
            "taken; push a workdir or a perf.data file, or upload 'latmap export -f pprof'");
    CLEANUP(labels_free) struct labels own = labels_of(&recording), labels = labels_of(&recording);
    labels_set_all(&labels, job->labels);
    AUTO_CLOSE int directory = open(job->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    *result = (struct push_result){.begin = recording.start_utc + recording.begin};
    struct push_source source = {
        identify(&recording, &own, &labels), &recording, &labels, job->labels, directory,
        greater(job->from, result->begin)};
    struct destination *destination;
    struct error *error =
        job->address->kind == STORE_CLICKHOUSE
            ? fleet_writer_open(job->address, &source, &destination)
            : pyroscope_open(job->address, &source, write_pprof_part, &destination);
    error = error ?: push_minutes(job, &recording, destination, result);
    destination->destroy(destination);
    return error;
}

char *phrase_too_old(const struct address *address, uint64_t minutes)
{
    return string_format(
        "%s refused %" PRIu64
        " minute%s as too old, by default over an hour; its limit is -validation.reject-older-than",
        address->name, minutes, minutes == 1 ? "" : "s");
}
