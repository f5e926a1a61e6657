#include "methods.h"

#include <stdio.h>

#include "base/units.h"

#define MOST_KEPT_BYTES (24 * MIB)
#define LONGEST_LINE_TABLE (32 * KIB)
#define HAS_LINE_TABLE 1
#define LONG_LINE_ENTRY 0xff
#define SYMBOL_SIZE (RUNTIME_NAME_SIZE / 2)

static void forget_all(struct java_methods *methods)
{
    for (uint32_t i = 0; i < methods->by_address.count; i++)
        free(((struct java_method *)table_at(&methods->by_address, i))->name);
    table_free(&methods->by_address);
    methods->size = 0;
}

void java_methods_free(struct java_methods *methods)
{
    forget_all(methods);
    buffer_free(&methods->lines);
}

/* Into SYMBOL_SIZE bytes. Anything that is no symbol soon has a control character. */
static bool read_symbol(const struct vm *vm, uint64_t symbol, char *text)
{
    size_t length =
        lesser(remote_number(vm->remote, symbol + vm->at[AT_SYMBOL_LENGTH], 2), SYMBOL_SIZE - 1);
    if (!remote_read(vm->remote, symbol + vm->at[AT_SYMBOL_TEXT], text, length))
        length = 0;
    text[length] = '\0';
    for (size_t i = 0; i < length; i++)
        if ((uint8_t)text[i] < ' ')
            return false;
    return length;
}

/* `index_at` is the address of an index into the pool. */
static bool read_pool_symbol(const struct vm *vm, uint64_t pool, uint64_t index_at, char *text)
{
    uint64_t index = remote_number(vm->remote, index_at, 2);
    uint64_t slot = pool + vm->at[AT_POOL_SIZE] + index * sizeof(uint64_t);
    return index && read_symbol(vm, remote_word(vm->remote, slot), text);
}

/* A symbol's first word has its random hash, and a count of references that changes. */
static uint64_t check_at(const struct vm *vm, const struct java_method *method, size_t index)
{
    uint64_t changing = index < 2 ? 0 : vm->at[AT_SYMBOL_LENGTH] ? 0xffff : 0xffff0000;
    return remote_watch(vm->remote, method->checks[index].address) & ~changing;
}

static bool still_holds(const struct vm *vm, const struct java_method *method)
{
    for (size_t i = 0; i < COUNT_OF(method->checks); i++)
        if (check_at(vm, method, i) != method->checks[i].value)
            return remote_has_ended(vm->remote);
    return true;
}

static void read_lines(const struct vm *vm, uint64_t constant, uint64_t start, struct buffer *lines)
{
    const uint64_t *at = vm->at;
    uint64_t flags_at = constant + (at[AT_CONSTANT_FLAGS] ?: at[AT_CONSTANT_FLAGS_21]);
    uint64_t words = remote_number(vm->remote, constant + at[AT_CONSTANT_WORDS], sizeof(int32_t));
    size_t size = lesser(excess(constant + words * sizeof(uint64_t), start), LONGEST_LINE_TABLE);
    lines->size = 0;
    char *bytes = buffer_reserve(lines, size + 1);
    if (remote_number(vm->remote, flags_at, 1) & HAS_LINE_TABLE &&
        remote_read(vm->remote, start, bytes, size))
        lines->size = size;
}

/* As Java prints it, but without the address that makes a hidden class's name differ in each run.
 */
static void spell_class(char *name)
{
    char *address = strstr(name, "+0x") ?: strstr(name, "/0x");
    if (address)
        *address = '\0';
    while ((name = strchr(name, '/')))
        *name = '.';
}

static const struct java_method *read_method(struct java_methods *methods, const struct vm *vm,
                                             uint64_t address)
{
    struct remote *remote = vm->remote;
    const uint64_t *at = vm->at;
    uint64_t constant = remote_word(remote, address + at[AT_METHOD_CONSTANT]);
    uint64_t pool = remote_word(remote, constant + at[AT_CONSTANT_POOL]);
    uint64_t class = remote_word(remote, pool + at[AT_POOL_CLASS]);
    uint64_t symbol = remote_word(remote, class + at[AT_CLASS_NAME]);
    char class_name[SYMBOL_SIZE], own_name[SYMBOL_SIZE], file[SYMBOL_SIZE];
    if (!read_symbol(vm, symbol, class_name) ||
        !read_pool_symbol(vm, pool, constant + at[AT_CONSTANT_NAME], own_name))
        return NULL;
    if (!read_pool_symbol(
            vm, pool, at[AT_POOL_FILE] ? pool + at[AT_POOL_FILE] : class + at[AT_CLASS_FILE], file))
        *file = '\0';
    struct java_method method = {
        address, .bytecodes.start = constant + at[AT_CONSTANT_SIZE],
        .checks = {{address + at[AT_METHOD_CONSTANT]}, {class + at[AT_CLASS_NAME]}, {symbol}}};
    method.bytecodes.end =
        method.bytecodes.start + remote_number(remote, constant + at[AT_CONSTANT_CODE_SIZE], 2);
    read_lines(vm, constant, method.bytecodes.end, &methods->lines);
    for (size_t i = 0; i < COUNT_OF(method.checks); i++)
        method.checks[i].value = check_at(vm, &method, i);

    spell_class(class_name);
    size_t size = strlen(class_name) + strlen(own_name) + strlen(file) + 3 + methods->lines.size;
    method.name = allocate(size, 1);
    method.file = method.name + snprintf(method.name, size, "%s.%s", class_name, own_name) + 1;
    method.lines = memcpy(stpcpy(method.file, file) + 1, methods->lines.bytes, methods->lines.size);
    method.lines_size = methods->lines.size;
    method.serial = ++methods->serial;
    methods->size += size + sizeof(method);
    struct java_method *entry = table_insert(&methods->by_address, &address, NULL);
    free(entry->name);
    *entry = method;
    return entry;
}

const struct java_method *java_method_at(struct java_methods *methods, const struct vm *vm,
                                         uint64_t address)
{
    if (methods->size > MOST_KEPT_BYTES)
        forget_all(methods);
    if (!methods->by_address.key_size)
        methods->by_address = TABLE_OF(struct java_method, address);
    if (!address || address % sizeof(uint64_t))
        return NULL;
    const struct java_method *known = table_find(&methods->by_address, &address);
    return known && still_holds(vm, known) ? known : read_method(methods, vm, address);
}

static int64_t next_signed(const struct vm *vm, const uint8_t **at, const uint8_t *end)
{
    uint32_t number = vm_next_number(vm, at, end);
    return number & 1 ? -(int64_t)(number >> 1) - 1 : number >> 1;
}

/* The entries are differences from the one before, and need not be in order. */
uint32_t java_line_at(const struct java_method *method, const struct vm *vm, uint64_t bytecode)
{
    int64_t start = 0, line = 0, best_start = -1, best_line = 0;
    const uint8_t *end = method->lines + method->lines_size;
    for (const uint8_t *at = method->lines; at < end && *at;) {
        uint8_t entry = *at++;
        start += entry == LONG_LINE_ENTRY ? next_signed(vm, &at, end) : entry >> 3;
        line += entry == LONG_LINE_ENTRY ? next_signed(vm, &at, end) : entry & 7;
        if (start >= best_start && start <= (int64_t)bytecode)
            best_start = start, best_line = line;
    }
    return best_line > 0 && best_line <= UINT16_MAX ? (uint32_t)best_line : 0;
}
