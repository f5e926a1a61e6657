#include "store_input.h"

#include "analysis/capacity/load_log.h"
#include "analysis/critical_path/path_view.h"
#include "analysis/timeline/schedule.h"
#include "remote/fleet_reader.h"

struct connection {
    struct address address;
    struct clickhouse server;
};

static void connection_close(struct connection *connection)
{
    clickhouse_close(&connection->server);
    address_free(&connection->address);
}

static struct error *connection_open(struct connection *connection, const char *url)
{
    TRY(address_parse(url, &connection->address));
    if (connection->address.kind != STORE_CLICKHOUSE)
        return error_new(ERROR_USAGE, "latmap only pushes to Pyroscope; look at it in Grafana, or "
                                      "give a workdir or clickhouse://HOST/DATABASE");
    TRY(address_read_password(&connection->address));
    return clickhouse_open(&connection->server, &connection->address, READ_PATIENCE);
}

struct error *store_input_read(const struct query *query, const struct input_job *job)
{
    const struct selection *selection = query_selection(query);
    if (selection->pids.count || selection->tids.count)
        return error_new(ERROR_USAGE, "a store sums threads by name, so it has no pids or tids; "
                                      "select with --comm, --cmdline or --label");
    if (selection->view == &critical_path_view || query_runs(query, &schedule_analysis))
        return error_new(ERROR_USAGE, "a trace and --critical-path need each wait's time, and a "
                                      "store has only minutes; read that host's workdir");
    CLEANUP(connection_close) struct connection connection = {0};
    TRY(connection_open(&connection, job->path));
    struct fleet_request request = {&selection->labels,
                                    selection->from,
                                    selection->to,
                                    job->input,
                                    query_needs_lengths(query),
                                    query_has_time_axis(query),
                                    query_runs(query, &load_log_analysis)};
    return fleet_read(&connection.server, &request, job->catalog, job->recording, job->sink);
}

struct error *store_input_extent(const char *url, const struct labels *labels,
                                 struct time_range *utc)
{
    CLEANUP(connection_close) struct connection connection = {0};
    TRY(connection_open(&connection, url));
    return fleet_extent(&connection.server, labels, utc);
}
