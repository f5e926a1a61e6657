/*
 * A thread that runs for less than the clock's period gets one sample or none. The sample then
 * stands for more time than its thread had: for its unsampled siblings too. So at the end, what
 * such samples have to spare goes to the threads of the same name and program that got none.
 */
#pragma once

#include "latmap/query/account.h"

struct running_account {
    thread_id thread;
    struct account *account;
    string_id name, title; /* filled in here */
};

/* Lowers what the accounts are owed by the time that it hands to `consumer`. Reorders them. */
void brief_threads_share(const struct catalog *catalog, struct running_account *accounts,
                         size_t count, struct consumer *consumer);
