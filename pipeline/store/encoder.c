#include "encoder.h"

#include <xxhash.h>

#define PIECE_SIZE (4 * MIB)

/* With these, a record of requests fits a block after a piece that is nearly full. */
#define MOST_READERS 50000
#define MOST_PARTS 1024       /* of a request */
#define MOST_ROW_PARTS 160000 /* counting a request as two; more than a thinned row can have */

#define PUT_RECORD(run, kind, ...)                                                                 \
    put_record(run, kind, (uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})), NULL, 0)

static size_t varint_size(uint64_t value)
{
    return (size_t)(63 - __builtin_clzll(value | 1)) / 7 + 1;
}

static char *put_varint(char *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    return at;
}

static void put_record(struct record_run *run, enum record_kind kind, const uint64_t *numbers,
                       size_t count, const char *text, size_t text_size)
{
    size_t size = text_size;
    for (size_t i = 0; i < count; i++)
        size += varint_size(numbers[i]);
    char *at = buffer_reserve(&run->bytes, 1 + varint_size(size) + size);
    at = put_varint(put_varint(at, kind), size);
    for (size_t i = 0; i < count; i++)
        at = put_varint(at, numbers[i]);
    if (text_size)
        memcpy(at, text, text_size);
    run->bytes.size = (size_t)(at - run->bytes.bytes) + text_size;
    run->count++;

    size_t piece_start = run->cuts.count ? run->cuts.items[run->cuts.count - 1] : 0;
    if (run->bytes.size - piece_start >= PIECE_SIZE) {
        ARRAY_PUSH(&run->cuts, run->bytes.size);
        run->previous_start = 0;
    }
}

static struct encoded_name *lookup(struct encoder *encoder, enum name_kind kind, uint32_t id)
{
    ARRAY_EXTEND(&encoder->defined[kind], (size_t)id + 1);
    return &encoder->defined[kind].items[id];
}

/* Gives the id in the segment, and says whether the name has yet to be written. */
static bool assign(struct encoder *encoder, enum name_kind kind, uint32_t id, string_id title,
                   uint32_t *encoded)
{
    struct encoded_name *name = lookup(encoder, kind, id);
    bool is_news = !name->id || name->title != title;
    if (!name->id)
        name->id = ++encoder->last_id[kind];
    name->title = title;
    *encoded = name->id;
    return is_news;
}

static uint32_t define_string(struct encoder *encoder, string_id string)
{
    uint32_t id = 0;
    if (string && assign(encoder, NAME_STRING, string, 0, &id)) {
        const char *text = catalog_string(encoder->catalog, string);
        put_record(&encoder->names, RECORD_STRING, &(uint64_t){id}, 1, text, strlen(text) + 1);
    }
    return id;
}

static uint32_t define_frame(struct encoder *encoder, frame_id which)
{
    uint32_t id;
    if (assign(encoder, NAME_FRAME, which, 0, &id)) {
        const struct frame *frame = catalog_frame(encoder->catalog, which);
        uint32_t name = define_string(encoder, frame->name);
        uint32_t module = define_string(encoder, frame->module);
        uint32_t build_id = define_string(encoder, frame->build_id);
        uint32_t file = define_string(encoder, frame->file);
        PUT_RECORD(&encoder->names, RECORD_FRAME, id, frame->kind, name, module, build_id,
                   frame->offset, file, frame->line);
    }
    return id;
}

static uint32_t define_stack(struct encoder *encoder, stack_id stack)
{
    ARRAY(stack_id) undefined = {0};
    for (; stack != STACK_EMPTY && !lookup(encoder, NAME_STACK, stack)->id;
         stack = catalog_stack(encoder->catalog, stack)->caller)
        ARRAY_PUSH(&undefined, stack);
    uint32_t id = lookup(encoder, NAME_STACK, stack)->id;
    while (undefined.count) {
        stack = undefined.items[--undefined.count];
        uint32_t caller = id;
        uint32_t frame = define_frame(encoder, catalog_stack(encoder->catalog, stack)->frame);
        assign(encoder, NAME_STACK, stack, 0, &id);
        PUT_RECORD(&encoder->names, RECORD_STACK, id, id - caller, frame);
    }
    ARRAY_FREE(&undefined);
    return id;
}

static uint32_t define_thread(struct encoder *encoder, thread_id which)
{
    if (which == NO_THREAD)
        return 0;
    const struct thread *thread = catalog_thread(encoder->catalog, which);
    const struct process *process = catalog_process(encoder->catalog, thread->process);
    uint32_t id, owner;
    /* A process is written again when either of its names changes. */
    string_id names = process->title ^ __builtin_bswap32(process->file);
    if (assign(encoder, NAME_PROCESS, thread->process, names, &owner)) {
        uint32_t title = define_string(encoder, process->title);
        uint32_t file = define_string(encoder, process->file);
        PUT_RECORD(&encoder->names, RECORD_PROCESS, owner, process->key.number, process->key.birth,
                   process->parent_pid, title, file);
    }
    if (assign(encoder, NAME_THREAD, which, thread->name, &id)) {
        uint32_t name = define_string(encoder, thread->name);
        PUT_RECORD(&encoder->names, RECORD_THREAD, id, thread->key.number, thread->key.birth, owner,
                   name, thread->creator_tid);
    }
    return id;
}

static uint32_t define_waker(struct encoder *encoder, waker_id which)
{
    uint32_t id = 0;
    if (which != NO_WAKER && assign(encoder, NAME_WAKER, which, 0, &id)) {
        const struct waker *waker = catalog_waker(encoder->catalog, which);
        uint32_t thread = define_thread(encoder, waker->thread);
        uint32_t name = define_string(encoder, waker->name);
        uint32_t stack = define_stack(encoder, waker->stack);
        PUT_RECORD(&encoder->names, RECORD_WAKER, id, waker->kind, thread, name, stack);
    }
    return id;
}

static uint32_t define_counter(struct encoder *encoder, counter_id which)
{
    uint32_t id = 0;
    if (which != COUNTER_TIME && assign(encoder, NAME_COUNTER, which, 0, &id)) {
        const char *name = catalog_counter_name(encoder->catalog, which);
        put_record(&encoder->names, RECORD_COUNTER, &(uint64_t){id}, 1, name, strlen(name) + 1);
    }
    return id;
}

static void put_notes(struct record_run *run, enum record_kind kind, const note_list *notes)
{
    ARRAY_FOR_EACH (note, notes) {
        CLEANUP(buffer_free) struct buffer text = {0};
        buffer_append(&text, note->key, strlen(note->key) + 1);
        buffer_append(&text, note->text, strlen(note->text) + 1);
        put_record(run, kind, NULL, 0, text.bytes, text.size);
    }
}

static uint64_t checksum_notes(const note_list *notes, uint64_t checksum)
{
    ARRAY_FOR_EACH (note, notes)
        checksum = XXH3_64bits_withSeed(note->text, strlen(note->text), checksum);
    return checksum;
}

void encode_late_names(struct encoder *encoder)
{
    const struct catalog *catalog = encoder->catalog;
    size_t count = catalog->late_names.count;
    for (size_t i = excess(encoder->late_names, catalog->earlier_late_names); i < count; i++) {
        const struct late_name *late = &catalog->late_names.items[i];
        uint32_t name = define_string(encoder, late->name);
        PUT_RECORD(&encoder->names, RECORD_LATE_NAME, late->token, name);
    }
    encoder->late_names = catalog->earlier_late_names + count;
}

void encode_notes(struct encoder *encoder, const struct recording *recording)
{
    encode_late_names(encoder);
    while (encoder->annotations < recording->annotations.count) {
        const struct annotation *next = &recording->annotations.items[encoder->annotations++];
        put_record(&encoder->names, RECORD_ANNOTATION,
                   (uint64_t[]){next->start, next->span, next->kind}, 3, next->build_id,
                   strlen(next->build_id) + 1);
    }
    uint64_t checksum = checksum_notes(&recording->warnings, checksum_notes(&recording->facts, 1));
    if (checksum == encoder->notes_checksum)
        return;
    encoder->notes_checksum = checksum;
    PUT_RECORD(&encoder->names, RECORD_CLOCK, recording->start_utc);
    put_notes(&encoder->names, RECORD_FACT, &recording->facts);
    put_notes(&encoder->names, RECORD_WARNING, &recording->warnings);
}

/* Every row begins with its start, its span and its thread. */
static void put_row(struct encoder *encoder, enum record_kind kind, uint64_t *fields, size_t count)
{
    uint64_t start = fields[0];
    fields[0] = zigzag_encode(start - encoder->rows.previous_start);
    fields[2] = define_thread(encoder, (thread_id)fields[2]);
    encoder->rows.previous_start = start;
    while (count > 3 && !fields[count - 1])
        count--;
    put_record(&encoder->rows, kind, fields, count, NULL, 0);
}

void encode_totals(struct encoder *encoder, const struct totals_row *row)
{
    uint64_t fields[3 + STATE_COUNT] = {row->start, row->span, row->thread};
    memcpy(fields + 3, row->time, sizeof(row->time));
    put_row(encoder, RECORD_TOTALS, fields, COUNT_OF(fields));
}

void encode_sample(struct encoder *encoder, const struct sample_row *row)
{
    uint32_t stack = define_stack(encoder, row->stack);
    uint32_t counter = define_counter(encoder, row->counter);
    uint32_t waker = define_waker(encoder, row->waker);
    uint64_t fields[] = {row->start,   row->span,  row->thread, row->state,  row->flags, counter,
                         row->samples, row->value, stack,       row->length, waker};
    put_row(encoder, RECORD_SAMPLE, fields, COUNT_OF(fields));
}

void encode_episode(struct encoder *encoder, const struct episode_row *row)
{
    uint32_t stack = define_stack(encoder, row->stack);
    uint32_t waker = define_waker(encoder, row->waker);
    uint64_t fields[] = {row->start, row->length, row->thread, row->kind, stack, waker};
    put_row(encoder, RECORD_EPISODE, fields, COUNT_OF(fields));
}

void encode_histogram(struct encoder *encoder, const struct histogram_row *row)
{
    uint64_t fields[5 + BAND_COUNT] = {row->start, row->span, row->thread, row->kind};
    unsigned first = 0;
    while (first < BAND_COUNT && !row->counts[first])
        first++;
    fields[4] = first;
    for (unsigned band = first; band < BAND_COUNT; band++)
        fields[5 + band - first] = row->counts[band];
    put_row(encoder, RECORD_HISTOGRAM, fields, COUNT_OF(fields));
}

/* Its start stands whole: a reader that skips this kind must still place the rows after it. */
void encode_host_metrics(struct encoder *encoder, const struct host_metrics_row *row)
{
    uint64_t fields[2 + HOST_COUNT] = {row->start, row->span};
    memcpy(fields + 2, row->figures, sizeof(row->figures));
    put_record(&encoder->rows, RECORD_HOST_METRICS, fields, COUNT_OF(fields), NULL, 0);
}

#define PUT_FIELDS(buffer, ...)                                                                    \
    put_fields(buffer, (uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})))

static void put_fields(struct buffer *fields, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_append_varint(fields, numbers[i]);
}

static void put_latencies(struct buffer *fields, const struct latency_histogram *latencies)
{
    size_t first = 0, end = latencies->counts.count;
    while (end && !latencies->counts.items[end - 1])
        end--;
    while (first < end && !latencies->counts.items[first])
        first++;
    PUT_FIELDS(fields, latencies->max, first, end - first);
    for (size_t band = first; band < end; band++)
        PUT_FIELDS(fields, latencies->counts.items[band]);
}

static void put_request(struct encoder *encoder, struct buffer *fields, uint64_t row_start,
                        const struct request *request)
{
    size_t count = lesser(request->parts.count, MOST_PARTS);
    PUT_FIELDS(fields, zigzag_encode(request->start - row_start), request->latency,
               define_thread(encoder, request->thread), request->count,
               zigzag_encode(request->time - request->count * request->latency), count);
    for (size_t i = 0; i < count; i++) {
        const struct request_part *part = &request->parts.items[i];
        uint32_t thread =
            part->thread == request->thread ? 0 : define_thread(encoder, part->thread);
        uint32_t stack = define_stack(encoder, part->stack);
        uint32_t waker = define_waker(encoder, part->waker);
        unsigned code = part->state | (part->is_imputed ? PART_IS_IMPUTED : 0) |
                        part->phase << PART_PHASE_SHIFT;
        PUT_FIELDS(fields, part->length, code, thread, stack, waker);
    }
}

/* With its readers from number `first` on, as far as they fit. */
static void put_requests(struct encoder *encoder, const struct requests_row *row, size_t first)
{
    CLEANUP(buffer_free) struct buffer fields = {0};
    PUT_FIELDS(&fields, row->start, row->span, define_string(encoder, row->listener), row->measured,
               row->untimed_connections);
    put_latencies(&fields, &row->latencies);
    PUT_FIELDS(&fields, row->crowding.count);
    ARRAY_FOR_EACH (crowding, &row->crowding)
        PUT_FIELDS(&fields, crowding->count, crowding->in_flight, crowding->time);
    size_t count = lesser(row->readers.count - first, MOST_READERS);
    PUT_FIELDS(&fields, count);
    for (size_t i = first; i < first + count; i++) {
        const struct request_reader *reader = &row->readers.items[i];
        PUT_FIELDS(&fields, define_thread(encoder, reader->thread), reader->count,
                   reader->overlapped, reader->queued, reader->held);
    }
    PUT_FIELDS(&fields, row->requests.count);
    ARRAY_FOR_EACH (request, &row->requests)
        put_request(encoder, &fields, row->start, request);
    if (row->withdrawn.count) {
        put_latencies(&fields, &row->withdrawn);
        PUT_FIELDS(&fields, row->withdrawn.sum);
    }
    put_record(&encoder->rows, RECORD_REQUESTS, NULL, 0, fields.bytes, fields.size);
}

/* As with host metrics, its start stands whole. */
void encode_requests(struct encoder *encoder, const struct requests_row *row)
{
    size_t parts = 0;
    ARRAY_FOR_EACH (request, &row->requests)
        parts += 2 + lesser(request->parts.count, MOST_PARTS);
    CLEANUP(requests_row_free) struct requests_row thinned = {0};
    if (parts > MOST_ROW_PARTS) {
        requests_row_merge(&thinned, row);
        requests_row_thin(&thinned, 16, 64);
        row = &thinned;
    }
    put_requests(encoder, row, 0);
    struct requests_row rest = {row->start, row->span, row->listener, .readers = row->readers};
    for (size_t first = MOST_READERS; first < row->readers.count; first += MOST_READERS)
        put_requests(encoder, &rest, first);
}

void record_run_clear(struct record_run *run)
{
    run->bytes.size = run->cuts.count = run->previous_start = 0;
}

void encoder_reset(struct encoder *encoder)
{
    for (enum name_kind kind = 0; kind < NAME_KIND_COUNT; kind++)
        ARRAY_FREE(&encoder->defined[kind]);
    buffer_free(&encoder->names.bytes);
    buffer_free(&encoder->rows.bytes);
    ARRAY_FREE(&encoder->names.cuts);
    ARRAY_FREE(&encoder->rows.cuts);
    *encoder = (struct encoder){.catalog = encoder->catalog,
                                .late_names = encoder->late_names,
                                .annotations = encoder->annotations};
}
