#include "comparison_basis.h"

#include <math.h>

#include "query/completeness.h"

static const char *fact_of(const struct run *run, const char *key)
{
    return recording_fact(&run->profile->notes, key);
}

static bool has_waits(const struct run *run)
{
    const uint64_t *time = run->profile->time;
    return time_sum(time) > time[STATE_RUNNING] + time[STATE_UNKNOWN];
}

/* Whether waits were not recorded. In an import with times, having none is the only sign. */
static bool lacks_scheduler_data(const struct run *run)
{
    enum back_end back_end = recording_back_end(&run->profile->notes);
    if (back_end != BACK_END_NONE)
        return back_end == BACK_END_OFF;
    return profile_has_time_axis(run->profile) && !run->profile->left_out && !has_waits(run);
}

/* The event whose samples an untimed profile is weighed in, or NULL if it does not say. */
static const char *weighing_event(const struct profile *profile)
{
    if (profile->event)
        return profile_event_name(profile);
    for (counter_id id = COUNTER_TIME + 1; id < profile->catalog->counters.count; id++)
        if (profile->events[id].samples == profile->events[COUNTER_TIME].samples)
            return catalog_counter_name(profile->catalog, id);
    return NULL;
}

struct error *basis_check(const struct run runs[SIDE_COUNT])
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct run *one = &runs[side], *other = &runs[!side];
        if (one->profile->is_untimed && !other->profile->is_untimed)
            return error_new(ERROR_FAILED,
                             "'%s' is weighed in samples and '%s' in time, so they cannot be "
                             "compared; say with --input-unit what a folded weight is",
                             one->name, other->name);
        if (lacks_scheduler_data(one) && !lacks_scheduler_data(other) && has_waits(other))
            return error_new(ERROR_FAILED,
                             "'%s' has no off-CPU time and '%s' has, so they cannot be compared; "
                             "--state running compares their on-CPU time",
                             one->name, other->name);
    }
    const char *first = weighing_event(runs[BEFORE].profile);
    const char *second = weighing_event(runs[AFTER].profile);
    if ((runs[BEFORE].profile->is_untimed || runs[BEFORE].profile->event) && first && second &&
        strcmp(first, second) != 0)
        return error_new(ERROR_FAILED,
                         "'%s' is weighed in samples of %s and '%s' in samples of %s, so they "
                         "cannot be compared; record the same event in both",
                         runs[BEFORE].name, first, runs[AFTER].name, second);
    return NULL;
}

static double scale_of(const struct run *run, enum basis basis)
{
    const struct profile *profile = run->profile;
    double unit = (double)profile_unit_size(profile);
    if (basis == BASIS_OPERATION)
        return 1 / unit / run->operations;
    if (basis == BASIS_REQUEST)
        return 1 / unit / (double)run->requests->latencies.count;
    if (basis == BASIS_SECOND)
        return SECOND / unit / (double)profile->window;
    return 100 / fmax(1, (double)(time_sum(profile->time) + profile->left_out));
}

static bool lacks_sample_counts(const struct profile *profile)
{
    return !profile->is_untimed && !profile->event && !profile->events[COUNTER_TIME].samples &&
           time_sum(profile->time) > profile->unattributed;
}

/* The mean period of the event that weighs a run, or the other run's if it never fired. */
static double sample_period_of(const struct run *runs, enum side side)
{
    struct event_count all = profile_recorded(runs[side].profile, runs[side].profile->event);
    if (!all.samples)
        all = profile_recorded(runs[!side].profile, runs[!side].profile->event);
    return fmax(1, (double)all.count / fmax(1, (double)all.samples));
}

/* Infers the sampling period: weights that are all multiples of 10 ms most likely had that one. */
static double least_weight_of(const struct profile *profile)
{
    if (profile->is_untimed)
        return UNTIMED_SAMPLE_WEIGHT;
    if (!lacks_sample_counts(profile))
        return MILLISECOND;
    for (uint32_t i = 0; i < profile->stacks.count; i++)
        if (profile_stack_time(profile_stack(profile, i)) % (10 * MILLISECOND))
            return MILLISECOND;
    return profile->stacks.count >= 8 ? 10 * MILLISECOND : MILLISECOND;
}

static bool same_counter(const struct run *runs, counter_id before, counter_id after)
{
    return !strcmp(catalog_counter_name(runs[BEFORE].profile->catalog, before),
                   catalog_counter_name(runs[AFTER].profile->catalog, after));
}

/* The share of its time whose stacks have such a frame. */
static double share_with(const struct profile *profile, enum frame_kind kind, const char *name)
{
    AUTO_FREE bool *has_frame = allocate(profile->paths.trie.count, sizeof(*has_frame));
    bool any = false;
    for (path_id id = PATH_EMPTY + 1; id < profile->paths.trie.count; id++) {
        const struct path *path = paths_at(&profile->paths, id);
        if ((any && has_frame[path->key.caller]) ||
            (path->kind == kind && (!name || !strcmp(profile_text(profile, path->key.name), name))))
            any = has_frame[id] = true;
    }
    uint64_t time = 0;
    for (uint32_t i = 0; any && i < profile->stacks.count; i++) {
        const struct profile_stack *stack = profile_stack(profile, i);
        time += has_frame[stack->key.path] ? profile_stack_time(stack) : 0;
    }
    return time ? (double)time / (double)time_sum(profile->time) : 0;
}

static bool has_unlike_kernels(const struct run *runs)
{
    const char *first = fact_of(&runs[BEFORE], FACT_KERNEL),
               *second = fact_of(&runs[AFTER], FACT_KERNEL);
    int with_frames = 0;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        with_frames += share_with(runs[side].profile, FRAME_KERNEL, NULL) > 0;
    return with_frames == 1 || (with_frames && first && second && strcmp(first, second) != 0);
}

/* Why a run's requests are no measure of the work that it did, or NULL if they are. */
static const char *why_not_per_request(const struct run *run)
{
    return run->has_untimed_traffic        ? "some of its traffic could not be timed"
           : !run->requests                ? "it has no timed requests"
           : profile_missing(run->profile) ? "it is unfinished, or part of it is missing"
                                           : NULL;
}

void basis_choose(struct comparison *comparison)
{
    const struct run *runs = comparison->runs;
    const struct profile *before = runs[BEFORE].profile, *after = runs[AFTER].profile;
    bool has_seconds = profile_has_rates(before) && profile_has_rates(after);
    bool has_requests = !why_not_per_request(&runs[BEFORE]) && !why_not_per_request(&runs[AFTER]);
    comparison->basis = runs[BEFORE].operations > 0 ? BASIS_OPERATION
                        : has_requests              ? BASIS_REQUEST
                        : has_seconds               ? BASIS_SECOND
                                                    : BASIS_SHARE;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct run *run = &runs[side];
        comparison->truncated_shares[side] = share_with(run->profile, FRAME_MARKER, "[truncated]");
        comparison->scales[side] = scale_of(run, comparison->basis);
        comparison->least_weights[side] =
            run->profile->event ? sample_period_of(runs, side) : least_weight_of(run->profile);
        comparison->is_exact[side] = fact_of(run, FACT_SCHED) && !lacks_scheduler_data(run) &&
                                     !fact_of(run, FACT_APPROXIMATE) && !run->profile->left_out &&
                                     !run->profile->event && !view_overlaps(run->profile->view);
    }
    comparison->has_unlike_kernels = has_unlike_kernels(runs);
    const struct ratio *first = &before->ratio, *second = &after->ratio;
    comparison->has_ratio = (first->kind == RATIO_CPI || first->kind == RATIO_CHOSEN) &&
                            first->kind == second->kind &&
                            same_counter(runs, first->dividend, second->dividend) &&
                            same_counter(runs, first->divisor, second->divisor);
}

static void warn(struct comparison *comparison, const char *label, const char *text)
{
    AUTO_FREE char *line = string_format("%s%s%s", label ?: "", label ? ": " : "", text);
    recording_warn(&comparison->merged->notes, line, "%s", line);
}

static bool has_warning(const struct profile *profile, const char *text)
{
    ARRAY_FOR_EACH (warning, &profile->notes.warnings)
        if (!strcmp(warning->text, text))
            return true;
    return false;
}

static void add_notes_of_side(struct comparison *comparison, enum side side)
{
    const char *label = side == BEFORE ? "before" : "after";
    const struct profile *profile = comparison->runs[side].profile;
    const struct profile *other = comparison->runs[!side].profile;
    ARRAY_FOR_EACH (warning, &profile->notes.warnings)
        warn(comparison, has_warning(other, warning->text) ? NULL : label, warning->text);
    if (!time_sum(profile->time) && profile->event && !profile->left_out)
        warn(comparison, label, "the event has no samples");
    else if (!time_sum(profile->time))
        warn(comparison, label,
             side == BEFORE ? "the selection matches nothing, so every stack is new"
                            : "the selection matches nothing, so every stack is gone");
    const char *why_not = why_not_per_request(&comparison->runs[side]);
    if (why_not && comparison->basis == BASIS_SECOND &&
        (comparison->runs[BEFORE].requests || comparison->runs[AFTER].requests)) {
        AUTO_FREE char *text = string_format("%s, so this is per second and not per request; --ops "
                                             "BEFORE,AFTER compares per operation",
                                             why_not);
        warn(comparison, label, text);
    }
    if (lacks_sample_counts(profile)) {
        AUTO_FREE char *text =
            string_format("the input has no sample counts, so noise is judged as if it had a "
                          "sample for each %g ms",
                          comparison->least_weights[side] / MILLISECOND);
        warn(comparison, lacks_sample_counts(other) ? NULL : label, text);
    }
}

static double busy_time(const struct comparison *comparison, enum side side)
{
    const struct amount *parts = comparison->total.parts[side];
    return parts[PART_ON_CPU].time + parts[PART_WAITING].time + parts[PART_RUN_QUEUE].time;
}

static void add_notes_on_stacks(struct comparison *comparison)
{
    if (comparison->has_unlike_kernels)
        warn(comparison, NULL,
             "only one side has kernel frames, or the kernels differ, so the gate counts the "
             "kernel's time under its callers alone");
    const double *cut = comparison->truncated_shares;
    if (fabs(cut[AFTER] - cut[BEFORE]) > 0.1)
        warn(comparison, cut[AFTER] > cut[BEFORE] ? "after" : "before",
             "many more stacks are truncated, so outer functions may only seem to change; record "
             "both with the same --call-graph");
}

void basis_add_notes(struct comparison *comparison)
{
    bool has_any_ratio = false, never_idles = true, has_unknown = false, is_crowded[SIDE_COUNT];
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct profile *profile = comparison->runs[side].profile;
        const struct amount *parts = comparison->total.parts[side];
        add_notes_of_side(comparison, side);
        has_unknown |= profile->time[STATE_UNKNOWN] > time_sum(profile->time) / 20;
        has_any_ratio |= profile->ratio.kind != RATIO_NONE;
        never_idles &=
            !profile->left_out && parts[PART_IDLE].time < busy_time(comparison, side) / 50;
        is_crowded[side] = parts[PART_RUN_QUEUE].time > busy_time(comparison, side) / 5;
    }
    if (is_crowded[BEFORE] || is_crowded[AFTER])
        warn(comparison,
             !is_crowded[AFTER]   ? "before"
             : is_crowded[BEFORE] ? NULL
                                  : "after",
             "over a fifth of the busy time was spent waiting for a CPU, so a change may come "
             "from the machine and not from the program");
    add_notes_on_stacks(comparison);
    if (has_unknown && !comparison->merged->view)
        warn(comparison, NULL,
             "time in an unknown state counts as waiting, though it may be idleness; --state "
             "running compares on-CPU time alone");
    if (has_any_ratio && !comparison->has_ratio)
        warn(comparison, NULL,
             "CPI and ratios are not compared: that needs the same two events in both recordings");
    if (comparison->basis == BASIS_SHARE)
        warn(comparison, NULL,
             "an input has no time base, so these are shares, and one grows when another shrinks; "
             "--ops BEFORE,AFTER compares amounts");
    else if (comparison->basis == BASIS_SECOND && comparison->merged->event)
        warn(comparison, NULL,
             "the same work done sooner has more events per second; --ops BEFORE,AFTER compares "
             "per operation, and --ops 1,1 whole runs");
    else if (comparison->basis == BASIS_SECOND && never_idles && !has_unknown)
        warn(comparison, NULL,
             "neither run was idle, so per second one function grows when another shrinks; "
             "--ops BEFORE,AFTER compares per operation, and --ops 1,1 whole runs");
}
