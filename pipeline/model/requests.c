#include "requests.h"

#include "base/draw.h"
#include "base/units.h"
#include "catalog_copy.h"

#define EXACT_CROWDING 16

unsigned latency_band_of(uint64_t nanoseconds)
{
    if (nanoseconds < 1024)
        return 0;
    unsigned doublings = highest_bit(nanoseconds);
    unsigned step = (nanoseconds >> (doublings - 4)) % LATENCY_BANDS_PER_DOUBLING;
    return (unsigned)lesser((doublings - 10) * LATENCY_BANDS_PER_DOUBLING + step + 1,
                            LATENCY_BAND_COUNT - 1);
}

uint64_t latency_band_start(unsigned band)
{
    if (!band)
        return 0;
    uint64_t step = (band - 1) % LATENCY_BANDS_PER_DOUBLING;
    return (LATENCY_BANDS_PER_DOUBLING + step) << (6 + (band - 1) / LATENCY_BANDS_PER_DOUBLING);
}

void latency_histogram_add(struct latency_histogram *histogram, uint64_t latency, uint64_t count)
{
    unsigned band = latency_band_of(latency);
    ARRAY_EXTEND(&histogram->counts, band + 1);
    histogram->counts.items[band] += count;
    histogram->count += count;
    histogram->sum += latency * count;
    histogram->max = greater(histogram->max, latency);
}

void latency_histogram_merge(struct latency_histogram *sum, const struct latency_histogram *more)
{
    ARRAY_EXTEND(&sum->counts, more->counts.count);
    for (size_t band = 0; band < more->counts.count; band++)
        sum->counts.items[band] += more->counts.items[band];
    sum->count += more->count;
    sum->sum += more->sum;
    sum->max = greater(sum->max, more->max);
}

void latency_histogram_subtract(struct latency_histogram *sum, const struct latency_histogram *less)
{
    uint64_t taken = 0, time = less->sum, count = less->count;
    for (unsigned band = 0; band < lesser(sum->counts.count, less->counts.count); band++) {
        uint64_t in_both = lesser(sum->counts.items[band], less->counts.items[band]);
        sum->counts.items[band] -= in_both;
        taken += in_both;
    }
    if (!taken)
        return;
    sum->count -= taken;
    sum->sum = sum->count ? excess(sum->sum, scale(time, taken, count)) : 0;
    while (sum->counts.count && !sum->counts.items[sum->counts.count - 1]) {
        unsigned left = (unsigned)--sum->counts.count;
        sum->max = left ? latency_band_start(left - 1) : 0;
    }
}

uint64_t latency_percentile(const struct latency_histogram *histogram, double share)
{
    double rank = share * (double)histogram->count;
    if (rank > (double)histogram->count - 1)
        return histogram->max;
    for (unsigned band = 0; band < histogram->counts.count; band++) {
        double count = (double)histogram->counts.items[band];
        if (count && rank <= count) {
            uint64_t start = latency_band_start(band);
            uint64_t end = lesser(latency_band_start(band + 1), histogram->max);
            return start + (uint64_t)((double)excess(end, start) * rank / count);
        }
        rank -= count;
    }
    return histogram->max;
}

unsigned crowding_index_of(uint64_t in_flight)
{
    if (in_flight < EXACT_CROWDING)
        return (unsigned)in_flight;
    unsigned doublings = highest_bit(in_flight);
    return EXACT_CROWDING + (doublings - 4) * 4 + ((in_flight >> (doublings - 2)) & 3);
}

struct request_reader *requests_row_reader(struct requests_row *row, thread_id thread)
{
    size_t low = 0, high = row->readers.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (row->readers.items[middle].thread == thread)
            return &row->readers.items[middle];
        if (row->readers.items[middle].thread < thread)
            low = middle + 1;
        else
            high = middle;
    }
    ARRAY_PUSH(&row->readers, {0});
    struct request_reader *reader = &row->readers.items[low];
    memmove(reader + 1, reader, (row->readers.count - 1 - low) * sizeof(*reader));
    *reader = (struct request_reader){thread};
    return reader;
}

static void merge_readers(struct requests_row *sum, const struct requests_row *more)
{
    ARRAY_FOR_EACH (reader, &more->readers) {
        struct request_reader *to = requests_row_reader(sum, reader->thread);
        to->count += reader->count;
        to->overlapped += reader->overlapped;
        to->queued += reader->queued;
        to->held += reader->held;
    }
}

static struct request copy_request(const struct request *request)
{
    struct request copy = {request->start, request->latency, request->thread, request->count,
                           request->time};
    ARRAY_RESERVE(&copy.parts, request->parts.count);
    ARRAY_FOR_EACH (part, &request->parts)
        ARRAY_PUSH(&copy.parts, *part);
    return copy;
}

void requests_row_merge(struct requests_row *sum, const struct requests_row *more)
{
    uint64_t end = greater(sum->start + sum->span, more->start + more->span);
    sum->start = sum->span ? lesser(sum->start, more->start) : more->start;
    sum->span = end - sum->start;
    sum->listener = more->listener;
    latency_histogram_merge(&sum->latencies, &more->latencies);
    latency_histogram_merge(&sum->withdrawn, &more->withdrawn);
    sum->measured += more->measured;
    sum->untimed_connections += more->untimed_connections;
    ARRAY_EXTEND(&sum->crowding, more->crowding.count);
    for (size_t i = 0; i < more->crowding.count; i++) {
        sum->crowding.items[i].count += more->crowding.items[i].count;
        sum->crowding.items[i].in_flight += more->crowding.items[i].in_flight;
        sum->crowding.items[i].time += more->crowding.items[i].time;
    }
    merge_readers(sum, more);
    ARRAY_FOR_EACH (request, &more->requests)
        ARRAY_PUSH(&sum->requests, copy_request(request));
}

static int slowest_first(const void *a, const void *b)
{
    const struct request *one = a, *other = b;
    return COMPARE(other->latency, one->latency) ?: COMPARE(one->start, other->start);
}

static unsigned half_doubling_of(const struct request *request)
{
    return latency_band_of(request->latency) / (LATENCY_BANDS_PER_DOUBLING / 2);
}

/*
 * Each member's chance to be the one that stays is its share of the group's time, so that no stack
 * gains or loses time on average.
 */
static void absorb(struct request *group, struct request *member)
{
    uint64_t count = group->count + member->count, time = group->time + member->time;
    if (time && draw_below(time, member->start) < member->time) {
        ARRAY_FREE(&group->parts);
        *group = *member;
    } else {
        ARRAY_FREE(&member->parts);
    }
    group->count = count;
    group->time = time;
}

void requests_row_thin(struct requests_row *row, size_t slowest, size_t others)
{
    ARRAY_SORT(&row->requests, slowest_first);
    if (row->requests.count <= slowest + others)
        return;
    struct request *requests = row->requests.items;
    uint64_t time = 0;
    for (size_t i = slowest; i < row->requests.count; i++)
        time += requests[i].time;
    size_t last = slowest;
    for (size_t i = slowest + 1; i < row->requests.count; i++) {
        if (requests[last].time <= time / others &&
            half_doubling_of(&requests[last]) == half_doubling_of(&requests[i]))
            absorb(&requests[last], &requests[i]);
        else
            requests[++last] = requests[i];
    }
    row->requests.count = last + 1;
}

double requests_row_share(const struct requests_row *row, struct time_range range)
{
    uint64_t span = row->span ?: 1;
    return (double)excess(lesser(row->start + span, range.to), greater(row->start, range.from)) /
           (double)span;
}

double request_share(const struct request *request, const struct requests_row *row,
                     struct time_range range)
{
    double share = requests_row_share(row, range);
    if (request->count > 1 || share == 0 || share == 1)
        return share;
    uint64_t end = request->start + request->latency;
    return range.from <= end && end < range.to;
}

static void map_id(uint32_t *id, uint32_t (*new_id)(void *, uint32_t), void *context)
{
    if (new_id && *id != NO_THREAD)
        *id = new_id(context, *id);
}

static int by_thread(const void *a, const void *b)
{
    return COMPARE(((const struct request_reader *)a)->thread,
                   ((const struct request_reader *)b)->thread);
}

void requests_row_map(struct requests_row *row, struct id_map map)
{
    map_id(&row->listener, map.string, map.context);
    CLEANUP(requests_row_free) struct requests_row old = {.readers = row->readers};
    memset(&row->readers, 0, sizeof(row->readers));
    ARRAY_FOR_EACH (reader, &old.readers)
        map_id(&reader->thread, map.thread, map.context);
    ARRAY_SORT(&old.readers, by_thread);
    merge_readers(row, &old);
    ARRAY_FOR_EACH (request, &row->requests) {
        map_id(&request->thread, map.thread, map.context);
        ARRAY_FOR_EACH (part, &request->parts) {
            map_id(&part->thread, map.thread, map.context);
            map_id(&part->stack, map.stack, map.context);
            map_id(&part->waker, map.waker, map.context);
        }
    }
}

#define DEFINE_COPIED(kind)                                                                        \
    static uint32_t copied_##kind(void *copy, uint32_t id)                                         \
    {                                                                                              \
        return copy_##kind(copy, id);                                                              \
    }

DEFINE_COPIED(string)
DEFINE_COPIED(thread)
DEFINE_COPIED(stack)
DEFINE_COPIED(waker)

void requests_row_copy_ids(struct requests_row *row, struct catalog_copy *copy)
{
    requests_row_map(
        row, (struct id_map){copy, copied_string, copied_thread, copied_stack, copied_waker});
}

void requests_row_free(struct requests_row *row)
{
    ARRAY_FOR_EACH (request, &row->requests)
        ARRAY_FREE(&request->parts);
    ARRAY_FREE(&row->requests);
    ARRAY_FREE(&row->latencies.counts);
    ARRAY_FREE(&row->withdrawn.counts);
    ARRAY_FREE(&row->crowding);
    ARRAY_FREE(&row->readers);
    *row = (struct requests_row){0};
}
