/* How threads come into the recording and leave it. */
#pragma once

#include "account.h"

/* The live account that the event is about, or NULL. One is opened if the event shows it is due. */
struct account *lifecycle_account_for(struct ledger *ledger, const struct event *event);

void lifecycle_fork(struct ledger *ledger, const struct event *event);
void lifecycle_exec(struct ledger *ledger, struct account *account, const struct event *event);
void lifecycle_thread_seen(struct ledger *ledger, const struct event *event);
void lifecycle_end(struct ledger *ledger, struct account *account, uint64_t time);

/* Has the questions asked once for the account's whole process. */
void lifecycle_ask_about_process(struct ledger *ledger, struct account *account,
                                 unsigned questions);
