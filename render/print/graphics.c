#include "graphics.h"

#include <dlfcn.h>
#include <string.h>

/* It brings cairo, pango and glib with it. */
#define LIBRARY "libpangocairo-1.0.so.0"

static struct error *explain_absence(void)
{
    return error_new(ERROR_FAILED,
                     "PNG and PDF need cairo 1.16 and pango 1.44 or later (%s); install "
                     "libpangocairo-1.0-0 (pango, outside Debian), or write SVG or HTML",
                     dlerror());
}

struct error *graphics_load(struct graphics *graphics)
{
    static const struct {
        const char *name;
        size_t offset;
    } functions[] = {
#define LOCATE(name) {#name, offsetof(struct graphics, name)},
        GRAPHICS_FUNCTIONS(LOCATE)
#undef LOCATE
    };
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return explain_absence();
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        void *address = dlsym(library, functions[i].name);
        if (!address)
            return explain_absence();
        memcpy((char *)graphics + functions[i].offset, &address, sizeof(address));
    }
    return NULL;
}
