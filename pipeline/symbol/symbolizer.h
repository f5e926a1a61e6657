/*
 * The stage that follows address spaces, and turns events with addresses into ones with stack ids.
 */
#pragma once

#include "decode/event.h"
#include "model/catalog_copy.h"
#include "model/recording.h"
#include "symbol/elf/naming.h"
#include "symbol/process/archive.h"
#include "symbol/process/file_pins.h"
#include "symbol/unwind/stack_use.h"

struct symbolizer;

/* Borrows both. Names that cannot be had are explained by a warning in `recording`. */
struct symbolizer *symbolizer_new(struct catalog *catalog, struct recording *recording);
/* For a perf.data: it never looks at the processes that have its pids now. Borrows all three. */
struct symbolizer *symbolizer_of_archive(struct catalog *catalog, struct recording *recording,
                                         const struct archive *archive);
void symbolizer_free(struct symbolizer *symbolizer);

/* Call this once, before the first mapping. Borrows `naming`. */
void symbolizer_set_naming(struct symbolizer *symbolizer, const struct naming *naming);

/* Call this at most once. It owns the pins, and looks there first for a mapped file. */
struct file_pins *symbolizer_start_pins(struct symbolizer *symbolizer);

/* From now on `listener` hears of each stack whose top was guessed. */
void symbolizer_listen(struct symbolizer *symbolizer, stack_use_listener *listener, void *context);

/* It owns them, and follows processes for them. */
struct runtimes *symbolizer_runtimes(struct symbolizer *symbolizer);

/* Takes a tenth of a second now, which the first kernel frame would otherwise take. */
void symbolizer_load_kernel_names(struct symbolizer *symbolizer);

/* When what follows happened, by CLOCK_MONOTONIC. In an archive, UINT64_MAX if not known. */
void symbolizer_set_time(struct symbolizer *symbolizer, uint64_t time);
/* Before each flush: names the JIT frames whose names have arrived since their samples. */
void symbolizer_settle(struct symbolizer *symbolizer, bool is_last);

/* Sets the event's `stack_id`, if it has a stack: STACK_UNSEEN if none of it was requested. */
void symbolizer_name_stack(struct symbolizer *symbolizer, struct event *event,
                           struct stack_request request);

/* Applies a fork, an exec or a mapping, and ignores other events. */
void symbolizer_follow(struct symbolizer *symbolizer, const struct event *event);

/* Call these in time order. A mapping replaces whatever it overlaps. */
void symbolizer_map(struct symbolizer *symbolizer, uint32_t pid, const struct mapping *mapping);
void symbolizer_fork(struct symbolizer *symbolizer, uint32_t parent_pid, uint32_t child_pid);
void symbolizer_exec(struct symbolizer *symbolizer, uint32_t pid);
void symbolizer_exit(struct symbolizer *symbolizer, uint32_t pid);

/* How many mappings it holds. Processes that still share theirs count them once. */
size_t symbolizer_mapping_count(const struct symbolizer *symbolizer);

/* After catalog_collect. */
void symbolizer_remap_ids(struct symbolizer *symbolizer, struct catalog_copy *copy);

/* The two halves of symbolizer_stack, for a caller that adds the kernel's frames later. */
stack_id symbolizer_user_stack(struct symbolizer *symbolizer, uint32_t pid,
                               const struct raw_stack *raw);
struct kernel_names *symbolizer_kernel_names(struct symbolizer *symbolizer);

/* User frames, then kernel frames. STACK_UNSEEN if `raw` holds nothing. */
stack_id symbolizer_stack(struct symbolizer *symbolizer, uint32_t pid, const struct raw_stack *raw);
