/* Where a CPython keeps what its walker reads. Compiled for BPF too. */
#pragma once

#include "symbol/runtime/walk.h"

/* These are the same in every version. */
enum {
    PY_OBJECT_TYPE = 8,
    PY_OBJECT_SIZE = 16, /* of a string or of bytes */
    PY_STRING_HASH = 24,
    PY_STRING_STATE = 32,
    PY_BYTES_DATA = 32,
    PY_GIL_HOLDER = 8,
    PY_GIL_LOCKED = 16,

    /* How much of each is read at once. */
    PY_THREAD_READ = 192,
    PY_FRAME_READ = 112,
    PY_SMALL_FRAME_READ = 80,
    PY_CODE_READ = 144,
    PY_MOST_TEXT = 1000,
    PY_MOST_LINE_TABLE = 4000,
};

/* An offset of 0 for a part that does not begin its structure means that the version has none. */
struct python_layout {
    uint64_t interpreters; /* the address of their list's head */
    uint64_t code_type;
    uint64_t gil; /* its address, while there is only one */
    uint16_t minor;
    uint16_t interpreter_next, interpreter_threads, interpreter_gil;
    uint16_t thread_next, thread_interpreter, thread_id, thread_frame, thread_c_frame;
    uint16_t c_frame_frame, c_frame_previous;
    uint16_t frame_previous, frame_code, frame_instruction, frame_owner, frame_is_entry;
    uint16_t frame_locals;
    uint16_t code_file, code_name, code_qualified_name, code_lines, code_first_line;
    uint16_t code_instructions;
    uint16_t ascii_data, compact_data;
};

_Static_assert(sizeof(struct python_layout) <= sizeof(((struct walk_settings *)0)->words),
               "it is the walker's settings");

/*
 * A freed code object's address soon holds another, perhaps with its strings at the same addresses
 * too. So the name's hash is part of this. `code` holds its first PY_CODE_READ bytes in `scratch`.
 */
WALK_INLINE uint64_t python_identity(const struct python_layout *layout, const struct walk *code,
                                     uint64_t address, uint64_t name_hash)
{
    uint64_t identity = mix_identity(address, name_hash);
    identity = mix_identity(identity, scratch_word(code, layout->code_file));
    identity = mix_identity(identity, scratch_word(code, layout->code_qualified_name));
    identity = mix_identity(identity, scratch_word(code, layout->code_lines));
    return mix_identity(identity, (uint32_t)scratch_int(code, layout->code_first_line));
}

/* From a string's state. 0 unless its characters follow its head. */
WALK_INLINE unsigned python_character_size(uint64_t state)
{
    return state & 1 << 5 ? state >> 2 & 7 : 0;
}

WALK_INLINE unsigned python_string_data(const struct python_layout *layout, uint64_t state)
{
    return state & 1 << 6 ? layout->ascii_data : layout->compact_data;
}
