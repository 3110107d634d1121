// Where temporaries lie in device memory.
#pragma once

#include "ir/kernel.h"

// Places the constant temporaries in a block of their own, and returns its size.
int64_t place_constants(BufferList buffers, int64_t *offsets);
// Places the others in one workspace, at the given values of the symbols: offsets[id] in
// bytes. Returns the workspace's size.
int64_t place_buffers(Context *scratch, BufferList buffers, const int64_t *symbols,
                      int64_t *offsets);
