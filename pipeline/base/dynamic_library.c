#include "dynamic_library.h"

#include <dlfcn.h>
#include <string.h>

bool dynamic_library_load(const char *file, const struct dynamic_function *functions, size_t count,
                          void *table)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    for (size_t i = 0; library && i < count; i++) {
        void *address = dlsym(library, functions[i].name);
        if (!address)
            return false;
        memcpy((char *)table + functions[i].offset, &address, sizeof(address));
    }
    return library;
}
