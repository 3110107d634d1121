/* The linker reads this in place of a link. */
INPUT(libfxcc.so.0)
