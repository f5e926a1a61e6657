#include "fleet_writer.h"

#include <inttypes.h>

#include "analysis/capacity/headroom.h"
#include "analysis/capacity/load_log.h"
#include "analysis/requests/request_sums.h"
#include "analysis/waits/wait_log.h"
#include "minute_sums.h"
#include "query/completeness.h"
#include "site_writer.h"

#define LARGEST_INSERT (4 * MIB)

struct stored_minute {
    uint64_t minute, until; /* the second is 0 if it has other labels */
    uint16_t revision;
};

struct fleet_writer {
    struct destination destination;
    struct clickhouse server;
    const struct push_source *source;
    struct table stored;
    struct site_writer sites;
    struct buffer rows;
};

static struct fleet_writer *writer_of(struct destination *destination)
{
    return CONTAINER_OF(destination, struct fleet_writer, destination);
}

static struct error *list_stored(struct fleet_writer *writer)
{
    CLEANUP(buffer_free) struct buffer labels = {0};
    fleet_append_labels(&labels, writer->source->given);
    struct cursor rows;
    TRY(clickhouse_select(&writer->server, NULL, &rows,
                          "SELECT minute, argMax(if(until_ns > 0%s, until_ns, 0), version), "
                          "max(revision) FROM minutes WHERE minute >= toDateTime(%" PRIu64
                          ") AND recording = %" PRIu64 " GROUP BY minute",
                          buffer_text(&labels), writer->source->from / MINUTE * 60,
                          writer->source->id));
    while (rows.left) {
        struct stored_minute *stored =
            table_insert(&writer->stored, &(uint64_t){cursor_u32(&rows) / 60}, NULL);
        stored->until = cursor_u64(&rows);
        stored->revision = cursor_u16(&rows);
    }
    return clickhouse_check(&writer->server, &rows);
}

static void narrow(struct destination *destination, struct time_range *period)
{
    const struct stored_minute *stored =
        table_find(&writer_of(destination)->stored, &(uint64_t){period->from / MINUTE});
    if (stored && stored->until >= period->to)
        period->from = period->to;
}

static void put_notes(struct buffer *row, const note_list *notes)
{
    buffer_append_varint(row, notes->count);
    ARRAY_FOR_EACH (note, notes) {
        AUTO_FREE char *pair = string_format("%s=%s", note->key, note->text);
        row_put_text(row, pair);
    }
}

static void put_facts(struct buffer *row, const struct profile *profile)
{
    CLEANUP(notes_free) note_list notes = {0};
    ARRAY_FOR_EACH (fact, &profile->notes.facts)
        if (is_fleet_fact(fact->key))
            notes_set(&notes, fact->key, fact->text);
    if (profile_lacks_records(profile))
        notes_set(&notes, NOTE_INCOMPLETE, "yes");
    put_notes(row, &notes);
}

static void put_period(struct buffer *row, const struct recording *recording,
                       struct time_range period)
{
    struct time_range longest = {0};
    ARRAY_FOR_EACH (mark, &recording->annotations) {
        uint64_t start = recording->start_utc + mark->start;
        struct time_range gap = {greater(start, period.from),
                                 lesser(start + mark->span, period.to)};
        if (mark->kind == ANNOTATION_GAP && excess(gap.to, gap.from) > longest.to - longest.from)
            longest = gap;
    }
    row_put_u64(row, period.from);
    row_put_u64(row, period.to);
    row_put_u64(row, longest.from);
    row_put_u64(row, longest.to);
}

static uint64_t count_requests(const struct minute_sums *sums)
{
    uint64_t count = 0;
    for (uint32_t i = 0; i < sums->sets[SET_LATENCIES].count; i++)
        count += ((const struct site_sum *)table_at(&sums->sets[SET_LATENCIES], i))->measures.count;
    for (uint32_t i = 0; i < sums->sets[SET_LISTENERS].count; i++) {
        const struct site_sum *sum = table_at(&sums->sets[SET_LISTENERS], i);
        count = excess(count, sum->key.detail.kind == LISTENER_WITHDRAWN ? sum->measures.count : 0);
    }
    return count;
}

/* The most that a reader's sum can get from this minute: of threads, goroutines, an event or
 * requests. */
static uint64_t weight_of(const struct profile *profile)
{
    const struct minute_sums *sums = profile_minute_sums(profile);
    string_id tasks = catalog_add_string(profile->catalog, COUNTER_TASKS_NAME);
    uint64_t weight = time_sum(profile->time), of_tasks = 0, of_requests = 0;
    for (counter_id id = COUNTER_TIME + 1; id < profile->catalog->counters.count; id++)
        weight = greater(weight, profile->events[id].count);
    for (uint32_t i = 0; i < sums->sets[SET_THIN_STACKS].count; i++) {
        const struct site_sum *sum = table_at(&sums->sets[SET_THIN_STACKS], i);
        of_tasks += sum->key.site.subject == tasks ? sum->measures.value : 0;
    }
    for (uint32_t i = 0; i < sums->sets[SET_LATENCIES].count; i++)
        of_requests +=
            ((const struct site_sum *)table_at(&sums->sets[SET_LATENCIES], i))->measures.value;
    return greater(weight, greater(of_tasks, of_requests));
}

/* Headroom takes each thread's time, so only the host can work it out. 0 is what is not known. */
static void put_figures(struct buffer *row, const struct profile *profile)
{
    struct capacity *capacity = capacity_new(profile);
    struct headroom *headroom = capacity ? headroom_new(profile, capacity) : NULL;
    row_put_u64(row, profile->window);
    row_put_u64(row, profile->time[STATE_RUNNING]);
    row_put_u64(row, profile->time[STATE_RUNNABLE]);
    row_put_u64(row, capacity ? capacity->inputs.items->waited : 0);
    row_put_u64(row, count_requests(profile_minute_sums(profile)));
    row_put_double(row, capacity ? fmax(capacity->total.cores_allowed, 0) : 0);
    row_put_double(row, headroom && isfinite(headroom->factor) ? headroom->factor : 0);
    headroom_free(headroom);
    capacity_free(capacity);
}

#define PUT_COLUMN(row, set, put, value)                                                           \
    do {                                                                                           \
        buffer_append_varint(row, (set)->count);                                                   \
        for (uint32_t i = 0; i < (set)->count; i++) {                                              \
            const struct site_sum *sum = table_at(set, i);                                         \
            put(row, value);                                                                       \
        }                                                                                          \
    } while (0)

static void put_set(struct fleet_writer *writer, const struct table *set)
{
    struct buffer *row = &writer->rows;
    PUT_COLUMN(row, set, row_put_u64, site_writer_id(&writer->sites, sum->key.site));
    PUT_COLUMN(row, set, row_put_u32, sum->key.detail.bits);
    PUT_COLUMN(row, set, row_put_u64, sum->measures.value);
    PUT_COLUMN(row, set, row_put_u32, (uint32_t)lesser(sum->measures.samples, UINT32_MAX));
    PUT_COLUMN(row, set, row_put_u64, sum->measures.count);
    PUT_COLUMN(row, set, row_put_u64, sum->measures.longest);
}

static void put_slowest(struct fleet_writer *writer, const struct minute_sums *sums)
{
    enum {
        START,
        LATENCY,
        SITE,
        SITES,
        DETAILS,
        LENGTHS,
        COLUMN_COUNT
    };
    struct buffer columns[COLUMN_COUNT] = {0};
    ARRAY_FOR_EACH (kept, &sums->slowest) {
        const struct request *request = &kept->request;
        row_put_u64(&columns[START], writer->source->recording->start_utc + request->start);
        row_put_u64(&columns[LATENCY], request->latency);
        row_put_u64(&columns[SITE],
                    site_writer_id(&writer->sites, (struct site){request->thread, kept->listener}));
        for (size_t i = SITES; i < COLUMN_COUNT; i++)
            buffer_append_varint(&columns[i], request->parts.count);
        ARRAY_FOR_EACH (part, &request->parts) {
            union detail detail = detail_of(part->state, part->phase, 0);
            detail.is_exact = !part->is_imputed;
            row_put_u64(&columns[SITES],
                        site_writer_id(&writer->sites, (struct site){part->thread, kept->listener,
                                                                     part->stack, part->waker}));
            row_put_u32(&columns[DETAILS], detail.bits);
            row_put_u64(&columns[LENGTHS], part->length);
        }
    }
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        buffer_append_varint(&writer->rows, sums->slowest.count);
        buffer_append(&writer->rows, columns[i].bytes, columns[i].size);
        buffer_free(&columns[i]);
    }
}

/* Names go first, so that no reader meets a minute without them. */
static struct error *finish(struct destination *destination)
{
    struct fleet_writer *writer = writer_of(destination);
    AUTO_FREE char *columns = fleet_minute_columns();
    TRY(site_writer_send(&writer->sites, &writer->server));
    TRY(clickhouse_insert(&writer->server, "minutes", columns, &writer->rows));
    writer->rows.size = 0;
    return NULL;
}

static struct error *send_minute(struct destination *destination, struct profile *profile,
                                 struct time_range period)
{
    struct fleet_writer *writer = writer_of(destination);
    const struct push_source *source = writer->source;
    const struct minute_sums *sums = profile_minute_sums(profile);
    uint16_t day = (uint16_t)(period.from / DAY);
    if (day != writer->sites.day || writer->rows.size >= LARGEST_INSERT)
        TRY(finish(destination));
    site_writer_turn_to(&writer->sites, profile->catalog, day);
    struct buffer *row = &writer->rows;
    row_put_u32(row, (uint32_t)(period.from / MINUTE * 60));
    row_put_u64(row, source->id);
    const struct stored_minute *stored =
        table_find(&writer->stored, &(uint64_t){period.from / MINUTE});
    row_put_u16(row, (uint16_t)(stored ? stored->revision + 1 : 0));
    row_put_text(row, labels_find(source->labels, LABEL_HOST));
    row_put_text(row, labels_find(source->labels, LABEL_SERVICE));
    put_notes(row, &source->labels->pairs);
    put_facts(row, profile);
    put_period(row, source->recording, period);
    put_figures(row, profile);
    row_put_u32(row, sums->sets[SET_STACKS].count);
    row_put_u32(row, sums->sets[SET_PARTS].count);
    row_put_u64(row, weight_of(profile));
    for (enum sum_set set = 0; set < SET_COUNT; set++)
        put_set(writer, &sums->sets[set]);
    put_slowest(writer, sums);
    return NULL;
}

static void destroy(struct destination *destination)
{
    struct fleet_writer *writer = writer_of(destination);
    clickhouse_close(&writer->server);
    table_free(&writer->stored);
    site_writer_free(&writer->sites);
    buffer_free(&writer->rows);
    free(writer);
}

struct error *fleet_writer_open(const struct address *address, const struct push_source *source,
                                struct destination **destination)
{
    static const struct analysis_ops *const analyses[] = {&load_log_analysis, &wait_log_analysis,
                                                          &request_sums_analysis,
                                                          &minute_sums_analysis, NULL};
    struct fleet_writer *writer = NEW(struct fleet_writer);
    *writer = (struct fleet_writer){{narrow, send_minute, finish, destroy, analyses},
                                    .source = source,
                                    .stored = TABLE_OF(struct stored_minute, minute),
                                    .sites = site_writer_new()};
    *destination = &writer->destination;
    TRY(clickhouse_open(&writer->server, address, PUSH_PATIENCE));
    struct error *error = list_stored(writer);
    if (!error || error->number != CLICKHOUSE_NO_TABLE)
        return error;
    error_free(error);
    return fleet_create_tables(&writer->server) ?: list_stored(writer);
}
