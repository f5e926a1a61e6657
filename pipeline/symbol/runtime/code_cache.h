/* What has been read of a runtime's generated code, by address. All zeroes is an empty one. */
#pragma once

#include "base/array.h"
#include "symbol/elf/address_range.h"

/* An entry begins with this, and is one allocation. */
struct cached_code {
    struct address_range range;
    size_t size;
};

struct code_cache {
    ARRAY(struct code_cache_item {
        uint64_t end;
        struct cached_code *code;
    })
    items;
    size_t size;
};

/* The entry that holds `address`, or NULL. */
void *code_cache_find(const struct code_cache *cache, uint64_t address);

/* Takes `code`, and frees the entries that it overlaps. When the cache is full, it frees all. */
void code_cache_add(struct code_cache *cache, struct cached_code *code);

void code_cache_free(struct code_cache *cache);
