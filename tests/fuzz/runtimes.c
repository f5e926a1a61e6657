/*
 * Each runtime's reader, on arbitrary memory. The first byte chooses the runtime. The next give its
 * offsets, and then each pair is a word: random ones would seldom point anywhere. The first words
 * are also the stack.
 */
#include <assert.h>

#include "base/cursor.h"
#include "base/units.h"
#include "fuzz.h"
#include "symbol/runtime/go/go.h"
#include "symbol/runtime/hotspot/frames.h"
#include "symbol/runtime/hotspot/threads.h"
#include "symbol/runtime/python/layout.h"
#include "symbol/runtime/python/python.h"
#include "symbol/runtime/runtimes.h"
#include "symbol/runtime/v8/layout.h"
#include "symbol/runtime/v8/v8.h"

#define BASE UINT64_C(0x100000)
#define WORDS 1024
#define STACK_WORDS 128
#define NATIVE_FRAMES 8

static struct {
    struct bpf_stack_piece head;
    uint64_t words[WORDS];
} memory = {{.address = PIECE_OF_RUNTIME | BASE, .size = sizeof(memory.words)}};

static struct frame_list native, named;

static uint64_t next_word(struct cursor *input)
{
    uint64_t kind = cursor_u8(input), number = cursor_u8(input);
    uint64_t address = BASE + (number << 2 | kind >> 6) * sizeof(uint64_t);
    const uint64_t words[] = {number,
                              address,
                              address + 1,
                              number << 32,
                              number * UINT64_C(0x0101010101010101),
                              number << 32 | kind >> 3,
                              -number,
                              UINT64_C(0x00646f6874656d6e) /* "nmethod" */};
    return words[kind % COUNT_OF(words)];
}

static uint16_t next_offset(struct cursor *input)
{
    return cursor_u8(input) % 24 * sizeof(uint64_t);
}

static void fill_memory(struct cursor *input)
{
    for (size_t i = 0; i < WORDS; i++)
        memory.words[i] = input->left ? next_word(input) : 0;
}

static struct raw_stack stack_of_memory(void)
{
    struct raw_stack raw = {.registers = {ARCH_NATIVE, UINT32_MAX, memory.words[0]},
                            .copy = (const uint8_t *)memory.words,
                            .copy_size = STACK_WORDS * sizeof(uint64_t),
                            .runtime = {(const uint8_t *)&memory, sizeof(memory)}};
    memcpy(raw.registers.value, memory.words + 1, sizeof(raw.registers.value));
    raw.registers.value[dwarf_stack_pointer(ARCH_NATIVE)] = BASE;
    return raw;
}

static void make_native_frames(const struct runtime *runtime)
{
    static const char *const names[] = {"_PyEval_EvalFrameDefault", "pthread_cond_timedwait",
                                        "Builtins_InterpreterEntryTrampoline", "[program]"};
    static struct site sites[NATIVE_FRAMES];
    native = (struct frame_list){NATIVE_FRAMES, .is_cut = memory.words[2] & 1};
    for (size_t i = 0; i < NATIVE_FRAMES; i++) {
        uint64_t word = memory.words[STACK_WORDS + i];
        struct frame frame = {
            .name = catalog_add_string(runtime->catalog, names[word / 8 % COUNT_OF(names)]),
            .module = catalog_add_string(runtime->catalog, runtime->module->path)};
        sites[i] = (struct site){word & 1 ? SITE_GENERATED : SITE_IN_MODULE,
                                 .module = runtime->module, word};
        native.frames[i] = catalog_add_frame(runtime->catalog, &frame);
        native.sites[i] = &sites[i];
        native.stack_pointers[i] = BASE + i * sizeof(memory.words) / 64;
    }
}

/* The walker's frames go before the memory, as one list of pieces. */
static void name_stack(struct runtime *runtime)
{
    struct raw_stack raw = stack_of_memory();
    CLEANUP(buffer_free) struct buffer pieces = {0};
    runtimes_walk_sleeper(runtime, &raw, &pieces);
    buffer_append(&pieces, &(struct bpf_stack_piece){0, PIECE_OF_FRAMES, 64}, sizeof(memory.head));
    buffer_append(&pieces, memory.words + WORDS / 2, 64);
    buffer_append(&pieces, &memory, sizeof(memory));
    raw.runtime = (struct runtime_pieces){(const uint8_t *)pieces.bytes, pieces.size};
    struct runtimes *runtimes = runtimes_new(runtime->catalog, NULL);
    make_native_frames(runtime);
    runtimes_learn(runtimes, runtime, &raw);
    runtimes_name_frames(runtimes, runtime, &raw, &native, &named);
    for (size_t i = 0; i < named.count; i++)
        assert(named.frames[i] < runtime->catalog->frames.count);
    const char *name = runtimes_name_thread(runtimes, runtime, &raw);
    assert(!name || strlen(name) < RUNTIME_NAME_SIZE);
    runtimes_free(runtimes);
}

static void fill_offsets(struct cursor *input, uint16_t *first, const void *end)
{
    while ((const void *)first < end)
        *first++ = next_offset(input);
}

static void read_python(struct runtime *runtime, struct cursor *input)
{
    struct python_layout layout = {BASE + 8, BASE + 16, .minor = 9 + cursor_u8(input) % 6};
    fill_offsets(input, &layout.interpreter_next, &layout.compact_data + 1);
    memcpy(runtime->facts.words, &layout, sizeof(layout));
    fill_memory(input);
    python_ops.open(runtime);
    name_stack(runtime);
}

static void read_v8(struct runtime *runtime, struct cursor *input)
{
    struct v8_layout layout = {.has_early_positions = cursor_u8(input) & 1};
    fill_offsets(input, &layout.function_shared, &layout.code_size + 1);
    memcpy(runtime->facts.words, &layout, sizeof(layout));
    fill_memory(input);
    v8_ops.open(runtime);
    name_stack(runtime);
}

static void read_hotspot(struct runtime *runtime, struct cursor *input)
{
    uint8_t flags = cursor_u8(input);
    struct java_stacks stacks = {runtime,
                                 {&runtime->remote, true, true, flags & 1 ? 11 : 25,
                                  .heaps = {{{BASE, BASE + sizeof(memory.words)}, BASE + 4096, 9}},
                                  .interpreter = {BASE + 1024, BASE + 2048}, BASE + 1024}};
    for (size_t i = 0; i < VM_FIELD_COUNT; i++)
        stacks.vm.at[i] = next_offset(input);
    stacks.vm.at[AT_NMETHOD_SIZE] = 256;
    stacks.vm.at[AT_THREADS] = stacks.vm.at[AT_FIRST_THREAD] = flags & 4 ? BASE + 24 : 0;
    for (size_t i = 0; i < VM_SYMBOL_COUNT; i++)
        runtime->facts.words[i] = BASE + 4 * (uint64_t)next_offset(input);
    fill_memory(input);
    struct raw_stack raw = stack_of_memory();
    runtime->remote.copies = raw.runtime;
    runtime->remote.time = 1;
    java_unwind(&stacks,
                &(struct generated_step){&(struct stack_copy){BASE, raw.copy, raw.copy_size},
                                         raw.registers, flags & 2, BASE});
    struct java_threads threads = {0};
    char name[RUNTIME_NAME_SIZE];
    java_thread_name(&threads, &stacks.vm, runtime, BASE, name);
    vm_prepare(&(struct vm){0}, runtime);
    ARRAY_FREE(&threads.list);
    ARRAY_FREE(&stacks.frames);
    blobs_free(&stacks.blobs);
    java_methods_free(&stacks.methods);
}

/* Its functions' code refers to the start of memory, and its type has the fields that are needed.
 */
static void read_go(struct runtime *runtime, struct cursor *input)
{
    static const char names[][16] = {"\0\5stack", "\0\5sched", "\0\14atomicstatus", "\0\4goid",
                                     "\0\7startpc"};
    const size_t code = WORDS - 2, fields = code - 3 * COUNT_OF(names),
                 texts = fields - sizeof(names) / 8, type = texts - 9;
    uint64_t offsets[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        offsets[i] = next_offset(input);
    fill_memory(input);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        memcpy(&memory.words[fields + 3 * i],
               (uint64_t[]){BASE + 8 * texts + 16 * i, 0, offsets[i]}, 24);
    memcpy(&memory.words[texts], names, sizeof(names));
    memcpy(&memory.words[type],
           (uint64_t[9]){[2] = UINT64_C(25) << 56, [7] = BASE + 8 * fields, COUNT_OF(names)}, 72);
    memory.words[code] = 0x058d48 | (uint64_t)(uint32_t)(8 * (type - code) - 7) << 24;
    memory.words[code + 1] = 0x058d48 | (uint64_t)(uint32_t)(-8 * (code + 1) - 7) << 24;
    struct module *module = runtime->module;
    for (size_t i = 0; i < 2; i++)
        symbol_table_add(&module->symbols,
                         (struct symbol){{BASE + 8 * (code + i), BASE + 8 * (code + i + 1)}},
                         i ? "runtime.allgadd" : "runtime.malg");
    symbol_table_finish(&module->symbols);
    module->is_loaded = true;
    go_ops.open(runtime);
    struct runtime_tasks tasks = {0};
    runtime->remote.copies = stack_of_memory().runtime;
    go_ops.sample_tasks(runtime, 16, &tasks);
    assert(tasks.list.count <= 16);
    ARRAY_FOR_EACH (task, &tasks.list)
        assert(task->copy_at + task->copy_size <= tasks.copies.size);
    ARRAY_FREE(&tasks.list);
    buffer_free(&tasks.copies);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct runtime_ops no_ops = {.size = sizeof(struct runtime)};
    static const struct {
        const struct runtime_ops *ops;
        void (*read)(struct runtime *runtime, struct cursor *input);
    } readers[] = {{&python_ops, read_python},
                   {&v8_ops, read_v8},
                   {&no_ops, read_hotspot},
                   {&go_ops, read_go}};
    struct cursor input = cursor_over(data, size);
    size_t chosen = cursor_u8(&input) % COUNT_OF(readers);
    const struct runtime_ops *ops = readers[chosen].ops;
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    catalog_add_frame(catalog, &(struct frame){0});
    struct module *module = module_new(0, &(struct mapping){.path = "/program"});
    AUTO_FREE struct runtime *runtime = allocate(1, ops->size);
    *runtime = (struct runtime){{ops}, 0, module, catalog, remote_of(0)};
    readers[chosen].read(runtime, &input);
    if (ops->close)
        ops->close(runtime);
    remote_free(&runtime->remote);
    table_free(&runtime->frames);
    module_free(module);
    return 0;
}
