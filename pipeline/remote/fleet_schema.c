#include "fleet_schema.h"

#define MEMBERS                                                                                    \
    "site UInt64, detail UInt32, value UInt64, samples UInt32, count UInt64, longest UInt64"

/* Of a minute's rows, the one that covers most counts, then the latest revision, then any one. */
#define VERSION                                                                                    \
    "bitShiftLeft(toUInt64(intDiv(until_ns % 60000000000 + 59999999999, 1000000) % 60000), 48) + " \
    "bitShiftLeft(toUInt64(revision), 32) + rand()"

const char *sum_set_name(enum sum_set set)
{
    static const char *const names[SET_COUNT] = {"totals",  "stacks",    "thin_stacks",
                                                 "lengths", "latencies", "listeners",
                                                 "parts",   "thin_parts"};
    return names[set];
}

bool is_fleet_fact(const char *key)
{
    static const char *const keys[] = {FACT_SCHED,           FACT_RATIO,     FACT_EVENTS,
                                       FACT_TASKS,           FACT_REQUESTS,  FACT_APPROXIMATE,
                                       FACT_PARTIAL_RUNNING, FACT_FREQUENCY, FACT_NO_CPI};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!strcmp(key, keys[i]))
            return true;
    return false;
}

char *fleet_minute_columns(void)
{
    static const char *const members[] = {"site", "detail", "value", "samples", "count", "longest"};
    struct buffer columns = {0};
    buffer_append_text(
        &columns, "minute, recording, revision, host, service, labels, notes, begin_ns, until_ns, "
                  "gap_begin_ns, gap_until_ns, recorded_ns, running_ns, runnable_ns, waiting_ns, "
                  "requests, cores_allowed, headroom, stack_count, part_count, weight");
    for (enum sum_set set = 0; set < SET_COUNT; set++)
        for (size_t i = 0; i < COUNT_OF(members); i++)
            buffer_printf(&columns, ", `%s.%s`", sum_set_name(set), members[i]);
    buffer_append_text(&columns, ", `slowest.start_ns`, `slowest.latency_ns`, `slowest.site`, "
                                 "`slowest.sites`, `slowest.details`, `slowest.lengths`");
    return buffer_text(&columns);
}

static char *minutes_definition(void)
{
    struct buffer sql = {0};
    buffer_append_text(
        &sql, "minutes (minute DateTime('UTC'), recording UInt64, revision UInt16, host String, "
              "service String, labels Array(String), notes Array(String), begin_ns UInt64, "
              "until_ns UInt64, gap_begin_ns UInt64, gap_until_ns UInt64, recorded_ns UInt64, "
              "running_ns UInt64, runnable_ns UInt64, waiting_ns UInt64, requests UInt64, "
              "cores_allowed Float64, headroom Float64, stack_count UInt32, part_count UInt32, "
              "weight UInt64");
    for (enum sum_set set = 0; set < SET_COUNT; set++)
        buffer_printf(&sql, ", %s Nested(" MEMBERS ")", sum_set_name(set));
    buffer_printf(&sql,
                  ", slowest Nested(start_ns UInt64, latency_ns UInt64, site UInt64, sites "
                  "Array(UInt64), details Array(UInt32), lengths Array(UInt64)), version UInt64 "
                  "DEFAULT %s) ENGINE = ReplacingMergeTree(version) PARTITION BY toDate(minute) "
                  "ORDER BY (minute, recording) SETTINGS index_granularity = 64",
                  VERSION);
    return buffer_text(&sql);
}

struct error *fleet_create_tables(struct clickhouse *server)
{
    AUTO_FREE char *minutes = minutes_definition();
    /* The minutes come last, as pushers take that table to mean that all are there. */
    const char *const tables[] = {
        "frames (day Date, id UInt64, name String, module String, build_id String, file String, "
        "line UInt32, kind UInt8, address UInt64) ENGINE = ReplacingMergeTree PARTITION BY day "
        "ORDER BY id SETTINGS index_granularity = 256",
        "sites (day Date, id UInt64, thread String, title String, subject String, stack "
        "Array(UInt64), waker_kind UInt8, waker String, waker_title String, waker_stack "
        "Array(UInt64)) ENGINE = ReplacingMergeTree PARTITION BY day ORDER BY id SETTINGS "
        "index_granularity = 256",
        minutes};
    const char *database = server->address->path;
    AUTO_FREE char *create = string_format("CREATE DATABASE IF NOT EXISTS `%s`", database);
    /* A user may have a database, and no right to make one. */
    CLEANUP(error_cleanup) struct error *refusal = clickhouse_define(server, create);
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        AUTO_FREE char *sql =
            string_format("CREATE TABLE IF NOT EXISTS `%s`.%s", database, tables[i]);
        CLEANUP(error_cleanup) struct error *error = clickhouse_define(server, sql);
        if (error)
            return TAKE(refusal) ?: TAKE(error);
    }
    return NULL;
}

void fleet_append_labels(struct buffer *sql, const struct labels *labels)
{
    ARRAY_FOR_EACH (label, &labels->pairs) {
        AUTO_FREE char *pair = string_format("%s=%s", label->key, label->text);
        buffer_append_text(sql, " AND has(labels, ");
        sql_append_text(sql, pair);
        buffer_append_text(sql, ")");
    }
}
