#include "latmap/symbol/mini_debug.h"

#include <lzma.h>
#include <sys/mman.h>

#include "latmap/base/file.h"

#define MAX_UNPACKED_SIZE (64u << 20)
/* Enough for what xz -9 packed. */
#define MAX_DECODER_MEMORY (80u << 20)

static bool unpack(int descriptor, const Elf_Data *packed)
{
    CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_stream_decoder(&stream, MAX_DECODER_MEMORY, 0);
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    while (result == LZMA_OK) {
        uint8_t block[16384];
        stream.next_out = block;
        stream.avail_out = sizeof(block);
        result = lzma_code(&stream, LZMA_FINISH);
        if (stream.total_out > MAX_UNPACKED_SIZE ||
            !write_fully(descriptor, block, sizeof(block) - stream.avail_out))
            return false;
    }
    return result == LZMA_STREAM_END;
}

bool mini_debug_open(struct elf_file *debug, const struct elf_file *file)
{
    *debug = CLOSED_ELF_FILE;
    AUTO_ELF_END Elf *elf = elf_file_begin(file);
    GElf_Shdr header;
    Elf_Scn *section = elf_section_named(elf, ".gnu_debugdata", &header);
    Elf_Data *packed =
        section && header.sh_size <= MAX_UNPACKED_SIZE ? elf_rawdata(section, NULL) : NULL;
    if (!packed || !packed->d_buf)
        return false;
    int descriptor = memfd_create("gnu_debugdata", MFD_CLOEXEC);
    if (descriptor >= 0 && !unpack(descriptor, packed))
        descriptor_close(&descriptor);
    return elf_file_adopt(debug, descriptor);
}
