// What the targets that read programs share. Every outcome must be a result or a diagnostic.
#pragma once

#include <fxcc.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline _Noreturn void report(const char *finding, const char *details) {
    (void)fprintf(stderr, "%s:\n%s\n", finding, details);
    abort();
}

static inline int succeeds(fxcc_status status, fxcc_error **error) {
    if (status == FXCC_ERROR_INTERNAL)
        report("an internal error", fxcc_error_message(*error));
    fxcc_error_free(*error);
    return status == FXCC_OK;
}

// Opens a file and prepares it for the evaluator, which uploads its weights and allocates no more.
static inline void load(const void *file, size_t size) {
    fxcc_program_options borrowing = {sizeof borrowing, .borrows = 1};
    fxcc_instance_options lending = {sizeof lending, .lends_workspace = 1};
    fxcc_sizes sizes = {sizeof sizes, .fallback = 6};
    fxcc_program *program;
    fxcc_device *device = NULL;
    fxcc_instance *instance = NULL;
    fxcc_error *error;
    if (succeeds(fxcc_program_create(&program, file, size, &borrowing, &error), &error) &&
        succeeds(fxcc_device_open(&device, FXCC_DEVICE_CPU, NULL, &error), &error) &&
        succeeds(fxcc_instance_create(&instance, program, device, &lending, &error), &error))
        succeeds(fxcc_instance_prepare(instance, &sizes, &error), &error);
    fxcc_instance_destroy(instance);
    fxcc_device_close(device);
    fxcc_program_destroy(program);
}
