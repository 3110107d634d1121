// A piece of a graph, as a graph of its own: some of its entries as results, and what they need.
#pragma once

#include "check_reference.h"
#include "sweep.h"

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
