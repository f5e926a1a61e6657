/* The executable memory of a process. Forked processes share what neither has changed. */
#pragma once

#include "module_cache.h"
#include "module_rules.h"

/*
 * The kernel does not report unmapping, so regions pile up. Past this many (the default of
 * vm.max_map_count), regions of generated code are merged across gaps, to bound memory.
 */
#define MAX_SEPARATE_REGIONS 65536

struct region {
    struct address_range range;
    uint64_t file_offset;
    struct module *module; /* NULL for generated code */
    uint64_t mapped_at;
};

/* NULL is an empty one. */
struct address_space;

struct address_space *address_space_share(struct address_space *space);
void address_space_release(struct address_space *space);

/* The number of regions; the second divides it among the processes that share them. */
size_t address_space_count(const struct address_space *space);
size_t address_space_count_per_owner(const struct address_space *space);

/* The first region that overlaps `range`, or NULL. */
const struct region *address_space_find(const struct address_space *space,
                                        struct address_range range);

/* Replaces whatever `region` overlaps, and may replace `*space`. */
void address_space_map(struct address_space **space, const struct region *mapped);

/* All memory that a process had mapped throughout a span of time. */
struct live_ranges {
    uint64_t from, until;
    range_list ranges; /* sorted, and without overlaps */
};

/* Drops the regions that were mapped before that span, and overlap none of its ranges. */
void address_space_keep_live(struct address_space **space, const struct live_ranges *live);

/* A place in code. */
struct site {
    enum {
        SITE_UNMAPPED,
        SITE_GENERATED,
        SITE_UNREADABLE, /* in a module whose file cannot be had */
        SITE_IN_MODULE,
        SITE_OF_RUNTIME, /* it stands for all the frames that a generated_unwinder took */
    } kind;
    bool is_in_call; /* the address is a return address minus one */
    struct module *module;
    /* In the module if it has one (as a file offset if unreadable), or else in the process. */
    uint64_t address;
    uint64_t process_address; /* if it is from a stack */
    uint64_t stack_pointer;   /* at least; 0 if it is not known */
};

struct generated_step;

/* Steps out of a runtime's generated code. False if the code is not the runtime's. */
typedef bool generated_unwinder(void *runtime, struct generated_step *step);

/* What it takes to find code in one process. */
struct code_map {
    const struct address_space *space;
    struct module_cache *modules;
    uint32_t pid;
    bool has_trampolines;  /* Python's */
    bool has_known_frames; /* whether generated code keeps frame pointers needs no guess */
    generated_unwinder *unwind_generated; /* or NULL */
    void *runtime;
};

struct site code_map_locate(const struct code_map *map, uint64_t address);

/* Never NULL. */
const struct unwind_rule *site_rule(const struct site *site);
