#include "user.h"

#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/sudo.h"
#include "base/text.h"

#define NOBODYS_GROUP 65534

static void list_groups(struct user *user, gid_t listed_group)
{
    int count = NGROUPS_MAX - 1;
    AUTO_FREE gid_t *groups = allocate((size_t)count, sizeof(*groups));
    count = getgrouplist(user->name, listed_group, groups, &count);
    for (int i = 0; i < count; i++)
        ARRAY_PUSH(&user->groups, groups[i]);
}

/* A user may have no entry, as in a container. */
static void describe(struct user *user, uid_t id, gid_t group, const struct passwd *entry)
{
    gid_t listed_group = entry ? entry->pw_gid : NOBODYS_GROUP;
    *user = (struct user){entry ? string_copy(entry->pw_name) : string_format("%u", id),
                          string_copy(entry ? entry->pw_dir : "/"), id,
                          group == NO_GROUP ? listed_group : group};
    if (entry)
        list_groups(user, listed_group);
}

static struct error *choose_caller(struct user *user)
{
    uid_t id;
    gid_t group;
    if (sudo_caller(&id, &group)) {
        /* Two names may share a number. */
        const struct passwd *entry = getpwnam(getenv("SUDO_USER") ?: "");
        describe(user, id, group, entry && entry->pw_uid == id ? entry : getpwuid(id));
        return NULL;
    }
    const char *text = getenv("SUDO_UID");
    if (geteuid() || !text || !*text || !strcmp(text, "0"))
        return NULL;
    return error_new(
        ERROR_USAGE,
        "SUDO_UID is '%s', which is no user's number; say who runs COMMAND with --user", text);
}

struct error *user_choose(const char *name, struct user *user)
{
    *user = (struct user){0};
    if (!name)
        return choose_caller(user);
    uint64_t number = 0;
    const struct passwd *entry = getpwnam(name);
    if (!entry && (!text_to_number(name, &number) || number >= UINT32_MAX))
        return error_new(ERROR_USAGE, "--user: there is no user '%s'; %s", name,
                         LATMAP_STATIC ? "a static latmap reads only /etc/passwd, so give a number"
                                       : "getent passwd lists them");
    uid_t id = entry ? entry->pw_uid : (uid_t)number;
    if (id == geteuid())
        return NULL;
    if (geteuid())
        return error_new(ERROR_USAGE, "--user %s needs root; run latmap with sudo", name);
    describe(user, id, NO_GROUP, entry ?: getpwuid(id));
    return NULL;
}

bool user_become(const struct user *user)
{
    /* A change of user leaves the inheritable set, and under some secure bits every set. */
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return !user->name ||
           (!setgroups(user->groups.count, user->groups.items) &&
            !setresgid(user->group, user->group, user->group) &&
            !setresuid(user->id, user->id, user->id) && !syscall(SYS_capset, &header, none));
}

void user_set_environment(const struct user *user)
{
    static const char *const of_root[] = {"SUDO_UID",     "SUDO_GID", "SUDO_USER", "SUDO_HOME",
                                          "SUDO_COMMAND", "SUDO_TTY", "MAIL"};
    for (size_t i = 0; i < COUNT_OF(of_root); i++)
        unsetenv(of_root[i]);
    setenv("HOME", user->home, true);
    setenv("USER", user->name, true);
    setenv("LOGNAME", user->name, true);
}

void user_free(struct user *user)
{
    free(TAKE(user->name));
    free(TAKE(user->home));
    ARRAY_FREE(&user->groups);
}
