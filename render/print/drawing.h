#pragma once

#include "canvas.h"

/* In the layout's pixels, from the canvas's origin. */
void draw_layout(struct canvas *canvas, const struct layout *layout);
