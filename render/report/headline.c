#include "headline.h"

#include <ctype.h>

#include "job_parts.h"
#include "phrases.h"
#include "request_phrases.h"
#include "runtime_parts.h"

#define LEAST_TIME (20 * MILLISECOND)
/* Waits of one kind lead from this share, even beside more running: they are the easier gain. */
#define LEADING_WAITS 0.25

/* Waits of one cause and label, or running time; with a name, the part of that in one function. */
struct part {
    struct part_key {
        uint32_t cause; /* CAUSE_COUNT for running time */
        string_id label, name;
    } key;
    uint64_t time;
};

struct parts {
    struct table kinds, places;
    uint64_t work, idle;
    bool has_requests;
};

static void parts_free(struct parts *parts)
{
    table_free(&parts->kinds);
    table_free(&parts->places);
}

/* Time in the kernel, and in code without a name, counts for the nearest named caller. */
static string_id running_place(const struct profile *profile, path_id path)
{
    path_id last = parts_of_path(profile, path).user ?: path;
    for (path_id id = last; id != PATH_EMPTY; id = paths_at(&profile->paths, id)->key.caller)
        if (*profile_text(profile, leaf_name(profile, id)) != '[' && !is_startup(profile, id))
            return leaf_name(profile, id);
    return 0;
}

static void add_stack(struct parts *parts, const struct profile *profile,
                      const struct profile_stack *stack)
{
    uint64_t time = profile_stack_time(stack);
    struct part_key key = {CAUSE_COUNT};
    if (stack->key.state == STATE_RUNNING) {
        key.name = running_place(profile, stack->key.path);
    } else {
        struct verdict verdict = profile_verdict(profile, stack->key.state, stack->key.path);
        if (verdict.is_idle) {
            parts->idle += time;
            return;
        }
        bool has_place = parts_of_path(profile, stack->key.path).user != PATH_EMPTY;
        key = (struct part_key){verdict.cause, verdict.label, has_place ? verdict.site : 0};
        /* Where there are requests, they show which waits matter. */
        bool is_aside = parts->has_requests && !verdict.is_work && !verdict.is_contention &&
                        verdict.cause != CAUSE_RUN_QUEUE && verdict.cause != CAUSE_DISK;
        /* A wait for a child is that child's time again, and one with no stack tells nothing. */
        if (is_aside || verdict.cause == CAUSE_CHILD || (!has_place && !verdict.is_matched)) {
            parts->work += time;
            return;
        }
    }
    parts->work += time;
    if (key.name)
        ((struct part *)table_insert(&parts->places, &key, NULL))->time += time;
    key.name = 0;
    ((struct part *)table_insert(&parts->kinds, &key, NULL))->time += time;
}

static struct part leading_kind(const struct parts *parts)
{
    struct part running = {{CAUSE_COUNT}}, waits = {0};
    for (uint32_t i = 0; i < parts->kinds.count; i++) {
        const struct part *kind = table_at(&parts->kinds, i);
        if (kind->key.cause == CAUSE_COUNT)
            running = *kind;
        else if (kind->time > waits.time)
            waits = *kind;
    }
    bool waits_lead =
        waits.time > running.time ||
        (waits.key.cause != CAUSE_RUN_QUEUE && share_of(waits.time, parts->work) >= LEADING_WAITS);
    return waits_lead ? waits : running;
}

static struct part leading_place(const struct profile *profile, const struct parts *parts,
                                 struct part_key kind)
{
    struct part most = {0};
    for (uint32_t i = 0; i < parts->places.count; i++) {
        const struct part *place = table_at(&parts->places, i);
        if (place->key.cause == kind.cause && place->key.label == kind.label &&
            (COMPARE(place->time, most.time)
                 ?: strcmp(profile_text(profile, most.key.name),
                           profile_text(profile, place->key.name))) > 0)
            most = *place;
    }
    return most;
}

static void append_kind(struct buffer *text, const struct profile *profile, struct part_key kind)
{
    if (kind.cause == CAUSE_COUNT)
        buffer_append_text(text, "on the CPU");
    else if (kind.cause == CAUSE_RUN_QUEUE)
        buffer_append_text(text, "waiting for a CPU");
    else if (kind.cause == CAUSE_OTHER && !*profile_text(profile, kind.label))
        buffer_append_text(text, "waiting");
    else if (kind.cause == CAUSE_LOCK && *profile_text(profile, kind.label))
        buffer_printf(text, "waiting for a lock (%s)", profile_text(profile, kind.label));
    else
        buffer_printf(text, "waiting (%s)",
                      label_of(profile, &(struct verdict){kind.cause, .label = kind.label}));
}

static void append_place(struct buffer *text, struct headline *headline,
                         const struct profile *profile, struct part kind, struct part place)
{
    double share = share_of(place.time, kind.time);
    if (kind.key.cause == CAUSE_RUN_QUEUE || share < (headline->is_of_waits ? 0.25 : 0.05))
        return;
    if (share >= 0.95)
        buffer_append_text(text, ", in ");
    else
        buffer_printf(text, ", and %s of that in ", figure_share(share).text);
    append_name(text, profile, place.key.name);
    headline->name = place.key.name;
}

/* Without its full stop, and without a capital. */
static void append_clause(struct buffer *text, struct headline *headline,
                          const struct profile *profile)
{
    CLEANUP(parts_free)
    struct parts parts = {TABLE_OF(struct part, key), TABLE_OF(struct part, key)};
    const struct request_sums *requests = profile->view ? NULL : profile_requests(profile);
    parts.has_requests =
        requests && requests->all.latencies.count && !requests->all.untimed_connections;
    for (uint32_t i = 0; i < profile->stacks.count; i++)
        add_stack(&parts, profile, profile_stack(profile, i));
    struct part kind = leading_kind(&parts), place = leading_place(profile, &parts, kind.key);
    const struct task_wait *queue = contended_tasks(profile);
    if (queue && share_of(queue->time, queue->time + parts.work) >= LEADING_WAITS) {
        append_contended_tasks(text, profile, queue);
        headline->is_of_tasks = true;
        return;
    }
    bool is_little = (!profile->is_untimed && kind.time < LEAST_TIME) || !kind.time;
    /* One busy thread among a hundred idle ones is still a finding. */
    if (parts.work < parts.idle / 100 && !profile->left_out &&
        (is_little || parts.work < profile->window / 100)) {
        buffer_append_text(text, "the threads were idle nearly throughout");
        return;
    }
    if (is_little)
        return;
    bool has_only_running = time_sum(profile->time) == profile->time[STATE_RUNNING];
    if (profile->event || has_only_running) {
        if (!is_worth_naming(place.time, parts.work))
            return;
        buffer_printf(text, "the largest share of %s%s, %s, is in ",
                      profile->left_out ? "the selected "
                      : profile->event  ? ""
                                        : "the ",
                      profile_event_name(profile) ?: whole_of(profile),
                      figure_share(share_of(place.time, parts.work)).text);
        append_name(text, profile, headline->name = place.key.name);
        return;
    }
    headline->is_of_waits = kind.key.cause != CAUSE_COUNT;
    headline->cause = kind.key.cause;
    headline->label = kind.key.label;
    buffer_printf(text, "%s%s of the %s%s %s ", parts.idle ? "idleness aside, " : "",
                  figure_share(share_of(kind.time, parts.work)).text,
                  profile->left_out ? "selected " : "", whole_of(profile),
                  profile->is_untimed ? "are" : "is spent");
    append_kind(text, profile, kind.key);
    append_place(text, headline, profile, kind, place);
}

struct headline headline_of(const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    const struct job *job = reported_job(analysis);
    if (job)
        return (struct headline){phrase_critical_path(profile, job), job->stages.items[0].name};
    struct headline headline = {0};
    CLEANUP(buffer_free) struct buffer clause = {0};
    append_clause(&clause, &headline, profile);
    const struct request_sums *sums = analysis->requests;
    AUTO_FREE char *requests =
        sums && sums->listeners.count && sums->listeners.items[0].latencies.count
            ? phrase_listener(analysis, leading_listener(analysis))
            : NULL;
    if (!requests && !clause.size)
        return headline;
    if (!requests)
        *clause.bytes = (char)toupper(*clause.bytes);
    headline.sentence = string_format("%s%s%s.", requests ?: "",
                                      requests && clause.size ? "; " : "", buffer_text(&clause));
    return headline;
}

struct headline picture_headline(const struct profile *profile)
{
    return headline_of(&(struct analysis){profile, .requests = profile_requests(profile)});
}

void headline_free(struct headline *headline)
{
    free(TAKE(headline->sentence));
}

struct table headline_marks(const struct headline *headline, const struct folding *folding)
{
    const struct profile *profile = folding->profile;
    struct table marks = SET_OF(string_id);
    if (headline->name)
        table_insert(&marks, &headline->name, NULL);
    /* With all frames, a wait ends in its state, which waits of other causes share. */
    for (uint32_t i = 0; headline->is_of_waits && folding->of_path && i < profile->stacks.count;
         i++) {
        const struct profile_stack_key *stack = &profile_stack(profile, i)->key;
        if (stack->state == STATE_RUNNING)
            continue;
        struct verdict verdict = profile_verdict(profile, stack->state, stack->path);
        if (!verdict.is_idle && verdict.is_matched && verdict.cause == headline->cause &&
            verdict.label == headline->label)
            table_insert(&marks,
                         &(string_id){folding_apply(folding, stack->state, stack->path).end}, NULL);
    }
    return marks;
}
