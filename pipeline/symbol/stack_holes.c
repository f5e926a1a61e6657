#include "latmap/symbol/stack_holes.h"

#include <sys/uio.h>
#include <unistd.h>

#include "latmap/base/units.h"
#include "latmap/symbol/address_range.h"

#define SMALLEST_PAGE (4 * KIB)
#define LONGEST_COPY (64 * KIB)

void stack_holes_fill(struct stack_holes *holes, uint32_t pid, const struct raw_stack *raw)
{
    if (!raw->copy_size || raw->registers.architecture != ARCH_NATIVE)
        return;
    uint64_t start = raw->registers.value[dwarf_stack_pointer(ARCH_NATIVE)];
    uint64_t hole = start + raw->copy_size, place = hole ^ (uint64_t)pid << 40;
    uint64_t *tried = &holes->tried[address_slot(place, STACK_HOLE_BITS)];
    if (hole % SMALLEST_PAGE || *tried == place)
        return;
    *tried = place;

    struct iovec pages[LONGEST_COPY / SMALLEST_PAGE];
    char bytes[COUNT_OF(pages)];
    size_t count = 0;
    for (uint64_t page = hole; page - start < LONGEST_COPY; page += SMALLEST_PAGE)
        pages[count++] = (struct iovec){(void *)page, 1};
    /* It stops at the end of the stack. If it fails, stacks stay [truncated]. */
    process_vm_readv((pid_t)pid, &(struct iovec){bytes, count}, 1, pages, count, 0);
}
