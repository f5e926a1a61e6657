/* Lines for the user, on standard error. Untrusted text in them is made safe for a terminal. */
#pragma once

#include "base/error.h"
#include "model/recording.h"

/* Prints "latmap: " and one line. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* While a screen covers standard error. NULL ends that. */
typedef void message_taker(void *context, const char *line);
void say_to(message_taker *take, void *context);

void say_warnings(const struct recording *recording);

/* Prints and frees the error, if any, and returns the exit status for it. */
int conclude(struct error *error);
