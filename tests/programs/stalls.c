/*
 * Chases pointers through memory, then adds in registers. If asked, it counts its own cycles and
 * instructions. Usage: stalls MILLISECONDS MEGABYTES [count]
 */
#include "truth.h"

#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STEPS_BETWEEN_CLOCK_READS 100000

struct cache_line {
    _Alignas(64) struct cache_line *next;
};

/* Swapping each link with an earlier one leaves a single cycle, in an order no prefetcher guesses.
 */
OWN_FRAME static struct cache_line *link_at_random(size_t count)
{
    struct cache_line *lines = aligned_alloc(sizeof(*lines), count * sizeof(*lines));
    require(lines != NULL, "aligned_alloc");
    lines[0].next = lines;
    uint64_t random = 1;
    for (size_t i = 1; i < count; i++) {
        random = random * UINT64_C(6364136223846793005) + 1;
        struct cache_line *earlier = &lines[(random >> 32) % i];
        lines[i].next = earlier->next;
        earlier->next = &lines[i];
    }
    return lines;
}

OWN_FRAME static void chase_pointers(const struct cache_line *line, int64_t length)
{
    TIME_THIS_FUNCTION;
    for (int64_t end = now() + length; now() < end;)
        for (int step = 0; step < STEPS_BETWEEN_CLOCK_READS; step++) {
            line = line->next;
            __asm__ volatile("" : "+r"(line));
        }
}

OWN_FRAME static void add_in_registers(int64_t length)
{
    TIME_THIS_FUNCTION;
    uint64_t sum = 0;
    for (int64_t end = now() + length; now() < end;)
        for (uint64_t step = 0; step < STEPS_BETWEEN_CLOCK_READS; step++) {
            sum += step;
            __asm__ volatile("" : "+r"(sum));
        }
}

/* Where cores differ, the first is of the kind that a plain hardware event counts on. */
static int pin_to_first_cpu(void)
{
    cpu_set_t cpus;
    require(!sched_getaffinity(0, sizeof(cpus), &cpus), "sched_getaffinity");
    int first = 0;
    while (!CPU_ISSET(first, &cpus))
        first++;
    CPU_ZERO(&cpus);
    CPU_SET(first, &cpus);
    require(!sched_setaffinity(0, sizeof(cpus), &cpus), "sched_setaffinity");
    return first;
}

static int open_counter(uint64_t event, int cpu, int leader)
{
    struct perf_event_attr attr = {
        .size = sizeof(attr), .type = PERF_TYPE_HARDWARE, .config = event, .exclude_guest = 1};
    return (int)syscall(SYS_perf_event_open, &attr, 0, cpu, leader, 0);
}

/* Zero if it did not open. */
static uint64_t read_counter(int descriptor)
{
    uint64_t count;
    return read(descriptor, &count, sizeof(count)) == sizeof(count) ? count : 0;
}

int main(int argc, char **argv)
{
    require(argc == 3 || argc == 4, "usage: stalls MILLISECONDS MEGABYTES [count|wait]");
    const char *mode = argc == 4 ? argv[3] : "";
    if (!strcmp(mode, "wait")) {
        announce_ready();
        require(getchar() != EOF, "a line to start on");
    }
    int64_t length = process_begin(argc, argv) - now();
    int cpu = pin_to_first_cpu();
    /* As a group they rest together, so sharing the hardware leaves their quotient alone. */
    int cycles = !strcmp(mode, "count") ? open_counter(PERF_COUNT_HW_CPU_CYCLES, cpu, -1) : -1;
    int instructions = cycles >= 0 ? open_counter(PERF_COUNT_HW_INSTRUCTIONS, cpu, cycles) : -1;

    size_t size = strtoul(argv[2], NULL, 10) << 20;
    struct cache_line *lines = link_at_random(size / sizeof(*lines));
    chase_pointers(lines, length / 2);
    free(lines);
    add_in_registers(length / 2);

    printf("{\"kind\": \"counters\", \"cycles\": %lu, \"instructions\": %lu}\n",
           read_counter(cycles), read_counter(instructions));
    return process_end();
}
