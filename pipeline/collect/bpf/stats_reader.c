#include "stats_reader.h"

#include "task_iterator.h"

/* Between the ends of batches, reading may take this share of our time at most. */
#define TICK (100 * MILLISECOND)
#define READING_SHARE 200

/* A wait that ends brings its own stack. Looking is for those that may not end in time. */
#define WORTH_A_LOOK (500 * MILLISECOND)
#define LOOKING_BUDGET (20 * MILLISECOND)
#define LAST_LOOKING_BUDGET SECOND

struct looked_at {
    uint64_t tid, since;
};

struct task_stats_event {
    struct event event;
    uint64_t task_stats[];
};

static void add_task_stats(struct stats_reader *reader, const struct bpf_task_stats *task_stats,
                           size_t size, uint64_t as_of)
{
    struct task_stats_event *whole = allocate(1, sizeof(*whole) + size);
    /* Task stats that were opened during the reading must not come before their fork or exec. */
    uint64_t time = task_stats->adopted > as_of ? task_stats->adopted : as_of;
    whole->event = (struct event){
        EVENT_TASK_STATS,       task_stats->record.pid,
        task_stats->record.tid, .time = time,
        .is_target = true,      .task_stats = memcpy(whole->task_stats, task_stats, size)};
    stream_add(reader->proc_poller->stream, &whole->event);
}

struct looking {
    uint64_t as_of, least_age, deadline;
    struct table done;
};

static void look_at_wait(struct stats_reader *reader, const struct bpf_task_stats *task_stats,
                         struct looking *looking)
{
    struct looked_at wait = {task_stats->record.tid, task_stats->since};
    if (!(task_stats->record.flags & TASK_STATS_WAIT_IS_FOLLOWED) ||
        task_stats->since + looking->least_age > looking->as_of)
        return;
    if (!table_find(&reader->looked_at, &wait)) {
        if (clock_read(CLOCK_MONOTONIC) > looking->deadline)
            return;
        proc_poller_look_back(reader->proc_poller,
                              (struct task){task_stats->record.pid, task_stats->record.tid},
                              looking->as_of, task_stats->time_slices);
    }
    table_insert(&looking->done, &wait, NULL);
}

/* A reader that was held up finds switches from after `as_of`, which would be placed before it. */
static uint64_t move_to_latest_switch(struct bpf_task_stats *task_stats, uint64_t as_of)
{
    uint64_t late = excess(greater(task_stats->since, task_stats->woken), as_of);
    task_stats->time[task_stats->woken ? STATE_RUNNABLE : task_stats->state] += late;
    return as_of + late;
}

/* Tells the stream of `task_stats`. `slept` is how much longer each thread has waited since. */
static void deliver(struct stats_reader *reader, enum reading_purpose purpose, uint64_t slept)
{
    bool ends = purpose == READING_ENDS;
    struct looking looking = {reader->as_of, ends ? 0 : WORTH_A_LOOK,
                              clock_read(CLOCK_MONOTONIC) +
                                  (ends ? LAST_LOOKING_BUDGET : LOOKING_BUDGET),
                              SET_OF(struct looked_at)};
    reader->found_all_asleep = purpose == READING_CLOSES_BATCH;
    for (size_t at = 0, size; at + BPF_TASK_STATS_WITHOUT_HISTOGRAMS <= reader->task_stats.size;
         at += size) {
        struct bpf_task_stats *task_stats = (void *)(reader->task_stats.bytes + at);
        size = task_stats_size(task_stats);
        task_stats->time[task_stats->state] += slept;
        reader->found_all_asleep &=
            task_stats->record.flags & TASK_STATS_WAIT_IS_FOLLOWED && !task_stats->woken;
        add_task_stats(reader, task_stats, size,
                       purpose == READING_TICKS ? move_to_latest_switch(task_stats, reader->as_of)
                                                : reader->as_of);
        look_at_wait(reader, task_stats, &looking);
    }
    if (purpose != READING_TICKS) {
        table_free(&reader->looked_at);
        reader->looked_at = looking.done;
    }
}

struct error *stats_reader_read(struct stats_reader *reader, uint64_t as_of,
                                enum reading_purpose purpose)
{
    /* Before the reading, so that a thread which it finds asleep cannot wake unnoticed. */
    if (purpose == READING_CLOSES_BATCH)
        sched_bpf_arm_alarm(reader->kernel);
    uint64_t started = clock_read(CLOCK_THREAD_CPUTIME_ID);
    TRY(sched_bpf_read(reader->kernel, as_of, purpose, &reader->task_stats));
    uint64_t pause = (clock_read(CLOCK_THREAD_CPUTIME_ID) - started) * READING_SHARE;
    reader->next_reading = as_of + (pause > TICK ? pause : TICK) - TICK / 10;
    reader->as_of = as_of;
    deliver(reader, purpose, 0);
    if (purpose != READING_TICKS)
        reader->closed_at = clock_read(CLOCK_MONOTONIC);
    return NULL;
}

bool stats_reader_is_idle(const struct stats_reader *reader)
{
    return reader->found_all_asleep && !sched_bpf_alarm_has_rung(reader->kernel);
}

void stats_reader_extrapolate(struct stats_reader *reader, uint64_t as_of)
{
    uint64_t slept = as_of - reader->as_of;
    reader->closed_at = reader->as_of = as_of;
    deliver(reader, READING_CLOSES_BATCH, slept);
}

void stats_reader_free(struct stats_reader *reader)
{
    buffer_free(&reader->task_stats);
    table_free(&reader->looked_at);
}
