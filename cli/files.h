// Reading whole files, and writing files that appear whole or not at all. "-" is a standard stream.
#pragma once

#include "problem.h"

#include <stdio.h>

// How messages name `path`.
const char *input_name(const char *path);
// Refuses more than `most` bytes. The caller frees bytes->data.
bool read_file(Problem *problem, const char *path, size_t most, fxcc_bytes *bytes);
// A whole file that need not fit in memory. It is mapped, unless it is a pipe or the like.
typedef struct {
    fxcc_bytes bytes; // no NUL follows a mapped one, and writing to it leaves the file as it is
    bool is_mapped;
} Contents;

// The caller frees the contents even after a failure. `most` bounds what cannot be mapped.
bool map_file(Problem *problem, const char *path, size_t most, Contents *contents);
void contents_free(Contents *contents);

// The zero value is closed. One may be open at a time.
typedef struct {
    const char *path;
    FILE *stream;
    char *final_path; // NULL where the stream is written in place: a pipe, a terminal, a device
} Output;

bool output_open(Problem *problem, Output *output, const char *path);
bool output_write(Problem *problem, Output *output, const void *data, size_t bytes);
// Puts the file in place if there is no problem, else drops it. Returns whether it is in place.
bool output_close(Problem *problem, Output *output);

// From here on a signal or an early exit drops the open output, and ends with an exit status.
void guard_process(void);
