#include "wait_sites.h"

void wait_sites_note(struct wait_sites *sites, struct wait_site site)
{
    struct wait_site *place = sites->sites;
    for (size_t i = 1; i < REMEMBERED_SITES && place->stack != site.stack; i++)
        if (sites->sites[i].stack == site.stack || sites->sites[i].seen_at < place->seen_at)
            place = &sites->sites[i];
    *place = site;
}

waker_id wait_sites_waker(const struct wait_sites *sites, stack_id stack, uint64_t since)
{
    for (size_t i = 0; i < REMEMBERED_SITES; i++)
        if (sites->sites[i].stack == stack && sites->sites[i].seen_at >= since)
            return sites->sites[i].waker;
    return NO_WAKER;
}

stack_id wait_sites_stack(const struct wait_sites *sites, waker_id waker, uint64_t since)
{
    struct wait_site latest = {STACK_UNSEEN, waker, since};
    for (size_t i = 0; i < REMEMBERED_SITES && waker != NO_WAKER; i++)
        if (sites->sites[i].waker == waker && sites->sites[i].seen_at >= latest.seen_at)
            latest = sites->sites[i];
    return latest.stack;
}
