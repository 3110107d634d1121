// After a failed check: the first node that differs and, with --minify, a small graph that fails.
#pragma once

#include "check_reference.h"
#include "sweep.h"

void shrink_failure(Problem *problem, const Subject *subject, const Trial *trial,
                    const Reference *reference);
