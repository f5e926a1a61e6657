/* The functions that ran most, by themselves and with their callees. */
#include <math.h>

#include "parts.h"
#include "phrases.h"

/* Limits the search for functions that are more than pass-through callers. */
#define EXAMINED_FUNCTIONS 200
#define LISTED_KERNEL_ROWS 5

static bool has_ratio(const struct profile *profile)
{
    return profile->ratio.kind == RATIO_CPI || profile->ratio.kind == RATIO_CHOSEN;
}

static struct section *add_function_section(struct document *document,
                                            const struct profile *profile, const char *key,
                                            const char *heading)
{
    AUTO_FREE char *text = string_format("%s: %s", profile_event_name(profile) ?: "CPU", heading);
    struct section *section = document_add_section(document, key, text);
    section_add_column(section, COLUMN_NUMBER, "%s", unit_of(profile));
    section_add_column(section, COLUMN_NUMBER, "share");
    section_add_column(section, COLUMN_NUMBER, profile->ratio.kind == RATIO_CPI ? "CPI" : "ratio");
    section_add_column(section, COLUMN_CODE, "function");
    return section;
}

static void add_function(struct section *section, const struct profile *profile,
                         const struct function *function, const struct function_sums *sums)
{
    section_add_amount(section, profile, sums->time[STATE_RUNNING]);
    section_add_share(section, sums->time[STATE_RUNNING], profile->time[STATE_RUNNING],
                      colour_of_running(profile, function->kind, &sums->counts));
    double ratio = ratio_estimate(&profile->ratio, &sums->counts);
    if (!has_ratio(profile) || isnan(ratio))
        section_add_blank(section);
    else
        section_add_number(section, ratio, figure_ratio(ratio));
    section_add_text(section, "%s%s", profile_text(profile, function->name),
                     function->kind == FRAME_KERNEL    ? " (kernel)"
                     : function->kind == FRAME_INLINED ? " (inlined)"
                                                       : "");
}

/* The caller, outside the kernel, under which a function had most of these sums; or 0. */
static string_id main_caller(const struct profile *profile, const struct function *function,
                             const struct function_sums *sums)
{
    ARRAY(uint64_t) time_by_name = {0};
    string_id found = 0;
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = profile_stack(profile, i);
        const struct path *leaf =
            paths_at(&profile->paths, sums == &function->own ? stack->key.path
                                                             : user_part(profile, stack->key.path));
        if (stack->key.state != STATE_RUNNING || leaf->key.name != function->name)
            continue;
        string_id name = leaf_name(profile, user_part(profile, leaf->key.caller));
        ARRAY_EXTEND(&time_by_name, (size_t)name + 1);
        time_by_name.items[name] += profile_stack_time(stack);
        if (time_by_name.items[name] > sums->time[STATE_RUNNING] / 2)
            found = name;
    }
    ARRAY_FREE(&time_by_name);
    return found;
}

static void add_leaf(struct section *section, const struct profile *profile,
                     const struct function *function, const struct function_sums *sums)
{
    add_function(section, profile, function, sums);
    section_add_text(section, "%s", profile_text(profile, main_caller(profile, function, sums)));
}

static int compare_with_kernel(const void *left, const void *right, void *profile)
{
    const struct function *a = left, *b = right;
    return COMPARE(b->with_kernel.time[STATE_RUNNING], a->with_kernel.time[STATE_RUNNING])
               ?: strcmp(profile_text(profile, a->name), profile_text(profile, b->name));
}

static void add_kernel_functions(struct document *document, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    struct section *section = NULL;
    ARRAY_FOR_EACH (function, &analysis->functions) {
        uint64_t time = function->own.time[STATE_RUNNING];
        if (!is_notable(time, profile->time[STATE_RUNNING]) ||
            (section && section->rows.count == LISTED_KERNEL_ROWS))
            break;
        if (function->kind != FRAME_KERNEL || function->with_kernel.time[STATE_RUNNING] >= time)
            continue;
        if (!section) {
            section = add_function_section(document, profile, "kernel_functions", "in the kernel");
            section_add_column(section, COLUMN_CODE, "mostly under");
        }
        add_leaf(section, profile, function, &function->own);
    }
}

void add_own_functions(struct document *document, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    uint64_t running = profile->time[STATE_RUNNING], unlisted = running;
    if (!running)
        return;
    struct section *section =
        add_function_section(document, profile, "own_functions", "functions by themselves");
    section_add_column(section, COLUMN_CODE, "mostly under");
    function_ranking ranking = {0};
    ARRAY_FOR_EACH (function, &analysis->functions)
        if (function->with_kernel.time[STATE_RUNNING])
            ARRAY_PUSH(&ranking, *function);
    if (ranking.count)
        qsort_r(ranking.items, ranking.count, sizeof(*ranking.items), compare_with_kernel,
                (void *)profile);
    ARRAY_FOR_EACH (function, &ranking) {
        uint64_t time = function->with_kernel.time[STATE_RUNNING];
        if (section->rows.count == LISTED_ROWS ||
            (section->rows.count && !is_notable(time, running)))
            break;
        add_leaf(section, profile, function, &function->with_kernel);
        unlisted -= time;
    }
    ARRAY_FREE(&ranking);
    if (is_notable(unlisted, running))
        section_add_note(section, "Other functions have the remaining %s.",
                         figure_percent(unlisted, running).text);
    if (!is_worth_naming(analysis->in_kernel, running))
        return;
    CLEANUP(buffer_free) struct buffer text = {0};
    append_kernel_share(&text, analysis);
    section_add_note(section, "%s Its work counts for the function that called it.",
                     buffer_text(&text));
    add_kernel_functions(document, analysis);
}

static bool is_nearly(uint64_t part, uint64_t whole)
{
    return part >= whole - whole / 50;
}

static uint64_t total_of(const struct function *function)
{
    return function->total.time[STATE_RUNNING];
}

static bool is_named_user_code(const struct profile *profile, const struct function *function)
{
    return function->kind != FRAME_KERNEL && *profile_text(profile, function->name) != '[';
}

/* Only named functions outside the kernel, if there are any. The caller frees `items`. */
static function_ranking rank_by_total(const struct analysis *analysis)
{
    function_ranking ranking = {0};
    for (int takes_any = 0; takes_any <= 1 && !ranking.count; takes_any++)
        ARRAY_FOR_EACH (function, &analysis->functions)
            if (function->kind != FRAME_MARKER &&
                (takes_any || is_named_user_code(analysis->profile, function)) &&
                is_notable(total_of(function), analysis->profile->time[STATE_RUNNING]))
                ARRAY_PUSH(&ranking, *function);
    sort_functions(&ranking, analysis->profile, true);
    if (ranking.count > EXAMINED_FUNCTIONS)
        ranking.count = EXAMINED_FUNCTIONS;
    return ranking;
}

/* The time in calls from one ranked function to another, at [caller * count + callee]. */
static uint64_t *sum_calls(const struct profile *profile, const function_ranking *ranking)
{
    AUTO_FREE struct event_count *running = profile_running_by_path(profile);
    AUTO_FREE uint32_t *places = allocate(profile->catalog->strings.count, sizeof(*places));
    for (uint32_t i = 0; i < ranking->count; i++)
        places[ranking->items[i].name] = i + 1;
    uint64_t *calls = allocate(ranking->count * ranking->count, sizeof(*calls));
    for (path_id id = PATH_EMPTY + 1; id < profile->paths.trie.count; id++) {
        const struct path_key *key = &paths_at(&profile->paths, id)->key;
        uint32_t caller = key->caller == PATH_EMPTY ? 0 : places[leaf_name(profile, key->caller)];
        uint32_t callee = places[key->name];
        if (caller && callee && caller != callee)
            calls[(caller - 1) * ranking->count + callee - 1] += running[id].count;
    }
    return calls;
}

/* Whether a callee's row would say the same: they share nearly all of each other's time. */
static bool is_pass_through(const function_ranking *ranking, const uint64_t *calls, size_t caller)
{
    uint64_t total = total_of(&ranking->items[caller]);
    for (size_t callee = 0; callee < ranking->count; callee++)
        if (is_nearly(calls[caller * ranking->count + callee], total) &&
            !calls[callee * ranking->count + caller] &&
            is_nearly(total, total_of(&ranking->items[callee])))
            return true;
    return false;
}

void add_total_functions(struct document *document, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    function_ranking ranking = rank_by_total(analysis);
    if (!ranking.count)
        return;
    AUTO_FREE uint64_t *calls = sum_calls(profile, &ranking);
    struct section *section = add_function_section(document, profile, "total_functions",
                                                   "functions with all that they call");
    for (size_t i = 0; i < ranking.count && section->rows.count < LISTED_ROWS; i++)
        if (!is_pass_through(&ranking, calls, i))
            add_function(section, profile, &ranking.items[i], &ranking.items[i].total);
    section_add_note(
        section, "Rows overlap. Not listed: %sfunctions that only pass their %s to one other.",
        is_named_user_code(profile, ranking.items) ? "the kernel, unnamed code, and " : "",
        profile->event ? "share" : "time");
    ARRAY_FREE(&ranking);
}
