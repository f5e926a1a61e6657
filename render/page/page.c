/* render -f html: one file with the slices of a recording, and a script that selects from them. */
#include "analysis/causes/folding.h"
#include "base/gzip_writer.h"
#include "content.h"

/* The files in web/page/, which the build embeds. */
extern const unsigned char viewer_markup[], viewer_style[], viewer_script[];

static int compare_by_running(const void *first, const void *second, void *context)
{
    const struct profile_thread *threads = context;
    thread_id a = *(const thread_id *)first, b = *(const thread_id *)second;
    return COMPARE(threads[b].ran, threads[a].ran) ?: COMPARE(a, b);
}

static void number_threads(struct page *page)
{
    const struct profile *profile = page->profile;
    for (thread_id id = 0; id < profile->threads.count; id++)
        if (page_shows_thread(profile, id))
            ARRAY_PUSH(&page->threads, id);
    if (page->threads.count)
        qsort_r(page->threads.items, page->threads.count, sizeof(thread_id), compare_by_running,
                profile->threads.items);
    page->lane_of = allocate(profile->threads.count + 1, sizeof(*page->lane_of));
    for (uint32_t lane = 0; lane < page->threads.count; lane++)
        page->lane_of[page->threads.items[lane]] = lane;
}

static void number_stalls(struct page *page)
{
    const struct slices *slices = profile_slices(page->profile);
    for (uint32_t i = 0; i < slices->stacks.cells.count; i++) {
        const struct grid_cell *cell = grid_cell(&slices->stacks, i);
        if (page->tree.stack_ends[i] == NODE_ROOT || cell->key.counter != COUNTER_TIME ||
            !stalls_at(&slices->stalls, cell->key.stall))
            continue;
        struct page_stall *stall = table_insert(&page->stalls, &cell->key.stall, NULL);
        if (!stall->heaviest || cell->value > stall->heaviest->value)
            stall->heaviest = cell;
    }
}

static int compare_names(const void *first, const void *second, void *catalog)
{
    return strcmp(catalog_string(catalog, *(const string_id *)first),
                  catalog_string(catalog, *(const string_id *)second));
}

/* In alphabetical order, so that the script sorts by number. */
static void number_names(struct page *page)
{
    number_list names = {0};
    for (node_id id = 0; id < page->tree.nodes.count; id++) {
        bool added;
        string_id name = page_tree_node(&page->tree, id)->key.name;
        table_insert(&page->names, &name, &added);
        if (added)
            ARRAY_PUSH(&names, name);
    }
    if (names.count)
        qsort_r(names.items, names.count, sizeof(string_id), compare_names, page->profile->catalog);
    table_clear(&page->names);
    ARRAY_FOR_EACH (name, &names)
        table_insert(&page->names, name, NULL);
    ARRAY_FREE(&names);
}

static void page_free(struct page *page)
{
    page_tree_free(&page->tree);
    folding_free(&page->folding);
    ARRAY_FREE(&page->parts);
    table_free(&page->labels);
    ARRAY_FREE(&page->threads);
    free(page->lane_of);
    table_free(&page->names);
    table_free(&page->stalls);
}

static void append_content(struct buffer *into, const struct profile *profile,
                           const struct output_options *options)
{
    CLEANUP(page_free)
    struct page page = {profile,
                        options,
                        page_parts_of(profile),
                        folding_of(profile, options->all_frames),
                        .names = SET_OF(string_id),
                        .stalls = TABLE_OF(struct page_stall, id),
                        .labels = SET_OF(string_id)};
    page.tree = page_tree_build(&page.folding, &page.parts, options);
    number_threads(&page);
    number_stalls(&page);
    number_names(&page);
    CLEANUP(buffer_free) struct buffer requests = {0};
    page_append_requests(&requests, &page);
    page_append_facts(into, &page);
    page_append_tables(into, &page);
    buffer_append(into, requests.bytes, requests.size);
}

static void write_base64(FILE *out, const unsigned char *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        uint32_t group = 0;
        for (size_t i = at; i < at + 3; i++)
            group = group << 8 | (i < size ? bytes[i] : 0);
        for (size_t i = 0; i < 4; i++)
            putc_unlocked(at + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=', out);
    }
}

/* No name from a recording is ever part of the markup: all of them are in here. */
static void write_packed(FILE *out, const struct buffer *content)
{
    AUTO_FREE char *packed = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&packed, &size);
    if (!memory)
        abort();
    struct gzip_writer *gzip = gzip_writer_new(memory);
    gzip_write(gzip, content->bytes, content->size);
    gzip_writer_finish(gzip);
    fclose(memory);
    write_base64(out, (const unsigned char *)packed, size);
}

void write_page(FILE *out, const struct profile *profile, const struct output_options *options)
{
    CLEANUP(buffer_free) struct buffer content = {0};
    append_content(&content, profile, options);
    fprintf(out, "%s<style>\n%s</style>\n<script id=\"data\" type=\"application/gzip\">",
            viewer_markup, viewer_style);
    write_packed(out, &content);
    fprintf(out, "</script>\n<script>\n\"use strict\";\n%s</script>\n", viewer_script);
}
