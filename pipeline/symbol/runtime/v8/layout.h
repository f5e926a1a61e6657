/* Where a V8 keeps what we read. */
#pragma once

#include "symbol/runtime/runtime.h"

/*
 * The file publishes most of these for debuggers. A name is that of its symbol after "v8dbg_",
 * with a second one where versions differ.
 */
#define V8_PUBLISHED(X)                                                                            \
    X(function_shared, "class_JSFunction__shared__SharedFunctionInfo", NULL)                       \
    X(shared_name, "class_SharedFunctionInfo__name_or_scope_info__Object",                         \
      "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_")                              \
    X(shared_script, "class_SharedFunctionInfo__script_or_debug_info__HeapObject",                 \
      "class_SharedFunctionInfo__script__Tagged_HeapObject_")                                      \
    X(shared_flags, "class_SharedFunctionInfo__flags__int", NULL)                                  \
    X(script_name, "class_Script__name__Object", NULL)                                             \
    X(script_source, "class_Script__source__Object", NULL)                                         \
    X(script_line_ends, "class_Script__line_ends__Object", NULL)                                   \
    X(scope_first_variable, "scopeinfo_idx_first_vars", NULL)                                      \
    X(scope_variable_count, "scopeinfo_idx_ncontextlocals", NULL)                                  \
    X(stream_start, "class_InstructionStream__instruction_start__uintptr_t", NULL)                 \
    X(baseline_kind, "CodeKindBaseline", NULL)                                                     \
    X(literals_index, "DeoptimizationDataLiteralArrayIndex", NULL)                                 \
    X(inlinings_index, "DeoptimizationDataInliningPositionsIndex", NULL)                           \
    X(shared_index, "DeoptimizationDataSharedFunctionInfoIndex",                                   \
      "DeoptimizationDataWrappedSharedFunctionInfoIndex")                                          \
    X(map_type, "class_Map__instance_type__uint16_t", NULL)                                        \
    X(shared_type, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", NULL)                     \
    X(scope_type, "type_ScopeInfo__SCOPE_INFO_TYPE", NULL)                                         \
    X(script_type, "type_Script__SCRIPT_TYPE", NULL)                                               \
    X(code_type, "type_Code__CODE_TYPE", NULL)                                                     \
    X(stream_type, "type_InstructionStream__INSTRUCTION_STREAM_TYPE", NULL)                        \
    X(tagged_size, "TaggedSize", NULL)

#define V8_AS_FIELD(field, name, other_name) uint16_t field;

struct v8_layout {
    V8_PUBLISHED(V8_AS_FIELD)
    /* These are not published, and so only some versions are known. */
    uint16_t code_data, code_positions, code_flags, code_size;
    bool has_early_positions; /* a scope's place in its script comes before its variables */
};

/* These are the same in all of them. */
enum {
    V8_ARRAY_LENGTH = 8,
    V8_ARRAY_DATA = 16,
    V8_SHARED_DATA = 8,
    V8_SCRIPT_LINE_OFFSET = 24,
    V8_STREAM_CODE = 8,
    V8_CODE_STREAM = 32,
};

static inline uint16_t v8_shared_literal(const struct v8_layout *layout)
{
    return layout->shared_flags + sizeof(int32_t);
}

static inline uint16_t v8_script_id(const struct v8_layout *layout)
{
    return layout->script_line_ends + sizeof(uint64_t);
}

/* As `inspect` in runtime.h. The facts' words are a layout. */
bool v8_inspect(const struct elf_file *file, Elf *elf, struct runtime_facts *facts);
