#include "palette.h"

#include <math.h>

const char *tree_state_name(unsigned state)
{
    return state == TREE_IDLE ? "idle" : state_name(state);
}

colour colour_of_state(unsigned state)
{
    static const colour colours[TREE_STATE_COUNT] = {
        [STATE_RUNNING] = 0xffc94d, [STATE_RUNNABLE] = 0x6fe6ff, [STATE_SLEEPING] = 0x52b4ff,
        [STATE_IO] = 0x1f84ff,      [STATE_BLOCKED] = 0x0b4ff0,  [STATE_STOPPED] = 0x9fc2ff,
        [STATE_UNKNOWN] = 0x7aa8e6, [TREE_IDLE] = 0xcfd3da,
    };
    return colours[state];
}

colour colour_of_kind(uint32_t kind)
{
    /* Blue is kept for waits. The first is for [other]. */
    static const colour classes[MAX_CLASSES] = {0xc4c4c4, 0xf2814b, 0xf7b9c4, 0xb08968,
                                                0xa9cf54, 0xc79be0, 0xd95f8a, 0x8f9a3c};
    if (kind >= NODE_CLASS && kind < NODE_CLASS + MAX_CLASSES)
        return classes[kind - NODE_CLASS];
    switch (kind) {
    case FRAME_KERNEL:
    case NODE_KERNEL:
        return 0xe39a1c;
    case FRAME_JIT:
        return 0xf5ea7a;
    case FRAME_INLINED:
        return 0xffe2a3;
    case FRAME_MARKER:
        return 0xcdbb94;
    case NODE_WAKER:
        return 0x17503f;
    case NODE_WAKER_FRAME:
        return 0x7cc4a4;
    default:
        return colour_of_state(STATE_RUNNING);
    }
}

static double channel(colour value, unsigned shift)
{
    return (value >> shift) & 0xff;
}

static colour blend(colour from, colour to, double part)
{
    colour mixed = 0;
    for (unsigned shift = 0; shift < 24; shift += 8)
        mixed |= (colour)lround(channel(from, shift) * (1 - part) + channel(to, shift) * part)
                 << shift;
    return mixed;
}

colour colour_on_scale(double position)
{
    /* The violet is dark and reddish, so that colour-blind readers can tell it from the blues. */
    static const colour stops[] = {0xd62a1e, 0xf48a76, 0xf2e0db, 0xbf82b4, 0x6e1a78};
    const size_t last = COUNT_OF(stops) - 1;
    double place = (fmax(-1, fmin(1, position)) + 1) / 2 * (double)last;
    size_t below = place < (double)last ? (size_t)place : last - 1;
    return blend(stops[below], stops[below + 1], place - (double)below);
}

double scale_centre(const struct profile *profile)
{
    return profile->ratio.kind == RATIO_CHOSEN && profile->recorded_ratio > 0
               ? profile->recorded_ratio
               : 1;
}

double scale_direction(const struct profile *profile)
{
    return profile->ratio.kind == RATIO_CLASSIC ? -1 : 1;
}

colour colour_of_ratio(const struct profile *profile, double ratio)
{
    double position = ratio > 0 ? log(ratio / scale_centre(profile)) / log(SCALE_REACH) : -1;
    return colour_on_scale(position * scale_direction(profile));
}

colour colour_of_running(const struct profile *profile, uint32_t kind,
                         const struct ratio_counts *counts)
{
    double ratio = ratio_estimate(&profile->ratio, counts);
    return isnan(ratio) ? colour_of_kind(kind) : colour_of_ratio(profile, ratio);
}

colour colour_of_text_on(colour background)
{
    double brightness = 0.299 * channel(background, 16) + 0.587 * channel(background, 8) +
                        0.114 * channel(background, 0);
    return brightness < 120 ? COLOUR_PAPER : COLOUR_INK;
}
