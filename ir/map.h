// Hash maps in the arena, keyed by pointer or by string. The zero value is empty.
#pragma once

#include "ir/context.h"

typedef struct {
    struct MapEntry *entries;
    uint32_t count, capacity;
} Map;

// NULL where the key is absent.
void *map_get(const Map *map, const void *key);
void map_put(Context *cx, Map *map, const void *key, const void *value);
// Adds `key` to a map used as a set; false if it was there.
bool map_add(Context *cx, Map *map, const void *key);

// Zero where the key is absent.
int map_get_int(const Map *map, const void *key);
void map_put_int(Context *cx, Map *map, const void *key, int value);

// A map holds keys of one kind only: use these throughout, or never.
void *names_get(const Map *map, const char *name);
void names_put(Context *cx, Map *map, const char *name, const void *value);
