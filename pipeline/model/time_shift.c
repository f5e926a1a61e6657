#include "time_shift.h"

static struct time_shift *shift_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct time_shift, forwarder.sink);
}

#define DEFINE_SHIFT(kind)                                                                         \
    static void shift_##kind(struct sink *sink, const struct kind##_row *row)                      \
    {                                                                                              \
        struct sink *next = shift_of(sink)->forwarder.next;                                        \
        struct kind##_row later = *row;                                                            \
        later.start += shift_of(sink)->offset;                                                     \
        if (next->kind)                                                                            \
            next->kind(next, &later);                                                              \
    }

DEFINE_SHIFT(totals)
DEFINE_SHIFT(sample)
DEFINE_SHIFT(episode)
DEFINE_SHIFT(histogram)
DEFINE_SHIFT(host_metrics)

static void shift_requests(struct sink *sink, const struct requests_row *row)
{
    const struct time_shift *shift = shift_of(sink);
    struct requests_row later = *row;
    later.start += shift->offset;
    memset(&later.requests, 0, sizeof(later.requests));
    ARRAY_FOR_EACH (request, &row->requests) {
        ARRAY_PUSH(&later.requests, *request);
        later.requests.items[later.requests.count - 1].start += shift->offset;
    }
    sink_add_requests(shift->forwarder.next, &later);
    ARRAY_FREE(&later.requests);
}

static struct error *shift_flush(struct sink *sink, uint64_t until)
{
    struct sink *next = shift_of(sink)->forwarder.next;
    return next->flush(next, until + shift_of(sink)->offset);
}

static struct error *pass_forget(struct sink *sink)
{
    struct sink *next = shift_of(sink)->forwarder.next;
    return next->forget ? next->forget(next) : NULL;
}

struct time_shift time_shift_to(struct sink *next, uint64_t offset)
{
    struct sink sink = {shift_totals, shift_sample,       shift_episode, shift_histogram,
                        shift_flush,  shift_host_metrics, pass_forget,   shift_requests};
    return (struct time_shift){{sink, next}, offset};
}
