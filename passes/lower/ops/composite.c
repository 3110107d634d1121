// Composite ops, as recipes over simpler ones. Like eager's kernels, they compute in float32 or
// wider and round once at the end.
#include "passes/lower/call.h"

// clang-format off
#define SHIFTED "x = $wide(self); d = x - $peak(x, dim); "
#define SOFTMAX SHIFTED "e = exp(d); y = e / sum(e, dim, True); "
#define LOG_SOFTMAX SHIFTED "y = d - log(sum(exp(d), dim, True)); "

// Sets `m` and `r`, the mean and the reciprocal deviation of `x` over `dims`.
#define MOMENTS "s = var_mean(x, dims, 0, True); m = s[1]; r = rsqrt(s[0] + eps); "
#define GRADIENTS(input, weight, bias)                                                             \
    "[$if(output_mask[0], $as_traced(" input ")), $if(output_mask[1], $as_traced(" weight ")), "   \
    "$if(output_mask[2], $as_traced(" bias "))]"
#define PER_CHANNEL(y) "$shift($scale(" y ", $channels(weight, input)), $channels(bias, input))"
#define BATCH_NORM "Tensor input, Tensor? weight, Tensor? bias, "
#define RUNNING "Tensor running_mean, Tensor running_var, "
#define BATCH_STATISTICS                                                                           \
    "x = $wide(input); dims = $but_channels(x); " MOMENTS                                          \
    "y = $like(" PER_CHANNEL("(x - m) * r") ", input); m = $as_traced(flatten(m)); r = $as_traced(flatten(r)); "
#define NEW_RUNNING                                                                                \
    "n = numel(x) // size(x, 1); "                                                                 \
    "new_mean = $like($wide(running_mean) * (1 - momentum) + m * momentum, running_mean); "        \
    "v = flatten(s[0]) / (n - 1) * n; "                                                            \
    "new_var = $like($wide(running_var) * (1 - momentum) + v * momentum, running_var); "
#define STATEFUL_BATCH_NORM(name)                                                                  \
    RECIPE(name, BATCH_NORM "=None running_mean, =None running_var, =True training, Scalar momentum, Scalar eps", \
           BATCH_STATISTICS "[y, m, r]"),                                                          \
    RECIPE(name, BATCH_NORM RUNNING "=False training, Scalar momentum, Scalar eps",                \
           "_native_batch_norm_legit_no_training(input, weight, bias, running_mean, running_var, momentum, eps)"), \
    RECIPE(name, BATCH_NORM RUNNING "=True training, Scalar momentum, Scalar eps",                 \
           BATCH_STATISTICS NEW_RUNNING "copy_(running_mean, new_mean); copy_(running_var, new_var); [y, m, r]")
#define BATCH_NORM_BACKWARD(train, statistics, gradient)                                           \
    RECIPE("native_batch_norm_backward",                                                           \
           "Tensor grad_out, Tensor input, Tensor? weight, Tensor? running_mean, Tensor? running_var, " \
           "Tensor? save_mean, Tensor? save_invstd, " train " train, Scalar eps, List output_mask", \
           "x = $wide(input); g = $wide(grad_out); dims = $but_channels(x); " statistics           \
           "h = (x - $channels(m, x)) * $channels(r, x); gh = sum(g * h, dims); gs = sum(g, dims); " \
           "n = numel(x) // size(x, 1); w = $or(weight, input); "                                  \
           "dx = $like((" gradient ") * $channels($scale(r, weight), x), input); "                 \
           GRADIENTS("dx", "$rows(gh, w)", "$rows(gs, w)"))

#define GROUPS "Scalar N, Scalar C, Scalar HxW, int group, "
#define GROUPED(x) "reshape($wide(" x "), [N, group, C // group, HxW])"

#define NLL "Tensor self, Tensor target, Tensor? weight, "
// Sets `t`, the targets with ignored ones as 0, and `w`, the weight of each.
#define NLL_WEIGHTS                                                                                \
    "dim = $class_dim(self); used = ne(target, ignore_index); t = where(used, target, 0); "        \
    "each = $wide($or(weight, new_ones(self, [size(self, dim)]))); "                               \
    "w = where(used, reshape(index_select(each, 0, flatten(t)), size(t)), 0); "
#define NLL_FORWARD                                                                                \
    NLL_WEIGHTS "picked = squeeze(gather(self, dim, unsqueeze(t, dim)), dim); "                    \
                "loss = where(used, -$wide(picked) * w, 0); total = sum(w); "
#define NLL_BACKWARD(scaled)                                                                       \
    NLL_WEIGHTS "g = $rows(where(used, -w * " scaled ", 0), self); "                               \
                "scatter(new_zeros(self, size(self)), dim, unsqueeze(t, dim), unsqueeze(g, dim))"
#define NLL_ROWS(name)                                                                             \
    RECIPE(name "_forward", NLL "=0 reduction, int ignore_index", NLL_FORWARD "[$rows(loss, self), $rows(total * (1 - dim), self)]"), \
    RECIPE(name "_forward", NLL "=1 reduction, int ignore_index", NLL_FORWARD "[$rows(sum(loss) / total, self), $rows(total, self)]"), \
    RECIPE(name "_forward", NLL "=2 reduction, int ignore_index", NLL_FORWARD "[$rows(sum(loss), self), $rows(total, self)]"), \
    RECIPE(name "_backward", "Tensor grad_output, " NLL "=1 reduction, int ignore_index, Tensor total_weight", \
           NLL_BACKWARD("($wide(grad_output) / total_weight)")),                                   \
    RECIPE(name "_backward", "Tensor grad_output, " NLL "int reduction, int ignore_index, Tensor total_weight", \
           NLL_BACKWARD("$wide(grad_output)"))

#define NORM(order, value)                                                                         \
    RECIPE("linalg_vector_norm", "Tensor self, " order ", ints? dim=None, bool keepdim=False, *, dtype? dtype=None", \
           "y = to($float(self), dtype); x = abs($wide(y)); $rows(" value ", y)")

const OpRow composite_ops[] = {
    RECIPE("square",    "Tensor self", "pow(self, 2)"),
    RECIPE("selu",      "Tensor self", "elu(self, 1.6732632423543772, 1.0507009873554805)"),
    RECIPE("nextafter", "Tensor self, Tensor other",
           "both = self + other; x = to(self, both); y = to(other, both); "
           "bits = $when($epsilon(x) < 1e-10, torch.int64, $when($epsilon(x) < 1e-5, torch.int32, torch.int16)); "
           "start = view(where(x == 0, copysign(x, y), x), bits); next = view(where((x == 0) | ((x < y) == (x > 0)), start + 1, start - 1), $dtype(x)); "
           "$like(where(isnan(x) | isnan(y), both, where(x == y, y, next)), both)"),
    // An integer exponent may pass the dtype's range where the result does not, so it comes in parts.
    RECIPE("ldexp", "Tensor self, Tensor other",
           "$when($is_float(self) & ($is_float(other) == False), $rows($times_power($wide(self), other), self), "
           "self * exp2(other))"),
    RECIPE("$times_power", "Tensor x, Tensor exponent",
           "most = $when($epsilon(x) < 1e-10, 1022, 126); n = to(exponent, $dtype(x)); a = clamp(n, -most, most); b = clamp(n - a, -most, most); "
           "x * exp2(clamp(n - a - b, -most, most)) * exp2(b) * exp2(a)"),
    RECIPE("torch._inductor.fx_passes.post_grad.scatter_upon_const_tensor",
           "ints shape, Scalar background_val, dtype dtype, int dim, Tensor selector, Scalar val",
           "scatter(full(shape, background_val, dtype=dtype), dim, selector, val)"),
    RECIPE("embedding_dense_backward", "Tensor grad_output, Tensor indices, int num_weights, int padding_idx, =False scale_grad_by_freq",
           "g = where(unsqueeze(ne(indices, padding_idx), -1), grad_output, 0); "
           "index_add(new_zeros(g, [num_weights, size(g, -1)]), 0, flatten(indices), reshape(g, [numel(indices), size(g, -1)]))"),

    // The depth in `k_split` parts, whose products are padded to `m_pad` rows and left unsummed.
    RECIPE("prims.blackwell_decompose_k_partial", "Tensor a, Tensor b, int k_split, int config_index, int m_pad, int k_part",
           "lack = k_split * k_part - size(a, 1); x = unflatten(pad($wide(a), [0, lack, 0, m_pad - size(a, 0)]), 1, [k_split, k_part]); "
           "flatten(bmm(transpose(x, 0, 1), unflatten(pad($wide(b), [0, 0, 0, lack]), 0, [k_split, k_part])), 0, 1)"),
    // Each bit is the parity of a sum.
    RECIPE("prims.xor_sum", "Tensor inp, ints? dims, *, dtype? output_dtype=None",
           "places = arange(64); bits = bitwise_right_shift(unsqueeze(to(inp, torch.int64), -1), places) & 1; "
           "odd = sum(bits, $or(dims, $for(d, $rank(inp), d))) & 1; to(sum(bitwise_left_shift(odd, places), -1), $or(output_dtype, $dtype(inp)))"),
    RECIPE("aminmax", "Tensor self, *, int? dim=None, bool keepdim=False", "[amin(self, dim, keepdim), amax(self, dim, keepdim)]"),
    RECIPE("count_nonzero", "Tensor self, ints? dim=None", "sum(ne(self, 0), dim)"),
    RECIPE("nansum", "Tensor self, ints? dim=None, bool keepdim=False, *, dtype? dtype=None",
           "sum(masked_fill(self, isnan(self), 0), dim, keepdim, dtype=dtype)"),
    RECIPE("logsumexp", "Tensor self, ints dim, bool keepdim=False",
           "y = self * 1.0; x = $wide(y); m = $peak(x, dim); m = where(isinf(m), 0, m); s = sum(exp(x - m), dim, keepdim); "
           "$rows(log(s) + reshape(m, size(s)), y)"),
    NORM("=2 ord=2", "sqrt(sum(x * x, dim, keepdim))"),
    NORM("=0 ord",   "sum(ne(x, 0), dim, keepdim)"),
    NORM("=1e999 ord",  "amax(x, dim, keepdim)"),
    NORM("=-1e999 ord", "amin(x, dim, keepdim)"),
    NORM("Scalar ord", "pow(sum(pow(x, ord), dim, keepdim), 1.0 / ord)"),

    RECIPE("_softmax",     "Tensor self, int dim, =True half_to_float",  SOFTMAX "$rows(y, x)"),
    RECIPE("_softmax",     "Tensor self, int dim, =False half_to_float", SOFTMAX "$rows(y, self)"),
    RECIPE("_log_softmax", "Tensor self, int dim, =True half_to_float",  LOG_SOFTMAX "$rows(y, x)"),
    RECIPE("_log_softmax", "Tensor self, int dim, =False half_to_float", LOG_SOFTMAX "$rows(y, self)"),
    RECIPE("softmax",       "Tensor self, int dim, dtype? dtype=None", "_softmax(to(self, dtype), dim, False)"),
    RECIPE("log_softmax",   "Tensor self, int dim, dtype? dtype=None", "_log_softmax(to(self, dtype), dim, False)"),
    RECIPE("_safe_softmax", "Tensor self, int dim, dtype? dtype=None",
           "masked_fill(softmax(self, dim, dtype), all(isneginf(self), dim, True), 0)"),
    RECIPE("prims.prepare_softmax_online", "Tensor self, int dim", "m = amax(self, dim, True); [m, sum(exp(self - m), dim, True)]"),
    RECIPE("_softmax_backward_data", "Tensor grad_output, Tensor output, int dim, dtype input_dtype",
           "y = $wide(output); p = $wide(grad_output) * y; contiguous(to(p - y * sum(p, dim, True), input_dtype))"),
    RECIPE("_log_softmax_backward_data", "Tensor grad_output, Tensor output, int dim, dtype input_dtype",
           "g = $wide(grad_output); contiguous(to(g - exp($wide(output)) * sum(g, dim, True), input_dtype))"),

    RECIPE("native_layer_norm", "Tensor input, ints normalized_shape, Tensor? weight, Tensor? bias, Scalar eps",
           "x = $wide(input); dims = $last(x, normalized_shape); " MOMENTS
           "[$rows($shift($scale((x - m) * r, weight), bias), input), $as_traced(m), $as_traced(r)]"),
    RECIPE("layer_norm", "Tensor input, ints normalized_shape, Tensor? weight=None, Tensor? bias=None, Scalar eps=1e-05, bool cudnn_enable=True",
           "native_layer_norm(input, normalized_shape, weight, bias, eps)[0]"),
    RECIPE("native_layer_norm_backward",
           "Tensor grad_out, Tensor input, ints normalized_shape, Tensor mean, Tensor rstd, Tensor? weight, Tensor? bias, List output_mask",
           "g = $wide(grad_out); dims = $last(input, normalized_shape); h = ($wide(input) - mean) * rstd; gw = $scale(g, weight); "
           "dx = (gw - mean(gw, dims, True) - h * mean(gw * h, dims, True)) * rstd; "
           GRADIENTS("$rows(dx, input)", "$rows($sum_to(g * h, normalized_shape), $or(weight, input))",
                     "$rows($sum_to(g, normalized_shape), $or(bias, input))")),
    RECIPE("_fused_rms_norm", "Tensor input, ints normalized_shape, Tensor? weight, Scalar? eps",
           "x = $wide(input); r = rsqrt(mean(x * x, $last(x, normalized_shape), True) + $or(eps, $epsilon(x))); "
           "[$rows($scale(x * r, weight), input), $as_traced(r)]"),
    RECIPE("_fused_rms_norm_backward", "Tensor grad_out, Tensor input, ints normalized_shape, Tensor rstd, Tensor? weight, List output_mask",
           "g = $wide(grad_out); dims = $last(input, normalized_shape); h = $wide(input) * rstd; gw = $scale(g, weight); "
           "[$if(output_mask[0], $rows((gw - h * mean(gw * h, dims, True)) * rstd, input)), "
           "$when(output_mask[1] & $given(weight), $rows($sum_to(g * h, normalized_shape), weight), None)]"),
    RECIPE("rms_norm", "Tensor input, ints normalized_shape, Tensor? weight=None, Scalar? eps=None",
           "_fused_rms_norm(input, normalized_shape, weight, eps)[0]"),
    RECIPE("native_group_norm", "Tensor input, Tensor? weight, Tensor? bias, " GROUPS "Scalar eps",
           "x = " GROUPED("input") "; dims = [2, 3]; " MOMENTS "y = reshape((x - m) * r, size(input)); "
           "w = $or(weight, $or(bias, input)); "
           "[$image(" PER_CHANNEL("y") ", input), $as_traced($rows(view(m, [N, group]), w)), $as_traced($rows(view(r, [N, group]), w))]"),
    RECIPE("native_group_norm_backward", "Tensor grad_out, Tensor input, Tensor mean, Tensor rstd, Tensor? weight, " GROUPS "List output_mask",
           "r = reshape(rstd, [N, group, 1, 1]); h = (" GROUPED("input") " - reshape(mean, size(r))) * r; g = " GROUPED("grad_out") "; "
           "gw = reshape($scale($wide(grad_out), $channels(weight, input)), size(h)); w = $or(weight, input); "
           "dx = (gw - mean(gw, [2, 3], True) - h * mean(gw * h, [2, 3], True)) * r; "
           GRADIENTS("$image(reshape(dx, size(input)), input)", "$rows(flatten(sum(g * h, [0, 3])), w)", "$rows(flatten(sum(g, [0, 3])), w)")),

    RECIPE("_native_batch_norm_legit_no_training", BATCH_NORM RUNNING "Scalar momentum, Scalar eps",
           "m = clone($wide(running_mean)); r = rsqrt($wide(running_var) + eps); "
           "[$like(" PER_CHANNEL("($wide(input) - $channels(m, input)) * $channels(r, input)") ", input), $as_traced(m), $as_traced(r)]"),
    RECIPE("_native_batch_norm_legit_functional", BATCH_NORM RUNNING "=False training, Scalar momentum, Scalar eps",
           "s = native_batch_norm(input, weight, bias, running_mean, running_var, False, momentum, eps); "
           "[s[0], s[1], s[2], $as_traced(clone(running_mean)), $as_traced(clone(running_var))]"),
    RECIPE("_native_batch_norm_legit_functional", BATCH_NORM RUNNING "=True training, Scalar momentum, Scalar eps",
           BATCH_STATISTICS NEW_RUNNING "[y, m, r, $as_traced(new_mean), $as_traced(new_var)]"),
    RECIPE("_native_batch_norm_legit", BATCH_NORM "=True training, Scalar momentum, Scalar eps", BATCH_STATISTICS "[y, m, r]"),
    STATEFUL_BATCH_NORM("_native_batch_norm_legit"),
    STATEFUL_BATCH_NORM("native_batch_norm"),
    BATCH_NORM_BACKWARD("=False", "m = running_mean; r = rsqrt($wide(running_var) + eps); ", "g"),
    BATCH_NORM_BACKWARD("=True", "m = save_mean; r = $wide(save_invstd); ", "g - $channels(gs / n, x) - h * $channels(gh / n, x)"),

    NLL_ROWS("nll_loss"),
    NLL_ROWS("nll_loss2d"),
    RECIPE("mse_loss", "Tensor self, Tensor target, int reduction=1", "d = self - target; $loss(d * d, reduction)"),
    RECIPE("mse_loss_backward", "Tensor grad_output, Tensor self, Tensor target, =1 reduction", "mse_loss_backward(grad_output, self, target, 2) / numel(self)"),
    RECIPE("mse_loss_backward", "Tensor grad_output, Tensor self, Tensor target, int reduction", "$rows(($wide(self) - target) * 2 * grad_output, self)"),
    {0},
};
// clang-format on
