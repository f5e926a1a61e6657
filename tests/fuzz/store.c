/*
 * The workdir reader, the query over what it read, and one output. An input is four bytes that
 * choose the form, the selection, the format and a number of rounds, and then the content.
 *
 * Checksums would stop every mutation, so unless the form is raw, the content describes blocks: a
 * byte with the kind and faults, a byte of flags, a duration, a size, and that many bytes of
 * records.
 */
#include "fuzz.h"

#include <fcntl.h>
#include <unistd.h>

#include "analysis/requests/request_view.h"
#include "base/file.h"
#include "cmd/common/load.h"
#include "compact/compactor.h"
#include "compact/downsampler.h"
#include "render/formats.h"
#include "store/block.h"
#include "store/reader.h"
#include "store/writer.h"

/* Longer inputs could spell out more text than an output can write in no time. */
#define MOST_BYTES 8192

enum form {
    IS_RAW = 1,
    IS_DIRECTORY = 2,
    HAS_ROLLUPS = 4,
    IS_MERGED = 8, /* as the recorder does to segments that its caller could have replaced */
};

enum block_control {
    KIND_BITS = 7,
    FOLLOWS_A_LOST_BLOCK = 8,
    IS_DAMAGED = 16,
    GOES_BACK = 32,
    FOLLOWS_A_LOST_SEGMENT = 64,
};

struct forgery {
    int directory; /* or -1 for a stream */
    struct buffer bytes;
    uint32_t segment, sequence;
    uint64_t segment_begin, now;
};

static char folder[32];

static void remove_folder(void)
{
    rmdir(folder);
}

static int open_folder(void)
{
    if (!*folder) {
        snprintf(folder, sizeof(folder), "%s/latmap-XXXXXX",
                 access("/dev/shm", W_OK) ? "/tmp" : "/dev/shm");
        if (!mkdtemp(folder) || atexit(remove_folder))
            abort();
    }
    return workdir_open_inside(AT_FDCWD, folder);
}

static void end_segment(struct forgery *forgery)
{
    if (forgery->directory >= 0 && forgery->bytes.size) {
        AUTO_CLOSE int file = workdir_create_segment(forgery->directory, forgery->segment);
        if (!write_fully(file, forgery->bytes.bytes, forgery->bytes.size))
            abort();
        forgery->bytes.size = 0;
    }
    forgery->segment++;
    forgery->sequence = 0;
    forgery->segment_begin = forgery->now;
}

static void add_block(struct forgery *forgery, struct cursor *input)
{
    static ZSTD_CCtx *compressor;
    compressor = compressor ?: ZSTD_createCCtx();
    uint8_t control = cursor_u8(input);
    struct block_header header = {.kind = control & KIND_BITS, .flags = cursor_u8(input)};
    uint64_t duration = cursor_varint(input), size = cursor_varint(input);
    struct cursor records = cursor_split(input, size < input->left ? size : input->left);
    header.segment = forgery->segment;
    forgery->sequence += !!(control & FOLLOWS_A_LOST_BLOCK);
    header.sequence = forgery->sequence++;
    header.begin =
        header.kind == BLOCK_ROWS && !(control & GOES_BACK) ? forgery->now : forgery->segment_begin;
    header.until = forgery->now += duration;
    block_pack(compressor, header, (const char *)records.at, records.left, &forgery->bytes);
    if (control & IS_DAMAGED)
        forgery->bytes.bytes[forgery->bytes.size - 1] ^= 1;
    if (block_ends_segment(&header))
        end_segment(forgery);
    forgery->segment += !!(control & FOLLOWS_A_LOST_SEGMENT);
}

/* Returns the path to read. */
static const char *forge(int directory, struct cursor content, unsigned form, unsigned rounds)
{
    struct forgery forgery = {directory, .segment = 1};
    buffer_reserve(&forgery.bytes, 1);
    if (form & IS_RAW)
        buffer_append(&forgery.bytes, content.at, content.left);
    for (; !(form & IS_RAW) && rounds; rounds--)
        for (struct cursor input = content; input.left && forgery.segment < 20;)
            add_block(&forgery, &input);
    end_segment(&forgery);
    const char *path =
        directory >= 0 ? folder : fuzz_file((uint8_t *)forgery.bytes.bytes, forgery.bytes.size);
    buffer_free(&forgery.bytes);
    return path;
}

static void merge_first_segment(int directory, unsigned choice)
{
    AUTO_CLOSE int segment = workdir_open_own_segment(directory, 1);
    AUTO_CLOSE int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    CLEANUP(recording_free) struct recording recording = {0};
    CLEANUP(store_writer_cleanup)
    struct store_writer *writer = store_writer_to_stream(nowhere, catalog, &recording);
    store_writer_begin_draft(writer, 1, BLOCK_COARSE);
    CLEANUP(downsampler_free) struct downsampler downsampler;
    downsampler_init(&downsampler,
                     (struct coarseness){5 * SECOND, choice & 2, choice & 1, choice & 12}, 0,
                     catalog, &recording, store_writer_sink(writer));
    error_free(store_read_segment(segment, catalog, &recording, &downsampler.sink)
                   ?: downsampler_finish(&downsampler) ?: store_writer_end_draft(writer));
}

/* As cmd/ would make it. */
static struct selection selection_for(const struct format *format, unsigned choice)
{
    struct selection selection = {.min_wait = choice & 4 ? MILLISECOND : 0,
                                  .min_busy = choice & 8 ? MILLISECOND : 0,
                                  .hide_idle = choice & 16,
                                  .event = choice & 32 ? "faults" : NULL,
                                  .keeps_lines = format->needs_lines,
                                  .keeps_wakers = choice & 64};
    if (choice & 128) {
        selection.view = &request_view;
        selection.slowest_share = selection.event ? 0.1 : 0;
        selection.event = NULL;
    }
    if (choice & 1)
        selection.from = (struct moment){MOMENT_SINCE_START, 7500 * MILLISECOND};
    if (choice & 2)
        selection.to = (struct moment){MOMENT_SINCE_START, choice & 1 ? 9 * SECOND : SECOND / 2};
    return selection;
}

/* Every nanosecond of a thread stands under exactly one stack. */
static void check_conservation(const struct profile *profile, const struct selection *selection)
{
    uint64_t of_stacks = 0, of_threads = 0;
    for (uint32_t i = 0; i < profile->stacks.count; i++)
        of_stacks += profile_stack_time(profile_stack(profile, i));
    ARRAY_FOR_EACH (thread, &profile->threads)
        of_threads += thread->observed;
    bool keeps_all = !selection->min_wait && !selection->min_busy && !selection->hide_idle;
    if (of_stacks != time_sum(profile->time) || (keeps_all && of_stacks != of_threads))
        abort();
}

static void query_and_write(const char *path, unsigned choice, const struct format *format)
{
    struct selection selection = selection_for(format, choice);
    CLEANUP(profile_cleanup) struct profile *profile = NULL;
    CLEANUP(error_cleanup)
    struct error *error =
        profile_load(&path, 1, &(struct import_options){0}, &selection, format->analyses, &profile);
    if (error || !time_sum(profile->time))
        return;
    check_conservation(profile_timed(profile), &selection);
    if (format->needs_time_axis && !profile_has_time_axis(profile))
        return;
    FILE *nowhere = fopen("/dev/null", "we");
    if (!nowhere)
        abort();
    format->write(nowhere, profile, &(struct output_options){.wakers = selection.keeps_wakers});
    fclose(nowhere);
}

/* Pictures are slow, and have the layout of the SVG. */
static const struct format *format_numbered(unsigned number)
{
    for (const struct format *format = formats;; format = format[1].name ? format + 1 : formats)
        if (format->write && !number--)
            return format;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    unsigned form = cursor_u8(&input), choice = cursor_u8(&input);
    const struct format *format = format_numbered(cursor_u8(&input));
    unsigned rounds = cursor_u8(&input) % 10 + 1;
    if (input.failed || size > MOST_BYTES)
        return 0;
    AUTO_CLOSE int directory = form & IS_DIRECTORY ? open_folder() : -1;
    const char *path = forge(directory, input, form, rounds);
    if (directory >= 0 && (form & HAS_ROLLUPS))
        compactor_make_rollups(path, DAY - 5 * SECOND, 0); /* so that every period ends early on */
    if (directory >= 0 && (form & IS_MERGED))
        merge_first_segment(directory, choice);
    query_and_write(path, choice, format);
    if (directory >= 0)
        workdir_discard(&(struct workdir){directory});
    return 0;
}
