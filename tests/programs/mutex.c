/* Three threads that contend for one mutex. */
#include "truth.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t end;

OWN_FRAME static void take_lock(void)
{
    TIME_THIS_FUNCTION;
    pthread_mutex_lock(&lock);
}

OWN_FRAME static void hold_lock(void)
{
    TIME_THIS_FUNCTION;
    spin_for(4 * MILLISECOND);
    pthread_mutex_unlock(&lock);
}

static void contend(void)
{
    while (now() < end) {
        take_lock();
        hold_lock();
        /* Without a pause, the thread that has just unlocked always wins. */
        sleep_for(200 * MICROSECOND);
    }
}

int main(int argc, char **argv)
{
    struct thread threads[3];
    end = process_begin(argc, argv);
    for (int i = 0; i < 3; i++)
        thread_start(&threads[i], "contender", contend);
    for (int i = 0; i < 3; i++)
        thread_join(&threads[i]);
    return process_end();
}
