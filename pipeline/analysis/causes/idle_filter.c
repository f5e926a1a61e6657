#include "idle_filter.h"

#include "causes.h"

static void drop(struct profile *profile, const struct profile_stack *stack)
{
    uint64_t time = profile_stack_time(stack);
    profile->paths.hidden_states[stack->key.path] |= 1U << stack->key.state;
    profile->time[stack->key.state] -= time;
    profile->threads.items[stack->key.thread].time[stack->key.state] -= time;
    profile->left_out += time;
    if (paths_unattributed(&profile->paths, stack->key.path, stack->key.state))
        profile->unattributed -= time;
    for (counter_id id = 0; id < profile->catalog->counters.count; id++) {
        profile->events[id].count -= stack->events[id].count;
        profile->events[id].samples -= stack->events[id].samples;
    }
}

static void finish(struct consumer *state, struct profile *profile)
{
    (void)state;
    CLEANUP(table_free) struct table all = profile->stacks;
    profile->stacks = TABLE_OF(struct profile_stack, key);
    profile->stacks.entry_size = all.entry_size;
    profile->paths.hidden_states = allocate(profile->paths.trie.count, sizeof(uint8_t));
    for (uint32_t i = 0; i < all.count; i++) {
        const struct profile_stack *stack = table_at(&all, i);
        if (stack->key.state != STATE_RUNNING &&
            profile_verdict(profile, stack->key.state, stack->key.path).is_idle)
            drop(profile, stack);
        else
            memcpy(table_insert(&profile->stacks, &stack->key, NULL), stack, all.entry_size);
    }
}

const struct analysis_ops idle_filter_analysis = {.finish = finish};
