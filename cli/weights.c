// The files of --weights, as Hugging Face's save_pretrained and safetensors' save_file write them.
#include "weights.h"

#include "safetensors.h"

#include <dirent.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void *resized(void *items, int count, size_t size) {
    items = realloc(items, ((size_t)count + 1) * size);
    if (!items)
        out_of_memory();
    return items;
}

// Takes over the contents.
static bool add_shard(Problem *problem, StateDict *dict, const char *path, Contents contents) {
    dict->shards = resized(dict->shards, dict->shard_count, sizeof(Shard));
    Shard *shard = &dict->shards[dict->shard_count++];
    *shard = (Shard){contents};
    bool ok = safetensors_parse(problem, input_name(path), contents.bytes, &shard->tensors);
    shard->tensors.file = NULL;
    dict->values = resized(dict->values, dict->count + shard->tensors.count, sizeof *dict->values);
    for (int i = 0; ok && i < shard->tensors.count; i++) {
        const Tensor *tensor = &shard->tensors.items[i];
        dict->values[dict->count++] = (fxcc_named_value){
            tensor->name,
            {FXCC_TENSOR, tensor->dtype, tensor->rank, tensor->sizes, NULL, tensor->data}};
    }
    return ok;
}

static bool add_from(Problem *problem, StateDict *dict, const char *folder, int length,
                     const char *name) {
    char *path = formatted("%.*s/%s", length, folder, name);
    Contents contents;
    bool ok =
        map_file(problem, path, SIZE_MAX, &contents) && add_shard(problem, dict, path, contents);
    free(path);
    return ok;
}

static bool add_indexed(Problem *problem, StateDict *dict, const char *path, const json_t *index) {
    json_t *seen = json_object(), *file, *map = json_object_get(index, "weight_map");
    const char *weight, *slash = strrchr(path, '/');
    bool ok = json_object_size(map);
    json_object_foreach(map, weight, file) {
        const char *name = json_string_value(file);
        if (ok && !(name && json_object_get(seen, name)))
            ok = name && !json_object_set_new(seen, name, json_true()) &&
                 add_from(problem, dict, slash ? path : ".", slash ? (int)(slash - path) : 1, name);
    }
    json_decref(seen);
    return ok || complain(problem, EXIT_BAD_INPUT,
                          "'%s' has no weight_map of files; give model.safetensors.index.json",
                          input_name(path));
}

static int is_shard(const struct dirent *entry) {
    const char *dot = strrchr(entry->d_name, '.');
    return *entry->d_name != '.' && dot && !strcmp(dot, ".safetensors");
}

static bool add_folder(Problem *problem, StateDict *dict, const char *path) {
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_shard, alphasort);
    bool ok = count > 0 || complain(problem, EXIT_BAD_INPUT,
                                    "the folder '%s' has no .safetensors files to read", path);
    for (int i = 0; i < count; i++) {
        ok = ok && add_from(problem, dict, path, (int)strlen(path), entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    return ok;
}

bool state_dict_add(Problem *problem, StateDict *dict, const char *path) {
    struct stat about;
    if (!stat(path, &about) && S_ISDIR(about.st_mode))
        return add_folder(problem, dict, path);
    Contents contents;
    if (!map_file(problem, path, SIZE_MAX, &contents))
        return false;
    json_t *index = json_loadb(contents.bytes.data, contents.bytes.length, 0, NULL);
    if (!index)
        return add_shard(problem, dict, path, contents);
    contents_free(&contents);
    bool ok = add_indexed(problem, dict, path, index);
    json_decref(index);
    return ok;
}

void state_dict_free(StateDict *dict) {
    for (int i = 0; i < dict->shard_count; i++) {
        tensors_free(&dict->shards[i].tensors);
        contents_free(&dict->shards[i].contents);
    }
    free(dict->shards);
    free(dict->values);
    *dict = (StateDict){0};
}
