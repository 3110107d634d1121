// libarchive reads the zip. It hands out a stored member as one block of the caller's memory.
#include "grammar/archive/zip.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

// Debian's static jansson and bzip2 take the standard streams to be near, which no shared object
// can promise. So they are linked to stand-ins. Neither library uses them on the paths that fxcc
// takes.
FILE *__wrap_stdin, *__wrap_stdout, *__wrap_stderr; // NOLINT: the linker's names

typedef struct {
    const char *name;
    Bytes file;
    MemberTest *wanted;
    bool checks;
    struct archive *zip;
    locale_t utf8, callers;
    MemberList members;
} Walk;

static _Noreturn void refuse(Context *cx, const Walk *walk, const char *path) {
    const char *cause = archive_error_string(walk->zip);
    fail(cx, FAIL_GRAPH,
         "the archive '%s' is cut short or damaged (%s%s%.*s); copy or save it again", walk->name,
         path, *path ? ": " : "", cause ? (int)strcspn(cause, "\n") : 100,
         cause ? cause : "a size is wrong");
}

static bool lies_in(Bytes file, const char *block, size_t length) {
    uintptr_t start = (uintptr_t)block - (uintptr_t)file.data;
    return start <= file.length && length <= file.length - start;
}

static Bytes read_member(Context *cx, const Walk *walk, const char *path, size_t length) {
    enum { BEST_RATIO = 1032 }; // of deflate
    if (length / BEST_RATIO > walk->file.length)
        refuse(cx, walk, path);
    char *copy = NULL;
    const void *block;
    size_t done = 0, size;
    int status;
    while ((status = archive_read_data_block(walk->zip, &block, &size, &(la_int64_t){0})) ==
           ARCHIVE_OK) {
        if (size > length - done)
            refuse(cx, walk, path);
        if (!walk->checks && size == length && size && lies_in(walk->file, block, size))
            return (Bytes){block, size};
        if (!walk->checks && size)
            memcpy((copy = copy ? copy : arena_alloc(cx, length, 1)) + done, block, size);
        done += size;
    }
    if (status != ARCHIVE_EOF || done != length)
        refuse(cx, walk, path);
    return (Bytes){copy ? copy : "", length};
}

static void close_zip(void *data) {
    const Walk *walk = data;
    archive_read_free(walk->zip);
    uselocale(walk->callers);
    if (walk->utf8)
        freelocale(walk->utf8);
}

static void walk_zip(Context *cx, Walk *walk) {
    // libarchive converts names to the thread's locale, and the folder has any name that a file
    // may.
    walk->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    walk->callers = uselocale(walk->utf8);
    walk->zip = archive_read_new();
    DEFER(cx, close_zip, walk);
    if (!walk->zip || archive_read_support_format_zip_seekable(walk->zip))
        fail(cx, FAIL_MEMORY, "out of host memory");
    // Its checksum of a block goes wrong at 4 GB.
    size_t block = walk->checks ? MIN(walk->file.length, 1 << 30) : walk->file.length;
    if ((!walk->checks && archive_read_set_format_option(walk->zip, "zip", "ignorecrc32", "1")) ||
        archive_read_open_memory2(walk->zip, walk->file.data, walk->file.length, block))
        refuse(cx, walk, "");
    struct archive_entry *entry;
    for (int status; (status = archive_read_next_header(walk->zip, &entry)) != ARCHIVE_EOF;) {
        const char *path = status >= ARCHIVE_WARN ? archive_entry_pathname(entry) : NULL;
        if (!path)
            refuse(cx, walk, "");
        Member member = {format(cx, "%s", strchr(path, '/') ? strchr(path, '/') + 1 : path)};
        if (walk->wanted(member.path))
            member.bytes = read_member(cx, walk, member.path, (size_t)archive_entry_size(entry));
        PUSH(cx, walk->members, member);
    }
}

MemberList zip_members(Context *cx, const char *name, Bytes file, MemberTest *wanted) {
    Walk walk = {name, file, wanted};
    walk_zip(cx, &walk);
    return walk.members;
}

void zip_check(Context *cx, const char *name, Bytes file, MemberTest *wanted) {
    walk_zip(cx, &(Walk){name, file, wanted, .checks = true});
}
