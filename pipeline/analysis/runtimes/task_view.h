/* --tasks: the time of a runtime's own tasks, such as goroutines, in place of threads'. */
#pragma once

#include "query/view.h"

extern const struct view_ops task_view;
