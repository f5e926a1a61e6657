/* `perf script` text, plain or compressed. */
#include "reading.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_and_write(maybe_compressed_file(data, size), size, &(struct import_options){0});
    return 0;
}
