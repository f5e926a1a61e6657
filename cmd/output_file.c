#include "output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "latmap/base/file.h"
#include "latmap/base/text.h"

/* stdio forgets why a write failed, and the message needs it. */
static ssize_t write_and_remember(void *cookie, const char *bytes, size_t size)
{
    struct output_file *file = cookie;
    if (!file->failure && !write_fully(file->descriptor, bytes, size))
        file->failure = errno;
    return file->failure ? 0 : (ssize_t)size;
}

static mode_t default_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

/* `existing` is NULL if there is no file to replace. */
static int open_temporary(struct output_file *file, const char *path, const struct stat *existing)
{
    if (existing && access(path, W_OK))
        return -1;
    file->destination = existing ? realpath(path, NULL) : string_copy(path);
    if (!file->destination)
        return -1;
    int directory_length = (int)(basename(file->destination) - file->destination);
    file->temporary = string_format("%.*s.latmap-XXXXXX", directory_length, file->destination);
    int descriptor = mkostemp(file->temporary, O_CLOEXEC);
    /* Not every file system has modes, and the content matters more. */
    if (descriptor >= 0)
        (void)fchmod(descriptor, existing ? existing->st_mode & 0777 : default_mode());
    return descriptor;
}

static int open_path(struct output_file *file, const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return open_temporary(file, path, NULL);
    bool names_descriptor = text_starts_with(path, "/dev/std") ||
                            text_starts_with(path, "/dev/fd/") || text_starts_with(path, "/proc/");
    if (S_ISREG(status.st_mode) && !names_descriptor)
        return open_temporary(file, path, &status);
    return open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
}

static struct error *release(struct output_file *file)
{
    free(file->temporary);
    free(file->destination);
    if (!file->failure)
        return NULL;
    if (file->failure == EPIPE)
        return error_new(ERROR_FAILED, "cannot write %s: its reader closed the pipe early",
                         file->name);
    return error_new(ERROR_FAILED, "cannot write %s: %s; %s", file->name, strerror(file->failure),
                     file->failure == ENOSPC || file->failure == EDQUOT
                         ? "free some space, or choose another place with -o"
                         : "choose another place with -o");
}

struct error *output_file_open(struct output_file *file, const char *path)
{
    /* These would end the program without a word, and leave the temporary file behind. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    bool is_standard = !path || !strcmp(path, "-");
    *file = (struct output_file){.name = is_standard ? "to standard output" : path};
    file->descriptor = is_standard ? dup(STDOUT_FILENO) : open_path(file, path);
    if (file->descriptor < 0) {
        file->failure = errno;
        return release(file);
    }
    file->stream = fopencookie(file, "w", (cookie_io_functions_t){.write = write_and_remember});
    if (!file->stream)
        abort();
    return NULL;
}

struct error *output_file_close(struct output_file *file)
{
    fclose(file->stream);
    if (close(file->descriptor) && !file->failure)
        file->failure = errno;
    if (file->temporary && !file->failure && rename(file->temporary, file->destination))
        file->failure = errno;
    if (file->temporary && file->failure)
        unlink(file->temporary);
    return release(file);
}

struct error *output_file_finish(struct output_file *file, struct error *failure)
{
    if (!failure)
        return output_file_close(file);
    file->failure = ECANCELED;
    error_free(output_file_close(file));
    return failure;
}
