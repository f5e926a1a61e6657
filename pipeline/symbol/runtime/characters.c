#include "characters.h"

#include <iconv.h>

#include "base/units.h"

bool characters_read(struct remote *remote, uint64_t address, uint64_t length, unsigned width,
                     char *text)
{
    char bytes[RUNTIME_NAME_SIZE * sizeof(uint32_t)], *from = bytes, *to = text;
    size_t size = lesser(length, RUNTIME_NAME_SIZE) * width, room = RUNTIME_NAME_SIZE - 1;
    if (size > sizeof(bytes) || !remote_read(remote, address, bytes, size))
        return false;
    /* Nearly all names are ASCII, and glibc loads a module for each call with anything else. */
    size_t plain = 0;
    while (width == 1 && plain < lesser(size, room) && !(bytes[plain] & 0x80))
        plain++;
    to = mempcpy(to, bytes, plain);
    *to = '\0';
    if (plain == lesser(size, room))
        return true;
    from += plain, size -= plain, room -= plain;
    iconv_t converter = iconv_open("UTF-8//IGNORE", width == 1   ? "LATIN1"
                                                    : width == 2 ? "UTF-16LE"
                                                                 : "UTF-32LE");
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): iconv's own way to fail */
    if (converter == (iconv_t)-1)
        return false;
    iconv(converter, &from, &size, &to, &room);
    iconv_close(converter);
    *to = '\0';
    return true;
}
