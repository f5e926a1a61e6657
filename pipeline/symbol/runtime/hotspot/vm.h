/* A running JVM, as the tables that it publishes for debuggers describe it. */
#pragma once

#include "symbol/runtime/runtime.h"

#define VM_MOST_HEAPS 4

/*
 * A name, the types that may have the field, and the field: an empty one stands for the type's
 * size. A static field has an address, not an offset. Only some versions have the optional ones.
 */
#define VM_FIELDS(NEEDED, OPTIONAL)                                                                \
    NEEDED(VERSION, "Abstract_VM_Version", "_vm_major_version")                                    \
    NEEDED(HEAPS, "CodeCache", "_heaps")                                                           \
    NEEDED(ARRAY_DATA, "GrowableArray<int>", "_data")                                              \
    NEEDED(HEAP_MEMORY, "CodeHeap", "_memory")                                                     \
    NEEDED(HEAP_SEGMENTS, "CodeHeap", "_segmap")                                                   \
    NEEDED(HEAP_SHIFT, "CodeHeap", "_log2_segment_size")                                           \
    NEEDED(SPACE_LOW, "VirtualSpace", "_low_boundary")                                             \
    NEEDED(SPACE_HIGH, "VirtualSpace", "_high_boundary")                                           \
    NEEDED(BLOCK_SIZE, "HeapBlock", "")                                                            \
    NEEDED(BLOCK_USED, "HeapBlock::Header", "_used")                                               \
    NEEDED(INTERPRETER, "AbstractInterpreter", "_code")                                            \
    NEEDED(QUEUE_BUFFER, "StubQueue", "_stub_buffer")                                              \
    NEEDED(QUEUE_LIMIT, "StubQueue", "_buffer_limit")                                              \
    NEEDED(CALL_STUB, "StubRoutines", "_call_stub_return_address")                                 \
    NEEDED(BLOB_NAME, "CodeBlob", "_name")                                                         \
    NEEDED(BLOB_SIZE, "CodeBlob", "_size")                                                         \
    NEEDED(BLOB_FRAME_SIZE, "CodeBlob", "_frame_size")                                             \
    NEEDED(BLOB_FRAME_COMPLETE, "CodeBlob", "_frame_complete_offset")                              \
    NEEDED(BLOB_DATA_OFFSET, "CodeBlob", "_data_offset")                                           \
    OPTIONAL(BLOB_CODE, "CodeBlob", "_code_begin")                                                 \
    OPTIONAL(BLOB_CODE_OFFSET, "CodeBlob", "_code_offset")                                         \
    OPTIONAL(BLOB_MUTABLE, "CodeBlob", "_mutable_data")                                            \
    OPTIONAL(BLOB_MUTABLE_SIZE, "CodeBlob", "_mutable_data_size")                                  \
    OPTIONAL(BLOB_RELOCATIONS, "CodeBlob", "_relocation_size")                                     \
    NEEDED(NMETHOD_SIZE, "nmethod", "")                                                            \
    NEEDED(NMETHOD_METHOD, "nmethod CompiledMethod", "_method")                                    \
    NEEDED(NMETHOD_ID, "nmethod", "_compile_id")                                                   \
    NEEDED(NMETHOD_PCS, "nmethod", "_scopes_pcs_offset")                                           \
    NEEDED(NMETHOD_SAVED_PC, "nmethod", "_orig_pc_offset")                                         \
    OPTIONAL(NMETHOD_SCOPES, "CompiledMethod", "_scopes_data_begin")                               \
    OPTIONAL(NMETHOD_METADATA, "nmethod", "_metadata_offset")                                      \
    OPTIONAL(NMETHOD_DEPENDENCIES, "nmethod", "_dependencies_offset")                              \
    OPTIONAL(NMETHOD_SCOPES_OFFSET, "nmethod", "_scopes_data_offset")                              \
    OPTIONAL(NMETHOD_IMMUTABLE, "nmethod", "_immutable_data")                                      \
    OPTIONAL(NMETHOD_IMMUTABLE_SIZE, "nmethod", "_immutable_data_size")                            \
    NEEDED(NMETHOD_STUBS, "nmethod", "_stub_offset")                                               \
    NEEDED(METHOD_CONSTANT, "Method", "_constMethod")                                              \
    NEEDED(CONSTANT_SIZE, "ConstMethod", "")                                                       \
    NEEDED(CONSTANT_POOL, "ConstMethod", "_constants")                                             \
    NEEDED(CONSTANT_WORDS, "ConstMethod", "_constMethod_size")                                     \
    NEEDED(CONSTANT_CODE_SIZE, "ConstMethod", "_code_size")                                        \
    NEEDED(CONSTANT_NAME, "ConstMethod", "_name_index")                                            \
    OPTIONAL(CONSTANT_FLAGS, "ConstMethod", "_flags")                                              \
    OPTIONAL(CONSTANT_FLAGS_21, "ConstMethod", "_flags._flags")                                    \
    NEEDED(POOL_SIZE, "ConstantPool", "")                                                          \
    NEEDED(POOL_CLASS, "ConstantPool", "_pool_holder")                                             \
    OPTIONAL(POOL_FILE, "ConstantPool", "_source_file_name_index")                                 \
    OPTIONAL(CLASS_FILE, "InstanceKlass", "_source_file_name_index")                               \
    NEEDED(CLASS_NAME, "Klass", "_name")                                                           \
    NEEDED(SYMBOL_LENGTH, "Symbol", "_length")                                                     \
    NEEDED(SYMBOL_TEXT, "Symbol", "_body")                                                         \
    OPTIONAL(THREADS, "ThreadsSMRSupport", "_java_thread_list")                                    \
    OPTIONAL(THREADS_COUNT, "ThreadsList", "_length")                                              \
    OPTIONAL(THREADS_ITEMS, "ThreadsList", "_threads")                                             \
    OPTIONAL(FIRST_THREAD, "Threads", "_thread_list")                                              \
    OPTIONAL(THREAD_NEXT, "JavaThread", "_next")                                                   \
    OPTIONAL(THREAD_OBJECT, "JavaThread", "_threadObj")                                            \
    OPTIONAL(THREAD_STACK, "JavaThread Thread", "_stack_base")                                     \
    OPTIONAL(THREAD_STACK_SIZE, "JavaThread Thread", "_stack_size")                                \
    OPTIONAL(OOP_BASE, "Universe CompressedOops", "_narrow_oop._base")                             \
    OPTIONAL(OOP_SHIFT, "Universe CompressedOops", "_narrow_oop._shift")                           \
    OPTIONAL(OOP_BASE_24, "CompressedOops", "_base")                                               \
    OPTIONAL(OOP_SHIFT_24, "CompressedOops", "_shift")

#define VM_AS_ENUM(id, types, field) AT_##id,

enum {
    VM_FIELDS(VM_AS_ENUM, VM_AS_ENUM) VM_FIELD_COUNT
};

/* The facts' words. All but the tables need a library that is not stripped. */
enum vm_symbol {
    VM_STRUCTS,
    VM_TYPES,
    VM_THREAD_NAME,
    VM_STRING_VALUE,
    VM_STRING_CODER,
    VM_STRING_VALUE_11,
    VM_STRING_CODER_11,
    VM_COMPRESSES_OOPS,
    VM_COMPRESSES_CLASSES,
    VM_COMPACTS_HEADERS,
    VM_USES_ZGC,
    VM_SYMBOL_COUNT,
};

struct vm {
    struct remote *remote;
    bool has_tables, is_ready;
    unsigned version;
    uint64_t at[VM_FIELD_COUNT];
    struct code_heap {
        struct address_range range;
        uint64_t segments, shift;
    } heaps[VM_MOST_HEAPS];
    struct address_range interpreter;
    uint64_t call_stub; /* where a call from C++ into Java returns to */
};

/* As `inspect` in runtime.h. */
bool vm_inspect(const struct elf_file *file, Elf *elf, struct runtime_facts *facts);

/* False while the JVM is still starting, and if it cannot be read. */
bool vm_prepare(struct vm *vm, struct runtime *runtime);

/* NULL if the address is not in the code cache. */
const struct code_heap *vm_heap_of(const struct vm *vm, uint64_t address);

/* One number of the JVM's compressed streams. It steps `*at` on, but never past `end`. */
uint32_t vm_next_number(const struct vm *vm, const uint8_t **at, const uint8_t *end);
