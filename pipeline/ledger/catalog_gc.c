/* Every id that the ledger holds between batches. */
#include "ledger.h"
#include "ledger/requests/request_log.h"
#include "state.h"

static void remap_thread_ids(struct ledger_task *task, struct catalog_copy *copy)
{
    task->thread = copy_thread(copy, task->thread);
    ARRAY_FOR_EACH (name, &task->names)
        *name = copy_string(copy, *name);
    task->next_waker = copy_waker(copy, task->next_waker);
    task->wait.stack = copy_stack(copy, task->wait.stack);
    task->wait.waker = copy_waker(copy, task->wait.waker);
    task->last_wait_stack = copy_stack(copy, task->last_wait_stack);
    ARRAY_FOR_EACH (sample, &task->stretch.samples)
        sample->stack = copy_stack(copy, sample->stack);
    ARRAY_FOR_EACH (stratum, &task->strata) {
        stratum->stack = copy_stack(copy, stratum->stack);
        stratum->waker = copy_waker(copy, stratum->waker);
    }
    for (size_t i = 0; i < REMEMBERED_SITES; i++) {
        struct wait_site *site = &task->sites.sites[i];
        site->stack = copy_stack(copy, site->stack);
        site->waker = copy_waker(copy, site->waker);
    }
}

void ledger_remap_ids(struct ledger *ledger, struct catalog_copy *copy)
{
    ARRAY_FOR_EACH (task, &ledger->tasks)
        remap_thread_ids(*task, copy);
    request_log_remap_ids(ledger->request_log, copy);
    for (uint32_t i = 0; i < ledger->processes.count; i++) {
        struct process_entry *process = table_at(&ledger->processes, i);
        process->id = copy_process(copy, process->id);
        process->gil_held_at = 0;
    }
}
