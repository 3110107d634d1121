// Evaluates the views and attributes of a library call.
#include "runtime/library/problem.h"

#include "ir/index.h"

#include <inttypes.h>

static const View *view_at(const Routine *routine, int index) {
    int inputs = routine->inputs.count;
    return index < inputs ? &routine->inputs.items[index] : &routine->outputs.items[index - inputs];
}

static int64_t byte_offset(const View *view, const int64_t *symbols) {
    return size_evaluate(view->offset, symbols).i * dtype_size(view->buffer->dtype);
}

bool is_known_call(const Kernel *call) {
    const Routine *routine = call->routine;
    bool is_known = library_kind(call) && routine->attributes.count <= CONVOLUTION_ATTRIBUTES &&
                    routine->inputs.count + routine->outputs.count <= MOST_OPERANDS;
    for (int i = 0; is_known && i < routine->inputs.count + routine->outputs.count; i++)
        is_known = view_at(routine, i)->buffer && view_at(routine, i)->rank <= MOST_OPERAND_RANK;
    return is_known;
}

Problem problem_of(const Kernel *call, const int64_t *symbols) {
    const Routine *routine = call->routine;
    Problem problem = {library_kind(call), routine->inputs.count,
                       routine->inputs.count + routine->outputs.count};
    for (int i = 0; i < problem.count; i++) {
        const View *view = view_at(routine, i);
        Operand *operand = &problem.operands[i];
        int64_t low_bits = byte_offset(view, symbols) | view->buffer->alignment | PACKET_BYTES;
        *operand = (Operand){view->buffer->dtype, view->rank};
        operand->alignment = (int)(low_bits & -low_bits);
        for (int d = 0; d < view->rank; d++) {
            operand->size[d] = size_evaluate(view->size[d], symbols).i;
            operand->stride[d] =
                operand->size[d] == 1 ? 0 : size_evaluate(view->stride[d], symbols).i;
        }
    }
    for (int i = 0; i < routine->attributes.count; i++) {
        const Expr *attribute = routine->attributes.items[i];
        problem.attributes[i] =
            scalar_convert(size_evaluate(attribute, symbols), attribute->dtype, DT_F64).f;
    }
    return problem;
}

static void append_list(Context *cx, Text *text, const int64_t *values, int count) {
    for (int d = 0; d < count; d++)
        text_printf(cx, text, "%s%" PRId64 "%s", d ? ", " : "[", values[d],
                    d + 1 == count ? "]" : "");
}

const char *problem_text(Context *cx, const Problem *problem) {
    Text text = {0};
    text_printf(cx, &text, "%s", library_name(problem->kind));
    for (int i = 0; i < problem->count; i++) {
        const Operand *operand = &problem->operands[i];
        text_printf(cx, &text, "%s%s", i == problem->inputs ? " -> " : " ",
                    dtype_name(operand->dtype));
        append_list(cx, &text, operand->size, operand->rank);
        append_list(cx, &text, operand->stride, operand->rank);
        if (operand->alignment < PACKET_BYTES)
            text_printf(cx, &text, "@%d", operand->alignment);
    }
    int count = COUNT_OF(problem->attributes);
    while (count && problem->attributes[count - 1] == 0)
        count--;
    for (int i = 0; i < count; i++)
        text_printf(cx, &text, "%s%.17g", i ? " " : " with ", problem->attributes[i]);
    return text.data;
}

Roles convolution_roles(LibraryKind kind) {
    return kind == LIBRARY_CONVOLUTION      ? (Roles){0, 1, 2}
           : kind == LIBRARY_INPUT_GRADIENT ? (Roles){2, 1, 0}
                                            : (Roles){1, 2, 0};
}

int64_t operand_elements(const Operand *operand) {
    int64_t elements = 1;
    for (int d = 0; d < operand->rank; d++)
        elements *= operand->size[d];
    return elements;
}

void locate_operands(const Routine *routine, const int64_t *symbols, void *const *addresses,
                     void **pointers) {
    for (int i = 0; i < routine->inputs.count + routine->outputs.count; i++) {
        const View *view = view_at(routine, i);
        pointers[i] = (char *)addresses[view->buffer->id] + byte_offset(view, symbols);
    }
}
