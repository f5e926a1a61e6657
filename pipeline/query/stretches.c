#include "latmap/query/stretches.h"

struct stretch_log {
    struct consumer *next;
};

struct stretch_log *stretch_log_new(const struct selection *selection,
                                    const struct catalog *catalog, struct consumer *next)
{
    (void)selection, (void)catalog;
    struct stretch_log *log = NEW(struct stretch_log);
    log->next = next;
    return log;
}

struct consumer *stretch_log_consumer(struct stretch_log *log)
{
    return log->next;
}

void stretch_log_free(struct stretch_log *log)
{
    free(log);
}

stretch_ranking rank_stretches(const struct profile *profile, size_t limit)
{
    (void)profile, (void)limit;
    return (stretch_ranking){0};
}
