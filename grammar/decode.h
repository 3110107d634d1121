// Undoes what terminals, shells, editors and web pages do to text. Lines keep their numbers.
#pragma once

#include "ir/context.h"

// The result has line feeds, and neither NULs nor colour codes. Fails on a binary file.
const char *decode_text(Context *cx, const char *name, const char *bytes, size_t length);
