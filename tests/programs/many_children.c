/* Forks 1,000 children, 50 at a time. Each does little but report its own figures. */
#include "truth.h"

#include <sys/wait.h>
#include <unistd.h>

#define ROUNDS 20
#define AT_A_TIME 50

static void start_child(void)
{
    pid_t child = fork();
    require(child >= 0, "fork");
    if (child)
        return;
    process_begin_since(now());
    _exit(process_end());
}

int main(int argc, char **argv)
{
    process_begin(argc, argv);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < AT_A_TIME; i++)
            start_child();
        for (int i = 0, status; i < AT_A_TIME; i++)
            require(wait(&status) > 0 && !status, "wait");
    }
    return process_end();
}
