/* In a static build, the linker puts these in place of glibc's functions that load modules. The
 * host's modules need the host's glibc, and can crash with ours. */
#include <grp.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define IN_PLACE_OF(name) __asm__("__wrap_" #name)

void *refuse_library(const char *path, int mode) IN_PLACE_OF(dlopen);
void *refuse_module(const char *path, int mode) IN_PLACE_OF(__libc_dlopen_mode);
const char *explain_refusal(void) IN_PLACE_OF(dlerror);
struct passwd *user_by_name(const char *name) IN_PLACE_OF(getpwnam);
struct passwd *user_by_id(uid_t id) IN_PLACE_OF(getpwuid);
int groups_of_user(const char *name, gid_t own, gid_t *groups, int *count)
    IN_PLACE_OF(getgrouplist);

void *refuse_library(const char *path, int mode)
{
    (void)path, (void)mode;
    return NULL;
}

/* glibc's own way in, as for the character set of a locale. */
void *refuse_module(const char *path, int mode)
{
    return refuse_library(path, mode);
}

const char *explain_refusal(void)
{
    return "a static latmap loads no libraries";
}

static struct passwd *find_user(const char *name, uid_t id)
{
    FILE *file = fopen("/etc/passwd", "re");
    if (!file)
        return NULL;
    struct passwd *entry;
    while ((entry = fgetpwent(file))) {
        /* Lines for NIS begin with a sign, and their empty numbers would read as root's. */
        bool is_local = !strchr("+-", entry->pw_name[0]);
        if (is_local && (name ? !strcmp(entry->pw_name, name) : entry->pw_uid == id))
            break;
    }
    fclose(file);
    return entry;
}

struct passwd *user_by_name(const char *name)
{
    return find_user(name, 0);
}

struct passwd *user_by_id(uid_t id)
{
    return find_user(NULL, id);
}

static bool has_member(const struct group *group, const char *name)
{
    for (char *const *member = group->gr_mem; *member; member++)
        if (!strcmp(*member, name))
            return true;
    return false;
}

int groups_of_user(const char *name, gid_t own, gid_t *groups, int *count)
{
    int room = *count;
    if (room > 0)
        groups[0] = own;
    *count = 1;
    FILE *file = fopen("/etc/group", "re");
    for (const struct group *group; file && (group = fgetgrent(file));) {
        if (strchr("+-", group->gr_name[0]) || group->gr_gid == own || !has_member(group, name))
            continue;
        if (*count < room)
            groups[*count] = group->gr_gid;
        ++*count;
    }
    if (file)
        fclose(file);
    return *count <= room ? *count : -1;
}
