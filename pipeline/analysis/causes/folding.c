#include "folding.h"

#include "causes.h"

/* A few samples, which make no picture. */
#define LEAST_WORK (5 * MILLISECOND)

static const char *name_at(const struct profile *profile, path_id id)
{
    return profile_text(profile, paths_at(&profile->paths, id)->key.name);
}

static const char *words_for(const struct profile *profile, enum state state,
                             const struct verdict *verdict)
{
    if (!verdict->is_matched)
        return state_frame_name(state);
    const char *label = profile_text(profile, verdict->label);
    return *label ? label : cause_name(verdict->cause);
}

/* The outermost named frame from `last` back to `site`, unless one is just the words. */
static const char *call_between(const struct profile *profile, path_id site, path_id last,
                                const char *words)
{
    const char *call = NULL;
    for (path_id id = last; id != site; id = paths_at(&profile->paths, id)->key.caller) {
        const char *name = name_at(profile, id);
        if (*name != '[')
            call = name;
        else if (!strncmp(name + 1, words, strlen(words)))
            return NULL;
    }
    return call;
}

static struct folded_stack fold_wait(const struct folding *folding, enum state state, path_id path)
{
    const struct profile *profile = folding->profile;
    struct verdict verdict = profile_verdict(profile, state, path);
    struct folded_stack folded = {path, folding->state_names[state],
                                  verdict.is_idle ? TREE_IDLE : state};
    struct path_parts parts = parts_of_path(profile, path);
    if (!folding->of_path || parts.user == PATH_EMPTY)
        return folded;
    folded.path = parts.own ?: paths_at(&profile->paths, parts.user)->key.caller;
    const char *words = words_for(profile, state, &verdict);
    const char *call = call_between(profile, folded.path, parts.user, words);
    /* How a virtual machine takes a lock, or collects, is its own affair. */
    if (call && paths_at(&profile->paths, folded.path)->kind == FRAME_JIT && strstr(call, "::") &&
        verdict.is_matched)
        call = NULL;
    /* "fsync [fsync]" would say nothing new. */
    if (call && verdict.is_matched && verdict.cause != CAUSE_LOCK &&
        (strcasestr(call, words) || !strcmp(words, "disk I/O")))
        words = cause_name(verdict.cause);
    AUTO_FREE char *name = string_format("%s%s[%s]", call ?: "", call ? " " : "", words);
    folded.end = catalog_add_string(profile->catalog, name);
    return folded;
}

/* Without start-up frames, two paths can be one: _start > main, and a main that has no callers. */
static bool has_namesakes(struct table *firsts, const struct profile *profile, const uint8_t *flags,
                          path_id id)
{
    struct path_key key = paths_at(&profile->paths, id)->key;
    while (flags[key.caller] & FOLD_IS_STARTUP)
        key.caller = paths_at(&profile->paths, key.caller)->key.caller;
    bool added;
    table_insert(firsts, &key, &added);
    return !added;
}

static void flag_paths(struct folding *folding)
{
    enum {
        MAY_START = 0x80
    };
    const struct profile *profile = folding->profile;
    uint8_t *flags = folding->of_path = allocate(profile->paths.trie.count, sizeof(*flags));
    CLEANUP(table_free) struct table firsts = SET_OF(struct path_key);
    flags[PATH_EMPTY] = MAY_START;
    for (path_id id = PATH_EMPTY + 1; id < profile->paths.trie.count; id++) {
        const struct path *path = paths_at(&profile->paths, id);
        unsigned outer = flags[path->key.caller];
        if (outer & MAY_START && is_startup(profile, id))
            flags[id] = FOLD_IS_STARTUP | MAY_START;
        else if (outer & MAY_START && path->kind == FRAME_MARKER)
            flags[id] = MAY_START;
        else if (outer & FOLD_IN_KERNEL)
            flags[id] = FOLD_IN_KERNEL;
        else if (enters_kernel(profile, id) && parts_of_path(profile, id).user != PATH_EMPTY)
            flags[id] = FOLD_IN_KERNEL | FOLD_ENTERS_KERNEL;
        if (outer & MAY_START && !(flags[id] & FOLD_IS_STARTUP))
            folding->merges_paths |= has_namesakes(&firsts, profile, flags, id);
    }
}

struct folding folding_of(const struct profile *profile, bool keeps_all_frames)
{
    struct folding folding = folding_none(profile);
    folding.fold_wait = fold_wait;
    folding.kernel_name = catalog_add_string(profile->catalog, "[kernel]");
    if (!keeps_all_frames)
        flag_paths(&folding);
    return folding;
}

void folding_free(struct folding *folding)
{
    free(folding->of_path);
}

bool profile_is_only_idle(const struct profile *profile)
{
    uint64_t least = profile->is_untimed ? 1 : LEAST_WORK, work = profile->time[STATE_RUNNING];
    for (uint32_t i = 0; i < profile->stacks.count && work < least; i++) {
        const struct profile_stack *stack = profile_stack(profile, i);
        if (stack->key.state != STATE_RUNNING &&
            !profile_verdict(profile, stack->key.state, stack->key.path).is_idle)
            work += profile_stack_time(stack);
    }
    return work < least;
}
