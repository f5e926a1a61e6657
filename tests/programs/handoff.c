/*
 * A holder that keeps a mutex for 45 ms at a time, and a waiter that needs it. The holder takes its
 * last name only after its last release.
 */
#include "truth.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/prctl.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t held, passed;
static atomic_bool is_over;
static int64_t end;

OWN_FRAME static void critical_section(void)
{
    TIME_THIS_FUNCTION;
    spin_for(45 * MILLISECOND);
}

OWN_FRAME static void release_lock(void)
{
    TIME_THIS_FUNCTION;
    pthread_mutex_unlock(&lock);
}

OWN_FRAME static void work_unlocked(void)
{
    TIME_THIS_FUNCTION;
    spin_for(45 * MILLISECOND);
}

OWN_FRAME static void take_lock(void)
{
    TIME_THIS_FUNCTION;
    pthread_mutex_lock(&lock);
}

static void hold(void)
{
    while (!is_over) {
        pthread_mutex_lock(&lock);
        is_over = now() >= end;
        sem_post(&held);
        critical_section();
        release_lock();
        work_unlocked();
        sem_wait(&passed);
    }
    prctl(PR_SET_NAME, "holder");
}

static void wait_for_holder(void)
{
    for (bool is_last = false; !is_last;) {
        sem_wait(&held);
        is_last = is_over;
        take_lock();
        pthread_mutex_unlock(&lock);
        sem_post(&passed);
    }
}

int main(int argc, char **argv)
{
    struct thread holder, waiter;
    end = process_begin(argc, argv);
    require(sem_init(&held, 0, 0) == 0 && sem_init(&passed, 0, 0) == 0, "sem_init");
    thread_start(&waiter, "waiter", wait_for_holder);
    thread_start(&holder, "first name", hold);
    thread_join(&holder);
    thread_join(&waiter);
    return process_end();
}
