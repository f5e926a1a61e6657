#include "workdir.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/sudo.h"
#include "base/text.h"

#define SEGMENT_PREFIX "segment-"
#define SEGMENT_NAME SEGMENT_PREFIX "%06u.latmap"
#define ROLLUP_PREFIX "overview-"
#define ROLLUP_NAME ROLLUP_PREFIX "%06u-%06u.latmap"
#define CURSOR_PREFIX "pushed-"
#define DRAFT_NAME "merging.tmp"
#define TAIL_NAME "latest-batches.tmp"

static bool parse_segment_name(const char *name, uint32_t *number)
{
    if (!text_starts_with(name, SEGMENT_PREFIX))
        return false;
    *number = (uint32_t)strtoul(name + strlen(SEGMENT_PREFIX), NULL, 10);
    AUTO_FREE char *expected = string_format(SEGMENT_NAME, *number);
    return *number && !strcmp(name, expected);
}

static bool parse_rollup_name(const char *text, struct rollup_name *name)
{
    if (!text_starts_with(text, ROLLUP_PREFIX))
        return false;
    char *rest;
    name->seconds = (uint32_t)strtoul(text + strlen(ROLLUP_PREFIX), &rest, 10);
    name->last = *rest ? (uint32_t)strtoul(rest + 1, NULL, 10) : 0;
    AUTO_FREE char *expected = string_format(ROLLUP_NAME, name->seconds, name->last);
    return !strcmp(text, expected);
}

static bool is_dots(const char *name)
{
    return !strcmp(name, ".") || !strcmp(name, "..");
}

int workdir_open_inside(int directory, const char *name)
{
    return openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static DIR *open_listing(int directory)
{
    int descriptor = workdir_open_inside(directory, ".");
    return descriptor < 0 ? NULL : fdopendir(descriptor);
}

rollup_names workdir_list_rollups(int directory)
{
    AUTO_CLOSEDIR DIR *listing = open_listing(directory);
    rollup_names names = {0};
    struct rollup_name name;
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (parse_rollup_name(entry->d_name, &name))
            ARRAY_PUSH(&names, name);
    return names;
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
        else if (!is_dots(entry->d_name) &&
                 !parse_rollup_name(entry->d_name, &(struct rollup_name){0}) &&
                 !text_starts_with(entry->d_name, CURSOR_PREFIX))
            others++;
    }
    ARRAY_SORT(numbers, compare_numbers);
    return others;
}

bool workdir_is_empty(int directory)
{
    AUTO_CLOSEDIR DIR *listing = open_listing(directory);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (!is_dots(entry->d_name)) {
            errno = ENOTEMPTY;
            return false;
        }
    }
    return listing;
}

bool workdir_hand_over(int directory)
{
    return workdir_is_empty(directory) && sudo_give_to_caller(directory);
}

/* Looks first, because merely opening a device can do harm. */
static int open_regular(int directory, const char *name, bool follows_link)
{
    struct stat status;
    if (fstatat(directory, name, &status, follows_link ? 0 : AT_SYMLINK_NOFOLLOW))
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISLNK(status.st_mode) ? ELOOP : S_ISDIR(status.st_mode) ? EISDIR : EMEDIUMTYPE;
        return -1;
    }
    return openat(directory, name,
                  O_RDONLY | O_CLOEXEC | O_NONBLOCK | (follows_link ? 0 : O_NOFOLLOW));
}

static int create_file(int directory, const char *name)
{
    /* With O_APPEND, a file that another program empties stays too short, and so is noticed. */
    int descriptor =
        openat(directory, name, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor >= 0 && !sudo_give_to_caller(descriptor))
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
    return open_regular(directory, name, true);
}

int workdir_open_own_segment(int directory, uint32_t number)
{
    AUTO_FREE char *name = string_format(SEGMENT_NAME, number);
    return open_regular(directory, name, false);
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

bool workdir_adopt_rollup(int directory, struct rollup_name name)
{
    AUTO_FREE char *text = string_format(ROLLUP_NAME, name.seconds, name.last);
    return !renameat(directory, DRAFT_NAME, directory, text);
}

int workdir_open_rollup(int directory, struct rollup_name name)
{
    AUTO_FREE char *text = string_format(ROLLUP_NAME, name.seconds, name.last);
    return open_regular(directory, text, false);
}

void workdir_delete_rollup(int directory, struct rollup_name name)
{
    AUTO_FREE char *text = string_format(ROLLUP_NAME, name.seconds, name.last);
    unlinkat(directory, text, 0);
}

int workdir_open_cursor(int directory, uint32_t store)
{
    AUTO_FREE char *name = string_format(CURSOR_PREFIX "%08x", store);
    descriptor_close(&(int){create_file(directory, name)});
    AUTO_CLOSE int found = open_regular(directory, name, false);
    struct stat status;
    /* Root writes to no file that the directory's owner has linked here from elsewhere. */
    if (found < 0 || fstat(found, &status) || status.st_nlink != 1)
        return -1;
    AUTO_FREE char *same = string_format("/proc/self/fd/%d", found);
    return open(same, O_RDWR | O_CLOEXEC);
}

int workdir_create_tail(int directory)
{
    return create_file(directory, TAIL_NAME);
}

int workdir_open_tail(int directory)
{
    return open_regular(directory, TAIL_NAME, false);
}

void workdir_delete_tail(int directory)
{
    unlinkat(directory, TAIL_NAME, 0);
}

bool workdir_recognise(int directory)
{
    number_list segments = {0};
    ssize_t others = workdir_list(directory, &segments);
    free(segments.items);
    rollup_names rollups = workdir_list_rollups(directory);
    free(rollups.items);
    int leftovers = !faccessat(directory, DRAFT_NAME, F_OK, AT_EACCESS) +
                    !faccessat(directory, TAIL_NAME, F_OK, AT_EACCESS);
    return segments.count || rollups.count || (leftovers && others == leftovers);
}

bool workdir_is_being_recorded(int directory)
{
    AUTO_CLOSE int probe = workdir_open_inside(directory, ".");
    return probe >= 0 && flock(probe, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
}

struct error *workdir_check_segment(int directory, uint32_t number, uint64_t bytes)
{
    AUTO_FREE char *name = string_format(SEGMENT_NAME, number);
    struct stat status;
    bool is_gone = fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW);
    if (is_gone && errno != ENOENT)
        return error_system(errno, "cannot find the workdir's %s", name);
    if (!is_gone && (uint64_t)status.st_size == bytes)
        return NULL;
    return error_new(ERROR_FAILED,
                     "the workdir's %s was %s by another program, so the recording is not whole; "
                     "record again, with -o in a place that nothing cleans up",
                     name, is_gone ? "removed" : "changed");
}

void workdir_discard(struct workdir *workdir)
{
    number_list segments = {0};
    workdir_list(workdir->descriptor, &segments);
    ARRAY_FOR_EACH (number, &segments)
        workdir_delete_segment(workdir->descriptor, *number);
    ARRAY_FREE(&segments);
    rollup_names rollups = workdir_list_rollups(workdir->descriptor);
    ARRAY_FOR_EACH (name, &rollups)
        workdir_delete_rollup(workdir->descriptor, *name);
    ARRAY_FREE(&rollups);
}

uint64_t workdir_size(int directory)
{
    number_list numbers = {0};
    uint64_t bytes = 0;
    workdir_list(directory, &numbers);
    ARRAY_FOR_EACH (number, &numbers) {
        AUTO_CLOSE int segment = workdir_open_own_segment(directory, *number);
        struct stat status;
        bytes += fstat(segment, &status) ? 0 : (uint64_t)status.st_size;
    }
    ARRAY_FREE(&numbers);
    return bytes;
}
