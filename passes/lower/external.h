// Ops that are not fxcc's own, which become external steps.
#pragma once

#include "ir/external.h"
#include "passes/lower/call.h"

// external.c
// The name of the step that a call becomes, or NULL if it becomes none.
const char *external_name(Lowering *lowering, const Term *call);
bool is_external(Lowering *lowering, const Term *call);
Value lower_external(Lowering *lowering, const Term *call, ValueList args);
// Reports each result of the node that is read but has no type.
void report_untyped_results(Lowering *lowering, const Node *node);
// The step writes the tensors of `results`, and those of `args` that are in the set `written`.
void add_external(Lowering *lowering, const char *name, ValueList args, Value results,
                  const Map *written);

// collective.c
// Whether the op is a collective whose meaning is known, or waits for one.
bool is_collective(const char *op);
// NULL for an op that only waits.
const char *collective_name(const char *op);
Value lower_collective(Lowering *lowering, const char *op, ValueList args);

// readers.c
// How the graph goes on to use a node or an input.
typedef struct {
    int last;                // the last node that reads it, counting the `return` as one
    bool is_read_whole;      // other than by picking an item
    bool is_overwritten;     // `copy_` stores into it
    const void *copied_into; // the Readers of what `copy_` stores it into
    VEC(const Node *) items; // the nodes that pick an item of it
} Readers;

// Of a Node, or of what a Term names. Anything else has none.
const Readers *readers_of(Lowering *lowering, const void *node_or_name);

// mutations.c
// The arguments of an auto_functionalized call that its op changes, as places in `args`. The text
// lacks the op's schema, so this may warn of a guess. `first` is the item that holds the first.
IntList find_mutated(Lowering *lowering, const Node *node, ValueList args, int *first);
// The same place for a call that lists what it changes.
int first_mutated_item(Lowering *lowering, const Node *node, ValueList mutated);
// The places that the keyword `_mutates` names, which it removes from `args`; false without it.
bool take_stated_mutations(Context *cx, ValueList *args, IntList *places);
// Whether `empty` or its like made the tensor, and nothing has written it since.
bool is_blank(const Lowering *lowering, const Tensor *tensor);
