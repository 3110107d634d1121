// The .pt2 file of torch.export.save. Its program is put into the text that PyTorch prints of one,
// so the two forms share a reader. Nothing in it is unpickled.
#pragma once

#include "ir/graph.h"
#include "ir/map.h"

typedef struct {
    Text text;
    Map storages; // the name of an input -> the Bytes of its whole storage, which others may share
} Archive;

bool is_archive(Bytes file);
// The result points into `file`. It checks the program's checksum, but not the weights'.
Archive read_archive(Context *cx, const char *name, Bytes file);
void check_archived_weights(Context *cx, const char *name, Bytes file);
