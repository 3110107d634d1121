// The host's functions, and an instance's calls of them at its prepared sizes.
#pragma once

#include "runtime/instance.h"

// Fails with every cause for which the instance's graph is refused, if it lacks a function.
void require_functions(Context *cx, fxcc_instance *instance);
void prepare_externals(Context *cx, fxcc_instance *instance, const Executable *executable,
                       const int64_t *symbols);
void free_externals(fxcc_instance *instance);
