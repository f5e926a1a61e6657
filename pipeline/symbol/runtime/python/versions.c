#include "versions.h"

#include <stdio.h>

#define OLDEST_MINOR 9
#define FIRST_WITH_DEBUG_OFFSETS 13
#define DEBUG_OFFSETS_READ 512

/* `interpreters` and `gil` count from _PyRuntime. A minor version never changes these. */
static const struct python_layout layouts[] = {
    {.minor = 9,
     .interpreters = 32,
     .gil = 352,
     .interpreter_threads = 8,
     .thread_next = 8,
     .thread_interpreter = 16,
     .thread_id = 176,
     .thread_frame = 24,
     .frame_previous = 24,
     .frame_code = 32,
     .frame_instruction = 104,
     .frame_locals = 360,
     .code_file = 104,
     .code_name = 112,
     .code_qualified_name = 112,
     .code_lines = 120,
     .code_first_line = 40},
    {.minor = 10,
     .interpreters = 32,
     .gil = 352,
     .interpreter_threads = 8,
     .thread_next = 8,
     .thread_interpreter = 16,
     .thread_id = 176,
     .thread_frame = 24,
     .thread_c_frame = 48,
     .c_frame_previous = 8,
     .frame_previous = 24,
     .frame_code = 32,
     .frame_instruction = 96,
     .frame_locals = 352,
     .code_file = 104,
     .code_name = 112,
     .code_qualified_name = 112,
     .code_lines = 120,
     .code_first_line = 40},
    {.minor = 11,
     .interpreters = 40,
     .gil = 360,
     .interpreter_threads = 16,
     .thread_next = 8,
     .thread_interpreter = 16,
     .thread_id = 152,
     .thread_c_frame = 56,
     .c_frame_frame = 8,
     .c_frame_previous = 16,
     .frame_previous = 48,
     .frame_code = 32,
     .frame_instruction = 56,
     .frame_owner = 69,
     .frame_is_entry = 68,
     .frame_locals = 72,
     .code_file = 112,
     .code_name = 120,
     .code_qualified_name = 128,
     .code_lines = 136,
     .code_first_line = 72,
     .code_instructions = 184},
    {.minor = 12,
     .interpreters = 40,
     .interpreter_threads = 72,
     .interpreter_gil = 384,
     .thread_next = 8,
     .thread_interpreter = 16,
     .thread_id = 136,
     .thread_c_frame = 56,
     .frame_previous = 8,
     .frame_instruction = 56,
     .frame_owner = 70,
     .frame_locals = 72,
     .code_file = 112,
     .code_name = 120,
     .code_qualified_name = 128,
     .code_lines = 136,
     .code_first_line = 68,
     .code_instructions = 192},
};

#define PART(name, in_3_13, in_3_14)                                                               \
    {                                                                                              \
        offsetof(struct python_layout, name),                                                      \
        {                                                                                          \
            in_3_13, in_3_14                                                                       \
        }                                                                                          \
    }

/* Later versions publish their offsets at the start of _PyRuntime. This is where each one is. */
static const struct {
    size_t part;
    uint16_t published_at[2];
} debug_offsets[] = {
    PART(interpreters, 40, 40),        PART(interpreter_next, 64, 64),
    PART(interpreter_threads, 72, 72), PART(interpreter_gil, 112, 120),
    PART(thread_next, 168, 192),       PART(thread_interpreter, 176, 200),
    PART(thread_frame, 184, 208),      PART(thread_id, 192, 216),
    PART(frame_previous, 232, 256),    PART(frame_code, 240, 264),
    PART(frame_instruction, 248, 272), PART(frame_locals, 256, 280),
    PART(frame_owner, 264, 288),       PART(code_file, 280, 320),
    PART(code_name, 288, 328),         PART(code_qualified_name, 296, 336),
    PART(code_lines, 304, 344),        PART(code_first_line, 312, 352),
    PART(code_instructions, 344, 384),
};

struct debug_offsets_head {
    char cookie[8];
    uint64_t version, is_free_threaded;
};

static bool take_debug_offsets(const uint8_t *published, struct python_layout *layout)
{
    struct debug_offsets_head head;
    memcpy(&head, published, sizeof(head));
    size_t column = layout->minor - FIRST_WITH_DEBUG_OFFSETS;
    if (memcmp(head.cookie, "xdebugpy", sizeof(head.cookie)) != 0 || head.is_free_threaded ||
        column >= COUNT_OF(debug_offsets->published_at))
        return false;
    for (size_t i = 0; i < COUNT_OF(debug_offsets); i++)
        memcpy((char *)layout + debug_offsets[i].part,
               published + debug_offsets[i].published_at[column], sizeof(uint16_t));
    return layout->thread_id < PY_THREAD_READ && layout->frame_owner < PY_SMALL_FRAME_READ &&
           layout->code_lines < PY_CODE_READ;
}

bool python_inspect(const struct elf_file *file, Elf *elf, struct runtime_facts *facts)
{
    enum {
        EVALUATOR,
        RUNTIME,
        CODE_TYPE,
        VERSION,
        FROM_3_10,
        FROM_3_9,
        TRACED_REFERENCES
    };
    struct wanted_symbol symbols[] = {
        {"_PyEval_EvalFrameDefault"}, {"_PyRuntime"},    {"PyCode_Type"},        {"Py_Version"},
        {"PyCodec_Unregister"},       {"PyCMethod_New"}, {"_Py_PrintReferences"}};
    runtime_find_symbols(elf, SHT_DYNSYM, symbols, COUNT_OF(symbols));
    if (!symbols[EVALUATOR].address)
        return false;
    uint32_t version = 0;
    runtime_read_file(file, elf, symbols[VERSION].address, &version, sizeof(version));
    uint16_t minor = version                      ? version >> 16 & 0xff
                     : symbols[FROM_3_10].address ? 10
                     : symbols[FROM_3_9].address  ? 9
                                                  : 0;
    if (minor)
        snprintf(facts->version, sizeof(facts->version), "3.%u", minor);
    struct python_layout layout = {.minor = minor};
    uint8_t published[DEBUG_OFFSETS_READ];
    uint64_t runtime = symbols[RUNTIME].address;
    if (minor >= OLDEST_MINOR && minor < FIRST_WITH_DEBUG_OFFSETS)
        layout = layouts[minor - OLDEST_MINOR];
    else
        facts->is_unsupported =
            !runtime_read_file(file, elf, runtime, published, sizeof(published)) ||
            !take_debug_offsets(published, &layout);
    /* Tracing references moves every field of every object. */
    facts->is_unsupported |=
        !runtime || !symbols[CODE_TYPE].address || symbols[TRACED_REFERENCES].address;
    layout.interpreters += runtime;
    layout.gil += layout.gil ? runtime : 0;
    layout.code_type = symbols[CODE_TYPE].address;
    layout.ascii_data = minor < 12 ? 48 : 40;
    layout.compact_data = minor < 12 ? 72 : 56;
    memcpy(facts->words, &layout, sizeof(layout));
    return true;
}
