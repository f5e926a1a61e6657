/* Calls alarm_bell in the ways that its arguments name, or else the lines of its input. */
#include "truth.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

OWN_FRAME static void alarm_bell(void)
{
    static volatile int calls;
    calls++;
}

static void *ring_in_thread(void *unused)
{
    alarm_bell();
    return unused;
}

static void ring_in_child(void)
{
    if (!fork()) {
        alarm_bell();
        _exit(0);
    }
    wait(NULL);
}

static int has_breakpoint(const void *function)
{
    unsigned code = *(volatile const unsigned *)function;
    return (code & 0xff) == 0xcc || (code & 0xffe0001f) == 0xd4200000; /* int3, or arm64's brk */
}

static void ring_from_plugin(const char *path)
{
    void (*entry)(void (*)(void)) = dlsym(dlopen(path, RTLD_NOW), "plugin_entry");
    require(entry != NULL, path);
    while (!has_breakpoint(entry))
        sleep_for(MILLISECOND);
    entry(alarm_bell);
}

/* A breakpoint takes the place of the function's first instruction. */
static unsigned first_code(void)
{
    return *(volatile const unsigned *)(const void *)alarm_bell;
}

/* Calls it 100,000 times a second until 1,000 in a row have met no breakpoint, or for 10 s. */
static void ring_wildly(void)
{
    unsigned trapped = 0, unhindered = 0;
    for (int64_t end = now() + 10000 * MILLISECOND; unhindered < 1000 && now() < end;) {
        int is_armed = has_breakpoint(alarm_bell);
        trapped += is_armed;
        unhindered = is_armed ? 0 : unhindered + 1;
        alarm_bell();
        spin_for(10 * MICROSECOND);
    }
    printf("%u %u\n", trapped, unhindered);
}

static void perform(const char *way)
{
    pthread_t thread;
    if (!strcmp(way, "call"))
        alarm_bell();
    else if (!strcmp(way, "thread"))
        require(!pthread_create(&thread, NULL, ring_in_thread, NULL) && !pthread_join(thread, NULL),
                way);
    else if (!strcmp(way, "child"))
        ring_in_child();
    else if (!strcmp(way, "hot"))
        ring_wildly();
    else if (!strcmp(way, "pause"))
        sleep_for(150 * MILLISECOND);
    else if (!strcmp(way, "code"))
        printf("%x\n", first_code());
    else if (!strcmp(way, "parent"))
        printf("%d\n", getppid());
    else
        ring_from_plugin(way);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        perform(argv[i]);
    for (char way[256]; argc == 1 && scanf("%255s", way) == 1;)
        perform(way);
}
