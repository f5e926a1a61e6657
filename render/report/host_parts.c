#include "host_parts.h"

#include "analysis/capacity/odd_hosts.h"
#include "day_parts.h"
#include "phrases.h"

#define NAMED_HOSTS 3

static const struct {
    const char *key, *heading, *phrase;
    double unit; /* of the key and the heading */
} measures[MEASURE_COUNT] = {
    [MEASURE_CPU_PER_REQUEST] = {"cpu_ms_per_request", "CPU ms/req",
                                 "ms of CPU time for each request", MILLISECOND},
    [MEASURE_P99] = {"p99_ms", "p99 ms", "ms at the 99th percentile of requests", MILLISECOND},
    [MEASURE_WAIT_PER_REQUEST] = {"wait_ms_per_request", "wait ms/req",
                                  "ms of waiting for each request", MILLISECOND},
    [MEASURE_RUN_QUEUE] = {"run_queue_delay", "queue/run",
                           "s of waiting for a CPU for each second on one", 1},
    [MEASURE_REQUEST_RATE] = {"requests_per_second", "req/s", "requests a second", 1},
    [MEASURE_CORES] = {"cores", "cores", "cores in use", 1},
};

static double shown_measure(const struct host_figures *host, enum host_measure measure)
{
    return host_measure(host, measure) / measures[measure].unit;
}

static struct figure figure_measure(double value)
{
    return value >= 100     ? figure_count((uint64_t)round(value))
           : value >= 0.001 ? figure_ratio(value)
                            : figure_count(0);
}

static bool has_several_services(const struct recording *fleet)
{
    return strcmp(fleet->hosts.items->service,
                  fleet->hosts.items[fleet->hosts.count - 1].service) != 0;
}

static void add_totals_finding(struct document *document, const struct profile *profile)
{
    const struct recording *fleet = &profile->notes;
    const struct host_figures *tightest = NULL;
    double running = 0;
    size_t known = 0;
    ARRAY_FOR_EACH (host, &fleet->hosts) {
        running += (double)host->running;
        known += !isnan(host->least_headroom);
        if (host->least_headroom < (tightest ? tightest->least_headroom : INFINITY))
            tightest = host;
    }
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "In all, %s cores were in use on average.",
                  figure_decimal(running / (double)greater(profile->window, 1)).text);
    if (tightest && tightest->least_headroom > DISTANT_FACTOR)
        buffer_append_text(&text, " The load was too light for a firm limit.");
    else if (tightest)
        buffer_printf(&text,
                      " The least headroom in any minute was about %s times the load, on '%s'.",
                      figure_rough(tightest->least_headroom).text, tightest->host);
    if (known < fleet->hosts.count)
        buffer_printf(
            &text, " Headroom is not known on %s of %s: the report of a host's workdir says why.",
            figure_count(fleet->hosts.count - known).text, figure_count(fleet->hosts.count).text);
    document_add_finding(document, "hosts", "%s", buffer_text(&text));
}

void add_host_findings(struct document *document, const struct analysis *analysis)
{
    const struct recording *fleet = &analysis->profile->notes;
    if (!fleet->hosts.count)
        return;
    odd_hosts odd = odd_hosts_find(fleet);
    for (size_t i = 0; i < lesser(odd.count, NAMED_HOSTS); i++) {
        const struct odd_host *host = &odd.items[i];
        double unit = measures[host->measure].unit;
        document_add_finding(
            document, "hosts", "%s is '%s': %s %s, against a median of %s on the %s hosts of %s.",
            i ? "Also odd" : "The odd one out", host->host->host,
            figure_measure(host->value / unit).text, measures[host->measure].phrase,
            figure_measure(host->usual / unit).text, figure_count(host->peers + 1).text,
            host->host->service);
    }
    if (!odd.count && fleet->hosts.count >= LEAST_PEERS && !has_several_services(fleet))
        document_add_finding(document, "hosts", "No host stands out from the others.");
    add_totals_finding(document, analysis->profile);
    add_day_findings(document, analysis);
    ARRAY_FREE(&odd);
}

static void add_figure(struct section *section, double value)
{
    if (isnan(value))
        section_add_blank(section);
    else
        section_add_number(section, value, figure_measure(value));
}

static void add_host_row(struct section *section, const struct host_figures *host,
                         const struct odd_host *odd, const struct recording *fleet)
{
    section_add_text(section, "%s", host->host);
    section_add_text(section, "%s", has_several_services(fleet) ? host->service : "");
    add_figure(section, (double)host->recorded / SECOND);
    add_figure(section, shown_measure(host, MEASURE_CORES));
    add_figure(section, host->cores_peak);
    if (isnan(host->least_headroom))
        section_add_blank(section);
    else
        section_add_number(section, host->least_headroom, figure_rough(host->least_headroom));
    add_figure(section, host->requests ? shown_measure(host, MEASURE_REQUEST_RATE) : NAN);
    for (enum host_measure measure = 0; measure < MEASURE_REQUEST_RATE; measure++)
        add_figure(section, shown_measure(host, measure));
    section_add_text(section, "%s", odd ? measures[odd->measure].heading : "");
}

void add_hosts(struct document *document, const struct analysis *analysis)
{
    const struct recording *fleet = &analysis->profile->notes;
    if (!fleet->hosts.count)
        return;
    struct section *section = document_add_section(document, "hosts", "Hosts");
    section_introduce(section, "All threads of each host, the odd ones first. Peak is the cores of "
                               "its busiest minute, and headroom that of its tightest.");
    section_add_column(section, COLUMN_LABEL, "host");
    section_add_column(section, COLUMN_LABEL, "service");
    static const char *const headings[] = {"seconds", "cores", "peak", "headroom", "req/s"};
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        section_add_column(section, COLUMN_NUMBER, "%s", headings[i]);
    for (enum host_measure measure = 0; measure < MEASURE_REQUEST_RATE; measure++)
        section_add_column(section, COLUMN_NUMBER, "%s", measures[measure].heading);
    section_add_column(section, COLUMN_LABEL, "odd in");
    odd_hosts odd = odd_hosts_find(fleet);
    AUTO_FREE bool *is_odd = allocate(fleet->hosts.count, sizeof(*is_odd));
    ARRAY_FOR_EACH (verdict, &odd) {
        is_odd[verdict->host - fleet->hosts.items] = true;
        add_host_row(section, verdict->host, verdict, fleet);
    }
    for (size_t i = 0; i < fleet->hosts.count; i++)
        if (!is_odd[i])
            add_host_row(section, &fleet->hosts.items[i], NULL, fleet);
    ARRAY_FREE(&odd);
}

static json_object *names_json(const struct host_figures *host)
{
    json_object *row = json_new_object();
    json_set(row, "host", json_text(host->host));
    json_set(row, "service", json_text(host->service));
    return row;
}

void set_host_members(json_object *report, const struct profile *profile)
{
    const struct recording *fleet = &profile->notes;
    if (!fleet->hosts.count)
        return;
    json_object *list = json_set_array(report, "hosts");
    ARRAY_FOR_EACH (host, &fleet->hosts) {
        json_object *row = names_json(host);
        json_set(row, "recorded_ms", json_time(profile, host->recorded));
        json_set(row, "running_ms", json_time(profile, host->running));
        json_set(row, "runnable_ms", json_time(profile, host->runnable));
        json_set(row, "requests", json_integer(host->requests));
        for (enum host_measure measure = 0; measure < MEASURE_COUNT; measure++)
            json_set(row, measures[measure].key, json_number(shown_measure(host, measure)));
        json_set(row, "cores_peak", json_number(host->cores_peak));
        json_set(row, "cores_allowed", json_number(host->cores_allowed));
        json_set(row, "headroom", json_number(host->least_headroom));
        json_push_row(list, row);
    }
    odd_hosts odd = odd_hosts_find(fleet);
    list = json_set_array(report, "odd_hosts");
    ARRAY_FOR_EACH (verdict, &odd) {
        json_object *row = names_json(verdict->host);
        json_set(row, "measure", json_text(measures[verdict->measure].key));
        json_set(row, "value", json_number(verdict->value / measures[verdict->measure].unit));
        json_set(row, "median", json_number(verdict->usual / measures[verdict->measure].unit));
        json_push(list, row);
    }
    ARRAY_FREE(&odd);
}
