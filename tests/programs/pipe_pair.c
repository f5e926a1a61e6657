/* A child with a hostile name writes to a pipe every 20 ms, and its parent reads. */
#include "truth.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

OWN_FRAME static void send_byte(int pipe)
{
    TIME_THIS_FUNCTION;
    require(write(pipe, "x", 1) == 1, "write");
}

OWN_FRAME static ssize_t receive_byte(int pipe)
{
    TIME_THIS_FUNCTION;
    char byte;
    return read(pipe, &byte, 1);
}

static void write_until(int pipe, int64_t end)
{
    prctl(PR_SET_NAME, "<b>]]>&\";\n\033\xff");
    while (now() < end) {
        sleep_for(20 * MILLISECOND);
        send_byte(pipe);
    }
}

int main(int argc, char **argv)
{
    int64_t end = process_begin(argc, argv);
    int ends[2];
    require(pipe(ends) == 0, "pipe");
    pid_t writer = fork();
    require(writer >= 0, "fork");
    if (!writer) {
        write_until(ends[1], end);
        _exit(0);
    }
    close(ends[1]);
    while (receive_byte(ends[0]) == 1)
        continue;
    require(waitpid(writer, NULL, 0) == writer, "waitpid");
    return process_end();
}
