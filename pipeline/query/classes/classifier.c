#include "classifier.h"

static frame_sets sets_of(const struct classifier *classifier, stack_id stack)
{
    if (stack == STACK_EMPTY)
        return 0;
    return classifier->of_frame.items[catalog_stack(classifier->catalog, stack)->frame];
}

static bool holds(frame_sets sets, frame_sets needed)
{
    return (sets & needed) == needed;
}

/* `inner` has the sets of the frames between `at` and the leaf. NULL if the frame decides nothing.
 */
static const struct class_rule *rule_at(const struct classifier *classifier, stack_id at,
                                        bool is_leaf, frame_sets inner)
{
    frame_sets own = sets_of(classifier, at);
    if (!own)
        return NULL;
    stack_id caller = catalog_stack(classifier->catalog, at)->caller;
    ARRAY_FOR_EACH (rule, &classifier->table->rules)
        if ((own & rule->set) && (is_leaf || !rule->needs_leaf) && holds(inner, rule->calls) &&
            holds(classifier->of_stack.items[caller].outer, rule->under))
            return rule;
    return NULL;
}

static bool is_unnamed(const struct catalog *catalog, stack_id stack)
{
    frame_id frame = catalog_stack(catalog, stack)->frame;
    return catalog_frame(catalog, frame)->kind != FRAME_KERNEL &&
           *catalog_frame_name(catalog, frame) == '[';
}

/* Whether the walk outward from `at` would only repeat the one that began there. */
static bool repeats_walk(const struct classifier *classifier, stack_id at, frame_sets inner)
{
    ARRAY_FOR_EACH (rule, &classifier->table->rules)
        if (inner & rule->calls & ~sets_of(classifier, at))
            return false;
    return !rule_at(classifier, at, true, 0);
}

/* Its callers have their verdicts. */
static struct stack_verdict decide(const struct classifier *classifier, stack_id leaf)
{
    const struct catalog *catalog = classifier->catalog;
    stack_id caller = catalog_stack(catalog, leaf)->caller, callee = STACK_EMPTY;
    struct stack_verdict above = classifier->of_stack.items[caller];
    struct stack_verdict verdict = {.outer = above.outer | sets_of(classifier, leaf)};
    frame_sets inner = 0;
    for (stack_id at = leaf; at != STACK_EMPTY; at = catalog_stack(catalog, at)->caller) {
        const struct class_rule *rule = rule_at(classifier, at, at == leaf, inner);
        bool calls_unnamed = at != leaf && sets_of(classifier, at) && is_unnamed(catalog, callee);
        verdict.is_doubtful = calls_unnamed || (verdict.is_doubtful && !rule);
        if (rule) {
            verdict.class = (uint8_t)rule->class;
            verdict.is_decided = true;
            verdict.cut = rule->is_replaced ? at : catalog_stack(catalog, at)->caller;
            break;
        }
        if (at != leaf && repeats_walk(classifier, at, inner)) {
            struct stack_verdict known = classifier->of_stack.items[at];
            known.outer = verdict.outer;
            known.is_doubtful |= verdict.is_doubtful && !known.is_decided;
            return known;
        }
        inner |= sets_of(classifier, at);
        callee = at;
    }
    return verdict;
}

struct stack_verdict classifier_verdict(struct classifier *classifier, stack_id stack)
{
    const struct catalog *catalog = classifier->catalog;
    ARRAY_EXTEND(&classifier->of_stack, STACK_EMPTY + 1);
    while (classifier->of_stack.count <= stack) {
        stack_id next = (stack_id)classifier->of_stack.count;
        frame_id frame = catalog_stack(catalog, next)->frame;
        for (frame_id id = (frame_id)classifier->of_frame.count; id <= frame; id++)
            ARRAY_PUSH(
                &classifier->of_frame,
                class_table_sets(classifier->table, catalog_frame_name(catalog, id),
                                 catalog_string(catalog, catalog_frame(catalog, id)->module)));
        struct stack_verdict verdict = decide(classifier, next);
        ARRAY_PUSH(&classifier->of_stack, verdict);
    }
    return classifier->of_stack.items[stack];
}

void classifier_free(struct classifier *classifier)
{
    ARRAY_FREE(&classifier->of_frame);
    ARRAY_FREE(&classifier->of_stack);
}
