// Any bytes as a .pt2 archive. Checksums would stop most changes to one, so an input may instead be
// a JSON object of its members, which is changed value by value and zipped here.
#include "tests/fuzz/outcome.h"

#include <archive.h>
#include <archive_entry.h>
#include <jansson.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

static void add_member(struct archive *zip, const char *path, const json_t *contents) {
    char *text = json_is_string(contents) ? strdup(json_string_value(contents))
                                          : json_dumps(contents, JSON_COMPACT | JSON_ENCODE_ANY);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, path);
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, (la_int64_t)strlen(text));
    if (archive_write_header(zip, entry) == ARCHIVE_OK)
        archive_write_data(zip, text, strlen(text));
    archive_entry_free(entry);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static char file[1 << 20];
    json_t *members = json_loadb((const char *)data, size, 0, NULL), *contents;
    if (!members) {
        if (size && *data == 'P')
            load(data, size);
        return 0;
    }
    const char *path;
    struct archive *zip = archive_write_new();
    archive_write_set_format_zip(zip);
    archive_write_zip_set_compression_store(zip);
    archive_write_open_memory(zip, file, sizeof file, &size);
    json_object_foreach(members, path, contents) add_member(zip, path, contents);
    archive_write_free(zip);
    json_decref(members);
    load(file, size);
    return 0;
}

// A list's item or an object's value, at a random depth.
typedef struct {
    json_t *parent, *value;
    void *key;
    size_t index;
} Place;

static void visit(json_t *parent, unsigned *seed, int *count, Place *chosen) {
    void *key = json_object_iter(parent);
    for (size_t index = 0; key || index < json_array_size(parent); index++) {
        json_t *value = key ? json_object_iter_value(key) : json_array_get(parent, index);
        if (rand_r(seed) % ++*count == 0)
            *chosen = (Place){parent, value, key, index};
        visit(value, seed, count, chosen);
        key = json_object_iter_next(parent, key);
    }
}

static Place random_place(json_t *root, unsigned *seed) {
    Place chosen = {0};
    visit(root, seed, &(int){0}, &chosen);
    return chosen;
}

// NULL removes the value.
static json_t *changed(json_t *root, const json_t *value, unsigned *seed) {
    static const json_int_t numbers[] = {0,  1,  -1,        2,         5,        7,
                                         12, 17, INT32_MAX, INT64_MAX, INT64_MIN};
    int choice = rand_r(seed) % 8;
    char text[512];
    if (choice < 5 && json_is_integer(value))
        return json_integer(numbers[(size_t)rand_r(seed) % (sizeof numbers / sizeof *numbers)]);
    if (choice < 5 && json_is_string(value) && json_string_length(value) < sizeof text) {
        memcpy(text, json_string_value(value), json_string_length(value));
        return json_stringn(
            text, LLVMFuzzerMutate((uint8_t *)text, json_string_length(value), sizeof text));
    }
    return choice == 7 ? NULL : json_deep_copy(random_place(root, seed).value);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    json_t *root = json_loadb((const char *)data, size, 0, NULL);
    Place place = random_place(root, &seed);
    json_t *value = place.value ? changed(root, place.value, &seed) : NULL;
    if (place.key && value)
        json_object_iter_set_new(place.parent, place.key, value);
    else if (place.key)
        json_object_del(place.parent, json_object_iter_key(place.key));
    else if (value)
        json_array_set_new(place.parent, place.index, value);
    else
        json_array_remove(place.parent, place.index);
    size_t length = json_dumpb(root, NULL, 0, JSON_COMPACT);
    size = length && length <= capacity ? json_dumpb(root, (char *)data, capacity, JSON_COMPACT)
                                        : LLVMFuzzerMutate(data, size, capacity);
    json_decref(root);
    return size;
}
