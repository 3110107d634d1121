// A graph as a script that PyTorch runs, and that fxcc reads back.
#pragma once

#include "runtime/program.h"

void repro_print(Context *cx, Text *out, const fxcc_program *program, const int64_t *symbols);
