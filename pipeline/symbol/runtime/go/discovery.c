#include "discovery.h"

#include "base/units.h"
#include "symbol/elf/machine_code.h"

#define LONGEST_FUNCTION 2048
#define MOST_REFERENCES 64
#define MOST_FIELDS 128

/* Of a type's description, as reflection reads it. */
enum {
    TYPE_KIND = 23,
    KIND_MASK = 31,
    KIND_STRUCT = 25,
    STRUCT_FIELDS = 56,
};

struct references {
    size_t count;
    uint64_t addresses[MOST_REFERENCES];
};

static void add_reference(struct references *references, uint64_t address)
{
    if (references->count < MOST_REFERENCES)
        references->addresses[references->count++] = address;
}

/* Loads, stores and addresses relative to the pc. A false one is harmless: each is checked. */
static void find_x86_references(struct code code, struct references *references)
{
    for (size_t at = 0; at + 7 <= code.size; at++) {
        const uint8_t *bytes = code.bytes + at;
        int32_t distance;
        memcpy(&distance, bytes + 3, sizeof(distance));
        if ((bytes[0] & 0xf8) == 0x48 && (bytes[1] & 0xf9) == 0x89 && (bytes[2] & 0xc7) == 5)
            add_reference(references, code.address + at + 7 + (uint64_t)(int64_t)distance);
    }
}

/* adrp, and then an addition, or a load or a store of a word. */
static void find_arm64_references(struct code code, struct references *references)
{
    for (size_t at = 0; at + 8 <= code.size; at += 4) {
        uint32_t pair[2];
        memcpy(pair, code.bytes + at, sizeof(pair));
        if ((pair[0] & 0x9f000000) != 0x90000000)
            continue;
        int64_t pages = (int64_t)((pair[0] >> 5 & 0x7ffff) << 2 | (pair[0] >> 29 & 3));
        pages -= pages >> 20 << 21;
        uint64_t page = ((code.address + at) & ~UINT64_C(0xfff)) + (uint64_t)(pages * 4096);
        uint64_t offset = pair[1] >> 10 & 0xfff;
        if (pair[1] >> 22 == 0x244)
            add_reference(references, page + offset);
        else if (pair[1] >> 23 == 0x1f2)
            add_reference(references, page + offset * sizeof(uint64_t));
    }
}

/* Empty if the program has no such function. */
static struct address_range find_function(const struct runtime *runtime, const char *name)
{
    const struct symbol_table *table = &runtime->module->symbols;
    ARRAY_FOR_EACH (symbol, &table->symbols) {
        if (!strcmp(symbol_name(table, symbol), name))
            return (struct address_range){symbol->range.start + runtime->bias,
                                          symbol->range.end + runtime->bias};
    }
    return (struct address_range){0};
}

static struct references references_of(struct runtime *runtime, const char *function)
{
    struct address_range range = find_function(runtime, function);
    uint8_t bytes[LONGEST_FUNCTION];
    struct code code = {range.start, bytes, lesser(range.end - range.start, sizeof(bytes))};
    struct references references = {0};
    if (remote_read(&runtime->remote, code.address, bytes, code.size))
        (ARCH_NATIVE == ARCH_ARM64 ? find_arm64_references : find_x86_references)(code,
                                                                                  &references);
    return references;
}

/* Whether `type` describes a goroutine. The runtime's own types have their fields' names too. */
static bool read_fields(struct remote *remote, uint64_t type, struct go_layout *layout)
{
    const struct {
        const char *name;
        uint64_t *offset;
    } wanted[] = {{"stack", &layout->stack},
                  {"sched", &layout->saved},
                  {"atomicstatus", &layout->status},
                  {"goid", &layout->id},
                  {"startpc", &layout->entry}};
    if ((remote_number(remote, type + TYPE_KIND, 1) & KIND_MASK) != KIND_STRUCT)
        return false;
    uint64_t fields = remote_word(remote, type + STRUCT_FIELDS);
    uint64_t count = remote_word(remote, type + STRUCT_FIELDS + sizeof(uint64_t));
    unsigned found = 0;
    for (uint64_t i = 0; i < lesser(count, MOST_FIELDS); i++) {
        struct {
            uint64_t name, type, offset;
        } field;
        /* A name begins with its flags and its length. */
        char name[2 + sizeof("atomicstatus")];
        if (!remote_read(remote, fields + i * sizeof(field), &field, sizeof(field)) ||
            !remote_read(remote, field.name, name, sizeof(name)))
            return false;
        for (size_t k = 0; k < COUNT_OF(wanted); k++)
            if ((size_t)name[1] == strlen(wanted[k].name) &&
                !memcmp(name + 2, wanted[k].name, strlen(wanted[k].name)) &&
                field.offset <= GO_TASK_READ - 2 * sizeof(uint64_t)) {
                *wanted[k].offset = field.offset;
                found |= 1U << k;
            }
    }
    return found == (1U << COUNT_OF(wanted)) - 1;
}

/* The first goroutine has the id 1, and lasts as long as the program. */
static bool lists_tasks(struct remote *remote, const struct go_layout *layout, uint64_t slice)
{
    uint64_t first = remote_word(remote, remote_word(remote, slice));
    uint64_t length = remote_word(remote, slice + 8), capacity = remote_word(remote, slice + 16);
    return length && length <= capacity && capacity <= 4 * length + 8 &&
           remote_word(remote, first + layout->id) == 1;
}

enum go_discovery go_discover(struct runtime *runtime, struct go_layout *layout)
{
    struct references types = references_of(runtime, "runtime.malg");
    struct references variables = references_of(runtime, "runtime.allgadd");
    bool has_fields = false;
    for (size_t i = 0; i < types.count && !has_fields; i++)
        has_fields = read_fields(&runtime->remote, types.addresses[i], layout);
    if (!has_fields || !variables.count)
        return runtime->remote.pid && runtime->remote.call ? GO_IS_UNKNOWN : GO_IS_STARTING;
    /* Appending reads the slice's pointer before it writes the copy that is kept for signals. */
    for (size_t i = 0; i < variables.count; i++)
        if (lists_tasks(&runtime->remote, layout, layout->all_tasks = variables.addresses[i]))
            return GO_IS_FOUND;
    return GO_IS_STARTING;
}
