// The table of routines, and calls of them.
#include "ir/routine.h"

#include <string.h>

static const RoutineRow rows[] = {
#define ROUTINE(kind, name, library, describe, reference, operands, attributes)                    \
    {ROUTINE_##kind,                                                                               \
     name,                                                                                         \
     kind##_OPERANDS,                                                                              \
     kind##_ATTRIBUTES,                                                                            \
     (const OperandRow[]){operands},                                                               \
     (const AttributeRow[]){attributes{0}}},
#define INPUT(slot, name, rank, layout) {name, rank, LAYOUT_##layout},
#define OUTPUT(slot, name, rank, layout) {name, rank, LAYOUT_##layout, true},
#define ATTRIBUTE(slot, name, dtype) {name, DT_##dtype},
#include "ir/routines.def"
};

const RoutineRow *routine_row(RoutineKind kind) {
    return &rows[kind];
}

const RoutineRow *routine_named(const char *name) {
    for (int i = 0; i < COUNT_OF(rows); i++)
        if (!strcmp(rows[i].name, name))
            return &rows[i];
    return NULL;
}

int input_count(const RoutineRow *row) {
    int count = 0;
    while (count < row->operand_count && !row->operands[count].is_output)
        count++;
    return count;
}

bool is_optional(const OperandRow *operand) {
    return strchr(operand->name, '?');
}

int tf32_slot(const RoutineRow *row) {
    int slot = row->attribute_count - 1;
    while (slot >= 0 && strcmp(row->attributes[slot].name, "tf32?") != 0)
        slot--;
    return slot;
}

bool uses_tf32(const Routine *routine) {
    int slot = tf32_slot(routine->row);
    return slot >= 0 && !is_int(routine->attributes[slot], 0);
}

Routine *routine_new(Context *cx, const RoutineRow *row, int node) {
    Routine routine = {row, NEW_ARRAY(cx, View, row->operand_count),
                       NEW_ARRAY(cx, Expr *, row->attribute_count), node};
    for (int slot = 0; slot < row->attribute_count; slot++)
        if (strchr(row->attributes[slot].name, '?'))
            routine.attributes[slot] = expr_int(cx, row->attributes[slot].dtype, 0);
    return CLONE(cx, routine);
}

Kernel *kernel_calling(Context *cx, Routine *routine) {
    return CLONE(cx, (Kernel){KERNEL_CALL, .routine = routine});
}

Routine *call_of(const Kernel *kernel, RoutineKind kind) {
    return kernel->kind == KERNEL_CALL && kernel->routine->row->kind == kind ? kernel->routine
                                                                             : NULL;
}

View *bias_of_call(const Kernel *kernel) {
    const Routine *routine = kernel->routine;
    return routine && is_attention(routine->row) && routine->operands[ATTENTION_BIAS].buffer
               ? &routine->operands[ATTENTION_BIAS]
               : NULL;
}

bool fits_row(const Routine *routine) {
    const RoutineRow *row = routine->row;
    bool fits = true;
    for (int slot = 0; slot < row->operand_count; slot++)
        fits &= routine->operands[slot].buffer
                    ? routine->operands[slot].rank <= row->operands[slot].most_rank
                    : is_optional(&row->operands[slot]);
    for (int slot = 0; slot < row->attribute_count; slot++)
        fits &= routine->attributes[slot] &&
                routine->attributes[slot]->dtype == row->attributes[slot].dtype;
    return fits;
}
