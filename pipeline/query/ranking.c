#include "latmap/query/ranking.h"

static int compare_stacks(const void *first, const void *second)
{
    const struct ranked_stack *a = first, *b = second;
    return a->time != b->time ? COMPARE(b->time, a->time)
                              : memcmp(&a->key, &b->key, sizeof(a->key));
}

stack_ranking rank_stacks(const struct profile *profile)
{
    CLEANUP(table_free) struct table merged = TABLE_OF(struct ranked_stack, key);
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = profile_stack(profile, i);
        struct ranked_key key = {profile->threads.items[stack->key.thread].comm, stack->key.state,
                                 stack->key.path};
        struct ranked_stack *sum = table_insert(&merged, &key, NULL);
        sum->time += profile_stack_time(stack);
        ratio_counts_add(&sum->counts, profile_stack_counts(profile, stack));
    }
    stack_ranking ranking = {0};
    for (uint32_t i = 0; i < merged.count; i++) {
        const struct ranked_stack *stack = table_at(&merged, i);
        if (stack->time)
            ARRAY_PUSH(&ranking, *stack);
    }
    ARRAY_SORT(&ranking, compare_stacks);
    return ranking;
}

static int compare_threads(const void *first, const void *second)
{
    const struct profile_thread *a = first, *b = second;
    int order = COMPARE(b->time[STATE_RUNNING], a->time[STATE_RUNNING]);
    return order ? order : COMPARE(a->tid, b->tid);
}

thread_ranking rank_threads(const struct profile *profile)
{
    thread_ranking ranking = {0};
    ARRAY_FOR_EACH (thread, &profile->threads)
        if (time_sum(thread->time) && !thread->is_stand_in)
            ARRAY_PUSH(&ranking, *thread);
    ARRAY_SORT(&ranking, compare_threads);
    return ranking;
}
