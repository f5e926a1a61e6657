/* Functions that each make a known number of page faults or of getppid calls, at a gentle pace. */
#include "truth.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEP 10

static inline __attribute__((always_inline)) void touch(const char *function, long pages)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), size = (size_t)pages * page;
    volatile char *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, function);
    madvise((void *)memory, size, MADV_NOHUGEPAGE);
    for (long i = 0; i < pages; i++) {
        memory[(size_t)i * page] = 1;
        if (i % STEP == 0)
            sleep_for(500 * MICROSECOND);
    }
}

/* A burst comes first: under -F, the length of a first pause would decide the period. */
static inline __attribute__((always_inline)) void ask(long calls)
{
    for (long i = 1; i <= calls; i++) {
        syscall(SYS_getppid);
        if (i % STEP == 0)
            sleep_for(500 * MICROSECOND);
    }
}

OWN_FRAME static void touch_900(void)
{
    touch(__func__, 900);
}

OWN_FRAME static void touch_300(void)
{
    touch(__func__, 300);
}

OWN_FRAME static void ask_700(void)
{
    ask(700);
}

OWN_FRAME static void ask_200_in_thread(void)
{
    ask(200);
}

OWN_FRAME static void ask_100_in_child(void)
{
    ask(100);
}

OWN_FRAME static void flood(long calls)
{
    while (calls--)
        syscall(SYS_getppid);
}

/* argv[1] is the calls of a final flood. With a further argument, it first waits for its input. */
int main(int argc, char **argv)
{
    process_begin(argc, argv);
    announce_ready();
    require(argc < 3 || read(STDIN_FILENO, &(char){0}, 1) >= 0, "read");
    touch_900();
    touch_300();
    ask_700();
    struct thread helper;
    thread_start(&helper, "helper", ask_200_in_thread);
    thread_join(&helper);
    pid_t child = fork();
    if (!child) {
        ask_100_in_child();
        _exit(0);
    }
    require(waitpid(child, NULL, 0) == child, "waitpid");
    flood(argc > 1 ? atol(argv[1]) : 0);
    return process_end();
}
