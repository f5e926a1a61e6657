#include <math.h>

#include "diff.h"

#define MOST_CALLERS 4
#define NAME_COLUMNS 120

const char *part_name(enum part part)
{
    static const char *const names[PART_COUNT] = {"on CPU", "waiting", "run queue", "idle"};
    return names[part];
}

const char *diff_unit(const struct comparison *comparison)
{
    const struct profile *merged = comparison->merged;
    if (comparison->basis == BASIS_SHARE)
        return "%";
    static const char *const per[] = {
        [BASIS_SECOND] = "s", [BASIS_OPERATION] = "op", [BASIS_REQUEST] = "req"};
    AUTO_FREE char *unit = string_format("%s/%s", unit_of(merged), per[comparison->basis]);
    return profile_text(merged, catalog_add_string(merged->catalog, unit));
}

struct figure figure_normalised(double amount)
{
    return isnan(amount) ? (struct figure){"unknown"} : figure_ratio(amount);
}

struct figure figure_growth(struct change change)
{
    if (change.before == change.after)
        return (struct figure){"same"};
    if (change.before <= 0)
        return (struct figure){"new"};
    if (change.after <= 0)
        return (struct figure){"gone"};
    double factor = change.after / change.before, percent = 100 * (factor - 1);
    if (isinf(factor))
        return (struct figure){"unbounded"};
    struct figure figure;
    if (factor >= 10)
        snprintf(figure.text, sizeof(figure.text), "%.40sx", figure_ratio(factor).text);
    else
        snprintf(figure.text, sizeof(figure.text), "%+.*f%%", fabs(percent) < 10 || percent < -99,
                 percent);
    return figure;
}

char *phrase_change(struct change change, const char *unit)
{
    bool is_known = !isnan(change.before) && !isnan(change.after);
    return string_format(
        "%s → %s%s%s, %s%s", figure_normalised(change.before).text,
        figure_normalised(change.after).text, *unit && *unit != '%' ? " " : "", unit,
        is_known ? figure_growth(change).text : "too few samples",
        is_known && !change.direction && change.before != change.after ? " (within noise)" : "");
}

char *phrase_run(const struct run *run)
{
    AUTO_FREE char *extent = phrase_extent(run->profile);
    const char *target = recording_fact(&run->profile->notes, FACT_TARGET);
    struct buffer text = {0};
    buffer_printf(&text, "%s (",
                  profile_text(run->profile, catalog_add_string(run->profile->catalog, run->name)));
    if (target && strcmp(target, run->name) != 0) {
        append_fitted(&text, target, NAME_COLUMNS / 2);
        buffer_append_text(&text, ", ");
    }
    buffer_append_text(&text, extent);
    if (run->operations > 0)
        buffer_printf(&text, ", %.15g operation%s", run->operations,
                      run->operations == 1 ? "" : "s");
    else if (run->requests)
        buffer_printf(&text, ", %s request%s", figure_count(run->requests->latencies.count).text,
                      run->requests->latencies.count == 1 ? "" : "s");
    buffer_append_text(&text, ")");
    return buffer_text(&text);
}

char *phrase_request_changes(const struct comparison *comparison)
{
    struct request_changes changes;
    if (!comparison_requests(comparison, &changes))
        return NULL;
    AUTO_FREE char *rate = phrase_change(changes.per_second, "a second");
    AUTO_FREE char *p50 = phrase_change(changes.p50, "ms"), *p99 = phrase_change(changes.p99, "ms");
    bool is_part =
        comparison->runs[BEFORE].has_untimed_traffic || comparison->runs[AFTER].has_untimed_traffic;
    return string_format("Requests%s: %s; p50 %s; p99 %s.", is_part ? " that could be timed" : "",
                         rate, p50, p99);
}

char *phrase_both_left_out(const struct comparison *comparison)
{
    struct figure shares[SIDE_COUNT];
    uint64_t left_out = 0;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct profile *profile = comparison->runs[side].profile;
        left_out |= profile->left_out;
        shares[side] =
            figure_percent(profile->left_out, profile->left_out + time_sum(profile->time));
    }
    return left_out && !comparison->runs->is_part
               ? string_format("the selection left out %s before and %s after", shares[BEFORE].text,
                               shares[AFTER].text)
               : NULL;
}

bool is_startup_code(const char *name)
{
    return !strcmp(name, "_start") || !strcmp(name, "start_thread") || !strcmp(name, "clone3") ||
           !strcmp(name, "__clone3") || !strncmp(name, "__libc_start", strlen("__libc_start"));
}

static char *phrase_culprit(const struct comparison *comparison, struct culprit culprit)
{
    const struct profile *merged = comparison->merged;
    struct buffer text = {0};
    append_fitted(&text, profile_text(merged, culprit.function->name), NAME_COLUMNS);
    size_t callers = 0;
    for (path_id id = paths_at(&merged->paths, culprit.path)->key.caller;
         id != PATH_EMPTY && callers < MOST_CALLERS;
         id = paths_at(&merged->paths, id)->key.caller) {
        const char *name = profile_text(merged, paths_at(&merged->paths, id)->key.name);
        if (!strcmp(name, "main") || is_startup_code(name))
            break;
        buffer_append_text(&text,
                           callers++ ? " < " : " (all its calls; most of the change is under ");
        append_fitted(&text, name, NAME_COLUMNS);
    }
    buffer_append_text(&text, callers ? ")" : "");
    return buffer_text(&text);
}

static void append_growth(struct buffer *text, const struct comparison *comparison,
                          struct change change, double growth)
{
    const char *unit = diff_unit(comparison);
    buffer_printf(text, " went from %s to %s%s%s", figure_normalised(change.before).text,
                  figure_normalised(change.after).text, *unit == '%' ? "" : " ", unit);
    if (isfinite(growth))
        buffer_printf(text, " (%+.1f%% of the earlier total)", growth);
}

static void append_pass(struct buffer *text, const struct gate *gate)
{
    buffer_printf(text, "--fail-over %g passed", gate->limit);
    if (gate->is_unsure)
        buffer_append_text(text, "; something grew by more, but within the sampling noise: "
                                 "record for longer to tell");
    if (gate->run_queue_growth > gate->limit)
        buffer_append_text(text, "; time in the run queue grew by more, but counts only if "
                                 "--state names runnable");
}

char *phrase_gate(const struct comparison *comparison, const struct gate *gate)
{
    struct buffer text = {0};
    if (!gate->is_exceeded) {
        append_pass(&text, gate);
        return buffer_text(&text);
    }
    buffer_printf(&text, "--fail-over %g exceeded: ", gate->limit);
    if (gate->culprit.function) {
        AUTO_FREE char *name = phrase_culprit(comparison, gate->culprit);
        buffer_append_text(&text, name);
        append_growth(&text, comparison, gate->of_culprit, gate->culprit_growth);
        buffer_append_text(&text, "; ");
    }
    buffer_append_text(&text, comparison->merged->event || comparison->merged->view
                                  ? "the total"
                                  : "the total, idleness aside,");
    append_growth(&text, comparison, gate->total, gate->total_growth);
    return buffer_text(&text);
}

char *phrase_finding(const struct comparison *comparison, int direction)
{
    struct culprit culprit = comparison_culprit(comparison, direction);
    if (!culprit.function)
        return NULL;
    const struct paired_sums *sums = &culprit.function->total;
    struct change on = comparison_change(comparison, sums, PART_ON_CPU);
    struct change off = comparison_change(comparison, sums, PART_WAITING);
    bool is_on_cpu =
        on.direction == direction &&
        (off.direction != direction || fabs(on.after - on.before) > fabs(off.after - off.before));
    AUTO_FREE char *name = phrase_culprit(comparison, culprit);
    AUTO_FREE char *change = phrase_change(is_on_cpu ? on : off, diff_unit(comparison));
    return string_format("%s most: %s, %s %s.", direction > 0 ? "Grew" : "Fell", name,
                         part_name(is_on_cpu ? PART_ON_CPU : PART_WAITING), change);
}
