/* One function that takes page faults, and one that takes none. */
#include "truth.h"

#include <sys/mman.h>

OWN_FRAME static void fault(void)
{
    TIME_THIS_FUNCTION;
    const size_t size = 16 << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, "mmap");
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < size; offset += 4096)
        memory[offset] = 1;
    munmap(memory, size);
}

OWN_FRAME static void compute(void)
{
    TIME_THIS_FUNCTION;
    spin_for(15 * MILLISECOND);
}

int main(int argc, char **argv)
{
    for (int64_t end = process_begin(argc, argv); now() < end;) {
        fault();
        compute();
    }
    return process_end();
}
