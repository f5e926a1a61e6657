/* SQL over ClickHouse's HTTP interface. All data goes as RowBinary, so no name is ever parsed as
 * SQL. */
#pragma once

#include <errno.h>

#include "base/cursor.h"
#include "base/table.h"
#include "http.h"

/* An error's number where the database or a table is not there. */
#define CLICKHOUSE_NO_TABLE ENOENT

struct clickhouse {
    const struct address *address;
    struct http *http;
    unsigned patience; /* as in struct http_request */
    /* http_post, unless a test stands in for the server. */
    struct error *(*post)(struct http *http, const struct http_request *request, long *status,
                          struct buffer *answer);
    struct buffer answer;
};

/* Borrows `address`. The connection is to be closed either way. */
MUST_CHECK struct error *clickhouse_open(struct clickhouse *server, const struct address *address,
                                         unsigned patience);
void clickhouse_close(struct clickhouse *server);

/*
 * `rows` holds until the next call. Unless `ids` is NULL, the query has a table `ids` of its keys,
 * which are 64-bit numbers.
 */
MUST_CHECK struct error *clickhouse_select(struct clickhouse *server, const struct table *ids,
                                           struct cursor *rows, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Once all rows have been taken. */
MUST_CHECK struct error *clickhouse_check(const struct clickhouse *server,
                                          const struct cursor *rows);

MUST_CHECK struct error *clickhouse_insert(struct clickhouse *server, const char *table,
                                           const char *columns, const struct buffer *rows);

/* A statement that names its database. */
MUST_CHECK struct error *clickhouse_define(struct clickhouse *server, const char *statement);

/* Appends an SQL expression for this text. */
void sql_append_text(struct buffer *sql, const char *text);

#define DEFINE_ROW_PUT(name, type)                                                                 \
    static inline void name(struct buffer *row, type value)                                        \
    {                                                                                              \
        buffer_append(row, &value, sizeof(value));                                                 \
    }

DEFINE_ROW_PUT(row_put_u8, uint8_t)
DEFINE_ROW_PUT(row_put_u16, uint16_t)
DEFINE_ROW_PUT(row_put_u32, uint32_t)
DEFINE_ROW_PUT(row_put_u64, uint64_t)
DEFINE_ROW_PUT(row_put_double, double)

static inline void row_put_text(struct buffer *row, const char *text)
{
    buffer_append_varint(row, strlen(text));
    buffer_append_text(row, text);
}

DEFINE_CURSOR_READ(row_double, double)

/* A string, or an array of items of this size. */
static inline struct cursor row_array(struct cursor *row, size_t size)
{
    uint64_t count = cursor_varint(row);
    return cursor_split(row, count > row->left ? UINT64_MAX : count * size);
}

/* Clean text, which the caller frees. */
char *row_text(struct cursor *row);
