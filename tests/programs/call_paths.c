/* Spends its time below frames that are hard to unwind. */
#include "truth.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>

#define PHASE (320 * MILLISECOND)

OWN_FRAME static int compare_slowly(const void *left, const void *right)
{
    spin_for(PHASE);
    return *(const int *)left - *(const int *)right;
}

OWN_FRAME static void through_libc(void)
{
    TIME_THIS_FUNCTION;
    int numbers[] = {2, 1};
    qsort(numbers, 2, sizeof numbers[0], compare_slowly);
}

OWN_FRAME static void through_vdso(void)
{
    TIME_THIS_FUNCTION;
    for (int64_t end = now() + PHASE; now() < end;)
        continue;
}

OWN_FRAME static void on_signal(int number)
{
    (void)number;
    TIME_THIS_FUNCTION;
    spin_for(PHASE);
}

OWN_FRAME static void through_signal(void)
{
    TIME_THIS_FUNCTION;
    struct sigaction action = {.sa_handler = on_signal};
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
}

OWN_FRAME static void called_by_plugin(void)
{
    TIME_THIS_FUNCTION;
    spin_for(PHASE);
}

OWN_FRAME static void through_dlopen(const char *path)
{
    TIME_THIS_FUNCTION;
    void *plugin = dlopen(path, RTLD_NOW);
    require(plugin != NULL, path);
    void (*entry)(void (*)(void)) = dlsym(plugin, "plugin_entry");
    entry(called_by_plugin);
    dlclose(plugin);
}

int main(int argc, char **argv)
{
    require(argc == 2, "usage: call_paths PLUGIN");
    process_begin_since(now());
    through_libc();
    through_vdso();
    through_signal();
    through_dlopen(argv[1]);
    return process_end();
}
