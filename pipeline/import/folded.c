/* Folded stacks: ROOT;...;LEAF WEIGHT, or with two weights for before and after. */
#include <inttypes.h>
#include <math.h>

#include "row_batch.h"
#include "text_cache.h"
#include "text_formats.h"

#define MAX_WEIGHT_LENGTH 40
#define BATCH_STACKS 4096 /* few enough to stay in the processor's cache */
#define WAKER_PREFIX "woken by "

/* The stack that the first `length` bytes of the previous line made. */
struct prefix {
    size_t length;
    stack_id stack;
};

struct folded_reader {
    struct catalog *catalog;
    struct lines *lines;
    struct row_batch batch;
    thread_id thread;
    uint64_t unit, total;
    bool is_timed, has_two_weights;
    bool has_states;
    struct text_cache frames;
    struct buffer previous;
    ARRAY(struct prefix) prefixes;
};

/* A weight too large to hold becomes MAX_TOTAL_WEIGHT or more. */
static bool parse_weight(struct span word, uint64_t unit, uint64_t *weight)
{
    if (span_to_number(word, weight)) {
        if (__builtin_mul_overflow(*weight, unit, weight))
            *weight = MAX_TOTAL_WEIGHT;
        return true;
    }
    char text[MAX_WEIGHT_LENGTH + 1] = {0}, *end;
    size_t size = span_size(word);
    if (!size || size > MAX_WEIGHT_LENGTH || (!is_digit(*word.at) && *word.at != '.'))
        return false;
    memcpy(text, word.at, size);
    double value = strtod(text, &end) * (double)unit;
    if (end != text + size || strspn(text, "0123456789.eE+-") != size)
        return false;
    *weight = value < (double)MAX_TOTAL_WEIGHT ? (uint64_t)llround(value) : MAX_TOTAL_WEIGHT;
    return true;
}

/* Takes the last column off `line`, if it is a weight and something is before it. */
static bool take_weight(struct span *line, uint64_t unit, uint64_t *weight)
{
    struct span word = span_last_word(*line), rest = span_trim((struct span){line->at, word.at});
    if (rest.at == rest.end || !parse_weight(word, unit, weight))
        return false;
    *line = rest;
    return true;
}

bool folded_line_is_sound(struct span line)
{
    uint64_t weight;
    return take_weight(&line, 1, &weight);
}

static enum frame_kind take_annotation(struct span *name)
{
    if (span_size(*name) <= strlen("_[k]") || name->end[-1] != ']' ||
        !span_starts_with((struct span){name->end - strlen("_[k]"), name->end}, "_["))
        return FRAME_USER;
    char letter = name->end[-2];
    enum frame_kind kind = letter == 'k'                                     ? FRAME_KERNEL
                           : letter == 'i'                                   ? FRAME_INLINED
                           : letter == 'j' || letter == '0' || letter == '1' ? FRAME_JIT
                                                                             : FRAME_USER;
    if (kind != FRAME_USER)
        name->end -= strlen("_[k]");
    return kind;
}

static frame_id frame_of(struct folded_reader *reader, struct span text)
{
    uint32_t hash = text_hash(text);
    const uint32_t *known = text_cache_find(&reader->frames, text, hash);
    if (known)
        return *known;
    if (span_size(text) > MAX_TEXT_NAME_LENGTH)
        lines_refuse_name(reader->lines);
    struct span name = text.at < text.end ? text : span_of("[unnamed]");
    struct frame frame = {.kind = take_annotation(&name)};
    frame.name = catalog_add_bytes(reader->catalog, name.at, span_size(name));
    if (span_is(name, "[no stack]") || span_is(name, "[lost]") || span_is(name, "[truncated]"))
        frame.kind = FRAME_MARKER;
    frame_id id = catalog_add_frame(reader->catalog, &frame);
    text_cache_add(&reader->frames, text, hash, id);
    return id;
}

static size_t common_length(struct span text, const struct buffer *other)
{
    if (!other->bytes)
        return 0;
    size_t limit = span_size(text) < other->size ? span_size(text) : other->size, length = 0;
    while (length + 8 <= limit && !memcmp(text.at + length, other->bytes + length, 8))
        length += 8;
    while (length < limit && text.at[length] == other->bytes[length])
        length++;
    return length;
}

/* Most files are sorted, so a line begins with many frames of the one before. */
static stack_id stack_of(struct folded_reader *reader, struct span text)
{
    size_t common = common_length(text, &reader->previous);
    while (reader->prefixes.count &&
           reader->prefixes.items[reader->prefixes.count - 1].length > common)
        reader->prefixes.count--;
    reader->previous.size = 0;
    buffer_append(&reader->previous, text.at, span_size(text));

    struct prefix known = {0, STACK_EMPTY};
    if (reader->prefixes.count)
        known = reader->prefixes.items[reader->prefixes.count - 1];
    while (reader->prefixes.count < MAX_TEXT_DEPTH) {
        struct span rest = {text.at + known.length, text.end};
        const char *separator = span_find(rest, ';');
        frame_id frame = frame_of(reader, (struct span){rest.at, separator ?: rest.end});
        known.stack = catalog_add_stack(reader->catalog, known.stack, frame);
        reader->lines->items++;
        if (!separator)
            return known.stack;
        known.length = (size_t)(separator + 1 - text.at);
        ARRAY_PUSH(&reader->prefixes, known);
    }
    lines_refuse_depth(reader->lines);
    return STACK_UNSEEN;
}

/* Takes off the frame that ends a wait in latmap's own lines. */
static enum state take_state(struct span *text)
{
    const char *separator = span_ends_with(*text, "]") ? span_find_last(*text, ';') : NULL;
    if (!separator || separator[1] != '[')
        return STATE_RUNNING;
    for (enum state state = STATE_RUNNABLE; state < STATE_COUNT; state++) {
        if (span_is((struct span){separator + 2, text->end - 1}, state_frame_name(state))) {
            text->end = separator;
            return state;
        }
    }
    return STATE_RUNNING;
}

/* Takes off what --wakers puts after the state: a name, then frames from the leaf outwards. */
static waker_id take_waker(struct folded_reader *reader, struct span *text)
{
    const char *start = reader->has_states ? span_find_text(*text, "];" WAKER_PREFIX) : NULL;
    if (!start)
        return NO_WAKER;
    struct span wait = {text->at, start + 1};
    if (take_state(&wait) == STATE_RUNNING)
        return NO_WAKER;
    struct span rest = {start + strlen("];" WAKER_PREFIX), text->end};
    struct waker waker = {WAKER_THREAD, NO_THREAD};
    size_t depth = 0;
    for (const char *separator; depth <= MAX_TEXT_DEPTH && (separator = span_find_last(rest, ';'));
         rest.end = separator, depth++)
        waker.stack = catalog_add_stack(reader->catalog, waker.stack,
                                        frame_of(reader, (struct span){separator + 1, rest.end}));
    reader->lines->items += depth;
    if (depth > MAX_TEXT_DEPTH)
        lines_refuse_depth(reader->lines);
    else if (span_size(rest) > MAX_TEXT_NAME_LENGTH)
        lines_refuse_name(reader->lines);
    waker.name = catalog_add_bytes(reader->catalog, rest.at, span_size(rest));
    text->end = start + 1;
    return catalog_add_waker(reader->catalog, &waker);
}

static bool take_weights(const struct folded_reader *reader, struct span *line, uint64_t *weight)
{
    /* py-spy writes this for samples that had no frames. */
    if (*line->at == ' ' && parse_weight(span_trim(*line), reader->unit, weight)) {
        *line = span_of("[no stack]");
        return true;
    }
    uint64_t before;
    if (!take_weight(line, reader->unit, weight))
        return false;
    return !reader->has_two_weights || take_weight(line, reader->unit, &before);
}

static struct error *read_line(struct folded_reader *reader, struct span line)
{
    struct sample_row row = {.thread = reader->thread, .flags = SAMPLE_EXACT};
    /* Files that were joined keep each one's mark. */
    if (span_starts_with(line, BYTE_ORDER_MARK))
        line.at += strlen(BYTE_ORDER_MARK);
    bool may_be_chatter = line.at == line.end || *line.at == '#' || !span_find(line, ';');
    if (may_be_chatter && line_is_chatter(line))
        return NULL;
    if (!take_weights(reader, &line, &row.value)) {
        if (!line_is_chatter(line))
            lines_reject(reader->lines);
        return NULL;
    }
    if (row.value >= MAX_TOTAL_WEIGHT - reader->total)
        return error_new(ERROR_FAILED,
                         "at line %" PRIu64 " of %s the weights add up to more than the limit of "
                         "%" PRIu64 "; check --input-unit, or scale them down",
                         reader->lines->number, source_name(reader->lines->source),
                         MAX_TOTAL_WEIGHT / reader->unit);
    if (!row.value)
        return NULL;
    reader->total += row.value;
    row.samples = reader->is_timed ? 0 : (row.value + reader->unit / 2) / reader->unit;
    row.waker = take_waker(reader, &line);
    row.state = take_state(&line);
    reader->has_states |= row.state != STATE_RUNNING;
    row.stack = stack_of(reader, line);
    row_batch_add(&reader->batch, &row);
    return reader->batch.samples.count < BATCH_STACKS ? NULL : row_batch_flush(&reader->batch, 0);
}

/* A name may end in a number, so there are two columns only if nearly every line has them. */
static void survey(struct folded_reader *reader, struct span start)
{
    size_t with_one = 0, with_two = 0;
    while (start.at < start.end) {
        struct span line = span_take_line(&start);
        uint64_t weight;
        if (line_is_chatter(line) || !take_weight(&line, 1, &weight))
            continue;
        ++*(take_weight(&line, 1, &weight) ? &with_two : &with_one);
        reader->has_states |=
            span_find_text(line, "];" WAKER_PREFIX) || take_state(&line) != STATE_RUNNING;
    }
    reader->has_two_weights =
        with_two && (!with_one || (with_two > 1 && with_one <= 1 + with_two / 10));
}

static void describe(const struct folded_reader *reader, const struct input_job *job)
{
    recording_set_fact(job->recording, FACT_TARGET, "%s", input_name(job));
    recording_set_fact(job->recording, FACT_UNORDERED, "yes");
    recording_set_fact(job->recording, FACT_THREADLESS, "yes");
    recording_set_fact(job->recording, reader->is_timed ? FACT_APPROXIMATE : FACT_UNTIMED, "yes");
    if (reader->has_two_weights)
        recording_warn(job->recording, "columns",
                       "the lines of %s end in two numbers: the second is taken as the weight",
                       input_name(job));
}

static struct error *read_lines(struct folded_reader *reader, struct recording *recording)
{
    for (struct span line; lines_next(reader->lines, &line);)
        TRY(read_line(reader, line));
    TRY(lines_conclude(reader->lines, "folded stacks", recording));
    if (!reader->total)
        return error_new(ERROR_NO_DATA, "no data: every weight in %s is 0",
                         source_name(reader->lines->source));
    return row_batch_flush(&reader->batch, 0);
}

struct error *folded_read(const struct input_job *job, struct lines *lines, struct span start)
{
    struct folded_reader reader = {job->catalog, lines, row_batch_of(job, false),
                                   .unit = UNTIMED_SAMPLE_WEIGHT};
    AUTO_FREE char *one_unit =
        string_format("1%s", job->options && job->options->unit ? job->options->unit : "samples");
    uint64_t nanoseconds;
    reader.is_timed = parse_duration(one_unit, &nanoseconds);
    if (reader.is_timed)
        reader.unit = nanoseconds;
    struct task_key key = {.input = job->input};
    reader.thread = catalog_add_thread(
        job->catalog,
        &(struct thread){key, catalog_add_process(job->catalog, &(struct process){key})});
    survey(&reader, start);
    describe(&reader, job);

    struct error *error = read_lines(&reader, job->recording);
    row_batch_free(&reader.batch);
    text_cache_free(&reader.frames);
    buffer_free(&reader.previous);
    ARRAY_FREE(&reader.prefixes);
    return error;
}
