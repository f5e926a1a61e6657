#include "latmap/symbol/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "latmap/base/file.h"
#include "latmap/symbol/beneath.h"

struct search {
    struct elf_file *debug;
    const struct elf_file *file;
    int root;
    const char *path;
    const char *link; /* NULL without .gnu_debuglink */
    GElf_Word link_checksum;
};

static uint32_t checksum_of(int descriptor)
{
    uint8_t block[16384];
    uLong checksum = 0;
    for (ssize_t size; (size = read_fully(descriptor, block, sizeof(block))) > 0;)
        checksum = crc32(checksum, block, (uInt)size);
    return (uint32_t)checksum;
}

static bool is_same_file(int a, int b)
{
    struct stat first, second;
    return !fstat(a, &first) && !fstat(b, &second) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool belongs(const struct search *search)
{
    if (is_same_file(search->debug->descriptor, search->file->descriptor))
        return false;
    if (search->file->build_id.size)
        return build_id_equal(&search->file->build_id, &search->debug->build_id);
    return checksum_of(search->debug->descriptor) == search->link_checksum;
}

__attribute__((format(printf, 2, 3))) static bool try_path(const struct search *search,
                                                           const char *format, ...)
{
    AUTO_FREE char *path = FORMAT_ARGUMENTS(format);
    if (elf_file_adopt(search->debug, open_beneath(search->root, path)) && belongs(search))
        return true;
    elf_file_close(search->debug);
    return false;
}

static bool search_beneath(struct search *search, int root)
{
    search->root = root;
    char id[BUILD_ID_TEXT_SIZE];
    build_id_format(&search->file->build_id, id);
    if (id[0] && try_path(search, DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2))
        return true;

    const char *path = search->path, *link = search->link, *slash = strrchr(path, '/');
    if (!link || !slash || strchr(link, '/'))
        return false;
    int length = (int)(slash - path);
    return try_path(search, "%.*s/%s", length, path, link) ||
           try_path(search, "%.*s/.debug/%s", length, path, link) ||
           try_path(search, DEBUG_DIRECTORY "%.*s/%s", length, path, link);
}

bool debug_file_open(struct elf_file *debug, const struct elf_file *file, const char *path,
                     int root)
{
    *debug = CLOSED_ELF_FILE;
    AUTO_ELF_END Elf *elf = elf_file_begin(file);
    if (!elf)
        return false;
    struct search search = {.debug = debug, .file = file, .path = path};
    search.link = dwelf_elf_gnu_debuglink(elf, &search.link_checksum);

    AUTO_CLOSE int own_root = open("/", O_PATH | O_CLOEXEC);
    return search_beneath(&search, root) || search_beneath(&search, own_root);
}
