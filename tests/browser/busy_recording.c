/*
 * busy_recording [-o DIR] [-b BRIEF] [-s STACKS] SECONDS THREADS: streams a made-up recording of a
 * busy service, with tens of thousands of deep stacks, counters, and threads that work and wait in
 * turn. The first thread has one 300 ms wait in planted_wait and one 150 ms busy stretch in
 * planted_work. -o writes a workdir, -b adds threads that live for a moment, and -s limits the
 * stacks that run.
 */
#include <stdio.h>
#include <unistd.h>

#include "../unit/feed.h"
#include "base/text.h"
#include "compact/compactor.h"
#include "ledger/ledger.h"
#include "store/workdir.h"
#include "store/writer.h"

#define FUNCTIONS 8000
#define WORK_STACKS 65536
#define WAIT_STACKS 1024
#define CLOCK_PERIOD (SECOND / 99)
#define EVENTS_PER_SAMPLE 30000000
#define TOTALS_SPAN (100 * MILLISECOND)
#define TOTALS_PER_BATCH (BATCH_LENGTH / TOTALS_SPAN)

#define WORKER "clone3|start_thread|worker_main|serve_connection|"
#define SYSCALL "k:entry_SYSCALL_64|k:do_syscall_64|"

struct plan {
    uint64_t seconds, threads, brief, stacks;
    const char *path;
};

struct worker {
    thread_id thread;
    uint64_t now, next_tick;
    uint64_t time[TOTALS_PER_BATCH][STATE_COUNT]; /* of the current batch */
};

struct service {
    struct sink *sink;
    uint64_t seed, stacks;
    counter_id cycles, instructions;
    stack_id work[WORK_STACKS], waits[WAIT_STACKS], planted_wait, planted_work;
    waker_id waker;
};

/* Below `limit`, and about as often in each doubling: a few are hot, and most are rare. */
static uint64_t skewed_below(uint64_t *seed, uint64_t limit)
{
    return random_below(seed, (limit >> random_below(seed, highest_bit(limit))) | 1) % limit;
}

static stack_id call(struct catalog *catalog, stack_id caller, const char *name, uint32_t kind)
{
    struct frame frame = {.name = catalog_add_string(catalog, name), .kind = kind};
    return catalog_add_stack(catalog, caller, catalog_add_frame(catalog, &frame));
}

/* Each stack goes on from an earlier one, which makes most 20 to 60 frames deep. */
static void invent_stacks(struct service *service, struct catalog *catalog)
{
    static const char *const calls[][2] = {
        {"recv", "tcp_recvmsg"}, {"pthread_mutex_lock", "futex_wait"}, {"pread", "io_schedule"}};
    service->work[0] = add_stack(catalog, WORKER "dispatch");
    for (size_t i = 1; i < WORK_STACKS; i++) {
        stack_id stack = service->work[random_below(&service->seed, i)];
        for (uint64_t more = 1 + random_below(&service->seed, 6); more; more--) {
            unsigned number = (unsigned)random_below(&service->seed, FUNCTIONS);
            AUTO_FREE char *name = string_format("shop::Module%u::step_%u", number % 97, number);
            stack = call(catalog, stack, name, FRAME_USER);
        }
        service->work[i] = stack;
    }
    for (size_t i = 0; i < WAIT_STACKS; i++) {
        stack_id stack = call(catalog, service->work[i * 7], calls[i % 3][0], FRAME_USER);
        stack = call(catalog, stack, "do_syscall_64", FRAME_KERNEL);
        service->waits[i] = call(catalog, stack, calls[i % 3][1], FRAME_KERNEL);
    }
    service->planted_wait = add_stack(catalog, WORKER "planted_wait|fsync|" SYSCALL "k:ext4_sync");
    service->planted_work = add_stack(catalog, WORKER "planted_work");
    service->waker = catalog_add_waker(
        catalog, &(struct waker){WAKER_INTERRUPT, NO_THREAD,
                                 .stack = add_stack(catalog, "k:net_rx_action|k:sock_readable")});
}

static void pass_time(struct worker *worker, enum state state, uint64_t length)
{
    for (uint64_t end = worker->now + length; worker->now < end;) {
        uint64_t part = TOTALS_SPAN - worker->now % TOTALS_SPAN;
        part = part < end - worker->now ? part : end - worker->now;
        worker->time[worker->now % BATCH_LENGTH / TOTALS_SPAN][state] += part;
        worker->now += part;
    }
}

/* `stack` is STACK_EMPTY for a different one at each sample. */
static void work_for(struct service *service, struct worker *worker, uint64_t length,
                     stack_id stack)
{
    struct sink *sink = service->sink;
    for (; worker->next_tick < length; worker->next_tick += CLOCK_PERIOD) {
        uint64_t at = worker->now + worker->next_tick;
        struct sample_row row = {at - at % SAMPLE_SPAN, SAMPLE_SPAN, worker->thread,
                                 .length = length, .samples = 1};
        const counter_id counters[] = {COUNTER_TIME, service->cycles, service->instructions};
        for (size_t i = 0; i < COUNT_OF(counters); i++) {
            uint64_t choice = skewed_below(&service->seed, service->stacks);
            row.stack = stack ?: service->work[choice];
            row.counter = counters[i];
            row.value = i ? EVENTS_PER_SAMPLE : CLOCK_PERIOD;
            if (row.counter == service->instructions)
                row.value = (uint64_t)EVENTS_PER_SAMPLE / 4 << choice % 5;
            sink->sample(sink, &row);
        }
    }
    worker->next_tick -= length;
    if (length >= 10 * MILLISECOND)
        sink->episode(sink, &(struct episode_row){worker->now, length, worker->thread, EPISODE_BUSY,
                                                  STACK_UNSEEN});
    pass_time(worker, STATE_RUNNING, length);
}

static void wait_for(struct service *service, struct worker *worker, uint64_t length,
                     enum state state, stack_id stack)
{
    struct sink *sink = service->sink;
    sink->sample(sink, &(struct sample_row){worker->now, length, worker->thread, state, stack,
                                            service->waker, .flags = SAMPLE_EXACT, .length = length,
                                            .value = length, .samples = 1});
    if (length >= 100 * MILLISECOND)
        sink->episode(sink, &(struct episode_row){worker->now, length, worker->thread, EPISODE_WAIT,
                                                  stack, service->waker});
    pass_time(worker, state, length);
}

static uint64_t some_length(struct service *service, uint64_t longest, uint64_t room)
{
    uint64_t length = longest >> random_below(&service->seed, 6);
    length -= random_below(&service->seed, length / 2);
    return length < room ? length : room;
}

static void live_until(struct service *service, struct worker *worker, uint64_t end)
{
    while (worker->now < end) {
        work_for(service, worker, some_length(service, 16 * MILLISECOND, end - worker->now),
                 STACK_EMPTY);
        uint64_t choice = skewed_below(&service->seed, WAIT_STACKS);
        if (worker->now < end)
            wait_for(service, worker, some_length(service, 32 * MILLISECOND, end - worker->now),
                     choice % 3 == 2 ? STATE_IO : STATE_SLEEPING, service->waits[choice]);
    }
    for (size_t i = 0; i < TOTALS_PER_BATCH; i++) {
        struct totals_row row = {end - BATCH_LENGTH + i * TOTALS_SPAN, TOTALS_SPAN, worker->thread};
        memcpy(row.time, worker->time[i], sizeof(row.time));
        service->sink->totals(service->sink, &row);
    }
    memset(worker->time, 0, sizeof(worker->time));
}

static void live_briefly(struct service *service, thread_id thread, uint64_t batch)
{
    uint64_t start = batch * BATCH_LENGTH + random_below(&service->seed, TOTALS_SPAN / 2);
    struct worker worker = {thread, start, random_below(&service->seed, CLOCK_PERIOD)};
    work_for(service, &worker, some_length(service, 16 * MILLISECOND, SECOND), STACK_EMPTY);
    wait_for(service, &worker, some_length(service, 32 * MILLISECOND, SECOND), STATE_SLEEPING,
             service->waits[skewed_below(&service->seed, WAIT_STACKS)]);
    struct totals_row row = {start, worker.now - start, thread};
    memcpy(row.time, worker.time[0], sizeof(row.time));
    service->sink->totals(service->sink, &row);
}

static struct error *write_recording(const struct plan *plan)
{
    uint64_t batches = plan->seconds * BATCHES_PER_SECOND, brief = plan->brief;
    uint32_t threads = (uint32_t)plan->threads;
    CLEANUP(workdir_close) struct workdir workdir = {-1};
    if (plan->path)
        TRY(workdir_create(plan->path, &workdir));
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    CLEANUP(recording_free) struct recording recording = {.start_utc = 1700000000 * SECOND};
    recording_set_fact(&recording, FACT_TARGET, "shop (pid 70)");
    if (brief) /* or no reader may conclude that they have ended */
        recording_set_fact(&recording, FACT_SCHED, "bpf");
    CLEANUP(store_writer_cleanup)
    struct store_writer *writer =
        plan->path ? store_writer_to_directory(workdir.descriptor, catalog, &recording)
                   : store_writer_to_stream(STDOUT_FILENO, catalog, &recording);
    AUTO_FREE struct service *service = NEW(struct service);
    service->sink = store_writer_sink(writer);
    service->seed = 1;
    service->stacks = plan->stacks;
    service->cycles = catalog_add_counter(catalog, "cycles");
    service->instructions = catalog_add_counter(catalog, "instructions");
    invent_stacks(service, catalog);
    AUTO_FREE struct worker *workers = allocate(threads, sizeof(*workers));
    for (uint32_t i = 0; i < threads; i++)
        workers[i].thread = add_thread(catalog, 70 + i, i % 4 == 3 ? "indexer" : "worker");

    for (uint64_t batch = 0; batch < batches; batch++) {
        if (batch == batches / 3)
            wait_for(service, workers, 300 * MILLISECOND, STATE_IO, service->planted_wait);
        if (batch == batches * 2 / 3)
            work_for(service, workers, 150 * MILLISECOND, service->planted_work);
        for (uint32_t i = 0; i < threads; i++)
            live_until(service, &workers[i], (batch + 1) * BATCH_LENGTH);
        for (uint64_t i = brief * batch / batches; i < brief * (batch + 1) / batches; i++)
            live_briefly(service, add_thread(catalog, 70 + threads + (uint32_t)i, "job"), batch);
        TRY(service->sink->flush(service->sink, (batch + 1) * BATCH_LENGTH));
    }
    TRY(store_writer_finish(writer));
    if (plan->path)
        compactor_make_rollups(plan->path, recording.start_utc, ROLLUP_LEAST_BYTES);
    return NULL;
}

static bool parse_plan(int argc, char **argv, struct plan *plan)
{
    for (int option; (option = getopt(argc, argv, "o:b:s:")) != -1;) {
        if (option == 'o')
            plan->path = optarg;
        else if (option == '?' ||
                 !text_to_number(optarg, option == 'b' ? &plan->brief : &plan->stacks))
            return false;
    }
    return argc - optind == 2 && text_to_number(argv[optind], &plan->seconds) &&
           text_to_number(argv[optind + 1], &plan->threads) && plan->threads &&
           plan->threads <= 1000000 && plan->stacks >= 2 && plan->stacks <= WORK_STACKS;
}

int main(int argc, char **argv)
{
    struct plan plan = {.stacks = WORK_STACKS};
    if (!parse_plan(argc, argv, &plan)) {
        fputs("usage: busy_recording [-o DIR] [-b BRIEF] [-s STACKS] SECONDS THREADS\n", stderr);
        return 2;
    }
    struct error *error = write_recording(&plan);
    if (error)
        fprintf(stderr, "%s\n", error->message);
    int status = error != NULL;
    error_free(error);
    return status;
}
