#include "latmap/symbol/address_space.h"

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
    ARRAY_FOR_EACH (region, &space->regions)
        if (region->module)
            region->module->users--;
    ARRAY_FREE(&space->regions);
    free(space);
}

/* Appends the part of `region` that lies between `start` and `end`. */
static void append_part(struct address_space *space, struct region region, uint64_t start,
                        uint64_t end)
{
    if (region.range.start < start) {
        region.file_offset += start - region.range.start;
        region.range.start = start;
    }
    if (region.range.end > end)
        region.range.end = end;
    if (region.range.start >= region.range.end)
        return;
    /* A JIT compiler maps page after page. */
    struct region *last =
        space->regions.count ? &space->regions.items[space->regions.count - 1] : NULL;
    if (last && !last->module && !region.module && last->range.end == region.range.start) {
        last->range.end = region.range.end;
        return;
    }
    if (region.module)
        region.module->users++;
    ARRAY_PUSH(&space->regions, region);
}

static void append_all(struct address_space *space, const struct address_space *from,
                       uint64_t start, uint64_t end)
{
    if (from)
        ARRAY_FOR_EACH (region, &from->regions)
            append_part(space, *region, start, end);
}

/* The usual case, which needs no copy: a file is mapped where nothing was. */
static bool insert_in_hole(struct address_space *space, const struct region *region)
{
    if (!space || space->owners > 1 || !region->module)
        return false;
    size_t at = RANGES_UP_TO(&space->regions, region->range.end - 1);
    if (at && space->regions.items[at - 1].range.end > region->range.start)
        return false;
    ARRAY_RESERVE(&space->regions, space->regions.count + 1);
    struct region *hole = space->regions.items + at;
    memmove(hole + 1, hole, (space->regions.count++ - at) * sizeof(*hole));
    *hole = *region;
    region->module->users++;
    return true;
}

void address_space_map(struct address_space **space, const struct region *region)
{
    if (insert_in_hole(*space, region))
        return;
    struct address_space *changed = address_space_share(NEW(struct address_space));
    append_all(changed, *space, 0, region->range.start);
    append_part(changed, *region, 0, UINT64_MAX);
    append_all(changed, *space, region->range.end, UINT64_MAX);
    address_space_release(*space);
    *space = changed;
}

struct site code_map_locate(const struct code_map *map, uint64_t address)
{
    struct site site = {.kind = SITE_UNMAPPED, .address = address};
    size_t count = map->space ? RANGES_UP_TO(&map->space->regions, address) : 0;
    const struct region *region = count ? &map->space->regions.items[count - 1] : NULL;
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
        site = (struct site){SITE_UNREADABLE, site.module, file_offset};
    return site;
}

const struct unwind_rule *site_rule(const struct site *site)
{
    static const struct unwind_rule none = {.kind = RULE_NONE};
    return site->kind == SITE_IN_MODULE ? module_rule(site->module, site->address) : &none;
}
