/*
 * Finds the list of goroutines, and their layout, in a program that may be stripped. Its table of
 * functions stays, and the functions' code shows where the variables are.
 */
#pragma once

#include "symbol/runtime/runtime.h"

/* The most of a goroutine's description that is read. */
#define GO_TASK_READ 512

struct go_layout {
    uint64_t all_tasks; /* the address of their slice */
    /* Offsets, at most GO_TASK_READ less two words. */
    uint64_t stack, saved, status, id, entry;
};

enum go_discovery {
    GO_IS_STARTING,
    GO_IS_UNKNOWN,
    GO_IS_FOUND,
};

/* The runtime's module must be loaded. */
enum go_discovery go_discover(struct runtime *runtime, struct go_layout *layout);
