/* For a build without BPF: the program never loads, so nothing else here can be reached. */
#include "kernel_ledger.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

struct error *kernel_ledger_load(struct kernel_ledger **ledger)
{
    return error_new(
        ERROR_FAILED,
        "this latmap was built without BPF; install clang and libbpf, and build it again");
}

struct error *kernel_ledger_aim(struct kernel_ledger *ledger, const struct target *target,
                                size_t cpus)
{
    abort();
}

void kernel_ledger_keep_exact_times(struct kernel_ledger *ledger)
{
    (void)ledger;
}

bool kernel_ledger_join(struct kernel_ledger *ledger, enum bpf_use use, int event, uint32_t cpu)
{
    abort();
}

struct error *kernel_ledger_adopt(struct kernel_ledger *ledger, const struct target *target)
{
    abort();
}

struct error *kernel_ledger_read(struct kernel_ledger *ledger, uint64_t as_of,
                                 enum reading_purpose purpose, struct buffer *into)
{
    abort();
}

uint32_t kernel_ledger_missed(const struct kernel_ledger *ledger)
{
    abort();
}

void kernel_ledger_free(struct kernel_ledger *ledger)
{
}

/* NOLINTEND(misc-unused-parameters) */
