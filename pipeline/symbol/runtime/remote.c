#include "remote.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "base/bounded_call.h"
#include "base/units.h"
#include "symbol/process/process_memory.h"

#define SMALLEST_PAGE (4 * KIB)
#define LONGEST_READ (REMOTE_MOST_GATHERED * sizeof(uint64_t))
/* A word costs a third as much among others as alone, so it stays only while it is often used. */
#define WATCHED_TIME (80 * MILLISECOND)
#define MOST_WATCHED 16384

struct watched_word {
    uint64_t address, value, used_at;
};

/* The worker holds the lock except in the kernel, so only there can its caller leave it. */
struct remote_call {
    pthread_mutex_t lock;
    bool is_abandoned;
    jmp_buf way_out;
    void (*work)(void *);
    void *argument;
    struct iovec from[REMOTE_MOST_GATHERED];
    char bytes[LONGEST_READ];
};

struct remote remote_of(uint32_t pid)
{
    return (struct remote){pid, .watched = TABLE_OF(struct watched_word, address)};
}

void remote_free(struct remote *remote)
{
    table_free(&remote->watched);
}

static void run_on_worker(void *argument)
{
    struct remote_call *call = argument;
    pthread_mutex_lock(&call->lock);
    if (!call->is_abandoned && !setjmp(call->way_out))
        call->work(call->argument);
    pthread_mutex_unlock(&call->lock);
}

static bool runs_without_reading(struct remote *remote, void (*work)(void *), void *argument)
{
    jmp_buf to_worker;
    if (setjmp(to_worker)) {
        remote->to_worker = NULL;
        return false;
    }
    remote->to_worker = &to_worker;
    work(argument);
    remote->to_worker = NULL;
    return true;
}

void remote_run(struct remote *remote, void (*work)(void *), void *argument)
{
    if (runs_without_reading(remote, work, argument))
        return;
    AUTO_RELEASE_CALL struct remote_call *call =
        bounded_call_new(sizeof(*call), run_on_worker, NULL);
    pthread_mutex_init(&call->lock, NULL);
    call->work = work;
    call->argument = argument;
    remote->call = call;
    bool is_done = bounded_call_run(call, (struct resource){RESOURCE_MEMORY_MAP, remote->pid});
    pthread_mutex_lock(&call->lock);
    call->is_abandoned = true;
    pthread_mutex_unlock(&call->lock);
    remote->call = NULL;
    if (!is_done)
        work(argument);
}

/* NULL if the process cannot be read. */
static struct remote_call *call_of(struct remote *remote)
{
    if (remote->pid && remote->to_worker)
        longjmp(*remote->to_worker, 1);
    return remote->pid ? remote->call : NULL;
}

/* Returns how many of the call's bytes were filled. */
static size_t gather(struct remote *remote, size_t count, size_t size)
{
    struct remote_call *call = remote->call;
    uint32_t pid = remote->pid;
    pthread_mutex_unlock(&call->lock);
    ssize_t got = process_memory_gather(pid, (struct iovec){call->bytes, size}, call->from, count);
    bool is_out_of_reach = got < 0 && errno != EFAULT && errno != ENOMEM;
    bool is_gone = got < 0 && (errno == ESRCH || errno == ENOENT);
    pthread_mutex_lock(&call->lock);
    if (call->is_abandoned)
        longjmp(call->way_out, 1);
    if (is_out_of_reach)
        remote->pid = 0;
    if (is_gone)
        remote->found_gone_at = clock_read(CLOCK_MONOTONIC);
    return got > 0 ? (size_t)got : 0;
}

static struct iovec span_of(uint64_t address, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process */
    return (struct iovec){(void *)address, size};
}

static bool read_copy(struct runtime_pieces copies, uint64_t address, void *into, size_t size)
{
    for (const struct bpf_stack_piece *piece; (piece = runtime_pieces_next(&copies));) {
        uint64_t offset = address - (piece->address ^ PIECE_OF_RUNTIME);
        if (piece->address != PIECE_OF_FRAMES && offset < piece->size &&
            size <= piece->size - offset) {
            memcpy(into, (const char *)(piece + 1) + offset, size);
            return true;
        }
    }
    return false;
}

bool remote_read(struct remote *remote, uint64_t address, void *into, size_t size)
{
    if (!size || read_copy(remote->copies, address, into, size))
        return true;
    for (size_t done = 0, part; done < size; done += part) {
        struct remote_call *call = address >= SMALLEST_PAGE ? call_of(remote) : NULL;
        if (!call)
            return false;
        part = lesser(size - done, LONGEST_READ);
        call->from[0] = span_of(address + done, part);
        if (gather(remote, 1, part) != part)
            return false;
        memcpy((char *)into + done, call->bytes, part);
    }
    return true;
}

uint64_t remote_number(struct remote *remote, uint64_t address, size_t size)
{
    uint64_t number = 0;
    return remote_read(remote, address, &number, size) ? number : 0;
}

void remote_text(struct remote *remote, uint64_t address, char *into, size_t size)
{
    size_t length = size - 1;
    /* The next page may not be there. */
    if (!remote_read(remote, address, into, length)) {
        length = lesser(length, SMALLEST_PAGE - address % SMALLEST_PAGE);
        length = remote_read(remote, address, into, length) ? length : 0;
    }
    into[length] = '\0';
}

static void forget_unused(struct remote *remote)
{
    for (uint32_t i = remote->watched.count; i--;) {
        struct watched_word word = *(struct watched_word *)table_at(&remote->watched, i);
        if (word.used_at + WATCHED_TIME < remote->time)
            table_remove(&remote->watched, &word.address);
    }
}

static void read_watched(struct remote *remote)
{
    struct remote_call *call = call_of(remote);
    if (!call)
        return;
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    forget_unused(remote);
    for (uint32_t first = 0; first < remote->watched.count;) {
        struct watched_word *words = table_at(&remote->watched, first);
        size_t count = lesser(remote->watched.count - first, REMOTE_MOST_GATHERED);
        for (size_t i = 0; i < count; i++)
            call->from[i] = span_of(words[i].address, sizeof(uint64_t));
        size_t got = gather(remote, count, count * sizeof(uint64_t)) / sizeof(uint64_t);
        if (!remote->pid)
            return;
        for (size_t i = 0; i < got; i++)
            memcpy(&words[i].value, call->bytes + i * sizeof(uint64_t), sizeof(uint64_t));
        if (got < count)
            words[got++].value = 0;
        first += (uint32_t)got;
    }
    remote->watched_at = now;
}

uint64_t remote_watch(struct remote *remote, uint64_t address)
{
    if (remote->time > remote->watched_at)
        read_watched(remote);
    struct watched_word *word = table_find(&remote->watched, &address);
    if (!word) {
        uint64_t value;
        if (!remote_read(remote, address, &value, sizeof(value)))
            return 0;
        if (remote->watched.count == MOST_WATCHED)
            table_clear(&remote->watched);
        word = table_insert(&remote->watched, &address, NULL);
        word->value = value;
    }
    word->used_at = remote->time;
    return word->value;
}
