/* For a build without BPF: the program never loads, so nothing else here can be reached. */
#include "sched_bpf.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

struct error *sched_bpf_load(struct sched_bpf **bpf, bool with_sockets)
{
    return error_new(
        ERROR_FAILED,
        "this latmap was built without BPF; install clang and libbpf, and build it again");
}

const char *sched_bpf_socket_failure(const struct sched_bpf *bpf)
{
    abort();
}

void sched_bpf_aim(struct sched_bpf *bpf, const struct target *target)
{
    abort();
}

void sched_bpf_keep_exact_times(struct sched_bpf *bpf)
{
    (void)bpf;
}

void sched_bpf_set_wait_stack_period(struct sched_bpf *bpf, uint64_t period)
{
    (void)bpf, (void)period;
}

void sched_bpf_guard_exits(struct sched_bpf *bpf)
{
    abort();
}

struct error *sched_bpf_open_stacks(struct sched_bpf *bpf, uint64_t limit, struct stack_ring **ring)
{
    abort();
}

void sched_bpf_hint(struct sched_bpf *bpf, struct bpf_stack_place place, uint64_t value)
{
    abort();
}

void sched_bpf_set_walker(void *context, uint32_t pid, const struct walk_settings *settings)
{
    abort();
}

bool sched_bpf_join(struct sched_bpf *bpf, enum bpf_use use, int event, uint32_t cpu)
{
    abort();
}

struct error *sched_bpf_adopt(struct sched_bpf *bpf, const struct target *target)
{
    abort();
}

struct error *sched_bpf_read(struct sched_bpf *bpf, uint64_t as_of, enum reading_purpose purpose,
                             struct buffer *into)
{
    abort();
}

void sched_bpf_arm_alarm(struct sched_bpf *bpf)
{
    abort();
}

bool sched_bpf_alarm_has_rung(const struct sched_bpf *bpf)
{
    abort();
}

int sched_bpf_alarm_descriptor(const struct sched_bpf *bpf)
{
    abort();
}

uint32_t sched_bpf_missed(const struct sched_bpf *bpf)
{
    abort();
}

void sched_bpf_free(struct sched_bpf *bpf)
{
}

/* NOLINTEND(misc-unused-parameters) */
