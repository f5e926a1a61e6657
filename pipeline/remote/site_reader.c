#include "site_reader.h"

struct named_site {
    uint64_t id;
    struct site site;
    bool is_found;
};

struct named_frame {
    uint64_t id;
    frame_id frame;
    bool is_found;
};

struct named_thread {
    struct named_thread_key {
        string_id name, title;
    } key;
    thread_id thread;
};

struct site_reader site_reader_new(struct catalog *catalog, uint32_t input)
{
    return (struct site_reader){catalog, input, TABLE_OF(struct named_site, id),
                                TABLE_OF(struct named_thread, key)};
}

void site_reader_want(struct site_reader *reader, uint64_t id)
{
    table_insert(&reader->sites, &id, NULL);
}

static string_id take_string(struct catalog *catalog, struct cursor *row)
{
    struct cursor text = row_array(row, 1);
    return text.left ? catalog_add_bytes(catalog, (const char *)text.at, text.left) : 0;
}

/* It stands for all threads of that name and title, on every host. */
static thread_id thread_named(struct site_reader *reader, struct named_thread_key key)
{
    bool is_new;
    struct named_thread *named = table_insert(&reader->threads, &key, &is_new);
    if (is_new) {
        process_id process = catalog_add_process(
            reader->catalog,
            &(struct process){{BIRTH_OF_MERGED | key.title, 0, reader->input}, .title = key.title});
        named->thread = catalog_add_thread(
            reader->catalog,
            &(struct thread){
                {BIRTH_OF_MERGED | reader->threads.count, 0, reader->input}, process, key.name});
    }
    return named->thread;
}

static struct named_thread_key take_names(struct catalog *catalog, struct cursor *row)
{
    string_id name = take_string(catalog, row);
    return (struct named_thread_key){name, take_string(catalog, row)};
}

/* A row of sites, with its stacks still as the ids of frames. */
struct stored_site {
    uint64_t id;
    struct named_thread_key thread, waker;
    string_id subject;
    uint8_t waker_kind;
    struct cursor stack, waker_stack;
};

static struct stored_site take_site(struct catalog *catalog, struct cursor *row)
{
    struct stored_site site = {cursor_u64(row)};
    site.thread = take_names(catalog, row);
    site.subject = take_string(catalog, row);
    site.stack = row_array(row, sizeof(uint64_t));
    site.waker_kind = cursor_u8(row);
    site.waker = take_names(catalog, row);
    site.waker_stack = row_array(row, sizeof(uint64_t));
    if ((site.waker_kind & ~WAKER_IS_RECORDED) > WAKER_KIND_COUNT)
        cursor_fail(row);
    return site;
}

static void want_frames(struct table *frames, struct cursor ids)
{
    while (ids.left)
        table_insert(frames, &(uint64_t){cursor_u64(&ids)}, NULL);
}

static void take_frame(struct catalog *catalog, struct table *frames, struct cursor *row)
{
    struct named_frame *named = table_find(frames, &(uint64_t){cursor_u64(row)});
    struct frame frame = {.name = take_string(catalog, row)};
    frame.module = take_string(catalog, row);
    frame.build_id = take_string(catalog, row);
    frame.file = take_string(catalog, row);
    frame.line = cursor_u32(row);
    frame.kind = cursor_u8(row);
    frame.offset = cursor_u64(row) & ~FRAME_TOKEN;
    if (!named || frame.kind >= FRAME_KIND_COUNT)
        cursor_fail(row);
    else
        *named = (struct named_frame){named->id, catalog_add_frame(catalog, &frame), true};
}

static stack_id stack_of(struct site_reader *reader, const struct table *frames, struct cursor ids)
{
    size_t depth = ids.left / sizeof(uint64_t);
    stack_id stack = depth > MAX_STACK_DEPTH ? STACK_TRUNCATED : STACK_EMPTY;
    for (size_t i = lesser(depth, MAX_STACK_DEPTH - (stack != STACK_EMPTY)); i--;) {
        struct cursor id = cursor_over(ids.at + i * sizeof(uint64_t), sizeof(uint64_t));
        const struct named_frame *named = table_find(frames, &(uint64_t){cursor_u64(&id)});
        reader->lacks_names |= !named->is_found;
        if (!named->is_found)
            return STACK_LOST;
        stack = catalog_add_stack(reader->catalog, stack, named->frame);
    }
    return stack;
}

static struct site site_of(struct site_reader *reader, const struct table *frames,
                           const struct stored_site *stored)
{
    struct site site = {stored->thread.name || stored->thread.title
                            ? thread_named(reader, stored->thread)
                            : NO_THREAD,
                        stored->subject, stack_of(reader, frames, stored->stack)};
    unsigned kind = stored->waker_kind & ~WAKER_IS_RECORDED;
    if (kind) {
        struct waker waker = {kind - 1,
                              stored->waker_kind & WAKER_IS_RECORDED
                                  ? thread_named(reader, stored->waker)
                                  : NO_THREAD,
                              stored->waker.name};
        waker.stack = stack_of(reader, frames, stored->waker_stack);
        site.waker = catalog_add_waker(reader->catalog, &waker);
    }
    return site;
}

static struct error *select_named(struct clickhouse *server, const struct table *ids,
                                  const char *table, const char *columns, struct time_range utc,
                                  struct cursor *rows)
{
    *rows = (struct cursor){0};
    return !ids->count
               ? NULL
               : clickhouse_select(server, ids, rows,
                                   "SELECT %s FROM %s PREWHERE id IN ids WHERE day BETWEEN "
                                   "toDate(%u) AND toDate(%u) LIMIT 1 BY id",
                                   columns + strlen("day, "), table, (unsigned)(utc.from / DAY),
                                   (unsigned)((utc.to - 1) / DAY));
}

struct error *site_reader_fetch(struct site_reader *reader, struct clickhouse *server,
                                struct time_range utc)
{
    struct cursor sites, rows;
    TRY(select_named(server, &reader->sites, "sites", SITE_COLUMNS, utc, &sites));
    /* The rows must outlast the next query. */
    AUTO_FREE char *answer = server->answer.bytes;
    server->answer = (struct buffer){0};
    sites = cursor_over(answer, sites.left);
    CLEANUP(table_free) struct table frames = TABLE_OF(struct named_frame, id);
    for (rows = sites; rows.left;) {
        struct stored_site stored = take_site(reader->catalog, &rows);
        want_frames(&frames, stored.stack);
        want_frames(&frames, stored.waker_stack);
    }
    TRY(clickhouse_check(server, &rows));
    TRY(select_named(server, &frames, "frames", FRAME_COLUMNS, utc, &rows));
    while (rows.left)
        take_frame(reader->catalog, &frames, &rows);
    TRY(clickhouse_check(server, &rows));
    while (sites.left) {
        struct stored_site stored = take_site(reader->catalog, &sites);
        struct named_site *named = table_insert(&reader->sites, &stored.id, NULL);
        *named = (struct named_site){stored.id, site_of(reader, &frames, &stored), true};
    }
    return NULL;
}

thread_id site_reader_unnamed_thread(struct site_reader *reader)
{
    return thread_named(reader, (struct named_thread_key){0});
}

struct site site_reader_find(struct site_reader *reader, uint64_t id)
{
    const struct named_site *named = table_find(&reader->sites, &id);
    bool is_found = named && named->is_found;
    struct site site = is_found ? named->site : (struct site){NO_THREAD, .stack = STACK_LOST};
    reader->lacks_names |= !is_found;
    if (site.thread == NO_THREAD)
        site.thread = site_reader_unnamed_thread(reader);
    return site;
}

void site_reader_free(struct site_reader *reader)
{
    table_free(&reader->sites);
    table_free(&reader->threads);
}
