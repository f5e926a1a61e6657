#include "latmap/symbol/elf_limits.h"

#include <endian.h>
#include <unistd.h>

#include "latmap/base/text.h"
#include "latmap/symbol/elf_file.h"

#define MAX_TABLE_BYTES (UINT64_C(1) << 30)

/* Only object files need more than 65535 headers, and libelf would make room for all at once. */
static bool has_few_headers(int descriptor)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;
    if (pread(descriptor, &header, sizeof(header), 0) != sizeof(header))
        return false;
    if (header.wide.e_ident[EI_CLASS] == ELFCLASS32)
        return header.narrow.e_phnum != PN_XNUM &&
               (header.narrow.e_shnum || !header.narrow.e_shoff);
    return header.wide.e_phnum != PN_XNUM && (header.wide.e_shnum || !header.wide.e_shoff);
}

static uint64_t size_in_memory(int descriptor, Elf *elf, const GElf_Shdr *header, const char *name)
{
    bool is_gnu_style = text_starts_with(name, ".zdebug");
    if (!is_gnu_style && !(header->sh_flags & SHF_COMPRESSED))
        return header->sh_size;
    union {
        Elf32_Chdr narrow;
        Elf64_Chdr wide;
        struct __attribute__((packed)) {
            char magic[4];
            uint64_t size;
        } gnu;
    } start = {0};
    if (pread(descriptor, &start, sizeof(start), (off_t)header->sh_offset) < 0)
        return UINT64_MAX;
    uint64_t unpacked = !(header->sh_flags & SHF_COMPRESSED) ? be64toh(start.gnu.size)
                        : gelf_getclass(elf) == ELFCLASS32   ? start.narrow.ch_size
                                                             : start.wide.ch_size;
    return unpacked > header->sh_size ? unpacked : header->sh_size;
}

static bool is_table(const GElf_Shdr *header)
{
    uint32_t type = header->sh_type;
    return type == SHT_SYMTAB || type == SHT_DYNSYM || type == SHT_STRTAB || type == SHT_NOTE ||
           (type == SHT_RELA && (header->sh_flags & SHF_ALLOC));
}

static bool is_read_by_name(const char *name)
{
    static const char *const prefixes[] = {".plt",         ".iplt",        ".eh_frame",
                                           ".gnu.version", ".debug_frame", ".zdebug_frame",
                                           ".gnu_debug"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(name, prefixes[i]))
            return true;
    return false;
}

static void charge(uint64_t *left, uint64_t size, Elf_Scn *section, GElf_Shdr *header)
{
    if (size <= *left) {
        *left -= size;
        return;
    }
    header->sh_type = SHT_NOBITS;
    header->sh_size = header->sh_flags = 0;
    gelf_update_shdr(section, header);
}

Elf *elf_begin_within_limits(int descriptor)
{
    elf_version(EV_CURRENT);
    Elf *elf = has_few_headers(descriptor) ? elf_begin(descriptor, ELF_C_READ, NULL) : NULL;
    uint64_t left = MAX_TABLE_BYTES;
    GElf_Shdr header;
    /* These first, because the names of sections are in one of them. */
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && is_table(&header))
            charge(&left, size_in_memory(descriptor, elf, &header, ""), section, &header);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = elf_section_name(elf, section, &header);
        if (header.sh_type != SHT_NOBITS && is_read_by_name(name))
            charge(&left, size_in_memory(descriptor, elf, &header, name), section, &header);
    }
    return elf;
}
