/* ClickHouse's answers to a reader, each after its size as a varint. */
#include "reading.h"
#include "remote/fleet_reader.h"

static struct cursor answers;

static struct error *answer_next(struct http *http, const struct http_request *request,
                                 long *status, struct buffer *answer)
{
    (void)http, (void)request;
    struct cursor next = row_array(&answers, 1);
    answer->size = 0;
    buffer_append(answer, next.at, next.left);
    *status = next.left > 4 && !memcmp(next.at, "Code", 4) ? 500 : 200;
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    answers = cursor_over(data, size);
    uint8_t choice = cursor_u8(&answers);
    const struct format *format = format_numbered(choice % 11);
    struct address address = {.path = "fleet", .name = "ClickHouse"};
    CLEANUP(clickhouse_close) struct clickhouse server = {&address, .post = answer_next};
    struct selection selection = {0};
    CLEANUP(query_cleanup) struct query *query = query_for_output(&selection, format->analyses);
    CLEANUP(recording_free) struct recording recording = {0};
    struct sink *sink = query_begin_input(query, &recording);
    struct fleet_request request = {&selection.labels, .needs_lengths = true,
                                    .needs_time_axis = choice >> 7, .is_for_report = true};
    CLEANUP(error_cleanup)
    struct error *error = fleet_read(&server, &request, query_catalog(query), &recording, sink)
                              ?: query_end_input(query);
    if (error)
        return 0;
    CLEANUP(profile_cleanup) struct profile *profile = query_finish(query);
    check_task_stats(profile);
    if (time_sum(profile->time) && !format->needs_time_axis)
        write_nowhere(format, profile);
    return 0;
}
