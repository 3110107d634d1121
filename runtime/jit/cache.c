// An entry is one file, named by its key and renamed into place when it is whole, so processes need
// no locks. Entries are spread over shards that each keep to their share of the capacity, so a
// write lists only a small part of the cache.
#include "runtime/jit/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { SHARDS = 16, DEFAULT_MEGABYTES = 512, NAME_BYTES = 64 };

static const char entry_magic[8] = "fxcc\0k1";
static const char tuning_suffix[] = ".tuning";

typedef struct {
    uint64_t checksum; // of the rest of the file
    char magic[sizeof entry_magic];
    CacheKey key;
    int32_t registers, spill_bytes;
} Header;

static const char *setting(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

Cache cache_from_environment(Context *cx) {
    const char *chosen = setting("FXCC_CACHE_DIR"), *caches = setting("XDG_CACHE_HOME"),
               *home = setting("HOME"), *limit = setting("FXCC_CACHE_MB");
    const char *root = chosen                     ? chosen
                       : caches && *caches == '/' ? format(cx, "%s/fxcc", caches)
                       : home                     ? format(cx, "%s/.cache/fxcc", home)
                                                  : NULL;
    if (limit && limit[strspn(limit, "0123456789")])
        fail(cx, FAIL_ARGUMENT,
             "FXCC_CACHE_MB is '%s'; set it to a whole number of megabytes, or to 0 for no cache",
             limit);
    uint64_t megabytes = limit ? strtoull(limit, NULL, 10) : DEFAULT_MEGABYTES;
    if (!root)
        return (Cache){0};
    return (Cache){format(cx, "%s/kernels-%u", root, geteuid()), MIN(megabytes, UINT32_MAX) << 20};
}

CacheKey cache_key(const char *compiler, int arch, const char *source) {
    XXH128_hash_t parts[] = {XXH3_128bits(compiler, strlen(compiler)),
                             XXH3_128bits(&arch, sizeof arch),
                             XXH3_128bits(source, strlen(source))};
    XXH128_hash_t hash = XXH3_128bits(parts, sizeof parts);
    return (CacheKey){hash.high64, hash.low64};
}

static void make_folders(const char *folder) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/", folder) >= (int)sizeof path)
        return;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

// Entries are code that will run, so a folder that another user could have written is not used.
static bool is_trusted(const struct stat *folder) {
    return S_ISDIR(folder->st_mode) && folder->st_uid == geteuid() &&
           !(folder->st_mode & (S_IWGRP | S_IWOTH));
}

// The key's shard, or -1.
static int open_shard(const Cache *cache, CacheKey key, bool create) {
    enum { FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };
    if (!cache->folder)
        return -1;
    if (create)
        make_folders(cache->folder);
    int folder = open(cache->folder, FLAGS), shard = -1;
    if (folder < 0)
        return -1;
    struct stat status;
    if (!fstat(folder, &status) && is_trusted(&status)) {
        const char name[] = {"0123456789abcdef"[key.low % SHARDS], '\0'};
        if (create)
            (void)mkdirat(folder, name, S_IRWXU);
        shard = openat(folder, name, FLAGS);
    }
    close(folder);
    return shard;
}

static void name_entry(char name[NAME_BYTES], CacheKey key, bool is_tuning) {
    (void)snprintf(name, NAME_BYTES, "%016" PRIx64 "%016" PRIx64 "%s", key.high, key.low,
                   is_tuning ? tuning_suffix : "");
}

static uint64_t checksum(const Header *header, const char *data, size_t length) {
    return XXH3_64bits_withSeed(
        data, length, XXH3_64bits(header->magic, sizeof *header - offsetof(Header, magic)));
}

static void close_file(void *file) {
    if (*(int *)file >= 0)
        close(*(int *)file);
}

Image cache_get(Context *cx, const Cache *cache, CacheKey key) {
    char name[NAME_BYTES];
    name_entry(name, key, cache->of_tunings);
    int shard = open_shard(cache, key, false);
    int file = shard < 0 ? -1 : openat(shard, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    close_file(&shard);
    DEFER(cx, close_file, &file);
    struct stat status;
    Header header;
    if (file < 0 || fstat(file, &status) || !S_ISREG(status.st_mode) ||
        status.st_size <= (off_t)sizeof header || (uint64_t)status.st_size > cache->capacity)
        return (Image){0};
    size_t length = (size_t)status.st_size - sizeof header;
    char *cubin = arena_alloc(cx, length, 1);
    struct iovec parts[] = {{&header, sizeof header}, {cubin, length}};
    if (readv(file, parts, COUNT_OF(parts)) != status.st_size ||
        memcmp(header.magic, entry_magic, sizeof entry_magic) != 0 || header.key.high != key.high ||
        header.key.low != key.low || header.checksum != checksum(&header, cubin, length))
        return (Image){0};
    (void)futimens(file, NULL); // eviction takes the least recently used
    return (Image){cubin, length, header.registers, header.spill_bytes};
}

typedef struct {
    const char *name;
    int64_t used_at; // in nanoseconds
    uint64_t bytes;
} Resident;

static int newest_first(const void *a, const void *b) {
    const Resident *first = a, *second = b;
    return (first->used_at < second->used_at) - (first->used_at > second->used_at);
}

typedef struct {
    DIR *listing;
    uint64_t allowance;
} Eviction;

// What a killed writer left behind ages out like any entry.
static void evict(Context *cx, void *data) {
    Eviction *eviction = data;
    int shard = dirfd(eviction->listing);
    VEC(Resident) residents = {0};
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(eviction->listing));)
        if (!fstatat(shard, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) && S_ISREG(status.st_mode))
            PUSH(cx, residents,
                 (Resident){format(cx, "%s", entry->d_name),
                            status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec,
                            (uint64_t)status.st_size});
    SORT(residents, newest_first);
    uint64_t total = 0;
    EACH (resident, residents)
        if ((total += resident->bytes) > eviction->allowance)
            (void)unlinkat(shard, resident->name, 0);
}

// Nothing is flushed to the disk: a file that a crash tore fails its checksum.
static void write_entry(const Cache *cache, int shard, CacheKey key, Image image) {
    Header header = {.key = key, .registers = image.registers, .spill_bytes = image.spill_bytes};
    memcpy(header.magic, entry_magic, sizeof entry_magic);
    header.checksum = checksum(&header, image.data, image.length);
    CacheKey unique;
    if (getentropy(&unique, sizeof unique))
        return;
    char name[NAME_BYTES], draft[NAME_BYTES + 1] = ".";
    name_entry(name, key, cache->of_tunings);
    name_entry(draft + 1, unique, false);
    int file = openat(shard, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return;
    struct iovec parts[] = {{&header, sizeof header}, {(void *)image.data, image.length}};
    bool whole = writev(file, parts, COUNT_OF(parts)) == (ssize_t)(sizeof header + image.length);
    if (close(file) || !whole || renameat(shard, draft, shard, name))
        (void)unlinkat(shard, draft, 0);
}

void cache_put(const Cache *cache, CacheKey key, Image image) {
    uint64_t share = cache->capacity / SHARDS, bytes = sizeof(Header) + image.length;
    int shard = bytes <= share ? open_shard(cache, key, true) : -1;
    if (shard < 0)
        return;
    DIR *listing = fdopendir(shard);
    if (!listing) {
        close(shard);
        return;
    }
    Context scratch = {0};
    if (context_try(&scratch, evict, &(Eviction){listing, share - bytes}))
        write_entry(cache, shard, key, image);
    context_release(&scratch);
    closedir(listing);
}

static void count_file(Census *census, int shard, const char *name, bool clears) {
    struct stat status;
    if (fstatat(shard, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
        return;
    if (clears && (!unlinkat(shard, name, 0) || errno == ENOENT))
        return;
    if (clears)
        census->refusal = errno;
    census->bytes += status.st_size;
    if (name[0] != '.')
        ++*(strstr(name, tuning_suffix) ? &census->tunings : &census->cubins);
}

Census cache_census(const Cache *cache, bool clears) {
    struct stat status;
    Census census = {.is_distrusted =
                         cache->folder && !lstat(cache->folder, &status) && !is_trusted(&status)};
    for (uint64_t i = 0; i < SHARDS; i++) {
        int shard = open_shard(cache, (CacheKey){.low = i}, false);
        DIR *listing = shard < 0 ? NULL : fdopendir(shard);
        for (const struct dirent *entry; listing && (entry = readdir(listing));)
            count_file(&census, shard, entry->d_name, clears);
        if (listing)
            closedir(listing);
        else if (shard >= 0)
            close(shard);
    }
    return census;
}
