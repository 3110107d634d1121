// What the reader refuses to go beyond. Each is far above real use; docs/graphs.md lists them.
#pragma once

enum {
    MAX_TEXT_BYTES = 256 << 20,
    MAX_GRAPHS = 100000,
    MAX_LINE_BYTES = 4 << 20,
    MAX_NAME_BYTES = 1000,
    MAX_NESTING = 100,
    MAX_NODES = 250000,
    MAX_PUNCTUATION = 10000000, // of one graph: it bounds the terms before any is parsed
    MAX_INPUTS = 20000,
    MAX_SYMBOLS = 256,
};
