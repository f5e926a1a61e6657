#include "thread_waits.h"

#include "analysis/causes/causes.h"
#include "model/catalog_copy.h"

static const struct runtime_traits runtimes[] = {
    {"runtime.*", "goroutines", .moves_tasks = true},
    {"*tokio::runtime::*", "Tokio's tasks", .moves_tasks = true},
    {"*ForkJoinPool*", "virtual threads and fork-join tasks", .moves_tasks = true},
    {"node::SpinEventLoop*", "Node's promises and callbacks"},
    {"_PyEval_EvalFrame*", .has_global_lock = true},
    {"rb_vm_exec", .has_global_lock = true},
};

static bool has_label(const struct profile *profile, struct verdict verdict, const char *label)
{
    return !strcmp(profile_text(profile, verdict.label), label);
}

static enum wait_kind kind_of(const struct profile *profile, struct verdict verdict)
{
    /* How busy it is has been measured, and need not be guessed from its queue. */
    if (has_label(profile, verdict, "GIL"))
        return WAIT_WORK;
    if (verdict.is_idle || (verdict.is_observed && verdict.is_work && verdict.held_share < 1))
        return WAIT_IDLE;
    if (verdict.is_contention)
        return WAIT_CONTENDED;
    if (verdict.cause == CAUSE_DISK || verdict.cause == CAUSE_PAGE_FAULT)
        return WAIT_STORAGE;
    if (verdict.is_work)
        return WAIT_WORK;
    return verdict.is_matched ? WAIT_AMBIGUOUS : WAIT_UNEXPLAINED;
}

static enum thread_role role_of(const struct profile *profile, struct verdict verdict)
{
    if (verdict.is_housekeeping)
        return THREAD_HOUSEKEEPER;
    if (verdict.is_event_loop)
        return THREAD_EVENT_LOOP;
    if (verdict.is_observed && verdict.cause == CAUSE_NETWORK &&
        !has_label(profile, verdict, "accept"))
        return THREAD_OF_CONNECTION;
    if (verdict.cause == CAUSE_NETWORK || verdict.cause == CAUSE_POLL ||
        has_label(profile, verdict, "thread pool"))
        return THREAD_POOL_MEMBER;
    return THREAD_WORKER;
}

static const struct runtime_traits *runtime_of(const struct profile *profile, path_id id)
{
    for (; id != PATH_EMPTY; id = paths_at(&profile->paths, id)->key.caller) {
        const char *name = profile_text(profile, paths_at(&profile->paths, id)->key.name);
        for (size_t i = 0; i < COUNT_OF(runtimes); i++)
            if (rule_pattern_matches(runtimes[i].frame, name))
                return &runtimes[i];
    }
    return NULL;
}

struct site_time *site_times_add(struct table *sites, const struct profile *profile,
                                 const struct logged_wait *wait, path_id path, bool *is_new)
{
    struct verdict verdict = profile_verdict(profile, wait->key.state, path);
    if (!verdict.is_matched && path != PATH_EMPTY &&
        paths_at(&profile->paths, path)->kind == FRAME_MARKER)
        verdict.site = 0; /* no rule could name it */
    struct site_key key = {wait->key.thread, verdict.site, kind_of(profile, verdict)};
    key.lock_label = key.kind == WAIT_CONTENDED ? verdict.label : 0;
    struct site_time *site = table_insert(sites, &key, is_new);
    site->time += wait->time;
    site->role = role_of(profile, verdict);
    site->is_observed |= verdict.is_observed;
    site->held += key.kind == WAIT_IDLE ? (uint64_t)(verdict.held_share * (double)wait->time) : 0;
    site->runtime = site->runtime ?: runtime_of(profile, path);
    return site;
}

struct thread_waits *sum_by_thread(const struct table *sites, size_t thread_count)
{
    struct thread_waits *threads = allocate(thread_count + 1, sizeof(*threads));
    for (uint32_t i = 0; i < sites->count; i++) {
        const struct site_time *site = table_at(sites, i);
        struct thread_waits *thread = &threads[site->key.thread];
        thread->time[site->key.kind] += site->time;
        thread->held_while_idle += site->held;
        if (site->time > thread->longest[site->key.kind].time)
            thread->longest[site->key.kind] = *site;
    }
    for (uint32_t i = 0; i < sites->count; i++) {
        const struct site_time *site = table_at(sites, i);
        struct thread_waits *thread = &threads[site->key.thread];
        if (site->key.kind == WAIT_IDLE && site->role == THREAD_OF_CONNECTION &&
            thread->longest[WAIT_IDLE].role != THREAD_OF_CONNECTION)
            thread->for_clients += site->time - site->held;
    }
    return threads;
}

static const struct site_time *longer(const struct site_time *a, const struct site_time *b)
{
    return b->time > a->time ? b : a;
}

bool has_idle_wait(const struct thread_waits *waits, const struct logged_thread *thread)
{
    return waits->time[WAIT_IDLE] > time_sum(thread->time) / 500;
}

const struct site_time *longest_unsettled(const struct thread_waits *waits, bool has_idle)
{
    const struct site_time *longest = waits->longest, *unexplained = &longest[WAIT_UNEXPLAINED];
    return has_idle ? unexplained : longer(&longest[WAIT_AMBIGUOUS], unexplained);
}

const struct site_time *idle_site_of(const struct thread_waits *waits,
                                     const struct logged_thread *thread)
{
    return has_idle_wait(waits, thread) ? &waits->longest[WAIT_IDLE]
                                        : longest_unsettled(waits, false);
}

/* Its ids are those of a catalog that is gone, so they only tell sites apart. */
static struct table sites_of_retired(const struct table *waits, const struct selection *selection,
                                     const struct retirement *retirement)
{
    CLEANUP(profile_cleanup) struct profile *profile = profile_for_verdicts(selection);
    CLEANUP(catalog_copy_forget) struct catalog_copy copy = {retirement->catalog, profile->catalog};
    for (uint32_t i = 0; i < waits->count; i++)
        copy_stack(&copy, ((const struct logged_wait *)table_at(waits, i))->key.stack);
    paths_build(&profile->paths, profile->catalog, selection);
    struct table sites = TABLE_OF(struct site_time, key);
    for (uint32_t i = 0; i < waits->count; i++) {
        const struct logged_wait *wait = table_at(waits, i);
        if (is_retired(retirement, wait->key.thread))
            site_times_add(&sites, profile, wait,
                           profile->paths.of_stack[copy_stack(&copy, wait->key.stack)], NULL);
    }
    return sites;
}

void thread_waits_classify(const struct logged_thread *threads, const struct table *waits,
                           const struct selection *selection, struct retirement *retirement)
{
    size_t count = retirement->catalog->threads.count;
    CLEANUP(table_free) struct table sites = sites_of_retired(waits, selection, retirement);
    AUTO_FREE struct thread_waits *sums = sum_by_thread(&sites, count);
    AUTO_FREE uint64_t *lock_sets = allocate(count + 1, sizeof(*lock_sets));
    for (uint32_t i = 0; i < sites.count; i++) {
        const struct site_key *key = &((const struct site_time *)table_at(&sites, i))->key;
        string_id lock[] = {key->site, key->lock_label};
        if (key->kind == WAIT_CONTENDED)
            lock_sets[key->thread] += XXH3_64bits(lock, sizeof(lock));
    }
    for (thread_id id = 0; id < count; id++) {
        if (!is_retired(retirement, id) || !time_sum(threads[id].time))
            continue;
        const struct site_time *idle = idle_site_of(&sums[id], &threads[id]);
        unsigned needs_no_verdict = 1U << STATE_RUNNING | 1U << STATE_RUNNABLE;
        uint64_t traits[] = {idle->key.site,
                             idle->key.kind,
                             idle->role,
                             idle->runtime ? (uint64_t)(idle->runtime - runtimes) + 1 : 0,
                             has_idle_wait(&sums[id], &threads[id]),
                             hardly_runs(&threads[id]),
                             lock_sets[id],
                             (retirement->threads[id].lacks_stacks & ~needs_no_verdict) != 0};
        retirement_distinguish(retirement, id, traits, sizeof(traits));
    }
}
