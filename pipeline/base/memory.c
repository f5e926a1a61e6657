#include "latmap/base/memory.h"

#include <stdio.h>
#include <string.h>

static void *or_abort(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return or_abort(calloc(count ? count : 1, size ? size : 1));
}

void *reallocate(void *old, size_t count, size_t size)
{
    return or_abort(reallocarray(old, count ? count : 1, size ? size : 1));
}

char *string_copy(const char *text)
{
    return or_abort(strdup(text));
}

char *string_vformat(const char *format, va_list arguments)
{
    char *text;
    return or_abort(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *string_format(const char *format, ...)
{
    return FORMAT_ARGUMENTS(format);
}
