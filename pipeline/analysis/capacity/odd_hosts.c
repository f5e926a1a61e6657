#include "odd_hosts.h"

#include <math.h>

#define LEAST_REQUESTS 100
#define LEAST_FOR_P99 1000
#define LEAST_RUNNING (100 * MILLISECOND)

/* A host is odd if it is this many times the median, and this many robust deviations from it. */
#define ODD_FACTOR 1.5
#define ODD_DEVIATIONS 4.0
#define DEVIATION_PER_MAD 1.4826

/* Values are compared after this has been added, so that differences between trifles do not count.
 */
static const double trifles[MEASURE_COUNT] = {
    [MEASURE_CPU_PER_REQUEST] = 2 * MICROSECOND,
    [MEASURE_P99] = 200 * MICROSECOND,
    [MEASURE_WAIT_PER_REQUEST] = 200 * MICROSECOND,
    [MEASURE_RUN_QUEUE] = 0.5,
    [MEASURE_REQUEST_RATE] = 1,
    [MEASURE_CORES] = 0.02,
};

double host_measure(const struct host_figures *host, enum host_measure measure)
{
    double requests = host->requests >= LEAST_REQUESTS ? (double)host->requests : NAN;
    switch (measure) {
    case MEASURE_CPU_PER_REQUEST:
        return (double)host->running / requests;
    case MEASURE_P99:
        return host->requests >= LEAST_FOR_P99 ? (double)host->p99 : NAN;
    case MEASURE_WAIT_PER_REQUEST:
        return (double)host->waiting / requests;
    case MEASURE_RUN_QUEUE:
        return host->running >= LEAST_RUNNING ? (double)host->runnable / (double)host->running
                                              : NAN;
    case MEASURE_REQUEST_RATE:
        return (double)host->requests * SECOND / (double)host->recorded;
    default:
        return (double)host->running / (double)host->recorded;
    }
}

typedef ARRAY(double) value_list;

static int compare_values(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static double median(value_list *values)
{
    ARRAY_SORT(values, compare_values);
    return (values->items[(values->count - 1) / 2] + values->items[values->count / 2]) / 2;
}

/* On a scale of logarithms, since hosts differ by factors. */
static double distance(const struct odd_host *odd)
{
    return log((odd->value + trifles[odd->measure]) / (odd->usual + trifles[odd->measure]));
}

static void judge(const struct host_figures *hosts, size_t count, enum host_measure measure,
                  struct odd_host *verdicts)
{
    value_list values = {0};
    for (size_t i = 0; i < count; i++)
        if (!isnan(host_measure(&hosts[i], measure)))
            ARRAY_PUSH(&values, host_measure(&hosts[i], measure));
    struct odd_host odd = {
        .measure = measure, .usual = values.count ? median(&values) : 0, .peers = values.count - 1};
    ARRAY_FOR_EACH (value, &values) {
        odd.value = *value;
        *value = fabs(distance(&odd));
    }
    double limit =
        values.count < LEAST_PEERS
            ? INFINITY
            : fmax(log(ODD_FACTOR), ODD_DEVIATIONS * DEVIATION_PER_MAD * median(&values));
    for (size_t i = 0; i < count; i++) {
        odd.host = &hosts[i];
        odd.value = host_measure(odd.host, measure);
        /* Too little load is as odd as too much, but a low cost is no fault. */
        double size = measure >= MEASURE_REQUEST_RATE ? fabs(distance(&odd)) : distance(&odd);
        if (size > limit && (!verdicts[i].host || size > fabs(distance(&verdicts[i]))))
            verdicts[i] = odd;
    }
    ARRAY_FREE(&values);
}

static int oddest_first(const void *left, const void *right)
{
    const struct odd_host *a = left, *b = right;
    return COMPARE(fabs(distance(b)), fabs(distance(a))) ?: COMPARE(a->host, b->host);
}

odd_hosts odd_hosts_find(const struct recording *fleet)
{
    const struct host_figures *hosts = fleet->hosts.items;
    AUTO_FREE struct odd_host *verdicts = allocate(fleet->hosts.count + 1, sizeof(*verdicts));
    /* A service's hosts follow each other. */
    for (size_t first = 0, end = 0; first < fleet->hosts.count; first = end) {
        while (end < fleet->hosts.count && !strcmp(hosts[end].service, hosts[first].service))
            end++;
        for (enum host_measure measure = 0; measure < MEASURE_COUNT; measure++)
            judge(hosts + first, end - first, measure, verdicts + first);
    }
    odd_hosts odd = {0};
    for (size_t i = 0; i < fleet->hosts.count; i++)
        if (verdicts[i].host)
            ARRAY_PUSH(&odd, verdicts[i]);
    ARRAY_SORT(&odd, oddest_first);
    return odd;
}
