#include "site_writer.h"

#include <xxhash.h>

struct entry {
    uint64_t id;
    size_t offset, size; /* in the dictionary's rows */
};

struct known_site {
    struct site site;
    uint64_t id;
};

struct site_writer site_writer_new(void)
{
    return (struct site_writer){.frames.entries = TABLE_OF(struct entry, id),
                                .sites.entries = TABLE_OF(struct entry, id),
                                .known = TABLE_OF(struct known_site, site)};
}

void site_writer_turn_to(struct site_writer *writer, const struct catalog *catalog, uint16_t day)
{
    writer->catalog = catalog;
    writer->day = day;
    writer->frame_ids.count = 0;
    table_clear(&writer->known);
}

/* The id is a hash of all columns after it. */
static uint64_t enter(struct dictionary *dictionary, uint16_t day, const struct buffer *columns)
{
    uint64_t id = XXH3_64bits(columns->bytes, columns->size);
    bool is_new;
    struct entry *entry = table_insert(&dictionary->entries, &id, &is_new);
    if (!is_new)
        return id;
    entry->offset = dictionary->rows.size;
    row_put_u16(&dictionary->rows, day);
    row_put_u64(&dictionary->rows, id);
    buffer_append(&dictionary->rows, columns->bytes, columns->size);
    entry->size = dictionary->rows.size - entry->offset;
    return id;
}

static void put_string(struct buffer *row, const struct site_writer *writer, string_id id)
{
    row_put_text(row, catalog_string(writer->catalog, id));
}

static uint64_t id_of_frame(struct site_writer *writer, frame_id id)
{
    ARRAY_EXTEND(&writer->frame_ids, (size_t)id + 1);
    if (writer->frame_ids.items[id])
        return writer->frame_ids.items[id];
    const struct frame *frame = catalog_frame(writer->catalog, id);
    CLEANUP(buffer_free) struct buffer row = {0};
    put_string(&row, writer, frame->name);
    put_string(&row, writer, frame->module);
    put_string(&row, writer, frame->build_id);
    put_string(&row, writer, frame->file);
    row_put_u32(&row, frame->line);
    row_put_u8(&row, (uint8_t)frame->kind);
    /* Other addresses mean nothing on another host. */
    bool is_in_file = frame->module && frame->kind != FRAME_JIT && frame->kind != FRAME_KERNEL;
    row_put_u64(&row, is_in_file ? frame->offset : frame_marks(frame));
    return writer->frame_ids.items[id] = enter(&writer->frames, writer->day, &row);
}

/* The leaf first. */
static void put_stack(struct buffer *row, struct site_writer *writer, stack_id stack)
{
    uint64_t depth = 0;
    for (stack_id at = stack; at != STACK_EMPTY; at = catalog_stack(writer->catalog, at)->caller)
        depth++;
    buffer_append_varint(row, depth);
    for (stack_id at = stack; at != STACK_EMPTY; at = catalog_stack(writer->catalog, at)->caller)
        row_put_u64(row, id_of_frame(writer, catalog_stack(writer->catalog, at)->frame));
}

static void put_thread(struct buffer *row, const struct site_writer *writer, thread_id id,
                       string_id other_name)
{
    const struct thread *thread = id == NO_THREAD ? NULL : catalog_thread(writer->catalog, id);
    put_string(row, writer, thread ? thread->name : other_name);
    put_string(row, writer, thread ? catalog_process(writer->catalog, thread->process)->title : 0);
}

uint64_t site_writer_id(struct site_writer *writer, struct site site)
{
    bool is_new;
    struct known_site *known = table_insert(&writer->known, &site, &is_new);
    if (!is_new)
        return known->id;
    CLEANUP(buffer_free) struct buffer row = {0};
    put_thread(&row, writer, site.thread, 0);
    put_string(&row, writer, site.subject);
    put_stack(&row, writer, site.stack);
    struct waker waker = site.waker == NO_WAKER ? (struct waker){.thread = NO_THREAD}
                                                : *catalog_waker(writer->catalog, site.waker);
    row_put_u8(&row, (uint8_t)((site.waker != NO_WAKER) + waker.kind +
                               (waker.thread == NO_THREAD ? 0 : WAKER_IS_RECORDED)));
    put_thread(&row, writer, waker.thread, waker.name);
    put_stack(&row, writer, waker.stack);
    return known->id = enter(&writer->sites, writer->day, &row);
}

static struct error *send_missing(struct dictionary *dictionary, struct clickhouse *server,
                                  uint16_t day, const char *table, const char *columns)
{
    if (!dictionary->entries.count)
        return NULL;
    struct cursor found;
    TRY(clickhouse_select(server, &dictionary->entries, &found,
                          "SELECT id FROM %s WHERE day = toDate(%u) AND id IN ids", table, day));
    while (found.left)
        table_remove(&dictionary->entries, &(uint64_t){cursor_u64(&found)});
    TRY(clickhouse_check(server, &found));
    CLEANUP(buffer_free) struct buffer rows = {0};
    for (uint32_t i = 0; i < dictionary->entries.count; i++) {
        const struct entry *entry = table_at(&dictionary->entries, i);
        buffer_append(&rows, dictionary->rows.bytes + entry->offset, entry->size);
    }
    table_clear(&dictionary->entries);
    dictionary->rows.size = 0;
    return clickhouse_insert(server, table, columns, &rows);
}

struct error *site_writer_send(struct site_writer *writer, struct clickhouse *server)
{
    TRY(send_missing(&writer->frames, server, writer->day, "frames", FRAME_COLUMNS));
    return send_missing(&writer->sites, server, writer->day, "sites", SITE_COLUMNS);
}

void site_writer_free(struct site_writer *writer)
{
    table_free(&writer->frames.entries);
    buffer_free(&writer->frames.rows);
    table_free(&writer->sites.entries);
    buffer_free(&writer->sites.rows);
    ARRAY_FREE(&writer->frame_ids);
    table_free(&writer->known);
}
