/* With the bpf back end the kernel keeps each thread's books, and the ledger only files them. */
#pragma once

#include "account.h"

/* These take EVENT_BOOKS, EVENT_WAIT_ENDED and EVENT_STRETCH_ENDED. */
void books_file(struct ledger *ledger, struct account *account, const struct event *event);
void books_wait_ended(struct ledger *ledger, struct account *account, const struct event *event);
void books_stretch_ended(struct ledger *ledger, struct account *account, const struct event *event);

/* Takes from one of those events, which comes after `until`, what it tells of the time before. */
void books_look_ahead(struct ledger *ledger, struct account *account, const struct event *event,
                      uint64_t until);

/* Writes the thread's wait or stretch so far. If it `ends`, they end here. */
void books_write_open(struct ledger *ledger, struct account *account, uint64_t until, bool ends);
