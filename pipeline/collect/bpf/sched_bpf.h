/* The bpf back end's program: loaded, attached, and read. It ends with our descriptors. */
#pragma once

#include "base/buffer.h"
#include "base/units.h"
#include "collect/rings/stack_ring.h"
#include "collect/target/target.h"
#include "symbol/runtime/walk.h"

/* What the program does with a perf event. */
enum bpf_use {
    BPF_USE_NONE,
    BPF_USE_CLOCK,   /* writes the target's samples to the ring of stacks, and drops all others */
    BPF_USE_COUNTER, /* the same, with the event's id */
    BPF_USE_EVENT,   /* leaves to the kernel those samples that it does not write */
    BPF_USE_PLAIN_OUTPUT,
};

struct sched_bpf;

/* An error is the cause, a semicolon, and the fix. Nothing is recorded yet. */
MUST_CHECK struct error *sched_bpf_load(struct sched_bpf **bpf, bool with_sockets);

/* The rest works without the socket hooks. If they were wanted and failed, this is the error. */
const char *sched_bpf_socket_failure(const struct sched_bpf *bpf);

void sched_bpf_aim(struct sched_bpf *bpf, const struct target *target);

#define WAIT_STACK_PERIOD MILLISECOND

/*
 * The mean time between stacks of waits and wakers on one CPU, at least. The machine's total is
 * that of eight CPUs. It may be changed at any time.
 */
void sched_bpf_set_wait_stack_period(struct sched_bpf *bpf, uint64_t period);

/* From now on each short wait ends in a record too, as far as a budget allows. */
void sched_bpf_keep_exact_times(struct sched_bpf *bpf);

/* From now on no sample that it lets through copies the stack of a task without memory. */
void sched_bpf_guard_exits(struct sched_bpf *bpf);

/* Call this once. It copies at most `limit` bytes of each stack. The ring ends with the program. */
MUST_CHECK struct error *sched_bpf_open_stacks(struct sched_bpf *bpf, uint64_t limit,
                                               struct stack_ring **ring);

/* Sets a hint for stack_top.h, or removes it if `value` is 0. */
void sched_bpf_hint(struct sched_bpf *bpf, struct bpf_stack_place place, uint64_t value);

/* A walk_listener, whose context is the program. */
void sched_bpf_set_walker(void *context, uint32_t pid, const struct walk_settings *settings);

/* The descriptor of one of its maps. */
int sched_bpf_map(const struct sched_bpf *bpf, const char *name);

/* False with errno. */
bool sched_bpf_join(struct sched_bpf *bpf, enum bpf_use use, int event, uint32_t cpu);

/* Starts task stats for the target's present threads. Later ones get theirs in the kernel.
 * Call it again when the target has moved. */
MUST_CHECK struct error *sched_bpf_adopt(struct sched_bpf *bpf, const struct target *target);

enum reading_purpose {
    READING_STARTS,
    READING_TICKS,
    READING_CLOSES_BATCH,
    READING_ENDS,
};

/* Replaces the content of `into` with a struct bpf_task_stats for each thread. */
MUST_CHECK struct error *sched_bpf_read(struct sched_bpf *bpf, uint64_t as_of,
                                        enum reading_purpose purpose, struct buffer *into);

/* From now on, the descriptor becomes readable once any thread of the target wakes or is added. */
void sched_bpf_arm_alarm(struct sched_bpf *bpf);
bool sched_bpf_alarm_has_rung(const struct sched_bpf *bpf);
int sched_bpf_alarm_descriptor(const struct sched_bpf *bpf);

/* How many threads could not be given task storage. */
uint32_t sched_bpf_missed(const struct sched_bpf *bpf);

void sched_bpf_free(struct sched_bpf *bpf);
DEFINE_CLEANUP(sched_bpf)
