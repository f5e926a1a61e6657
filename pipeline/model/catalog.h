/*
 * Everything that rows refer to, interned: equal things have equal ids, compared in full and never
 * by hash alone. Ids are dense and only grow, until catalog_collect. A source and its sink share
 * one catalog.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/trie.h"

typedef uint32_t string_id; /* 0 is "" */
typedef uint32_t frame_id;
typedef uint32_t stack_id;
typedef uint32_t process_id;
typedef uint32_t thread_id;
typedef uint32_t waker_id;
typedef uint32_t counter_id;

#define MAX_NAME_LENGTH 65536
#define MAX_STACK_DEPTH 4096

enum frame_kind {
    FRAME_USER,
    FRAME_KERNEL,
    FRAME_JIT,
    FRAME_INLINED,
    FRAME_MARKER, /* not code: [no stack], [lost], [truncated] */
    FRAME_KIND_COUNT,
};

/* In the offset of a frame whose module could not be read: it counts the file's bytes instead. */
#define OFFSET_IN_FILE (UINT64_C(1) << 63)

/* In the offset of a JIT frame that may be named later. That offset alone is then its identity. */
#define FRAME_TOKEN (UINT64_C(1) << 62)

/* In the offset of any other JIT frame. Only the innermost one of a stack has them. */
enum frame_mark {
    FRAME_HOLDS_GIL = 1,
    FRAME_AWAITS_GIL = 2,
};

/* Code in no known function has its own address as the offset, or 0. */
struct frame {
    uint64_t offset;    /* of the function's start in its module, as the ELF file numbers it */
    string_id name;     /* the full demangled signature, or [module+0xOFFSET] */
    string_id module;   /* its path */
    string_id build_id; /* in hexadecimal */
    string_id file;
    uint32_t line;
    uint32_t kind; /* enum frame_kind */
};

static inline unsigned frame_marks(const struct frame *frame)
{
    return frame->offset <= (FRAME_HOLDS_GIL | FRAME_AWAITS_GIL) ? (unsigned)frame->offset : 0;
}

/* A stack is its leaf frame on top of its caller's stack. */
struct stack_node {
    stack_id caller;
    frame_id frame;
};

/* Every catalog begins with these. The three markers are stacks of one frame. */
enum {
    STACK_EMPTY,
    STACK_UNSEEN,    /* [no stack] */
    STACK_LOST,      /* [lost] */
    STACK_TRUNCATED, /* [truncated], the root of a stack whose outer frames are missing */
    STACK_FIRST_FREE,
};

static inline bool is_real_stack(stack_id stack)
{
    return stack >= STACK_TRUNCATED;
}

/* Tells a process or thread from an earlier one with the same number. */
struct task_key {
    uint64_t birth;  /* when it was first seen, since the recording's start */
    uint32_t number; /* the pid or tid */
    uint32_t input;  /* which of several merged recordings */
};

struct process {
    struct task_key key;
    uint32_t parent_pid;
    string_id title; /* argv[0] alone: arguments hold secrets */
    string_id file;  /* the base name of the first file that it wrote, or 0 */
};

struct thread {
    struct task_key key;
    process_id process;
    string_id name;       /* the latest one */
    uint32_t creator_tid; /* 0 if its start was not seen */
};

/* Set in the birth of a thread that stands for several ended ones, which have been merged. */
#define BIRTH_OF_MERGED (UINT64_C(1) << 63)

enum waker_kind {
    WAKER_THREAD,
    WAKER_TIMER,
    WAKER_INTERRUPT,
    WAKER_KIND_COUNT,
};

#define NO_THREAD UINT32_MAX
#define NO_WAKER 0

/* What ended a wait. */
struct waker {
    uint32_t kind;    /* enum waker_kind */
    thread_id thread; /* NO_THREAD unless it is one of the recorded threads */
    string_id name;
    stack_id stack;
};

/* What a sample's value measures: nanoseconds, or occurrences of the event that names it. */
#define COUNTER_TIME 0
#define MAX_COUNTERS 64

/*
 * The microseconds of a runtime's own tasks, in rows of their process's first thread. It is no
 * event, and no part of any thread's time, so it has an id but is not among the catalog's counters.
 */
#define COUNTER_TASKS MAX_COUNTERS
#define COUNTER_TASKS_NAME "[tasks]"
#define COUNTER_ID_COUNT (MAX_COUNTERS + 1)

/* May give a frame a better name before it is interned. */
struct frame_namer {
    void (*name)(struct frame_namer *namer, struct frame *frame);
};

struct late_name {
    uint64_t token;
    string_id name;
};

struct catalog {
    struct table string_index;
    ARRAY(char *) strings;
    struct trie stacks;
    struct table frames, processes, threads, wakers, counters;
    struct table frames_by_token;
    ARRAY(struct late_name) late_names; /* for sinks to pass on */
    uint64_t earlier_late_names;        /* how many went with catalog_collect */
    struct frame_namer *namer;          /* or NULL */
};

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);
DEFINE_CLEANUP(catalog)

/*
 * Every string in a catalog is clean (see text_append_clean) and at most MAX_NAME_LENGTH bytes, so
 * a writer only has to escape for its own syntax. The text stays where it is until catalog_free.
 */
string_id catalog_add_bytes(struct catalog *catalog, const char *text, size_t length);
string_id catalog_add_string(struct catalog *catalog, const char *text);

frame_id catalog_add_frame(struct catalog *catalog, const struct frame *frame);
stack_id catalog_add_stack(struct catalog *catalog, stack_id caller, frame_id frame);
waker_id catalog_add_waker(struct catalog *catalog, const struct waker *waker);
counter_id catalog_add_counter(struct catalog *catalog, const char *event_name);

/* COUNTER_TIME if there is none of that name. */
counter_id catalog_find_counter(const struct catalog *catalog, const char *name);

/* Renames the frame that has this token, if it is here, wherever it has been used. */
void catalog_name_later(struct catalog *catalog, uint64_t token, const char *name);
void catalog_add_late_name(struct catalog *catalog, struct late_name late);

/* These replace what is known of a task with the same key. */
process_id catalog_add_process(struct catalog *catalog, const struct process *process);
thread_id catalog_add_thread(struct catalog *catalog, const struct thread *thread);

/* The enum frame_mark of a stack. */
unsigned catalog_stack_marks(const struct catalog *catalog, stack_id stack);

bool catalog_has_inlined(const struct catalog *catalog);

static inline const char *catalog_string(const struct catalog *catalog, string_id id)
{
    return catalog->strings.items[id];
}

/* The pointers below hold until the next addition of their kind. */

static inline const struct frame *catalog_frame(const struct catalog *catalog, frame_id id)
{
    return table_at(&catalog->frames, id);
}

static inline const struct stack_node *catalog_stack(const struct catalog *catalog, stack_id id)
{
    return trie_at(&catalog->stacks, id);
}

static inline struct process *catalog_process(const struct catalog *catalog, process_id id)
{
    return table_at(&catalog->processes, id);
}

static inline struct thread *catalog_thread(const struct catalog *catalog, thread_id id)
{
    return table_at(&catalog->threads, id);
}

static inline const struct waker *catalog_waker(const struct catalog *catalog, waker_id id)
{
    return table_at(&catalog->wakers, id);
}

static inline const char *catalog_counter_name(const struct catalog *catalog, counter_id id)
{
    if (id == COUNTER_TASKS)
        return COUNTER_TASKS_NAME;
    return catalog_string(catalog, *(const string_id *)table_at(&catalog->counters, id));
}

static inline const char *catalog_frame_name(const struct catalog *catalog, frame_id id)
{
    return catalog_string(catalog, catalog_frame(catalog, id)->name);
}
