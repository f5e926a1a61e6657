#include "idle_stacks.h"

#include "latmap/query/causes.h"
#include "latmap/store/catalog_copy.h"

void ask_which_are_idle(const struct catalog *catalog, const struct selection *selection,
                        struct idle_question *questions, size_t count)
{
    CLEANUP(profile_cleanup) struct profile *profile = NEW(struct profile);
    profile->catalog = catalog_new();
    profile->causes = causes_new(selection);
    CLEANUP(catalog_copy_forget) struct catalog_copy copy = {catalog, profile->catalog};
    for (size_t i = 0; i < count; i++)
        copy_stack(&copy, questions[i].stack);
    paths_build(&profile->paths, profile->catalog, selection);
    for (size_t i = 0; i < count; i++) {
        path_id path = profile->paths.of_stack[copy_stack(&copy, questions[i].stack)];
        questions[i].is_idle = profile_verdict(profile, questions[i].state, path).is_idle;
    }
}
