/* Writes and syncs a file in the current folder. */
#include "truth.h"

#include <fcntl.h>
#include <unistd.h>

OWN_FRAME static void commit(int file)
{
    TIME_THIS_FUNCTION;
    static const char block[64 * 1024];
    require(pwrite(file, block, sizeof block, 0) == sizeof block, "pwrite");
    require(fsync(file) == 0, "fsync");
}

int main(int argc, char **argv)
{
    int64_t end = process_begin(argc, argv);
    int file = open("synced", O_WRONLY | O_CREAT, 0600);
    require(file >= 0, "open");
    while (now() < end)
        commit(file);
    return process_end();
}
