/* A counter in a file that the benchmark reads, so that it can take a rate over any window. */
#pragma once

#include <err.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static inline void require(int condition, const char *what)
{
    if (!condition)
        err(1, "%s", what);
}

/* The file, named by the only argument, already holds eight bytes of zeros. */
static inline _Atomic uint64_t *progress_open(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: %s COUNTER_FILE", argv[0]);
    int file = open(argv[1], O_RDWR);
    require(file >= 0, argv[1]);
    void *counter = mmap(NULL, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    require(counter != MAP_FAILED, "mmap");
    close(file);
    return counter;
}
