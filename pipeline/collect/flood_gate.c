#include "flood_gate.h"

#define SAMPLE_COST (SECOND / FLOOD_RATE)

void flood_gate_pass(struct flood_gate *gate, uint64_t now, size_t samples, size_t backlog)
{
    uint64_t debt = excess(gate->paid_until, now) + samples * SAMPLE_COST;
    gate->paid_until = now + debt;
    gate->is_shut = debt > FLOOD_BURST * SAMPLE_COST || backlog > FLOOD_BACKLOG;
}
