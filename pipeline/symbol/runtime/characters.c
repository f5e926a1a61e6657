#include "characters.h"

#include <iconv.h>

#include "base/units.h"

static bool is_surrogate(uint32_t unit, uint32_t first)
{
    return unit - first < 0x400;
}

/* glibc has only wide characters built in. A small image lacks its modules for the others. */
static size_t widen(const uint8_t *bytes, size_t length, unsigned width, uint32_t *wide)
{
    size_t count = 0;
    for (size_t i = 0; i < length; i++) {
        uint32_t unit = 0;
        memcpy(&unit, bytes + i * width, width);
        if (count && is_surrogate(wide[count - 1], 0xd800) && is_surrogate(unit, 0xdc00))
            unit = 0x10000 + ((wide[--count] - 0xd800) << 10) + (unit - 0xdc00);
        wide[count++] = unit;
    }
    return count;
}

bool characters_read(struct remote *remote, uint64_t address, uint64_t length, unsigned width,
                     char *text)
{
    uint8_t bytes[RUNTIME_NAME_SIZE * sizeof(uint32_t)];
    uint32_t wide[RUNTIME_NAME_SIZE];
    length = lesser(length, RUNTIME_NAME_SIZE);
    if (width > sizeof(*wide) || !remote_read(remote, address, bytes, length * width))
        return false;
    size_t size = widen(bytes, length, width, wide) * sizeof(*wide), room = RUNTIME_NAME_SIZE - 1;
    iconv_t converter = iconv_open("UTF-8//IGNORE", "WCHAR_T");
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): iconv's own way to fail */
    if (converter == (iconv_t)-1)
        return false;
    iconv(converter, &(char *){(char *)wide}, &size, &text, &room);
    iconv_close(converter);
    *text = '\0';
    return true;
}
