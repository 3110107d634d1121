// Matrix products. Each becomes one batched call, for which choose_products finds a method.
#include "passes/lower/library.h"

// The datum of a row gives the ranks of its two factors; zero takes any.
#define RANKS(a, b) ((a) << 4 | (b))

static Tensor *unsqueezed(Lowering *lowering, Tensor *tensor, int dim) {
    return CALL(lowering, "unsqueeze", tensor_value(tensor),
                number_value(index_const(lowering->cx, dim)))
        .tensor;
}

// The factors of a product, as stacks of matrices that broadcast, and the shape of its result.
typedef struct {
    Tensor *a, *b;
    int batch_rank, rank;
    Expr *size[MAX_RANK + 2];
} Product;

static Product product_of(const Call *call, Tensor *a, Tensor *b) {
    Context *cx = call->cx;
    int ranks = call->row->datum;
    require_same_dtype(call, a, b);
    if (a->dtype == DT_BOOL || a->dtype == DT_C64)
        fail(cx, FAIL_UNSUPPORTED, "'%s' cannot multiply %s; convert it to a float first",
             call->row->name, dtype_name(a->dtype));
    if (!a->rank || !b->rank || (ranks && ranks != RANKS(a->rank, b->rank)) ||
        !decide_equal(cx, a->size[a->rank - 1], b->size[MAX(b->rank - 2, 0)]) ||
        (ranks == RANKS(3, 3) && !decide_equal(cx, a->size[0], b->size[0])))
        fail(cx, FAIL_GRAPH,
             "'%s' cannot multiply %s by %s; check their ranks, and that the columns of the first "
             "are as many as the rows of the second",
             call->row->name, tensor_text(cx, a), tensor_text(cx, b));
    Product p = {.a = a->rank == 1 ? unsqueezed(call->lowering, a, 0) : a,
                 .b = b->rank == 1 ? unsqueezed(call->lowering, b, 1) : b};
    for (int i = 0; i < 2; i++) {
        Tensor stack = i ? *p.b : *p.a;
        stack.rank -= 2;
        broadcast_with(cx, &p.batch_rank, p.size, &stack);
    }
    p.rank = p.batch_rank;
    if (a->rank > 1)
        p.size[p.rank++] = a->size[a->rank - 2];
    if (b->rank > 1)
        p.size[p.rank++] = b->size[b->rank - 1];
    return p;
}

static Tensor *stacked(Lowering *lowering, const Product *p, const Tensor *factor) {
    Context *cx = lowering->cx;
    Expr *size[MAX_RANK + 2];
    for (int d = 0; d < p->batch_rank; d++)
        size[d] = p->size[d];
    Expr *rows = size[p->batch_rank] = factor->size[factor->rank - 2];
    Expr *columns = size[p->batch_rank + 1] = factor->size[factor->rank - 1];
    return tensor_reshape(lowering, tensor_expand(cx, factor, p->batch_rank + 2, size), 3,
                          (Expr *[]){index_product(cx, size, p->batch_rank), rows, columns});
}

// A bias is one that `takes_bias` has accepted.
static Tensor *multiply(Lowering *lowering, const Product *p, Tensor *bias, DType dtype) {
    Tensor *a = stacked(lowering, p, p->a), *b = stacked(lowering, p, p->b);
    Expr *size[] = {a->size[0], a->size[1], b->size[2]};
    if (tensor_is_empty(lowering->cx, a) || tensor_is_empty(lowering->cx, b))
        return tensor_zeros(lowering, dtype, p->rank, p->size, NULL);
    Tensor *result = tensor_allocate(lowering, dtype, 3, size, NULL);
    add_call(
        lowering, ROUTINE_PRODUCT,
        (Tensor *[]){
            a, b,
            bias ? tensor_reshape(lowering, bias, 1, size + 2) : NULL, [PRODUCT_RESULT] = result},
        NULL);
    return tensor_reshape(lowering, result, p->rank, p->size);
}

// Whether `addend` is one value for each column, which the product adds before it rounds.
static bool takes_bias(Context *cx, const Product *p, const Tensor *addend) {
    Expr *columns = p->b->size[p->b->rank - 1];
    return !tensor_is_empty(cx, p->a) && !tensor_is_empty(cx, p->b) && !is_int(columns, 1) &&
           addend->rank && addend->size[addend->rank - 1] == columns &&
           tensor_elements(cx, addend) == columns;
}

static DType result_dtype(const Call *call, const Tensor *factor) {
    DType dtype = dtype_arg(call, "out_dtype", factor->dtype);
    if (dtype != factor->dtype && (dtype != DT_F32 || !is_narrow(factor->dtype)))
        fail(call->cx, FAIL_GRAPH,
             "'%s' of %s cannot give %s; a product of narrower floats can give f32",
             call->row->name, dtype_name(factor->dtype), dtype_name(dtype));
    return dtype;
}

static Value lower_product(Call *call) {
    Product p = product_of(call, call->args[0].tensor, call->args[1].tensor);
    return tensor_value(multiply(call->lowering, &p, NULL, result_dtype(call, p.a)));
}

static Value lower_integer_product(Call *call) {
    Tensor *a = tensor_arg(call, "self"), *b = tensor_arg(call, "mat2");
    if ((a->dtype != DT_I8 && a->dtype != DT_U8) || b->dtype != DT_I8)
        fail(call->cx, FAIL_GRAPH, "'_int_mm' multiplies i8, but these are %s and %s; convert them",
             dtype_name(a->dtype), dtype_name(b->dtype));
    if (a->dtype == DT_U8) {
        a = tensor_convert(call->lowering, a, DT_I32, NULL);
        b = tensor_convert(call->lowering, b, DT_I32, NULL);
    }
    Product p = product_of(call, a, b);
    return tensor_value(multiply(call->lowering, &p, NULL, DT_I32));
}

static Value lower_wide_product(Call *call) {
    Product p = product_of(call, call->args[0].tensor, call->args[1].tensor);
    return tensor_value(multiply(call->lowering, &p, NULL, compute_type(p.a->dtype)));
}

static Expr *factor_arg(const Call *call, const char *name, DType dtype) {
    return has_arg(call, name) ? expr_cast(call->cx, dtype, number_arg(call, name))
                               : expr_int(call->cx, dtype, 1);
}

// beta * addend + alpha * (a @ b), rounded once.
static Value add_product(Call *call, Tensor *addend, Tensor *a, Tensor *b) {
    Context *cx = call->cx;
    Product p = product_of(call, a, b);
    DType dtype = result_dtype(call, a);
    if (addend->dtype != dtype)
        require_same_dtype(call, a, addend);
    Tensor *expanded = tensor_expand(cx, addend, p.rank, p.size);
    DType wide = compute_type(a->dtype);
    Expr *one = expr_int(cx, wide, 1);
    Expr *alpha = factor_arg(call, "alpha", wide), *beta = factor_arg(call, "beta", wide);
    if (alpha == one && beta == one && dtype == a->dtype && takes_bias(cx, &p, addend))
        return tensor_value(multiply(call->lowering, &p, addend, a->dtype));
    Tensor *product = multiply(call->lowering, &p, NULL, wide);
    Loop loop = loop_over(call->lowering, p.rank, p.size);
    Expr *value = expr_binary(cx, OP_MUL, loop_read(&loop, product), alpha);
    // With a beta of zero, not even a NaN of the addend shows.
    if (beta != expr_int(cx, wide, 0))
        value = expr_binary(
            cx, OP_ADD, value,
            expr_binary(cx, OP_MUL, expr_cast(cx, wide, loop_read(&loop, expanded)), beta));
    return tensor_value(loop_store(&loop, expr_cast(cx, dtype, value), NULL));
}

static Value lower_added_product(Call *call) {
    return add_product(call, call->args[0].tensor, call->args[1].tensor, call->args[2].tensor);
}

static Value lower_linear(Call *call) {
    return add_product(call, tensor_arg(call, "bias"), tensor_arg(call, "input"),
                       CALL(call->lowering, "t", arg(call, "weight")).tensor);
}

// clang-format off
#define WIDER ", dtype? out_dtype=None"
#define FACTORS ", *, Scalar beta=1, Scalar alpha=1"
const OpRow matmul_ops[] = {
    {"mm",      "Tensor self, Tensor mat2" WIDER, lower_product, RANKS(2, 2)},
    {"bmm",     "Tensor self, Tensor mat2" WIDER, lower_product, RANKS(3, 3)},
    {"_int_mm", "Tensor self, Tensor mat2",   lower_integer_product, RANKS(2, 2)},
    {"mv",      "Tensor self, Tensor vec",    lower_product, RANKS(2, 1)},
    {"dot",     "Tensor self, Tensor tensor", lower_product, RANKS(1, 1)},
    {"matmul",  "Tensor self, Tensor other",  lower_product},
    {"addmm",   "Tensor self, Tensor mat1, Tensor mat2" WIDER FACTORS,     lower_added_product, RANKS(2, 2)},
    {"baddbmm", "Tensor self, Tensor batch1, Tensor batch2" WIDER FACTORS, lower_added_product, RANKS(3, 3)},
    {"addmv",   "Tensor self, Tensor mat, Tensor vec" FACTORS,       lower_added_product, RANKS(2, 1)},
    RECIPE("$complex_product", "Complex x, Complex y",
           "a = real(x); b = imag(x); c = real(y); d = imag(y); complex(matmul(a, c) - matmul(b, d), matmul(a, d) + matmul(b, c))"),
    RECIPE("linear", "Tensor input, Tensor weight, =None bias=None", "matmul(input, t(weight))"),
    {"linear",  "Tensor input, Tensor weight, Tensor bias", lower_linear},
    RECIPE("_weight_int8pack_mm", "Tensor self, Tensor mat2, Tensor scales",
           "$rows($wide_mm(self, t($rows(mat2, self))) * $wide(scales), self)"),
    {"$wide_mm", "Tensor self, Tensor mat2", lower_wide_product, RANKS(2, 2)},
    // A word holds eight depths of one row. The sum takes them in the order of the words, and the
    // activations are permuted to match.
    RECIPE("_weight_int4pack_mm", "Tensor self, Tensor mat2, int qGroupSize, Tensor qScaleAndZeros",
           "n = size(mat2, 0); b = size(mat2, 1); w = size(mat2, 3); k = b * w * 32; "
           "words = permute(reshape(mat2, [n, b, 8, 4, w, 1]), [0, 2, 1, 3, 4, 5]); "
           "q = bitwise_and(bitwise_right_shift(words, $rows(arange(0, 32, 4), mat2)), 15); "
           "g = expand(unsqueeze(qScaleAndZeros, 1), [k // qGroupSize, qGroupSize // 32, n * 8, 2]); "
           "g = $wide(permute(reshape(g, [b, 1, w, n, 8, 2]), [3, 4, 0, 1, 2, 5])); "
           "weights = $rows(fma($rows(q, g) - 8, slice(g, 5, 0, 1), slice(g, 5, 1, 2)), self); "
           "x = permute(reshape(self, [size(self, 0), b, w, 4, 4, 2]), [0, 1, 4, 2, 5, 3]); "
           "mm(reshape(x, [size(self, 0), k]), t(reshape(weights, [n * 8, k])))"),
    {0},
};
// clang-format on
