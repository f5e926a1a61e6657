#include "address.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

#define PASSWORD "LATMAP_PASSWORD"
#define PASSWORD_FILE "LATMAP_PASSWORD_FILE"
#define LONGEST_PASSWORD 4096
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define WORD LETTERS DIGITS "_"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const struct scheme {
    const char *prefix, *protocol, *product;
    enum store_kind kind;
    unsigned port;
} schemes[] = {
    {"clickhouse://", "http", "ClickHouse", STORE_CLICKHOUSE, 8123},
    {"clickhouse+https://", "https", "ClickHouse", STORE_CLICKHOUSE, 8443},
    {"pyroscope://", "http", "Pyroscope", STORE_PYROSCOPE, 4040},
    {"pyroscope+https://", "https", "Pyroscope", STORE_PYROSCOPE, 443},
};

bool address_recognise(const char *text)
{
    size_t length = strspn(text, LETTERS "+");
    /* Nor is a store's URL that lacks a slash. */
    bool names_store = text_starts_with(text, "clickhouse") || text_starts_with(text, "pyroscope");
    return length && text_starts_with(text + length, names_store ? ":/" : "://");
}

static struct error *refuse(const char *cause)
{
    return error_new(ERROR_USAGE,
                     "%s; write clickhouse://[USER@]HOST[:PORT]/DATABASE or "
                     "pyroscope://[USER@]HOST[:PORT], with +https before :// for TLS",
                     cause);
}

/* Takes the characters of `set` that `*text` begins with. */
static char *take(const char **text, const char *set)
{
    size_t length = strspn(*text, set);
    *text += length;
    return string_format("%.*s", (int)length, *text - length);
}

static struct error *take_user(const char **text, struct address *address)
{
    const char *end = strrchr(*text, '@');
    if ((end && memchr(*text, ':', (size_t)(end - *text))) || strchr(*text, '?'))
        return error_new(
            ERROR_USAGE,
            "a URL takes no password and no parameters, as every user can read a command line; put "
            "the password in a file, and name that in " PASSWORD_FILE);
    if (!end)
        return NULL;
    address->user = string_format("%.*s", (int)(end - *text), *text);
    *text = end + 1;
    return NULL;
}

static struct error *take_host(const char **text, const struct scheme *scheme,
                               struct address *address)
{
    AUTO_FREE char *host = take(text, **text == '[' ? DIGITS "abcdefABCDEF:.[" : WORD ".-");
    bool is_bracketed = *host == '[';
    if (!*host || (is_bracketed && *(*text)++ != ']'))
        return refuse("the URL names no host");
    uint64_t port = scheme->port;
    if (**text == ':') {
        ++*text;
        AUTO_FREE char *digits = take(text, DIGITS);
        if (!text_to_number(digits, &port) || !port || port > UINT16_MAX)
            return refuse("the URL's port is not a number from 1 to 65535");
    }
    AUTO_FREE char *place = string_format("%s%s:%u", host, is_bracketed ? "]" : "", (unsigned)port);
    address->origin = string_format("%s://%s", scheme->protocol, place);
    address->name = string_format("%s at %s", scheme->product, place);
    return **text && **text != '/'
               ? refuse("the URL's host or port has a character that none can have")
               : NULL;
}

struct error *address_parse(const char *text, struct address *address)
{
    *address = (struct address){.url = text};
    const struct scheme *scheme = schemes;
    while (strncasecmp(text, scheme->prefix, strlen(scheme->prefix)) != 0)
        if (++scheme == schemes + COUNT_OF(schemes))
            return refuse("the URL does not begin as that of a store does");
    address->kind = scheme->kind;
    text += strlen(scheme->prefix);
    TRY(take_user(&text, address));
    TRY(take_host(&text, scheme, address));
    if (scheme->kind == STORE_PYROSCOPE) {
        address->path = take(&text, WORD "./-");
        for (size_t end = strlen(address->path); end && address->path[end - 1] == '/';)
            address->path[--end] = '\0';
        return *text ? refuse("the URL's path may have only letters, digits and _ . / -") : NULL;
    }
    text += *text == '/';
    address->path = take(&text, WORD "-");
    if (text[*text == '/'])
        return refuse("a database's name may have only letters, digits, _ and -");
    return *address->path ? NULL : refuse("the URL names no database");
}

struct error *address_read_password(struct address *address)
{
    const char *path = getenv(PASSWORD_FILE);
    if (!path || !*path) {
        const char *password = getenv(PASSWORD);
        address->password = password && *password ? string_copy(password) : NULL;
        return NULL;
    }
    char text[LONGEST_PASSWORD + 1];
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? -1 : read_fully(file, text, sizeof(text));
    /* The variable may hold the password itself, by mistake. */
    if (size < 0)
        return error_system(errno, "cannot read the file that " PASSWORD_FILE " names");
    bool is_too_long = size > LONGEST_PASSWORD;
    while (size && (text[size - 1] == '\n' || text[size - 1] == '\r'))
        size--;
    if (is_too_long || !size || memchr(text, '\n', (size_t)size) ||
        memchr(text, '\0', (size_t)size))
        return error_new(ERROR_FAILED,
                         "%s must hold the password alone, as one line of UTF-8 of up to %d bytes",
                         path, LONGEST_PASSWORD);
    text[size] = '\0';
    address->password =
        string_copy(text + (text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0));
    return NULL;
}

void address_hide_password(void)
{
    unsetenv(PASSWORD);
    unsetenv(PASSWORD_FILE);
}

void address_free(struct address *address)
{
    free(address->origin);
    free(address->path);
    free(address->name);
    free(address->user);
    free(address->password);
    *address = (struct address){0};
}
