// The parts of fxcc check.
#pragma once

#include "operands.h"
#include "sweep.h"

// compare.c: whether a result agrees with the reference, allowing for rounding and for nothing
// else. `rounding` is the coarsest dtype on the way to the result. If they differ, says how on
// `out`.
void compare_result(FILE *out, const Tensor *got, const Tensor *wanted, fxcc_dtype rounding);
// Whether a hundredth of it or more is NaN, which would hide a wrong result.
bool has_many_nans(const Tensor *tensor);

// check_reference.c: the evaluator's results for a graph, and whether a device's agree with them.
// It starts with the seed in `randomness` and all else zero.
typedef struct {
    Randomness randomness; // under which the graph yields numbers
    Job job;
    TensorList results;
    fxcc_dtype *rounding; // for each result; NULL unless the reference was made
    const char *spoilt;   // a result in which random inputs leave many NaNs
    Problem problem;
} Reference;

void reference_make(Reference *reference, const Options *options, const GraphFile *graph,
                    const TensorList *given);
void reference_free(Reference *reference);

// Runs the job on the reference's inputs. Gives how its results differ, as lines to print, and an
// empty text if they agree; the caller frees it. NULL after a problem.
char *differences(Problem *problem, const Job *job, const Reference *reference);

// check_piece.c: some entries of a graph as results, and what they need, as a graph of its own.
typedef struct {
    bool is_root; // the piece returns it
    bool is_cut;  // the piece takes it as an input
    bool is_needed;
    bool is_unfit;  // to be cut: it is no tensor
    Tensor value;   // of an input or a node that was cut
    char *declared; // a node's declaration as an input
} Member;

typedef struct {
    const Subject *subject;
    const char *schedule;
    const fxcc_outline *outline;
    Member *members; // for each entry of the outline
    fxcc_dim *symbols;
    int symbol_count;
    bool is_random; // the inputs are drawn afresh, not taken from the members
} Piece;

// Sets each member's is_needed.
void piece_trace(Piece *piece);
// The caller frees the text, and the list's items but not what they point to.
fxcc_bytes piece_text(Piece *piece, TensorList *inputs);
// Whether the device and the reference both run it, and disagree.
bool piece_differs(Piece *piece);
// Gives the inputs the values that this job of the graph, or of a piece, is run on.
bool piece_take_inputs(Problem *problem, Piece *piece, const Reference *reference);
// The same for the values that the piece draws when it is random.
bool piece_draw_inputs(Problem *problem, Piece *piece);
// Makes the node fit to be cut, with the reference's value, or marks it unfit.
void piece_evaluate(Piece *piece, int node);

// check_shrink.c: the first node that differs and, with --minify, a small graph that fails.
void shrink_failure(Problem *problem, const Subject *subject, const Trial *trial,
                    const Reference *reference);
