/*
 * Finds requests in the order, times and sizes of a connection's arrivals, reads and sends. A turn
 * is a request and its reply. This runs in the BPF program, so that all of them are counted even
 * when few are reported. Whoever includes it defines the three functions that are only declared.
 */
#pragma once

#include "protocol_sizes.h"

/* False if there is no room. A record that `is_urgent` changes what earlier ones said. */
static bool turns_write(const struct bpf_turn *turn, bool is_urgent);

/* Changes the number of requests that have no record. */
static void turns_count(uint32_t listener, int change);

static struct bpf_listener *turns_listener(uint32_t listener);

/* Smaller pieces are whole messages, and not cut by a packet's or a buffer's end. */
#define FULL_SEGMENT 1200
#define FULL_BUFFER 4096

#define BRIEF_PAUSE 200000
#define CLEAR_PAUSE 2000000
#define LONGEST_REPLY (10 * LONGEST_SILENCE)

#define SMALLEST_PIPELINED_REQUEST 24
#define SMALLEST_HTTP_REQUEST 70
#define FIRST_PROBATION 64
#define MOST_FAULTS 8
#define MOST_VOTES 8
#define TURNS_BEFORE_REST 4
#define TURNS_BETWEEN_RACES 16

TURNS_INLINE uint64_t time_since(uint64_t then, uint64_t now)
{
    return now > then ? now - then : 0;
}

/* Takes back what was said of the present turn. */
TURNS_INLINE void withdraw(struct connection *connection)
{
    if (connection->fate == FATE_COUNTED)
        turns_count(connection->turn.listener, -1);
    if (connection->fate == FATE_REPORTED) {
        connection->turn.flags = TURN_IS_WITHDRAWN;
        turns_write(&connection->turn, true);
    }
    connection->fate = FATE_NONE;
}

/* One odd exchange should not cost a pooled connection its whole life, so trust can come back. */
TURNS_GLOBAL int distrust(struct connection *connection, uint64_t now)
{
    if (!connection)
        return 0;
    if (!connection->probation) {
        if (connection->fate == FATE_COUNTED)
            turns_count(connection->turn.listener, -1);
        unsigned flags = connection->turn.flags;
        bool was_timed = connection->fate == FATE_REPORTED && turn_is_timed(flags) &&
                         !(flags & TURN_IS_DOUBTFUL);
        connection->turn.timed_until = was_timed ? connection->turn.ended : 0;
        connection->turn.flags = TURN_ENDS_TRUST | (connection->faults ? 0 : TURN_IS_FIRST_FAULT);
        connection->turn.ended = now;
        turns_write(&connection->turn, true);
    }
    connection->fate = FATE_NONE;
    connection->faults += connection->faults < MOST_FAULTS;
    connection->probation = FIRST_PROBATION / 4 << 2 * connection->faults;
    return 0;
}

TURNS_INLINE bool follows_handshake(const struct connection *connection)
{
    return connection->is_tls && connection->turn.number == connection->first_request;
}

/* Requests that were read together and answered one by one: the replies begin alike. */
TURNS_INLINE bool is_batch(const struct connection *connection)
{
    return connection->repeats > 1 && connection->first_send_size < FULL_BUFFER &&
           connection->received >= connection->repeats * SMALLEST_PIPELINED_REQUEST &&
           connection->sends > connection->fewest_sends && !follows_handshake(connection);
}

/* A hello is written in one piece, though MySQL's follows a request for TLS. */
TURNS_INLINE bool may_be_handshake(const struct connection *connection)
{
    return may_be_hellos(connection->received, connection->sent) &&
           (connection->part == connection->received || connection->received > FULL_SEGMENT ||
            connection->stage == STAGE_GREETED);
}

TURNS_INLINE bool is_in_doubt(const struct connection *connection,
                              const struct bpf_listener *listener)
{
    if (connection->stage != STAGE_OPEN)
        return listener->tls_votes > 0 && may_be_handshake(connection);
    return !connection->is_plain && is_close_notify(connection->received) &&
           (connection->is_tls || is_close_notify(connection->sent));
}

/*
 * A request is timed if it is slow, or arrives in a window. Any other that is in flight when a
 * window opens is reported too, because those in the window find it there.
 */
TURNS_GLOBAL int report(struct connection *connection, bool is_full)
{
    if (!connection)
        return 0;
    struct bpf_turn *turn = &connection->turn;
    const struct bpf_listener *listener = turns_listener(turn->listener);
    if (connection->probation)
        return 0;
    if (is_in_doubt(connection, listener)) {
        withdraw(connection);
        connection->fate = FATE_IN_DOUBT;
        return 0;
    }
    uint32_t window = turn->window = listener->window;
    bool is_in_window = !window || turn->arrived % SAMPLING_PERIOD < window;
    bool is_slow = window && turn->ended - turn->arrived >= listener->slow;
    bool was_reported = connection->fate == FATE_REPORTED;
    turn->flags = (is_in_window ? 0 : TURN_MISSED_WINDOW) | (is_slow ? TURN_IS_SLOW : 0) |
                  (is_full || is_batch(connection) ? TURN_IS_DOUBTFUL : 0);
    bool is_wanted = is_in_window || is_slow || was_reported ||
                     turn->arrived / SAMPLING_PERIOD != turn->ended / SAMPLING_PERIOD;
    bool has_record =
        (is_wanted && turn->arrived && turns_write(turn, was_reported)) || was_reported;
    int change = !has_record - (connection->fate == FATE_COUNTED);
    if (change)
        turns_count(turn->listener, change);
    connection->fate = has_record ? FATE_REPORTED : FATE_COUNTED;
    return 0;
}

TURNS_INLINE void vote(struct bpf_listener *listener, int for_tls)
{
    if (listener->tls_votes * for_tls < MOST_VOTES)
        listener->tls_votes += for_tls;
}

/* Whether the first turn was TLS's hellos, by what the client sends next. */
TURNS_INLINE bool began_with_hellos(const struct connection *connection, struct arrivals next)
{
    struct bpf_listener *listener = turns_listener(connection->turn.listener);
    uint32_t first = connection->received;
    bool is_alike = next.size > first - first / 8 && next.size < first + first / 8;
    if (!may_be_handshake(connection) || (is_alike && listener->tls_votes <= 0) ||
        time_since(connection->turn.ended, next.first) > LONGEST_SILENCE) {
        vote(listener, -1);
        return false;
    }
    if (second_flight_size(next.size))
        vote(listener, 1);
    return second_flight_size(next.size) || listener->tls_votes >= 0;
}

TURNS_GLOBAL int end_first_turn(struct connection *connection, const struct arrivals *next)
{
    if (!connection || !next)
        return 0;
    if (is_tls_inquiry(connection->received, connection->sent) ||
        (!connection->has_retried && is_hello_retry(connection->sent) &&
         may_be_handshake(connection) && next->size != connection->received &&
         turns_listener(connection->turn.listener)->tls_votes >= 0)) {
        connection->has_retried = is_hello_retry(connection->sent);
        withdraw(connection);
    } else if (began_with_hellos(connection, *next)) {
        withdraw(connection);
        connection->stage = STAGE_FINISHING;
        connection->flight = second_flight_size(next->size);
    } else {
        if (connection->stage == STAGE_GREETED && connection->sent > MYSQL_LONGEST_LOGIN_REPLY) {
            distrust(connection, next->first);
            connection->probation = UINT32_MAX;
        }
        connection->stage = STAGE_OPEN;
        connection->first_request = connection->turn.number;
    }
    return 0;
}

/* A client of HTTP/2 acknowledges the settings that came in reply to its preface. */
TURNS_INLINE bool acknowledges_settings(const struct connection *connection, uint32_t size)
{
    if (!connection->is_new || connection->turn.number != connection->first_request ||
        connection->received < HTTP2_PREFACE)
        return false;
    /* In TLS 1.3 that has the size of TLS 1.2's close_notify. */
    return connection->is_tls
               ? is_record_of(size, HTTP2_SETTINGS_ACK) &&
                     (!is_close_notify(size) || is_tls13_finished(connection->flight))
               : size == HTTP2_SETTINGS_ACK;
}

/* The next request has been read, so the reply to this one is complete. */
TURNS_INLINE void end_turn(struct connection *connection, const struct arrivals *next, uint64_t now)
{
    if (connection->stage != STAGE_OPEN)
        end_first_turn(connection, next);
    if (connection->stage != STAGE_OPEN)
        return;
    if (is_batch(connection) || is_ping_exchange(connection->last_send_size, next->size) ||
        acknowledges_settings(connection, next->size)) {
        distrust(connection, now);
        return;
    }
    if (connection->fate == FATE_IN_DOUBT) {
        connection->is_plain = true;
        turns_count(connection->turn.listener, 1);
    }
    if (connection->sends - 1 < connection->fewest_sends - 1 && !follows_handshake(connection))
        connection->fewest_sends = connection->sends;
    if (connection->probation && connection->probation != UINT32_MAX)
        connection->probation--;
}

TURNS_INLINE void begin_turn(struct connection *connection, uint64_t arrived)
{
    connection->turn.number++;
    connection->turn.arrived = arrived;
    connection->received = connection->sent = connection->sends = connection->repeats = 0;
    connection->phase = TURN_READING;
    connection->fate = FATE_NONE;
}

/* More has come before any reply. It is the rest of the request, or else another one. */
TURNS_INLINE void continue_request(struct connection *connection, uint64_t arrived)
{
    uint64_t pause = time_since(connection->last_arrival, arrived);
    if (connection->has_unread || connection->part >= FULL_SEGMENT || pause < BRIEF_PAUSE)
        return;
    connection->split_at = arrived;
    if (pause > LONG_PAUSE || is_frame(connection->part, HTTP2_SETTINGS_ACK) ||
        is_frame(connection->part, HTTP2_WINDOW_UPDATE))
        distrust(connection, arrived);
}

TURNS_INLINE void take_read(struct connection *connection, const struct transfer *read,
                            const struct thread_times *times)
{
    struct arrivals arrivals = connection->arrivals;
    connection->arrivals.first = 0;
    if (connection->phase != TURN_READING) {
        if (connection->phase == TURN_REPLYING)
            end_turn(connection, &arrivals, read->time);
        if (connection->stage == STAGE_GREETED && connection->phase == TURN_NOT_BEGUN &&
            !is_mysql_login(connection->sent, arrivals.size)) {
            distrust(connection, read->time);
            connection->probation = UINT32_MAX;
        }
        begin_turn(connection, arrivals.first);
        connection->turn.read = read->time;
        connection->turn.reader_tid = read->tid;
        copy_thread_times(&connection->turn.at_read, times);
    } else if (arrivals.first && connection->stage != STAGE_FINISHING) {
        continue_request(connection, arrivals.first);
    }
    if (arrivals.first) {
        connection->last_arrival = arrivals.last;
        connection->part = 0;
    }
    connection->part += read->size;
    connection->received += read->size;
    connection->last_read = read->time;
    connection->has_unread = read->has_unread;
    if (connection->stage != STAGE_FINISHING || !connection->flight ||
        connection->received <= connection->flight)
        return;
    /* What goes beyond the handshake is the first request. */
    connection->stage = STAGE_OPEN;
    connection->is_tls = true;
    connection->first_request = connection->turn.number;
    connection->part = connection->received -= connection->flight;
    connection->turn.arrived = connection->last_arrival;
    connection->turn.read = read->time;
    connection->turn.reader_tid = read->tid;
    copy_thread_times(&connection->turn.at_read, times);
}

/* The server's Finished, or its session tickets. All that it has read by now was handshake. */
TURNS_INLINE void finish_handshake(struct connection *connection, const struct transfer *send)
{
    if (connection->flight) {
        turns_listener(connection->turn.listener)->ticket_size = send->size;
    } else if (connection->received < SMALLEST_CERTIFICATE) {
        /* The client may have sent its request along, which is then lost. Later ones are sound. */
        distrust(connection, send->time);
        connection->probation = 0;
    }
    if (connection->received > connection->flight)
        connection->flight = connection->received;
    connection->tickets = 2;
}

/* Whether a send is TLS's own business, and neither begins nor prolongs a reply. */
TURNS_INLINE bool is_aside(struct connection *connection, const struct transfer *send)
{
    if (connection->phase == TURN_REPLYING)
        return is_close_notify(send->size) &&
               (connection->is_tls || send->peer_has_closed ||
                (connection->arrivals.first && is_close_notify(connection->arrivals.size)) ||
                time_since(connection->turn.ended, send->time) > LONG_PAUSE);
    if (!follows_handshake(connection) || connection->tickets >= 2 ||
        send->size != turns_listener(connection->turn.listener)->ticket_size)
        return false;
    connection->tickets++;
    return true;
}

/* Whether a further send is not more of the reply, but a stream's or another request's. */
TURNS_INLINE bool breaks_reply(const struct connection *connection, uint64_t now)
{
    uint64_t pause = time_since(connection->turn.ended, now);
    uint64_t length = time_since(connection->first_send, now);
    if (pause > LONGEST_SILENCE || length > LONGEST_REPLY)
        return true;
    if (follows_handshake(connection) && connection->sends <= 2 && !connection->split_at)
        return false;
    if (length > LONG_PAUSE && connection->sent / FULL_BUFFER < connection->sends)
        return true;
    /*
     * Two requests that were taken for one leave a reply over. So does one that was overtaken,
     * which is believed only after a request that is too short for HTTP/1.
     */
    bool is_extra = connection->fewest_sends && connection->sends >= connection->fewest_sends;
    if (connection->last_send_size >= FULL_BUFFER)
        return false;
    if (connection->split_at && time_since(connection->split_at, now) < LONGEST_SILENCE)
        return pause > (is_extra ? BRIEF_PAUSE : CLEAR_PAUSE);
    return is_extra && pause > CLEAR_PAUSE && connection->received < SMALLEST_HTTP_REQUEST;
}

TURNS_GLOBAL int take_send(struct connection *connection, const struct transfer *send,
                           const struct thread_times *times)
{
    if (!connection || !send)
        return 0;
    const struct arrivals *arrivals = &connection->arrivals;
    uint64_t now = send->time;
    /* The client can answer a send before that has returned. */
    bool is_answered = arrivals->first && arrivals->written == send->written;
    /* That race is rare, where a client that pipelines is early all the time. */
    if (arrivals->first && !is_answered && send->may_be_outrun &&
        connection->turn.number >= connection->outrun_at + TURNS_BETWEEN_RACES) {
        connection->outrun_at = connection->turn.number;
        is_answered = true;
    }
    if (is_answered && arrivals->first < now)
        now = arrivals->first;
    connection->written = send->written;
    if (connection->stage == STAGE_FINISHING) {
        finish_handshake(connection, send);
        return 0;
    }
    if (connection->stage != STAGE_OPEN && connection->phase == TURN_NOT_BEGUN) {
        if (connection->stage == STAGE_NEW)
            connection->first_send = now;
        if (time_since(connection->first_send, now) > LONG_PAUSE)
            distrust(connection, now);
        connection->stage = STAGE_GREETED;
        connection->sent += send->size;
        return 0;
    }
    if (is_aside(connection, send))
        return 0;
    bool overlaps = connection->has_unread ||
                    (send->has_unread && arrivals->first && !is_answered &&
                     (connection->stage == STAGE_OPEN || arrivals->size != CHANGE_CIPHER_SPEC));
    bool is_http2 = follows_handshake(connection) && connection->received >= HTTP2_PREFACE &&
                    !is_close_notify(connection->received) &&
                    is_settings_reply(send->size, is_tls13_finished(connection->flight));
    if (overlaps || is_http2 ||
        (connection->phase == TURN_REPLYING && breaks_reply(connection, now)))
        distrust(connection, now);
    if (connection->phase != TURN_REPLYING) {
        connection->first_send = now;
        connection->first_send_size = send->size;
        connection->phase = TURN_REPLYING;
        connection->turn.longest_pause = 0;
    } else if (time_since(connection->turn.ended, now) > connection->turn.longest_pause) {
        connection->turn.longest_pause = (uint32_t)time_since(connection->turn.ended, now);
    }
    connection->repeats += send->size == connection->first_send_size;
    connection->sends++;
    connection->sent += send->size;
    connection->last_send_size = send->size;
    connection->turn.ended = now > connection->last_read ? now : connection->last_read;
    connection->turn.sender_tid = send->tid;
    copy_thread_times(&connection->turn.at_send, times);
    /* The reply to a request from before the recording is only watched for being a stream. */
    if (connection->turn.number)
        report(connection, send->is_full);
    return 0;
}

/* The interface begins here. This is for a request that began before the recording. */
TURNS_INLINE void turns_skip_request(struct connection *connection, uint64_t now)
{
    connection->phase = TURN_READING;
    connection->last_arrival = now;
}

/* It was counted on arrival. Only a reply of one segment is sure to have been no stream. */
TURNS_INLINE void report_rested(struct connection *connection, const struct sent_so_far *sent,
                                uint64_t now)
{
    struct bpf_turn *turn = &connection->turn;
    uint64_t ended = sent->last_time;
    if (ended >= now || now - ended > LONG_PAUSE || ended < turn->arrived ||
        turn->arrived / SAMPLING_PERIOD == ended / SAMPLING_PERIOD)
        return;
    const struct bpf_listener *listener = turns_listener(turn->listener);
    bool is_slow =
        ended - turn->arrived >= listener->slow && sent->segments == connection->segments + 1;
    *turn = (struct bpf_turn){turn->connection,
                              turn->number,
                              turn->listener,
                              TURN_MISSED_WINDOW | (is_slow ? TURN_IS_SLOW : 0),
                              turn->arrived,
                              {turn->arrived},
                              ended,
                              .window = listener->window};
    if (turns_write(turn, false))
        turns_count(turn->listener, -1);
}

TURNS_INLINE bool is_settled(const struct connection *connection, uint32_t written)
{
    return connection->stage == STAGE_OPEN && connection->phase == TURN_REPLYING &&
           connection->turn.number > connection->first_request + TURNS_BEFORE_REST &&
           !connection->probation && connection->fate != FATE_IN_DOUBT &&
           connection->written == written && !connection->arrivals.first;
}

/*
 * Most of the cost is in reads and sends. So a connection that has shown that it takes turns rests
 * between windows: an arrival that follows a reply counts as a request. If this returns false, the
 * arrival must go to turns_arrive.
 */
TURNS_INLINE bool turns_rest(struct connection *connection, uint64_t now, uint32_t size,
                             const struct sent_so_far *sent)
{
    const struct bpf_listener *listener = turns_listener(connection->turn.listener);
    bool may_rest = listener->lets_rest && now % SAMPLING_PERIOD >= listener->window &&
                    (connection->is_plain || !is_close_notify(size));
    if (!connection->is_resting && !(may_rest && is_settled(connection, sent->written)))
        return false;
    if (connection->is_resting && connection->written == sent->written)
        return true;
    if (connection->is_resting)
        report_rested(connection, sent, now);
    connection->written = sent->written;
    connection->phase = TURN_NOT_BEGUN;
    connection->fate = FATE_NONE;
    connection->is_resting = may_rest;
    if (!may_rest)
        return false;
    connection->turn.number++;
    connection->turn.arrived = now;
    connection->segments = sent->segments;
    turns_count(connection->turn.listener, 1);
    return true;
}

/* `size` is all that is unread, and is not 0. */
TURNS_INLINE void turns_arrive(struct connection *connection, uint64_t now, uint32_t size,
                               uint32_t written)
{
    struct arrivals *arrivals = &connection->arrivals;
    arrivals->last = now;
    if (arrivals->first)
        return;
    arrivals->size = size;
    arrivals->written = written;
    __asm__ volatile("" ::: "memory");
    arrivals->first = now;
}

/* `unseen` is the size of what has been written since the last send that was told. */
TURNS_GLOBAL int turns_read(struct connection *connection, const struct transfer *read,
                            uint32_t unseen, const struct thread_times *times)
{
    if (!connection || !read)
        return 0;
    /* One thread can read the next request while another has yet to return from its send. */
    if (read->written != connection->written) {
        struct transfer send = {read->time, unseen, connection->turn.reader_tid, read->written,
                                true};
        take_send(connection, &send, 0);
    }
    take_read(connection, read, times);
    return 0;
}

TURNS_INLINE void turns_send(struct connection *connection, const struct transfer *send,
                             const struct thread_times *times)
{
    uint64_t arrived = connection->arrivals.first;
    if (send->written == connection->written) {
        /* Any other failure ends a download early. After a brief reply, it is a farewell's. */
        bool is_long = time_since(connection->first_send, connection->turn.ended) > LONG_PAUSE;
        if (connection->fate == FATE_REPORTED && (send->is_full || (!send->size && is_long)))
            report(connection, true);
        return;
    }
    /* No hook sees a read by splice, nor one that was already blocked when the hooks were set. */
    if (arrived && !send->has_unread) {
        struct transfer read = {arrived, connection->arrivals.size, send->tid, connection->written};
        if (arrived > connection->last_read)
            turns_read(connection, &read, 0, 0);
        connection->arrivals.first = 0;
    }
    take_send(connection, send, times);
}
