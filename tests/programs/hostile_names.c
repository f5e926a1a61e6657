/* Threads whose names would break a careless XML, JSON, folded or terminal writer. */
#include "truth.h"

static const char *const names[] = {
    "pool 1 worker 2", "<script>",    "]]>&\"'",     "semi;colon",
    "line\nbreak",     "\033[31mred", "bad\xff\xfe", "größe",
};

#define THREADS (sizeof names / sizeof names[0])

OWN_FRAME static void bear_name(void)
{
    TIME_THIS_FUNCTION;
    spin_for(30 * MILLISECOND);
    sleep_for(300 * MILLISECOND);
}

int main(int argc, char **argv)
{
    struct thread threads[THREADS];
    process_begin(argc, argv);
    for (size_t i = 0; i < THREADS; i++)
        thread_start(&threads[i], names[i], bear_name);
    for (size_t i = 0; i < THREADS; i++)
        thread_join(&threads[i]);
    return process_end();
}
