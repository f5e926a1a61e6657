#include "fleet_requests.h"

#include "attribute/clip.h"

struct listener_row {
    string_id listener;
    struct requests_row row;
};

/* Until it is handed over, its parts have the time of all its requests. */
struct latency_class {
    struct latency_class_key {
        string_id listener;
        uint32_t band;
    } key;
    struct request request;
};

struct assembly {
    struct site_reader *sites;
    struct table rows, classes;
};

static struct requests_row *row_of(struct assembly *assembly, string_id listener)
{
    return &((struct listener_row *)table_insert(&assembly->rows, &listener, NULL))->row;
}

static struct request *class_of(struct assembly *assembly, string_id listener, unsigned band)
{
    return &((struct latency_class *)table_insert(
                 &assembly->classes, &(struct latency_class_key){listener, band}, NULL))
                ->request;
}

static void add_band(struct latency_histogram *histogram, const struct fleet_sum *sum)
{
    ARRAY_EXTEND(&histogram->counts, (size_t)sum->detail.band + 1);
    histogram->counts.items[sum->detail.band] += sum->measures.count;
    histogram->count += sum->measures.count;
    histogram->sum += sum->measures.value;
    histogram->max =
        greater(histogram->max, sum->measures.longest ?: latency_band_start(sum->detail.band));
}

static void add_listener_sum(struct assembly *assembly, const struct fleet_sum *sum)
{
    struct site site = site_reader_find(assembly->sites, sum->site);
    struct requests_row *row = row_of(assembly, site.subject);
    if (sum->detail.kind == LISTENER_WITHDRAWN) {
        add_band(&row->withdrawn, sum);
    } else if (sum->detail.kind == LISTENER_READER) {
        *requests_row_reader(row, site.thread) = (struct request_reader){
            site.thread, sum->measures.count, sum->measures.samples, .held = sum->measures.value};
    } else {
        row->measured += sum->measures.count;
        row->untimed_connections += sum->measures.samples;
    }
}

static struct request_part part_of(struct site site, union detail detail, uint64_t length,
                                   bool is_imputed)
{
    return (struct request_part){length,     detail.kind, site.thread, detail.state,
                                 site.stack, site.waker,  is_imputed};
}

static void add_part_sum(struct assembly *assembly, const struct fleet_sum *sum)
{
    struct site site = site_reader_find(assembly->sites, sum->site);
    struct request *all = class_of(assembly, site.subject, sum->detail.band);
    if (sum->detail.kind != KIND_EXPLAINED) {
        ARRAY_PUSH(&all->parts,
                   part_of(site, sum->detail, sum->measures.value, !sum->measures.samples));
        return;
    }
    all->count += sum->measures.count;
    all->time += sum->measures.value;
}

static bool are_alike(const struct request_part *a, const struct request_part *b)
{
    return a->phase == b->phase && a->thread == b->thread && a->state == b->state &&
           a->stack == b->stack && a->waker == b->waker;
}

/* It leaves its class, and is handed over as it was. */
static void add_slow_request(struct assembly *assembly, const struct stored_request *stored,
                             uint64_t start_utc)
{
    struct site reader = site_reader_find(assembly->sites, stored->site);
    struct request *all = class_of(assembly, reader.subject, latency_band_of(stored->latency));
    if (!all->count)
        return;
    struct request request = {excess(stored->start_utc, start_utc), stored->latency, reader.thread,
                              1, all->count > 1 ? lesser(stored->latency, all->time) : all->time};
    all->count--;
    all->time -= request.time;
    ARRAY_FOR_EACH (part, &stored->parts) {
        struct request_part own = part_of(site_reader_find(assembly->sites, part->site),
                                          part->detail, part->length, !part->detail.is_exact);
        ARRAY_PUSH(&request.parts, own);
        ARRAY_FOR_EACH (shared, &all->parts)
            shared->length = excess(shared->length, are_alike(shared, &own) ? own.length : 0);
    }
    ARRAY_PUSH(&row_of(assembly, reader.subject)->requests, request);
}

static void add_class(struct assembly *assembly, struct latency_class *class, uint64_t start)
{
    struct request *all = &class->request;
    struct division latency = {0};
    ARRAY_FOR_EACH (part, &all->parts)
        latency.weight += part->length;
    if (!all->count) {
        ARRAY_FREE(&all->parts);
        return;
    }
    if (!latency.weight) {
        thread_id unnamed = site_reader_unnamed_thread(assembly->sites);
        ARRAY_PUSH(&all->parts, {latency.weight = 1, PHASE_IN_PROCESS, unnamed, STATE_UNKNOWN,
                                 .is_imputed = true});
    }
    /* The mean may lie outside the band, where a sample stands for its neighbours too. */
    uint64_t least = latency_band_start(class->key.band) + 1,
             most = latency_band_start(class->key.band + 1) - 1;
    all->latency = latency.amount = lesser(greater(all->time / all->count, least), most);
    all->start = start;
    all->thread = all->parts.items->thread;
    ARRAY_FOR_EACH (part, &all->parts)
        part->length = division_next(&latency, part->length);
    ARRAY_PUSH(&row_of(assembly, class->key.listener)->requests, *all);
}

void fleet_requests_emit(const struct request_step *step, struct site_reader *sites,
                         struct sink *sink)
{
    struct assembly assembly = {sites, TABLE_OF(struct listener_row, listener),
                                TABLE_OF(struct latency_class, key)};
    for (size_t i = 0; i < step->latencies.count; i++) {
        const struct fleet_sum *sum = &step->latencies.items[i];
        add_band(&row_of(&assembly, site_reader_find(sites, sum->site).subject)->latencies, sum);
    }
    for (size_t i = 0; i < step->listeners.count; i++)
        add_listener_sum(&assembly, &step->listeners.items[i]);
    for (size_t i = 0; i < step->parts.count; i++)
        add_part_sum(&assembly, &step->parts.items[i]);
    ARRAY_FOR_EACH (stored, &step->slowest)
        if (stored->step == step->number)
            add_slow_request(&assembly, stored, step->start_utc);
    for (uint32_t i = 0; i < assembly.classes.count; i++)
        add_class(&assembly, table_at(&assembly.classes, i), step->start + step->span / 2);
    for (uint32_t i = 0; i < assembly.rows.count; i++) {
        struct listener_row *entry = table_at(&assembly.rows, i);
        entry->row.start = step->start;
        entry->row.span = step->span;
        entry->row.listener = entry->listener;
        sink_add_requests(sink, &entry->row);
        requests_row_free(&entry->row);
    }
    table_free(&assembly.rows);
    table_free(&assembly.classes);
}
