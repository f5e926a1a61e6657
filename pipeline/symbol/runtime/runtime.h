/*
 * What a language's runtime gives to its folder, and takes from it. It only ever reads the target.
 * An operation that gets a `struct runtime` runs under remote_run, and so follows its rules.
 */
#pragma once

#include "base/buffer.h"
#include "model/catalog.h"
#include "remote.h"
#include "symbol/unwind/unwind.h"
#include "walk.h"

#define RUNTIME_NAME_SIZE 1024

/* What is learned once from a file, for all processes that map it. Addresses are the file's. */
struct runtime_facts {
    const struct runtime_ops *ops; /* NULL if the file holds no runtime */
    char version[32];              /* as a user would say it, if it is known */
    bool is_unsupported;
    uint64_t words[48]; /* the runtime's own */
};

/* One runtime in one process. Each folder's own state begins with this. */
struct runtime {
    struct runtime_facts facts;
    uint64_t bias; /* from the file's addresses to the process's */
    struct module *module;
    struct catalog *catalog;
    struct remote remote;
    struct walk_settings walk; /* set by `open`, if it has a walker */
    struct table frames;       /* see runtime_frame_entry */
    bool is_unreadable;        /* set by the runtime if the process is not as its file promised */
};

/* A user stack, innermost first. */
struct frame_list {
    size_t count;
    frame_id frames[MAX_USER_FRAMES];
    uint64_t stack_pointers[MAX_USER_FRAMES]; /* 0 where it is not known */
    const struct site
        *sites[MAX_USER_FRAMES]; /* NULL for a runtime's frame, and see `needs_sites` */
    bool is_cut;                 /* outer frames are missing */
};

struct runtime_stack {
    const struct raw_stack *raw;
    const struct walked_frame *walked; /* innermost first */
    size_t walked_count;
    const struct frame_list *native;
};

/* A task of the runtime's own, such as a goroutine, that has no thread at the moment. */
struct runtime_task {
    enum state state;
    uint64_t weight; /* how many tasks it stands for */
    struct registers registers;
    size_t copy_at, copy_size; /* of its stack, in `copies`; none if it has changed */
};

struct runtime_tasks {
    ARRAY(struct runtime_task) list;
    struct buffer copies;
    bool are_known; /* so an empty list means that there are none */
};

/* Any operation but the first two may be NULL. */
struct runtime_ops {
    /* Whether the file is this runtime's. If so, fills in the rest of the facts. */
    bool (*inspect)(const struct elf_file *file, Elf *elf, struct runtime_facts *facts);
    /* It must not read the process yet, which may only be starting. */
    void (*open)(struct runtime *runtime);
    void (*close)(struct runtime *runtime);
    size_t size;             /* of its state */
    const char *name;        /* such as "Python" */
    const char *supported;   /* its versions, for a warning */
    const char *shortfall;   /* with another one, if that is not a lack of names */
    bool needs_walker;       /* without BPF it is then left alone */
    bool needs_sites;        /* of native frames, which makes unwinding slower */
    bool reads_code_late;    /* so its stacks should not wait for the end of their batch */
    bool yields_to_perf_map; /* whoever asks the runtime for a map expects that map's names */

    /* Keeps what the walker has copied. Called for each stack with copies, also an unused one. */
    void (*learn)(struct runtime *runtime, const struct runtime_stack *stack);
    /* Completes a walk for a sleeping thread, of which only the stack pointer is known. */
    void (*find_sleeper)(struct runtime *runtime, struct walk *walk);
    /* See struct generated_unwinder. */
    bool (*unwind)(struct runtime *runtime, struct generated_step *step);
    /* Writes the stack as users should see it. False to leave it native. */
    bool (*name_frames)(struct runtime *runtime, const struct runtime_stack *stack,
                        struct frame_list *named);
    /* The runtime's name for the stack's thread, into RUNTIME_NAME_SIZE bytes. */
    bool (*name_thread)(struct runtime *runtime, const struct runtime_stack *stack, char *name);
    /* Replaces `tasks` with up to `most`, chosen at random. */
    void (*sample_tasks)(struct runtime *runtime, size_t most, struct runtime_tasks *tasks);
};

struct wanted_symbol {
    const char *name;
    uint64_t address; /* stays 0 if the file does not define it */
};

/* `type` is SHT_DYNSYM or SHT_SYMTAB. */
void runtime_find_symbols(Elf *elf, unsigned type, struct wanted_symbol *symbols, size_t count);

/* What the file has at an address before it is loaded. */
bool runtime_read_file(const struct elf_file *file, Elf *elf, uint64_t address, void *into,
                       size_t size);

struct runtime_frame_key {
    uint64_t function, position;
};

/* Where the frame for this key is kept, until the next call. 0 there if it has yet to be added. */
frame_id *runtime_frame_entry(struct runtime *runtime, struct runtime_frame_key key);

struct runtime_frame {
    const char *name, *module, *file;
    uint32_t line;
    uint64_t marks; /* enum frame_mark */
};

frame_id runtime_add_frame(struct runtime *runtime, struct runtime_frame frame);

/* For a function whose name could not be read, and for frames that are missing. */
frame_id runtime_unknown_frame(struct runtime *runtime);

static inline void frame_list_add(struct frame_list *list, frame_id frame, const struct site *site)
{
    list->is_cut |= list->count == MAX_USER_FRAMES;
    if (list->count == MAX_USER_FRAMES)
        return;
    list->frames[list->count] = frame;
    list->sites[list->count++] = site;
}

/* Whether a native frame, or one further in, holds this address of the stack. */
static inline bool frame_list_reaches(const struct frame_list *native, size_t index, uint64_t place)
{
    return index + 1 == native->count || place < native->stack_pointers[index + 1];
}
