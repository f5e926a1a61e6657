/* Java methods, by the address of their description in the JVM. */
#pragma once

#include "vm.h"

struct java_method {
    uint64_t address;
    uint64_t serial; /* never the same for two methods */
    struct address_range bytecodes;
    /* A class can be unloaded, and another of the same shape be put in its place. */
    struct {
        uint64_t address, value;
    } checks[3];
    char *name, *file; /* one allocation, with `lines` */
    const uint8_t *lines;
    size_t lines_size;
};

/* All zeroes is an empty one. */
struct java_methods {
    struct table by_address;
    size_t size;
    uint64_t serial;
    struct buffer lines;
};

/* NULL if there is no method at the address. It holds until the next call. */
const struct java_method *java_method_at(struct java_methods *methods, const struct vm *vm,
                                         uint64_t address);

/* 0 if it is not known. */
uint32_t java_line_at(const struct java_method *method, const struct vm *vm, uint64_t bytecode);

void java_methods_free(struct java_methods *methods);
