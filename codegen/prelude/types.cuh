// Element types, and packets of them.
