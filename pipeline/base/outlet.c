#include "latmap/base/outlet.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "latmap/base/units.h"

static int64_t milliseconds_now(void)
{
    return (int64_t)(clock_read(CLOCK_MONOTONIC) / MILLISECOND);
}

/* A pipe that has room at all takes PIPE_BUF bytes without blocking. Whole lines, if they fit. */
static struct error *send_piece(struct outlet *outlet)
{
    const char *start = outlet->lines.bytes + outlet->sent;
    size_t size = outlet_backlog(outlet) < PIPE_BUF ? outlet_backlog(outlet) : PIPE_BUF;
    const char *last = memrchr(start, '\n', size);
    ssize_t written = write(outlet->descriptor, start, last ? (size_t)(last + 1 - start) : size);
    if (written >= 0)
        outlet->sent += (size_t)written;
    else if (errno == EPIPE || errno == ECONNRESET)
        outlet->is_closed = true;
    else if (errno != EINTR && errno != EAGAIN)
        return error_new(ERROR_FAILED, "cannot write the output: %s", strerror(errno));
    return NULL;
}

struct error *outlet_send(struct outlet *outlet, int milliseconds)
{
    struct pollfd wait = {outlet->descriptor, POLLOUT};
    outlet->is_closed |= poll(&wait, 1, 0) > 0 && (wait.revents & (POLLERR | POLLHUP));
    int64_t deadline = milliseconds_now() + milliseconds;
    for (int64_t left = milliseconds;
         left >= 0 && outlet_backlog(outlet) && !outlet->is_closed && poll(&wait, 1, (int)left) > 0;
         left = deadline - milliseconds_now())
        TRY(send_piece(outlet));
    if (outlet->is_closed || !outlet_backlog(outlet))
        outlet->lines.size = outlet->sent = 0;
    return NULL;
}
