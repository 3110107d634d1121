// Open addressing with linear probes. Nothing iterates over a map, so addresses never shape output.
#include "ir/map.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct MapEntry {
    const void *key;
    union {
        const void *pointer;
        int number;
    };
} MapEntry;

static MapEntry *probe(const Map *map, const void *key, bool by_name) {
    uint64_t hash = by_name ? XXH64(key, strlen(key), 0) : (uintptr_t)key * 0x9E3779B97F4A7C15U;
    for (uint32_t at = (uint32_t)(hash >> 32);; at++) {
        MapEntry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->key || entry->key == key || (by_name && strcmp(entry->key, key) == 0))
            return entry;
    }
}

static MapEntry *insert(Context *cx, Map *map, const void *key, bool by_name) {
    if (map->count >= map->capacity / 4 * 3) {
        Map larger = {.count = map->count, .capacity = MAX(16, 4 * map->capacity)};
        larger.entries = NEW_ARRAY(cx, MapEntry, larger.capacity);
        for (uint32_t i = 0; i < map->capacity; i++)
            if (map->entries[i].key)
                *probe(&larger, map->entries[i].key, by_name) = map->entries[i];
        *map = larger;
    }
    MapEntry *entry = probe(map, key, by_name);
    map->count += !entry->key;
    entry->key = key;
    return entry;
}

void *map_get(const Map *map, const void *key) {
    return map->count ? (void *)probe(map, key, false)->pointer : NULL;
}

void map_put(Context *cx, Map *map, const void *key, const void *value) {
    insert(cx, map, key, false)->pointer = value;
}

bool map_add(Context *cx, Map *map, const void *key) {
    uint32_t before = map->count;
    insert(cx, map, key, false)->pointer = key;
    return map->count != before;
}

int map_get_int(const Map *map, const void *key) {
    return map->count ? probe(map, key, false)->number : 0;
}

void map_put_int(Context *cx, Map *map, const void *key, int value) {
    insert(cx, map, key, false)->number = value;
}

void *names_get(const Map *map, const char *name) {
    return map->count ? (void *)probe(map, name, true)->pointer : NULL;
}

void names_put(Context *cx, Map *map, const char *name, const void *value) {
    insert(cx, map, name, true)->pointer = value;
}
