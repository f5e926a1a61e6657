/*
 * Bounds a list of weighted stacks as a lower sampling rate would have. Heavy ones stay as they
 * are. Of the light ones a sample is drawn, which shares all of their weight: so no stack gains or
 * loses on average, and the sum of each group is exact.
 */
#pragma once

#include "model/catalog.h"

struct weighted_item {
    uint64_t group;
    uint64_t
        order; /* neighbours in it are together drawn as often as they are due, give or take one */
    uint64_t value; /* becomes 0 if it is not drawn */
    uint32_t index; /* for the caller */
    bool is_drawn;  /* its value now stands for other items too */
};

typedef ARRAY(struct weighted_item) weighted_items;

/*
 * Leaves a value to about `most` items, and to at least one of each group. Reorders them. Returns
 * the weight of one draw, or 0 if there were few enough.
 */
uint64_t resample(weighted_items *items, size_t most, uint64_t seed);

/* Gives each stack its place in a walk of the call tree, unless `order` has them all already. */
void stack_order_update(number_list *order, const struct catalog *catalog);
