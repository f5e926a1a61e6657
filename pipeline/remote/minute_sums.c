#include "minute_sums.h"

#include <math.h>

#include "analysis/requests/request_sums.h"
#include "base/text.h"
#include "compact/batch_sums.h"
#include "compact/resample.h"

/* With more names than this, those that differ only in a number become one. */
#define MOST_NAMES 64

/* Of running time, of waits, of each event, and of requests' parts. */
#define MOST_SUMS 1500
#define MOST_THIN_SUMS 100

static struct minute_sums *sums_of(struct consumer *consumer)
{
    return CONTAINER_OF(consumer, struct minute_sums, consumer);
}

static void take_totals(struct consumer *consumer, const struct totals_row *whole,
                        const struct totals_row *inside)
{
    for (enum state state = 0; state < STATE_COUNT; state++)
        site_sums_add(&sums_of(consumer)->sets[SET_TOTALS], (struct site){whole->thread},
                      detail_of(state, 0, 0), (struct measures){inside->time[state]});
}

static void add_sample(struct minute_sums *sums, const struct sample_row *row, counter_id counter)
{
    string_id event =
        counter == COUNTER_TIME
            ? 0
            : catalog_add_string(sums->catalog, catalog_counter_name(sums->catalog, counter));
    union detail detail = detail_of(row->state, 0, row->length ? 1 + band_of(row->length) : 0);
    detail.is_exact = (row->flags & SAMPLE_EXACT) != 0;
    struct measures measures = {row->value, row->samples, .longest = row->length};
    /* Busy stretches are not counted, and need only their band. That halves the size of a row. */
    if (row->length && row->state == STATE_RUNNING)
        measures.longest = band_start(band_of(row->length)) ?: 1;
    else if (row->length && !event)
        measures.count = (uint64_t)round((double)row->value / (double)row->length * WAIT_UNIT);
    site_sums_add(&sums->sets[SET_STACKS],
                  (struct site){row->thread, event, row->stack, row->waker}, detail, measures);
}

static void take_sample(struct consumer *consumer, const struct sample_row *row)
{
    add_sample(sums_of(consumer), row, row->counter);
}

static void take_tasks(struct consumer *consumer, const struct sample_row *row)
{
    add_sample(sums_of(consumer), row, COUNTER_TASKS);
}

static void take_histogram(struct consumer *consumer, const struct histogram_row *row, double share)
{
    for (unsigned band = 0; share > 0 && band < BAND_COUNT; band++)
        site_sums_add(&sums_of(consumer)->sets[SET_LENGTHS], (struct site){row->thread},
                      detail_of(0, row->kind, band),
                      (struct measures){.count = (uint64_t)round(row->counts[band] * share)});
}

/* Each host has an address of its own, and a fleet has one service. */
static string_id shared_name(struct catalog *catalog, string_id listener)
{
    static const char *const alike[] = {"/", "@", "127.", "0.0.0.0:", "[::]:", "[::1]:"};
    const char *name = catalog_string(catalog, listener), *port = strrchr(name, ':');
    for (size_t i = 0; i < COUNT_OF(alike); i++)
        if (!port || text_starts_with(name, alike[i]))
            return listener;
    AUTO_FREE char *shared = string_format("*%s", port);
    return catalog_add_string(catalog, shared);
}

/* The part of a row that is in the range, out of `whole`. */
struct cut {
    uint64_t from, to, whole;
};

/* A row goes whole to where its middle is, unless it stands for several minutes. */
static struct cut cut_of(const struct requests_row *row, struct time_range range)
{
    uint64_t middle = row->start + row->span / 2;
    if (row->span < MINUTE * 3 / 2)
        return (struct cut){0, range.from <= middle && middle < range.to, 1};
    return (struct cut){lesser(excess(range.from, row->start), row->span),
                        lesser(excess(range.to, row->start), row->span), row->span};
}

/* The parts in adjoining ranges add up to the whole. */
static uint64_t part_in(struct cut cut, uint64_t count)
{
    return scale(count, cut.to, cut.whole) - scale(count, cut.from, cut.whole);
}

static void add_latencies(struct table *set, string_id listener, unsigned kind,
                          const struct latency_histogram *latencies, struct cut cut)
{
    struct division time = {latencies->sum};
    for (unsigned band = 0; band < latencies->counts.count; band++)
        time.weight += latencies->counts.items[band] * latency_band_middle(band);
    for (unsigned band = 0; band < latencies->counts.count; band++) {
        uint64_t all = latencies->counts.items[band], count = part_in(cut, all);
        uint64_t sum = scale(division_next(&time, all * latency_band_middle(band)), count, all);
        uint64_t longest = band == latency_band_of(latencies->max) ? latencies->max : 0;
        if (count)
            site_sums_add(set, (struct site){NO_THREAD, listener}, detail_of(0, kind, band),
                          (struct measures){sum, 0, count, longest});
    }
}

static int slowest_first(const void *left, const void *right)
{
    const struct kept_request *a = left, *b = right;
    return COMPARE(b->request.latency, a->request.latency)
               ?: COMPARE(a->request.start, b->request.start);
}

static void keep_if_slow(struct minute_sums *sums, string_id listener,
                         const struct request *request)
{
    if (sums->slowest.count == SLOWEST_REQUESTS) {
        struct request *last = &sums->slowest.items[SLOWEST_REQUESTS - 1].request;
        if (request->latency <= last->latency)
            return;
        ARRAY_FREE(&last->parts);
        sums->slowest.count--;
    }
    struct kept_request kept = {listener, {request->start, request->latency, request->thread}};
    ARRAY_FOR_EACH (part, &request->parts)
        ARRAY_PUSH(&kept.request.parts, *part);
    ARRAY_PUSH(&sums->slowest, kept);
    ARRAY_SORT(&sums->slowest, slowest_first);
}

static void add_explained(struct minute_sums *sums, string_id listener,
                          const struct request *request, uint64_t count)
{
    struct table *set = &sums->sets[SET_PARTS];
    unsigned band = latency_band_of(request->latency);
    struct division time = {scale(request->time, count, request->count), request->latency};
    site_sums_add(set, (struct site){NO_THREAD, listener}, detail_of(0, KIND_EXPLAINED, band),
                  (struct measures){time.amount, 0, count});
    ARRAY_FOR_EACH (part, &request->parts)
        site_sums_add(set, (struct site){part->thread, listener, part->stack, part->waker},
                      detail_of(part->state, part->phase, band),
                      (struct measures){division_next(&time, part->length), !part->is_imputed});
}

static void take_requests(struct consumer *consumer, const struct requests_row *row)
{
    struct minute_sums *sums = sums_of(consumer);
    struct time_range range = {0};
    error_free(selection_range(sums->selection, sums->recording, &range));
    struct cut cut = cut_of(row, range);
    if (cut.from == cut.to)
        return;
    string_id listener = shared_name(sums->catalog, row->listener);
    struct table *listeners = &sums->sets[SET_LISTENERS];
    add_latencies(&sums->sets[SET_LATENCIES], listener, 0, &row->latencies, cut);
    add_latencies(listeners, listener, LISTENER_WITHDRAWN, &row->withdrawn, cut);
    site_sums_add(
        listeners, (struct site){NO_THREAD, listener}, detail_of(0, LISTENER_TIMED, 0),
        (struct measures){0, part_in(cut, row->untimed_connections), part_in(cut, row->measured)});
    ARRAY_FOR_EACH (reader, &row->readers)
        site_sums_add(
            listeners, (struct site){reader->thread, listener}, detail_of(0, LISTENER_READER, 0),
            (struct measures){part_in(cut, reader->held), part_in(cut, reader->overlapped),
                              part_in(cut, reader->count)});
    ARRAY_FOR_EACH (request, &row->requests) {
        bool is_inside =
            cut.whole == 1 ||
            request_share(&(struct request){request->start, request->latency, .count = 1}, row,
                          range) > 0;
        uint64_t count = request->count > 1 ? part_in(cut, request->count) : is_inside;
        if (count)
            add_explained(sums, listener, request, count);
        if (count && is_inside)
            keep_if_slow(sums, listener, request);
    }
}

struct namesakes {
    struct namesakes_key {
        string_id name, title;
    } key;
    thread_id first;
};

static struct namesakes_key names_of(const struct catalog *catalog, thread_id id)
{
    const struct thread *thread = catalog_thread(catalog, id);
    return (struct namesakes_key){thread->name, catalog_process(catalog, thread->process)->title};
}

static bool has_many_names(const struct minute_sums *sums)
{
    CLEANUP(table_free) struct table names = SET_OF(struct namesakes_key);
    const struct table *totals = &sums->sets[SET_TOTALS];
    for (uint32_t i = 0; i < totals->count; i++) {
        struct namesakes_key key = names_of(
            sums->catalog, ((const struct site_sum *)table_at(totals, i))->key.site.thread);
        table_insert(&names, &key, NULL);
    }
    return names.count > MOST_NAMES;
}

/* By thread_id. */
static number_list find_namesakes(struct minute_sums *sums)
{
    struct catalog *catalog = sums->catalog;
    bool drops_numbers = has_many_names(sums);
    CLEANUP(table_free) struct table groups = TABLE_OF(struct namesakes, key);
    number_list firsts = {0};
    for (thread_id id = 0; id < catalog->threads.count; id++) {
        struct thread *thread = catalog_thread(catalog, id);
        string_id *title = &catalog_process(catalog, thread->process)->title;
        if (drops_numbers) {
            thread->name = name_without_numbers(catalog, catalog_string(catalog, thread->name));
            *title = name_without_numbers(catalog, catalog_string(catalog, *title));
        }
        struct namesakes_key key = names_of(catalog, id);
        bool is_new;
        struct namesakes *group = table_insert(&groups, &key, &is_new);
        group->first = is_new ? id : group->first;
        ARRAY_PUSH(&firsts, group->first);
    }
    return firsts;
}

static void regroup(struct catalog *catalog, const number_list *firsts, thread_id *thread,
                    waker_id *woken_by)
{
    *thread = new_id_of(firsts, *thread);
    struct waker waker = *catalog_waker(catalog, *woken_by);
    if (*woken_by == NO_WAKER || waker.thread == NO_THREAD)
        return;
    waker.thread = new_id_of(firsts, waker.thread);
    waker.name = catalog_thread(catalog, waker.thread)->name;
    *woken_by = catalog_add_waker(catalog, &waker);
}

static void merge_namesakes(struct minute_sums *sums)
{
    number_list firsts = find_namesakes(sums);
    for (struct table *set = sums->sets; set < sums->sets + SET_COUNT; set++) {
        CLEANUP(table_free) struct table old = *set;
        *set = TABLE_OF(struct site_sum, key);
        for (uint32_t i = 0; i < old.count; i++) {
            struct site_sum *sum = table_at(&old, i);
            regroup(sums->catalog, &firsts, &sum->key.site.thread, &sum->key.site.waker);
            site_sums_add(set, sum->key.site, sum->key.detail, sum->measures);
        }
    }
    ARRAY_FOR_EACH (kept, &sums->slowest) {
        regroup(sums->catalog, &firsts, &kept->request.thread, &(waker_id){NO_WAKER});
        ARRAY_FOR_EACH (part, &kept->request.parts)
            regroup(sums->catalog, &firsts, &part->thread, &part->waker);
    }
    ARRAY_FREE(&firsts);
}

static void finish(struct consumer *consumer, struct profile *profile)
{
    static const enum sum_set tiers[][2] = {{SET_STACKS, SET_THIN_STACKS},
                                            {SET_PARTS, SET_THIN_PARTS}};
    struct minute_sums *sums = sums_of(consumer);
    merge_namesakes(sums);
    number_list order = {0};
    stack_order_update(&order, sums->catalog);
    for (size_t i = 0; i < COUNT_OF(tiers); i++) {
        /* No two hosts may draw alike, or their errors would add up. */
        struct thinning how = {tiers[i][0] == SET_PARTS, MOST_SUMS,
                               profile->window_utc ^ profile->notes.start_utc << 20, &order};
        CLEANUP(table_free) struct table all = sums->sets[tiers[i][0]];
        sums->sets[tiers[i][0]] = site_sums_thin(&all, how);
        how.most = MOST_THIN_SUMS;
        sums->sets[tiers[i][1]] = site_sums_thin(&all, how);
    }
    ARRAY_FREE(&order);
}

static struct consumer *create(const struct selection *selection, struct catalog *catalog)
{
    struct minute_sums *sums = NEW(struct minute_sums);
    *sums = (struct minute_sums){{take_totals, take_sample, .histogram = take_histogram,
                                  .requests = take_requests, .tasks = take_tasks},
                                 selection,
                                 catalog};
    for (enum sum_set set = 0; set < SET_COUNT; set++)
        sums->sets[set] = TABLE_OF(struct site_sum, key);
    return &sums->consumer;
}

static void begin_input(struct consumer *consumer, const struct recording *recording)
{
    sums_of(consumer)->recording = recording;
}

static void destroy(struct consumer *consumer)
{
    struct minute_sums *sums = sums_of(consumer);
    for (enum sum_set set = 0; set < SET_COUNT; set++)
        table_free(&sums->sets[set]);
    ARRAY_FOR_EACH (kept, &sums->slowest)
        ARRAY_FREE(&kept->request.parts);
    ARRAY_FREE(&sums->slowest);
    free(sums);
}

const struct analysis_ops minute_sums_analysis = {.create = create,
                                                  .begin_input = begin_input,
                                                  .finish = finish,
                                                  .destroy = destroy,
                                                  .needs_detail = true};
