#include "commands.h"
#include "reading.h"

static const char help[] =
    "Sums up a recording: time by state, CPI, threads, the top stacks, and who is woken by whom. "
    "FORMAT is text (the "
    "default) or json. INPUT is a workdir (default " DEFAULT_WORKDIR
    "), a perf.data, 'perf script' text, folded stacks, or - for standard input; several merge.\v"
    "Examples:\n"
    "  latmap report\n"
    "  latmap report --hide-idle --from 2s --to 5s\n"
    "  latmap report --filter mutex_lock    # who held the lock, doing what\n"
    "  latmap report host1.data host2.data -o both.json";

int command_report(int argc, char **argv)
{
    return run_reading_command(&(struct reading_command){"report", help, .follows_wakers = true},
                               argc, argv);
}
