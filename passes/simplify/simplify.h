// What the simplifying passes share.
#pragma once

#include "ir/axes.h"
#include "passes/passes.h"

void simplify_sums(Context *cx, Kernel *kernel);
