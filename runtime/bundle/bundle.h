// A bundle is a program's executables, with the cubins of their kernels.
#pragma once

#include "runtime/jit/cubins.h"
#include "runtime/program.h"

typedef struct Bundle {
    const char *release;    // that wrote it
    const char *graph_text; // the short form, for the devices that run no cubins
    Tf32 tf32;
    Signature signature; // its graph has names and places, but no terms
    Symbol *ranges;
    ImageList images;
    VEC(Executable *) variants; // of those that serve some sizes, the first is the fastest
    Weights *weights;           // the program's
} Bundle;

// format.c
bool is_bundle(Bytes file);
// The pieces of the file, in order. The blobs among them are not copied.
typedef VEC(Bytes) Pieces;
Pieces bundle_encode(Context *cx, const Bundle *bundle);
// Also declares the symbols in `cx`, where the result lives. The blobs of `weights` stay in `file`.
Bundle *bundle_decode(Context *cx, const char *name, Bytes file, Weights *weights);
// Every variant leaves its compilation by these two, so the format cannot lack what a launch needs.
// The copy points only into `cx`, and to the graph and the roles of `signature`.
Text executable_encode(Context *cx, const Executable *executable);
Executable *executable_decode(Context *cx, const Signature *signature, Text encoded);

// cover.c
// Calls `serve` with enough values of the symbols that each point of `ranges` lies within the
// ranges and guards of some executable that it returned.
typedef const Executable *Server(Context *cx, void *data, const int64_t *symbols);
void cover_ranges(Context *cx, const Symbol *ranges, int count, Server *serve, void *data);

// load.c
// Makes `program`, whose context is `cx`, the bundle in `file`.
void open_bundle(Context *cx, fxcc_program *program, const char *name, Bytes file);
// The graph read from the bundle's text, with the bundle's numbering of symbols.
const Graph *bundled_graph(Context *cx, const Bundle *bundle);
int largest_cluster(const Executable *variant);
// Fills `variant`, whose context is `cx`, from the bundle and loads its cubins.
void unpack_variant(Context *cx, Variant *variant, const Bundle *bundle, fxcc_device *device,
                    Binding binding);
// "s0=4, s1=1..64"
const char *ranges_text(Context *cx, const Symbol *ranges, int count);
const char *values_text(Context *cx, const Symbol *symbols, const int64_t *values, int count);
