/* The names of Java threads, of which the kernel has only 15 bytes. */
#pragma once

#include "vm.h"

/* All zeroes is an empty one. */
struct java_threads {
    ARRAY(struct java_thread {
        uint64_t address;
        struct address_range stack;
    })
    list;
    uint64_t listed_at;
};

/* Of the thread that has this stack pointer, into RUNTIME_NAME_SIZE bytes. */
bool java_thread_name(struct java_threads *threads, const struct vm *vm,
                      const struct runtime *runtime, uint64_t stack_pointer, char *name);
