// Any bytes as a graph, through to CUDA C. Every outcome must be a result or a diagnostic: an
// internal error is a finding, and so is a short form that does not read back as itself.
#include "tests/fuzz/outcome.h"

#include <string.h>

static fxcc_bytes emit(const fxcc_program *program, fxcc_form form) {
    fxcc_sizes sizes = {sizeof sizes, .fallback = 6};
    fxcc_bytes bytes;
    fxcc_error *error;
    succeeds(fxcc_program_emit(program, form, &sizes, NULL, &bytes, NULL, &error), &error);
    return bytes;
}

static void check_short_form(const fxcc_program *program) {
    fxcc_bytes first = emit(program, FXCC_EMIT_GRAPH);
    fxcc_program *again;
    fxcc_error *error;
    if (fxcc_program_create(&again, first.data, first.length, NULL, &error))
        report(fxcc_error_message(error), first.data);
    fxcc_bytes second = emit(again, FXCC_EMIT_GRAPH);
    if (strcmp(first.data, second.data) != 0)
        report(first.data, second.data);
    fxcc_bytes_free(&first);
    fxcc_bytes_free(&second);
    fxcc_program_destroy(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const fxcc_input_type types[] = {{"x", "f32[s0, 8]", 1}, {"n", "Sym(s0)", 1}};
    fxcc_program_options options = {sizeof options, .types = types, .type_count = 2};
    fxcc_program *program;
    fxcc_error *error;
    if (!succeeds(fxcc_program_create(&program, (const char *)data, size, &options, &error),
                  &error))
        return 0;
    fxcc_bytes code = emit(program, FXCC_EMIT_CUDA);
    if (code.length)
        check_short_form(program);
    fxcc_bytes_free(&code);
    fxcc_program_destroy(program);
    return 0;
}
