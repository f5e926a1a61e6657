/* The BPF program's records of requests, and its addresses of listeners. */
#include <err.h>

#include "base/units.h"
#include "decode/listener_name.h"
#include "fuzz.h"
#include "ledger/requests/turn_queue.h"

#define LAW(holds) ((holds) ? (void)0 : (warnx("broken: %s", #holds), abort()))

static void on_timed(void *context, uint32_t listener, const struct request_timing *timing)
{
    LAW(listener < BPF_MAX_LISTENERS && timing->weight);
    LAW(timing->arrived <= timing->read && timing->read <= timing->ended);
    *(uint64_t *)context += timing->weight;
}

static void on_untimed(void *context, uint32_t listener, const struct untimed_traffic *traffic)
{
    (void)context, (void)traffic;
    LAW(listener < BPF_MAX_LISTENERS);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bpf_listener_address address = {0};
    memcpy(&address, data, lesser(size, sizeof(address)));
    AUTO_FREE char *name = listener_name(&address);
    LAW(*name);

    struct turn_queue queue;
    turn_queue_init(&queue, 1);
    uint64_t released = 0, count = size / sizeof(struct bpf_turn);
    struct turn_receiver receiver = {on_timed, on_untimed, &released};
    for (size_t i = 0; i < count; i++) {
        struct bpf_turn turn;
        memcpy(&turn, data + i * sizeof(turn), sizeof(turn));
        turn_queue_add(&queue, &turn);
        if (turn.sender_tid == 1)
            turn_queue_note_loss(&queue);
        if (turn.sender_tid == 2)
            turn_queue_release(&queue, turn.ended, false, &receiver);
    }
    turn_queue_release(&queue, UINT64_MAX, true, &receiver);
    LAW(released <= count);
    turn_queue_free(&queue);
    return 0;
}
