/*
 * example_recording cpi|ratio|classic|plain|shop|untimed|large|vast|requests|job|runtimes: streams
 * a made-up recording with known figures, so that the graph is tested with counters, and at size,
 * on any machine.
 */
#include <stdio.h>
#include <unistd.h>

#include "../unit/feed.h"
#include "example_requests.h"
#include "store/writer.h"

#define DURATION (10 * SECOND)
#define CYCLES_PER_SAMPLE 3000000
#define IDLE_THREADS 100
#define LARGE_STACKS 200000
#define UNLIKE_STACKS 20000
#define UNLIKE_DEPTH 100

#define LOOP "_start|main|event_loop|"
#define WORKER "clone3|start_thread|worker_main|"
#define SYSCALL "k:entry_SYSCALL_64|k:do_syscall_64|"

struct activity {
    uint32_t tid;
    enum state state;
    double ms, cpi;
    const char *frames;
    const char *woken_in; /* the server's stack that ends the wait, or NULL */
};

static const struct activity activities[] = {
    {70, STATE_RUNNING, 1500, 0.25, LOOP "handle|parse"},
    {70, STATE_RUNNING, 2000, 4, LOOP "handle|lookup|chase_pointers"},
    {70, STATE_RUNNING, 500, 1, LOOP "handle|codec<(kind)0>::decode(int) const"},
    {70, STATE_RUNNING, 900, 2, LOOP "reply|write|" SYSCALL "k:tcp_sendmsg"},
    {70, STATE_RUNNING, 97, 0.5, LOOP "handle|<script>fail()</script>]]>&\"\n;\033"},
    {70, STATE_RUNNING, 3, 1, LOOP "handle|rare|a|b|c|d|e|f|g|h|deepest"},
    {70, STATE_RUNNABLE, 600, 0, LOOP "handle|parse"},
    {70, STATE_SLEEPING, 4400, 0, LOOP "epoll_wait|" SYSCALL "k:ep_poll"},
    {71, STATE_RUNNING, 2000, 0.5, WORKER "flush|compress"},
    {71, STATE_IO, 3000, 0, WORKER "flush|fsync|" SYSCALL "k:ext4_sync_file"},
    {71, STATE_BLOCKED, 1000, 0, WORKER "flush|mmap|" SYSCALL "k:down_write"},
    {71, STATE_SLEEPING, 4000, 0, WORKER "pthread_cond_wait|" SYSCALL "k:futex_wait",
     LOOP "handle|log_line|pthread_cond_signal|" SYSCALL "k:futex_wake"},
};

struct example {
    struct catalog *catalog;
    struct sink *sink;
    counter_id dividend, divisor;
    bool is_untimed;
};

static void add_time(const struct example *example, struct sample_row row, double cpi)
{
    struct sink *sink = example->sink;
    if (example->is_untimed)
        row.value /= MILLISECOND / UNTIMED_SAMPLE_WEIGHT;
    struct totals_row totals = {0, row.value, row.thread};
    totals.time[row.state] = row.value;
    sink->totals(sink, &totals);
    row.span = DURATION;
    row.samples = row.value / MILLISECOND;
    sink->sample(sink, &row);
    if (!example->dividend || row.state != STATE_RUNNING)
        return;
    row.counter = example->dividend;
    row.value = row.samples * CYCLES_PER_SAMPLE;
    if (example->divisor)
        sink->sample(sink, &row);
    row.counter = example->divisor ?: example->dividend;
    row.samples = (uint64_t)((double)row.samples / cpi);
    row.value = row.samples * CYCLES_PER_SAMPLE;
    sink->sample(sink, &row);
}

static void add_server(const struct example *example)
{
    for (size_t i = 0; i < COUNT_OF(activities); i++) {
        const struct activity *activity = &activities[i];
        struct sample_row row = {
            .thread = add_thread(example->catalog, activity->tid,
                                 activity->tid == 70 ? "server" : "log writer 1"),
            .state = activity->state,
            .stack = add_stack(example->catalog, activity->frames),
            .value = (uint64_t)(activity->ms * 1e6),
        };
        if (activity->woken_in)
            row.waker = catalog_add_waker(
                example->catalog,
                &(struct waker){WAKER_THREAD, add_thread(example->catalog, 70, "server"),
                                .stack = add_stack(example->catalog, activity->woken_in)});
        add_time(example, row, activity->cpi);
    }
}

static void add_idle_pool(const struct example *example, const char *frames)
{
    struct sample_row row = {.state = STATE_SLEEPING, .value = DURATION};
    row.stack = add_stack(example->catalog, frames);
    for (uint32_t i = 0; i < IDLE_THREADS; i++) {
        row.thread = add_thread(example->catalog, 100 + i, "pool");
        add_time(example, row, 0);
    }
}

/* Each stack leaves an earlier one a few frames from its leaf, as in a large real program. */
static void add_many_stacks(const struct example *example)
{
    struct catalog *catalog = example->catalog;
    struct sample_row row = {.thread = add_thread(catalog, 70, "server")};
    uint64_t seed = 1;
    add_stack(catalog, "_start|main");
    for (unsigned i = 0; i < LARGE_STACKS; i++) {
        row.stack = STACK_FIRST_FREE +
                    (stack_id)random_below(&seed, catalog->stacks.count - STACK_FIRST_FREE);
        for (uint64_t more = 1 + random_below(&seed, 4); more; more--) {
            AUTO_FREE char *name =
                string_format("module::function_%u", (unsigned)random_below(&seed, 10000));
            struct frame frame = {.name = catalog_add_string(catalog, name)};
            row.stack = catalog_add_stack(catalog, row.stack, catalog_add_frame(catalog, &frame));
        }
        row.value = MILLISECOND;
        add_time(example, row, 1);
    }
}

/* Stacks with little in common, which no graph of a bearable size can hold. */
static void add_unlike_stacks(const struct example *example)
{
    struct catalog *catalog = example->catalog;
    struct sample_row row = {.thread = add_thread(catalog, 70, "server"), .value = MILLISECOND};
    frame_id frames[2000];
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        AUTO_FREE char *name = string_format("function_%zu", i);
        frames[i] =
            catalog_add_frame(catalog, &(struct frame){.name = catalog_add_string(catalog, name)});
    }
    frame_id needle = catalog_stack(catalog, add_stack(catalog, "needle"))->frame;
    uint64_t seed = 1;
    for (unsigned i = 0; i < UNLIKE_STACKS; i++) {
        row.stack = STACK_EMPTY;
        for (unsigned depth = 0; depth < UNLIKE_DEPTH; depth++) {
            bool is_needle = i % 100 == 0 && depth % 30 == 29;
            frame_id frame = is_needle ? needle : frames[random_below(&seed, COUNT_OF(frames))];
            row.stack = catalog_add_stack(catalog, row.stack, frame);
        }
        add_time(example, row, 1);
    }
}

/* A launched command that ran to its end. */
static void add_job(const struct example *example, struct recording *recording)
{
    recording_set_back_end(recording, BACK_END_BPF);
    recording_set_fact(recording, FACT_COMMAND, COMMAND_EXITED);
    struct sample_row row = {.thread = add_thread(example->catalog, 70, "gzip"),
                             .stack = add_stack(example->catalog, "_start|main|deflate"),
                             .value = DURATION};
    add_time(example, row, 0);
}

/* One thread holds a GIL for a quarter of the time, and three goroutines wait for a mutex. */
static void add_runtimes(const struct example *example)
{
    struct catalog *catalog = example->catalog;
    struct frame holder = {
        .name = catalog_add_string(catalog, "view"), .offset = FRAME_HOLDS_GIL, .kind = FRAME_JIT};
    struct sample_row row = {
        .thread = add_thread(catalog, 70, "server"),
        .stack = catalog_add_stack(catalog, STACK_EMPTY, catalog_add_frame(catalog, &holder)),
        .value = DURATION / 4};
    add_time(example, row, 0);
    row = (struct sample_row){
        .thread = row.thread,
        .state = STATE_SLEEPING,
        .stack = add_stack(catalog, "main.serve|sync.(*Mutex).lockSlow|runtime.gopark"),
        .counter = COUNTER_TASKS,
        .value = 3 * DURATION / MICROSECOND,
        .samples = 300};
    example->sink->sample(example->sink, &row);
}

static void add_rows(struct example *example, struct recording *recording, const char *kind)
{
    if (!strcmp(kind, "job")) {
        add_job(example, recording);
        return;
    }
    if (!strcmp(kind, "runtimes")) {
        add_runtimes(example);
        return;
    }
    if (!strcmp(kind, "large")) {
        add_many_stacks(example);
        return;
    }
    if (!strcmp(kind, "vast")) {
        add_unlike_stacks(example);
        return;
    }
    if (!strcmp(kind, "plain") || !strcmp(kind, "shop")) {
        recording_warn(recording, "count", "CPI is unavailable: this machine has no counters");
        /* A rule knows only the second for idle. */
        add_idle_pool(example, !strcmp(kind, "plain") ? WORKER "wait_for_job" : WORKER "accept");
    } else if (!strcmp(kind, "untimed")) {
        example->is_untimed = true;
        recording_set_fact(recording, FACT_UNTIMED, "yes");
        recording_set_fact(recording, FACT_UNORDERED, "yes");
        recording_set_fact(recording, FACT_THREADLESS, "yes");
    } else if (!strcmp(kind, "classic")) {
        example->dividend = catalog_add_counter(example->catalog, "cycles");
        recording_set_fact(recording, FACT_CLASSIC_COLOUR, "yes");
    } else {
        bool is_cpi = !strcmp(kind, "cpi");
        example->dividend = catalog_add_counter(example->catalog, is_cpi ? "cycles" : "faults");
        example->divisor = catalog_add_counter(example->catalog, is_cpi ? "instructions" : "ticks");
        if (!is_cpi)
            recording_set_fact(recording, FACT_RATIO, "faults,ticks");
    }
    add_server(example);
}

static struct error *write_example(const char *kind, char **arguments)
{
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    CLEANUP(recording_free) struct recording recording = {.start_utc = 1700000000 * SECOND};
    recording_set_fact(&recording, FACT_TARGET, "server (pid 70)");
    CLEANUP(store_writer_cleanup)
    struct store_writer *writer = store_writer_to_stream(STDOUT_FILENO, catalog, &recording);
    struct example example = {catalog, store_writer_sink(writer)};
    if (!strcmp(kind, "requests")) {
        TRY(add_requests(catalog, &recording, example.sink, arguments));
        return store_writer_finish(writer);
    }
    add_rows(&example, &recording, kind);
    TRY(example.sink->flush(example.sink, DURATION));
    return store_writer_finish(writer);
}

int main(int argc, char **argv)
{
    struct error *error = write_example(argc > 1 ? argv[1] : "cpi", argv + 2);
    if (!error)
        return 0;
    fprintf(stderr, "%s\n", error->message);
    error_free(error);
    return 1;
}
