#include "signature.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

static bool ends_in(const char *name, size_t length, const char *suffix)
{
    size_t size = strlen(suffix);
    return length >= size && !memcmp(name + length - size, suffix, size);
}

static size_t length_without_qualifiers(const char *name, size_t length)
{
    static const char *const qualifiers[] = {" noexcept", " &&",       " &",
                                             " restrict", " volatile", " const"};
    for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
        if (ends_in(name, length, qualifiers[i]))
            length -= strlen(qualifiers[i]);
    return length;
}

/* Where the parenthesis that closes at the end opens, or 0. */
static size_t last_group(const char *name, size_t length)
{
    if (!ends_in(name, length, ")"))
        return 0;
    for (size_t depth = 0; length--;) {
        if (name[length] == ')')
            depth++;
        else if (name[length] == '(' && !--depth)
            return length;
    }
    return 0;
}

/* Whether the first `length` bytes are a C++ function's name, which parameters would follow. */
static bool names_function(const char *name, size_t length)
{
    if (!length || strchr(" .:", name[length - 1]))
        return false;
    if (name[length - 1] == ')')
        return ends_in(name, length, "operator()");
    if (ends_in(name, length, "operator")) {
        size_t word = length - strlen("operator");
        return word && (isalnum((unsigned char)name[word - 1]) || name[word - 1] == '_');
    }
    /* Other languages qualify names with dots or slashes, or tag them as in "JS:*f". */
    const char *separator = name + strcspn(name, "./;:<([");
    return strchr("<([", *separator) || !strncmp(separator, "::", 2);
}

void signature_append_short(struct buffer *into, const char *name)
{
    const char *suffix = strstr(name, " [clone ");
    if (!suffix)
        suffix = name + strlen(name);
    size_t length = last_group(name, length_without_qualifiers(name, (size_t)(suffix - name)));
    if (!names_function(name, length)) {
        buffer_append_text(into, name);
        return;
    }
    buffer_append(into, name, length);
    buffer_append_text(into, suffix);
}

size_t signature_stable_length(const char *name)
{
    static const char *const numbered[] = {".isra.", ".constprop.", ".part.",  ".lto_priv.",
                                           ".llvm.", ".cold.",      ".__uniq."};
    size_t length = strlen(name), hash = strlen("::h") + 16;
    if (length > hash && text_starts_with(name + length - hash, "::h") &&
        strspn(name + length - 16, "0123456789abcdef") == 16)
        return length - hash;
    for (size_t i = 0; i < COUNT_OF(numbered); i++) {
        const char *at = strstr(name, numbered[i]);
        if (at && at > name && isdigit((unsigned char)at[strlen(numbered[i])]) &&
            (size_t)(at - name) < length)
            length = (size_t)(at - name);
    }
    const char *clone = strstr(name, " [clone .");
    return clone && clone > name && (size_t)(clone - name) < length ? (size_t)(clone - name)
                                                                    : length;
}
