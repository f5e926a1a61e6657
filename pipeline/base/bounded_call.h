/*
 * Runs a function on a worker thread, and stops waiting if it blocks. A process's locks, its memory
 * and its file systems can each hold a system call up for ever, and no signal that we could survive
 * ends such a wait. Time on a CPU or in its queue does not count, so a busy machine fails no call.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "memory.h"

/* What a call may block on. While one call is stuck on it, further ones fail at once. */
struct resource {
    enum {
        RESOURCE_EXEC_LOCK, /* these three are of the process `id` */
        RESOURCE_MEMORY_MAP,
        RESOURCE_STACK_PAGES,
        RESOURCE_FILE,
    } kind;
    uint64_t id;
    uint64_t device; /* of a file */
};

/* Until this is called, every call runs in its caller and waits as long as it takes. */
void bounded_calls_enable(void);

/* While `is_in_hurry` says so, time on a CPU counts too. Any thread may call it. */
void bounded_calls_hurry_when(bool (*is_in_hurry)(void));

/*
 * Zeroed memory for a call's arguments and results. `run` may outlive its caller, and so must use
 * nothing that the caller changes or frees. `clear`, which may be NULL, frees what the memory
 * holds.
 */
void *bounded_call_new(size_t size, void (*run)(void *call), void (*clear)(void *call));

/* Once for each call. If false, errno is ETIMEDOUT, and the memory is not to be touched. */
bool bounded_call_run(void *memory, struct resource resource);

enum call_state {
    CALL_NOT_STARTED, /* no worker was free, or another call was stuck on the resource */
    CALL_PENDING,
    CALL_DONE,
};

/* A call that timed out may finish later, and then its results can be used. */
enum call_state bounded_call_state(void *memory);

/* Takes the address of the pointer. A pending call is freed when it ends. Keeps errno. */
void bounded_call_release(void *call_pointer);
#define AUTO_RELEASE_CALL CLEANUP(bounded_call_release)
