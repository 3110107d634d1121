// NVRTC, loaded when first needed. It needs no GPU and no driver.
#pragma once

#include "runtime/jit/toolkit.h"

extern const ToolkitLibrary nvrtc_library;

typedef struct {
    const char *data;
    size_t length;
    int registers, spill_bytes; // the most of any kernel in a cubin
} Image;

// A cubin, or PTX text, for a whole source. For an architecture that NVRTC does not know, it is of
// the nearest one whose code runs there. The result lives in `cx`.
Image nvrtc_compile(Context *cx, const char *source, int arch, bool as_ptx);

// Names the compiler that nvrtc_compile would load, and its options: with the source and the
// architecture, all that a cubin depends on.
const char *nvrtc_identity(Context *cx);
