#include "http.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <string.h>

#include "base/child.h"
#include "base/dynamic_library.h"
#include "base/file.h"
#include "base/units.h"

#define LIBRARY "libcurl.so.4"
#define CONNECT_SECONDS 10L
#define LARGEST_ANSWER (512 * MIB)
#define LONGEST_QUOTE 400

#define CURL_FUNCTIONS(X)                                                                          \
    X(curl_easy_cleanup)                                                                           \
    X(curl_easy_escape)                                                                            \
    X(curl_easy_getinfo)                                                                           \
    X(curl_easy_init)                                                                              \
    X(curl_easy_perform)                                                                           \
    X(curl_easy_reset)                                                                             \
    X(curl_easy_setopt)                                                                            \
    X(curl_easy_strerror)                                                                          \
    X(curl_free)                                                                                   \
    X(curl_mime_addpart)                                                                           \
    X(curl_mime_data)                                                                              \
    X(curl_mime_filename)                                                                          \
    X(curl_mime_free)                                                                              \
    X(curl_mime_init)                                                                              \
    X(curl_mime_name)                                                                              \
    X(curl_slist_append)                                                                           \
    X(curl_slist_free_all)

struct http {
    CURL_FUNCTIONS(DYNAMIC_POINTER)
    CURL *handle;
    const struct address *address;
    char cause[CURL_ERROR_SIZE];
};

/* The parentheses keep curl.h's macro of that name out of it. */
#define SET(http, option, value) ((http)->curl_easy_setopt)((http)->handle, option, value)

static struct error *explain_absence(const struct address *address)
{
    return error_new(ERROR_FAILED,
                     "reaching %s needs " LIBRARY
                     ", version 7.56 or later; install libcurl4 (libcurl, outside Debian)",
                     address->name);
}

static int try_loading(void *argument, int output)
{
    (void)argument;
    return !write_fully(output, "!", dlopen(LIBRARY, RTLD_LAZY) != NULL);
}

struct error *http_probe(const struct address *address)
{
    AUTO_CLOSE int answer = -1;
    pid_t child = child_start(try_loading, NULL, (struct child_options){.output = &answer});
    bool is_absent = child > 0 && read_fully(answer, &(char){0}, 1) != 1;
    child_reap(&child, true, NULL);
    return is_absent ? explain_absence(address) : NULL;
}

struct error *http_open(const struct address *address, struct http **result)
{
    static const struct dynamic_function functions[] = {
#define LOCATE(name) {#name, offsetof(struct http, name)},
        CURL_FUNCTIONS(LOCATE)
#undef LOCATE
    };
    AUTO_FREE struct http *http = NEW(struct http);
    if (!dynamic_library_load(LIBRARY, functions, COUNT_OF(functions), http))
        return explain_absence(address);
    http->address = address;
    http->handle = http->curl_easy_init();
    if (!http->handle)
        return error_new(ERROR_FAILED, "libcurl could not be started");
    *result = TAKE(http);
    return NULL;
}

static size_t take_answer(char *bytes, size_t size, size_t count, void *context)
{
    struct buffer *answer = context;
    if (answer->size > LARGEST_ANSWER)
        return 0;
    buffer_append(answer, bytes, size * count);
    return size * count;
}

static void set_url(struct http *http, const struct http_request *request)
{
    CLEANUP(buffer_free) struct buffer url = {0};
    buffer_printf(&url, "%s%s", http->address->origin, request->path);
    for (const char *const *pair = request->parameters; *pair; pair += 2) {
        char *value = http->curl_easy_escape(http->handle, pair[1], 0);
        buffer_printf(&url, "%c%s=%s", pair == request->parameters ? '?' : '&', pair[0], value);
        http->curl_free(value);
    }
    SET(http, CURLOPT_URL, buffer_text(&url));
}

static void set_connection(struct http *http, unsigned patience)
{
    const struct address *address = http->address;
    SET(http, CURLOPT_USERAGENT, "latmap/" LATMAP_VERSION);
    SET(http, CURLOPT_ERRORBUFFER, http->cause);
    SET(http, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    SET(http, CURLOPT_LOW_SPEED_LIMIT, 1L);
    SET(http, CURLOPT_LOW_SPEED_TIME, (long)patience);
    /* For a server that answers drop by drop. */
    SET(http, CURLOPT_TIMEOUT, 5L * patience);
    if (getenv("SSL_CERT_FILE"))
        SET(http, CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));
    if (!address->user && !address->password)
        return;
    SET(http, CURLOPT_USERNAME, address->user ?: "default");
    SET(http, CURLOPT_PASSWORD, address->password ?: "");
}

/* The caller frees the result, which may be NULL. */
static curl_mime *set_body(struct http *http, const struct http_request *request)
{
    const char *bytes = request->body->bytes ?: "";
    if (!request->form_name) {
        SET(http, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body->size);
        SET(http, CURLOPT_POSTFIELDS, bytes);
        return NULL;
    }
    curl_mime *form = http->curl_mime_init(http->handle);
    curl_mimepart *part = http->curl_mime_addpart(form);
    http->curl_mime_name(part, request->form_name);
    http->curl_mime_filename(part, request->form_name);
    http->curl_mime_data(part, bytes, request->body->size);
    SET(http, CURLOPT_MIMEPOST, form);
    return form;
}

static struct error *explain(const struct http *http, CURLcode code)
{
    const char *fix = "";
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        fix = "; its certificate must be for this host, and from an authority that the system "
              "trusts or that is in the file named by SSL_CERT_FILE";
    else if (code == CURLE_SSL_CONNECT_ERROR)
        fix = "; if that port has no TLS, leave out +https";
    else if (code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST)
        fix = "; check the host and the port, and that the server runs";
    else if (code == CURLE_GOT_NOTHING || code == CURLE_UNSUPPORTED_PROTOCOL ||
             code == CURLE_RECV_ERROR)
        fix = "; it may have stopped, or that port may want +https";
    else if (code == CURLE_WRITE_ERROR)
        return error_new(ERROR_FAILED,
                         "the answer of %s is over the limit of %u MB; choose a shorter range",
                         http->address->name, (unsigned)(LARGEST_ANSWER / MIB));
    return error_new(ERROR_FAILED, "cannot reach %s: %s%s", http->address->name,
                     *http->cause ? http->cause : http->curl_easy_strerror(code), fix);
}

/* A proxy may repeat what it was sent, as it is or in base 64. */
static void keep_quote(struct buffer *answer, const char *password)
{
    char *text = buffer_text(answer);
    for (char *at = text; password && (at = strstr(at, password)); at += strlen(password))
        memset(at, '*', strlen(password));
    const char *credentials = password ? strstr(text, "Basic ") : NULL;
    answer->size =
        lesser(strcspn(text, "\r\n"), credentials ? (size_t)(credentials - text) : SIZE_MAX);
    answer->size = lesser(answer->size, LONGEST_QUOTE);
}

struct error *http_post(struct http *http, const struct http_request *request, long *status,
                        struct buffer *answer)
{
    /* This keeps the connection. */
    http->curl_easy_reset(http->handle);
    answer->size = 0;
    *http->cause = '\0';
    set_url(http, request);
    set_connection(http, request->patience);
    SET(http, CURLOPT_WRITEFUNCTION, take_answer);
    SET(http, CURLOPT_WRITEDATA, answer);
    struct curl_slist *headers = http->curl_slist_append(NULL, "Expect:");
    if (!request->form_name)
        headers = http->curl_slist_append(headers, "Content-Type: application/octet-stream");
    if (request->header)
        headers = http->curl_slist_append(headers, request->header);
    SET(http, CURLOPT_HTTPHEADER, headers);
    curl_mime *form = set_body(http, request);
    CURLcode code = http->curl_easy_perform(http->handle);
    (http->curl_easy_getinfo)(http->handle, CURLINFO_RESPONSE_CODE, status);
    http->curl_mime_free(form);
    http->curl_slist_free_all(headers);
    /* A server that refuses a request may hang up before it has all of it. */
    if (*status < 300)
        return code ? explain(http, code) : NULL;
    keep_quote(answer, http->address->password);
    return NULL;
}

void http_free(struct http *http)
{
    if (http)
        http->curl_easy_cleanup(http->handle);
    free(http);
}
