// Finds the libraries of NVIDIA's toolkit, wherever they were installed.
#pragma once

#include "ir/context.h"

// A library as built for one major version of CUDA. A driver runs those up to its own.
typedef struct {
    int cuda;
    const char *soname;
    const char *wheel; // its package on PyPI
} ToolkitBuild;

typedef struct {
    const char *title;      // for messages
    const char *variable;   // in the environment: the library's file or its folder
    ToolkitBuild builds[2]; // the newest first
} ToolkitLibrary;

// The file that would be loaded: one that the machine's driver runs, if there is any. Only where
// nothing but the loader's own cache knows of the library does finding it load it.
const char *toolkit_find(Context *cx, const ToolkitLibrary *library);
// How to get the build that suits the driver: "run 'pip install ...', or set ...".
const char *toolkit_advice(Context *cx, const ToolkitLibrary *library);
// Fails if the driver cannot run a build for this major version of CUDA.
void toolkit_require_driver(Context *cx, const ToolkitLibrary *library, int cuda);

typedef struct {
    const char *symbol;
    size_t offset; // of its pointer in a struct
} ToolkitCall;

// Fills the struct `table` with the addresses of the calls. Returns the first that is missing, or
// NULL.
const char *find_calls(void *handle, const ToolkitCall *calls, int count, void *table);
// Finds and loads the library, and then its calls.
void toolkit_bind(Context *cx, const ToolkitLibrary *library, const ToolkitCall *calls, int count,
                  void *table);
// Loads a file for the rest of the process, so the handle needs no closing. Cheap the second time.
void *toolkit_load(Context *cx, const ToolkitLibrary *library, const char *path);
