#include "waits.h"

#include <math.h>

#include "wait_log.h"

struct site_sum {
    struct site_key {
        uint32_t cause, flags;
        string_id label, site;
    } key;
    struct wait_site site;
    uint64_t name_time, path_time;
};

/* The time of one site that falls to one thread, thread name or stack. */
struct part {
    struct part_key {
        uint32_t site, id, state;
    } key;
    uint64_t time;
};

struct selected_stack {
    struct selected_key {
        thread_id thread;
        uint32_t state;
        path_id path;
    } key;
    uint32_t site;
};

struct summary {
    const struct profile *profile;
    struct table sites, threads, names, paths, selected;
};

static struct site_sum *site_at(const struct summary *summary, uint32_t index)
{
    return table_at(&summary->sites, index);
}

/* Returns whether the part is new. */
static bool add_part(struct table *parts, struct part_key key, uint64_t time)
{
    bool added;
    ((struct part *)table_insert(parts, &key, &added))->time += time;
    return added;
}

static void add_stack(struct summary *summary, const struct profile_stack_key *stack, uint64_t time)
{
    struct verdict verdict = profile_verdict(summary->profile, stack->state, stack->path);
    uint32_t flags = verdict.is_idle + 2U * verdict.is_contention + 4U * verdict.is_matched +
                     8U * verdict.is_work;
    struct site_sum *sum =
        table_insert(&summary->sites,
                     &(struct site_key){verdict.cause, flags, verdict.label, verdict.site}, NULL);
    uint32_t index = table_index(&summary->sites, sum);
    sum->site.verdict = verdict;
    sum->site.figures.time += time;
    sum->site.figures.idle_time += verdict.is_idle ? time : 0;

    const struct profile_thread *thread = &summary->profile->threads.items[stack->thread];
    if (!thread->is_placeholder)
        sum->site.thread_count +=
            add_part(&summary->threads, (struct part_key){index, stack->thread}, time);
    if (!thread->is_placeholder && thread->comm)
        sum->site.name_count +=
            add_part(&summary->names, (struct part_key){index, thread->comm}, time);
    add_part(&summary->paths, (struct part_key){index, stack->path, stack->state}, time);
    struct selected_key key = {stack->thread, stack->state, stack->path};
    ((struct selected_stack *)table_insert(&summary->selected, &key, NULL))->site = index;
}

static void choose_names_and_stacks(struct summary *summary)
{
    for (uint32_t i = 0; i < summary->names.count; i++) {
        const struct part *name = table_at(&summary->names, i);
        struct site_sum *sum = site_at(summary, name->key.site);
        if (name->time > sum->name_time) {
            sum->name_time = name->time;
            sum->site.name = name->key.id;
        }
    }
    for (uint32_t i = 0; i < summary->paths.count; i++) {
        const struct part *path = table_at(&summary->paths, i);
        struct site_sum *sum = site_at(summary, path->key.site);
        if (path->time > sum->path_time) {
            sum->path_time = path->time;
            sum->site.path = path->key.id;
            sum->site.state = path->key.state;
        }
    }
}

/* The figures of the causes and of the sites lie in one array, in that order. */
static bool find_groups(const struct summary *summary, uint32_t index, uint32_t groups[2])
{
    const struct logged_stack *place = table_at(&profile_wait_log(summary->profile)->places, index);
    struct selected_key key = {place->key.thread, place->key.state,
                               summary->profile->paths.of_stack[place->key.stack]};
    const struct selected_stack *stack = table_find(&summary->selected, &key);
    if (!stack)
        return false;
    groups[0] = site_at(summary, stack->site)->key.cause;
    groups[1] = CAUSE_COUNT + stack->site;
    return true;
}

static void add_lengths(const struct summary *summary, struct wait_figures *figures)
{
    length_list classes = classify_lengths(profile_wait_log(summary->profile)), grouped = {0};
    ARRAY_FOR_EACH (class, &classes) {
        uint32_t groups[2];
        if (!find_groups(summary, class->place, groups))
            continue;
        for (size_t i = 0; i < COUNT_OF(groups); i++) {
            class->group = groups[i];
            ARRAY_PUSH(&grouped, *class);
        }
    }
    measure_groups(&grouped, figures);
    ARRAY_FREE(&classes);
    ARRAY_FREE(&grouped);
}

/* The caller frees the array. */
static struct wait_figures *work_out_figures(const struct summary *summary)
{
    const struct profile *profile = summary->profile;
    size_t count = CAUSE_COUNT + summary->sites.count;
    struct wait_figures *figures = allocate(count, sizeof(*figures));
    for (uint32_t i = 0; i < summary->sites.count; i++) {
        const struct wait_site *site = &site_at(summary, i)->site;
        figures[CAUSE_COUNT + i] = site->figures;
        figures[site->verdict.cause].time += site->figures.time;
        figures[site->verdict.cause].idle_time += site->figures.idle_time;
    }
    bool has_window = profile_has_time_axis(profile) && profile->window;
    for (size_t i = 0; i < count; i++) {
        figures[i].mean_waiters =
            has_window ? (double)figures[i].time / (double)profile->window : NAN;
        figures[i].count = NAN;
    }
    if (profile_wait_log(profile) && !profile->is_untimed)
        add_lengths(summary, figures);
    return figures;
}

static int compare_sites(const void *left, const void *right)
{
    const struct wait_site *a = left, *b = right;
    return COMPARE(a->verdict.is_housekeeping, b->verdict.is_housekeeping) ?: COMPARE(b->figures.time, a->figures.time) ?: COMPARE(a->path, b->path) ?: COMPARE(a->state, b->state);
}

static void summary_free(struct summary *summary)
{
    table_free(&summary->sites);
    table_free(&summary->threads);
    table_free(&summary->names);
    table_free(&summary->paths);
    table_free(&summary->selected);
}

struct waits summarize_waits(const struct profile *profile)
{
    CLEANUP(summary_free)
    struct summary summary = {profile,
                              TABLE_OF(struct site_sum, key),
                              TABLE_OF(struct part, key),
                              TABLE_OF(struct part, key),
                              TABLE_OF(struct part, key),
                              TABLE_OF(struct selected_stack, key)};
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = profile_stack(profile, i);
        if (stack->key.state != STATE_RUNNING && profile_stack_time(stack))
            add_stack(&summary, &stack->key, profile_stack_time(stack));
    }
    choose_names_and_stacks(&summary);

    AUTO_FREE struct wait_figures *figures = work_out_figures(&summary);
    struct waits waits = {0};
    memcpy(waits.by_cause, figures, sizeof(waits.by_cause));
    for (uint32_t i = 0; i < summary.sites.count; i++) {
        site_at(&summary, i)->site.figures = figures[CAUSE_COUNT + i];
        ARRAY_PUSH(&waits.sites, site_at(&summary, i)->site);
    }
    ARRAY_SORT(&waits.sites, compare_sites);
    return waits;
}

void waits_free(struct waits *waits)
{
    ARRAY_FREE(&waits->sites);
}
