#include "code_cache.h"

#include "base/search.h"
#include "base/units.h"

#define MOST_BYTES (48 * MIB)

void *code_cache_find(const struct code_cache *cache, uint64_t address)
{
    size_t index = FIRST_AFTER(&cache->items, end, address);
    struct cached_code *code = index < cache->items.count ? cache->items.items[index].code : NULL;
    return code && code->range.start <= address ? code : NULL;
}

void code_cache_add(struct code_cache *cache, struct cached_code *code)
{
    if (cache->size > MOST_BYTES)
        code_cache_free(cache);
    size_t first = FIRST_AFTER(&cache->items, end, code->range.start), end = first;
    for (; end < cache->items.count && cache->items.items[end].code->range.start < code->range.end;
         end++) {
        cache->size -= cache->items.items[end].code->size;
        free(cache->items.items[end].code);
    }
    size_t later = cache->items.count - end;
    ARRAY_PUSH(&cache->items, {0});
    struct code_cache_item *items = cache->items.items;
    memmove(items + first + 1, items + end, later * sizeof(*items));
    items[first] = (struct code_cache_item){code->range.end, code};
    cache->items.count = first + 1 + later;
    cache->size += code->size;
}

void code_cache_free(struct code_cache *cache)
{
    ARRAY_FOR_EACH (item, &cache->items)
        free(item->code);
    ARRAY_FREE(&cache->items);
    cache->size = 0;
}
