#include "graphics.h"

#include <dlfcn.h>

/* It brings cairo, pango and glib with it. */
#define LIBRARY "libpangocairo-1.0.so.0"

struct error *graphics_load(struct graphics *graphics)
{
    static const struct dynamic_function functions[] = {
#define LOCATE(name) {#name, offsetof(struct graphics, name)},
        GRAPHICS_FUNCTIONS(LOCATE)
#undef LOCATE
    };
    if (dynamic_library_load(LIBRARY, functions, COUNT_OF(functions), graphics))
        return NULL;
    return error_new(ERROR_FAILED,
                     "PNG and PDF need cairo 1.16 and pango 1.44 or later (%s); install "
                     "libpangocairo-1.0-0 (pango, outside Debian), or write SVG or HTML",
                     dlerror());
}
