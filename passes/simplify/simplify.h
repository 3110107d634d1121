// What the simplifying passes share.
#pragma once

#include "ir/axes.h"
#include "passes/passes.h"

void simplify_sums(Context *cx, Kernel *kernel);
// The buffer of which the kernel's first store makes a whole copy, or NULL.
Buffer *wholly_copied_buffer(Context *cx, const Kernel *kernel);
