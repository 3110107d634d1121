// Evaluates the views and attributes of a library call.
#include "runtime/library/problem.h"

#include "ir/index.h"
#include "runtime/api.h"

#include <string.h>

#define ROUTINE(kind, ...)                                                                         \
    _Static_assert((int)kind##_OPERANDS <= MOST_OPERANDS &&                                        \
                       (int)kind##_ATTRIBUTES <= MOST_ATTRIBUTES,                                  \
                   #kind);
#include "ir/routines.def"

static int64_t byte_offset(const View *view, const int64_t *symbols) {
    return size_evaluate(view->offset, symbols).i * dtype_size(view->buffer->dtype);
}

Problem problem_of(const Routine *routine, const int64_t *symbols) {
    Problem problem = {routine->row};
    ViewList operands = {routine->operands, routine->row->operand_count};
    EACH_OPERAND (view, operands) {
        Operand *operand = &problem.operands[view - operands.items];
        int64_t low_bits = byte_offset(view, symbols) | view->buffer->alignment | PACKET_BYTES;
        *operand = (Operand){view->buffer->dtype, view->rank};
        operand->alignment = (int)(low_bits & -low_bits);
        for (int d = 0; d < view->rank; d++) {
            operand->size[d] = size_evaluate(view->size[d], symbols).i;
            operand->stride[d] =
                operand->size[d] == 1 ? 0 : size_evaluate(view->stride[d], symbols).i;
        }
    }
    for (int slot = 0; slot < routine->row->attribute_count; slot++)
        problem.attributes[slot] = size_evaluate(routine->attributes[slot], symbols);
    return problem;
}

const char *problem_text(Context *cx, const Problem *problem) {
    Text text = {0};
    const RoutineRow *row = problem->row;
    text_add(cx, &text, row->name);
    for (int slot = 0; slot < row->operand_count; slot++) {
        const Operand *operand = &problem->operands[slot];
        const char *name = row->operands[slot].name;
        if (!has_operand(problem, slot))
            continue;
        text_printf(cx, &text, " %.*s=%s%s%s", (int)strcspn(name, "?"), name,
                    dtype_name(operand->dtype), numbers_text(cx, operand->size, operand->rank),
                    numbers_text(cx, operand->stride, operand->rank));
        if (operand->alignment < PACKET_BYTES)
            text_printf(cx, &text, "@%d", operand->alignment);
    }
    for (int slot = 0; slot < row->attribute_count; slot++) {
        const char *name = row->attributes[slot].name;
        double value =
            scalar_convert(problem->attributes[slot], row->attributes[slot].dtype, DT_F64).f;
        if (!strchr(name, '?') || value != 0)
            text_printf(cx, &text, " %.*s=%.17g", (int)strcspn(name, "?"), name, value);
    }
    return text.data;
}

Roles convolution_roles(RoutineKind kind) {
    static const Roles roles[ROUTINE_COUNT] = {
        [ROUTINE_CONVOLUTION] = {CONVOLUTION_X, CONVOLUTION_W, CONVOLUTION_Y},
        [ROUTINE_INPUT_GRADIENT] = {INPUT_GRADIENT_X, INPUT_GRADIENT_W, INPUT_GRADIENT_Y},
        [ROUTINE_WEIGHT_GRADIENT] = {WEIGHT_GRADIENT_X, WEIGHT_GRADIENT_W, WEIGHT_GRADIENT_Y}};
    return roles[kind];
}

int64_t operand_elements(const Operand *operand) {
    int64_t elements = 1;
    for (int d = 0; d < operand->rank; d++)
        elements *= operand->size[d];
    return elements;
}

void locate_operands(const Routine *routine, const int64_t *symbols, void *const *addresses,
                     void **pointers) {
    for (int slot = 0; slot < routine->row->operand_count; slot++) {
        const View *view = &routine->operands[slot];
        pointers[slot] =
            view->buffer ? (char *)addresses[view->buffer->id] + byte_offset(view, symbols) : NULL;
    }
}
