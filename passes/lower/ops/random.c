// Random numbers. Each element is a pure function of a seed and its position, so fusion
// cannot change a draw.
#include "passes/lower/call.h"

static Value lower_seeds(Call *call) {
    Expr *count = index_arg(call, "count");
    Loop loop = loop_over(call->lowering, 1, &count);
    return tensor_value(loop_store(&loop, expr_seed(call->cx, loop.at[0]), NULL));
}

static Value lower_lookup_seed(Call *call) {
    return CALL(call->lowering, "select", arg(call, "seeds"),
                number_value(index_const(call->cx, 0)), arg(call, "index"));
}

// An op that names no seed takes one of its own, far past those that inductor_seeds hands out.
static Expr *seed_of(const Call *call) {
    enum { FIRST_OWN_SEED = 1 << 30 };
    Context *cx = call->cx;
    Tensor *seed = tensor_arg(call, "seed");
    if (!seed)
        return expr_seed(cx, index_const(cx, FIRST_OWN_SEED + call->lowering->draws++));
    // With align_random_eager, it is the seed and the offset of eager's generator.
    if (seed->dtype == DT_I64 && seed->rank == 1 && is_int(seed->size[0], 2) &&
        has_arg(call, "mode")) {
        warn(cx,
             "this was traced with align_random_eager, but fxcc's random numbers are not eager's");
        return expr_binary(cx, OP_ADD, tensor_read(cx, seed, (Expr *[]){index_const(cx, 0)}),
                           tensor_read(cx, seed, (Expr *[]){index_const(cx, 1)}));
    }
    if (seed->dtype != DT_I64 || seed->rank != 0)
        fail(cx, FAIL_GRAPH, "a seed is one i64, but this is %s; take it from inductor_lookup_seed",
             tensor_text(cx, seed));
    return tensor_read(cx, seed, NULL);
}

static Value lower_seed(Call *call) {
    Loop loop = loop_over(call->lowering, 0, NULL);
    return tensor_value(loop_store(&loop, seed_of(call), NULL));
}

static Expr *draw_integer(const Call *call, Expr *position) {
    Context *cx = call->cx;
    Expr *low = has_arg(call, "low") ? index_arg(call, "low") : index_const(cx, 0);
    if (!decide_less(cx, low, index_arg(call, "high")))
        fail(cx, FAIL_GRAPH, "the range of these integers is empty; make high greater than low");
    low = expr_cast(cx, DT_I64, low);
    Expr *span = expr_binary(cx, OP_SUB, expr_cast(cx, DT_I64, index_arg(call, "high")), low);
    return expr_binary(cx, OP_ADD, low,
                       expr_random(cx, RANDOM_BITS, seed_of(call), position, span));
}

static Expr *draw_float(const Call *call, Expr *position, DType dtype) {
    Context *cx = call->cx;
    require_float(call, dtype);
    Expr *value = expr_random(cx, call->row->datum, seed_of(call), position, NULL);
    value = expr_cast(cx, dtype, value);
    if (call->row->datum != RANDOM_UNIFORM || !is_narrow(dtype))
        return value;
    // Rounding may reach 1, which the range excludes.
    return expr_select(cx, expr_binary(cx, OP_LT, value, expr_int(cx, dtype, 1)), value,
                       expr_int(cx, dtype, 0));
}

static Value lower_random(Call *call) {
    Context *cx = call->cx;
    Tensor *like = tensor_arg(call, "self");
    bool integers = call->row->datum == RANDOM_BITS;
    DType dtype = dtype_arg(call, "dtype", like ? like->dtype : integers ? DT_I64 : DT_F32);
    Loop loop = like ? loop_over(call->lowering, like->rank, like->size) : loop_over_size_arg(call);
    Expr *position = flatten_index(cx, loop.rank, loop.kernel->extent, loop.at);
    if (has_arg(call, "offset"))
        position = index_add(cx, position, index_arg(call, "offset"));
    Expr *value = integers ? expr_cast(cx, dtype, draw_integer(call, position))
                           : draw_float(call, position, dtype);
    return tensor_value(loop_store(&loop, value, memory_format_arg(call, like, loop.rank)));
}

// Dropout's mask: whether each element's word lies above the share `p` of all words.
static Value lower_kept(Call *call) {
    Context *cx = call->cx;
    Tensor *self = tensor_arg(call, "self");
    Loop loop = loop_over(call->lowering, self->rank, self->size);
    Tensor *mask = tensor_copy_view(cx, self);
    const int *order = tensor_order(cx, self);
    // Neighbours in memory share a call, whatever the layout.
    dense_strides(cx, mask->rank, mask->size, order, mask->stride);
    mask->offset = index_const(cx, 0);
    Expr *position = tensor_offset(cx, mask, loop.at);
    Expr *past_middle =
        apply_to_numbers(cx, OP_SUB, number_arg(call, "p"), expr_real(cx, DT_F64, 0.5));
    Expr *least = expr_binary(cx, OP_MUL, past_middle, expr_real(cx, DT_F64, 0x1p32));
    Expr *kept = expr_binary(cx, OP_LE, expr_cast(cx, DT_I32, least),
                             expr_random(cx, RANDOM_WORD, seed_of(call), position, NULL));
    return tensor_value(loop_store(&loop, kept, order));
}

#define OPTIONS "*, dtype? dtype=None, word? memory_format=None"
// It matters only beside the generator's state that align_random_eager passes as the seed.
#define ALIGNED ", *, dtype? align_dtype=None"
#define UNIFORM "rand_like(self, dtype=torch.float32)"

// clang-format off
const OpRow random_ops[] = {
    {"prims.inductor_seeds",       "int count, word? device=None",              lower_seeds},
    {"prims.inductor_seed",        "word? device=None",                         lower_seed},
    RECIPE("prims.inductor_rand_eager_offset",  "int offset, word? device=None",   "stack([prims.inductor_seed(), zeros([], dtype=torch.int64)])"),
    RECIPE("prims.inductor_rand_eager_offsets", "ints offsets, word? device=None", "stack($for(i, $count(offsets), prims.inductor_rand_eager_offset(0)))"),
    // PyTorch 2.0's dropout.
    RECIPE("prims.philox_seed_like", "Tensor other", "to(prims.inductor_seed() & 2147483647, torch.int32)"),
    RECIPE("prims.philox_rand_like", "Tensor input, Tensor seed, int offset", "$philox(input, to(seed, torch.int64), offset)"),
    {"$philox",                    "Tensor self, Tensor seed, int offset",      lower_random, RANDOM_UNIFORM},
    {"prims.inductor_lookup_seed", "Tensor seeds, int index",                   lower_lookup_seed},
    {"prims.inductor_random",      "ints size, Tensor seed, ='rand' mode" ALIGNED,  lower_random, RANDOM_UNIFORM},
    {"prims.inductor_random",      "ints size, Tensor seed, ='randn' mode" ALIGNED, lower_random, RANDOM_NORMAL},
    {"prims.inductor_randint",     "int low, int high, ints size, Tensor seed", lower_random, RANDOM_BITS},
    {"rand",         "ints size, " OPTIONS,                      lower_random, RANDOM_UNIFORM},
    {"rand_like",    "Tensor self, " OPTIONS,                    lower_random, RANDOM_UNIFORM},
    {"randn",        "ints size, " OPTIONS,                      lower_random, RANDOM_NORMAL},
    {"randn_like",   "Tensor self, " OPTIONS,                    lower_random, RANDOM_NORMAL},
    {"randint",      "int high, ints size, " OPTIONS,            lower_random, RANDOM_BITS},
    {"randint",      "int low, int high, ints size, " OPTIONS,   lower_random, RANDOM_BITS},
    {"randint_like", "Tensor self, int high, " OPTIONS,          lower_random, RANDOM_BITS},
    {"randint_like", "Tensor self, int low, int high, " OPTIONS, lower_random, RANDOM_BITS},

    RECIPE("uniform", "Tensor self, Scalar from=0, Scalar to=1", "$like(" UNIFORM " * (to - from) + from, $float(self))"),
    RECIPE("prims.uniform", "ints shape, *, Scalar low, Scalar high, dtype dtype, ints? stride=None", "uniform(empty(shape, dtype=dtype), low, high)"),
    RECIPE("prims.normal", "ints shape, *, Scalar mean, Scalar std, dtype dtype", "normal_functional(empty(shape, dtype=dtype), mean, std)"),
    RECIPE("normal", "Scalar mean, Scalar std, ints size, *, dtype? dtype=None", "normal_functional(empty(size, dtype=dtype), mean, std)"),
    RECIPE("normal", "Any mean, Any std=1", "both = $float(mean + std); $rows(randn(size(both)) * std + mean, both)"),
    RECIPE("normal_functional", "Tensor self, Scalar mean=0, Scalar std=1", "$like(randn_like(self, dtype=torch.float32) * std + mean, $float(self))"),
    RECIPE("normal_", "Tensor self, Scalar mean=0, Scalar std=1", "copy_(self, normal_functional(self, mean, std))"),
    RECIPE("exponential", "Tensor self, Scalar lambd=1",
           "u = " UNIFORM "; $like(where(ge(u, 0.9999999403953552), -5.960464477539063e-08, log(u)) * (-1.0 / lambd), $float(self))"),
    RECIPE("bernoulli", "Tensor self", "$like(lt(" UNIFORM ", $float(self)), self)"),
    RECIPE("bernoulli", "Tensor self, Any p", "$like(lt(" UNIFORM ", p), self)"),
    RECIPE("bernoulli_", "Tensor self, Any p=0.5", "copy_(self, bernoulli(self, p))"),
    RECIPE("randperm", "int n, *, dtype? dtype=None", "to(argsort(randint(4611686018427387904, [n])), dtype)"),
    // The winners of a race of exponential clocks, or with replacement a search of the running sums.
    RECIPE("multinomial", "Tensor self, int num_samples, bool replacement=False",
           "p = $wide(self); $require((num_samples > 0) & (replacement | (num_samples <= size(p, -1))), 'the samples must be at least one, and without replacement no more than the classes'); "
           "$when(num_samples == 1, argmax(p / exponential(p), -1, True), $when(replacement, $draw_from(cumsum(p, -1), num_samples), topk(p / exponential(p), num_samples)[1]))"),
    RECIPE("$draw_from", "Tensor sums, int count",
           "u = rand($for(d, $rank(sums), $when(d + 1 < $rank(sums), size(sums, d), count))); searchsorted(sums, (1 - u) * slice(sums, -1, -1))"),
    {"$kept", "Tensor self, Scalar p", lower_kept},
    RECIPE("native_dropout", "Tensor self, Scalar p, =False train", "[clone(self), ones_like(self, dtype=torch.bool)]"),
    RECIPE("native_dropout", "Tensor self, =1 p, bool? train", "[zeros_like(self), zeros_like(self, dtype=torch.bool)]"),
    RECIPE("native_dropout", "Tensor self, Scalar p, bool? train",
           "kept = $kept(self, p); [native_dropout_backward(self, kept, 1.0 / (1 - p)), kept]"),
    RECIPE("dropout", "Tensor self, Scalar p, =False train", "self"),
    RECIPE("dropout", "Tensor self, Scalar p, =True train", "native_dropout(self, p, True)[0]"),
    {0},
};
// clang-format on
