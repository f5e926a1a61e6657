#include "latmap/query/waits.h"

#include <math.h>

struct waits summarize_waits(const struct profile *profile)
{
    struct waits waits = {0};
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        waits.by_cause[cause] =
            (struct wait_figures){.mean_waiters = NAN, .persistence = NAN, .count = NAN};
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = profile_stack(profile, i);
        if (stack->key.state != STATE_RUNNING)
            waits.by_cause[profile_verdict(profile, stack->key.state, stack->key.path).cause]
                .time += profile_stack_time(stack);
    }
    return waits;
}

void waits_free(struct waits *waits)
{
    ARRAY_FREE(&waits->sites);
}
