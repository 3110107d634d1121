// A library call at known sizes: all that its algorithm depends on, and no address.
#pragma once

#include "ir/routine.h"

enum { MOST_OPERANDS = 16, MOST_ATTRIBUTES = 12, MOST_OPERAND_RANK = 2 + MOST_SPATIAL };

typedef struct {
    DType dtype;
    int rank;
    int64_t size[MOST_OPERAND_RANK], stride[MOST_OPERAND_RANK];
    int alignment; // of its first element, in bytes, up to PACKET_BYTES; zero where it is absent
} Operand;

typedef struct {
    const RoutineRow *row;
    Operand operands[MOST_OPERANDS]; // by slot
    Scalar attributes[MOST_ATTRIBUTES];
} Problem;

// The operands of a convolution, whichever of them it solves for.
typedef struct {
    int x, w, y;
} Roles;

static inline bool has_operand(const Problem *problem, int slot) {
    return problem->operands[slot].alignment;
}

Problem problem_of(const Routine *routine, const int64_t *symbols);
// Equal for equal problems, and fit for a message.
const char *problem_text(Context *cx, const Problem *problem);
Roles convolution_roles(RoutineKind kind);
int64_t operand_elements(const Operand *operand);
// Fills `pointers` with the first element of each operand, by slot. `addresses` has each buffer's,
// by id.
void locate_operands(const Routine *routine, const int64_t *symbols, void *const *addresses,
                     void **pointers);
