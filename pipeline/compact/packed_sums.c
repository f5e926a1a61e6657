#include "packed_sums.h"

static int compare_keys(const void *left, const void *right)
{
    const struct stack_sum *a = left, *b = right;
    return COMPARE(a->stack, b->stack) ?: COMPARE(a->waker, b->waker) ?: COMPARE(a->counter, b->counter);
}

bool packed_sums_next(struct cursor *packed, struct stack_sum *sum)
{
    if (!packed->left)
        return false;
    sum->stack += (stack_id)cursor_varint(packed);
    uint64_t kind = cursor_varint(packed);
    sum->waker = (waker_id)(kind / COUNTER_ID_COUNT);
    sum->counter = (counter_id)(kind % COUNTER_ID_COUNT);
    sum->value = cursor_varint(packed);
    sum->samples = cursor_varint(packed);
    return true;
}

static void append(struct buffer *packed, const struct stack_sum *sum, stack_id previous)
{
    buffer_append_varint(packed, sum->stack - previous);
    buffer_append_varint(packed, (uint64_t)sum->waker * COUNTER_ID_COUNT + sum->counter);
    buffer_append_varint(packed, sum->value);
    buffer_append_varint(packed, sum->samples);
}

void packed_sums_pack(struct packed_sums *sums)
{
    if (!sums->loose.count)
        return;
    ARRAY_SORT(&sums->loose, compare_keys);
    const struct stack_sum *loose = sums->loose.items, *end = loose + sums->loose.count;
    struct cursor earlier = cursor_over(sums->packed.bytes, sums->packed.size);
    struct buffer merged = {0};
    struct stack_sum old = {0};
    stack_id previous = 0;
    for (bool has_old = packed_sums_next(&earlier, &old); has_old || loose < end;) {
        bool takes_old = has_old && (loose == end || compare_keys(&old, loose) <= 0);
        struct stack_sum sum = takes_old ? old : *loose++;
        if (takes_old)
            has_old = packed_sums_next(&earlier, &old);
        for (; loose < end && !compare_keys(&sum, loose); loose++) {
            sum.value += loose->value;
            sum.samples += loose->samples;
        }
        append(&merged, &sum, previous);
        previous = sum.stack;
    }
    packed_sums_free(sums);
    buffer_append(&sums->packed, merged.bytes, merged.size);
    buffer_free(&merged);
}

void packed_sums_free(struct packed_sums *sums)
{
    ARRAY_FREE(&sums->loose);
    buffer_free(&sums->packed);
}
