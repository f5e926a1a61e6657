#include "block_reader.h"

static void note_fault(struct reading *reading)
{
    if (!reading->faults++)
        reading->first_fault = reading->parser.recording->end;
    reading->parser.names_missing = true;
}

/* Notices blocks and segments that are absent altogether. */
static void follow_sequence(struct reading *reading, const struct block_header *header)
{
    if (!reading->saw_block || header->segment != reading->segment || reading->segment_ended) {
        bool continues_merged =
            (header->flags & BLOCK_COARSE) && header->begin == reading->parser.recording->end;
        bool follows = reading->segment_ended && !reading->is_complete &&
                       (header->segment == reading->segment + 1 || continues_merged);
        reading->begins_late |= !reading->saw_block && header->begin;
        reading->lacks_first_segment |= !reading->saw_block && header->segment != 1;
        record_parser_reset(&reading->parser);
        if (reading->saw_block && !follows)
            note_fault(reading);
        reading->segment = header->segment;
        reading->next_sequence = reading->depth == READ_DIGEST ? header->sequence : 0;
    }
    if (header->sequence != reading->next_sequence)
        note_fault(reading);
    reading->saw_block = true;
    reading->is_compacted |= (header->flags & BLOCK_COMPACTED) != 0;
    reading->next_sequence = header->sequence + 1;
    reading->segment_ended = reading->is_complete = false;
}

static struct error *close_batch(struct reading *reading, const struct block_header *header)
{
    struct recording *recording = reading->parser.recording;
    if (!reading->has_rows)
        recording->begin = recording->end = header->begin;
    reading->has_rows = true;
    reading->parser.batch_weight = 0;
    if (header->begin > recording->end) {
        note_fault(reading);
        reading->unreadable += header->begin - recording->end;
    }
    recording->end = header->until;
    return reading->sink->flush(reading->sink, header->until);
}

/* Whether blocks of this kind are the batches that the sink gets. */
static bool is_batch(const struct reading *reading, const struct block_header *header)
{
    if (reading->depth == READ_DIGEST)
        return block_ends_segment(header);
    return header->kind == (reading->depth == READ_SUMMARY ? BLOCK_SUMMARY : BLOCK_ROWS);
}

/* Whether the block tells what was in the batches that stayed unread. */
static bool has_unread_totals(const struct reading *reading, const struct block_header *header)
{
    return reading->depth == READ_NEEDED_ROWS && reading->sink->read_filter->unread_time &&
           (reading->has_digest ? block_ends_segment(header) : header->kind == BLOCK_SUMMARY);
}

/* What receives the rows of a block, or NULL if it stays unread. */
static struct sink *receiver_of(struct reading *reading, const struct block_header *header)
{
    if (has_unread_totals(reading, header))
        return &reading->unread.summary.sink;
    bool has_rows = header->kind == BLOCK_ROWS || header->kind == BLOCK_SUMMARY;
    if (!has_rows || reading->depth != READ_NEEDED_ROWS)
        return !has_rows || is_batch(reading, header) ? reading->sink : NULL;
    if (header->kind == BLOCK_SUMMARY)
        return NULL;
    struct read_filter *read_filter = reading->sink->read_filter;
    bool is_needed = read_filter->need(read_filter, header->begin, header->until) != NEED_TOTALS;
    return is_needed ? &reading->unread.rows.sink : NULL;
}

static struct error *read_block(struct reading *reading, struct block_source *source,
                                const struct block_header *header)
{
    bool is_rows = is_batch(reading, header);
    struct cursor records = {0};
    reading->parser.sink = receiver_of(reading, header);
    enum payload_status status = reading->parser.sink ? block_read_payload(source, header, &records)
                                                      : block_skip_payload(source, header);
    reading->is_cut = status == PAYLOAD_CUT;
    if (reading->is_cut)
        return NULL;
    bool is_out_of_time = is_rows && (header->until < header->begin || header->until >= MAX_TIME ||
                                      header->begin < reading->parser.recording->end);
    if (status == PAYLOAD_DAMAGED || is_out_of_time || reading->parser.is_foreign) {
        note_fault(reading);
        return NULL;
    }
    if (is_rows && !reading->has_rows && reading->is_whole_input)
        reading->parser.requests_begin = header->begin;
    bool has_records = is_rows || header->kind == BLOCK_NAMES || has_unread_totals(reading, header);
    if (has_records && !record_parser_read(&reading->parser, records))
        note_fault(reading);
    if (reading->parser.refusal)
        return error_new(ERROR_FAILED, "%s is refused: %s", reading->name,
                         reading->parser.refusal->message);
    if (reading->parser.is_foreign)
        return NULL;
    if (header->kind == BLOCK_ROWS && (header->flags & BLOCK_COARSE) &&
        !recording_has_gap_at(reading->parser.recording, header->begin))
        ARRAY_PUSH(&reading->parser.recording->coarse,
                   {header->begin, header->until, header->flags & BLOCK_ROLLUP});
    reading->is_complete = header->kind == BLOCK_RECORDING_END;
    reading->segment_ended = block_ends_segment(header);
    if (is_rows)
        reading->is_in_batch = header->flags & BLOCK_CONTINUES;
    if (is_rows && !reading->is_in_batch)
        TRY(close_batch(reading, header));
    const struct read_filter *read_filter = reading->sink->read_filter;
    if (header->kind == BLOCK_SEGMENT_END && !reading->faults && read_filter &&
        read_filter->listener)
        read_filter->listener->segment_ended(read_filter->listener);
    return NULL;
}

static struct error *check_header(const struct reading *reading, const struct block_header *header)
{
    if (header->version > FORMAT_VERSION)
        return error_new(ERROR_FAILED,
                         "%s was written by a newer latmap (format %u; this one reads up to %u): "
                         "upgrade latmap",
                         reading->name, header->version, FORMAT_VERSION);
    if (!block_is_within_limits(header))
        return error_new(ERROR_FAILED,
                         "%s is refused: a block expands to more than the limit of %u MB, or of %u "
                         "times its size; latmap writes no such file, so record again",
                         reading->name, (unsigned)(MAX_BLOCK_SIZE / MIB), MAX_EXPANSION);
    return NULL;
}

struct error *reading_take_blocks(struct reading *reading, int descriptor)
{
    struct block_source *source = &reading->source;
    block_source_turn_to(source, descriptor);
    reading->is_cut = false;
    for (bool more = true; more;) {
        struct block_header header;
        uint64_t skipped = 0;
        more = block_next_header(source, &header, &skipped);
        /* What is left of a block that the file ends in is no damage. */
        if (skipped && (more || !reading->is_cut))
            note_fault(reading);
        if (!more)
            break;
        TRY(check_header(reading, &header));
        follow_sequence(reading, &header);
        /* Rows cannot be taken back, and the workdir's tail may hold the same time whole. */
        if (header.flags & BLOCK_CONTINUES && is_batch(reading, &header) && !reading->is_in_batch &&
            block_batch_is_cut(source, header))
            break;
        TRY(read_block(reading, source, &header));
        /* The recorder is in the middle of writing that block. */
        more = !(reading->is_cut && reading->is_live);
    }
    return source->read_error ? error_system(source->read_error, "cannot read %s", reading->name)
                              : NULL;
}

struct error *reading_judge(struct reading *reading, bool is_directory)
{
    struct recording *recording = reading->parser.recording;
    if (reading->lacks_first_segment && !reading->is_compacted) {
        reading->faults++;
        reading->first_fault = 0;
    }
    if (!reading->saw_block && !is_directory)
        return error_new(ERROR_FAILED, "%s is not a latmap recording", reading->name);
    if (!reading->has_rows && reading->is_live && !reading->faults && !reading->is_complete)
        return error_new(
            ERROR_NO_DATA,
            "no data yet: the recording into %s has only just begun; try again in a second",
            reading->name);
    if (!reading->has_rows && is_directory && !reading->faults && !reading->is_complete)
        return error_new(ERROR_NO_DATA,
                         "no data: %s is empty, as when a recorder is stopped in its first half "
                         "second; record again",
                         reading->name);
    if (!reading->has_rows && (reading->faults || !reading->is_complete))
        return error_new(ERROR_FAILED, "%s is %s, and no part of it can be read; record again",
                         reading->name, reading->faults ? "damaged" : "cut short");
    double end = (double)recording->end / 1e9;
    if (reading->begins_late && reading->is_compacted)
        recording_warn(recording, "dropped",
                       "%s covers %.1f s to %.1f s of the recording; earlier time was dropped to "
                       "fit --max-size",
                       reading->name, (double)recording->begin / 1e9, end);
    if (reading->faults)
        recording_warn(recording, "damage",
                       "%s is damaged after %.1f s; of %.1f s to %.1f s%s, %.1f s could be read, "
                       "and names that could not stand as [lost]",
                       reading->name, (double)reading->first_fault / 1e9,
                       (double)recording->begin / 1e9, end,
                       reading->is_complete ? "" : ", where it breaks off",
                       (double)(recording->end - recording->begin - reading->unreadable) / 1e9);
    else if (!reading->is_complete && reading->is_live)
        recording_warn(recording, WARNING_LIVE, "%s is still being recorded; this is up to %.1f s",
                       reading->name, end);
    else if (!reading->is_complete)
        recording_warn(recording, "incomplete",
                       "%s is incomplete: it stops at %.1f s, because the recorder failed, or it "
                       "was cut or copied before the end",
                       reading->name, end);
    return NULL;
}

void reading_free(struct reading *reading)
{
    block_source_free(&reading->source);
    record_parser_free(&reading->parser);
}
