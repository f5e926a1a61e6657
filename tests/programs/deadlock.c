/* Two threads that take two locks in opposite orders. */
#include "truth.h"

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t journal = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t first_locks_taken;

OWN_FRAME static void lock_accounts_first(void)
{
    TIME_THIS_FUNCTION;
    pthread_mutex_lock(&accounts);
    pthread_barrier_wait(&first_locks_taken);
    pthread_mutex_lock(&journal);
}

OWN_FRAME static void lock_journal_first(void)
{
    TIME_THIS_FUNCTION;
    pthread_mutex_lock(&journal);
    pthread_barrier_wait(&first_locks_taken);
    pthread_mutex_lock(&accounts);
}

int main(int argc, char **argv)
{
    struct thread threads[2];
    process_begin(argc, argv);
    pthread_barrier_init(&first_locks_taken, NULL, 3);
    thread_start(&threads[0], "teller", lock_accounts_first);
    thread_start(&threads[1], "auditor", lock_journal_first);
    pthread_barrier_wait(&first_locks_taken);
    announce_ready();
    thread_join(&threads[0]);
    return process_end();
}
