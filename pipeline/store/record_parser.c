#include "record_parser.h"

/* Ids count up by one, so only damage leaves a gap, and no gap may cost memory. */
struct later_id {
    struct later_key {
        uint64_t kind, id;
    } key;
    uint32_t in_catalog;
};

static uint32_t refuse(struct record_parser *parser, struct cursor *record, const char *what,
                       unsigned limit, const char *unit)
{
    if (!parser->refusal && !record->failed)
        parser->refusal =
            error_new(ERROR_FAILED, "%s more than the limit of %u %s", what, limit, unit);
    cursor_fail(record);
    return 0;
}

/* Zeroes at the end of a record are left out, which also lets later versions add fields. */
static uint64_t field(struct cursor *record)
{
    return record->left ? cursor_varint(record) : 0;
}

static uint64_t field_below(struct cursor *record, uint64_t limit)
{
    uint64_t value = field(record);
    if (value < limit)
        return value;
    cursor_fail(record);
    return 0;
}

static uint32_t field32(struct cursor *record)
{
    return (uint32_t)field_below(record, UINT64_C(1) << 32);
}

static counter_id add_counter(struct record_parser *parser, struct cursor *record, const char *name)
{
    struct catalog *catalog = parser->catalog;
    if (catalog->counters.count < MAX_COUNTERS || !strcmp(name, COUNTER_TASKS_NAME) ||
        table_find(&catalog->counters, &(string_id){catalog_add_string(catalog, name)}))
        return catalog_add_counter(catalog, name);
    return refuse(parser, record, "there are", MAX_COUNTERS - 1, "events");
}

static uint32_t lost_name(struct record_parser *parser, struct cursor *record, enum name_kind kind)
{
    struct catalog *catalog = parser->catalog;
    frame_id frame = catalog_stack(catalog, STACK_LOST)->frame;
    string_id text = catalog_frame(catalog, frame)->name;
    struct task_key nobody = {.input = parser->input};
    switch (kind) {
    case NAME_STRING:
        return text;
    case NAME_FRAME:
        return frame;
    case NAME_STACK:
        return STACK_LOST;
    case NAME_PROCESS:
    case NAME_THREAD: {
        process_id process = catalog_add_process(catalog, &(struct process){nobody, 0, text});
        return kind == NAME_PROCESS
                   ? process
                   : catalog_add_thread(catalog, &(struct thread){nobody, process, text});
    }
    case NAME_COUNTER:
        return add_counter(parser, record, catalog_string(catalog, text));
    default:
        return NO_WAKER;
    }
}

static uint32_t resolve(struct record_parser *parser, struct cursor *record, enum name_kind kind,
                        uint64_t id)
{
    if (id < parser->ids[kind].count && parser->ids[kind].items[id])
        return parser->ids[kind].items[id] - 1;
    const struct later_id *later = table_find(&parser->later_ids, &(struct later_key){kind, id});
    if (later)
        return later->in_catalog;
    bool zero_means_none = kind != NAME_FRAME && kind != NAME_PROCESS && kind != NAME_THREAD;
    if (!id && zero_means_none)
        return 0;
    if (parser->names_missing)
        return lost_name(parser, record, kind);
    cursor_fail(record);
    return 0;
}

static uint32_t name(struct record_parser *parser, struct cursor *record, enum name_kind kind)
{
    return resolve(parser, record, kind, field(record));
}

static const char *text_field(struct record_parser *parser, struct cursor *record)
{
    size_t before = record->left;
    const char *text = cursor_string(record);
    if (before - record->left > MAX_NAME_LENGTH + 1)
        refuse(parser, record, "a name has", MAX_NAME_LENGTH, "bytes");
    return record->failed ? "" : text;
}

static uint32_t add_frame(struct record_parser *parser, struct cursor *record)
{
    struct frame frame = {.kind = (uint32_t)field_below(record, FRAME_KIND_COUNT)};
    frame.name = name(parser, record, NAME_STRING);
    frame.module = name(parser, record, NAME_STRING);
    frame.build_id = name(parser, record, NAME_STRING);
    frame.offset = field(record);
    frame.file = name(parser, record, NAME_STRING);
    frame.line = field32(record);
    return record->failed ? 0 : catalog_add_frame(parser->catalog, &frame);
}

/* A stack is newer than its caller. */
static uint32_t depth_of(struct record_parser *parser, stack_id stack)
{
    ARRAY_EXTEND(&parser->depths, STACK_EMPTY + 1);
    for (stack_id id = (stack_id)parser->depths.count; id <= stack; id++)
        ARRAY_PUSH(&parser->depths,
                   parser->depths.items[catalog_stack(parser->catalog, id)->caller] + 1);
    return parser->depths.items[stack];
}

static uint32_t add_stack(struct record_parser *parser, struct cursor *record, uint64_t id)
{
    stack_id caller = resolve(parser, record, NAME_STACK, id - field_below(record, id + 1));
    frame_id frame = name(parser, record, NAME_FRAME);
    if (depth_of(parser, caller) >= MAX_STORED_DEPTH)
        return refuse(parser, record, "a stack has", MAX_STORED_DEPTH, "frames");
    return record->failed ? 0 : catalog_add_stack(parser->catalog, caller, frame);
}

static struct task_key read_task_key(const struct record_parser *parser, struct cursor *record)
{
    struct task_key key = {.number = field32(record), .input = parser->input};
    key.birth = field(record);
    return key;
}

static uint32_t add_process(struct record_parser *parser, struct cursor *record)
{
    struct process process = {.key = read_task_key(parser, record)};
    process.parent_pid = field32(record);
    process.title = name(parser, record, NAME_STRING);
    process.file = name(parser, record, NAME_STRING);
    return record->failed ? 0 : catalog_add_process(parser->catalog, &process);
}

static uint32_t add_thread(struct record_parser *parser, struct cursor *record)
{
    struct thread thread = {.key = read_task_key(parser, record)};
    thread.process = name(parser, record, NAME_PROCESS);
    thread.name = name(parser, record, NAME_STRING);
    thread.creator_tid = field32(record);
    return record->failed ? 0 : catalog_add_thread(parser->catalog, &thread);
}

static uint32_t add_waker(struct record_parser *parser, struct cursor *record)
{
    struct waker waker = {.kind = (uint32_t)field_below(record, WAKER_KIND_COUNT)};
    uint64_t thread = field(record);
    waker.thread = thread ? resolve(parser, record, NAME_THREAD, thread) : NO_THREAD;
    waker.name = name(parser, record, NAME_STRING);
    waker.stack = name(parser, record, NAME_STACK);
    return record->failed ? 0 : catalog_add_waker(parser->catalog, &waker);
}

static uint32_t add_name(struct record_parser *parser, struct cursor *record, enum name_kind kind,
                         uint64_t id)
{
    switch (kind) {
    case NAME_STRING:
        return catalog_add_string(parser->catalog, text_field(parser, record));
    case NAME_FRAME:
        return add_frame(parser, record);
    case NAME_STACK:
        return add_stack(parser, record, id);
    case NAME_PROCESS:
        return add_process(parser, record);
    case NAME_THREAD:
        return add_thread(parser, record);
    case NAME_WAKER:
        return add_waker(parser, record);
    default:
        return add_counter(parser, record, text_field(parser, record));
    }
}

static void read_name(struct record_parser *parser, struct cursor *record, enum name_kind kind)
{
    ARRAY_EXTEND(&parser->ids[kind], 1);
    uint64_t id = field32(record);
    bool is_after_gap = id > parser->ids[kind].count;
    if (!id || (is_after_gap && !parser->names_missing)) {
        cursor_fail(record);
        return;
    }
    uint32_t added = add_name(parser, record, kind, id);
    if (record->failed)
        return;
    if (is_after_gap) {
        if (!parser->later_ids.count)
            parser->later_ids = TABLE_OF(struct later_id, key);
        struct later_id *later =
            table_insert(&parser->later_ids, &(struct later_key){kind, id}, NULL);
        later->in_catalog = added;
    } else {
        ARRAY_EXTEND(&parser->ids[kind], id + 1);
        parser->ids[kind].items[id] = added + 1;
    }
}

static void read_late_name(struct record_parser *parser, struct cursor *record)
{
    uint64_t token = field(record);
    string_id text = name(parser, record, NAME_STRING);
    if (!record->failed)
        catalog_add_late_name(parser->catalog, (struct late_name){token, text});
}

static void read_note(struct record_parser *parser, struct cursor *record, enum record_kind kind)
{
    struct recording *recording = parser->recording;
    const char *key = cursor_string(record);
    const char *text = cursor_string(record);
    if (record->failed)
        return;
    if (kind == RECORD_FACT)
        recording_set_fact(recording, key, "%s", text);
    else
        recording_warn(recording, key, "%s", text);
    if (recording->facts.count + recording->warnings.count > MAX_NOTES)
        refuse(parser, record, "there are", MAX_NOTES, "facts and warnings");
}

/* A kind that a later release adds is passed over. */
static void read_annotation(struct record_parser *parser, struct cursor *record)
{
    struct annotation annotation = {field_below(record, MAX_TIME)};
    annotation.span = field_below(record, MAX_TIME);
    uint64_t kind = field(record);
    const char *build_id = cursor_string(record);
    annotation.kind = (enum annotation_kind)kind;
    memcpy(annotation.build_id, build_id,
           lesser(strspn(build_id, "0123456789abcdef"), sizeof(annotation.build_id) - 1));
    if (!record->failed && kind < ANNOTATION_KIND_COUNT)
        recording_annotate(parser->recording, annotation);
}

/* All segments of a recording have the same clock. */
static void read_clock(struct record_parser *parser, struct cursor *record)
{
    uint64_t start = field(record), *known = &parser->recording->start_utc;
    parser->is_foreign = *known && start != *known;
    if (parser->is_foreign)
        cursor_fail(record);
    else
        *known = start;
}

struct row_head {
    uint64_t start, span;
    thread_id thread;
};

static void read_totals(struct record_parser *parser, struct cursor *record, struct row_head head)
{
    struct totals_row row = {head.start, head.span, head.thread};
    uint64_t sum = 0;
    for (enum state state = 0; state < STATE_COUNT; state++)
        sum += row.time[state] = field_below(record, MAX_TIME);
    if (sum != row.span)
        cursor_fail(record);
    if (!record->failed)
        parser->sink->totals(parser->sink, &row);
}

static void read_sample(struct record_parser *parser, struct cursor *record, struct row_head head)
{
    struct sample_row row = {head.start, head.span, head.thread};
    row.state = (enum state)field_below(record, STATE_COUNT);
    row.flags = field32(record);
    row.counter = name(parser, record, NAME_COUNTER);
    row.samples = field_below(record, MAX_TIME);
    row.value = field_below(record, MAX_TIME);
    row.stack = name(parser, record, NAME_STACK);
    row.length = field_below(record, MAX_TIME);
    row.waker = name(parser, record, NAME_WAKER);
    /* Totals are divided by this sum, which must not wrap. */
    if (row.counter == COUNTER_TIME && row.value > INT64_MAX - parser->batch_weight)
        cursor_fail(record);
    if (record->failed)
        return;
    parser->batch_weight += row.counter == COUNTER_TIME ? row.value : 0;
    parser->sink->sample(parser->sink, &row);
}

static void read_episode(struct record_parser *parser, struct cursor *record, struct row_head head)
{
    struct episode_row row = {head.start, head.span, head.thread};
    row.kind = (enum episode_kind)field_below(record, EPISODE_KIND_COUNT);
    row.stack = name(parser, record, NAME_STACK);
    row.waker = name(parser, record, NAME_WAKER);
    if (!record->failed)
        parser->sink->episode(parser->sink, &row);
}

static void read_histogram(struct record_parser *parser, struct cursor *record,
                           struct row_head head)
{
    struct histogram_row row = {head.start, head.span, head.thread};
    row.kind = (enum episode_kind)field_below(record, EPISODE_KIND_COUNT);
    for (uint64_t band = field(record); band < BAND_COUNT && record->left; band++)
        row.counts[band] = field32(record);
    if (!record->failed)
        parser->sink->histogram(parser->sink, &row);
}

static void read_row(struct record_parser *parser, struct cursor *record, enum record_kind kind,
                     uint64_t *previous_start)
{
    static void (*const readers[])(struct record_parser *, struct cursor *, struct row_head) = {
        read_totals, read_sample, read_episode, read_histogram};
    struct row_head head = {.start = *previous_start += zigzag_decode(field(record))};
    head.span = field_below(record, MAX_TIME);
    head.thread = name(parser, record, NAME_THREAD);
    if (head.start >= MAX_TIME)
        cursor_fail(record);
    readers[kind - RECORD_TOTALS](parser, record, head);
}

static void read_host_metrics(struct record_parser *parser, struct cursor *record)
{
    struct host_metrics_row row = {field_below(record, MAX_TIME)};
    row.span = field_below(record, MAX_TIME);
    for (enum host_metric figure = 0; figure < HOST_COUNT; figure++)
        row.figures[figure] = field_below(record, MAX_TIME);
    if (!record->failed)
        sink_add_host_metrics(parser->sink, &row);
}

/* Adds the field to a sum that must not wrap, and returns the field. */
static uint64_t summed(struct cursor *record, uint64_t value, uint64_t *sum)
{
    if (value > INT64_MAX - *sum) {
        cursor_fail(record);
        return 0;
    }
    *sum += value;
    return value;
}

/* No item of a list is left out, so a list cannot be longer than its record. */
static uint64_t list_length(struct cursor *record, uint64_t most)
{
    return field_below(record, lesser(most, record->left) + 1);
}

static void read_latencies(struct record_parser *parser, struct cursor *record,
                           struct latency_histogram *latencies)
{
    latencies->max = field_below(record, MAX_TIME);
    uint64_t first = field_below(record, LATENCY_BAND_COUNT);
    uint64_t end = first + list_length(record, LATENCY_BAND_COUNT - first);
    ARRAY_EXTEND(&latencies->counts, end);
    for (uint64_t band = first; band < end; band++)
        latencies->count += latencies->counts.items[band] =
            summed(record, field(record), &parser->request_count);
    if (end ? latency_band_of(latencies->max) != end - 1 || !latencies->counts.items[end - 1]
            : latencies->max != 0)
        cursor_fail(record);
}

static thread_id thread_or(struct record_parser *parser, struct cursor *record, thread_id other)
{
    uint64_t id = field(record);
    if (id)
        return resolve(parser, record, NAME_THREAD, id);
    return other == NO_THREAD ? lost_name(parser, record, NAME_THREAD) : other;
}

static void read_readers(struct record_parser *parser, struct cursor *record,
                         struct requests_row *row)
{
    for (uint64_t left = list_length(record, UINT32_MAX); left && !record->failed; left--) {
        struct request_reader reader = {thread_or(parser, record, NO_THREAD)};
        reader.count = field_below(record, MAX_TIME);
        reader.overlapped = field_below(record, reader.count + 1);
        reader.queued = field_below(record, INT64_MAX);
        reader.held = field_below(record, INT64_MAX);
        ARRAY_PUSH(&row->readers, reader);
    }
    /* The catalog's ids are in another order than the segment's, so this sorts them. */
    requests_row_map(row, (struct id_map){0});
}

static void read_parts(struct record_parser *parser, struct cursor *record, struct request *request)
{
    uint64_t rest = request->latency;
    for (uint64_t left = list_length(record, UINT32_MAX); left && !record->failed; left--) {
        struct request_part part = {field_below(record, rest + 1)};
        uint64_t code = field_below(record, PHASE_COUNT << PART_PHASE_SHIFT);
        if ((code & PART_STATE_BITS) >= STATE_COUNT)
            cursor_fail(record);
        part.phase = (enum request_phase)(code >> PART_PHASE_SHIFT);
        part.state = (enum state)(code & PART_STATE_BITS);
        part.is_imputed = code & PART_IS_IMPUTED;
        part.thread = thread_or(parser, record, request->thread);
        part.stack = name(parser, record, NAME_STACK);
        part.waker = name(parser, record, NAME_WAKER);
        ARRAY_PUSH(&request->parts, part);
        rest -= part.length;
    }
    if (rest)
        ARRAY_PUSH(&request->parts,
                   {rest, PHASE_IN_PROCESS, request->thread, STATE_UNKNOWN, STACK_UNSEEN});
}

static void read_kept_requests(struct record_parser *parser, struct cursor *record,
                               struct requests_row *row)
{
    uint64_t rest = row->latencies.count;
    for (uint64_t left = list_length(record, rest); left && !record->failed; left--) {
        struct request request = {row->start + zigzag_decode(field(record))};
        request.latency = field_below(record, row->latencies.max + 1);
        request.thread = thread_or(parser, record, NO_THREAD);
        request.count = field_below(record, rest + 1);
        request.time =
            summed(record, request.count * request.latency + zigzag_decode(field(record)),
                   &parser->request_time);
        if (request.start >= MAX_TIME || !request.count || (request.time && !request.latency))
            cursor_fail(record);
        read_parts(parser, record, &request);
        ARRAY_PUSH(&row->requests, request);
        row->latencies.sum += request.time;
        rest -= request.count;
    }
    if (rest)
        cursor_fail(record);
}

static void read_requests(struct record_parser *parser, struct cursor *record)
{
    if (!parser->sink->requests)
        return;
    CLEANUP(requests_row_free) struct requests_row row = {field_below(record, MAX_TIME)};
    row.span = field_below(record, MAX_TIME - row.start);
    row.listener = name(parser, record, NAME_STRING);
    row.measured = field_below(record, MAX_TIME);
    row.untimed_connections = field_below(record, MAX_TIME);
    read_latencies(parser, record, &row.latencies);
    if (row.measured > row.latencies.count)
        cursor_fail(record);
    ARRAY_EXTEND(&row.crowding, list_length(record, crowding_index_of(UINT64_MAX) + 1));
    ARRAY_FOR_EACH (crowding, &row.crowding) {
        crowding->count = field_below(record, MAX_TIME);
        crowding->in_flight = field_below(record, INT64_MAX);
        crowding->time = field_below(record, INT64_MAX);
    }
    read_readers(parser, record, &row);
    read_kept_requests(parser, record, &row);
    if (record->left) {
        read_latencies(parser, record, &row.withdrawn);
        row.withdrawn.sum = summed(record, field(record), &parser->request_time);
    }
    if (!record->failed &&
        (row.start >= parser->requests_begin || row.start + row.span > parser->requests_begin))
        parser->sink->requests(parser->sink, &row);
}

bool record_parser_read(struct record_parser *parser, struct cursor records)
{
    for (uint64_t previous_start = 0; records.left; parser->count++) {
        uint64_t kind = cursor_varint(&records);
        struct cursor record = cursor_split(&records, cursor_varint(&records));
        if (kind >= RECORD_TOTALS && kind <= RECORD_HISTOGRAM)
            read_row(parser, &record, (enum record_kind)kind, &previous_start);
        else if (kind == RECORD_HOST_METRICS)
            read_host_metrics(parser, &record);
        else if (kind == RECORD_REQUESTS)
            read_requests(parser, &record);
        else if (kind >= RECORD_STRING && kind <= RECORD_COUNTER)
            read_name(parser, &record, (enum name_kind)(kind - RECORD_STRING));
        else if (kind == RECORD_FACT || kind == RECORD_WARNING)
            read_note(parser, &record, (enum record_kind)kind);
        else if (kind == RECORD_LATE_NAME)
            read_late_name(parser, &record);
        else if (kind == RECORD_ANNOTATION)
            read_annotation(parser, &record);
        else if (kind == RECORD_CLOCK)
            read_clock(parser, &record);
        if (record.failed)
            return false;
    }
    return true;
}

void record_parser_reset(struct record_parser *parser)
{
    for (enum name_kind kind = 0; kind < NAME_KIND_COUNT; kind++)
        ARRAY_FREE(&parser->ids[kind]);
    table_free(&parser->later_ids);
    parser->names_missing = parser->is_foreign = false;
}

void record_parser_free(struct record_parser *parser)
{
    record_parser_reset(parser);
    ARRAY_FREE(&parser->depths);
    error_free(TAKE(parser->refusal));
}
