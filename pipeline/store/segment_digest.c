#include "segment_digest.h"

static thread_id any_thread_of(const struct encoder *encoder)
{
    for (thread_id id = 0; id < encoder->defined[NAME_THREAD].count; id++)
        if (encoder->defined[NAME_THREAD].items[id].id)
            return id;
    return NO_THREAD;
}

/* One row for each event. A row needs a thread, but no reader asks whose these are. */
static void encode_events(const struct segment_summary *summary, uint64_t begin, uint64_t until,
                          struct encoder *digest)
{
    thread_id thread = any_thread_of(digest);
    for (counter_id id = COUNTER_TIME + 1; id < MAX_COUNTERS && thread != NO_THREAD; id++)
        if (summary->events[id].value || summary->events[id].samples)
            encode_sample(digest, &(struct sample_row){begin, until - begin, thread, .counter = id,
                                                       .value = summary->events[id].value,
                                                       .samples = summary->events[id].samples});
}

void segment_digest_encode(const struct segment_summary *summary, const struct recording *recording,
                           uint64_t begin, uint64_t until, struct encoder *encoder)
{
    CLEANUP(encoder_reset)
    struct encoder digest = {.catalog = encoder->catalog, .annotations = summary->first_annotation};
    struct segment_summary without_samples = *summary;
    without_samples.samples.count = without_samples.requests.rows.count = 0;
    encode_notes(&digest, recording);
    segment_summary_encode(&without_samples, begin, until, &digest);
    encode_events(summary, begin, until, &digest);
    if (digest.names.cuts.count || digest.rows.cuts.count)
        return;
    buffer_append(&encoder->rows.bytes, digest.names.bytes.bytes, digest.names.bytes.size);
    buffer_append(&encoder->rows.bytes, digest.rows.bytes.bytes, digest.rows.bytes.size);
}
