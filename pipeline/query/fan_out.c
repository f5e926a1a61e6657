#include "fan_out.h"

static struct fan_out *fan_out_of(struct consumer *consumer)
{
    return CONTAINER_OF(consumer, struct fan_out, consumer);
}

#define PASS_TO_MEMBERS(handler, ...)                                                              \
    ARRAY_FOR_EACH (member, &fan_out_of(consumer)->members)                                        \
        if ((*member)->handler)                                                                    \
    (*member)->handler(*member, ##__VA_ARGS__)

static void pass_totals(struct consumer *consumer, const struct totals_row *whole,
                        const struct totals_row *inside)
{
    PASS_TO_MEMBERS(totals, whole, inside);
}

static void pass_sample(struct consumer *consumer, const struct sample_row *row)
{
    PASS_TO_MEMBERS(sample, row);
}

static void pass_batch_end(struct consumer *consumer)
{
    PASS_TO_MEMBERS(batch_ended);
}

static void pass_episode(struct consumer *consumer, const struct episode_row *row)
{
    PASS_TO_MEMBERS(episode, row);
}

static void pass_histogram(struct consumer *consumer, const struct histogram_row *row, double share)
{
    PASS_TO_MEMBERS(histogram, row, share);
}

static void pass_host_metrics(struct consumer *consumer, const struct host_metrics_row *row)
{
    PASS_TO_MEMBERS(host_metrics, row);
}

static void pass_requests(struct consumer *consumer, const struct requests_row *row)
{
    PASS_TO_MEMBERS(requests, row);
}

static void pass_tasks(struct consumer *consumer, const struct sample_row *row)
{
    PASS_TO_MEMBERS(tasks, row);
}

static void pass_held(struct consumer *consumer, const struct sample_row *row)
{
    PASS_TO_MEMBERS(held, row);
}

void fan_out_add(struct fan_out *fan_out, struct consumer *member)
{
    fan_out->consumer = (struct consumer){pass_totals,   pass_sample,    pass_batch_end,
                                          pass_episode,  pass_histogram, pass_host_metrics,
                                          pass_requests, pass_tasks,     pass_held};
    if (memcmp(member, &(struct consumer){0}, sizeof(*member)) != 0)
        ARRAY_PUSH(&fan_out->members, member);
}

struct consumer *fan_out_consumer(struct fan_out *fan_out)
{
    return fan_out->members.count == 1 ? fan_out->members.items[0] : &fan_out->consumer;
}

void fan_out_free(struct fan_out *fan_out)
{
    ARRAY_FREE(&fan_out->members);
}
