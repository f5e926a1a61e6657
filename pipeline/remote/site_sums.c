#include "site_sums.h"

#include "base/ranking.h"
#include "compact/resample.h"

/* For each sum that there is room for, this many sites may stay exact. */
#define EXACT_SITES_PER_SUM 3

void site_sums_add(struct table *set, struct site site, union detail detail, struct measures more)
{
    if (!more.value && !more.samples && !more.count)
        return;
    struct site_sum *sum = table_insert(set, &(struct site_sum_key){site, detail}, NULL);
    sum->measures.value += more.value;
    sum->measures.samples += more.samples;
    sum->measures.count += more.count;
    sum->measures.longest = greater(sum->measures.longest, more.longest);
}

/* The sums of one site and state. */
struct place {
    struct place_key {
        struct site site;
        uint32_t state;
    } key;
    uint32_t longest_sum; /* by its index in the set */
    uint64_t longest;
};

/* Sums that compete for room. */
struct contest {
    uint64_t key;
    weighted_items items;
};

static struct place *place_of(struct table *places, const struct site_sum *sum)
{
    return table_insert(places, &(struct place_key){sum->key.site, sum->key.detail.state}, NULL);
}

static int longest_first(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    return COMPARE(b->longest, a->longest) ?: COMPARE(a->longest_sum, b->longest_sum);
}

/* A rare stall weighs little, and is what people look for. The result is by index in the set. */
static bool *spare_longest_waits(const struct table *set, struct table *places, size_t most)
{
    for (uint32_t i = 0; i < set->count; i++) {
        const struct site_sum *sum = table_at(set, i);
        struct place *place = place_of(places, sum);
        if (sum->measures.count && sum->measures.longest > place->longest)
            *place = (struct place){place->key, i, sum->measures.longest};
    }
    bool *is_spared = allocate(set->count + 1, sizeof(*is_spared));
    ARRAY(struct place) ranking = {0};
    RANK_TABLE(&ranking, places, longest_first, most);
    ARRAY_FOR_EACH (place, &ranking)
        is_spared[place->longest_sum] |= place->longest > 0;
    ARRAY_FREE(&ranking);
    return is_spared;
}

/* Error bars go by the samples, so no sum may claim more than its weight now has. */
static void reweigh(struct site_sum *sum, const struct weighted_item *item, uint64_t threshold,
                    bool keeps_sites)
{
    struct measures *measures = &sum->measures;
    uint64_t draws = greater((item->value + threshold / 2) / threshold, 1);
    if (keeps_sites)
        measures->samples = (scale(2 * measures->samples, item->value, measures->value) + 1) / 2;
    else
        measures->samples = item->is_drawn ? draws : lesser(measures->samples, draws);
    measures->count = scale(measures->count, item->value, measures->value);
    measures->value = item->value;
    sum->key.detail.is_exact &= !item->is_drawn;
    if (!item->value)
        *measures = (struct measures){0};
}

static int compare_keys(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct site_sum_key));
}

struct table site_sums_thin(const struct table *set, struct thinning how)
{
    CLEANUP(table_free) struct table places = TABLE_OF(struct place, key);
    CLEANUP(table_free) struct table contests = TABLE_OF(struct contest, key);
    AUTO_FREE bool *is_spared = spare_longest_waits(set, &places, how.most / 8);
    bool keeps_sites = !how.is_of_parts && places.count <= how.most * EXACT_SITES_PER_SUM;
    ARRAY(struct site_sum) sums = {0};
    for (uint32_t i = 0; i < set->count; i++) {
        const struct site_sum *sum = table_at(set, i);
        struct site site = sum->key.site;
        union detail detail = sum->key.detail;
        ARRAY_PUSH(&sums, *sum);
        if (is_spared[i] || !sum->measures.value ||
            (how.is_of_parts ? detail.kind == KIND_EXPLAINED : !is_real_stack(site.stack)))
            continue;
        uint64_t key =
            how.is_of_parts ? 0 : (uint64_t)site.subject * 2 + (detail.state == STATE_RUNNING);
        uint64_t group = how.is_of_parts ? (uint64_t)site.subject << 16 | detail.band
                         : keeps_sites   ? table_index(&places, place_of(&places, sum))
                                         : (uint64_t)site.thread * STATE_COUNT + detail.state;
        struct contest *contest = table_insert(&contests, &key, NULL);
        ARRAY_PUSH(&contest->items,
                   {group, (uint64_t)how.order->items[site.stack] << 32 | detail.bits,
                    sum->measures.value, i});
    }
    for (uint32_t i = 0; i < contests.count; i++) {
        weighted_items *items = &((struct contest *)table_at(&contests, i))->items;
        uint64_t threshold = resample(items, how.most, how.seed + i);
        for (size_t j = 0; threshold && j < items->count; j++)
            reweigh(&sums.items[items->items[j].index], &items->items[j], threshold, keeps_sites);
        ARRAY_FREE(items);
    }
    /* Equal ids in a row compress. */
    ARRAY_SORT(&sums, compare_keys);
    struct table kept = TABLE_OF(struct site_sum, key);
    ARRAY_FOR_EACH (sum, &sums)
        site_sums_add(&kept, sum->key.site, sum->key.detail, sum->measures);
    ARRAY_FREE(&sums);
    return kept;
}
