#include "latmap/store/tee.h"

#define THREADS_KEPT_APART 1000

struct namesake {
    string_id name;
    thread_id thread;
};

static thread_id stand_in_for(struct tee *tee, thread_id thread)
{
    ARRAY_EXTEND(&tee->stand_ins, (size_t)thread + 1);
    if (!tee->stand_ins.items[thread]) {
        bool is_first = true;
        struct namesake *namesake = NULL;
        if (++tee->threads_met > THREADS_KEPT_APART)
            namesake = table_insert(&tee->first_of_name,
                                    &catalog_thread(tee->catalog, thread)->name, &is_first);
        if (namesake && is_first)
            namesake->thread = thread;
        tee->threads_merged += !is_first;
        tee->stand_ins.items[thread] = (namesake ? namesake->thread : thread) + 1;
    }
    return tee->stand_ins.items[thread] - 1;
}

#define DEFINE_FORWARD(kind)                                                                       \
    static void forward_##kind(struct sink *sink, const struct kind##_row *row)                    \
    {                                                                                              \
        struct tee *tee = CONTAINER_OF(sink, struct tee, sink);                                    \
        tee->first->kind(tee->first, row);                                                         \
        struct kind##_row outlined = *row;                                                         \
        outlined.thread = stand_in_for(tee, row->thread);                                          \
        tee->outline->kind(tee->outline, &outlined);                                               \
    }

DEFINE_FORWARD(totals)
DEFINE_FORWARD(sample)
DEFINE_FORWARD(episode)
DEFINE_FORWARD(histogram)

static struct error *forward_flush(struct sink *sink, uint64_t until)
{
    struct tee *tee = CONTAINER_OF(sink, struct tee, sink);
    TRY(tee->first->flush(tee->first, until));
    return tee->outline->flush(tee->outline, until);
}

static void forward_surroundings(struct sink *sink, const struct surroundings_row *row)
{
    struct tee *tee = CONTAINER_OF(sink, struct tee, sink);
    sink_add_surroundings(tee->first, row);
    sink_add_surroundings(tee->outline, row);
}

struct sink *tee_sink(struct tee *tee)
{
    tee->sink = (struct sink){forward_totals,    forward_sample, forward_episode,
                              forward_histogram, forward_flush,  forward_surroundings};
    tee->first_of_name = TABLE_OF(struct namesake, name);
    return &tee->sink;
}

void tee_free(struct tee *tee)
{
    table_free(&tee->first_of_name);
    ARRAY_FREE(&tee->stand_ins);
}
