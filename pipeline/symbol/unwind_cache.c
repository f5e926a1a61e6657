#include "unwind_cache.h"

#include "symbol/elf/expression.h"

#define SLOT_BITS 15

enum frame_base {
    BASE_STACK_POINTER = 1,
    BASE_FRAME_POINTER,
    BASE_NONE, /* at an entry point */
};

/* Half a cache line. */
struct cached_site {
    uint64_t address;
    struct module *module;
    uint32_t layout;
    frame_id frame;
    uint32_t cfa_offset : 29;
    uint32_t cfa_base : 2; /* enum frame_base; 0 in an empty slot */
    uint32_t is_return_address : 1;
    /* From the CFA, or 0 for one that is still in its register. */
    int16_t return_address_offset, frame_pointer_offset;
};

static bool take_slot(const struct location *location, int16_t *offset)
{
    *offset = (int16_t)location->offset;
    return location->kind == LOCATION_SAVED && *offset < 0 && *offset == location->offset;
}

/* False if the rule is not that of an ordinary frame. */
static bool take_rule(struct cached_site *site, const struct unwind_rule *rule,
                      const struct instruction_set *set)
{
    if (rule->kind == RULE_ENTRY) {
        site->cfa_base = BASE_NONE;
        return true;
    }
    const struct location *cfa = &rule->cfa;
    if (rule->kind != RULE_CALL || rule->is_after_clone || rule->is_inferred ||
        cfa->kind != LOCATION_REGISTER || rule->return_register != set->return_address ||
        (cfa->base != set->stack_pointer && cfa->base != set->frame_pointer))
        return false;
    site->cfa_base = cfa->base == set->stack_pointer ? BASE_STACK_POINTER : BASE_FRAME_POINTER;
    site->cfa_offset = (uint32_t)cfa->offset & ((1u << 29) - 1);
    for (const struct location *each = rule->locations;
         each < rule->locations + rule->location_count; each++)
        if ((each->target == set->stack_pointer && (each->kind != LOCATION_CFA || each->offset)) ||
            (each->target == set->return_address &&
             !take_slot(each, &site->return_address_offset)) ||
            (each->target == set->frame_pointer && !take_slot(each, &site->frame_pointer_offset)))
            return false;
    return site->cfa_offset == cfa->offset;
}

struct walk {
    struct site_frames *names;
    const struct code_map *map;
    const struct raw_stack *raw;
    const struct instruction_set *set;
    uint32_t layout;
    uint64_t copy_start;

    /* The frame that has been reached. */
    uint64_t pc, stack_pointer, frame_pointer;
    bool is_calling; /* as all but the innermost are */
};

/* NULL unless the frame is an ordinary one. */
static const struct cached_site *find_site(struct unwind_cache *cache, const struct walk *walk)
{
    struct cached_site *slot =
        &cache->sites[address_slot(walk->pc + ((uint64_t)walk->layout << 32), SLOT_BITS)];
    if (slot->address == walk->pc && slot->layout == walk->layout &&
        slot->is_return_address == walk->is_calling && slot->cfa_base)
        return slot;
    struct site site;
    const struct unwind_rule *rule = locate_frame(walk->map, walk->pc, walk->is_calling, &site);
    struct cached_site found = {walk->pc, site.module, walk->layout,
                                .is_return_address = walk->is_calling};
    if (site.kind != SITE_IN_MODULE || !take_rule(&found, rule, walk->set))
        return NULL;
    found.frame = site_frame(walk->names, &site);
    *slot = found;
    return slot;
}

/* A slot under the frame's stack pointer has been popped, and may hold anything. */
static bool read_slot(const struct walk *walk, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - walk->copy_start;
    size_t left = walk->raw->copy_size - offset;
    const uint8_t *bytes = offset < walk->raw->copy_size
                               ? walk->raw->copy + offset
                               : stack_ranges_find(&walk->raw->ranges, address, &left);
    if (address < walk->stack_pointer || left < sizeof(*value))
        return false;
    memcpy(value, bytes, sizeof(*value));
    return true;
}

static bool step(struct walk *walk, const struct cached_site *site)
{
    uint64_t cfa = site->cfa_offset + (site->cfa_base == BASE_STACK_POINTER ? walk->stack_pointer
                                                                            : walk->frame_pointer);
    bool has_return_address =
        site->return_address_offset
            ? read_slot(walk, cfa + (uint64_t)site->return_address_offset, &walk->pc)
            : !walk->is_calling &&
                  register_read(&walk->raw->registers, walk->set->return_address, &walk->pc);
    if (!has_return_address || cfa < walk->stack_pointer + walk->is_calling ||
        (site->frame_pointer_offset &&
         !read_slot(walk, cfa + (uint64_t)site->frame_pointer_offset, &walk->frame_pointer)))
        return false;
    walk->pc &= walk->set->address_mask;
    walk->stack_pointer = cfa;
    walk->is_calling = true;
    return true;
}

size_t unwind_cache_walk(struct unwind_cache *cache, struct site_frames *names,
                         const struct code_map *map, uint64_t layout, const struct raw_stack *raw,
                         frame_id frames[MAX_USER_FRAMES], uint64_t stack_pointers[MAX_USER_FRAMES])
{
    const struct registers *registers = &raw->registers;
    if (registers->architecture != ARCH_NATIVE || !raw->copy || raw->copy_size < sizeof(uint64_t))
        return 0;
    struct walk walk = {
        names, map, raw, instruction_set_of(ARCH_NATIVE), (uint32_t)layout, .pc = registers->pc};
    if (!walk.set || !register_read(registers, walk.set->stack_pointer, &walk.stack_pointer) ||
        !register_read(registers, walk.set->frame_pointer, &walk.frame_pointer))
        return 0;
    walk.copy_start = walk.stack_pointer;
    if (!cache->sites)
        cache->sites = allocate(1 << SLOT_BITS, sizeof(*cache->sites));
    const struct module *used = NULL;
    for (size_t count = 0; count < MAX_USER_FRAMES;) {
        const struct cached_site *site = find_site(cache, &walk);
        /* The module cache must hear of the use, or it would close the file. */
        if (!site ||
            (site->module != used && !module_cache_use(map->modules, site->module, map->pid)))
            return 0;
        used = site->module;
        stack_pointers[count] = walk.stack_pointer;
        frames[count++] = site->frame;
        if (site->cfa_base == BASE_NONE)
            return count;
        if (!step(&walk, site))
            return 0;
    }
    return 0;
}

void unwind_cache_free(struct unwind_cache *cache)
{
    free(TAKE(cache->sites));
}
