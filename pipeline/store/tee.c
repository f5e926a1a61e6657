#include "latmap/store/tee.h"

#define DEFINE_FORWARD(kind)                                                                       \
    static void forward_##kind(struct sink *sink, const struct kind##_row *row)                    \
    {                                                                                              \
        struct tee *tee = CONTAINER_OF(sink, struct tee, sink);                                    \
        tee->first->kind(tee->first, row);                                                         \
        tee->second->kind(tee->second, row);                                                       \
    }

DEFINE_FORWARD(totals)
DEFINE_FORWARD(sample)
DEFINE_FORWARD(episode)
DEFINE_FORWARD(histogram)

static struct error *forward_flush(struct sink *sink, uint64_t until)
{
    struct tee *tee = CONTAINER_OF(sink, struct tee, sink);
    TRY(tee->first->flush(tee->first, until));
    return tee->second->flush(tee->second, until);
}

struct tee tee_of(struct sink *first, struct sink *second)
{
    return (struct tee){
        {forward_totals, forward_sample, forward_episode, forward_histogram, forward_flush},
        first,
        second};
}
