#include "latmap/symbol/jit_index.h"

#define BLOCK_BITS 10
/* Bounds a search in a block that has been rewritten very often. */
#define MAX_STEPS 4096
/* What an index may take even when the others have used up the budget. */
#define LEAST_BYTES (MIB / 16)

struct block {
    uint64_t number;
    uint32_t newest;
};

struct jit_index jit_index_of(struct jit_budget *budget)
{
    return (struct jit_index){budget, .blocks = TABLE_OF(struct block, number)};
}

void jit_index_free(struct jit_index *index)
{
    index->budget->bytes -= index->bytes;
    ARRAY_FREE(&index->symbols);
    ARRAY_FREE(&index->links);
    table_free(&index->blocks);
    buffer_free(&index->text);
    *index = jit_index_of(index->budget);
}

struct jit_symbol *jit_index_find(const struct jit_index *index, uint64_t address, uint64_t time)
{
    const struct block *block = table_find(&index->blocks, &(uint64_t){address >> BLOCK_BITS});
    uint32_t next = block ? block->newest : 0;
    for (unsigned steps = 0; next && steps < MAX_STEPS; steps++) {
        const struct jit_link *link = &index->links.items[next - 1];
        struct jit_symbol *symbol = &index->symbols.items[link->symbol];
        if (address - symbol->start < symbol->size && symbol->since <= time)
            return *jit_symbol_name(index, symbol) ? symbol : NULL;
        next = link->older;
    }
    return NULL;
}

/* At most. */
static size_t cost_of(const struct jit_symbol *symbol, size_t name_length)
{
    size_t blocks = (symbol->size >> BLOCK_BITS) + 1;
    return sizeof(*symbol) + name_length + 1 +
           blocks * 2 * (sizeof(struct jit_link) + sizeof(struct block));
}

static void append(struct jit_index *index, struct jit_symbol symbol, const char *name,
                   size_t length)
{
    symbol.name = (uint32_t)index->text.size;
    buffer_append(&index->text, name, length);
    buffer_append(&index->text, "", 1);
    uint64_t last = (symbol.start + symbol.size - 1) >> BLOCK_BITS;
    for (uint64_t number = symbol.start >> BLOCK_BITS; number <= last; number++) {
        struct block *block = table_insert(&index->blocks, &number, NULL);
        ARRAY_PUSH(&index->links, {(uint32_t)index->symbols.count, block->newest});
        block->newest = (uint32_t)index->links.count;
    }
    ARRAY_PUSH(&index->symbols, symbol);
    index->bytes += cost_of(&symbol, length);
    index->budget->bytes += cost_of(&symbol, length);
}

/*
 * Keeps the newest that fit, less older ones whose very range was written again. What replaced a
 * symbol is newer than it, so dropping from the old end never uncovers a wrong name.
 */
static void shrink(struct jit_index *index, size_t room)
{
    CLEANUP(jit_index_free) struct jit_index old = *index;
    *index = jit_index_of(old.budget);
    struct table starts = SET_OF(uint64_t[2]);
    number_list kept = {0};
    for (size_t i = old.symbols.count, bytes = 0; i--;) {
        const struct jit_symbol *symbol = &old.symbols.items[i];
        bool is_current;
        table_insert(&starts, (uint64_t[]){symbol->start, symbol->size}, &is_current);
        if (!is_current && bytes > room / 2)
            continue;
        bytes += cost_of(symbol, strlen(jit_symbol_name(&old, symbol)));
        if (bytes > room) {
            old.budget->has_forgotten = true;
            break;
        }
        ARRAY_PUSH(&kept, (uint32_t)i);
    }
    table_free(&starts);
    while (kept.count) {
        const struct jit_symbol *symbol = &old.symbols.items[kept.items[--kept.count]];
        const char *name = jit_symbol_name(&old, symbol);
        append(index, *symbol, name, strlen(name));
    }
    ARRAY_FREE(&kept);
}

void jit_index_add(struct jit_index *index, const struct jit_record *record)
{
    struct jit_symbol symbol = {record->start, record->time, (uint32_t)record->size};
    if (record->kind == JIT_LOAD) {
        append(index, symbol, record->name, record->name_length);
    } else if (record->kind == JIT_MOVE) {
        const struct jit_symbol *moved = jit_index_find(index, record->old_start, record->time);
        AUTO_FREE char *name = string_copy(moved ? jit_symbol_name(index, moved) : "");
        append(index, (struct jit_symbol){record->old_start, symbol.since, symbol.size}, "", 0);
        append(index, symbol, name, strlen(name));
    }
    if (index->bytes > MAX_JIT_INDEX_BYTES ||
        (index->budget->bytes > MAX_JIT_BYTES && index->bytes > LEAST_BYTES))
        shrink(index, index->bytes / 2);
}
