#include "background_push.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/child.h"
#include "base/draw.h"
#include "base/file.h"
#include "base/text.h"
#include "cmd/common/messages.h"
#include "cmd/push/pusher.h"
#include "model/forwarding_sink.h"
#include "signals.h"

/* So that a fleet's hosts do not all push in the same second. */
#define SPREAD (20 * SECOND)

/* A server that crashes loses what it had not yet synced, so recent minutes are asked about again.
 */
#define LOOK_BACK (15 * MINUTE)

#define FIRST_RETRY (2 * SECOND)
#define LAST_PATIENCE (15 * SECOND)
#define LAST_PATIENCE_IF_ASKED (2 * SECOND)
#define CHECK_INTERVAL_MS 20

/* It fits a pipe, so the child never waits. */
struct outcome {
    struct push_result result;
    bool is_done;
    char failure[1024]; /* empty if it was only too early */
};

struct background_push {
    struct forwarding_sink forwarder;
    const struct address *address;
    const char *name;
    const struct recording *recording;
    const struct long_batches *long_batches;
    int directory, pipe;
    pid_t child;
    uint64_t reached, until; /* how far the store has the recording, and the child is to send it */
    uint64_t next_try, retry_delay;
    char *failure; /* the last that was told, or NULL */
};

static int push_in_child(void *argument, int output)
{
    const struct background_push *push = argument;
    AUTO_FREE char *path = string_format("/proc/self/fd/%d", push->directory);
    struct labels none = {0};
    struct push_job job = {path, push->address, &none, excess(push->reached, LOOK_BACK),
                           push->until};
    struct outcome outcome = {.is_done = false};
    CLEANUP(error_cleanup) struct error *error = push_workdir(&job, &outcome.result);
    outcome.is_done = !error;
    if (error && error->kind != ERROR_NO_DATA)
        snprintf(outcome.failure, sizeof(outcome.failure), "%s", error->message);
    return write_fully(output, &outcome, sizeof(outcome)) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void start(struct background_push *push, uint64_t until)
{
    push->until = until;
    pid_t child = child_start(push_in_child, push,
                              (struct child_options){"latmap-push",
                                                     {push->directory},
                                                     .is_low_priority = until != UINT64_MAX,
                                                     .output = &push->pipe});
    push->child = child > 0 ? child : 0;
}

static struct outcome take_outcome(struct background_push *push)
{
    struct outcome outcome;
    if (push->pipe < 0 || read_fully(push->pipe, &outcome, sizeof(outcome)) != sizeof(outcome))
        outcome =
            (struct outcome){.failure = "the process that pushes could not start, or was killed"};
    descriptor_close(&push->pipe);
    return outcome;
}

static void note_success(struct background_push *push, const struct push_result *result)
{
    if (push->failure)
        say("%s answers again, and has caught up", push->address->name);
    if (push->reached && result->begin > push->reached)
        say("%.0f s were dropped to fit --max-size before %s could be sent them",
            (double)(result->begin - push->reached) / SECOND, push->address->name);
    AUTO_FREE char *too_old = phrase_too_old(push->address, result->too_old);
    if (result->too_old)
        say("%s", too_old);
    free(TAKE(push->failure));
    push->reached = greater(push->reached, greater(result->begin, result->reached));
    push->retry_delay = 0;
}

/* Messages have times and counts in them, so only the first of an outage is told. */
static void note_failure(struct background_push *push, const char *failure, uint64_t now)
{
    if (*failure && !push->failure)
        say("%s. The recording goes on, and is sent once the store takes it; a new URL or password "
            "needs a restart",
            push->failure = string_copy(failure));
    push->retry_delay = lesser(greater(push->retry_delay * 2, FIRST_RETRY), MINUTE / 2);
    push->next_try = now + push->retry_delay;
}

static struct error *tend(struct sink *sink, uint64_t now)
{
    struct background_push *push = CONTAINER_OF(sink, struct background_push, forwarder.sink);
    uint64_t start_utc = push->recording->start_utc;
    if (push->child) {
        if (!child_reap_worker(&push->child, false, NULL))
            return NULL;
        struct outcome outcome = take_outcome(push);
        if (outcome.is_done)
            note_success(push, &outcome.result);
        else
            note_failure(push, outcome.failure, now);
    }
    /* Batches that are still to be joined would be cut otherwise afterwards. */
    uint64_t settled =
        start_utc +
        (push->long_batches ? lesser(now, long_batches_held_since(push->long_batches)) : now);
    uint64_t until =
        (settled - SETTLING_TIME - SECOND - draw_below(SPREAD, start_utc)) / MINUTE * MINUTE;
    if (until > push->reached && now >= push->next_try) {
        push->next_try = now + FIRST_RETRY;
        start(push, until);
    }
    return NULL;
}

struct background_push *background_push_new(const struct address *address, int directory,
                                            const char *name, const struct recording *recording,
                                            const struct long_batches *long_batches)
{
    struct background_push *push = NEW(struct background_push);
    /* A descriptor of its own, so that no child holds the recorder's lock. */
    *push = (struct background_push){forwarding_sink_to(NULL),
                                     address,
                                     name,
                                     recording,
                                     long_batches,
                                     openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                                     -1};
    push->forwarder.sink.flush = tend;
    return push;
}

struct sink *background_push_sink(struct background_push *push)
{
    return &push->forwarder.sink;
}

static void stop(struct background_push *push)
{
    child_kill(&push->child);
    descriptor_close(&push->pipe);
}

void background_push_finish(struct background_push *push, bool was_asked_to_end)
{
    stop(push);
    start(push, UINT64_MAX);
    uint64_t deadline =
        clock_read(CLOCK_MONOTONIC) + (was_asked_to_end ? LAST_PATIENCE_IF_ASKED : LAST_PATIENCE);
    bool has_answer = !push->child;
    while (!has_answer && clock_read(CLOCK_MONOTONIC) < deadline && !signals_want_to_end())
        has_answer = poll(&(struct pollfd){push->pipe, POLLIN}, 1, CHECK_INTERVAL_MS) > 0;
    struct outcome outcome = has_answer ? take_outcome(push) : (struct outcome){.is_done = false};
    stop(push);
    if (outcome.is_done) {
        note_success(push, &outcome.result);
        return;
    }
    if (*outcome.failure && strcmp(outcome.failure, push->failure ?: "") != 0)
        say("%s", outcome.failure);
    AUTO_FREE char *name = quoted_for_shell(push->name),
                   *url = quoted_for_shell(push->address->url);
    say("%s may lack part of the recording; to send it: latmap push %s %s", push->address->name,
        name, url);
}

void background_push_free(struct background_push *push)
{
    if (!push)
        return;
    stop(push);
    descriptor_close(&push->directory);
    free(push->failure);
    free(push);
}
