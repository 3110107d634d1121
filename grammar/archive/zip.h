// The members of a zip file that lies in memory.
#pragma once

#include "ir/graph.h"

typedef struct {
    const char *path; // without the folder that holds them all
    Bytes bytes;      // within the file, unless the member is compressed
} Member;
typedef VEC(Member) MemberList;

typedef bool MemberTest(const char *path);

// Only the `wanted` members get their bytes. Listing touches none that are stored as they are.
MemberList zip_members(Context *cx, const char *name, Bytes file, MemberTest *wanted);
// Reads the `wanted` members through, and fails unless their checksums hold.
void zip_check(Context *cx, const char *name, Bytes file, MemberTest *wanted);
