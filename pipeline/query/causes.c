#include "latmap/query/causes.h"

#include "latmap/query/profile.h"

const char *cause_name(enum cause cause)
{
    static const char *const names[CAUSE_COUNT] = {"lock",      "network", "disk",  "timer",
                                                   "pipe",      "poll",    "child", "page fault",
                                                   "run queue", "other"};
    return names[cause];
}

struct verdict profile_verdict(const struct profile *profile, enum state state, path_id path)
{
    while (path != PATH_EMPTY && paths_at(&profile->paths, path)->kind == FRAME_KERNEL)
        path = paths_at(&profile->paths, path)->key.caller;
    enum cause cause = state == STATE_RUNNABLE ? CAUSE_RUN_QUEUE
                       : state == STATE_IO     ? CAUSE_DISK
                                               : CAUSE_OTHER;
    return (struct verdict){.cause = cause,
                            .is_matched = cause != CAUSE_OTHER,
                            .site = path ? paths_at(&profile->paths, path)->key.name : 0};
}

struct causes *causes_new(const struct selection *selection)
{
    (void)selection;
    return NULL;
}

void causes_free(struct causes *causes)
{
    free(causes);
}
