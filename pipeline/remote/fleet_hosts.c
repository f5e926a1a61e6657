#include "fleet_hosts.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

#define NAMED_SERVICES 3
#define MOST_NOTES 100

/* The commonest come first, but one host that timed requests is enough to have some. */
static void take_note(struct recording *recording, char *note, uint64_t minutes)
{
    char *text = note;
    const char *key = strsep(&text, "=");
    if (!strcmp(key, NOTE_INCOMPLETE))
        recording_warn(recording, "missed",
                       "in %" PRIu64 " of the hosts' minutes, records were lost or cut off; the "
                       "report of that host's workdir says why",
                       minutes);
    if (!text || !is_fleet_fact(key))
        return;
    const char *known = recording_fact(recording, key);
    if (known && !strcmp(key, FACT_SCHED))
        recording_set_fact(recording, key, "%s, %s", known, text);
    else if (!known || !strcmp(text, REQUESTS_TIMED))
        recording_set_fact(recording, key, "%s", text);
}

struct error *fleet_fetch_facts(const struct fleet_scope *scope, struct recording *recording)
{
    struct cursor rows;
    TRY(clickhouse_select(
        scope->server, NULL, &rows,
        "SELECT uniqExact(host), any(host), uniqExact(service), "
        "arraySlice(arraySort(groupUniqArray(service)), 1, %d) FROM minutes PREWHERE %s",
        NAMED_SERVICES, scope->condition));
    uint64_t hosts = cursor_u64(&rows);
    AUTO_FREE char *host = row_text(&rows);
    uint64_t services = cursor_u64(&rows), named = cursor_varint(&rows);
    CLEANUP(buffer_free) struct buffer target = {0};
    for (uint64_t i = 0; i < named && rows.left; i++) {
        AUTO_FREE char *service = row_text(&rows);
        buffer_printf(&target, "%s%s", i ? ", " : "", service);
    }
    TRY(clickhouse_check(scope->server, &rows));
    if (services > named)
        buffer_printf(&target, " and %" PRIu64 " more", services - named);
    recording_set_fact(recording, FACT_TARGET, "%s", buffer_text(&target));
    recording_set_fact(recording, FACT_HOSTS, "%" PRIu64, hosts);
    if (hosts == 1)
        recording_set_fact(recording, FACT_HOST, "%s", host);

    TRY(clickhouse_select(
        scope->server, NULL, &rows,
        "SELECT note, count() FROM minutes ARRAY JOIN notes AS note PREWHERE %s GROUP BY "
        "note ORDER BY count() DESC, note LIMIT %d",
        scope->condition, MOST_NOTES));
    while (rows.left) {
        AUTO_FREE char *note = row_text(&rows);
        take_note(recording, note, cursor_u64(&rows));
    }
    return clickhouse_check(scope->server, &rows);
}

static double take_if_known(struct cursor *row)
{
    double value = row_double(row);
    return value > 0 && isfinite(value) ? value : NAN;
}

struct error *fleet_fetch_hosts(const struct fleet_scope *scope, struct recording *recording)
{
    struct cursor rows;
    /* A recorder's first or last seconds say little of a peak, unless they are all there is. */
    TRY(clickhouse_select(
        scope->server, NULL, &rows,
        "SELECT host, service, sum(recorded_ns), sum(running_ns), sum(runnable_ns), "
        "sum(waiting_ns), sum(requests), "
        "toUInt64(quantileExactWeightedArray(0.99)(latencies.detail, latencies.count)), "
        "avgIf(cores_allowed, cores_allowed > 0), "
        "argMax(running_ns / recorded_ns, (recorded_ns >= 30000000000, if(recorded_ns >= "
        "30000000000, running_ns / recorded_ns, toFloat64(recorded_ns)))), "
        "argMaxIf(headroom, (recorded_ns >= 30000000000, if(recorded_ns >= 30000000000, -headroom, "
        "toFloat64(recorded_ns))), headroom > 0) "
        "FROM minutes PREWHERE %s WHERE recorded_ns > 0 GROUP BY host, service ORDER BY service, "
        "host",
        scope->condition));
    while (rows.left) {
        struct host_figures host = {row_text(&rows)};
        host.service = row_text(&rows);
        host.recorded = greater(cursor_u64(&rows), 1);
        host.running = cursor_u64(&rows);
        host.runnable = cursor_u64(&rows);
        host.waiting = cursor_u64(&rows);
        host.requests = cursor_u64(&rows);
        union detail band = {.bits = (uint32_t)cursor_u64(&rows)};
        host.p99 = host.requests
                       ? latency_band_middle((unsigned)lesser(band.band, LATENCY_BAND_COUNT - 1))
                       : 0;
        host.cores_allowed = take_if_known(&rows);
        host.cores_peak = take_if_known(&rows);
        host.least_headroom = take_if_known(&rows);
        ARRAY_PUSH(&recording->hosts, host);
    }
    return clickhouse_check(scope->server, &rows);
}
