#include "latmap/symbol/module_cache.h"

#include "latmap/symbol/mapped_file.h"

/* Each holds one descriptor, or two with a debug file. */
#define MAX_OPEN_MODULES 384
/* A program that is run again and again, such as a compiler, should be loaded once. */
#define MAX_UNUSED_MODULES 48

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

/* The newest, because an inode may be rewritten or reused. */
static struct module *find_newest(const struct module_cache *cache, const struct mapping *mapping)
{
    for (size_t i = cache->modules.count; i-- > 0;)
        if (is_file_of(cache->modules.items[i], mapping))
            return cache->modules.items[i];
    return NULL;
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
        ARRAY_PUSH(&cache->modules, module);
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

/* The index of the least recently used module that passes `test`, if more than `limit` do. */
static bool find_excess(const struct module_cache *cache, bool (*test)(const struct module *),
                        size_t limit, size_t *oldest)
{
    struct module *const *modules = cache->modules.items;
    size_t count = 0;
    for (size_t i = 0; i < cache->modules.count; i++)
        if (test(modules[i]) && (!count++ || modules[i]->last_used < modules[*oldest]->last_used))
            *oldest = i;
    return count > limit;
}

void module_cache_trim(struct module_cache *cache)
{
    struct module **modules = cache->modules.items;
    size_t oldest = 0;
    while (find_excess(cache, is_unused, MAX_UNUSED_MODULES, &oldest)) {
        module_free(modules[oldest]);
        cache->modules.count--;
        memmove(modules + oldest, modules + oldest + 1,
                (cache->modules.count - oldest) * ARRAY_ITEM_SIZE(&cache->modules));
    }
    while (find_excess(cache, module_is_open, MAX_OPEN_MODULES, &oldest))
        module_close(modules[oldest]);
    ARRAY_FOR_EACH (module, &cache->modules)
        module_trim(*module);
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
    process_roots_free(TAKE(cache->roots));
}
