#include "bounded_call.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "array.h"
#include "child.h"
#include "file.h"
#include "units.h"

#define MAX_WORKERS 512
#define STACK_SIZE (512 * KIB)
#define CHECK_INTERVAL (5 * MILLISECOND)
#define LONGEST_WAIT (500 * MILLISECOND)
/* Losing one stack matters little, so it gets a shorter timeout. */
#define LONGEST_WAIT_FOR_STACK (50 * MILLISECOND)
/* Opening a file includes reading /proc/locks, which sleeps for some 25 ms. */
#define SHORTEST_WAIT_FOR_FILE (60 * MILLISECOND)
/*
 * A token bucket: each timeout uses up a budget, which refills at a tenth of real time. So many
 * stalls together hold the recorder up for only about a tenth of its time.
 */
#define WAIT_BUDGET (2 * LONGEST_WAIT)
#define REFILL_DIVISOR 10

struct call {
    void (*run)(void *), (*clear)(void *);
    struct resource resource;
    enum call_state state;
    bool is_stuck;    /* its caller has stopped waiting */
    bool is_released; /* so the worker frees it */
    alignas(max_align_t) char memory[];
};

struct worker {
    struct call *call; /* NULL while idle */
    sem_t start;
    pthread_cond_t done;
    _Atomic pid_t task; /* that runs the call; 0 before it starts */
};

static struct {
    pthread_mutex_t lock; /* also guards the state and flags of every call */
    bool (*is_in_hurry)(void);
    ARRAY(struct worker *) workers;
    uint64_t budget_full_at;
    pid_t process; /* a forked child has no workers */
} pool = {PTHREAD_MUTEX_INITIALIZER};

static _Thread_local bool is_worker;

static struct call *header_of(void *memory)
{
    return CONTAINER_OF(memory, struct call, memory);
}

void *bounded_call_new(size_t size, void (*run)(void *call), void (*clear)(void *call))
{
    struct call *call = allocate(1, sizeof(*call) + size);
    call->run = run;
    call->clear = clear;
    return call->memory;
}

static void free_call(struct call *call)
{
    if (call->clear)
        call->clear(call->memory);
    free(call);
}

static int run_call(void *argument)
{
    struct worker *worker = argument;
    worker->task = gettid();
    worker->call->run(worker->call->memory);
    return 0;
}

static int run_as_child(void *worker)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return run_call(worker);
}

/*
 * Not even SIGKILL ends a wait for a FUSE server that has taken the request, and a process with
 * such a thread cannot exit. So a child that shares our memory and descriptors runs the call. As
 * in posix_spawn, it borrows the thread's own variables while the thread is suspended.
 */
static bool try_in_child(struct worker *worker)
{
    alignas(max_align_t) char stack[STACK_SIZE / 2];
    return child_run_shared(run_as_child, worker, stack + sizeof(stack), NULL);
}

static bool may_be_fuse(struct resource resource)
{
    return resource.kind == RESOURCE_FILE && !major(resource.device);
}

static void perform(struct worker *worker)
{
    if (!may_be_fuse(worker->call->resource) || !try_in_child(worker))
        run_call(worker);
}

static void finish(struct worker *worker)
{
    struct call *call = worker->call;
    pthread_mutex_lock(&pool.lock);
    if (call->is_released && call->clear) {
        /* Closing its files may block as well. */
        pthread_mutex_unlock(&pool.lock);
        call->run = TAKE(call->clear);
        perform(worker);
        pthread_mutex_lock(&pool.lock);
    }
    call->state = CALL_DONE;
    if (call->is_released)
        free(call);
    worker->call = NULL;
    worker->task = 0;
    pthread_mutex_unlock(&pool.lock);
    pthread_cond_broadcast(&worker->done);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    is_worker = true;
    pthread_setname_np(pthread_self(), "latmap-worker");
    for (;;) {
        if (sem_wait(&worker->start))
            continue;
        perform(worker);
        finish(worker);
    }
    return NULL;
}

static struct worker *add_worker(void)
{
    struct worker *worker = NEW(struct worker);
    sem_init(&worker->start, 0, 0);
    pthread_cond_init(&worker->done, NULL);
    sigset_t all, before;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&(pthread_t){0}, &attributes, work, worker))
        free(TAKE(worker));
    else
        ARRAY_PUSH(&pool.workers, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return worker;
}

static bool is_stuck_on(const struct call *call, struct resource resource)
{
    return call && call->is_stuck && call->resource.kind == resource.kind &&
           call->resource.id == resource.id && call->resource.device == resource.device;
}

static struct worker *choose_worker(struct resource resource)
{
    struct worker *idle = NULL;
    ARRAY_FOR_EACH (worker, &pool.workers) {
        if (is_stuck_on((*worker)->call, resource))
            return NULL;
        if (!idle && !(*worker)->call)
            idle = *worker;
    }
    return idle || pool.workers.count == MAX_WORKERS ? idle : add_worker();
}

static bool is_blocked(pid_t task)
{
    CLEANUP(buffer_free) struct buffer status = {0};
    /* With no descriptor to spare we cannot tell, and must not wait for ever. */
    if (!file_read(&status, "/proc/%d/status", task))
        return task && errno != ENOENT && errno != ESRCH;
    return !strstr(buffer_text(&status), "\nState:\tR");
}

static uint64_t timeout_for(struct resource resource, uint64_t now)
{
    uint64_t half_left = excess(WAIT_BUDGET, excess(pool.budget_full_at, now) / REFILL_DIVISOR) / 2;
    uint64_t most = resource.kind == RESOURCE_STACK_PAGES ? LONGEST_WAIT_FOR_STACK : LONGEST_WAIT;
    uint64_t least = resource.kind == RESOURCE_FILE ? SHORTEST_WAIT_FOR_FILE : CHECK_INTERVAL;
    return half_left > most ? most : half_left > least ? half_left : least;
}

/* With the lock held. */
static void wait_for(struct worker *worker, struct call *call)
{
    uint64_t now = clock_read(CLOCK_MONOTONIC), timeout = timeout_for(call->resource, now);
    for (uint64_t blocked = 0; call->state == CALL_PENDING && blocked < timeout;) {
        struct timespec until = to_timespec(clock_read(CLOCK_MONOTONIC) + CHECK_INTERVAL);
        if (pthread_cond_clockwait(&worker->done, &pool.lock, CLOCK_MONOTONIC, &until) &&
            call->state == CALL_PENDING &&
            ((pool.is_in_hurry && pool.is_in_hurry()) || is_blocked(worker->task)))
            blocked += CHECK_INTERVAL;
    }
    call->is_stuck = call->state == CALL_PENDING;
    uint64_t debt = excess(pool.budget_full_at, now);
    if (call->is_stuck && debt < WAIT_BUDGET * REFILL_DIVISOR)
        pool.budget_full_at = now + debt + timeout * REFILL_DIVISOR;
}

bool bounded_call_run(void *memory, struct resource resource)
{
    struct call *call = header_of(memory);
    call->resource = resource;
    if (is_worker || !pool.process || pool.process != getpid()) {
        call->run(memory);
        call->state = CALL_DONE;
        return true;
    }
    pthread_mutex_lock(&pool.lock);
    struct worker *worker = choose_worker(resource);
    if (worker) {
        call->state = CALL_PENDING;
        worker->call = call;
        sem_post(&worker->start);
        wait_for(worker, call);
    }
    bool is_done = call->state == CALL_DONE;
    pthread_mutex_unlock(&pool.lock);
    errno = ETIMEDOUT;
    return is_done;
}

enum call_state bounded_call_state(void *memory)
{
    pthread_mutex_lock(&pool.lock);
    enum call_state state = header_of(memory)->state;
    pthread_mutex_unlock(&pool.lock);
    return state;
}

void bounded_call_release(void *call_pointer)
{
    void *memory;
    memcpy(&memory, call_pointer, sizeof(memory));
    memset(call_pointer, 0, sizeof(memory));
    if (!memory)
        return;
    struct call *call = header_of(memory);
    pthread_mutex_lock(&pool.lock);
    bool is_pending = call->is_released = call->state == CALL_PENDING;
    pthread_mutex_unlock(&pool.lock);
    int saved = errno;
    if (!is_pending)
        free_call(call);
    errno = saved;
}

/* A stuck child keeps our descriptors open, and whoever reads our output would wait for its end. */
static void close_standard_streams(void)
{
    if (pool.process != getpid())
        return;
    pthread_mutex_lock(&pool.lock);
    bool has_child = false;
    ARRAY_FOR_EACH (worker, &pool.workers)
        has_child |= (*worker)->call && may_be_fuse((*worker)->call->resource);
    pthread_mutex_unlock(&pool.lock);
    if (!has_child)
        return;
    fflush(NULL);
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        close(descriptor);
}

void bounded_calls_enable(void)
{
    if (!pool.process)
        atexit(close_standard_streams);
    pool.process = getpid();
}

void bounded_calls_hurry_when(bool (*is_in_hurry)(void))
{
    pool.is_in_hurry = is_in_hurry;
}
