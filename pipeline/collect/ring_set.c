#include "ring_set.h"

#include <errno.h>
#include <unistd.h>

#define BUDGET (48 * MIB)
#define LARGEST_RING (8 * MIB)
#define SMALLEST_BUDGETED_RING (512 * KIB)
#define SMALLEST_RING (64 * KIB)
#define SMALLEST_STACK_COPY (8 * KIB)
#define SAMPLES_PER_RING 16
#define OWN_CARGOES CARGO_EVENTS /* how many the three collectors have */
#define EVENTS_BUDGET (64 * MIB)
#define LARGEST_EVENTS_RING (32 * MIB)

static bool is_used(const struct plan *plan, enum cargo cargo)
{
    ARRAY_FOR_EACH (event, &plan->events)
        if (event->cargo == cargo)
            return true;
    return false;
}

static void close_from(ring_set *rings, size_t first)
{
    while (rings->count > first)
        ring_close(&rings->items[--rings->count]);
}

static bool open_cargo(ring_set *rings, const number_list *cpus, enum cargo cargo, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), before = rings->count;
    ARRAY_FOR_EACH (cpu, cpus) {
        struct ring ring = {.cpu = *cpu, .cargo = cargo, .size = size < page ? page : size};
        if (!ring_open(&ring)) {
            close_from(rings, before);
            return false;
        }
        ARRAY_PUSH(rings, ring);
    }
    return true;
}

/* The events of -e come in bursts, so they get larger rings if the others leave room for that. */
static bool open_for_events(ring_set *rings, const number_list *cpus, size_t least)
{
    size_t size = LARGEST_EVENTS_RING;
    while (size > least && size * cpus->count > EVENTS_BUDGET)
        size /= 2;
    for (; size >= least; size /= 2)
        if (open_cargo(rings, cpus, CARGO_EVENTS, size))
            return true;
    return false;
}

static bool open_all(ring_set *rings, const number_list *cpus, const struct plan *plan, size_t size)
{
    for (enum cargo cargo = 0; cargo < OWN_CARGOES; cargo++) {
        /* With BPF, few records are left for the ring of time. */
        bool is_quiet = cargo == CARGO_TIME && plan->kernel_ledger && size > SMALLEST_BUDGETED_RING;
        if (is_used(plan, cargo) && !open_cargo(rings, cpus, cargo, is_quiet ? size / 4 : size))
            return false;
    }
    return !is_used(plan, CARGO_EVENTS) || open_for_events(rings, cpus, size);
}

char *ring_set_memory_fix(size_t cpus)
{
    return string_format("run latmap with sudo, or run: sudo prlimit --pid $$ --memlock=%zu",
                         cpus * 4 * MIB);
}

bool ring_set_fits(const number_list *cpus)
{
    CLEANUP(plan_free) struct plan all_cargo = {0};
    for (enum cargo cargo = 0; cargo < OWN_CARGOES; cargo++)
        ARRAY_PUSH(&all_cargo.events, {.cargo = cargo});
    CLEANUP(ring_set_close) ring_set rings = {0};
    /* A failure for another reason is another feature's to explain. */
    return open_all(&rings, cpus, &all_cargo, SMALLEST_RING) || (errno != EPERM && errno != ENOMEM);
}

struct error *ring_set_open(ring_set *rings, const number_list *cpus, struct plan *plan,
                            bool keeps_stack_copy, struct recording *recording)
{
    size_t size = LARGEST_RING;
    while (size > SMALLEST_BUDGETED_RING && size * cpus->count * OWN_CARGOES > BUDGET)
        size /= 2;
    for (; !open_all(rings, cpus, plan, size); size /= 2) {
        if ((errno != EPERM && errno != ENOMEM) || size == SMALLEST_RING)
            return error_system(errno, "cannot map the kernel's ring buffers");
        ring_set_close(rings);
    }
    AUTO_FREE char *fix = ring_set_memory_fix(cpus->count);
    if (size < SMALLEST_BUDGETED_RING)
        recording_warn(recording, "locked memory",
                       "little locked memory leaves rings of %zu KB, which can lose records and "
                       "cut deep stacks; %s",
                       size / 1024, fix);
    size_t fitting = size / SAMPLES_PER_RING > SMALLEST_STACK_COPY ? size / SAMPLES_PER_RING
                                                                   : SMALLEST_STACK_COPY;
    if (plan->stack_copy > fitting && !keeps_stack_copy)
        plan_set_stack_copy(plan, (uint32_t)fitting);
    ARRAY_FOR_EACH (ring, rings)
        ring->stack_copy = ring->cargo == CARGO_TIME ? 0 : plan->stack_copy;
    return NULL;
}

bool ring_set_add_spare(ring_set *rings, uint32_t cpu)
{
    size_t before = rings->count;
    for (size_t i = 0; i < before; i++) {
        const struct ring *model = &rings->items[i];
        if (model->cpu != rings->items[0].cpu)
            continue;
        struct ring ring = {.cpu = cpu, .cargo = model->cargo, .stack_copy = model->stack_copy};
        ring.size = model->size < SMALLEST_BUDGETED_RING ? model->size : SMALLEST_BUDGETED_RING;
        if (!ring_open(&ring)) {
            close_from(rings, before);
            return false;
        }
        ARRAY_PUSH(rings, ring);
    }
    return true;
}

const struct ring *ring_set_find(const ring_set *rings, uint32_t cpu, enum cargo cargo)
{
    ARRAY_FOR_EACH (ring, rings)
        if (ring->cpu == cpu && ring->cargo == cargo)
            return ring;
    return NULL;
}

void ring_set_close(ring_set *rings)
{
    close_from(rings, 0);
    ARRAY_FREE(rings);
}
