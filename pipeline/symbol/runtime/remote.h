/*
 * The memory of a process with a runtime. It is untrusted, changes while it is read, and a read
 * can block. A hand-over to a worker for each read would be far too slow, so a whole piece of work
 * moves there once it needs one. That work is begun again, and may be left at any read: it must
 * own nothing and leave nothing half done across one.
 */
#pragma once

#include <setjmp.h>

#include "base/table.h"
#include "decode/raw_stack.h"

#define REMOTE_MOST_GATHERED 1024

struct remote_call;

struct remote {
    uint32_t pid;                 /* 0 if there are only the copies */
    struct runtime_pieces copies; /* made with the stack in hand, and preferred */
    uint64_t time;                /* of that stack */

    struct table watched;
    uint64_t watched_at;
    uint64_t found_gone_at;   /* 0 until a read has found that the process is no more */
    struct remote_call *call; /* while the work runs on a worker */
    jmp_buf *to_worker;       /* while it runs in the caller, and could still move */
};

struct remote remote_of(uint32_t pid);
void remote_free(struct remote *remote);

/* The functions below are only for such work. If the process stalls, its reads fail. */
void remote_run(struct remote *remote, void (*work)(void *argument), void *argument);

/* False unless all was read. */
bool remote_read(struct remote *remote, uint64_t address, void *into, size_t size);

/* Of up to 8 bytes. 0 if it cannot be read. */
uint64_t remote_number(struct remote *remote, uint64_t address, size_t size);

static inline uint64_t remote_word(struct remote *remote, uint64_t address)
{
    return remote_number(remote, address, sizeof(uint64_t));
}

/*
 * A word as it was at some moment after `time`, to tell whether what was learned earlier still
 * holds. All words in recent use are read in one go.
 */
uint64_t remote_watch(struct remote *remote, uint64_t address);

/* Then nothing in it changes any more, and what was learned of it still holds. */
static inline bool remote_has_ended(const struct remote *remote)
{
    return !remote->pid;
}

/* Text of up to `size` - 1 bytes, with its NUL. Empty if it cannot be read. */
void remote_text(struct remote *remote, uint64_t address, char *into, size_t size);
