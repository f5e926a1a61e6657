/*
 * A walk over a runtime's own frames, for what may have changed by the time that the recorder
 * looks. It runs in the BPF program at each stack, and in the recorder for a thread that sleeps.
 * Compiled for both.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define WALK_INLINE static inline __attribute__((always_inline))

#define WALK_MOST_PROCESSES 4096
#define WALK_MOST_FRAMES 3072
#define WALK_SCRATCH 256

enum walker {
    WALKER_NONE,
    WALKER_PYTHON,
    WALKER_V8,
    WALKER_GO,
};

/* What a walker must know of a process. Only the walker gives `words` a meaning. */
struct walk_settings {
    uint64_t walker;
    uint64_t words[11];
};

struct walked_frame {
    uint64_t object;   /* what describes its function, or 0 if it only marks a place */
    uint64_t identity; /* differs for another function that comes to lie at `object` */
    uint64_t place;    /* an address in the native frame that runs it, or 0 */
    int32_t position;  /* in the function */
    uint32_t flags;
};

enum walked_flags {
    WALKED_IS_END = 1, /* it follows the outermost frame; without one, the walk was cut */
    WALKED_HOLDS_LOCK = 2,
};

/* Kept for a thread from one walk to the next. */
struct walk_memo {
    uint64_t thread, searched_at;
};

struct walk {
    struct walk_settings settings;
    struct walk_memo memo;
    uint64_t time, thread_pointer, stack_pointer, frame_pointer, stack_top;
    uint64_t state[6]; /* the walker's, and zeroes at first */
    struct walked_frame frame;
    uint8_t scratch[WALK_SCRATCH + sizeof(uint64_t)];
};

enum walk_step {
    WALK_IS_OVER,
    WALK_GOES_ON,
    WALK_HAS_FRAME,
    WALK_HAS_LAST_FRAME,
};

WALK_INLINE uint64_t scratch_word(const struct walk *walk, uint64_t offset)
{
    return *(const uint64_t *)(walk->scratch + (offset & (WALK_SCRATCH - 8)));
}

WALK_INLINE int32_t scratch_int(const struct walk *walk, uint64_t offset)
{
    return *(const int32_t *)(walk->scratch + (offset & (WALK_SCRATCH - 4)));
}

WALK_INLINE uint8_t scratch_byte(const struct walk *walk, uint64_t offset)
{
    return walk->scratch[offset & (WALK_SCRATCH - 1)];
}

WALK_INLINE uint64_t mix_identity(uint64_t identity, uint64_t more)
{
    identity = (identity ^ more) * UINT64_C(0x9e3779b97f4a7c15);
    return identity ^ identity >> 29;
}
