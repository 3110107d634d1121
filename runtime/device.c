// Opening devices, and their memory.
#include "runtime/device.h"

#include <stdlib.h>
#include <string.h>

int kernel_arguments(const Run *run, const Step *step, const void **to) {
    int count =
        step->buffers.count + step->symbols.count + step->uses_control + 2 * step->uses_seed;
    if (!to)
        return count;
    EACH (buffer, step->buffers)
        *to++ = &run->addresses[(*buffer)->id];
    EACH (symbol, step->symbols)
        *to++ = &run->symbols[*symbol];
    if (step->uses_control)
        *to++ = &run->control;
    if (step->uses_seed) {
        to[0] = &run->seed;
        to[1] = &run->has_seed;
    }
    return count;
}

void *host_allocate(Context *cx, fxcc_device *device, size_t bytes) {
    enum { ALIGNMENT = 256 };
    void *memory;
    if (posix_memalign(&memory, ALIGNMENT, MAX(bytes, 1)))
        fail(cx, FAIL_MEMORY, "out of host memory: %zu bytes were needed; use smaller sizes",
             bytes);
    return memory;
}

void host_release(fxcc_device *device, void *memory) {
    free(memory);
}

void host_copy(Context *cx, fxcc_device *device, void *to, const void *from, size_t bytes,
               void *stream) {
    memcpy(to, from, bytes);
}

typedef struct {
    fxcc_device **result;
    fxcc_device_kind kind;
    const fxcc_device_options *options;
    fxcc_device *device;
} Opening;

static void open_device(Context *cx, void *data) {
    static const Backend *const backends[] = {[FXCC_DEVICE_CUDA] = &cuda_backend,
                                              [FXCC_DEVICE_EMU] = &emulator_backend,
                                              [FXCC_DEVICE_CPU] = &evaluator_backend};
    Opening *opening = data;
    fxcc_device_options options;
    require_argument(cx, opening->result, "the place for the device");
    read_options(cx, &options, sizeof options, opening->options);
    if ((unsigned)opening->kind >= COUNT_OF(backends) || !backends[opening->kind])
        fail(cx, FAIL_ARGUMENT, "%d is not a kind of device", (int)opening->kind);
    opening->device = heap_alloc(cx, 1, sizeof(fxcc_device));
    opening->device->references = 1;
    opening->device->backend = backends[opening->kind];
    opening->device->backend->open(cx, opening->device, &options);
}

fxcc_status fxcc_device_open(fxcc_device **device, fxcc_device_kind kind,
                             const fxcc_device_options *options, fxcc_error **error) {
    Opening opening = {device, kind, options, NULL};
    fxcc_status status = api_call(open_device, &opening, error);
    if (status != FXCC_OK)
        fxcc_device_close(opening.device);
    if (device)
        *device = status == FXCC_OK ? opening.device : NULL;
    return status;
}

void fxcc_device_close(fxcc_device *device) {
    if (!device || --device->references > 0)
        return;
    if (device->backend->close)
        device->backend->close(device);
    free(device);
}

const char *fxcc_device_name(const fxcc_device *device) {
    return device ? device->name : "";
}

typedef struct {
    fxcc_device *device;
    void *to;
    const void *from;
    size_t bytes;
    bool to_host;
} Transfer;

static void allocate(Context *cx, void *data) {
    Transfer *transfer = data;
    require_argument(cx, transfer->device, "the device");
    require_argument(cx, transfer->to, "the place for the address");
    *(void **)transfer->to = NULL;
    *(void **)transfer->to =
        transfer->device->backend->allocate(cx, transfer->device, transfer->bytes);
}

fxcc_status fxcc_device_allocate(fxcc_device *device, void **memory, size_t bytes,
                                 fxcc_error **error) {
    return api_call(allocate, &(Transfer){.device = device, .to = memory, .bytes = bytes}, error);
}

void fxcc_device_free(fxcc_device *device, void *memory) {
    if (device && memory)
        device->backend->release(device, memory);
}

static void copy(Context *cx, void *data) {
    Transfer *transfer = data;
    require_argument(cx, transfer->device, "the device");
    if (!transfer->bytes)
        return;
    require_argument(cx, transfer->to, "the destination");
    require_argument(cx, transfer->from, "the source");
    const Backend *backend = transfer->device->backend;
    (transfer->to_host ? backend->read : backend->write)(cx, transfer->device, transfer->to,
                                                         transfer->from, transfer->bytes, NULL);
}

fxcc_status fxcc_device_write(fxcc_device *device, void *to, const void *from, size_t bytes,
                              fxcc_error **error) {
    return api_call(copy, &(Transfer){device, to, from, bytes, false}, error);
}

fxcc_status fxcc_device_read(fxcc_device *device, void *to, const void *from, size_t bytes,
                             fxcc_error **error) {
    return api_call(copy, &(Transfer){device, to, from, bytes, true}, error);
}
