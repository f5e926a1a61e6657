#include "gil.h"

#include "thread_table.h"

/* A brief wait may hold no sample, and a deep stack is sampled less often. */
#define HOLDER_REACH (5 * MILLISECOND)

void gil_note_sample(struct ledger *ledger, const struct ledger_task *task,
                     const struct event *event)
{
    const struct catalog *catalog = ledger->catalog;
    if (!event->stack || !event->stack->runtime.size ||
        !(catalog_stack_marks(catalog, event->stack_id) & FRAME_HOLDS_GIL))
        return;
    struct process_entry *process = thread_table_find_process(ledger, task->pid);
    process->gil_holder = (struct waker){
        WAKER_THREAD, task->thread, catalog_thread(catalog, task->thread)->name, event->stack_id};
    process->gil_held_at = event->time;
}

waker_id gil_waker_of(struct ledger *ledger, const struct ledger_task *task,
                      const struct wait *wait)
{
    const struct process_entry *process = thread_table_find_process(ledger, task->pid);
    bool has_holder = process && process->gil_held_at &&
                      process->gil_held_at + HOLDER_REACH > wait->start &&
                      process->gil_holder.thread != task->thread;
    if (!has_holder || wait->state != STATE_SLEEPING ||
        (wait->waker && catalog_waker(ledger->catalog, wait->waker)->kind == WAKER_THREAD) ||
        !(catalog_stack_marks(ledger->catalog, wait->stack) & FRAME_AWAITS_GIL))
        return wait->waker;
    return catalog_add_waker(ledger->catalog, &process->gil_holder);
}
