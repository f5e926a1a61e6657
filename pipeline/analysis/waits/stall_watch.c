/*
 * Every sample row has the length of its wait or stretch, so each is checked against the limit.
 * Episodes and histograms add the stalls that left no row.
 */
#include "stall_watch.h"

#include "analysis/causes/idle_stacks.h"
#include "attribute/open_rows.h"

/* One thread's wait, or its busy stretch. */
struct track {
    bool has_fired;      /* for the one that is open */
    bool has_open_match; /* it has left a selected open row, with the next two */
    enum state open_state;
    stack_id open_stack;
    uint32_t last_ended; /* of the batch's long episodes: its place plus one, or 0 */
    bool has_long_row;   /* in this batch */
};

struct ended {
    struct episode_row episode;
    uint32_t previous; /* of the same track, like last_ended */
    bool had_fired;
};

/* Keyed so that it outlasts the catalog's ids. */
struct watched_thread {
    struct task_key key;
    bool is_in_batch;
    struct track tracks[EPISODE_KIND_COUNT];
};

struct suspect {
    struct stall_alarm alarm;
    enum state state;
};

struct stall_watch {
    struct sink sink;
    const uint64_t *limits;
    const struct selection *selection;
    struct catalog *catalog;
    struct stall_listener *listener;
    struct stack_filter filter;
    struct table threads;
    ARRAY(struct suspect) suspects;
    ARRAY(struct ended) ended;
    uint64_t batch_begin;
};

static struct stall_watch *watch_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct stall_watch, sink);
}

static struct watched_thread *thread_of(struct stall_watch *watch, thread_id id)
{
    return table_insert(&watch->threads, &catalog_thread(watch->catalog, id)->key, NULL);
}

static struct track *track_of(struct stall_watch *watch, const struct episode_row *episode)
{
    return &thread_of(watch, episode->thread)->tracks[episode->kind];
}

static bool asks_rules(const struct stall_watch *watch, enum episode_kind kind)
{
    return kind == EPISODE_WAIT && (watch->selection->hide_idle || watch->selection->rules.size);
}

static bool needs_stack(const struct stall_watch *watch, enum episode_kind kind)
{
    return selection_picks_stacks(watch->selection) || asks_rules(watch, kind);
}

static void take_totals(struct sink *sink, const struct totals_row *row)
{
    thread_of(watch_of(sink), row->thread)->is_in_batch = true;
}

static bool state_is_selected(const struct stall_watch *watch, const struct sample_row *row)
{
    if (row->state == STATE_RUNNING)
        return true;
    bool is_gap = row->state == STATE_UNKNOWN && row->stack == STACK_LOST;
    /* Every sleep ends with a moment in the run queue, which does not make it a wait for a CPU. */
    bool is_tail = row->state == STATE_RUNNABLE && row->value <= watch->limits[EPISODE_WAIT] &&
                   row->value < row->length / 2;
    return !is_gap && !is_tail && selection_keeps_time(watch->selection, row->state, row->length);
}

static void take_sample(struct sink *sink, const struct sample_row *row)
{
    struct stall_watch *watch = watch_of(sink);
    enum episode_kind kind = episode_kind_of(row->state);
    bool is_open = row->flags & SAMPLE_OPEN, is_long = row->length > watch->limits[kind];
    if (!watch->limits[kind] || !(is_open || is_long))
        return;
    struct episode_row episode = {row->start, row->length, row->thread, kind, row->stack};
    struct track *track = track_of(watch, &episode);
    track->has_long_row |= is_long;
    bool awaits_stack = is_open && kind == EPISODE_WAIT && row->stack == STACK_UNSEEN;
    if (!state_is_selected(watch, row) ||
        !(awaits_stack || stack_filter_keeps(&watch->filter, row->stack, row->state)))
        return;
    if (is_open) {
        track->has_open_match = true;
        track->open_state = row->state;
        track->open_stack = row->stack;
    }
    if (is_long)
        ARRAY_PUSH(&watch->suspects, {{episode, .is_open = is_open}, row->state});
}

static void take_episode(struct sink *sink, const struct episode_row *row)
{
    struct stall_watch *watch = watch_of(sink);
    if (!watch->limits[row->kind])
        return;
    struct track *track = track_of(watch, row);
    struct suspect suspect = {{*row}, track->open_state};
    if (track->has_open_match && row->stack == STACK_UNSEEN)
        suspect.alarm.episode.stack = track->open_stack;
    bool matches =
        track->has_open_match || (row->kind == EPISODE_BUSY && !needs_stack(watch, row->kind));
    if (row->length > watch->limits[row->kind]) {
        ARRAY_PUSH(&watch->ended, {*row, track->last_ended, track->has_fired});
        track->last_ended = (uint32_t)watch->ended.count;
        track->has_long_row = true;
        if (matches)
            ARRAY_PUSH(&watch->suspects, suspect);
    }
    track->has_fired = track->has_open_match = false;
}

/*
 * At a high switch rate, not every stall leaves a row. Histograms count all, but without a stack, a
 * state or a time.
 */
static void take_histogram(struct sink *sink, const struct histogram_row *row)
{
    struct stall_watch *watch = watch_of(sink);
    uint64_t limit = watch->limits[row->kind];
    if (!limit || needs_stack(watch, row->kind) ||
        (row->kind == EPISODE_WAIT && watch->selection->states))
        return;
    for (unsigned band = BAND_COUNT - 1; band > band_of(limit); band--) {
        if (!row->counts[band])
            continue;
        struct episode_row episode = {row->start, band_start(band), row->thread, row->kind,
                                      STACK_UNSEEN};
        ARRAY_PUSH(&watch->suspects, {{episode, .is_only_counted = true}});
        return;
    }
}

/* The episode of which a closed row is a part, or NULL if it was too short to have one. */
static const struct ended *find_whole(struct stall_watch *watch, const struct episode_row *part)
{
    for (uint32_t place = track_of(watch, part)->last_ended; place;) {
        const struct ended *ended = &watch->ended.items[place - 1];
        const struct episode_row *whole = &ended->episode;
        uint64_t difference =
            excess(whole->length, part->length) + excess(part->length, whole->length);
        /* Merged rows begin with their span, and have the mean of lengths within a band. */
        if (difference <= whole->length / 4 && part->start < whole->start + whole->length &&
            part->start + SAMPLE_SPAN > whole->start)
            return ended;
        place = ended->previous;
    }
    return NULL;
}

/* Sets the alarm's time. Returns false if the stall has already been reported. */
static bool set_alarm_time(struct stall_watch *watch, struct stall_alarm *alarm, uint64_t until)
{
    struct episode_row *episode = &alarm->episode;
    const struct ended *whole = alarm->is_open ? NULL : find_whole(watch, episode);
    if (whole) {
        episode->start = whole->episode.start;
        episode->length = whole->episode.length;
    } else if (alarm->is_open || episode->start + episode->length > until) {
        episode->start = excess(until, episode->length);
    }
    alarm->moment = episode->start + watch->limits[episode->kind];
    if (alarm->moment + STACK_TIMEOUT < watch->batch_begin)
        alarm->moment = watch->batch_begin;
    if (alarm->is_only_counted)
        return !track_of(watch, episode)->has_long_row;
    return alarm->is_open ? !track_of(watch, episode)->has_fired : !(whole && whole->had_fired);
}

static int compare_suspects(const void *a, const void *b)
{
    return COMPARE(((const struct suspect *)a)->alarm.moment,
                   ((const struct suspect *)b)->alarm.moment);
}

static bool is_selected(struct stall_watch *watch, const struct stall_alarm *alarm)
{
    const struct episode_row *episode = &alarm->episode;
    /* An open wait's stack comes from /proc, a moment later. */
    if (alarm->is_open && episode->stack == STACK_UNSEEN && episode->length < STACK_TIMEOUT &&
        needs_stack(watch, episode->kind))
        return false;
    return stack_filter_keeps(&watch->filter, episode->stack,
                              episode->kind == EPISODE_BUSY ? STATE_RUNNING : STATE_SLEEPING) &&
           selection_keeps_thread(watch->selection, watch->catalog, episode->thread);
}

static void sound_alarms(struct stall_watch *watch)
{
    size_t count = watch->suspects.count;
    AUTO_FREE struct idle_check *checks = allocate(count, sizeof(*checks));
    for (size_t i = 0; i < count; i++)
        checks[i] = (struct idle_check){watch->suspects.items[i].state,
                                        watch->suspects.items[i].alarm.episode.stack};
    if (asks_rules(watch, EPISODE_WAIT))
        check_idle_stacks(watch->catalog, watch->selection, checks, count);
    for (size_t i = 0; i < count; i++) {
        const struct stall_alarm *alarm = &watch->suspects.items[i].alarm;
        if (checks[i].is_idle && alarm->episode.kind == EPISODE_WAIT)
            continue;
        track_of(watch, &alarm->episode)->has_fired |= alarm->is_open;
        watch->listener->alarm(watch->listener, alarm);
    }
}

/* A live thread has totals in every batch. */
static void end_batch(struct stall_watch *watch, uint64_t until)
{
    for (uint32_t i = watch->threads.count; i--;) {
        struct watched_thread *thread = table_at(&watch->threads, i);
        for (enum episode_kind kind = 0; kind < EPISODE_KIND_COUNT; kind++) {
            thread->tracks[kind].last_ended = 0;
            thread->tracks[kind].has_long_row = false;
        }
        struct task_key key = thread->key;
        if (thread->is_in_batch)
            thread->is_in_batch = false;
        else
            table_remove(&watch->threads, &key);
    }
    watch->suspects.count = watch->ended.count = 0;
    watch->batch_begin = until;
}

static struct error *flush(struct sink *sink, uint64_t until)
{
    struct stall_watch *watch = watch_of(sink);
    size_t kept = 0;
    ARRAY_FOR_EACH (suspect, &watch->suspects) {
        if (set_alarm_time(watch, &suspect->alarm, until) && is_selected(watch, &suspect->alarm))
            watch->suspects.items[kept++] = *suspect;
    }
    watch->suspects.count = kept;
    ARRAY_SORT(&watch->suspects, compare_suspects);
    if (kept)
        sound_alarms(watch);
    end_batch(watch, until);
    return NULL;
}

static struct error *forget(struct sink *sink)
{
    struct stall_watch *watch = watch_of(sink);
    stack_filter_free(&watch->filter);
    for (uint32_t i = 0; i < watch->threads.count; i++) {
        struct watched_thread *thread = table_at(&watch->threads, i);
        for (enum episode_kind kind = 0; kind < EPISODE_KIND_COUNT; kind++)
            thread->tracks[kind].open_stack = STACK_UNSEEN;
        /* Only a wait's episode brings its stack again. */
        thread->tracks[EPISODE_BUSY].has_open_match = false;
    }
    return NULL;
}

struct stall_watch *stall_watch_new(const uint64_t limits[EPISODE_KIND_COUNT],
                                    const struct selection *selection, struct catalog *catalog,
                                    struct stall_listener *listener)
{
    struct stall_watch *watch = NEW(struct stall_watch);
    *watch = (struct stall_watch){
        .sink = {take_totals, take_sample, take_episode, take_histogram, flush, .forget = forget},
        .limits = limits,
        .selection = selection,
        .catalog = catalog,
        .listener = listener,
        .filter = {catalog, selection},
        .threads = TABLE_OF(struct watched_thread, key),
    };
    return watch;
}

struct sink *stall_watch_sink(struct stall_watch *watch)
{
    return &watch->sink;
}

void stall_watch_free(struct stall_watch *watch)
{
    if (!watch)
        return;
    stack_filter_free(&watch->filter);
    table_free(&watch->threads);
    ARRAY_FREE(&watch->suspects);
    ARRAY_FREE(&watch->ended);
    free(watch);
}
