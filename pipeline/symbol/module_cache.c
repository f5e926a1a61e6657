#include "latmap/symbol/module_cache.h"

#include <xxhash.h>

#include "latmap/symbol/mapped_file.h"

/* Each holds one descriptor, or two with a debug file. */
#define MAX_OPEN_MODULES 384
/* A program that is run again and again, such as a compiler, should be loaded once. */
#define MAX_UNUSED_MODULES 48
/* A trim visits every module, so among thousands it is not done for each new mapping. */
#define MODULES_PER_SKIPPED_TRIM 128
#define MOST_SKIPPED_TRIMS 64

/* The newest module with this key, because an inode may be rewritten or reused. */
struct newest {
    uint64_t key;
    struct module *module;
};

static bool is_file_of(const struct module *module, const struct mapping *mapping)
{
    const struct mapping *origin = &module->origin;
    if (mapping->build_id_size) {
        /* A stripped copy has the same build id, but not the same symbols. */
        struct build_id ours = mapping_build_id(origin), theirs = mapping_build_id(mapping);
        return build_id_equal(&ours, &theirs) && !strcmp(origin->path, mapping->path);
    }
    if (!mapping->inode)
        return !origin->inode && !strcmp(origin->path, mapping->path);
    if (origin->inode_generation && mapping->inode_generation &&
        origin->inode_generation != mapping->inode_generation)
        return false;
    return origin->inode == mapping->inode && origin->device_major == mapping->device_major &&
           origin->device_minor == mapping->device_minor;
}

static uint64_t key_by_place(const struct mapping *mapping)
{
    uint64_t place[] = {mapping->inode, mapping->device_major, mapping->device_minor};
    return mapping->inode ? XXH3_64bits(place, sizeof(place))
                          : XXH3_64bits(mapping->path, strlen(mapping->path));
}

static uint64_t best_key(const struct mapping *mapping)
{
    if (!mapping->build_id_size)
        return key_by_place(mapping);
    struct build_id id = mapping_build_id(mapping);
    return XXH3_64bits_withSeed(mapping->path, strlen(mapping->path),
                                XXH3_64bits(id.bytes, sizeof(id.bytes)));
}

static struct module *find_newest(const struct module_cache *cache, const struct mapping *mapping)
{
    const struct newest *newest = table_find(&cache->newest, &(uint64_t){best_key(mapping)});
    return newest && is_file_of(newest->module, mapping) ? newest->module : NULL;
}

static void add(struct module_cache *cache, struct module *module)
{
    if (!cache->newest.entry_size)
        cache->newest = TABLE_OF(struct newest, key);
    module->keys[0] = key_by_place(&module->origin);
    module->keys[1] = best_key(&module->origin);
    for (size_t i = 0; i < COUNT_OF(module->keys); i++)
        ((struct newest *)table_insert(&cache->newest, &module->keys[i], NULL))->module = module;
    ARRAY_PUSH(&cache->modules, module);
}

static void discard(struct module_cache *cache, struct module *module)
{
    for (size_t i = 0; i < COUNT_OF(module->keys); i++) {
        const struct newest *newest = table_find(&cache->newest, &module->keys[i]);
        if (newest && newest->module == module)
            table_remove(&cache->newest, &module->keys[i]);
    }
    module_free(module);
}

static bool is_current(struct module *module, uint32_t pid, const struct mapping *mapping)
{
    return module_is_open(module) ? !module_was_rewritten(module)
                                  : module_open(module, pid, mapping) || !module->status.st_size;
}

struct module *module_cache_get(struct module_cache *cache, uint32_t pid,
                                const struct mapping *mapping)
{
    struct module *module = find_newest(cache, mapping);
    if (!module || !(cache->archive || is_current(module, pid, mapping))) {
        module = module_new(pid, mapping);
        module->archive = cache->archive;
        module->naming = cache->naming;
        module->roots = cache->roots;
        if (!cache->archive)
            module_open(module, pid, mapping);
        add(cache, module);
    }
    module->pid = pid;
    module->last_used = ++cache->clock;
    return module;
}

bool module_cache_use(struct module_cache *cache, struct module *module, uint32_t pid)
{
    module->last_used = ++cache->clock;
    module->pid = pid;
    return module_is_open(module) ||
           (!module->is_missing && module_open(module, pid, &module->origin));
}

static bool is_unused(const struct module *module)
{
    return !module->users;
}

static int compare_latest_first(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

/* Of the modules that pass `test`, those last used at this time or before exceed `limit`. */
static uint64_t excess_until(const struct module_cache *cache, bool (*test)(const struct module *),
                             size_t limit)
{
    ARRAY(uint64_t) times = {0};
    ARRAY_FOR_EACH (module, &cache->modules)
        if (test(*module))
            ARRAY_PUSH(&times, (*module)->last_used);
    uint64_t until = 0;
    if (times.count > limit) {
        ARRAY_SORT(&times, compare_latest_first);
        until = times.items[limit];
    }
    ARRAY_FREE(&times);
    return until;
}

void module_cache_trim(struct module_cache *cache)
{
    uint64_t until = excess_until(cache, is_unused, MAX_UNUSED_MODULES);
    size_t kept = 0;
    ARRAY_FOR_EACH (module, &cache->modules) {
        if (is_unused(*module) && (*module)->last_used <= until)
            discard(cache, *module);
        else
            cache->modules.items[kept++] = *module;
    }
    cache->modules.count = kept;

    until = excess_until(cache, module_is_open, MAX_OPEN_MODULES);
    ARRAY_FOR_EACH (module, &cache->modules) {
        if (module_is_open(*module) && (*module)->last_used <= until)
            module_close(*module);
        module_trim(*module);
    }
    cache->skipped_trims = 0;
}

void module_cache_trim_if_due(struct module_cache *cache)
{
    if (++cache->skipped_trims > cache->modules.count / MODULES_PER_SKIPPED_TRIM ||
        cache->skipped_trims > MOST_SKIPPED_TRIMS)
        module_cache_trim(cache);
}

void module_cache_leave_roots(struct module_cache *cache)
{
    ARRAY_FOR_EACH (entry, &cache->modules) {
        struct module *module = *entry;
        if (is_unused(module) && module->root_serial && module_is_open(module) &&
            !process_roots_holds(cache->roots, module->root_serial))
            module_close(module);
    }
}

void module_cache_free(struct module_cache *cache)
{
    ARRAY_FOR_EACH (module, &cache->modules)
        module_free(*module);
    ARRAY_FREE(&cache->modules);
    table_free(&cache->newest);
    process_roots_free(TAKE(cache->roots));
}
