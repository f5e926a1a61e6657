/* Finds the current thread's state, and follows its frames. See walk.h. */
#pragma once

#include "layout.h"
#include "symbol/runtime/walk_access.h"

/* From Python 3.12, a frame of these owners lies on the C stack, and begins a call from C. */
#define PY_FIRST_C_OWNER 3
/* On arm64 the C library's descriptor of a thread lies a little below its thread pointer. */
#define PY_DESCRIPTOR_REACH 4096
/* A thread that runs no Python searches all the others only this seldom, and else the newest. */
#define PY_SEARCH_INTERVAL 20000000
#define PY_NEWEST_THREADS 4

struct python_walk {
    uint64_t interpreter, at; /* a thread state while searching, and then a frame */
    uint64_t c_frame, outermost;
    uint32_t phase, flags;
    uint64_t threads_left;
};

enum python_phase {
    PY_STARTS,
    PY_SEARCHES,
    PY_FOLLOWS_FRAMES,
};

_Static_assert(sizeof(struct python_walk) <= sizeof(((struct walk *)0)->state), "it must fit");

WALK_INLINE const struct python_layout *python_layout_of(const struct walk *walk)
{
    return (const void *)walk->settings.words;
}

/* A state that has no frames may have been freed, or made for a thread that is yet to start. */
WALK_INLINE bool python_takes_thread(struct walk *walk, struct python_walk *python, uint64_t thread)
{
    const struct python_layout *layout = python_layout_of(walk);
    if (!walk_read(walk, thread, PY_THREAD_READ) ||
        walk->thread_pointer - scratch_word(walk, layout->thread_id) >= PY_DESCRIPTOR_REACH)
        return false;
    python->c_frame = layout->thread_c_frame ? scratch_word(walk, layout->thread_c_frame) : 0;
    uint64_t frame = layout->thread_frame
                         ? scratch_word(walk, layout->thread_frame)
                         : walk_word(walk, python->c_frame + layout->c_frame_frame);
    if (!frame)
        return false;
    uint64_t gil = layout->gil
                       ?: walk_word(walk, scratch_word(walk, layout->thread_interpreter) +
                                              layout->interpreter_gil);
    if (walk_read(walk, gil, PY_GIL_LOCKED + sizeof(int32_t)) &&
        scratch_word(walk, PY_GIL_HOLDER) == thread && scratch_int(walk, PY_GIL_LOCKED) > 0)
        python->flags = WALKED_HOLDS_LOCK;
    walk->memo.thread = thread;
    python->at = frame;
    python->phase = PY_FOLLOWS_FRAMES;
    return true;
}

WALK_INLINE enum walk_step python_find_thread(struct walk *walk, struct python_walk *python)
{
    const struct python_layout *layout = python_layout_of(walk);
    bool starts = python->phase == PY_STARTS;
    uint64_t thread = starts ? walk->memo.thread : python->at;
    if (thread && python_takes_thread(walk, python, thread))
        return WALK_GOES_ON;
    if (starts) {
        bool is_due = walk->time - walk->memo.searched_at > PY_SEARCH_INTERVAL;
        walk->memo = (struct walk_memo){0, is_due ? walk->time : walk->memo.searched_at};
        python->threads_left = is_due ? UINT32_MAX : PY_NEWEST_THREADS;
        python->phase = PY_SEARCHES;
    } else if (thread) {
        python->at = walk_word(walk, thread + layout->thread_next);
        return --python->threads_left ? WALK_GOES_ON : WALK_IS_OVER;
    }
    python->interpreter = walk_word(walk, starts ? layout->interpreters
                                                 : python->interpreter + layout->interpreter_next);
    python->at = walk_word(walk, python->interpreter + layout->interpreter_threads);
    return python->interpreter ? WALK_GOES_ON : WALK_IS_OVER;
}

/* The code of a module is freed as soon as it has run, so names cannot wait for the recorder. */
WALK_INLINE void python_copy_code(struct walk *walk, uint64_t code)
{
    const struct python_layout *layout = python_layout_of(walk);
    uint64_t lines = scratch_word(walk, layout->code_lines);
    uint64_t size = walk_word(walk, lines + PY_OBJECT_SIZE);
    walk_copy(walk, code, PY_CODE_READ);
    walk_copy(walk, lines, PY_BYTES_DATA + (size < PY_MOST_LINE_TABLE ? size : PY_MOST_LINE_TABLE));
    walk_copy(walk, scratch_word(walk, layout->code_name), PY_STRING_STATE);
    for (int i = 0; i < 2; i++) {
        uint64_t text = scratch_word(walk, i ? layout->code_file : layout->code_qualified_name);
        uint64_t state = walk_word(walk, text + PY_STRING_STATE);
        size = walk_word(walk, text + PY_OBJECT_SIZE) * python_character_size(state);
        walk_copy(walk, text,
                  python_string_data(layout, state) + (size < PY_MOST_TEXT ? size : PY_MOST_TEXT));
    }
}

/* Leaves the frame without an identity if this is no code object. */
WALK_INLINE void python_identify(struct walk *walk, uint64_t code)
{
    const struct python_layout *layout = python_layout_of(walk);
    /* A recursion needs no second look. */
    if (walk->frame.object == code)
        return;
    walk->frame.object = code;
    walk->frame.identity = 0;
    if (!walk_read(walk, code, PY_CODE_READ) ||
        scratch_word(walk, PY_OBJECT_TYPE) != layout->code_type)
        return;
    uint64_t hash = walk_word(walk, scratch_word(walk, layout->code_name) + PY_STRING_HASH);
    walk->frame.identity = python_identity(layout, walk, code, hash);
    if (walk_is_new(walk, walk->frame.identity))
        python_copy_code(walk, code);
}

WALK_INLINE enum walk_step python_follow_frame(struct walk *walk, struct python_walk *python)
{
    const struct python_layout *layout = python_layout_of(walk);
    uint64_t frame = python->at;
    if (!frame) {
        walk->frame = (struct walked_frame){.identity = python->outermost, .flags = WALKED_IS_END};
        return WALK_HAS_LAST_FRAME;
    }
    if (!(layout->frame_owner ? walk_read(walk, frame, PY_SMALL_FRAME_READ)
                              : walk_read(walk, frame, PY_FRAME_READ)))
        return WALK_IS_OVER;
    python->at = scratch_word(walk, layout->frame_previous);
    walk->frame.flags = python->flags;
    walk->frame.place = 0;
    if (layout->minor >= 12 && scratch_byte(walk, layout->frame_owner) >= PY_FIRST_C_OWNER) {
        walk->frame = (struct walked_frame){.place = frame};
        return WALK_HAS_FRAME;
    }
    if (layout->minor == 10 ||
        (layout->minor == 11 && scratch_byte(walk, layout->frame_is_entry))) {
        walk->frame.place = python->c_frame;
        python->c_frame = walk_word(walk, python->c_frame + layout->c_frame_previous);
    }
    /* From 3.14 the low bits of a reference are flags. */
    uint64_t code = scratch_word(walk, layout->frame_code) & ~UINT64_C(7);
    walk->frame.position = layout->frame_owner
                               ? (int32_t)(scratch_word(walk, layout->frame_instruction) - code -
                                           layout->code_instructions)
                               : scratch_int(walk, layout->frame_instruction) * (layout->minor - 8);
    python->outermost = frame;
    python_identify(walk, code);
    return WALK_HAS_FRAME;
}

WALK_INLINE enum walk_step python_step(struct walk *walk)
{
    struct python_walk *python = (void *)walk->state;
    return python->phase == PY_FOLLOWS_FRAMES ? python_follow_frame(walk, python)
                                              : python_find_thread(walk, python);
}
