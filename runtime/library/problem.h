// A library call at known sizes: all that its algorithm depends on, and no address.
#pragma once

#include "ir/routine.h"

enum { MOST_OPERANDS = 6, MOST_OPERAND_RANK = 2 + MOST_SPATIAL };

typedef struct {
    DType dtype;
    int rank;
    int64_t size[MOST_OPERAND_RANK], stride[MOST_OPERAND_RANK];
    int alignment; // of its first element, in bytes, up to PACKET_BYTES
} Operand;

typedef struct {
    LibraryKind kind;
    int inputs, count; // the outputs follow the inputs
    Operand operands[MOST_OPERANDS];
    double attributes[CONVOLUTION_ATTRIBUTES];
} Problem;

// The operands of a convolution, whichever of them it solves for.
typedef struct {
    int x, w, y;
} Roles;

// Whether it is a library call of a form that this release makes. A bundle may hold others.
bool is_known_call(const Kernel *call);
Problem problem_of(const Kernel *call, const int64_t *symbols);
// Equal for equal problems, and fit for a message.
const char *problem_text(Context *cx, const Problem *problem);
Roles convolution_roles(LibraryKind kind);
int64_t operand_elements(const Operand *operand);
// Fills `pointers` with the first element of each operand. `addresses` has each buffer's, by id.
void locate_operands(const Routine *routine, const int64_t *symbols, void *const *addresses,
                     void **pointers);
