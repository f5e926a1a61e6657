/*
 * A treap: a search tree by address that random priorities keep balanced. A node with several
 * owners is copied before it is changed, so a fork costs nothing and a mapping one path.
 */
#include "address_space.h"

#include <xxhash.h>

struct address_space {
    struct region region;
    struct address_space *below, *above;
    uint32_t owners, priority;
    uint32_t count; /* of regions, its own included */
};

struct halves {
    struct address_space *below, *above;
};

struct address_space *address_space_share(struct address_space *space)
{
    if (space)
        space->owners++;
    return space;
}

void address_space_release(struct address_space *space)
{
    if (!space || --space->owners)
        return;
    if (space->region.module)
        space->region.module->users--;
    address_space_release(space->below);
    address_space_release(space->above);
    free(space);
}

size_t address_space_count(const struct address_space *space)
{
    return space ? space->count : 0;
}

size_t address_space_count_per_owner(const struct address_space *space)
{
    return space ? space->count / space->owners : 0;
}

static struct address_space *new_node(struct region region)
{
    struct address_space *node = NEW(struct address_space);
    uint64_t hash = XXH3_64bits(&region.range.start, sizeof(region.range.start));
    *node = (struct address_space){region, .owners = 1, .priority = (uint32_t)hash, .count = 1};
    if (region.module)
        region.module->users++;
    return node;
}

static const struct region *last_starting_by(const struct address_space *node, uint64_t address)
{
    const struct region *found = NULL;
    while (node) {
        bool starts_by = node->region.range.start <= address;
        found = starts_by ? &node->region : found;
        node = starts_by ? node->above : node->below;
    }
    return found;
}

static const struct region *first_ending_after(const struct address_space *node, uint64_t address)
{
    const struct region *found = NULL;
    while (node) {
        bool ends_after = node->region.range.end > address;
        found = ends_after ? &node->region : found;
        node = ends_after ? node->below : node->above;
    }
    return found;
}

const struct region *address_space_find(const struct address_space *space,
                                        struct address_range range)
{
    const struct region *found = first_ending_after(space, range.start);
    return found && found->range.start < range.end ? found : NULL;
}

/* This and the next three take over the trees that they are given. */
static struct address_space *unshare_node(struct address_space *node)
{
    if (node->owners == 1)
        return node;
    struct address_space *copy = new_node(node->region);
    copy->below = address_space_share(node->below);
    copy->above = address_space_share(node->above);
    node->owners--;
    return copy;
}

static struct address_space *recount(struct address_space *node)
{
    node->count = 1 + address_space_count(node->below) + address_space_count(node->above);
    return node;
}

static struct address_space *join(struct address_space *below, struct address_space *above)
{
    if (!below || !above)
        return below ?: above;
    if (below->priority > above->priority) {
        below = unshare_node(below);
        below->above = join(below->above, above);
        return recount(below);
    }
    above = unshare_node(above);
    above->below = join(below, above->below);
    return recount(above);
}

/* Into the regions that start before `address`, and the others. */
static struct halves split_by_start(struct address_space *node, uint64_t address)
{
    if (!node)
        return (struct halves){0};
    node = unshare_node(node);
    if (node->region.range.start < address) {
        struct halves rest = split_by_start(node->above, address);
        node->above = rest.below;
        return (struct halves){recount(node), rest.above};
    }
    struct halves rest = split_by_start(node->below, address);
    node->below = rest.above;
    return (struct halves){rest.below, recount(node)};
}

/* A JIT compiler maps page after page. */
static void join_neighbours(const struct address_space *space, struct region *region)
{
    bool bridges_gaps = address_space_count(space) >= MAX_SEPARATE_REGIONS;
    struct address_range *range = &region->range;
    const struct region *before = range->start ? last_starting_by(space, range->start - 1) : NULL;
    const struct region *after = first_ending_after(space, range->end);
    if (before && !before->module && (bridges_gaps || before->range.end >= range->start))
        range->start = before->range.start;
    if (after && !after->module && (bridges_gaps || after->range.start <= range->end))
        range->end = after->range.end;
}

/* What is left of the region that `address` cuts in two, on one side. Or NULL. */
static struct address_space *remainder_at(const struct address_space *space, uint64_t address,
                                          bool is_above)
{
    const struct region *cut = first_ending_after(space, address);
    if (!cut || cut->range.start >= address)
        return NULL;
    struct region part = *cut;
    if (is_above) {
        part.file_offset += address - part.range.start;
        part.range.start = address;
    } else {
        part.range.end = address;
    }
    return new_node(part);
}

void address_space_map(struct address_space **space, const struct region *mapped)
{
    struct region region = *mapped;
    if (!region.module)
        join_neighbours(*space, &region);
    struct address_space *before = remainder_at(*space, region.range.start, false);
    struct address_space *after = remainder_at(*space, region.range.end, true);
    struct halves low = split_by_start(*space, (before ? &before->region : &region)->range.start);
    struct halves high = split_by_start(low.above, region.range.end);
    *space = join(join(low.below, join(before, new_node(region))), join(after, high.above));
    address_space_release(high.below);
}

static struct address_space *keep_live(struct address_space *node, const struct live_ranges *live)
{
    if (!node)
        return NULL;
    node = unshare_node(node);
    node->below = keep_live(node->below, live);
    node->above = keep_live(node->above, live);
    const struct region *region = &node->region;
    size_t count = RANGES_UP_TO(&live->ranges, region->range.end - 1);
    if (region->mapped_at >= live->from ||
        (count && live->ranges.items[count - 1].end > region->range.start))
        return recount(node);
    struct address_space *rest = join(TAKE(node->below), TAKE(node->above));
    address_space_release(node);
    return rest;
}

void address_space_keep_live(struct address_space **space, const struct live_ranges *live)
{
    *space = keep_live(*space, live);
}

struct site code_map_locate(const struct code_map *map, uint64_t address)
{
    struct site site = {.kind = SITE_UNMAPPED, .address = address};
    const struct region *region = last_starting_by(map->space, address);
    if (!region || !range_holds(&region->range, address))
        return site;
    site.module = region->module;
    uint64_t file_offset = region->file_offset + (address - region->range.start);
    if (!site.module)
        site.kind = SITE_GENERATED;
    else if (module_cache_use(map->modules, site.module, map->pid) &&
             elf_file_address(&site.module->file, file_offset, &site.address))
        site.kind = SITE_IN_MODULE;
    else
        site = (struct site){SITE_UNREADABLE, .module = site.module, file_offset};
    return site;
}

const struct unwind_rule *site_rule(const struct site *site)
{
    static const struct unwind_rule none = {.kind = RULE_NONE};
    return site->kind == SITE_IN_MODULE ? module_rule(site->module, site->address, site->is_in_call)
                                        : &none;
}
