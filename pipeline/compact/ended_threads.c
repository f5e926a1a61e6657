#include "ended_threads.h"

#include <xxhash.h>

/* A live thread has totals up to the end of every batch, give or take one reading of its task
 * stats. */
#define SILENCE (SECOND / 2)

struct namesakes {
    struct namesake_key {
        string_id name, title;
    } key;
    uint32_t count;
};

static bool has_ended(const struct slice *slice, thread_id id)
{
    const struct slice_thread *thread = id < slice->threads.count ? slice->threads.items[id] : NULL;
    return !thread || (!thread->stays_apart && thread->last_seen + SILENCE < slice->until);
}

size_t ended_threads_count(const struct slice *slice)
{
    size_t count = 0;
    for (thread_id id = 0; id < slice->threads.count; id++)
        count += slice->threads.items[id] && has_ended(slice, id);
    return count;
}

static struct namesakes *namesakes_of(struct table *groups, const struct catalog *catalog,
                                      thread_id id)
{
    const struct thread *thread = catalog_thread(catalog, id);
    struct namesake_key key = {thread->name, catalog_process(catalog, thread->process)->title};
    return table_insert(groups, &key, NULL);
}

static uint64_t hash_of(const struct catalog *catalog, string_id id, uint64_t seed)
{
    const char *text = catalog_string(catalog, id);
    return XXH3_64bits_withSeed(text, strlen(text), seed) | BIRTH_OF_MERGED;
}

/* Its key comes from its names, so that it is the same thread in every segment. */
static thread_id add_merged_thread(struct catalog *catalog, struct namesake_key names)
{
    struct process process = {.key.birth = hash_of(catalog, names.title, 0), .title = names.title};
    struct thread thread = {{.birth = hash_of(catalog, names.name, process.key.birth)},
                            catalog_add_process(catalog, &process),
                            names.name};
    return catalog_add_thread(catalog, &thread);
}

bool ended_threads_merge(const struct slice *slice, struct catalog *catalog, number_list *new_ids)
{
    CLEANUP(table_free) struct table groups = TABLE_OF(struct namesakes, key);
    uint32_t count = catalog->threads.count;
    for (thread_id id = 0; id < count; id++)
        if (has_ended(slice, id) || (catalog_thread(catalog, id)->key.birth & BIRTH_OF_MERGED))
            namesakes_of(&groups, catalog, id)->count++;
    bool has_merged = false;
    for (thread_id id = 0; id < count; id++) {
        const struct namesakes *group = namesakes_of(&groups, catalog, id);
        bool merges = has_ended(slice, id) && group->count > 1;
        ARRAY_PUSH(new_ids, merges ? add_merged_thread(catalog, group->key) : id);
        has_merged |= merges;
    }
    return has_merged;
}
