#include "latmap/store/workdir.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "latmap/base/file.h"
#include "latmap/base/text.h"
#include "latmap/store/snapshot_dir.h"

#define SEGMENT_PREFIX "segment-"
#define SEGMENT_NAME SEGMENT_PREFIX "%06u.latmap"
#define OVERVIEW_PREFIX "overview-"
#define OVERVIEW_NAME OVERVIEW_PREFIX "%06u-%06u.latmap"
#define DRAFT_NAME "merging.tmp"
#define LOCK_ATTEMPTS 20

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static bool parse_segment_name(const char *name, uint32_t *number)
{
    if (!text_starts_with(name, SEGMENT_PREFIX))
        return false;
    *number = (uint32_t)strtoul(name + strlen(SEGMENT_PREFIX), NULL, 10);
    AUTO_FREE char *expected = string_format(SEGMENT_NAME, *number);
    return !strcmp(name, expected);
}

static bool is_overview_name(const char *name)
{
    if (!text_starts_with(name, OVERVIEW_PREFIX))
        return false;
    char *rest;
    uint32_t first = (uint32_t)strtoul(name + strlen(OVERVIEW_PREFIX), &rest, 10);
    uint32_t last = *rest ? (uint32_t)strtoul(rest + 1, NULL, 10) : 0;
    AUTO_FREE char *expected = string_format(OVERVIEW_NAME, first, last);
    return !strcmp(name, expected);
}

static DIR *open_listing(int directory)
{
    int descriptor = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return descriptor < 0 ? NULL : fdopendir(descriptor);
}

/* NULL after the last. */
static const char *next_overview(DIR *listing)
{
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (is_overview_name(entry->d_name))
            return entry->d_name;
    return NULL;
}

ssize_t workdir_list(int directory, number_list *numbers)
{
    AUTO_CLOSEDIR DIR *listing = open_listing(directory);
    if (!listing)
        return -1;
    ssize_t others = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        uint32_t number;
        if (parse_segment_name(entry->d_name, &number))
            ARRAY_PUSH(numbers, number);
        else if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
                 !is_overview_name(entry->d_name))
            others++;
    }
    ARRAY_SORT(numbers, compare_numbers);
    return others;
}

bool workdir_give_to_sudo_caller(int descriptor)
{
    const char *user_text = getenv("SUDO_UID"), *group_text = getenv("SUDO_GID");
    uint64_t user, group;
    if (geteuid() != 0 || !user_text || !text_to_number(user_text, &user))
        return true;
    if (!group_text || !text_to_number(group_text, &group))
        group = (gid_t)-1;
    /* A file system without owners, or a user namespace without that user, keeps it as it is. */
    return !fchown(descriptor, (uid_t)user, (gid_t)group) || errno == EPERM || errno == EINVAL;
}

static int create_file(int directory, const char *name)
{
    int descriptor = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor >= 0 && !workdir_give_to_sudo_caller(descriptor))
        descriptor_close(&descriptor);
    return descriptor;
}

int workdir_create_segment(int directory, uint32_t number)
{
    AUTO_FREE char *name = string_format(SEGMENT_NAME, number);
    return create_file(directory, name);
}

int workdir_open_segment(int directory, uint32_t number)
{
    AUTO_FREE char *name = string_format(SEGMENT_NAME, number);
    return openat(directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int workdir_open_own_segment(int directory, uint32_t number)
{
    AUTO_FREE char *name = string_format(SEGMENT_NAME, number);
    return openat(directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
}

bool workdir_delete_segment(int directory, uint32_t number)
{
    AUTO_FREE char *name = string_format(SEGMENT_NAME, number);
    return !unlinkat(directory, name, 0);
}

int workdir_create_draft(int directory)
{
    workdir_delete_draft(directory);
    return create_file(directory, DRAFT_NAME);
}

bool workdir_adopt_draft(int directory, uint32_t number)
{
    AUTO_FREE char *name = string_format(SEGMENT_NAME, number);
    return !renameat(directory, DRAFT_NAME, directory, name);
}

void workdir_delete_draft(int directory)
{
    unlinkat(directory, DRAFT_NAME, 0);
}

bool workdir_adopt_overview(int directory, struct segment_span span)
{
    AUTO_FREE char *name = string_format(OVERVIEW_NAME, span.first, span.last);
    return !renameat(directory, DRAFT_NAME, directory, name);
}

int workdir_open_overview(int directory, struct segment_span span)
{
    AUTO_FREE char *name = string_format(OVERVIEW_NAME, span.first, span.last);
    return openat(directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
}

bool workdir_is_being_recorded(int directory)
{
    AUTO_CLOSE int probe = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return probe >= 0 && flock(probe, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
}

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

static struct error *open_locked(const char *path, struct workdir *workdir)
{
    if (!mkdir(path, 0700))
        workdir->created = string_copy(path);
    else if (errno != EEXIST)
        return error_new(ERROR_FAILED, "cannot create %s: %s; choose another place with -o", path,
                         strerror(errno));
    workdir->descriptor = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (workdir->descriptor < 0 && (errno == ENOTDIR || errno == ELOOP))
        return error_new(ERROR_FAILED,
                         "%s is a file or a link, not a directory; choose another name with -o",
                         path);
    if (workdir->descriptor < 0 || faccessat(workdir->descriptor, ".", W_OK, AT_EACCESS))
        return error_new(ERROR_FAILED, "cannot write to %s: %s; choose another place with -o", path,
                         strerror(errno));
    if (!lock_unless_taken(workdir->descriptor))
        return error_new(ERROR_FAILED,
                         "another latmap is recording into %s; choose another name with -o", path);
    if (workdir->created && !workdir_give_to_sudo_caller(workdir->descriptor))
        return error_system(errno, "cannot hand %s to the user who called sudo", path);
    return NULL;
}

static struct error *rename_aside(const char *path, struct workdir *workdir)
{
    for (unsigned number = 1;; number++) {
        AUTO_FREE char *aside = string_format("%s.%u", path, number);
        struct stat status;
        if (!lstat(aside, &status))
            continue;
        if (rename(path, aside))
            return error_new(ERROR_FAILED,
                             "%s holds an earlier recording that cannot be renamed: %s; choose "
                             "another name with -o",
                             path, strerror(errno));
        workdir->renamed = TAKE(aside);
        return NULL;
    }
}

struct error *workdir_create(const char *path, struct workdir *workdir)
{
    *workdir = (struct workdir){.descriptor = -1};
    AUTO_FREE char *name = string_copy(path);
    for (size_t length = strlen(name); length > 1 && name[length - 1] == '/';)
        name[--length] = '\0';
    TRY(open_locked(name, workdir));

    number_list segments = {0};
    ssize_t others = workdir_list(workdir->descriptor, &segments);
    AUTO_CLOSEDIR DIR *listing = open_listing(workdir->descriptor);
    bool is_recording =
        segments.count > 0 || next_overview(listing) || snapshot_dir_recognise(workdir->descriptor);
    ARRAY_FREE(&segments);
    if (is_recording) {
        TRY(rename_aside(name, workdir));
        descriptor_close(&workdir->descriptor);
        return open_locked(name, workdir);
    }
    if (others)
        return error_new(ERROR_FAILED,
                         "%s is not empty and is not a recording; choose another name with -o",
                         name);
    return NULL;
}

void workdir_discard(struct workdir *workdir)
{
    number_list segments = {0};
    workdir_list(workdir->descriptor, &segments);
    ARRAY_FOR_EACH (number, &segments)
        workdir_delete_segment(workdir->descriptor, *number);
    ARRAY_FREE(&segments);
    AUTO_CLOSEDIR DIR *listing = open_listing(workdir->descriptor);
    for (const char *name; (name = next_overview(listing));)
        unlinkat(workdir->descriptor, name, 0);
}

void workdir_close(struct workdir *workdir)
{
    if (workdir->created && !rmdir(workdir->created) && workdir->renamed)
        rename(workdir->renamed, workdir->created);
    descriptor_close(&workdir->descriptor);
    free(TAKE(workdir->created));
    free(TAKE(workdir->renamed));
}
