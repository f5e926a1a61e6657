/* Two threads pass a byte through pipes. On one CPU, each pass that they count is a switch. */
#include <pthread.h>

#include "progress.h"

static int there[2], back[2];

static void *answer(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1;)
        require(write(back[1], &byte, 1) == 1, "answer");
    return unused;
}

int main(int argc, char **argv)
{
    _Atomic uint64_t *passes = progress_open(argc, argv);
    pthread_t partner;
    require(pipe(there) == 0 && pipe(back) == 0, "pipe");
    require(pthread_create(&partner, NULL, answer, NULL) == 0, "pthread_create");
    for (char byte = 0;; *passes += 2)
        require(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1, "ask");
}
