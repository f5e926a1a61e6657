#include "profile.h"

#include <ctype.h>
#include <math.h>

#include "decode/title.h"
#include "model/alias.h"

static char *group_name(const struct profile *profile, const struct profile_thread *thread,
                        enum grouping grouping)
{
    if (grouping == BY_PROCESS)
        return string_format("%s (pid %u)",
                             thread->title
                                 ? title_without_directory(profile_text(profile, thread->title))
                                 : "[unnamed]",
                             thread->pid);
    const char *comm = thread->comm ? profile_text(profile, thread->comm) : "[unnamed]";
    return grouping == BY_THREAD ? string_format("%s (tid %u)", comm, thread->tid)
                                 : string_copy(comm);
}

static void merge_pools(const struct profile *profile, string_id *names)
{
    struct pool {
        string_id pattern, first_name;
        bool has_several;
    };
    CLEANUP(table_free) struct table pools = TABLE_OF(struct pool, pattern);
    AUTO_FREE string_id *patterns = allocate(profile->threads.count + 1, sizeof(*patterns));
    for (thread_id id = 0; id < profile->threads.count; id++) {
        if (!names[id] || !time_sum(profile->threads.items[id].time))
            continue;
        patterns[id] = name_without_numbers(profile->catalog, profile_text(profile, names[id]));
        struct pool *pool = table_insert(&pools, &patterns[id], NULL);
        pool->first_name = pool->first_name ?: names[id];
        pool->has_several |= pool->first_name != names[id];
    }
    for (thread_id id = 0; id < profile->threads.count; id++)
        if (patterns[id] && ((const struct pool *)table_find(&pools, &patterns[id]))->has_several)
            names[id] = patterns[id];
}

string_id *profile_group_names(const struct profile *profile, enum grouping grouping)
{
    string_id *names = allocate(profile->threads.count + 1, sizeof(*names));
    for (thread_id id = 0; id < profile->threads.count && grouping != BY_NONE; id++) {
        if (profile->threads.items[id].is_placeholder)
            continue;
        AUTO_FREE char *name = group_name(profile, &profile->threads.items[id], grouping);
        /* With --classify, an unnamed thread gets no frame, so its classes are the roots. */
        if (!profile->paths.classes || strcmp(name, "[unnamed]") != 0)
            names[id] = catalog_add_string(profile->catalog, name);
    }
    if (grouping == BY_POOL)
        merge_pools(profile, names);
    return names;
}

/* Whether the digits belong to a word or a version: sha256sum, C2 Compiler, s3-get, python3.11. */
static bool is_part_of_name(const unsigned char *name, size_t start, size_t end)
{
    bool follows_letter = start && isalpha(name[start - 1]);
    bool follows_one_letter = follows_letter && (start == 1 || !isalnum(name[start - 2]));
    return (follows_letter && islower(name[end])) || (follows_one_letter && name[end]) ||
           (name[end] == '.' && isdigit(name[end + 1])) ||
           (start > 1 && name[start - 1] == '.' && isdigit(name[start - 2]));
}

string_id name_without_numbers(struct catalog *catalog, const char *name)
{
    size_t index = 0, index_end = 0;
    for (size_t at = 0, digits; name[at]; at += digits ?: 1) {
        digits = strspn(name + at, "0123456789");
        if (digits && !is_part_of_name((const unsigned char *)name, at, at + digits)) {
            index = at;
            index_end = at + digits;
        }
    }
    AUTO_FREE char *pattern =
        string_format("%.*s%s%s", (int)index, name, index_end ? "N" : "", name + index_end);
    return catalog_add_string(catalog, pattern);
}

void profile_state_frames(const struct profile *profile, string_id names[STATE_COUNT])
{
    for (enum state state = 0; state < STATE_COUNT; state++) {
        AUTO_FREE char *name = string_format("[%s]", state_frame_name(state));
        names[state] = catalog_add_string(profile->catalog, name);
    }
}

string_id thread_newest_name(const struct catalog *catalog, thread_id id)
{
    const struct thread *thread = catalog_thread(catalog, id);
    for (;;) {
        struct task_key key = thread->key;
        key.birth = birth_with_alias(key.birth, 1);
        const struct thread *next = table_find(&catalog->threads, &key);
        if (!next || next->process != thread->process || key.birth < thread->key.birth)
            return thread->name;
        thread = next;
    }
}

string_id waker_name(struct catalog *catalog, waker_id id)
{
    const struct waker *waker = catalog_waker(catalog, id);
    static const char *const fallbacks[WAKER_KIND_COUNT] = {"[thread]", "[timer]", "[interrupt]"};
    string_id name =
        waker->thread == NO_THREAD ? waker->name : thread_newest_name(catalog, waker->thread);
    if (name || waker->kind >= WAKER_KIND_COUNT)
        return name;
    return catalog_add_string(catalog, fallbacks[waker->kind]);
}

struct profile_stack_key profile_stack_key(const struct profile *profile, thread_id thread,
                                           enum state state, stack_id stack, waker_id woken_by)
{
    const path_id *path_of = profile->paths.of_stack;
    const struct waker *waker = catalog_waker(profile->catalog, woken_by);
    return (struct profile_stack_key){thread, state, paths_of(&profile->paths, stack, state),
                                      waker_name(profile->catalog, woken_by),
                                      path_of[waker->stack]};
}

string_id waker_separator(const struct profile *profile, string_id waker_name)
{
    AUTO_FREE char *name = string_format("woken by %s", profile_text(profile, waker_name));
    return catalog_add_string(profile->catalog, name);
}

struct ratio_counts profile_stack_counts(const struct profile *profile,
                                         const struct profile_stack *stack)
{
    /* A wait's samples are not the clock's. */
    if (profile->ratio.kind == RATIO_CLASSIC && stack->key.state != STATE_RUNNING)
        return (struct ratio_counts){0};
    return ratio_counts_of(&profile->ratio, stack->events);
}

struct event_count *profile_running_by_path(const struct profile *profile)
{
    struct event_count *sums = allocate(profile->paths.trie.count, sizeof(*sums));
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = profile_stack(profile, i);
        if (stack->key.state == STATE_RUNNING)
            event_count_add(&sums[stack->key.path], stack->events[COUNTER_TIME]);
    }
    for (path_id id = (path_id)profile->paths.trie.count - 1; id != PATH_EMPTY; id--)
        event_count_add(&sums[paths_at(&profile->paths, id)->key.caller], sums[id]);
    return sums;
}

double profile_ratio(const struct profile *profile)
{
    if (profile->ratio.kind == RATIO_CLASSIC)
        return NAN;
    struct ratio_counts counts = ratio_counts_of(&profile->ratio, profile->events);
    /* A cycle counter that never counted is broken: it does not mean a CPI of 0. */
    if (profile->ratio.kind == RATIO_CPI && !counts.dividend.count)
        return NAN;
    return ratio_quotient(&counts);
}

/* What a profile that is weighed by an event borrows, or lacks. */
static void free_shared_parts(struct profile *profile)
{
    catalog_free(profile->catalog);
    paths_free(&profile->paths);
    ARRAY_FOR_EACH (instance, &profile->analyses)
        if (instance->analysis->destroy)
            instance->analysis->destroy(instance->state);
    ARRAY_FREE(&profile->analyses);
    ARRAY_FREE(&profile->recorded_events);
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    if (profile->timed)
        profile_free(profile->timed);
    else
        free_shared_parts(profile);
    recording_free(&profile->notes);
    ARRAY_FREE(&profile->threads);
    table_free(&profile->stacks);
    free(profile->events);
    free(profile);
}

void *profile_analysis_owner(const struct profile *profile, const struct analysis_ops *analysis,
                             size_t offset)
{
    char *consumer = (char *)profile_analysis(profile, analysis);
    return consumer ? consumer - offset : NULL;
}
