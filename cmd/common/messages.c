#include "messages.h"

#include <stdio.h>

#include "base/text.h"
#include "cmd/commands.h"

/* NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): so is standard error */
static struct {
    message_taker *take;
    void *context;
} taker;

void say_to(message_taker *take, void *context)
{
    taker.take = take;
    taker.context = context;
}

void say(const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    AUTO_FREE char *line = text_clean_copy(text);
    if (taker.take)
        taker.take(taker.context, line);
    else
        fprintf(stderr, "latmap: %s\n", line);
}

void say_warnings(const struct recording *recording)
{
    ARRAY_FOR_EACH (warning, &recording->warnings)
        if (!text_starts_with(warning->text, NO_CPI))
            say("%s", warning->text);
}

int conclude(struct error *error)
{
    static const int statuses[] = {
        [ERROR_FAILED] = EXIT_FAILED, [ERROR_USAGE] = EXIT_USAGE, [ERROR_NO_DATA] = EXIT_NO_DATA};
    if (!error)
        return EXIT_DONE;
    say("%s", error->message);
    int status = statuses[error->kind];
    error_free(error);
    return status;
}
