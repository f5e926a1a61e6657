#include "renewal.h"

#include <malloc.h>

#define MOST_GROWTH (16 * MIB)
/* Slow growth is cut short too, so that memory levels off within minutes. */
#define SLOW_GROWTH MIB
#define SLOW_INTERVAL (240 * SECOND)

/* Roughly what each name costs, with the tables that sinks keep by its id. */
static size_t size_of(const struct catalog *catalog)
{
    return 64 * (size_t)catalog->stacks.count + 128 * catalog->strings.count +
           128 * (size_t)(catalog->frames.count + catalog->wakers.count) +
           1024 * (size_t)catalog->threads.count;
}

struct error *renewal_consider(struct renewal *renewal, uint64_t now)
{
    size_t growth = size_of(renewal->catalog) - renewal->size_then;
    if (growth < (now - renewal->done_at < SLOW_INTERVAL ? MOST_GROWTH : SLOW_GROWTH))
        return NULL;
    TRY(renewal->sink->forget(renewal->sink));
    struct catalog *old = catalog_renew(renewal->catalog);
    struct catalog_copy copy = {old, renewal->catalog};
    ledger_renew_ids(renewal->ledger, &copy);
    symbolizer_renew_ids(renewal->symbolizer, &copy);
    catalog_copy_forget(&copy);
    catalog_free(old);
    malloc_trim(0);
    renewal->done_at = now;
    renewal->size_then = size_of(renewal->catalog);
    return NULL;
}
