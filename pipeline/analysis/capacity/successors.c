#include "successors.h"

/* The old threads may finish their work while the new ones begin. */
#define OVERLAP MINUTE

struct candidate {
    uint32_t input;
    string_id name;
    struct time_range life;
    uint64_t run; /* when the service last started before the middle of its life */
    thread_id thread;
};

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(a->input, b->input) ?: COMPARE(a->name, b->name) ?: COMPARE(a->run, b->run) ?: COMPARE(a->thread, b->thread);
}

/* From the start before `time` to the one after it. */
static struct time_range run_around(const struct logged_input *input, uint64_t time)
{
    struct time_range run = {0, UINT64_MAX};
    ARRAY_FOR_EACH (event, &input->events.annotations) {
        if (event->start <= time)
            run.from = greater(run.from, event->start);
        else
            run.to = lesser(run.to, event->start);
    }
    return run;
}

static void join(struct logged_thread *threads, struct occupancy *occupancies, thread_id first,
                 thread_id next)
{
    struct occupancy earlier = occupancies[first], later = occupancies[next];
    struct occupancy *sum = &occupancies[first];
    if (time_sum(threads[next].time) > time_sum(threads[first].time))
        *sum = later;
    sum->occupied = earlier.occupied + later.occupied;
    sum->contended = earlier.contended + later.contended;
    sum->for_clients = earlier.for_clients + later.for_clients;
    sum->unsettled = earlier.unsettled + later.unsettled;
    sum->process_running = earlier.process_running + later.process_running;
    sum->held = earlier.held + later.held;
    sum->lock = (earlier.contended > later.contended ? earlier : later).lock;
    for (enum state state = 0; state < STATE_COUNT; state++)
        threads[first].time[state] += threads[next].time[state];
    memset(threads[next].time, 0, sizeof(threads[next].time));
}

static bool can_follow(const struct candidate *place, const struct candidate *next)
{
    uint64_t brief = lesser(place->life.to - place->life.from, next->life.to - next->life.from) / 4;
    return place->run < next->run &&
           excess(place->life.to, next->life.from) <= lesser(OVERLAP, brief);
}

void successors_join(const struct profile *profile, struct logged_thread *threads,
                     struct occupancy *occupancies)
{
    const struct load_log *log = profile_load_log(profile);
    ARRAY(struct candidate) candidates = {0}, places = {0};
    for (thread_id id = 0; id < log->threads.count; id++) {
        const struct logged_thread *thread = &threads[id];
        if (!log->is_chosen[id] || thread->is_merged || thread->retired_count)
            continue;
        const struct logged_input *input = &log->inputs.items[thread->input];
        struct time_range run = run_around(input, (thread->life.from + thread->life.to) / 2);
        /* The others do come and go. */
        if (input->events.annotations.count &&
            time_sum(thread->time) >= logged_time_between(input, run.from, run.to) / 2)
            ARRAY_PUSH(&candidates, {thread->input, profile->threads.items[id].comm, thread->life,
                                     run.from, id});
    }
    ARRAY_SORT(&candidates, compare_candidates);
    ARRAY_FOR_EACH (next, &candidates) {
        if (places.count &&
            (places.items->input != next->input || places.items->name != next->name))
            places.count = 0;
        size_t at = 0;
        while (at < places.count && !can_follow(&places.items[at], next))
            at++;
        if (at == places.count) {
            ARRAY_PUSH(&places, *next);
            continue;
        }
        join(threads, occupancies, places.items[at].thread, next->thread);
        places.items[at].life = next->life;
        places.items[at].run = next->run;
    }
    ARRAY_FREE(&candidates);
    ARRAY_FREE(&places);
}
