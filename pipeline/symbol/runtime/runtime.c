#include "runtime.h"

#include <unistd.h>

#include "base/units.h"

#define MOST_KEPT_FRAMES 131072

void runtime_find_symbols(Elf *elf, unsigned type, struct wanted_symbol *symbols, size_t count)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != type)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
            const char *name = symbol.st_shndx == SHN_UNDEF
                                   ? NULL
                                   : elf_strptr(elf, header.sh_link, symbol.st_name);
            for (size_t wanted = 0; name && wanted < count; wanted++)
                if (*name == *symbols[wanted].name && !strcmp(name, symbols[wanted].name))
                    symbols[wanted].address = symbol.st_value;
        }
    }
}

bool runtime_read_file(const struct elf_file *file, Elf *elf, uint64_t address, void *into,
                       size_t size)
{
    GElf_Phdr segment;
    for (int i = 0; address && gelf_getphdr(elf, i, &segment); i++) {
        uint64_t offset = address - segment.p_vaddr;
        if (segment.p_type != PT_LOAD || offset >= segment.p_memsz)
            continue;
        /* The loader fills the rest with zeroes. */
        size_t stored = lesser(size, excess(segment.p_filesz, offset));
        memset(into, 0, size);
        return pread(file->descriptor, into, stored, (off_t)(segment.p_offset + offset)) ==
               (ssize_t)stored;
    }
    return false;
}

struct kept_frame {
    struct runtime_frame_key key;
    frame_id frame;
};

frame_id *runtime_frame_entry(struct runtime *runtime, struct runtime_frame_key key)
{
    if (!runtime->frames.key_size)
        runtime->frames = TABLE_OF(struct kept_frame, key);
    if (runtime->frames.count == MOST_KEPT_FRAMES)
        table_clear(&runtime->frames);
    return &((struct kept_frame *)table_insert(&runtime->frames, &key, NULL))->frame;
}

frame_id runtime_add_frame(struct runtime *runtime, struct runtime_frame frame)
{
    struct catalog *catalog = runtime->catalog;
    struct frame interned = {frame.marks, .line = frame.line, .kind = FRAME_JIT};
    interned.name = catalog_add_string(catalog, frame.name);
    interned.module = catalog_add_string(catalog, frame.module);
    interned.file = catalog_add_string(catalog, frame.file ?: "");
    return catalog_add_frame(catalog, &interned);
}

frame_id runtime_unknown_frame(struct runtime *runtime)
{
    return catalog_add_frame(runtime->catalog, &(struct frame){.name = catalog_add_string(
                                                                   runtime->catalog, "[unknown]")});
}
