#include "fleet_sums.h"

#include <inttypes.h>

#include "analysis/requests/request_sums.h"

/* Of stacks, and of requests' parts. Where there are more, the light ones are a sample. */
#define MOST_SUMS 150000

static char *step_of_minute(const struct fleet_scope *scope)
{
    return scope_step_count(scope) == 1
               ? string_copy("toUInt32(0)")
               : string_format("toUInt32(intDiv(toUInt32(minute) - %" PRIu64 ", %" PRIu64 "))",
                               scope->origin / SECOND, scope->step / SECOND);
}

static bool is_of_stacks(enum sum_set set)
{
    return set == SET_STACKS || set == SET_THIN_STACKS;
}

static bool is_of_parts(enum sum_set set)
{
    return set == SET_PARTS || set == SET_THIN_PARTS;
}

/*
 * Priority sampling: a sum's priority is its value over a random share. Those with the highest are
 * kept, and count for at least the priority of the first that is not. That has no bias.
 */
static struct error *select_sums(const struct fleet_scope *scope, enum sum_set set,
                                 bool has_lengths, struct cursor *rows)
{
    bool is_brief = is_of_stacks(set) && !has_lengths;
    bool has_samples = set != SET_TOTALS && set != SET_LENGTHS && set != SET_LATENCIES;
    bool has_count = set != SET_TOTALS && !is_brief;
    bool has_longest = has_count && set != SET_LENGTHS && !is_of_parts(set);
    AUTO_FREE char *step = step_of_minute(scope);
    CLEANUP(buffer_free) struct buffer limit = {0};
    if (is_of_stacks(set) || is_of_parts(set))
        buffer_printf(&limit, " ORDER BY priority DESC LIMIT %d", MOST_SUMS + 1);
    const char *name = sum_set_name(set);
    AUTO_FREE char *select = string_format(
        "SELECT %s AS step, toUInt32(bitAnd(s.detail, %" PRIu32
        ")) AS bits, s.site AS id, sum(s.value) AS total, %s, %s, %s, "
        "if(bitAnd(bits, %" PRIu32 ") = %" PRIu32
        ", 1e300, total / ((intHash32(id + bits + step * 7919) + 1) / 4294967296)) AS priority",
        step, is_brief ? ~detail_of(0, 0, UINT16_MAX).bits : UINT32_MAX,
        has_samples ? "sum(s.samples)" : "toUInt64(0) AS no_samples",
        has_count ? "sum(s.count)" : "toUInt64(0) AS no_count",
        has_longest ? "max(s.longest)" : "toUInt64(0) AS no_longest", detail_of(0, 7, 0).bits,
        detail_of(0, KIND_EXPLAINED, 0).bits);
    return clickhouse_select(scope->server, NULL, rows,
                             "%s FROM minutes ARRAY JOIN %s AS s PREWHERE %s GROUP BY %sbits, id%s",
                             select, name, scope->condition,
                             scope_step_count(scope) == 1 ? "" : "step, ", buffer_text(&limit));
}

static bool is_valid(const struct fleet_scope *scope, enum sum_set set, const struct fleet_sum *sum)
{
    unsigned bands = is_of_stacks(set)    ? BAND_COUNT + 1
                     : set == SET_LENGTHS ? BAND_COUNT
                                          : LATENCY_BAND_COUNT;
    const struct measures *measures = &sum->measures;
    return sum->step < scope_step_count(scope) && sum->detail.state < STATE_COUNT &&
           sum->detail.band < bands &&
           sum->detail.kind <= (set == SET_LENGTHS ? EPISODE_KIND_COUNT - 1 : KIND_EXPLAINED) &&
           (measures->value | measures->samples | measures->count | measures->longest) <
               LARGEST_SUM;
}

static void raise_light_sums(fleet_sums *sums, double threshold)
{
    uint64_t least = threshold > 0 && threshold < (double)LARGEST_SUM ? (uint64_t)threshold : 0;
    ARRAY_FOR_EACH (sum, sums) {
        if (sum->measures.value >= least || sum->detail.kind == KIND_EXPLAINED)
            continue;
        sum->measures.count = scale(sum->measures.count, least, sum->measures.value);
        sum->measures.value = least;
        sum->measures.samples = 1;
        sum->detail.is_exact = false;
    }
}

static int compare_sums(const void *left, const void *right)
{
    const struct fleet_sum *a = left, *b = right;
    return COMPARE(a->step, b->step) ?: COMPARE(a->site, b->site) ?: COMPARE(a->detail.bits, b->detail.bits);
}

struct error *fleet_sums_fetch(const struct fleet_scope *scope, enum sum_set set, bool has_lengths,
                               struct site_reader *sites, fleet_sums *sums)
{
    struct cursor rows;
    TRY(select_sums(scope, set, has_lengths, &rows));
    while (rows.left) {
        struct fleet_sum sum = {cursor_u32(&rows)};
        sum.detail.bits = cursor_u32(&rows);
        sum.site = cursor_u64(&rows);
        sum.measures.value = cursor_u64(&rows);
        sum.measures.samples = cursor_u64(&rows);
        sum.measures.count = cursor_u64(&rows);
        sum.measures.longest = cursor_u64(&rows);
        double priority = row_double(&rows);
        if (!is_valid(scope, set, &sum)) {
            cursor_fail(&rows);
        } else if (sums->count == MOST_SUMS && (is_of_stacks(set) || is_of_parts(set))) {
            raise_light_sums(sums, priority);
        } else {
            ARRAY_PUSH(sums, sum);
            site_reader_want(sites, sum.site);
        }
    }
    ARRAY_SORT(sums, compare_sums);
    return clickhouse_check(scope->server, &rows);
}

static void take_parts(struct cursor *row, struct site_reader *sites,
                       struct stored_request *request)
{
    struct cursor ids = row_array(row, sizeof(uint64_t));
    struct cursor details = row_array(row, sizeof(uint32_t));
    struct cursor lengths = row_array(row, sizeof(uint64_t));
    uint64_t rest = request->latency;
    while (ids.left) {
        struct stored_part part = {
            cursor_u64(&ids), cursor_u64(&lengths), {.bits = cursor_u32(&details)}};
        if (part.detail.state >= STATE_COUNT || part.detail.kind >= PHASE_COUNT ||
            part.length > rest)
            break;
        rest -= part.length;
        site_reader_want(sites, part.site);
        ARRAY_PUSH(&request->parts, part);
    }
    if (ids.left || request->latency >= LARGEST_SUM)
        cursor_fail(row);
}

struct error *fleet_slowest_fetch(const struct fleet_scope *scope, struct site_reader *sites,
                                  stored_requests *slowest)
{
    AUTO_FREE char *step = step_of_minute(scope);
    struct cursor rows;
    /* So that only these minutes' parts are read. A minute's first request is its slowest. */
    TRY(clickhouse_select(scope->server, NULL, &rows,
                          "SELECT arrayElement(slowest.latency_ns, 1) AS first FROM minutes "
                          "PREWHERE %s ORDER BY first DESC LIMIT %d, 1",
                          scope->condition, SLOWEST_REQUESTS - 1));
    uint64_t least = cursor_u64(&rows);
    TRY(clickhouse_select(
        scope->server, NULL, &rows,
        "SELECT %s, s.start_ns, s.latency_ns, s.site, s.sites, s.details, s.lengths FROM minutes "
        "ARRAY JOIN slowest AS s PREWHERE %s AND arrayElement(slowest.latency_ns, 1) >= %" PRIu64
        " ORDER BY s.latency_ns DESC, s.start_ns LIMIT %d",
        step, scope->condition, least, SLOWEST_REQUESTS));
    while (rows.left) {
        struct stored_request request = {cursor_u32(&rows)};
        request.start_utc = cursor_u64(&rows);
        request.latency = cursor_u64(&rows);
        request.site = cursor_u64(&rows);
        site_reader_want(sites, request.site);
        take_parts(&rows, sites, &request);
        ARRAY_PUSH(slowest, request);
    }
    return clickhouse_check(scope->server, &rows);
}

void stored_requests_free(stored_requests *requests)
{
    ARRAY_FOR_EACH (request, requests)
        ARRAY_FREE(&request->parts);
    ARRAY_FREE(requests);
}
