#include "clickhouse.h"

#include "base/text.h"

/* ClickHouse's own numbers. */
enum {
    NO_SUCH_COLUMN_IN_TABLE = 16,
    UNKNOWN_IDENTIFIER = 47,
    UNKNOWN_TABLE = 60,
    UNKNOWN_DATABASE = 81,
    READONLY = 164,
    UNKNOWN_USER = 192,
    WRONG_PASSWORD = 193,
    REQUIRED_PASSWORD = 194,
    MEMORY_LIMIT_EXCEEDED = 241,
    NOT_ENOUGH_SPACE = 243,
    TOO_MANY_PARTS = 252,
    ACCESS_DENIED = 497,
    AUTHENTICATION_FAILED = 516,
};

struct error *clickhouse_open(struct clickhouse *server, const struct address *address,
                              unsigned patience)
{
    *server = (struct clickhouse){address, .patience = patience, .post = http_post};
    return http_open(address, &server->http);
}

void clickhouse_close(struct clickhouse *server)
{
    http_free(TAKE(server->http));
    buffer_free(&server->answer);
}

static const char *fix_for(long code, long status)
{
    switch (code ?: status == 401 ? AUTHENTICATION_FAILED : 0) {
    case UNKNOWN_USER:
    case WRONG_PASSWORD:
    case REQUIRED_PASSWORD:
    case AUTHENTICATION_FAILED:
        return "give the user in the URL, as USER@HOST, and the password in LATMAP_PASSWORD or in "
               "a file that LATMAP_PASSWORD_FILE names";
    case READONLY:
    case ACCESS_DENIED:
        return "pushing needs a user who may select and insert, and the first time create tables";
    case NO_SUCH_COLUMN_IN_TABLE:
    case UNKNOWN_IDENTIFIER:
        return "the database has other tables of the names that latmap uses; name another";
    case NOT_ENOUGH_SPACE:
        return "its disk is full; drop old partitions";
    case MEMORY_LIMIT_EXCEEDED:
        return "give it more memory, or choose a shorter range or fewer hosts";
    case TOO_MANY_PARTS:
        return "it cannot keep up with the inserts; turn on async_insert for this user";
    default:
        return code ? NULL : "check that this is the port of its HTTP interface, and that it runs";
    }
}

static struct error *explain(struct clickhouse *server, long status)
{
    char *text = buffer_text(&server->answer);
    long code = text_starts_with(text, "Code: ") ? strtol(text + strlen("Code: "), NULL, 10) : 0;
    char *end = strstr(text, ", e.what()");
    if (end)
        *end = '\0';
    const char *start = strstr(text, "Exception: "), *fix = fix_for(code, status);
    struct error *error =
        error_new(ERROR_FAILED, "%s answers with status %ld: %s%s%s", server->address->name, status,
                  start ? start + strlen("Exception: ") : text, fix ? "; " : "", fix ?: "");
    if (code == UNKNOWN_TABLE || code == UNKNOWN_DATABASE)
        error->number = CLICKHOUSE_NO_TABLE;
    return error;
}

static struct error *post(struct clickhouse *server, const char *const *parameters,
                          const struct buffer *body, const char *form_name)
{
    struct http_request request = {"/", parameters, NULL, body, form_name, server->patience};
    long status;
    TRY(server->post(server->http, &request, &status, &server->answer));
    return http_succeeded(status) ? NULL : explain(server, status);
}

struct error *clickhouse_select(struct clickhouse *server, const struct table *ids,
                                struct cursor *rows, const char *format, ...)
{
    AUTO_FREE char *select = FORMAT_ARGUMENTS(format);
    CLEANUP(buffer_free) struct buffer sql = {0}, keys = {0};
    buffer_printf(&sql, "%s FORMAT RowBinary", select);
    for (uint32_t i = 0; ids && i < ids->count; i++)
        buffer_append(&keys, table_at(ids, i), sizeof(uint64_t));
    /* Unless it waits, the server can fail after it has begun to answer with success. */
    const char *parameters[] = {"database",
                                server->address->path,
                                "wait_end_of_query",
                                "1",
                                ids ? "query" : NULL,
                                buffer_text(&sql),
                                "ids_structure",
                                "id UInt64",
                                "ids_format",
                                "RowBinary",
                                NULL};
    TRY(post(server, parameters, ids ? &keys : &sql, ids ? "ids" : NULL));
    *rows = cursor_over(server->answer.bytes, server->answer.size);
    return NULL;
}

static struct error *is_no_clickhouse(const struct clickhouse *server)
{
    return error_new(ERROR_FAILED,
                     "the answer of %s is not what latmap asked for; check that this is "
                     "ClickHouse's HTTP port, and that latmap made the tables",
                     server->address->name);
}

struct error *clickhouse_check(const struct clickhouse *server, const struct cursor *rows)
{
    return rows->failed || rows->left ? is_no_clickhouse(server) : NULL;
}

struct error *clickhouse_insert(struct clickhouse *server, const char *table, const char *columns,
                                const struct buffer *rows)
{
    if (!rows->size)
        return NULL;
    AUTO_FREE char *sql = string_format("INSERT INTO %s (%s) FORMAT RowBinary", table, columns);
    TRY(post(server, (const char *[]){"database", server->address->path, "query", sql, NULL}, rows,
             NULL));
    /* A proxy's page for logging in has the status of success too. */
    return server->answer.size ? is_no_clickhouse(server) : NULL;
}

struct error *clickhouse_define(struct clickhouse *server, const char *statement)
{
    CLEANUP(buffer_free) struct buffer sql = {0};
    buffer_append_text(&sql, statement);
    return post(server, (const char *[]){NULL}, &sql, NULL);
}

void sql_append_text(struct buffer *sql, const char *text)
{
    buffer_append_text(sql, "unhex('");
    for (; *text; text++)
        buffer_printf(sql, "%02x", (unsigned char)*text);
    buffer_append_text(sql, "')");
}

char *row_text(struct cursor *row)
{
    struct cursor bytes = row_array(row, 1);
    struct buffer text = {0};
    text_append_clean(&text, (const char *)bytes.at, bytes.left);
    return buffer_text(&text);
}
