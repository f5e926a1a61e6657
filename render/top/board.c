#include "board.h"

#include <math.h>

#include "analysis/causes/causes.h"
#include "analysis/requests/request_sums.h"
#include "render/report/phrases.h"
#include "render/report/request_phrases.h"

#define PLAIN_ROWS 10
#define SHOWN_CALLERS 6
#define FIGURE_COLUMNS 7

const struct board_headings board_headings[BOARD_TABLES] = {
    {{"own%", "total%"}, "FUNCTIONS ON THE CPU (100% is one core)"},
    {{"threads"}, "WAITS, IDLENESS ASIDE: cause, place < woken by"},
    {{"run%", "queue%", "wait%"}, "THREADS"},
};

const struct board_headings caller_headings = {{"run%", "wait%"},
                                               "CALLERS, innermost first (100% is one thread)"};

struct sum {
    struct sum_key {
        uint32_t first, second;
    } key;
    uint64_t times[BOARD_FIGURES];
    uint32_t last_stack; /* plus one */
    const struct profile_stack *largest;
};

static struct sum *sum_at(struct table *sums, uint32_t first, uint32_t second)
{
    return table_insert(sums, &(struct sum_key){first, second}, NULL);
}

static double percent_of_window(const struct profile *profile, uint64_t time)
{
    return 100 * share_of(time, profile->window);
}

static bool is_idle_stack(const struct profile *profile, const struct profile_stack *stack)
{
    return stack->key.state != STATE_RUNNING &&
           profile_verdict(profile, stack->key.state, stack->key.path).is_idle;
}

/* Time in the kernel is that of the call which entered it. */
static void add_functions(board_rows *rows, const struct profile *profile)
{
    CLEANUP(table_free) struct table sums = TABLE_OF(struct sum, key);
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = profile_stack(profile, i);
        if (stack->key.state != STATE_RUNNING)
            continue;
        path_id leaf = user_part(profile, stack->key.path);
        sum_at(&sums, leaf_name(profile, leaf), 0)->times[0] += profile_stack_time(stack);
        for (path_id id = leaf; id != PATH_EMPTY; id = paths_at(&profile->paths, id)->key.caller) {
            if (id != leaf && is_startup(profile, id))
                continue;
            struct sum *sum = sum_at(&sums, leaf_name(profile, id), 0);
            sum->times[1] += sum->last_stack == i + 1 ? 0 : profile_stack_time(stack);
            sum->last_stack = i + 1;
        }
    }
    for (uint32_t i = 0; i < sums.count; i++) {
        const struct sum *sum = table_at(&sums, i);
        const char *name = profile_text(profile, sum->key.first);
        ARRAY_PUSH(rows, {{percent_of_window(profile, sum->times[0]),
                           percent_of_window(profile, sum->times[1]), NAN},
                          string_copy(name),
                          string_copy(name)});
    }
}

static struct board_row wait_row(const struct profile *profile, const struct sum *sum)
{
    const struct profile_stack_key *stack = &sum->largest->key;
    struct verdict verdict = profile_verdict(profile, stack->state, stack->path);
    struct board_row row = {{share_of(sum->times[0], profile->window), NAN, NAN}};
    struct buffer words = {0};
    buffer_append_text(&words,
                       verdict.is_matched ? label_of(profile, &verdict) : state_name(stack->state));
    if (verdict.cause != CAUSE_RUN_QUEUE) {
        buffer_append_text(&words, ", in ");
        append_name(&words, profile, verdict.site);
        row.function = string_copy(profile_text(profile, verdict.site));
    }
    if (stack_has_waker(stack)) {
        buffer_append_text(&words, " < ");
        append_waker(&words, profile, stack->waker_name, stack->waker_path);
    }
    row.words = buffer_text(&words);
    return row;
}

static void add_waits(board_rows *rows, const struct profile *profile)
{
    CLEANUP(table_free) struct table sums = TABLE_OF(struct sum, key);
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = profile_stack(profile, i);
        if (stack->key.state == STATE_RUNNING || is_idle_stack(profile, stack))
            continue;
        struct verdict verdict = profile_verdict(profile, stack->key.state, stack->key.path);
        struct sum *sum = verdict.cause == CAUSE_RUN_QUEUE
                              ? sum_at(&sums, 0, 0)
                              : sum_at(&sums, verdict.site, verdict.label);
        sum->times[0] += profile_stack_time(stack);
        if (!sum->largest || profile_stack_time(stack) > profile_stack_time(sum->largest))
            sum->largest = stack;
    }
    for (uint32_t i = 0; i < sums.count; i++)
        ARRAY_PUSH(rows, wait_row(profile, table_at(&sums, i)));
}

/* Returns the idle time. */
static uint64_t add_threads(board_rows *rows, const struct profile *profile)
{
    CLEANUP(table_free) struct table sums = TABLE_OF(struct sum, key);
    uint64_t idle = 0;
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = profile_stack(profile, i);
        const struct profile_thread *thread = &profile->threads.items[stack->key.thread];
        struct sum *sum = sum_at(&sums, thread->tid, thread->comm);
        if (is_idle_stack(profile, stack))
            idle += profile_stack_time(stack);
        else
            sum->times[lesser(stack->key.state, STATE_SLEEPING)] += profile_stack_time(stack);
    }
    for (uint32_t i = 0; i < sums.count; i++) {
        const struct sum *sum = table_at(&sums, i);
        struct board_row row = {
            .words =
                string_format("%s (%u)", profile_text(profile, sum->key.second), sum->key.first)};
        for (size_t column = 0; column < BOARD_FIGURES; column++)
            row.figures[column] = percent_of_window(profile, sum->times[column]);
        ARRAY_PUSH(rows, row);
    }
    return idle;
}

static char *phrase_requests(const struct profile *profile)
{
    const struct request_sums *sums = profile_requests(profile);
    const struct latency_histogram *latencies = sums ? &sums->all.latencies : NULL;
    const char *fact = recording_fact(&profile->notes, FACT_REQUESTS) ?: REQUESTS_TIMED;
    if (strcmp(fact, REQUESTS_TIMED) != 0)
        return string_format("Requests: not timed: %s", fact);
    if (profile->request_window < SECOND / 4)
        return string_copy("Requests: they are counted 2 s after they end");
    if (!latencies || !latencies->count)
        return string_copy(sums ? "Requests: none that can be timed" : "Requests: none");
    return string_format(
        "Requests: %s a second, p50 %s ms, p99 %s ms",
        figure_decimal(share_of(latencies->count * SECOND, profile->request_window)).text,
        figure_ms(latency_percentile(latencies, 0.5)).text,
        figure_ms(latency_percentile(latencies, 0.99)).text);
}

static char *phrase_states(const struct profile *profile, uint64_t idle)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s, on average:", view_overlaps(profile->view) ? "At once" : "Threads");
    for (enum state state = 0; state < STATE_COUNT; state++) {
        uint64_t time = profile->time[state],
                 idle_part = state == STATE_SLEEPING ? lesser(idle, time) : 0;
        if (state == STATE_RUNNING || time - idle_part >= profile->window / 200)
            buffer_printf(&text, "%s %.2f %s", state ? "," : "",
                          share_of(time - idle_part, profile->window), state_name(state));
    }
    if (idle)
        buffer_printf(&text, ", %.2f idle", share_of(idle, profile->window));
    return buffer_text(&text);
}

struct board board_of(const struct profile *profile, uint64_t elapsed)
{
    struct board board = {string_format("%s, at %.0f s; the last %.1f s", phrase_target(profile),
                                        (double)elapsed / SECOND, (double)profile->window / SECOND),
                          phrase_requests(profile)};
    add_functions(&board.tables[TABLE_FUNCTIONS], profile);
    add_waits(&board.tables[TABLE_WAITS], profile);
    board.states = phrase_states(profile, add_threads(&board.tables[TABLE_THREADS], profile));
    for (enum board_table table = 0; table < BOARD_TABLES; table++)
        board_sort(&board.tables[table], 0);
    return board;
}

void board_rows_free(board_rows *rows)
{
    ARRAY_FOR_EACH (row, rows) {
        free(row->words);
        free(row->function);
    }
    ARRAY_FREE(rows);
}

void board_free(struct board *board)
{
    free(board->title);
    free(board->requests);
    free(board->states);
    for (enum board_table table = 0; table < BOARD_TABLES; table++)
        board_rows_free(&board->tables[table]);
    *board = (struct board){0};
}

static int compare_rows(const void *first, const void *second, void *context)
{
    const struct board_row *a = first, *b = second;
    unsigned column = *(const unsigned *)context;
    bool is_figure = column < BOARD_FIGURES && !isnan(a->figures[column]);
    return (is_figure ? COMPARE(b->figures[column], a->figures[column]) : 0)
               ?: strcmp(a->words, b->words);
}

void board_sort(board_rows *rows, unsigned column)
{
    if (rows->count)
        qsort_r(rows->items, rows->count, sizeof(*rows->items), compare_rows, &column);
}

/* Of the innermost call of the function; NULL if the path has none. The caller frees it. */
static char *callers_in(const struct profile *profile, path_id id, const char *function)
{
    while (id != PATH_EMPTY && strcmp(profile_text(profile, leaf_name(profile, id)), function) != 0)
        id = paths_at(&profile->paths, id)->key.caller;
    if (id == PATH_EMPTY)
        return NULL;
    struct buffer text = {0};
    for (size_t shown = 0;
         (id = paths_at(&profile->paths, id)->key.caller) != PATH_EMPTY && shown < SHOWN_CALLERS;) {
        if (is_startup(profile, id))
            continue;
        buffer_append_text(&text, shown++ ? " < " : "");
        append_name(&text, profile, leaf_name(profile, id));
    }
    buffer_append_text(&text, text.size ? "" : "the thread's start");
    return buffer_text(&text);
}

board_rows board_callers(const struct profile *profile, const char *function)
{
    CLEANUP(table_free) struct table sums = TABLE_OF(struct sum, key);
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = profile_stack(profile, i);
        AUTO_FREE char *callers = callers_in(profile, stack->key.path, function);
        if (callers && !is_idle_stack(profile, stack))
            sum_at(&sums, catalog_add_string(profile->catalog, callers), 0)
                ->times[stack->key.state != STATE_RUNNING] += profile_stack_time(stack);
    }
    board_rows rows = {0};
    for (uint32_t i = 0; i < sums.count; i++) {
        const struct sum *sum = table_at(&sums, i);
        double running = percent_of_window(profile, sum->times[0]);
        double waiting = percent_of_window(profile, sum->times[1]);
        ARRAY_PUSH(&rows, {{running, waiting, running + waiting},
                           string_copy(profile_text(profile, sum->key.first))});
    }
    board_sort(&rows, 2);
    return rows;
}

char *board_heading_text(const struct board_headings *headings, unsigned sorted)
{
    struct buffer text = {0};
    unsigned column = 0;
    for (; column < BOARD_FIGURES && headings->figures[column]; column++)
        buffer_printf(&text, "%*s%c", FIGURE_COLUMNS, headings->figures[column],
                      column == sorted ? '*' : ' ');
    buffer_printf(&text, " %s%s", headings->words, column == sorted ? "*" : "");
    return buffer_text(&text);
}

char *board_row_text(const struct board_headings *headings, const struct board_row *row)
{
    struct buffer text = {0};
    for (unsigned column = 0; column < BOARD_FIGURES && headings->figures[column]; column++)
        buffer_printf(&text, "%*.*f ", FIGURE_COLUMNS,
                      strchr(headings->figures[column], '%') ? 1 : 2, row->figures[column]);
    buffer_printf(&text, " %s", row->words);
    return buffer_text(&text);
}

void board_append(struct buffer *text, const struct board *board)
{
    buffer_printf(text, "%s\n%s\n%s\n", board->title, board->requests, board->states);
    for (enum board_table table = 0; table < BOARD_TABLES; table++) {
        AUTO_FREE char *heading = board_heading_text(&board_headings[table], UINT32_MAX);
        buffer_printf(text, "%s\n", heading);
        for (size_t i = 0; i < lesser(board->tables[table].count, PLAIN_ROWS); i++) {
            AUTO_FREE char *row =
                board_row_text(&board_headings[table], &board->tables[table].items[i]);
            buffer_printf(text, "%s\n", row);
        }
    }
    buffer_append_text(text, "\n");
}
