#include "selection.h"

#include "base/units.h"

struct error *selection_check_order(const struct selection *selection)
{
    const struct moment *from = &selection->from, *to = &selection->to;
    bool is_comparable =
        from->kind == to->kind && (to->kind == MOMENT_SINCE_START || to->kind == MOMENT_UTC);
    return is_comparable && from->nanoseconds >= to->nanoseconds
               ? error_new(ERROR_USAGE, "--from must be earlier than --to")
               : NULL;
}

struct error *selection_range(const struct selection *selection, const struct recording *recording,
                              struct time_range *range)
{
    return time_range_resolve(selection->from, selection->to, recording, range);
}

struct attribution_options selection_attribution(const struct selection *selection)
{
    struct selection at_any_time = *selection;
    at_any_time.from = at_any_time.to = (struct moment){MOMENT_UNSET};
    return (struct attribution_options){&selection->from, &selection->to, &selection->min_busy,
                                        selection_needs_detail(&at_any_time)};
}

bool selection_keeps_time(const struct selection *selection, enum state state, uint64_t length)
{
    if (selection->states && !(selection->states & 1U << state))
        return false;
    if (state == STATE_RUNNING)
        return length >= selection->min_busy;
    return length >= selection->min_wait && (!selection->max_wait || length <= selection->max_wait);
}

static bool numbers_allow(const number_list *numbers, uint32_t wanted)
{
    ARRAY_FOR_EACH (number, numbers)
        if (*number == wanted)
            return true;
    return !numbers->count;
}

bool selection_keeps_task(const struct selection *selection, uint32_t pid, uint32_t tid,
                          const char *comm, const char *title)
{
    return numbers_allow(&selection->pids, pid) && numbers_allow(&selection->tids, tid) &&
           (!selection->comm.count || patterns_match(&selection->comm, comm)) &&
           (!selection->cmdline.count || patterns_match(&selection->cmdline, title));
}

bool selection_keeps_thread(const struct selection *selection, const struct catalog *catalog,
                            thread_id id)
{
    const struct thread *thread = catalog_thread(catalog, id);
    const struct process *process = catalog_process(catalog, thread->process);
    return selection_keeps_task(selection, process->key.number, thread->key.number,
                                catalog_string(catalog, thread->name),
                                catalog_string(catalog, process->title));
}

bool selection_picks_threads(const struct selection *selection)
{
    return selection->pids.count || selection->tids.count || selection->comm.count ||
           selection->cmdline.count;
}

bool selection_picks_stacks(const struct selection *selection)
{
    return selection->filter.count || selection->exclude.count || selection->hidden_classes;
}

bool selection_needs_detail(const struct selection *selection)
{
    return selection->view || selection->from.kind != MOMENT_UNSET ||
           selection->to.kind != MOMENT_UNSET || selection->min_wait || selection->max_wait ||
           selection->min_busy;
}

void selection_free(struct selection *selection)
{
    labels_free(&selection->labels);
    patterns_free(&selection->filter);
    patterns_free(&selection->exclude);
    patterns_free(&selection->comm);
    patterns_free(&selection->cmdline);
    buffer_free(&selection->rules);
    ARRAY_FREE(&selection->rule_files);
    class_table_free(selection->classes);
    buffer_free(&selection->hidden_names);
    ARRAY_FREE(&selection->pids);
    ARRAY_FREE(&selection->tids);
}
