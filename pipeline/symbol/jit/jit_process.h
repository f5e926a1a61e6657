/* The map and the jitdump of one process: where they are, and whether to believe them. */
#pragma once

#include "jit_file.h"
#include "jit_runtime.h"
#include "model/recording.h"
#include "symbol/process/archive.h"
#include "symbol/process/process_root.h"

/* What all processes share. The pointers are borrowed. */
struct jit_context {
    struct catalog *catalog;
    struct recording *recording;
    struct process_roots *roots;
    const struct archive *archive; /* NULL while recording */
    uint64_t began;                /* since 1970 */
    uint64_t time;                 /* of the event in hand, by CLOCK_MONOTONIC */
    struct jit_budget budget;
    uint64_t token_count;
    size_t pending_count;
};

struct jit_process {
    struct jit_context *context;
    uint32_t pid, owners;
    enum jit_runtime runtime;
    bool has_code;
    uint64_t birth;   /* since 1970; 0 until it is known */
    uint64_t read_at; /* the files are known as of this time */
    struct jit_file map, dump;
    char *dump_path;

    /* The nearest ancestor whose generated code it has inherited. */
    struct jit_process *ancestor;
    uint64_t forked_at;
    unsigned generation;

    struct table pending; /* belongs to jit_frames */
    uint64_t settled_version;
};

/* `is_new` if it has begun, or called exec, at the context's time. */
struct jit_process *jit_process_new(struct jit_context *context, uint32_t pid, bool is_new);
struct jit_process *jit_process_fork(struct jit_process *parent, uint32_t pid);
void jit_process_release(struct jit_process *process);

/* True if the mapping is only there to announce a jitdump. */
bool jit_process_map(struct jit_process *process, const struct mapping *mapping);

/* Whether it has written a map or a jitdump. `process` may be NULL. */
bool jit_process_has_names(struct jit_process *process);

/* Makes no system call if the files have been read since the context's time. */
void jit_process_catch_up(struct jit_process *process);
/* Reads what a process that is gone, or no longer watched, has left. */
void jit_process_read_last(struct jit_process *process);
