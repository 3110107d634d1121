// Where temporaries lie in device memory.
#pragma once

#include "ir/kernel.h"

// Places the constant temporaries in a block of their own, and returns its size.
int64_t place_constants(BufferList buffers, int64_t *offsets);
// Whether it is a temporary that the host lends. None is where `least_loan` is zero.
bool is_lent(const Buffer *buffer, const int64_t *symbols, size_t least_loan);
// Places the others in one workspace, at the given values of the symbols: offsets[id] in
// bytes. Returns the workspace's size.
int64_t place_buffers(Context *scratch, BufferList buffers, const int64_t *symbols,
                      size_t least_loan, int64_t *offsets);
// By id: the last step that touches a buffer, or any that reuses it.
int *find_last_uses(Context *scratch, BufferList buffers);
