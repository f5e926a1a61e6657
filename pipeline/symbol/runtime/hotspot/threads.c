#include "threads.h"

#include "base/units.h"
#include "symbol/runtime/characters.h"

#define MOST_THREADS 65536
#define LISTING_INTERVAL (100 * MILLISECOND)

static struct address_range stack_of(const struct vm *vm, uint64_t thread)
{
    uint64_t top = remote_word(vm->remote, thread + vm->at[AT_THREAD_STACK]);
    return (struct address_range){
        top - remote_word(vm->remote, thread + vm->at[AT_THREAD_STACK_SIZE]), top};
}

static void list_threads(struct java_threads *threads, const struct vm *vm)
{
    struct remote *remote = vm->remote;
    const uint64_t *at = vm->at;
    uint64_t list = remote_word(remote, at[AT_THREADS]), count = MOST_THREADS, items = 0;
    if (list) {
        count = lesser(remote_number(remote, list + at[AT_THREADS_COUNT], sizeof(int32_t)), count);
        items = remote_word(remote, list + at[AT_THREADS_ITEMS]);
    }
    threads->list.count = 0;
    for (uint64_t i = 0, thread = 0; i < count; i++) {
        thread = remote_word(remote, list ? items + i * sizeof(thread)
                                     : i  ? thread + at[AT_THREAD_NEXT]
                                          : at[AT_FIRST_THREAD]);
        if (!thread)
            break;
        struct address_range stack = stack_of(vm, thread);
        ARRAY_PUSH(&threads->list, {thread, stack});
    }
    threads->listed_at = clock_read(CLOCK_MONOTONIC);
}

static bool holds(struct address_range stack, uint64_t address)
{
    return address >= stack.start && address < stack.end;
}

static uint64_t find_listed(const struct java_threads *threads, const struct vm *vm, uint64_t at)
{
    ARRAY_FOR_EACH (thread, &threads->list)
        if (holds(thread->stack, at) && holds(stack_of(vm, thread->address), at))
            return thread->address;
    return 0;
}

struct heap {
    const struct vm *vm;
    const struct runtime *runtime;
};

/* 0 if the library lacks it. */
static uint64_t variable(struct heap heap, enum vm_symbol symbol, size_t size)
{
    uint64_t address = heap.runtime->facts.words[symbol];
    return address ? remote_number(heap.vm->remote, address + heap.runtime->bias, size) : 0;
}

static uint64_t reference_at(struct heap heap, uint64_t address)
{
    struct remote *remote = heap.vm->remote;
    const uint64_t *at = heap.vm->at;
    if (!variable(heap, VM_COMPRESSES_OOPS, 1))
        return remote_word(remote, address);
    uint64_t narrow = remote_number(remote, address, sizeof(uint32_t));
    uint64_t shift = remote_number(remote, at[AT_OOP_SHIFT] ?: at[AT_OOP_SHIFT_24], 1) % 32;
    return narrow ? remote_word(remote, at[AT_OOP_BASE] ?: at[AT_OOP_BASE_24]) + (narrow << shift)
                  : 0;
}

static bool read_name(struct heap heap, uint64_t thread, char *name)
{
    struct remote *remote = heap.vm->remote;
    uint64_t object = remote_word(remote, thread + heap.vm->at[AT_THREAD_OBJECT]);
    if (heap.vm->version >= 16)
        object = remote_word(remote, object);
    uint64_t value = variable(heap, VM_STRING_VALUE, 4) ?: variable(heap, VM_STRING_VALUE_11, 4);
    uint64_t coder = variable(heap, VM_STRING_CODER, 4) ?: variable(heap, VM_STRING_CODER_11, 4);
    uint64_t string = object ? reference_at(heap, object + variable(heap, VM_THREAD_NAME, 4)) : 0;
    uint64_t array = string && value && coder ? reference_at(heap, string + value) : 0;
    uint64_t length_at = variable(heap, VM_COMPACTS_HEADERS, 1)     ? 8
                         : variable(heap, VM_COMPRESSES_CLASSES, 1) ? 12
                                                                    : 16;
    uint64_t data_at = length_at == 16 && heap.vm->version < 23 ? 24 : length_at + 4;
    uint64_t size = remote_number(remote, array + length_at, sizeof(int32_t));
    uint64_t width = remote_number(remote, string + coder, 1) + 1;
    return array && size < RUNTIME_NAME_SIZE && width <= 2 &&
           characters_read(remote, array + data_at, size / width, (unsigned)width, name);
}

bool java_thread_name(struct java_threads *threads, const struct vm *vm,
                      const struct runtime *runtime, uint64_t stack_pointer, char *name)
{
    struct heap heap = {vm, runtime};
    /* ZGC's references are no plain addresses. */
    if (!runtime->facts.words[VM_THREAD_NAME] || variable(heap, VM_USES_ZGC, 1))
        return false;
    uint64_t thread = find_listed(threads, vm, stack_pointer);
    if (!thread && vm->remote->time > threads->listed_at &&
        clock_read(CLOCK_MONOTONIC) > threads->listed_at + LISTING_INTERVAL) {
        list_threads(threads, vm);
        thread = find_listed(threads, vm, stack_pointer);
    }
    /* A collection may move the string while it is read. */
    char again[RUNTIME_NAME_SIZE];
    return thread && read_name(heap, thread, name) && read_name(heap, thread, again) &&
           !strcmp(name, again);
}
