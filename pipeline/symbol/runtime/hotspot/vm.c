#include "vm.h"

#include <stdio.h>

#include "base/units.h"

#define MOST_ENTRIES 4096
#define WORD_SIZE 40

#define AS_NEEDED(id, types, field) {" " types " ", field, true},
#define AS_OPTIONAL(id, types, field) {" " types " ", field, false},

static const struct {
    const char *types, *name;
    bool is_needed;
} fields[] = {VM_FIELDS(AS_NEEDED, AS_OPTIONAL)};

bool vm_inspect(const struct elf_file *file, Elf *elf, struct runtime_facts *facts)
{
    (void)file;
    struct wanted_symbol symbols[VM_SYMBOL_COUNT] = {
        [VM_STRUCTS] = {"gHotSpotVMStructs"},
        [VM_TYPES] = {"gHotSpotVMTypes"},
        [VM_THREAD_NAME] = {"_ZN16java_lang_Thread12_name_offsetE"},
        [VM_STRING_VALUE] = {"_ZN16java_lang_String13_value_offsetE"},
        [VM_STRING_CODER] = {"_ZN16java_lang_String13_coder_offsetE"},
        [VM_STRING_VALUE_11] = {"_ZN16java_lang_String12value_offsetE"},
        [VM_STRING_CODER_11] = {"_ZN16java_lang_String12coder_offsetE"},
        [VM_COMPRESSES_OOPS] = {"UseCompressedOops"},
        [VM_COMPRESSES_CLASSES] = {"UseCompressedClassPointers"},
        [VM_COMPACTS_HEADERS] = {"UseCompactObjectHeaders"},
        [VM_USES_ZGC] = {"UseZGC"}};
    runtime_find_symbols(elf, SHT_DYNSYM, symbols, VM_THREAD_NAME);
    if (!symbols[VM_STRUCTS].address || !symbols[VM_TYPES].address)
        return false;
    runtime_find_symbols(elf, SHT_SYMTAB, symbols + VM_THREAD_NAME,
                         VM_SYMBOL_COUNT - VM_THREAD_NAME);
    for (size_t i = 0; i < VM_SYMBOL_COUNT; i++)
        facts->words[i] = symbols[i].address;
    return true;
}

static void set_field(struct vm *vm, bool *found, uint64_t type, uint64_t name, uint64_t value)
{
    char field[WORD_SIZE] = "", bare[WORD_SIZE] = "", spaced[WORD_SIZE + 2];
    if (name)
        remote_text(vm->remote, name, field, sizeof(field));
    for (size_t i = 0; i < VM_FIELD_COUNT; i++) {
        if (strcmp(fields[i].name, field) != 0)
            continue;
        if (!*bare)
            remote_text(vm->remote, type, bare, sizeof(bare));
        snprintf(spaced, sizeof(spaced), " %s ", bare);
        if (strstr(fields[i].types, spaced)) {
            vm->at[i] = value;
            found[i] = true;
        }
    }
}

/* False unless both tables were read to their ends. */
static bool read_tables(struct vm *vm, uint64_t structs, uint64_t types, bool *found)
{
    struct {
        uint64_t type, name, declaration;
        uint32_t is_static;
        uint64_t offset, address;
    } field = {1};
    for (size_t i = 0; i < MOST_ENTRIES && field.type; i++) {
        if (!remote_read(vm->remote, structs + i * sizeof(field), &field, sizeof(field)))
            return false;
        if (field.type && field.name)
            set_field(vm, found, field.type, field.name,
                      field.is_static ? field.address : field.offset);
    }
    struct {
        uint64_t name, parent;
        uint32_t kinds[3];
        uint64_t size;
    } type = {1};
    for (size_t i = 0; i < MOST_ENTRIES && type.name; i++) {
        if (!remote_read(vm->remote, types + i * sizeof(type), &type, sizeof(type)))
            return false;
        if (type.name)
            set_field(vm, found, type.name, 0, type.size);
    }
    return true;
}

/* 23 and 24 moved a method's tables a step at a time, and have not been tried. */
static bool is_known(const struct vm *vm, const bool *found)
{
    for (size_t i = 0; i < VM_FIELD_COUNT; i++)
        if (fields[i].is_needed && !found[i])
            return false;
    return (vm->version >= 11 && vm->version <= 21) || vm->version == 25;
}

static void read_heaps(struct vm *vm)
{
    struct remote *remote = vm->remote;
    const uint64_t *at = vm->at;
    uint64_t array = remote_word(remote, at[AT_HEAPS]);
    uint64_t count = lesser(remote_number(remote, array, sizeof(int32_t)), VM_MOST_HEAPS);
    uint64_t items = remote_word(remote, array + at[AT_ARRAY_DATA]);
    for (size_t i = 0; i < count; i++) {
        uint64_t heap = remote_word(remote, items + i * sizeof(heap));
        vm->heaps[i] =
            (struct code_heap){{remote_word(remote, heap + at[AT_HEAP_MEMORY] + at[AT_SPACE_LOW]),
                                remote_word(remote, heap + at[AT_HEAP_MEMORY] + at[AT_SPACE_HIGH])},
                               remote_word(remote, heap + at[AT_HEAP_SEGMENTS] + at[AT_SPACE_LOW]),
                               remote_number(remote, heap + at[AT_HEAP_SHIFT], 1) % 32};
    }
}

bool vm_prepare(struct vm *vm, struct runtime *runtime)
{
    if (vm->is_ready || runtime->is_unreadable)
        return vm->is_ready;
    struct remote *remote = vm->remote = &runtime->remote;
    const uint64_t *symbols = runtime->facts.words, *at = vm->at;
    if (!vm->has_tables) {
        bool found[VM_FIELD_COUNT] = {0};
        if (!read_tables(vm, remote_word(remote, symbols[VM_STRUCTS] + runtime->bias),
                         remote_word(remote, symbols[VM_TYPES] + runtime->bias), found))
            return false;
        vm->version = (unsigned)remote_number(remote, at[AT_VERSION], sizeof(int32_t));
        if (found[AT_VERSION] && !vm->version)
            return false;
        if (vm->version)
            snprintf(runtime->facts.version, sizeof(runtime->facts.version), "%u", vm->version);
        vm->has_tables = is_known(vm, found);
        runtime->is_unreadable = !vm->has_tables;
    }
    if (!vm->has_tables)
        return false;
    read_heaps(vm);
    uint64_t queue = remote_word(remote, at[AT_INTERPRETER]);
    uint64_t start = remote_word(remote, queue + at[AT_QUEUE_BUFFER]);
    vm->interpreter = (struct address_range){
        start, start + remote_number(remote, queue + at[AT_QUEUE_LIMIT], sizeof(int32_t))};
    vm->call_stub = remote_word(remote, at[AT_CALL_STUB]);
    return vm->is_ready = start && vm->call_stub;
}

const struct code_heap *vm_heap_of(const struct vm *vm, uint64_t address)
{
    for (const struct code_heap *heap = vm->heaps; heap < vm->heaps + VM_MOST_HEAPS; heap++)
        if (address >= heap->range.start && address < heap->range.end)
            return heap;
    return NULL;
}

/* Up to five bytes, each worth 64 times the one before. From Java 20 no byte is 0. */
uint32_t vm_next_number(const struct vm *vm, const uint8_t **at, const uint8_t *end)
{
    uint32_t number = 0, least = vm->version >= 20;
    for (unsigned i = 0; i < 5 && *at < end; i++) {
        uint32_t byte = *(*at)++;
        number += (byte - least) << 6 * i;
        if (byte < 192)
            break;
    }
    return number;
}
