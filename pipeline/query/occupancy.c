#include "occupancy.h"

#include <math.h>

#include "latmap/query/causes.h"
#include "latmap/query/load_log.h"

/* A thread's waits at one site. */
struct site_time {
    struct site_key {
        thread_id thread;
        string_id site;
        enum wait_kind {
            WAIT_IDLE,
            WAIT_CONTENDED,
            WAIT_STORAGE,
            WAIT_WORK,
            WAIT_AMBIGUOUS, /* a sleep or a read may be part of a request, or a wait for one */
            WAIT_POLL,      /* likewise, but most often the second */
            WAIT_UNEXPLAINED,
            WAIT_KIND_COUNT,
        } kind;
        uint32_t lock;
    } key;
    uint64_t time;
};

struct thread_waits {
    uint64_t time[WAIT_KIND_COUNT];
    struct site_time longest[WAIT_KIND_COUNT];
};

struct lock_sum {
    struct lock_key {
        uint32_t input;
        string_id label, site;
    } key;
    uint64_t time;
    size_t thread_count;
    double slices[WAIT_SLICES];
};

static enum wait_kind kind_of(struct verdict verdict)
{
    if (verdict.is_idle)
        return WAIT_IDLE;
    if (verdict.is_contention)
        return WAIT_CONTENDED;
    if (verdict.cause == CAUSE_DISK || verdict.cause == CAUSE_PAGE_FAULT)
        return WAIT_STORAGE;
    if (verdict.is_work)
        return WAIT_WORK;
    if (verdict.cause == CAUSE_POLL)
        return WAIT_POLL;
    return verdict.is_matched ? WAIT_AMBIGUOUS : WAIT_UNEXPLAINED;
}

static void add_wait(const struct profile *profile, const struct logged_wait *wait,
                     struct table *sites, struct table *locks)
{
    path_id path = profile->paths.of_stack[wait->key.stack];
    struct verdict verdict = profile_verdict(profile, wait->key.state, path);
    if (!verdict.is_matched && path != PATH_EMPTY &&
        paths_at(&profile->paths, path)->kind == FRAME_MARKER)
        verdict.site = 0; /* no rule could name it */
    struct site_key key = {wait->key.thread, verdict.site, kind_of(verdict)};
    struct lock_sum *lock = NULL;
    if (key.kind == WAIT_CONTENDED) {
        uint32_t input = profile->load_log->threads.items[key.thread].input;
        lock = table_insert(locks, &(struct lock_key){input, verdict.label, verdict.site}, NULL);
        key.lock = table_index(locks, lock);
    }
    bool is_new;
    ((struct site_time *)table_insert(sites, &key, &is_new))->time += wait->time;
    if (!lock)
        return;
    lock->time += wait->time;
    lock->thread_count += is_new;
    for (size_t slice = 0; slice < WAIT_SLICES; slice++)
        lock->slices[slice] += wait->slices[slice];
}

static struct lock_queue describe_lock(const struct lock_sum *sum, const struct logged_input *input)
{
    struct lock_queue lock = {
        sum->key.input, sum->key.label, sum->key.site, sum->time, NAN, sum->thread_count, NAN};
    if (!input->span)
        return lock;
    uint64_t queued = 0;
    struct totals_row window = {excess(input->start, input->from), input->span};
    for (uint64_t slice = 0; slice < WAIT_SLICES; slice++) {
        struct time_range range = {slice * input->slice_length, (slice + 1) * input->slice_length};
        uint64_t length = clip_totals(&window, range).span;
        queued += sum->slices[slice] >= QUEUE_LENGTH * (double)length ? length : 0;
    }
    lock.mean_waiters = (double)sum->time / (double)input->span;
    lock.queued_share = (double)queued / (double)input->span;
    return lock;
}

/* A thread that hardly runs is a helper, and its sleeps and reads hold up no work. */
static struct occupancy weigh(const struct thread_waits *waits, const struct logged_thread *thread,
                              uint64_t most_running)
{
    uint64_t running = thread->time[STATE_RUNNING], observed = time_sum(thread->time);
    struct occupancy result = {running + waits->time[WAIT_CONTENDED] + waits->time[WAIT_STORAGE],
                               .contended = waits->time[WAIT_CONTENDED],
                               .lock = waits->longest[WAIT_CONTENDED].key.lock};
    if (running <= most_running / 20 && running <= observed / 50)
        return result;
    result.occupied +=
        waits->time[WAIT_WORK] + waits->time[WAIT_AMBIGUOUS] + waits->time[WAIT_POLL];
    result.unexplained = waits->time[WAIT_UNEXPLAINED];
    result.unexplained_site = waits->longest[WAIT_UNEXPLAINED].key.site;
    const struct site_time *longest =
        &waits->longest[waits->time[WAIT_POLL] > observed / 500 ? WAIT_POLL : WAIT_AMBIGUOUS];
    if (waits->time[WAIT_IDLE] <= observed / 500 && longest->time > observed / 100) {
        result.occupied -= longest->time;
        result.presumed = longest->time;
        result.presumed_site = longest->key.site;
    }
    return result;
}

static struct thread_waits *sum_by_thread(const struct table *sites, size_t thread_count)
{
    struct thread_waits *threads = allocate(thread_count + 1, sizeof(*threads));
    for (uint32_t i = 0; i < sites->count; i++) {
        const struct site_time *site = table_at(sites, i);
        struct thread_waits *thread = &threads[site->key.thread];
        thread->time[site->key.kind] += site->time;
        if (site->time > thread->longest[site->key.kind].time)
            thread->longest[site->key.kind] = *site;
    }
    return threads;
}

struct occupancy *occupancy_find(const struct profile *profile, struct capacity *capacity)
{
    const struct load_log *log = profile->load_log;
    CLEANUP(table_free) struct table sites = TABLE_OF(struct site_time, key);
    CLEANUP(table_free) struct table locks = TABLE_OF(struct lock_sum, key);
    for (uint32_t i = 0; i < log->waits.count; i++) {
        const struct logged_wait *wait = table_at(&log->waits, i);
        if (log->is_chosen[wait->key.thread])
            add_wait(profile, wait, &sites, &locks);
    }
    for (uint32_t i = 0; i < locks.count; i++) {
        const struct lock_sum *lock = table_at(&locks, i);
        ARRAY_PUSH(&capacity->locks, describe_lock(lock, &log->inputs.items[lock->key.input]));
    }

    AUTO_FREE struct thread_waits *waits = sum_by_thread(&sites, log->threads.count);
    AUTO_FREE uint64_t *most_running = allocate(log->inputs.count + 1, sizeof(*most_running));
    for (thread_id id = 0; id < log->threads.count; id++) {
        const struct logged_thread *thread = &log->threads.items[id];
        if (log->is_chosen[id] && thread->time[STATE_RUNNING] > most_running[thread->input])
            most_running[thread->input] = thread->time[STATE_RUNNING];
    }
    struct occupancy *result = allocate(log->threads.count + 1, sizeof(*result));
    for (thread_id id = 0; id < log->threads.count; id++) {
        if (!log->is_chosen[id])
            continue;
        const struct logged_thread *thread = &log->threads.items[id];
        result[id] = weigh(&waits[id], thread, most_running[thread->input]);
        struct capacity_input *input = &capacity->inputs.items[thread->input];
        input->waited += result[id].occupied - thread->time[STATE_RUNNING] +
                         result[id].unexplained + thread->time[STATE_RUNNABLE];
    }
    return result;
}
