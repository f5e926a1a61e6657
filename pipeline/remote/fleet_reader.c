#include "fleet_reader.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/timeline/grid.h"
#include "fleet_hosts.h"
#include "fleet_requests.h"

/* With more sums than this in the selected minutes, their thin samples are added up. */
#define MOST_FINE_SUMS 10000000
#define MOST_STEPS 120
#define LAST_MOMENT ((uint64_t)UINT32_MAX * SECOND)

struct fleet {
    const struct fleet_request *request;
    struct recording *recording;
    struct fleet_scope scope;
    /* For a report over days, whose one step has totals and latencies by the hour. Else all zeroes.
     */
    struct fleet_scope hours;
    uint64_t stack_count, part_count;
    struct site_reader sites;
    fleet_sums sums[SET_COUNT]; /* thin ones stand in the place of the others */
    size_t emitted[SET_COUNT];
    stored_requests slowest;
};

static void fleet_free(struct fleet *fleet)
{
    free(fleet->scope.condition);
    site_reader_free(&fleet->sites);
    for (enum sum_set set = 0; set < SET_COUNT; set++)
        ARRAY_FREE(&fleet->sums[set]);
    stored_requests_free(&fleet->slowest);
}

static struct error *explain_no_minutes(struct clickhouse *server, const struct labels *labels)
{
    if (!labels->pairs.count)
        return error_new(ERROR_NO_DATA,
                         "no data: nothing has been pushed to the database %s of %s; check its "
                         "name, or fill it with 'latmap push' or 'latmap record --push'",
                         server->address->path, server->address->name);
    struct cursor rows;
    TRY(clickhouse_select(server, NULL, &rows,
                          "SELECT label FROM minutes ARRAY JOIN labels AS label GROUP BY label "
                          "ORDER BY count() DESC, label LIMIT 8"));
    CLEANUP(buffer_free) struct buffer known = {0};
    while (rows.left) {
        AUTO_FREE char *label = row_text(&rows);
        buffer_printf(&known, "%s%s", known.size ? ", " : "; the commonest there are ", label);
    }
    return error_new(ERROR_NO_DATA, "no data: no recording in %s has all of these labels%s",
                     server->address->name, buffer_text(&known));
}

struct error *fleet_extent(struct clickhouse *server, const struct labels *labels,
                           struct time_range *utc)
{
    CLEANUP(buffer_free) struct buffer condition = {0};
    fleet_append_labels(&condition, labels);
    struct cursor rows;
    CLEANUP(error_cleanup)
    struct error *error =
        clickhouse_select(server, NULL, &rows,
                          "SELECT min(begin_ns), max(until_ns) FROM minutes WHERE until_ns > 0%s",
                          buffer_text(&condition));
    if (error)
        return error->number == CLICKHOUSE_NO_TABLE
                   ? explain_no_minutes(server, &(struct labels){0})
                   : TAKE(error);
    utc->from = cursor_u64(&rows);
    utc->to = lesser(cursor_u64(&rows), LAST_MOMENT);
    TRY(clickhouse_check(server, &rows));
    return utc->from < utc->to ? NULL : explain_no_minutes(server, labels);
}

/* A replaced row stays until the server merges its parts, and FINAL would read on one thread. */
static char *condition_for(const struct labels *labels, struct time_range utc)
{
    CLEANUP(buffer_free) struct buffer chosen = {0};
    AUTO_FREE char *minutes =
        string_format("minute BETWEEN toDateTime(%" PRIu64 ") AND toDateTime(%" PRIu64 ")",
                      utc.from / MINUTE * 60, (utc.to - 1) / MINUTE * 60);
    fleet_append_labels(&chosen, labels);
    return string_format(
        "%s AND until_ns > %" PRIu64 " AND begin_ns < %" PRIu64
        "%s AND intHash64(recording + toUInt32(minute)) + version IN (SELECT intHash64(recording + "
        "toUInt32(minute)) + max(version) FROM minutes WHERE %s GROUP BY minute, recording)",
        minutes, utc.from, utc.to, buffer_text(&chosen), minutes);
}

static void add_gap(struct recording *recording, uint64_t from, uint64_t to)
{
    if (from < to)
        ARRAY_PUSH(&recording->annotations,
                   {from - recording->start_utc, to - from, ANNOTATION_GAP});
}

/* Finds what the minutes cover, and the gaps in which no host recorded. */
static struct error *survey(struct fleet *fleet, struct time_range extent)
{
    struct fleet_scope *scope = &fleet->scope;
    struct cursor rows;
    TRY(clickhouse_select(
        scope->server, NULL, &rows,
        "SELECT min(begin_ns), max(until_ns), max(gap_begin_ns), "
        "min(gap_until_ns), sum(stack_count), sum(part_count), sum(toFloat64(weight)) FROM minutes "
        "PREWHERE %s GROUP BY minute ORDER BY minute",
        scope->condition));
    double weight = 0;
    while (rows.left) {
        uint64_t begin = greater(cursor_u64(&rows), greater(extent.from, scope->utc.to));
        uint64_t until = lesser(cursor_u64(&rows), LAST_MOMENT);
        uint64_t gap_begin = greater(cursor_u64(&rows), begin),
                 gap_until = lesser(cursor_u64(&rows), until);
        fleet->stack_count += cursor_u64(&rows);
        fleet->part_count += cursor_u64(&rows);
        weight += row_double(&rows);
        if (until <= begin)
            continue;
        add_gap(fleet->recording, scope->utc.to ?: begin, begin);
        add_gap(fleet->recording, gap_begin, gap_until);
        scope->utc = (struct time_range){scope->utc.to ? scope->utc.from : begin, until};
    }
    TRY(clickhouse_check(scope->server, &rows));
    /* The server's sums would wrap around without a word. */
    return weight < (double)LARGEST_SUM
               ? NULL
               : error_new(ERROR_FAILED,
                           "these minutes add up to %.1f times the limit of 2^62, which is 146 "
                           "years of threads' time; choose a shorter range with --from, or fewer "
                           "hosts with --label",
                           weight / (double)LARGEST_SUM);
}

struct clock_text {
    char text[32];
};

static struct clock_text clock_text(uint64_t utc)
{
    struct clock_text clock = {""};
    struct tm calendar;
    if (localtime_r(&(time_t){(time_t)(utc / SECOND)}, &calendar))
        strftime(clock.text, sizeof(clock.text), "%F %T %Z", &calendar);
    return clock;
}

static struct error *choose_minutes(struct fleet *fleet)
{
    const struct fleet_request *request = fleet->request;
    struct fleet_scope *scope = &fleet->scope;
    struct recording *recording = fleet->recording;
    struct time_range extent = {0}, range;
    TRY(fleet_extent(scope->server, request->labels, &extent));
    recording->start_utc = extent.from;
    TRY(time_range_resolve(request->from, request->to, recording, &range));
    uint64_t length = extent.to - extent.from;
    struct time_range asked = {extent.from + lesser(range.from, length),
                               extent.from + lesser(range.to, length)};
    if (asked.from < asked.to) {
        scope->condition = condition_for(request->labels, asked);
        TRY(survey(fleet, extent));
    }
    if (!scope->utc.to)
        return error_new(
            ERROR_NO_DATA,
            "no data: --from and --to select nothing in %s, which has minutes from %s to %s",
            scope->server->address->name, clock_text(extent.from).text, clock_text(extent.to).text);
    if (scope->utc.from < asked.from || scope->utc.to > asked.to)
        recording_warn(recording, "minutes",
                       "the store has whole minutes, so this is from %s to %s",
                       clock_text(scope->utc.from).text, clock_text(scope->utc.to).text);
    /* So that minutes which end meanwhile stay out. */
    free(scope->condition);
    scope->condition = condition_for(request->labels, scope->utc);
    return NULL;
}

static void choose_steps(struct fleet *fleet)
{
    struct fleet_scope *scope = &fleet->scope;
    scope->origin = scope->utc.from / MINUTE * MINUTE;
    scope->step = MINUTE;
    if (!fleet->request->needs_time_axis)
        scope->step *= scope_step_count(scope);
    while (scope_step_count(scope) > MOST_STEPS)
        scope->step = grid_wider(scope->step);
    /* A page cuts time from the recording's start, and must cut it where the steps end. */
    if (fleet->request->needs_time_axis) {
        uint64_t earlier = fleet->recording->start_utc % scope->step;
        fleet->recording->start_utc -= earlier;
        ARRAY_FOR_EACH (gap, &fleet->recording->annotations)
            gap->start += earlier;
        scope->origin -= scope->origin % scope->step;
    }
    if (fleet->request->is_for_report && scope_step_count(scope) == 1 && scope->step >= DAY)
        fleet->hours = (struct fleet_scope){scope->server, scope->condition, scope->utc,
                                            scope->origin / HOUR * HOUR, HOUR};
}

static struct error *fetch(struct fleet *fleet, enum sum_set set, bool is_thin)
{
    bool is_hourly = fleet->hours.step && (set == SET_TOTALS || set == SET_LATENCIES);
    return fleet_sums_fetch(is_hourly ? &fleet->hours : &fleet->scope, is_thin ? set + 1 : set,
                            fleet->request->needs_lengths, &fleet->sites, &fleet->sums[set]);
}

/* Totals come first: a host that pushes meanwhile then adds only stacks, among which they are
 * shared. */
static struct error *fetch_sums(struct fleet *fleet)
{
    bool has_many_stacks = fleet->stack_count > MOST_FINE_SUMS;
    TRY(fetch(fleet, SET_TOTALS, false));
    TRY(fetch(fleet, SET_STACKS, has_many_stacks));
    if (fleet->request->needs_lengths)
        TRY(fetch(fleet, SET_LENGTHS, false));
    TRY(fetch(fleet, SET_LISTENERS, false));
    if (fleet->sums[SET_LISTENERS].count) {
        TRY(fetch(fleet, SET_LATENCIES, false));
        TRY(fetch(fleet, SET_PARTS, fleet->part_count > MOST_FINE_SUMS));
        TRY(fleet_slowest_fetch(&fleet->scope, &fleet->sites, &fleet->slowest));
    }
    if (has_many_stacks)
        recording_warn(fleet->recording, "thin",
                       "so many minutes are summed from a sample of each one's stacks; each "
                       "thread's time in each state is exact");
    return site_reader_fetch(&fleet->sites, fleet->scope.server, fleet->scope.utc);
}

static struct sum_span next_sums(struct fleet *fleet, enum sum_set set, uint32_t step)
{
    const fleet_sums *sums = &fleet->sums[set];
    size_t first = fleet->emitted[set], *next = &fleet->emitted[set];
    if (!sums->items)
        return (struct sum_span){0};
    while (*next < sums->count && sums->items[*next].step == step)
        ++*next;
    return (struct sum_span){sums->items + first, *next - first};
}

static counter_id counter_named(struct catalog *catalog, string_id name)
{
    const char *text = catalog_string(catalog, name);
    if (!name || !strcmp(text, COUNTER_TASKS_NAME))
        return name ? COUNTER_TASKS : COUNTER_TIME;
    counter_id known = catalog_find_counter(catalog, text);
    return known
               ?: catalog->counters.count < MAX_COUNTERS ? catalog_add_counter(catalog, text)
                                                         : COUNTER_ID_COUNT;
}

/* The longest wait keeps a row of its own, and so its length. */
static void emit_stack(struct fleet *fleet, const struct fleet_sum *sum, struct sample_row row,
                       struct sink *sink)
{
    struct site site = site_reader_find(&fleet->sites, sum->site);
    struct measures measures = sum->measures;
    row = (struct sample_row){row.start,
                              row.span,
                              site.thread,
                              sum->detail.state,
                              site.stack,
                              site.waker,
                              counter_named(fleet->sites.catalog, site.subject),
                              SAMPLE_MERGED | (sum->detail.is_exact ? SAMPLE_EXACT : 0),
                              measures.longest,
                              measures.value,
                              measures.samples};
    if (row.counter == COUNTER_ID_COUNT)
        return;
    row.value /= row.counter == COUNTER_TASKS ? MICROSECOND : 1;
    double waits = (double)measures.count / WAIT_UNIT;
    if (row.counter == COUNTER_TIME && row.length && row.value > row.length && waits > 1) {
        struct sample_row longest = row;
        longest.value = row.length;
        longest.samples = row.samples > 1;
        sink->sample(sink, &longest);
        row.value -= longest.value;
        row.samples -= longest.samples;
        row.length = (uint64_t)fmax(1, fmin((double)row.value / (waits - 1), (double)row.length));
    }
    sink->sample(sink, &row);
}

static void emit_lengths(struct fleet *fleet, const struct fleet_sum *sum, struct histogram_row row,
                         struct sink *sink)
{
    row.thread = site_reader_find(&fleet->sites, sum->site).thread;
    row.kind = sum->detail.kind;
    uint64_t rest = lesser(sum->measures.count, (uint64_t)UINT32_MAX * MOST_AT_ONCE);
    for (uint32_t *count = &row.counts[sum->detail.band]; rest; rest -= *count) {
        *count = (uint32_t)lesser(rest, UINT32_MAX);
        sink->histogram(sink, &row);
    }
}

/* Its part of the range, in the recording's clock. */
static struct request_step step_of(const struct fleet *fleet, const struct fleet_scope *scope,
                                   uint32_t number)
{
    uint64_t from = greater(scope->origin + number * scope->step, scope->utc.from);
    uint64_t to = lesser(scope->origin + (number + 1) * scope->step, scope->utc.to);
    uint64_t clock = fleet->recording->start_utc;
    return (struct request_step){number, from - clock, to - from, clock};
}

/* A thread stands for many, so its time in a step can be longer than the step. */
static void emit_totals(struct fleet *fleet, const struct request_step *step, struct sink *sink)
{
    struct sum_span sums = next_sums(fleet, SET_TOTALS, step->number);
    for (size_t i = 0; i < sums.count; i++) {
        struct totals_row row = {step->start, step->span,
                                 site_reader_find(&fleet->sites, sums.items[i].site).thread};
        row.time[sums.items[i].detail.state] = sums.items[i].measures.value;
        sink->totals(sink, &row);
    }
}

static void emit_hours(struct fleet *fleet, struct sink *sink)
{
    for (uint32_t number = 0; number < scope_step_count(&fleet->hours); number++) {
        struct request_step hour = step_of(fleet, &fleet->hours, number);
        emit_totals(fleet, &hour, sink);
        hour.latencies = next_sums(fleet, SET_LATENCIES, number);
        fleet_requests_emit(&hour, &fleet->sites, sink);
    }
}

static struct error *emit_step(struct fleet *fleet, uint32_t number, struct sink *sink)
{
    struct recording *recording = fleet->recording;
    struct request_step step = step_of(fleet, &fleet->scope, number);
    recording->end = step.start + step.span;
    ARRAY_PUSH(&recording->coarse, {step.start, recording->end, .is_rollup = true});
    if (fleet->hours.step)
        emit_hours(fleet, sink);
    emit_totals(fleet, &step, sink);
    struct sum_span sums = next_sums(fleet, SET_STACKS, number);
    for (size_t i = 0; i < sums.count; i++)
        emit_stack(fleet, &sums.items[i], (struct sample_row){step.start, step.span}, sink);
    sums = next_sums(fleet, SET_LENGTHS, number);
    for (size_t i = 0; i < sums.count; i++)
        emit_lengths(fleet, &sums.items[i], (struct histogram_row){step.start, step.span}, sink);
    step.latencies = next_sums(fleet, SET_LATENCIES, number);
    step.listeners = next_sums(fleet, SET_LISTENERS, number);
    step.parts = next_sums(fleet, SET_PARTS, number);
    step.slowest = fleet->slowest;
    fleet_requests_emit(&step, &fleet->sites, sink);
    return sink->flush(sink, recording->end);
}

struct error *fleet_read(struct clickhouse *server, const struct fleet_request *request,
                         struct catalog *catalog, struct recording *recording, struct sink *sink)
{
    CLEANUP(fleet_free)
    struct fleet fleet = {
        request, recording, {server}, .sites = site_reader_new(catalog, request->input)};
    TRY(choose_minutes(&fleet));
    choose_steps(&fleet);
    TRY(fleet_fetch_facts(&fleet.scope, recording));
    TRY(fetch_sums(&fleet));
    if (request->is_for_report)
        TRY(fleet_fetch_hosts(&fleet.scope, recording));
    recording->begin = recording->end = fleet.scope.utc.from - recording->start_utc;
    for (uint32_t step = 0; step < scope_step_count(&fleet.scope); step++)
        TRY(emit_step(&fleet, step, sink));
    if (fleet.sites.lacks_names)
        recording_warn(recording, "damage",
                       "%s lacks the names of some stacks, which stand as [lost]; keep sites and "
                       "frames for as long as minutes",
                       server->address->name);
    return NULL;
}
