// Files hold logical values and devices hold storages; the ports' strides map one to the other.
#include "operands.h"

#include "random.h"

#include <stdlib.h>
#include <string.h>

static bool write_device(Problem *problem, const Job *job, void *to, const void *from,
                         size_t bytes) {
    return succeeded(problem, fxcc_device_write(job->device, to, from, bytes, &problem->error));
}

// Goes through a small buffer, so that the host needs no copy of a large input.
static bool write_random(Problem *problem, const Job *job, int owner, Randomness randomness,
                         char *storage, bool is_on_host) {
    // A prime, so that repeated values fall on no tensor's rows.
    enum { CHUNK_ELEMENTS = 2097143 };
    const fxcc_port *port = &job->inputs[owner];
    size_t size = fxcc_dtype_size(port->dtype), total = port->storage_bytes / size;
    bool is_positive = randomness.positives == POSITIVE_ALL;
    for (int i = 0; i < job->passed_count && randomness.positives == POSITIVE_SMALLER; i++)
        is_positive |= job->inputs[i].storage_bytes / fxcc_dtype_size(job->inputs[i].dtype) > total;
    Generator generator = generator_for(randomness.seed, owner, is_positive);
    if (job->ranges && job->ranges[owner].lowest <= job->ranges[owner].highest)
        generator.range = job->ranges[owner];
    char *chunk = allocate_large(problem, (total < CHUNK_ELEMENTS ? total : CHUNK_ELEMENTS) * size);
    bool ok = chunk;
    for (size_t done = 0; ok && done < total; done += CHUNK_ELEMENTS) {
        size_t count = total - done < CHUNK_ELEMENTS ? total - done : CHUNK_ELEMENTS;
        if (!done || !randomness.repeats)
            fill_random(&generator, port->dtype, chunk, count);
        if (is_on_host)
            memcpy(storage + done * size, chunk, count * size);
        else
            ok = write_device(problem, job, storage + done * size, chunk, count * size);
    }
    free(chunk);
    return ok;
}

static const Tensor *given_view(const Job *job, int owner, int input) {
    const fxcc_port *port = &job->inputs[input];
    return port->kind == FXCC_TENSOR && port->owner_input == owner
               ? tensors_find(job->given, port->name)
               : NULL;
}

// Where elements share an address, a later one may have overwritten an earlier.
static bool check_kept(Problem *problem, const fxcc_port *port, const Tensor *given,
                       const char *storage) {
    char *kept = allocate_large(problem, byte_count(given));
    if (!kept)
        return false;
    gather(port, kept, storage);
    bool same = !memcmp(kept, given->data, byte_count(given));
    free(kept);
    return same || complain(problem, EXIT_BAD_INPUT,
                            "the graph has elements of '%s' share memory with each other or with "
                            "another input, but their given values differ; make them agree",
                            port->name);
}

static bool write_laid_out(Problem *problem, const Job *job, int owner, Randomness randomness,
                           void *storage) {
    size_t bytes = job->inputs[owner].storage_bytes;
    char *image = allocate_large(problem, bytes);
    bool ok = image && write_random(problem, job, owner, randomness, image, true);
    for (int i = owner; ok && i < job->input_count; i++) {
        const Tensor *given = given_view(job, owner, i);
        if (given)
            scatter(&job->inputs[i], image, given->data);
    }
    for (int i = owner; ok && i < job->input_count; i++) {
        const Tensor *given = given_view(job, owner, i);
        ok = !given || check_kept(problem, &job->inputs[i], given, image);
    }
    ok = ok && write_device(problem, job, storage, image, bytes);
    free(image);
    return ok;
}

static bool write_input(Problem *problem, const Job *job, int owner, Randomness randomness,
                        void *storage) {
    const fxcc_port *port = &job->inputs[owner];
    int views = 0;
    for (int i = owner; i < job->input_count; i++)
        views += given_view(job, owner, i) != NULL;
    const Tensor *given = given_view(job, owner, owner);
    if (!views)
        return write_random(problem, job, owner, randomness, storage, false);
    if (views == 1 && given && is_row_major(port) && byte_count(given) == port->storage_bytes)
        return write_device(problem, job, storage, given->data, port->storage_bytes);
    return write_laid_out(problem, job, owner, randomness, storage);
}

static bool reserve(Problem *problem, const Operands *operands, void **memory, size_t bytes) {
    return !bytes || succeeded(problem, fxcc_device_allocate(operands->device, memory, bytes,
                                                             &problem->error));
}

static void **addresses(int count) {
    return (void **)allocate((size_t)count, sizeof(void *));
}

bool operands_create(Problem *problem, Operands *operands, const Job *job, Randomness randomness) {
    *operands = (Operands){job->device,
                           job->passed_count,
                           job->output_count,
                           addresses(job->input_count),
                           addresses(job->output_count),
                           addresses(job->input_count)};
    for (int i = 0; i < job->output_count; i++)
        if (job->outputs[i].owner_output == i &&
            !reserve(problem, operands, &operands->output_storages[i],
                     job->outputs[i].storage_bytes))
            return false;
    for (int i = 0; i < job->passed_count; i++) {
        const fxcc_port *port = &job->inputs[i];
        if (port->kind != FXCC_TENSOR || !port->storage_bytes)
            continue;
        void **storage = &operands->input_storages[port->owner_input];
        if (port->owner_input == i && !(reserve(problem, operands, storage, port->storage_bytes) &&
                                        write_input(problem, job, i, randomness, *storage)))
            return false;
        operands->first_elements[i] =
            (char *)*storage + (size_t)port->offset * fxcc_dtype_size(port->dtype);
    }
    return succeeded(problem, fxcc_instance_reset(job->instance, NULL, &problem->error));
}

void operands_free(Operands *operands) {
    for (int i = 0; i < operands->input_count; i++)
        fxcc_device_free(operands->device, operands->input_storages[i]);
    for (int i = 0; i < operands->output_count; i++)
        fxcc_device_free(operands->device, operands->output_storages[i]);
    fxcc_device_free(operands->device, operands->workspace);
    free((void *)operands->input_storages);
    free((void *)operands->output_storages);
    free((void *)operands->first_elements);
    *operands = (Operands){0};
}

bool operands_bind(Problem *problem, Operands *operands, const Job *job, const uint64_t *seed,
                   fxcc_launch *launch) {
    size_t needed = fxcc_instance_workspace_bytes(job->instance);
    if (needed > operands->workspace_bytes) {
        fxcc_device_free(operands->device, operands->workspace);
        operands->workspace = NULL;
        operands->workspace_bytes = 0;
        if (!reserve(problem, operands, &operands->workspace, needed))
            return false;
        operands->workspace_bytes = needed;
    }
    *launch = (fxcc_launch){.struct_size = sizeof *launch,
                            .inputs = operands->first_elements,
                            .input_count = operands->input_count,
                            .outputs = operands->output_storages,
                            .output_count = operands->output_count,
                            .workspace = operands->workspace,
                            .has_seed = seed != NULL,
                            .seed = seed ? *seed : 0};
    return true;
}

static bool fetch_tensor(Problem *problem, const Operands *operands, const fxcc_port *port,
                         const Tensor *result) {
    const char *storage =
        port->data ? (char *)port->data - (size_t)port->offset * fxcc_dtype_size(port->dtype)
        : port->owner_input >= 0 ? operands->input_storages[port->owner_input]
                                 : operands->output_storages[port->owner_output];
    if (!byte_count(result))
        return true;
    if (is_row_major(port))
        return succeeded(
            problem, fxcc_device_read(operands->device, result->data,
                                      storage + (size_t)port->offset * fxcc_dtype_size(port->dtype),
                                      byte_count(result), &problem->error));
    char *image = allocate_large(problem, port->storage_bytes);
    bool ok = image && succeeded(problem, fxcc_device_read(operands->device, image, storage,
                                                           port->storage_bytes, &problem->error));
    if (ok)
        gather(port, result->data, image);
    free(image);
    return ok;
}

static bool fetch(Problem *problem, const Operands *operands, const fxcc_port *port, char *name,
                  TensorList *results) {
    Tensor *result = &results->items[results->count++];
    *result = (Tensor){name, port->kind, port->dtype, port->rank};
    memcpy(result->sizes, port->sizes, sizeof result->sizes);
    if (port->kind == FXCC_NONE)
        return true;
    if (!is_countable(result))
        return complain(problem, EXIT_FAILED, "'%s' would hold over 2^63 bytes; use smaller sizes",
                        name);
    result->data = allocate_large(problem, byte_count(result));
    if (!result->data)
        return false;
    if (port->kind == FXCC_TENSOR)
        return fetch_tensor(problem, operands, port, result);
    if (port->dtype == FXCC_I64)
        memcpy(result->data, &port->integer, sizeof port->integer);
    else
        fxcc_element_set(port->dtype, result->data, 0, port->real);
    return true;
}

bool run_job(Problem *problem, const Job *job, Randomness randomness, const uint64_t *seed,
             TensorList *results) {
    *results = (TensorList){
        allocate((size_t)job->output_count + (size_t)job->input_count, sizeof(Tensor))};
    Operands operands;
    fxcc_launch launch;
    bool ok = operands_create(problem, &operands, job, randomness) &&
              operands_bind(problem, &operands, job, seed, &launch) &&
              succeeded(problem, fxcc_instance_launch(job->instance, &launch, &problem->error)) &&
              succeeded(problem, fxcc_instance_check(job->instance, NULL, &problem->error));
    for (int i = 0; ok && i < job->output_count; i++)
        ok = fetch(problem, &operands, &job->outputs[i], formatted("out%d", i), results);
    for (int i = 0; ok && i < job->input_count; i++)
        if (job->inputs[i].is_mutated)
            ok = fetch(problem, &operands, &job->inputs[i], formatted("%s", job->inputs[i].name),
                       results);
    operands_free(&operands);
    return ok;
}

bool draw_inputs(Problem *problem, const Job *job, Randomness randomness, TensorList *inputs) {
    *inputs = (TensorList){allocate((size_t)job->input_count, sizeof(Tensor))};
    Operands operands;
    bool ok = operands_create(problem, &operands, job, randomness);
    for (const fxcc_port *port = job->inputs; ok && port < job->inputs + job->input_count; port++)
        if (port->kind == FXCC_TENSOR)
            ok = fetch(problem, &operands, port, formatted("%s", port->name), inputs);
    operands_free(&operands);
    return ok;
}
