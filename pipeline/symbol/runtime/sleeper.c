#include "sleeper.h"

#include "walkers.h"

#define MOST_STEPS (4 * WALK_MOST_FRAMES)

struct remote_walk {
    struct walk walk;
    struct remote *remote;
    struct stack_copy stack;
};

static bool read_memory(struct walk *walk, uint64_t address, void *into, size_t size)
{
    const struct remote_walk *whole = CONTAINER_OF(walk, struct remote_walk, walk);
    uint64_t offset = address - whole->stack.address;
    if (offset >= whole->stack.size || size > whole->stack.size - offset)
        return remote_read(whole->remote, address, into, size);
    memcpy(into, whole->stack.bytes + offset, size);
    return true;
}

static bool walk_read(struct walk *walk, uint64_t address, uint32_t size)
{
    return read_memory(walk, address, walk->scratch, size);
}

static uint64_t walk_word(struct walk *walk, uint64_t address)
{
    uint64_t word;
    return read_memory(walk, address, &word, sizeof(word)) ? word : 0;
}

/* A sleeper keeps its functions alive, so they can be read when they are named. */
static bool walk_is_new(struct walk *walk, uint64_t identity)
{
    (void)walk, (void)identity;
    return false;
}

static void walk_copy(struct walk *walk, uint64_t address, uint64_t size)
{
    (void)walk, (void)address, (void)size;
}

void sleeper_walk(struct runtime *runtime, const struct raw_stack *raw, struct buffer *pieces)
{
    uint64_t bottom = raw->registers.value[dwarf_stack_pointer(raw->registers.architecture)];
    struct remote_walk whole = {
        {runtime->walk, .stack_pointer = bottom, .stack_top = bottom + raw->copy_size},
        &runtime->remote,
        {bottom, raw->copy, raw->copy_size}};
    if (runtime->facts.ops->find_sleeper)
        runtime->facts.ops->find_sleeper(runtime, &whole.walk);
    struct bpf_stack_piece piece = {.address = PIECE_OF_FRAMES};
    pieces->size = 0;
    buffer_append(pieces, &piece, sizeof(piece));
    for (size_t steps = 0, frames = 0; steps < MOST_STEPS && frames < WALK_MOST_FRAMES; steps++) {
        enum walk_step step = walk_step(&whole.walk);
        if (step >= WALK_HAS_FRAME) {
            buffer_append(pieces, &whole.walk.frame, sizeof(whole.walk.frame));
            frames++;
        }
        if (step == WALK_IS_OVER || step == WALK_HAS_LAST_FRAME)
            break;
    }
    piece.size = pieces->size - sizeof(piece);
    memcpy(pieces->bytes, &piece, sizeof(piece));
}
