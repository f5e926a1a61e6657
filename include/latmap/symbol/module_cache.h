/* Shares modules between mappings of one file, and bounds how many are kept open. */
#pragma once

#include "latmap/symbol/module.h"
#include "latmap/symbol/process_root.h"

/* All zeroes is an empty one. */
struct module_cache {
    ARRAY(struct module *) modules;
    struct table newest;
    uint64_t clock;
    size_t skipped_trims;
    const struct naming *naming; /* or NULL */
    struct process_roots *roots; /* owned; NULL for processes of the past */
    /* NULL while recording. With one, files are opened at first use. */
    const struct archive *archive;
};

/* The module behind a mapping that has a file. It is opened now, while the file is still there. */
struct module *module_cache_get(struct module_cache *cache, uint32_t pid,
                                const struct mapping *mapping);

/* Opens the module again if it was closed to make room. False if its file cannot be had. */
bool module_cache_use(struct module_cache *cache, struct module *module, uint32_t pid);

/* Frees modules that have no users, and closes others, when there are too many. */
void module_cache_trim(struct module_cache *cache);

/* The same, but cheap enough to call after every mapping. */
void module_cache_trim_if_due(struct module_cache *cache);

/* Closes the unused modules of roots that are no longer held, so that those can be unmounted. */
void module_cache_leave_roots(struct module_cache *cache);

void module_cache_free(struct module_cache *cache);
