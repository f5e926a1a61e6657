#include "cpu_times.h"

#include <ctype.h>
#include <unistd.h>

#include "latmap/base/file.h"
#include "latmap/base/text.h"
#include "latmap/base/units.h"

enum column {
    COLUMN_CPU,
    COLUMN_IDLE = 4,
    COLUMN_IO_WAIT,
    COLUMN_STEAL = 8,
    COLUMN_COUNT,
};

/* `line` is what follows "cpu". */
static void add_cpu(char *line, cpu_time_list *times)
{
    uint64_t columns[COLUMN_COUNT];
    char *rest = NULL;
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        const char *word = strtok_r(column ? NULL : line, " ", &rest);
        if (!word || !text_to_number(word, &columns[column]))
            return;
    }
    if (columns[COLUMN_CPU] >= MAX_CPUS)
        return;
    uint64_t tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    ARRAY_EXTEND(times, columns[COLUMN_CPU] + 1);
    /* A CPU that "waits for I/O" is idle, and free for any other work. */
    times->items[columns[COLUMN_CPU]] =
        (struct cpu_time){true, (columns[COLUMN_IDLE] + columns[COLUMN_IO_WAIT]) * tick,
                          columns[COLUMN_STEAL] * tick};
}

void cpu_times_read(const char *root, cpu_time_list *times)
{
    CLEANUP(buffer_free) struct buffer content = {0};
    times->count = 0;
    if (!file_read(&content, "%s/proc/stat", root))
        return;
    char *rest = buffer_text(&content);
    for (char *line; (line = strsep(&rest, "\n")) && text_starts_with(line, "cpu");)
        if (isdigit((unsigned char)line[3]))
            add_cpu(line + 3, times);
}
