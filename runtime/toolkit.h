// Finds the libraries of NVIDIA's toolkit, wherever they were installed.
#pragma once

#include "ir/context.h"

typedef struct {
    const char *title;      // for messages
    const char *variable;   // in the environment: the library's file or its folder
    const char *sonames[2]; // the preferred one first
    const char *wheel;      // its package on PyPI
} ToolkitLibrary;

// The file that would be loaded. Only where nothing but the loader's own cache knows of the library
// does finding it load it.
const char *toolkit_find(Context *cx, const ToolkitLibrary *library);
typedef struct {
    const char *symbol;
    size_t offset; // of its pointer in a struct
} ToolkitCall;

// Finds and loads the library, and fills the struct `table` with the addresses of its calls.
void toolkit_bind(Context *cx, const ToolkitLibrary *library, const ToolkitCall *calls, int count,
                  void *table);
// Loads a file for the rest of the process, so the handle needs no closing. Cheap the second time.
void *toolkit_load(Context *cx, const ToolkitLibrary *library, const char *path);
