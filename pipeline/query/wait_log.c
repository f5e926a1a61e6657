#include "latmap/query/wait_log.h"

struct wait_log {
    struct consumer *next;
};

struct wait_log *wait_log_new(const struct selection *selection, struct consumer *next)
{
    (void)selection;
    struct wait_log *log = NEW(struct wait_log);
    log->next = next;
    return log;
}

struct consumer *wait_log_consumer(struct wait_log *log)
{
    return log->next;
}

void wait_log_free(struct wait_log *log)
{
    free(log);
}
