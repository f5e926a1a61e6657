#include "summary.h"

#include <math.h>

#include "analysis/causes/causes.h"
#include "analysis/summary/ranking.h"
#include "render/common/missing_stacks.h"
#include "render/common/wording.h"
#include "render/report/request_phrases.h"

#define SUMMARY_STACKS 3
#define STACK_COLUMNS 72
#define NAME_COLUMNS 36

static bool has_user_frames(const struct paths *paths, path_id id)
{
    for (; id != PATH_EMPTY; id = paths_at(paths, id)->key.caller)
        if (paths_at(paths, id)->kind != FRAME_KERNEL)
            return true;
    return false;
}

/* Of a run of kernel frames only the leaf says much: a wait is known by the code that asked. */
static void append_brief_stack(struct buffer *line, const struct profile *profile, string_id comm,
                               path_id leaf, size_t columns)
{
    const char *separator = comm ? ": " : "";
    bool skips_kernel = has_user_frames(&profile->paths, leaf);
    append_fitted(line, profile_text(profile, comm), NAME_COLUMNS);
    for (path_id id = leaf; id != PATH_EMPTY;) {
        const struct path *path = paths_at(&profile->paths, id);
        bool is_leaf = id == leaf;
        id = path->key.caller;
        if (skips_kernel && path->kind == FRAME_KERNEL && !is_leaf)
            continue;
        size_t size_before = line->size;
        buffer_append_text(line, separator);
        append_fitted(line, profile_text(profile, path->key.name), NAME_COLUMNS);
        buffer_append_text(line, path->kind == FRAME_INLINED ? " (inlined)" : "");
        if (!is_leaf && text_columns(buffer_text(line)) > columns) {
            line->size = size_before;
            return;
        }
        separator = skips_kernel && path->kind == FRAME_KERNEL ? " <.. " : " < ";
    }
}

static void write_stack(FILE *out, const struct profile *profile, const struct ranked_stack *stack)
{
    static const char *const ratio_labels[] = {
        [RATIO_CPI] = "CPI", [RATIO_CHOSEN] = "ratio", [RATIO_CLASSIC] = "cycles over clock share"};
    CLEANUP(buffer_free) struct buffer line = {0};
    append_brief_stack(&line, profile, stack->key.comm, stack->key.path, STACK_COLUMNS);
    double ratio = ratio_estimate(&profile->ratio, &stack->counts);
    if (!isnan(ratio))
        buffer_printf(&line, "  (%s %s)", ratio_labels[profile->ratio.kind],
                      figure_ratio(ratio).text);
    fprintf(out, "%10s %s %6s  %-8s  %s\n", figure_amount(profile, stack->time).text,
            unit_of(profile), figure_percent(stack->time, time_sum(profile->time)).text,
            state_name(stack->key.state), buffer_text(&line));
}

static void write_side(FILE *out, const struct profile *profile, const stack_ranking *ranking,
                       bool on_cpu, size_t limit)
{
    size_t written = 0;
    ARRAY_FOR_EACH (stack, ranking) {
        if ((stack->key.state == STATE_RUNNING) != on_cpu ||
            (!on_cpu &&
             profile_verdict(profile, stack->key.state, stack->key.path).is_housekeeping))
            continue;
        if (!written)
            fprintf(out, "Top stacks %s the CPU, leaf first:\n", on_cpu ? "on" : "off");
        write_stack(out, profile, stack);
        if (++written == limit)
            return;
    }
}

static void write_top_stacks(FILE *out, const struct profile *profile, size_t limit)
{
    stack_ranking ranking = rank_stacks(profile);
    write_side(out, profile, &ranking, true, limit);
    write_side(out, profile, &ranking, false, limit);
    ARRAY_FREE(&ranking);
}

static void write_event_totals(FILE *out, const struct profile *profile)
{
    AUTO_FREE char *names = string_copy(recording_fact(&profile->notes, FACT_EVENTS) ?: "");
    char *rest = names;
    if (*names)
        fputs("Events:\n", out);
    for (const char *name; (name = strsep(&rest, " "));)
        for (counter_id id = COUNTER_TIME + 1; id < profile->catalog->counters.count; id++) {
            const struct event_count *total = &profile->events[id];
            if (!strcmp(name, catalog_counter_name(profile->catalog, id)))
                fprintf(out, "%13s  %s%s (%s sample%s)\n", figure_count(total->count).text,
                        strstr(name, "-clock") ? "ns of " : "", name,
                        figure_count(total->samples).text, total->samples == 1 ? "" : "s");
        }
}

static void write_requests(FILE *out, const struct profile *profile)
{
    const struct request_sums *sums = profile_requests(profile);
    if (!sums)
        return;
    char *phrases[] = {phrase_latencies(&sums->all), phrase_untimed(&sums->all),
                       phrase_sampled(&sums->all)};
    for (size_t i = 0; i < COUNT_OF(phrases); i++) {
        if (phrases[i])
            fprintf(out, "%s\n", phrases[i]);
        free(phrases[i]);
    }
}

void write_summary(FILE *out, const struct profile *profile)
{
    AUTO_FREE char *extent = phrase_extent(profile), *ratio_name = phrase_ratio_name(profile);
    AUTO_FREE char *left_out = phrase_left_out(profile);
    uint64_t total = time_sum(profile->time);
    fprintf(out, "%s: %s\n", phrase_target(profile), extent);
    for (enum state state = 0; state < STATE_COUNT; state++)
        if (profile->time[state])
            fprintf(out, "%10s %s %6s  %s\n", figure_amount(profile, profile->time[state]).text,
                    unit_of(profile), figure_percent(profile->time[state], total).text,
                    state_name(state));
    if (!isnan(profile_ratio(profile)))
        fprintf(out, "%s: %s\n", ratio_name, figure_ratio(profile_ratio(profile)).text);
    write_requests(out, profile);
    write_event_totals(out, profile);
    write_top_stacks(out, profile, SUMMARY_STACKS);
    AUTO_FREE char *unattributed = phrase_unattributed(profile);
    AUTO_FREE char *truncated = phrase_truncated(profile);
    if (truncated)
        fprintf(out, "%s\n", truncated);
    if (unattributed)
        fprintf(out, "%s\n", unattributed);
    else if (profile->unattributed > total / 100)
        fprintf(out, "%s (%s) has no stack.\n", figure_weight(profile, profile->unattributed).text,
                figure_percent(profile->unattributed, total).text);
    if (left_out)
        fprintf(out, "Note: %s.\n", left_out);
    AUTO_FREE char *overhead = phrase_overhead(profile);
    if (overhead)
        fprintf(out, "%s\n", overhead);
}
