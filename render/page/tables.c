#include "content.h"

/* A cell's measure is its state, TREE_IDLE, or one of these. */
enum {
    MEASURE_DIVIDEND = TREE_STATE_COUNT,
    MEASURE_DIVISOR,
};

enum column {
    COLUMN_SLOT,
    COLUMN_THREAD,
    COLUMN_MEASURE,
    COLUMN_SLOTS,
    COLUMN_LENGTH_CLASS,
    COLUMN_STALL,
    COLUMN_NODE,
    COLUMN_SAMPLES,
    COLUMN_COUNT,
};

struct page_row {
    uint32_t columns[COLUMN_COUNT];
    uint64_t value;
};

typedef ARRAY(struct page_row) page_rows;

/* By slot and node first: their differences are small, and the script sums in order of memory. */
static int compare_rows(const void *first, const void *second)
{
    const struct page_row *a = first, *b = second;
    int order = COMPARE(a->columns[COLUMN_SLOT], b->columns[COLUMN_SLOT])
                    ?: COMPARE(a->columns[COLUMN_NODE], b->columns[COLUMN_NODE]);
    order = order ?: COMPARE(a->columns[COLUMN_MEASURE], b->columns[COLUMN_MEASURE]);
    for (enum column column = COLUMN_THREAD; !order && column < COLUMN_NODE; column++)
        order = COMPARE(a->columns[column], b->columns[column]);
    return order;
}

static void merge_like_rows(page_rows *rows)
{
    size_t kept = 0;
    ARRAY_SORT(rows, compare_rows);
    ARRAY_FOR_EACH (row, rows) {
        if (kept && !compare_rows(&rows->items[kept - 1], row)) {
            rows->items[kept - 1].value += row->value;
            rows->items[kept - 1].columns[COLUMN_SAMPLES] += row->columns[COLUMN_SAMPLES];
        } else {
            rows->items[kept++] = *row;
        }
    }
    rows->count = kept;
}

/* Writes so many columns, then the values, and frees the rows. Slots and nodes are differences,
 * modulo 2^32. */
static void append_rows(struct buffer *into, page_rows *rows, enum column column_count)
{
    merge_like_rows(rows);
    buffer_append_varint(into, rows->count);
    for (enum column column = 0; column < column_count; column++) {
        uint32_t base = 0;
        ARRAY_FOR_EACH (row, rows) {
            buffer_append_varint(into, (uint32_t)(row->columns[column] - base));
            base = column == COLUMN_SLOT || column == COLUMN_NODE ? row->columns[column] : 0;
        }
    }
    ARRAY_FOR_EACH (row, rows)
        buffer_append_varint(into, row->value);
    ARRAY_FREE(rows);
}

static void append_nodes(struct buffer *into, const struct page *page)
{
    const struct page_tree *tree = &page->tree;
    buffer_append_varint(into, tree->nodes.count);
    for (node_id id = 0; id < tree->nodes.count; id++)
        buffer_append_varint(into, id - page_tree_node(tree, id)->key.parent);
    for (node_id id = 0; id < tree->nodes.count; id++) {
        const void *name = table_find(&page->names, &page_tree_node(tree, id)->key.name);
        buffer_append_varint(into, table_index(&page->names, name));
    }
    for (node_id id = 0; id < tree->nodes.count; id++)
        buffer_append_varint(into, page_tree_node(tree, id)->kind);
}

static void push_count(page_rows *rows, struct page_row row, uint32_t measure,
                       struct event_count count)
{
    row.columns[COLUMN_MEASURE] = measure;
    row.columns[COLUMN_SAMPLES] = (uint32_t)count.samples;
    row.value = count.count;
    if (count.samples || count.count)
        ARRAY_PUSH(rows, row);
}

static void push_cell(page_rows *rows, const struct page *page, uint32_t index)
{
    const struct grid_cell *cell = grid_cell(&profile_slices(page->profile)->stacks, index);
    const struct grid_key *key = &cell->key;
    const void *stall = table_find(&page->stalls, &key->stall);
    struct page_row row = {{
        [COLUMN_SLOT] = key->slot,
        [COLUMN_THREAD] = page->lane_of[key->thread],
        [COLUMN_SLOTS] = key->slots,
        [COLUMN_LENGTH_CLASS] = key->length_class,
        [COLUMN_STALL] = stall ? table_index(&page->stalls, stall) + 1 : 0,
        [COLUMN_NODE] = page->tree.stack_ends[index],
    }};
    if (key->counter == COUNTER_TIME)
        push_count(rows, row, page->tree.is_idle[index] ? TREE_IDLE : key->state,
                   (struct event_count){.count = cell->value});

    /* As a profile of two counters, which are the ratio's. */
    struct ratio ratio = page->profile->ratio;
    struct event_count own = {cell->samples, cell->value}, none = {0};
    struct event_count events[] = {key->counter == ratio.dividend ? own : none,
                                   key->counter == ratio.divisor ? own : none};
    ratio.dividend = 0;
    ratio.divisor = 1;
    struct ratio_counts counts = ratio_counts_of(&ratio, events);
    push_count(rows, row, MEASURE_DIVIDEND, counts.dividend);
    push_count(rows, row, MEASURE_DIVISOR, counts.divisor);
}

static void append_cells(struct buffer *into, const struct page *page)
{
    page_rows rows = {0};
    uint32_t count = profile_slices(page->profile)->stacks.cells.count;
    ARRAY_RESERVE(&rows, (size_t)count + 1);
    for (uint32_t i = 0; i < count; i++)
        if (page->tree.stack_ends[i] != NODE_ROOT)
            push_cell(&rows, page, i);
    append_rows(into, &rows, COLUMN_COUNT);
}

static void append_live_summary(struct buffer *into, const struct page *page,
                                const struct grid *grid, bool by_thread)
{
    page_rows rows = {0};
    for (uint32_t i = 0; i < grid->cells.count && profile_has_time_axis(page->profile); i++) {
        const struct grid_key *key = &grid_cell(grid, i)->key;
        if (key->thread == NO_THREAD || page_shows_thread(page->profile, key->thread))
            ARRAY_PUSH(&rows, {{key->slot, by_thread ? page->lane_of[key->thread] : 0, key->state,
                                key->slots, key->length_class},
                               grid_cell(grid, i)->value});
    }
    append_rows(into, &rows, COLUMN_LENGTH_CLASS + 1);
}

void page_append_tables(struct buffer *into, const struct page *page)
{
    append_nodes(into, page);
    append_cells(into, page);
    append_live_summary(into, page, &profile_slices(page->profile)->cpu, false);
    append_live_summary(into, page, &profile_slices(page->profile)->lengths, false);
    append_live_summary(into, page, &profile_slices(page->profile)->states, true);
}
