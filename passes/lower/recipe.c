// Lowers the formulas and recipes in which the op table states ops, and holds the `$` ops that
// recipes use. Both are written as the nodes of a graph are.
#include "grammar/syntax.h"
#include "ir/complex.h"
#include "passes/lower/call.h"

#include <math.h>
#include <string.h>

static Expr *apply_named(Context *cx, const char *name, Expr **args) {
    if (!strcmp(name, "where"))
        return expr_select(cx, args[0], args[1], args[2]);
    if (!strcmp(name, "gt") || !strcmp(name, "ge"))
        return expr_binary(cx, name[1] == 't' ? OP_LT : OP_LE, args[1], args[0]);
    if (!strcmp(name, "complex"))
        return complex_of(cx, args[0], args[1]);
    if (!strcmp(name, "real") || !strcmp(name, "imag"))
        return (*name == 'r' ? real_part : imaginary_part)(cx, args[0]);
    Op op = OP_RANDOM + 1;
    while (op < OP_COUNT && strcmp(op_info(op)->name, name) != 0)
        op++;
    INVARIANT(cx, op < OP_COUNT);
    return expr_apply(cx, op, args);
}

static Expr *scalar_of(const Call *call, const Term *term, Expr *const *operands, DType dtype) {
    Context *cx = call->cx;
    if (term->kind == TERM_INT || term->kind == TERM_FLOAT)
        return expr_real(cx, dtype, term->kind == TERM_INT ? (double)term->value.i : term->value.f);
    if (term->kind == TERM_OPERATOR && *term->text == '|')
        return scalar_of(call, term->items.items[dtype_info(dtype)->class < CLASS_FLOAT], operands,
                         dtype);
    for (int at = 0; term->kind == TERM_NAME && at < call->count; at++)
        if (operands[at] && !strcmp(call->formals[at].name, term->text))
            return operands[at];
    Expr *args[3] = {0};
    INVARIANT(cx, term->kind == TERM_CALL && term->items.count <= COUNT_OF(args));
    for (int i = 0; i < term->items.count; i++)
        args[i] = scalar_of(call, term->items.items[i], operands, dtype);
    return apply_named(cx, term->text, args);
}

Expr *formula_evaluate(const Call *call, const char *formula, Expr *const *operands, DType dtype) {
    return scalar_of(call, parse_own(call->cx, formula, call->cx->at).items[0]->value, operands,
                     dtype);
}

Value lower_recipe(Call *call) {
    Context *cx = call->cx;
    Lowering *lowering = call->lowering;
    Map outer = lowering->values;
    lowering->values = (Map){0};
    for (int at = 0; at < call->count; at++)
        names_put(cx, &lowering->values, call->formals[at].name, &call->args[at]);
    StatementList steps = parse_own(cx, call->row->formula, cx->at);
    Value value = {0};
    EACH (step, steps) {
        value = evaluate_term(lowering, (*step)->value);
        if ((*step)->name)
            names_put(cx, &lowering->values, (*step)->name, CLONE(cx, value));
    }
    lowering->values = outer;
    return value;
}

static Expr *number_of(Lowering *lowering, const Term *term, DType dtype) {
    Value value = evaluate_term(lowering, term);
    if (!value.number)
        fail(lowering->cx, FAIL_GRAPH, "this op needs a number where it has %s",
             value_text(lowering->cx, value));
    return expr_cast(lowering->cx, dtype, value.number);
}

bool evaluate_control(Lowering *lowering, const Term *term, Value *value) {
    enum { MOST_ITEMS = 1 << 16 };
    Context *cx = lowering->cx;
    Term *const *args = term->items.items;
    if (term->kind != TERM_CALL || *term->text != '$')
        return false;
    if (!strcmp(term->text, "$when")) {
        *value = evaluate_term(lowering,
                               args[decide(cx, number_of(lowering, args[0], DT_BOOL)) ? 1 : 2]);
        return true;
    }
    if (strcmp(term->text, "$for") != 0)
        return false;
    int64_t count = decide_value(cx, number_of(lowering, args[1], DT_INDEX));
    if (count > MOST_ITEMS)
        fail(cx, FAIL_UNSUPPORTED, "this makes over %d tensors; use `slice` for those you need",
             MOST_ITEMS);
    *value = (Value){.kind = VALUE_LIST};
    for (int64_t i = 0; i < count; i++) {
        Value number = number_value(index_const(cx, i));
        names_put(cx, &lowering->values, args[0]->text, CLONE(cx, number));
        Value item = evaluate_term(lowering, args[2]);
        PUSH(cx, value->items, item);
    }
    return true;
}

static Value lower_require(Call *call) {
    if (!bool_arg(call, "condition"))
        fail(call->cx, call->row->datum, "%s", arg(call, "message").word);
    return (Value){0};
}

enum { IS_GIVEN, IS_FLOAT, IS_SAME, COUNT, DIM, PLANNED, DTYPE };

static Value lower_fact(Call *call) {
    Context *cx = call->cx;
    Value self = arg(call, "self");
    switch (call->row->datum) {
    case IS_GIVEN: return number_value(expr_bool(cx, self.kind != VALUE_NONE));
    case IS_FLOAT: return number_value(expr_bool(cx, is_float(self.tensor->dtype)));
    case IS_SAME: return number_value(expr_bool(cx, self.dtype == arg(call, "other").dtype));
    case COUNT: return number_value(index_const(cx, self.number ? 1 : self.items.count));
    case DIM: return number_value(index_const(cx, dim_arg(call, "dim", self.tensor->rank)));
    case PLANNED: return number_value(expr_real(cx, DT_F64, planned(cx, index_arg(call, "self"))));
    default: return (Value){.kind = VALUE_DTYPE, .dtype = self.tensor->dtype};
    }
}

static Value lower_broadcast(Call *call) {
    Expr *size[MAX_RANK];
    int rank = 0;
    ValueList tensors = arg(call, "tensors").items;
    EACH (value, tensors)
        broadcast_with(call->cx, &rank, size, value->tensor);
    return ints_value(call->cx, size, rank);
}

static Value lower_float(Call *call) {
    DType dtype = tensor_arg(call, "self")->dtype;
    if (!is_float(dtype))
        fail(call->cx, dtype == DT_C64 ? FAIL_UNSUPPORTED : FAIL_GRAPH,
             "this op needs floats, but this is %s; convert it first", dtype_name(dtype));
    Value wide = {.kind = VALUE_DTYPE, .dtype = call->row->datum ? compute_type(dtype) : dtype};
    return CALL(call->lowering, "to", arg(call, "self"), wide);
}

enum { ROW_MAJOR, SAME_ORDER, SUGGESTED_ORDER };

static Value lower_like(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self"), *other = tensor_arg(call, "other");
    int layout = other->rank == self->rank ? call->row->datum : ROW_MAJOR;
    const int *order = layout == SAME_ORDER        ? tensor_order(cx, other)
                       : layout == SUGGESTED_ORDER ? suggested_order(cx, other)
                                                   : NULL;
    return tensor_value(tensor_convert(call->lowering, self, other->dtype, order));
}

static Value lower_as_traced(Call *call) {
    Value self = arg(call, "self");
    self.is_as_traced = true;
    return self;
}

static Value lower_peak(Call *call) {
    bool empty = tensor_is_empty(call->cx, tensor_arg(call, "self"));
    return CALL(call->lowering, empty ? "sum" : "amax", arg(call, "self"), arg(call, "dim"),
                number_value(expr_bool(call->cx, true)));
}

static Value lower_last_dims(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self");
    Expr *shape[MAX_RANK], *dims[MAX_RANK];
    int count = ints_arg(call, "shape", shape), first = self->rank - count;
    bool fits = count > 0 && first >= 0;
    for (int i = 0; fits && i < count; i++) {
        fits = decide_equal(cx, shape[i], self->size[first + i]);
        dims[i] = index_const(cx, first + i);
    }
    if (!fits)
        fail(cx, FAIL_GRAPH, "the normalized shape %s must be the last sizes of %s",
             sizes_text(cx, shape, count), tensor_text(cx, self));
    return ints_value(cx, dims, count);
}

static int channel_rank(const Call *call, const Tensor *tensor) {
    if (tensor->rank < 2)
        fail(call->cx, FAIL_GRAPH, "this op needs a batch and channels, but this is %s",
             tensor_text(call->cx, tensor));
    return tensor->rank;
}

static Value lower_but_channels(Call *call) {
    Expr *dims[MAX_RANK];
    int count = channel_rank(call, tensor_arg(call, "self")) - 1;
    for (int i = 0; i < count; i++)
        dims[i] = index_const(call->cx, i + (i > 0));
    return ints_value(call->cx, dims, count);
}

static Value lower_sum_to(Call *call) {
    Context *cx = call->cx;
    Expr *dims[MAX_RANK];
    int count = tensor_arg(call, "self")->rank - arg(call, "shape").items.count;
    for (int d = 0; d < count; d++)
        dims[d] = index_const(cx, d);
    return count > 0 ? CALL(call->lowering, "sum", arg(call, "self"), ints_value(cx, dims, count))
                     : arg(call, "self");
}

static Value lower_epsilon(Call *call) {
    int bits = dtype_info(tensor_arg(call, "self")->dtype)->mantissa_bits;
    return number_value(expr_real(call->cx, DT_F64, ldexp(1, -bits)));
}

// clang-format off
const OpRow recipe_ops[] = {
    // These fail with the message, as a fault of the graph or as a limit of fxcc.
    {"$require",   "bool condition, word message", lower_require, FAIL_GRAPH},
    {"$supported", "bool condition, word message", lower_require, FAIL_UNSUPPORTED},
    {"$given",     "Value self",                   lower_fact, IS_GIVEN},
    {"$is_float",  "Tensor self",                  lower_fact, IS_FLOAT},
    {"$dtype",     "Tensor self",                  lower_fact, DTYPE},
    {"$is_same",   "dtype self, dtype other",      lower_fact, IS_SAME},
    {"$count",     "Value self",                   lower_fact, COUNT},
    RECIPE("$rank", "Tensor self", "$count(size(self))"),
    // The dimension, counted from the first.
    {"$dim",       "Tensor self, int dim",         lower_fact, DIM},
    // The value that costs are estimated at. A choice that it decides needs no guard.
    {"$planned",   "int self",                     lower_fact, PLANNED},
    {"$broadcast", "Tensors tensors",              lower_broadcast},
    // The elements along one of `rank` dimensions.
    RECIPE("$along", "Tensor self, int dim, int rank", "reshape(self, $for(d, rank, $when(d == dim, numel(self), 1)))"),
    RECIPE("$along", "=None self, int dim, int rank",  "None"),
    // A number as a 0-d tensor, of the dtype that it takes beside `other`.
    RECIPE("$beside", "Scalar self, Tensor other", "full([], self, dtype=$dtype(other * self))"),
    // Fails unless it holds floats. $wide also widens narrow ones to float32.
    {"$float", "Tensor self", lower_float, false},
    {"$wide",  "Tensor self", lower_float, true},
    // A copy with the dtype of `other`: laid out like it, row-major, or channels-last if it is.
    {"$like",  "Tensor self, Tensor other", lower_like, SAME_ORDER},
    {"$rows",  "Tensor self, Tensor other", lower_like, ROW_MAJOR},
    {"$image", "Tensor self, Tensor other", lower_like, SUGGESTED_ORDER},
    // A norm's by-product. Its dtype, and whether it is empty, depend on the device and on whether
    // PyTorch ran the op or traced it, so an annotation has the last word.
    {"$as_traced", "Tensor? self", lower_as_traced},
    // The maximum with its dimensions kept, which an empty tensor has too.
    {"$peak",  "Tensor self, ints dim", lower_peak},
    // Lists of dimensions: those that `shape` covers, and all but the second.
    {"$last",         "Tensor self, ints shape", lower_last_dims},
    {"$but_channels", "Tensor self",             lower_but_channels},
    // The dimension that a loss's classes lie along, and the step from 1 to the dtype's next value.
    RECIPE("$class_dim", "Tensor self", "$when($rank(self) > 1, 1, 0)"),
    {"$epsilon",   "Tensor self", lower_epsilon},
    // Sums away the dimensions before `shape`.
    {"$sum_to", "Tensor self, ints shape", lower_sum_to},
    // One value for each channel, shaped to broadcast to `other`.
    RECIPE("$channels", "Tensor self, Tensor other", "r = $count($but_channels(other)) + 1; $along(reshape(self, [size(other, 1)]), 1, r)"),
    RECIPE("$channels", "=None self, Tensor other", "None"),
    // Operands that may be None.
    RECIPE("$or",    "=None self, Value other", "other"),
    RECIPE("$or",    "Value self, Value other", "self"),
    RECIPE("$if",    "=True wanted, Any self",  "self"),
    RECIPE("$if",    "=False wanted, Any? self", "None"),
    RECIPE("$scale", "Tensor self, Tensor by", "self * by"),
    RECIPE("$scale", "Tensor self, =None by",  "self"),
    RECIPE("$shift", "Tensor self, Tensor by", "self + by"),
    RECIPE("$shift", "Tensor self, =None by",  "self"),
    // A loss under its `reduction` argument.
    RECIPE("$loss",  "Tensor self, =0 reduction", "self"),
    RECIPE("$loss",  "Tensor self, =1 reduction", "mean(self)"),
    RECIPE("$loss",  "Tensor self, =2 reduction", "sum(self)"),
    {0},
};
// clang-format on
