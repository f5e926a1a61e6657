/*
 * Taking a directory for a recording, and giving it up. Another recorder may want it at the same
 * moment, and under sudo another user may change what its path leads to.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/sudo.h"
#include "store/snapshot/snapshot_dir.h"
#include "workdir.h"

#define LOCK_ATTEMPTS 20
#define CLAIM_ATTEMPTS 8

/* A reader holds the lock for an instant, to learn whether a recorder does. */
static bool lock_unless_taken(int directory)
{
    for (unsigned attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        if (!flock(directory, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK)
            return true;
        usleep(5000);
    }
    return false;
}

static struct error *cannot(const char *action, const char *path)
{
    return error_new(ERROR_FAILED, "cannot %s %s: %s; choose another place with -o", action, path,
                     strerror(errno));
}

static struct error *in_use(const char *path)
{
    return error_new(ERROR_FAILED,
                     "another latmap is recording into %s; choose another name with -o", path);
}

static struct error *open_locked(const char *path, struct workdir *workdir)
{
    const struct output_path *place = &workdir->place;
    descriptor_close(&workdir->descriptor);
    workdir->is_new = false;
    bool was_made = !mkdirat(place->folder, place->name, 0700);
    if (!was_made && errno != EEXIST)
        return cannot("create", path);
    workdir->descriptor = workdir_open_inside(place->folder, place->name);
    if (workdir->descriptor < 0 && (errno == ENOTDIR || errno == ELOOP))
        return error_new(ERROR_FAILED,
                         "%s is a file or a link, not a directory; choose another name with -o",
                         path);
    if (workdir->descriptor < 0 || faccessat(workdir->descriptor, ".", W_OK, AT_EACCESS))
        return cannot("write to", path);
    if (!lock_unless_taken(workdir->descriptor))
        return in_use(path);
    workdir->is_new = was_made;
    return NULL;
}

static bool is_still_in_place(const struct workdir *workdir)
{
    struct stat held, named;
    return !fstat(workdir->descriptor, &held) &&
           !fstatat(workdir->place.folder, workdir->place.name, &named, AT_SYMLINK_NOFOLLOW) &&
           is_same_inode(&held, &named);
}

static struct error *rename_aside(const char *path, struct workdir *workdir)
{
    const struct output_path *place = &workdir->place;
    for (unsigned number = 1;; number++) {
        AUTO_FREE char *aside = string_format("%s.%u", place->name, number);
        struct stat status;
        if (!fstatat(place->folder, aside, &status, AT_SYMLINK_NOFOLLOW))
            continue;
        if (renameat(place->folder, place->name, place->folder, aside))
            return error_new(ERROR_FAILED,
                             "%s holds an earlier recording that cannot be renamed: %s; choose "
                             "another name with -o",
                             path, strerror(errno));
        free(workdir->renamed);
        workdir->renamed = string_format("%s.%u", path, number);
        return NULL;
    }
}

/* Its owner could replace what root has written, and later reads back. */
static bool is_third_users(int directory)
{
    struct stat status;
    uid_t caller;
    gid_t group;
    return !geteuid() && !fstat(directory, &status) && status.st_uid &&
           !(sudo_caller(&caller, &group) && caller == status.st_uid);
}

static struct error *accept_if_empty(const char *path, const struct workdir *workdir)
{
    number_list segments = {0};
    ssize_t others = workdir_list(workdir->descriptor, &segments);
    ARRAY_FREE(&segments);
    if (others)
        return error_new(ERROR_FAILED,
                         "%s is not empty and is not a recording; choose another name with -o",
                         path);
    if (!workdir->is_new && is_third_users(workdir->descriptor))
        return error_new(ERROR_FAILED,
                         "%s belongs to another user; choose a name that is not taken with -o",
                         path);
    if (workdir->is_new && !workdir_hand_over(workdir->descriptor))
        return error_system(errno, "cannot hand %s to the user who called sudo", path);
    return NULL;
}

struct error *workdir_create(const char *path, struct workdir *workdir)
{
    return workdir_create_or_continue(path, workdir, NULL, NULL);
}

struct error *workdir_create_or_continue(const char *path, struct workdir *workdir,
                                         continuation_test *continues, void *context)
{
    *workdir = (struct workdir){.descriptor = -1};
    AUTO_FREE char *shown = string_copy(path);
    for (size_t length = strlen(shown); length > 1 && shown[length - 1] == '/';)
        shown[--length] = '\0';
    TRY(output_path_find(path, &workdir->place));
    for (unsigned attempt = 0; attempt < CLAIM_ATTEMPTS; attempt++) {
        TRY(open_locked(shown, workdir));
        /* The recorder whose lock we waited for may have renamed it, and begun a new one. */
        if (!is_still_in_place(workdir))
            continue;
        if (!workdir_recognise(workdir->descriptor) && !snapshot_dir_recognise(workdir->descriptor))
            return accept_if_empty(shown, workdir);
        if (continues && !is_third_users(workdir->descriptor) &&
            continues(context, workdir->descriptor))
            return NULL;
        TRY(rename_aside(shown, workdir));
    }
    return in_use(shown);
}

void workdir_close(struct workdir *workdir)
{
    const struct output_path *place = &workdir->place;
    if (workdir->is_new && is_still_in_place(workdir) &&
        !unlinkat(place->folder, place->name, AT_REMOVEDIR) && workdir->renamed)
        renameat(place->folder, basename(workdir->renamed), place->folder, place->name);
    descriptor_close(&workdir->descriptor);
    if (place->name) /* not if workdir_create was never called */
        output_path_close(&workdir->place);
    free(TAKE(workdir->renamed));
    workdir->is_new = false;
}
