#include "request_log.h"

#include "donors.h"
#include "explain.h"
#include "ledger/placeholders.h"
#include "ledger/thread_table.h"
#include "request_sample.h"

/* How many requests of a batch are explained: of one listener, and of all. */
#define MOST_OF_LISTENER 48
#define MOST_OF_BATCH 512

struct listener_log {
    struct requests_row row; /* without its requests */
    struct request_sample sample;
};

/* The requests that ended in one batch. */
struct span {
    uint64_t start;
    ARRAY(struct listener_log) listeners;
};

struct request_log {
    ARRAY(struct span) spans; /* each ends where the next starts, and the last is still open */
    struct histories *histories;
};

void request_log_begin(struct ledger *ledger)
{
    if (ledger->request_log)
        return;
    ledger->request_log = NEW(struct request_log);
    ledger->request_log->histories = histories_new(ledger);
    ARRAY_PUSH(&ledger->request_log->spans, {ledger->batch.start});
}

struct histories *request_log_histories(const struct ledger *ledger)
{
    return ledger->request_log ? ledger->request_log->histories : NULL;
}

static struct listener_log *log_of(struct ledger *ledger, string_id listener, uint64_t time)
{
    request_log_begin(ledger);
    struct request_log *log = ledger->request_log;
    struct span *span = &log->spans.items[log->spans.count - 1];
    while (span > log->spans.items && span->start > time)
        span--;
    ARRAY_FOR_EACH (known, &span->listeners)
        if (known->row.listener == listener)
            return known;
    ARRAY_PUSH(&span->listeners, {.row.listener = listener});
    return &span->listeners.items[span->listeners.count - 1];
}

/* By now the thread may have another name, or have ended and left its number to another. */
static thread_id thread_at(const struct ledger *ledger, uint32_t tid, uint64_t time)
{
    const struct history *history = history_find(ledger->request_log->histories, tid, time);
    if (history)
        return history_thread(history, time);
    const struct ledger_task *task = thread_table_find(ledger, tid);
    return task && task->first_seen <= time ? task->thread : NO_THREAD;
}

/* A reader that ended long before the reply is forgotten. */
static thread_id reader_of(const struct ledger *ledger, const struct request_timing *timing)
{
    thread_id reader = thread_at(ledger, timing->reader_tid, timing->read);
    if (reader == NO_THREAD)
        reader = thread_at(ledger, timing->sender_tid, timing->ended);
    return reader != NO_THREAD ? reader : placeholder(ledger->catalog, PLACEHOLDER_UNKNOWN);
}

static void count_request(struct requests_row *row, const struct request_timing *timing,
                          thread_id thread)
{
    uint64_t weight = timing->weight, latency = timing->ended - timing->arrived;
    latency_histogram_add(&row->latencies, latency, weight);
    row->measured++;
    unsigned index = crowding_index_of(timing->in_flight);
    ARRAY_EXTEND(&row->crowding, index + 1);
    row->crowding.items[index].count += weight;
    row->crowding.items[index].in_flight += weight * timing->in_flight;
    row->crowding.items[index].time += weight * latency;
    struct request_reader *reader = requests_row_reader(row, thread);
    reader->count += weight;
    reader->overlapped += timing->at_read.follows_read ? weight : 0;
    reader->queued += weight * (timing->read - timing->arrived);
    reader->held += weight * (timing->ended - timing->read);
}

void request_log_add(struct ledger *ledger, string_id listener, const struct request_timing *timing)
{
    if (timing->arrived < ledger->options.origin)
        return;
    struct listener_log *log = log_of(ledger, listener, timing->ended);
    count_request(&log->row, timing, reader_of(ledger, timing));
    request_sample_add(&log->sample, timing);
    history_add_request(ledger->request_log->histories, timing);
}

void request_log_add_untimed(struct ledger *ledger, string_id listener,
                             const struct untimed_traffic *traffic)
{
    struct requests_row *row = &log_of(ledger, listener, traffic->time)->row;
    row->untimed_connections += traffic->is_first;
    if (traffic->withdrawn)
        latency_histogram_add(&row->withdrawn, traffic->withdrawn, 1);
}

static void span_free(struct span *span)
{
    ARRAY_FOR_EACH (listener, &span->listeners) {
        requests_row_free(&listener->row);
        request_sample_free(&listener->sample);
    }
    ARRAY_FREE(&span->listeners);
}

static void add_explained(const struct ledger *ledger, struct requests_row *row,
                          const struct sampled_request *sampled)
{
    const struct request_timing *timing = &sampled->timing;
    struct request request = {timing->arrived - ledger->options.origin,
                              timing->ended - timing->arrived, reader_of(ledger, timing),
                              sampled->count, sampled->time};
    explain_latency(ledger->request_log->histories, timing, &request);
    ARRAY_PUSH(&row->requests, request);
}

static void write_span(struct ledger *ledger, struct span *span, uint64_t end)
{
    if (span->listeners.count)
        donors_collect(ledger->request_log->histories, span->start, end);
    ARRAY_FOR_EACH (listener, &span->listeners) {
        size_t share = greater(MOST_OF_BATCH / span->listeners.count, 2);
        request_sample_finish(&listener->sample, lesser(share, MOST_OF_LISTENER));
        ARRAY_FOR_EACH (sampled, &listener->sample.slowest)
            add_explained(ledger, &listener->row, sampled);
        listener->row.start = span->start - ledger->options.origin;
        listener->row.span = end - span->start;
        sink_add_requests(ledger->batch.sink, &listener->row);
    }
}

void request_log_flush(struct ledger *ledger, uint64_t until, bool is_last)
{
    struct request_log *log = ledger->request_log;
    if (!log)
        return;
    histories_sort(log->histories);
    ARRAY_PUSH(&log->spans, {until});
    struct span *spans = log->spans.items;
    while (log->spans.count > 1 &&
           (is_last || spans[1].start + REQUESTS_DELAY - BATCH_LENGTH <= until)) {
        write_span(ledger, spans, spans[1].start);
        span_free(spans);
        memmove(spans, spans + 1, --log->spans.count * sizeof(*spans));
    }
    histories_thin(log->histories, spans->start);
}

void request_log_remap_ids(struct request_log *log, struct catalog_copy *copy)
{
    if (!log)
        return;
    histories_remap_ids(log->histories, copy);
    ARRAY_FOR_EACH (span, &log->spans)
        ARRAY_FOR_EACH (listener, &span->listeners)
            requests_row_copy_ids(&listener->row, copy);
}

void request_log_free(struct request_log *log)
{
    if (!log)
        return;
    ARRAY_FOR_EACH (span, &log->spans)
        span_free(span);
    ARRAY_FREE(&log->spans);
    histories_free(log->histories);
    free(log);
}
