#include "request_phrases.h"

#include <math.h>

#include "phrases.h"

#define LAST_FRAMES 2

static bool has_name(const struct profile *profile, path_id path)
{
    return *profile_text(profile, leaf_name(profile, path)) != '[';
}

/* The first and the last named frames from `first` to `last`, or else the nearest named caller. */
static void append_calls(struct buffer *into, const struct profile *profile, path_id first,
                         path_id last)
{
    ARRAY(path_id) named = {0};
    for (path_id id = last; id != PATH_EMPTY && (id >= first || !named.count);
         id = paths_at(&profile->paths, id)->key.caller)
        if (has_name(profile, id))
            ARRAY_PUSH(&named, id);
    if (!named.count)
        ARRAY_PUSH(&named, last);
    /* A branch at the root means that usual requests have no stacks to differ from. */
    bool shows_first = paths_at(&profile->paths, first)->key.caller != PATH_EMPTY;
    size_t shown = lesser(named.count, LAST_FRAMES + !shows_first);
    if (shows_first && named.count > shown) {
        append_name(into, profile, leaf_name(profile, named.items[named.count - 1]));
        buffer_append_text(into, named.count > shown + 1 ? " > .. > " : " > ");
    }
    while (shown--) {
        append_name(into, profile, leaf_name(profile, named.items[shown]));
        buffer_append_text(into, shown ? " > " : "");
    }
    ARRAY_FREE(&named);
}

void append_cause_place(struct buffer *into, const struct profile *profile,
                        const struct tail_cause *cause)
{
    static const char *const places[TAIL_KIND_COUNT] = {[TAIL_RUN_QUEUE] = "[run queue]",
                                                        [TAIL_IN_PROCESS] = "[in process]",
                                                        [TAIL_NO_STACK] = "[no stack]"};
    if (cause->kind == TAIL_CALL)
        append_calls(into, profile, cause->branch, cause->path);
    else
        buffer_append_text(into, places[cause->kind]);
}

static bool is_program_code(const struct profile *profile, path_id path)
{
    uint8_t kind = paths_at(&profile->paths, path)->kind;
    return path != PATH_EMPTY && kind != FRAME_KERNEL && kind != FRAME_MARKER;
}

void append_waker(struct buffer *into, const struct profile *profile, string_id name, path_id path)
{
    append_name(into, profile, name);
    path = program_part(profile, path);
    if (!is_program_code(profile, path))
        return;
    buffer_append_text(into, " in ");
    append_calls(into, profile, paths_at(&profile->paths, path)->key.caller, path);
}

void append_cause_state(struct buffer *into, const struct profile *profile,
                        const struct tail_cause *cause)
{
    if (cause->kind == TAIL_IN_PROCESS || cause->kind == TAIL_RUN_QUEUE)
        return;
    buffer_append_text(into, cause->verdict.is_matched ? label_of(profile, &cause->verdict)
                                                       : state_name(cause->state));
    if (cause->runnable > cause->slow / 10)
        buffer_printf(into, ", with %s waiting for a CPU",
                      figure_share(cause->runnable / cause->slow).text);
    if (!is_program_code(profile, program_part(profile, cause->waker_path)))
        return;
    buffer_append_text(into, ", woken by ");
    append_waker(into, profile, cause->waker_name, cause->waker_path);
}

static void append_cause(struct buffer *into, const struct profile *profile,
                         const struct tail_cause *cause)
{
    static const char *const clauses[TAIL_KIND_COUNT] = {
        [TAIL_RUN_QUEUE] = "spent waiting for a CPU",
        [TAIL_IN_PROCESS] = "inside the process where no thread shows it, as when a task awaits a "
                            "timer, a lock or another service",
        [TAIL_NO_STACK] = "at places that have no stack"};
    if (cause->kind != TAIL_CALL) {
        buffer_append_text(into, clauses[cause->kind]);
        return;
    }
    double queued = cause->queued / cause->slow;
    buffer_append_text(into, queued < 0.05   ? "in "
                             : queued > 0.95 ? "queued behind "
                                             : "in, or queued behind, ");
    append_cause_place(into, profile, cause);
    buffer_append_text(into, " (");
    append_cause_state(into, profile, cause);
    buffer_append_text(into, ")");
}

char *phrase_tail(const struct profile *profile, const struct tail *tail)
{
    struct buffer text = {0};
    buffer_printf(&text, "A typical request takes %s ms. The slowest %s %s ms",
                  figure_ms((uint64_t)llround(tail->typical)).text,
                  tail->share > 0.01 ? "took" : "1% take",
                  figure_ms((uint64_t)llround(tail->slow)).text);
    size_t named = 0;
    for (; named < lesser(tail->cause_count, 2); named++) {
        const struct tail_cause *cause = &tail->causes[named];
        if (cause->slow < tail->slow / 5)
            break;
        buffer_printf(&text, named ? ", and %s " : "; %s of that is ",
                      figure_share(cause->slow / tail->slow).text);
        append_cause(&text, profile, cause);
    }
    buffer_append_text(&text, named ? "." : "; no one place has a fifth of that.");
    return buffer_text(&text);
}

const char *why_no_requests(const struct profile *profile)
{
    if (profile->view && !view_is_of_requests(profile->view))
        return view_overlaps(profile->view) ? "--tasks leaves them out"
                                            : "--critical-path leaves them out";
    const char *fact = recording_fact(&profile->notes, FACT_REQUESTS);
    return !fact                          ? "the input does not record requests"
           : strcmp(fact, REQUESTS_TIMED) ? fact
                                          : "no request on an accepted connection was answered";
}

char *phrase_latencies(const struct listener_sums *sums)
{
    const struct latency_histogram *latencies = &sums->latencies;
    if (!latencies->count)
        return NULL;
    return string_format(
        "Requests: %s; p50 %s ms, p99 %s ms, the slowest %s ms.",
        figure_count(latencies->count).text, figure_ms(latency_percentile(latencies, 0.5)).text,
        figure_ms(latency_percentile(latencies, 0.99)).text, figure_ms(latencies->max).text);
}

char *phrase_untimed(const struct listener_sums *sums)
{
    uint64_t count = sums->untimed_connections;
    if (!count)
        return NULL;
    return string_format("%s connection%s could not be timed, because %s not take turns of request "
                         "and reply, as with pipelining, HTTP/2 or streaming.",
                         figure_count(count).text, count == 1 ? "" : "s",
                         count == 1 ? "it does" : "they do");
}

char *phrase_sampled(const struct listener_sums *sums)
{
    if (sums->measured >= sums->latencies.count)
        return NULL;
    return string_format("To stay within the budget, latencies are those of a sample, with "
                         "%s of the requests.",
                         figure_share(share_of(sums->measured, sums->latencies.count)).text);
}
