// Ops on lists of tensors: `_foreach_*` and the fused optimizers. Each is a recipe for one tensor
// of each list, so its kernels fuse and update in place as any others do.
#include "passes/lower/call.h"

// An empty list stands for one of None.
static Value item_of(const Call *call, int at, int item, int count) {
    ValueList items = call->args[at].items;
    if (call->args[at].kind != VALUE_LIST)
        return call->args[at];
    if (items.count && items.count != count)
        fail(call->cx, FAIL_GRAPH, "'%s' has %d items in one list and %d in '%s'; make them equal",
             call->row->name, count, items.count, call->formals[at].name);
    return items.count ? items.items[item] : (Value){0};
}

// Where the recipe gives a list, the op gives a list for each of its places, without any None.
static Value lower_each(Call *call) {
    Context *cx = call->cx;
    int count = 0;
    for (int at = 0; at < call->count && !count; at++)
        count = call->args[at].items.count;
    if (!count)
        fail(cx, FAIL_GRAPH, "'%s' needs at least one tensor", call->row->name);
    Value results = {.kind = VALUE_LIST};
    Call one = *call;
    one.args = NEW_ARRAY(cx, Value, call->count);
    for (int item = 0; item < count; item++) {
        for (int at = 0; at < call->count; at++)
            one.args[at] = item_of(call, at, item, count);
        Value result = lower_recipe(&one);
        if (result.kind != VALUE_LIST)
            PUSH(cx, results.items, result);
        for (int place = 0; place < result.items.count; place++) {
            if (!item)
                PUSH(cx, results.items, (Value){.kind = VALUE_LIST});
            if (result.items.items[place].kind != VALUE_NONE)
                PUSH(cx, results.items.items[place].items, result.items.items[place]);
        }
    }
    return results;
}

// clang-format off
#define FOR_EACH(name, signature, recipe) {name, signature, lower_each, 0, recipe}
#define UNARY(name) FOR_EACH("_foreach_" name, "Tensors self", name "(self)")
#define BINARY(name, op) FOR_EACH("_foreach_" name, "Tensors self, Each other", op "(self, other)")
#define SCALED(name) FOR_EACH("_foreach_" name, "Tensors self, Each other, *, Scalar alpha=1", name "(self, other, alpha=alpha)")
#define TERNARY(name)                                                                              \
    FOR_EACH("_foreach_" name, "Tensors self, Tensors tensor1, Tensors tensor2, Each value=1",     \
             name "(self, tensor1, tensor2, value=value)")

#define MIXED_PRECISION "Tensor? grad_scale=None, Tensor? found_inf=None"
// Sets `p` and `g`, the wide parameter and the gradient that it descends.
#define UNSCALE "p = $wide(self); u = $unscale($wide(grads), grad_scale); g = $or($if(maximize, -u), u); "
#define STEPPED(old, new) "$stepped(" old ", " new ", found_inf)"
#define RESULTS(states) "[" STEPPED("self", "p") ", " STEPPED("grads", "u") ", " states "]"
// 1 - beta^step, without the cancellation.
#define CORRECTION(beta) "-expm1($wide(state_steps) * math.log(" beta "))"
#define ADAM(name, decay)                                                                          \
    FOR_EACH(name, "Tensors self, Tensors grads, Tensors exp_avgs, Tensors exp_avg_sqs, Tensors max_exp_avg_sqs, " \
             "Tensors state_steps, *, Any lr, Scalar beta1, Scalar beta2, Scalar weight_decay, Scalar eps, " \
             "bool amsgrad, bool maximize, " MIXED_PRECISION,                                      \
             UNSCALE decay "m = $wide(exp_avgs) * beta1 + g * (1 - beta1); v = $wide(exp_avg_sqs) * beta2 + g * g * (1 - beta2); " \
             "top = $greater(v, $if(amsgrad, max_exp_avg_sqs)); "                                  \
             "p = p - lr / " CORRECTION("beta1") " * m / (sqrt(top) / sqrt(" CORRECTION("beta2") ") + eps); " \
             RESULTS(STEPPED("exp_avgs", "m") ", " STEPPED("exp_avg_sqs", "v") ", " STEPPED("max_exp_avg_sqs", "top")))
#define ADAGRAD(rate, more)                                                                        \
    FOR_EACH("_fused_adagrad", "Tensors self, Tensors grads, Tensors state_sums, Tensors state_steps, *, " rate " lr, " \
             "Scalar lr_decay, Scalar weight_decay, Scalar eps, bool maximize, " MIXED_PRECISION,  \
             UNSCALE "g = $plus(g, p, weight_decay); s = $wide(state_sums) + g * g; "              \
             "p = p - lr / (($wide(state_steps) - 1) * lr_decay + 1) * g / (sqrt(s) + eps); "      \
             RESULTS(STEPPED("state_sums", "s") more))

const OpRow foreach_ops[] = {
    UNARY("abs"), UNARY("acos"), UNARY("asin"), UNARY("atan"), UNARY("ceil"), UNARY("cos"), UNARY("cosh"),
    UNARY("erf"), UNARY("erfc"), UNARY("exp"), UNARY("expm1"), UNARY("floor"), UNARY("frac"), UNARY("log"),
    UNARY("log10"), UNARY("log1p"), UNARY("log2"), UNARY("max"), UNARY("neg"), UNARY("reciprocal"), UNARY("round"),
    UNARY("rsqrt"), UNARY("sigmoid"), UNARY("sign"), UNARY("sin"), UNARY("sinh"), UNARY("sqrt"), UNARY("tan"),
    UNARY("tanh"), UNARY("trunc"), UNARY("zero"),
    SCALED("add"), SCALED("sub"), BINARY("mul", "mul"), BINARY("div", "div"), BINARY("mm", "mm"),
    BINARY("clamp_min", "clamp_min"), BINARY("clamp_max", "clamp_max"),
    BINARY("maximum", "clamp_min"), BINARY("minimum", "clamp_max"),
    TERNARY("addcmul"), TERNARY("addcdiv"),
    FOR_EACH("_foreach_pow",    "Each self, Each exponent", "pow(self, exponent)"),
    FOR_EACH("_foreach_lerp",   "Tensors self, Tensors tensors1, Each weight", "lerp(self, tensors1, weight)"),
    FOR_EACH("_foreach_copy",   "Tensors self, Tensors src, bool non_blocking=False", "copy(self, src)"),
    FOR_EACH("_foreach_clone",  "Tensors self, *, word? memory_format=None", "clone(self, memory_format=memory_format)"),
    FOR_EACH("_foreach_norm",   "Tensors self, Scalar ord=2, dtype? dtype=None", "linalg_vector_norm(self, ord, dtype=dtype)"),
    FOR_EACH("_foreach_powsum", "Tensors self, Scalar ord=2, dtype? dtype=None",
             "x = to(self, dtype); $rows(sum(pow(abs($wide(x)), ord)), x)"),

    ADAM("_fused_adam",  "g = $plus(g, p, weight_decay); "),
    ADAM("_fused_adamw", "p = p - p * (lr * weight_decay); "),
    ADAGRAD("Scalar", ", clone(state_steps)"),
    ADAGRAD("Tensor", ""),
    FOR_EACH("_fused_sgd", "Tensors self, Tensors grads, Tensors momentum_buffer_list, *, Scalar weight_decay, Scalar momentum, "
             "Any lr, Scalar dampening, bool nesterov, bool maximize, bool is_first_step, " MIXED_PRECISION,
             UNSCALE "g = $plus(g, p, weight_decay); b = $or($if(is_first_step, g), $momentum(momentum_buffer_list, g, momentum, dampening)); "
             "p = p - $or($if(nesterov, g + b * momentum), b) * lr; " RESULTS(STEPPED("momentum_buffer_list", "b"))),

    // What these lack, or have zero of, takes no part.
    RECIPE("$unscale",  "Tensor self, =None by",  "self"),
    RECIPE("$unscale",  "Tensor self, Tensor by", "self / by"),
    RECIPE("$plus",     "Tensor self, Tensor other, =0 times",     "self"),
    RECIPE("$plus",     "Tensor self, Tensor other, Scalar times", "self + other * times"),
    RECIPE("$greater",  "Tensor self, =None other",  "self"),
    RECIPE("$greater",  "Tensor self, Tensor other", "maximum(self, other)"),
    RECIPE("$momentum", "=None self, Tensor grad, Scalar momentum, Scalar dampening",  "grad"),
    RECIPE("$momentum", "Tensor self, Tensor grad, Scalar momentum, Scalar dampening", "$wide(self) * momentum + grad * (1 - dampening)"),
    // A step is skipped if a gradient overflowed.
    RECIPE("$stepped",  "=None self, Tensor next, Tensor? found_inf", "None"),
    RECIPE("$stepped",  "Tensor self, Tensor next, =None found_inf",  "$like(next, self)"),
    RECIPE("$stepped",  "Tensor self, Tensor next, Tensor found_inf", "$like(where(eq(found_inf, 1), self, next), self)"),
    {0},
};
// clang-format on
