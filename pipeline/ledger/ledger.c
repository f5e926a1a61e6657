#include "audit.h"
#include "books.h"
#include "episodes.h"
#include "roster.h"
#include "switches.h"
#include "wakers.h"

#define MAX_CPUS 8192
#define TITLE_CHECKS 3

struct ledger *ledger_new(const struct ledger_options *options, struct catalog *catalog,
                          struct symbolizer *symbolizer, struct sink *sink)
{
    struct ledger *ledger = NEW(struct ledger);
    *ledger = (struct ledger){*options, catalog, symbolizer};
    batch_init(&ledger->batch, sink, options->origin);
    roster_init(ledger);
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    batch_free(&ledger->batch);
    roster_free(ledger);
    ARRAY_FREE(&ledger->gaps);
    free(ledger);
}

static void ask_about_process(struct ledger *ledger, struct account *account, unsigned questions)
{
    roster_find_process(ledger, account->pid)->questions |= questions;
    account->questions |= QUESTION_CPU_TIME;
}

static void end_thread(struct ledger *ledger, struct account *account, uint64_t time)
{
    if (ledger->options.has_books) {
        books_write_open(ledger, account, account->counted_to, true);
    } else {
        switches_close(ledger, account, time);
        audit_close(ledger, account);
    }
    roster_end(ledger, account, account->counted_to);
}

static bool is_task(const struct event *event)
{
    return event->tid && event->tid != UINT32_MAX && event->pid && event->pid != UINT32_MAX;
}

/* Takes in a thread that neither a fork nor /proc has announced. */
static struct account *admit_stranger(struct ledger *ledger, const struct event *event)
{
    bool knows_process = roster_find_process(ledger, event->pid) != NULL;
    bool is_launched = event->tid == ledger->options.launched_pid;
    if (!is_task(event) ||
        !(knows_process || is_launched ||
          (event->is_target && (ledger->options.follows_children || ledger->options.has_books))))
        return NULL;
    /* A CPU-wide clock also sees the moments before the exec, which are latmap's own. */
    if (is_launched && !event->is_target)
        return NULL;
    struct account *account = roster_add(ledger, event->pid, event->tid, 0, event->time);
    if (is_launched) {
        ledger->options.launched_pid = 0;
        account->audit.has_baseline = true;
    } else {
        account->questions = QUESTION_THREAD | QUESTION_CPU_TIME;
        if (!knows_process)
            ask_about_process(ledger, account, QUESTION_TITLE | QUESTION_MAPS);
    }
    return account;
}

static void on_fork(struct ledger *ledger, const struct event *event)
{
    const struct account *parent = roster_find(ledger, event->fork.parent_tid);
    bool is_thread = event->pid != event->tid;
    bool belongs = is_thread ? roster_find_process(ledger, event->pid) != NULL
                             : ledger->options.follows_children &&
                                   (event->is_target || (parent && !parent->ended));
    struct account *account = roster_find(ledger, event->tid);
    if (account && !account->ended)
        end_thread(ledger, account, event->time);
    if (!belongs || !is_task(event))
        return;
    if (!is_thread)
        symbolizer_fork(ledger->symbolizer, event->fork.parent_pid, event->pid);
    account = roster_add(ledger, event->pid, event->tid, event->fork.parent_pid, event->time);
    account->audit.has_baseline = true;
    account->audit.follows_charges = event->time >= ledger->charges_since;
    account->audit.asked_at = event->time;
    switches_assume(ledger, account, STATE_RUNNABLE, event->time);
    if (parent) {
        catalog_thread(ledger->catalog, account->thread)->name =
            catalog_thread(ledger->catalog, parent->thread)->name;
        return;
    }
    account->questions = QUESTION_THREAD;
    ask_about_process(ledger, account, QUESTION_TITLE | QUESTION_MAPS);
}

static void on_exec(struct ledger *ledger, struct account *account, const struct event *event)
{
    /* A thread that calls exec takes its process's number, and the others are gone. */
    if (roster_find_process(ledger, event->pid)->live_threads > 1)
        ARRAY_FOR_EACH (other, &ledger->accounts)
            if ((*other)->pid == event->pid && *other != account && !(*other)->ended)
                end_thread(ledger, *other, event->time);
    symbolizer_exec(ledger->symbolizer, event->pid);
    roster_set_title(ledger, event->pid, event->comm.name);
    ask_about_process(ledger, account, QUESTION_TITLE);
    switches_assume(ledger, account, STATE_RUNNING, event->time);
    account->is_unsure &= !account->is_on_cpu;
}

static void on_sample(struct ledger *ledger, struct account *account, const struct event *event)
{
    if (event->time < ledger->options.origin ||
        event->generation < account->generation * event->is_target)
        return;
    switches_assume(ledger, account, STATE_RUNNING, event->time);
    account->is_unsure &= !account->is_on_cpu;
    account->cpu = event->cpu;
    stack_id stack = event->stack ? symbolizer_stack(ledger->symbolizer, account->pid, event->stack)
                                  : STACK_UNSEEN;
    stretch_add_sample(account, (struct pending_sample){event->time, event->sample.value, stack,
                                                        event->sample.counter});
    ledger->figures.samples++;
    if (event->sample.counter != COUNTER_TIME)
        return;
    account->last_running_stack = stack;
    account->unsampled -= (int64_t)event->sample.value;
    if (!ledger->options.has_switches)
        account->audit.measured_running += event->sample.value;
}

static void on_gap(struct ledger *ledger, const struct event *event)
{
    enum cargo cargo = event->gap.cargo;
    bool has_books = ledger->options.has_books; /* which no gap can take from us */
    if (event->cpu >= MAX_CPUS)
        return;
    ARRAY_FOR_EACH (slot, &ledger->accounts) {
        struct account *account = *slot;
        if (account->ended)
            continue;
        if (cargo == CARGO_SAMPLES && account->is_on_cpu && !has_books)
            switches_count_to(ledger, account, event->time);
        if (cargo != CARGO_TIME)
            continue;
        if (ledger->options.has_switches && !has_books)
            switches_go_blind(ledger, account, event->time);

        account->questions |= QUESTION_THREAD;
        ask_about_process(ledger, account, QUESTION_MAPS | QUESTION_TITLE);
    }
    if (cargo == CARGO_TIME && !has_books) {
        ledger->blind_until = later(ledger->blind_until, event->gap.until);
        ledger_miss_charges(ledger, event->gap.until);
    }
    ARRAY_EXTEND(&ledger->gaps, (size_t)event->cpu + 1);
    ledger->gaps.items[event->cpu].from[cargo] = event->time;
    ledger->gaps.items[event->cpu].until[cargo] = event->gap.until;
}

static void on_thread_seen(struct ledger *ledger, const struct event *event)
{
    struct account *account = roster_find(ledger, event->tid);
    if (account && account->ended)
        return;
    if (!account)
        account =
            roster_add(ledger, event->pid, event->tid, event->thread_seen.parent_pid, event->time);
    roster_name(ledger, account, event->thread_seen.name);
    switches_assume(ledger, account, event->thread_seen.state, event->time);
    if (event->time < ledger->blind_until)
        account->questions |= QUESTION_THREAD;
}

/* The live account that the event is about, or NULL. */
static struct account *account_for(struct ledger *ledger, const struct event *event)
{
    if (event->kind == EVENT_WAKE || event->kind == EVENT_CPU_CHARGE) {
        struct account *named = roster_find_by_root_tid(
            ledger, event->kind == EVENT_WAKE ? event->wake.root_tid : event->charge.root_tid);
        return named && !named->ended ? named : NULL;
    }
    struct account *account = roster_find(ledger, event->tid);
    if (account && !account->ended)
        return account;
    bool is_exec = event->kind == EVENT_COMM && event->comm.is_exec;
    bool shows_life = event->kind == EVENT_SAMPLE || event->kind == EVENT_SWITCH_IN ||
                      event->kind == EVENT_SWITCH_OUT || event->kind == EVENT_BOOKS;
    return is_exec || (shows_life && !account) ? admit_stranger(ledger, event) : NULL;
}

static void on_scheduling(struct ledger *ledger, struct account *account, const struct event *event)
{
    if (event->time < ledger->blind_until)
        return;
    if (event->kind == EVENT_SAMPLE) {
        on_sample(ledger, account, event);
    } else if (event->kind == EVENT_WAKE) {
        if (event->stack)
            account->next_waker = waker_of(ledger, event);
        if (!ledger->options.has_books)
            switches_wake(account, event);
    } else if (event->kind == EVENT_SWITCH_IN) {
        switches_in(ledger, account, event->time, event->cpu);
    } else {
        roster_learn_root_tid(ledger, account, event->switch_out.root_tid);
        switches_out(ledger, account, event);
    }
}

static void on_thread_event(struct ledger *ledger, struct account *account,
                            const struct event *event)
{
    if (event->generation > account->generation)
        account->generation = event->generation;
    /* The books have the kernel's count, and go on to the thread's last switch. */
    if (ledger->options.has_books && (event->kind == EVENT_EXIT || event->kind == EVENT_CPU_TIME))
        return;
    switch (event->kind) {
    case EVENT_EXIT:
        end_thread(ledger, account, event->time);
        break;
    case EVENT_BOOKS:
        books_file(ledger, account, event);
        if (event->books->record.flags & BOOKS_ARE_FINAL)
            end_thread(ledger, account, event->time);
        break;
    case EVENT_WAIT_ENDED:
        books_wait_ended(ledger, account, event);
        break;
    case EVENT_STRETCH_ENDED:
        books_stretch_ended(ledger, account, event);
        break;
    case EVENT_COMM:
        roster_name(ledger, account, event->comm.name);
        if (event->comm.is_exec)
            on_exec(ledger, account, event);
        break;
    case EVENT_CPU_TIME:
        if (account->is_on_cpu || account->wait.woken || account->wait.state == STATE_RUNNABLE)
            switches_count_to(ledger, account, event->time);
        audit_compare(ledger, account, event);
        break;
    case EVENT_CPU_CHARGE:
        if (account->is_on_cpu)
            switches_count_to(ledger, account, event->time);
        audit_charge(account, event->charge.amount);
        break;
    case EVENT_WAIT_SEEN:
        switches_wait_seen(ledger, account, event);
        break;
    default:
        on_scheduling(ledger, account, event);
    }
}

static void on_next_thread(struct ledger *ledger, const struct event *event)
{
    struct account *next = roster_find_by_root_tid(ledger, event->next_root_tid);
    if (next && !next->ended && event->time >= ledger->blind_until)
        switches_in(ledger, next, event->time, event->cpu);
}

void ledger_add(struct ledger *ledger, const struct event *event)
{
    switch (event->kind) {
    case EVENT_FORK:
        on_fork(ledger, event);
        break;
    case EVENT_MAP:
        if (roster_find_process(ledger, event->pid))
            symbolizer_map(ledger->symbolizer, event->pid, &event->map);
        break;
    case EVENT_TITLE:
        roster_set_title(ledger, event->pid, event->title);
        break;
    case EVENT_THREAD_SEEN:
        on_thread_seen(ledger, event);
        break;
    case EVENT_GAP:
        on_gap(ledger, event);
        break;
    case EVENT_LOST:
    case EVENT_THROTTLE:
        break;
    default: {
        struct account *account = account_for(ledger, event);
        if (account)
            on_thread_event(ledger, account, event);
        if (event->next_root_tid)
            on_next_thread(ledger, event);
    }
    }
}

void ledger_scale_counter(struct ledger *ledger, counter_id counter, double factor)
{
    ledger->batch.factors[counter] = factor;
}

/* A clock that ticks only in user mode must not have the kernel's time shared among its stacks. */
static void write_unsampled(struct ledger *ledger, struct account *account, uint64_t running,
                            uint64_t until)
{
    account->unsampled += (int64_t)running;
    if (!ledger->options.samples_user_only || !running || account->unsampled <= 0)
        return;
    batch_add_sample(&ledger->batch, (struct sample_row){.start = ledger->batch.start,
                                                         .span = until - ledger->batch.start,
                                                         .thread = account->thread,
                                                         .stack = STACK_UNSEEN,
                                                         .value = (uint64_t)account->unsampled});
    account->unsampled = 0;
}

static void flush_account(struct ledger *ledger, struct account *account, uint64_t until)
{
    if (!account->ended) {
        if (ledger->options.has_books)
            books_write_open(ledger, account, until, false);
        else
            switches_write_open(ledger, account, until);
        /* Servers retitle their workers soon after the fork. */
        if (account->tid == account->pid &&
            roster_find_process(ledger, account->pid)->title_checks++ < TITLE_CHECKS)
            ask_about_process(ledger, account, QUESTION_TITLE);
    }
    waits_settle(ledger, account, until);
    audit_correct(ledger, account, until);
    uint64_t ran_before = ledger->figures.time[STATE_RUNNING];
    timeline_flush(&account->timeline, &ledger->batch, account->thread, ledger->figures.time);
    write_unsampled(ledger, account, ledger->figures.time[STATE_RUNNING] - ran_before, until);
    if (!account->histograms)
        return;
    for (enum episode_kind kind = 0; kind < EPISODE_KIND_COUNT; kind++)
        batch_add_histogram(&ledger->batch, account->thread, kind, until,
                            histogram_of(account, kind));
    free(TAKE(account->histograms));
}

struct error *ledger_flush(struct ledger *ledger, uint64_t until, bool is_last)
{
    ARRAY_FOR_EACH (account, &ledger->accounts) {
        /* A thread that no reading of a whole batch has found is gone, and its last books lost. */
        bool is_gone = ledger->options.has_books && (*account)->counted_to <= ledger->batch.start;
        if ((is_last || is_gone) && !(*account)->ended)
            end_thread(ledger, *account, until);
        flush_account(ledger, *account, until);
    }
    roster_forget(ledger, ledger->batch.start);
    return batch_flush(&ledger->batch, until);
}

const struct ledger_figures *ledger_figures(const struct ledger *ledger)
{
    return &ledger->figures;
}
