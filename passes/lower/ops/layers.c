// The functions of torch.nn and torch that an export keeps whole, as recipes over the ops that
// autograd sees. They round where PyTorch's own compositions do.
#include "passes/lower/call.h"

// clang-format off
#define NORM "Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var, "
#define IN_EVAL(train) "$supported(" train " == False, 'this op is not supported in training; export the model after eval()'); "
#define AT_REST(name) RECIPE(name, "Tensor input, Scalar p, bool train", IN_EVAL("train") "input")
#define CLASSES "Tensor self, Tensor target, Tensor? weight=None, int reduction=1, int ignore_index=-100"
#define LOSS(name, settings, value)                                                                \
    RECIPE(name, "Tensor self, Tensor target, " settings, "x = $wide(self); t = $wide(target); $loss($like(" value ", self - target), reduction)")
#define POOL_1D(name, signature, pooled)                                                           \
    RECIPE(name, "Tensor self, " signature, "x = unsqueeze(self, -2); both = " pooled "; [squeeze(both[0], -2), squeeze(both[1], -2)]")
#define UNPOOL(name, settings)                                                                     \
    RECIPE(name, "Tensor self, Tensor indices, ints output_size" settings,                         \
           "r = $rank(self); d = r - $count(output_size); shape = $for(i, r, $when(i < d, size(self, i), output_size[i - d])); " \
           "$image(view(scatter(flatten(new_zeros(self, shape), d), -1, flatten(indices, d), flatten(self, d)), shape), self)")
#define CUDNN_RESERVE "new_empty(input, [0], dtype=torch.uint8)"

const OpRow layer_ops[] = {
    RECIPE("batch_norm", NORM "bool training, Scalar momentum, Scalar eps, bool cudnn_enabled",
           "$when(numel(input) == 0, clone(input), native_batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps)[0])"),
    RECIPE("cudnn_batch_norm", NORM "bool training, Scalar exponential_average_factor, Scalar epsilon",
           "s = native_batch_norm(input, weight, bias, running_mean, running_var, training, exponential_average_factor, epsilon); "
           "none = new_empty($wide(input), [0]); [s[0], $when(training, s[1], none), $when(training, s[2], none), " CUDNN_RESERVE "]"),
    RECIPE("cudnn_batch_norm_backward",
           "Tensor input, Tensor grad_output, Tensor weight, Tensor? running_mean, Tensor? running_var, Tensor save_mean, Tensor save_var, Scalar epsilon, Tensor? reserveSpace",
           "native_batch_norm_backward(grad_output, input, weight, None, None, save_mean, save_var, True, epsilon, [True, True, True])"),
    RECIPE("group_norm", "Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, Scalar eps=1e-05, bool cudnn_enabled=True",
           "area = math.prod($for(d, $rank(input), $when(d < 2, 1, size(input, d)))); "
           "native_group_norm(input, weight, bias, size(input, 0), size(input, 1), area, num_groups, eps)[0]"),
    RECIPE("instance_norm", NORM "=False use_input_stats, Scalar momentum, Scalar eps, bool cudnn_enabled",
           "contiguous(batch_norm(input, weight, bias, running_mean, running_var, False, momentum, eps, False))"),
    RECIPE("instance_norm", NORM "=True use_input_stats, Scalar momentum, Scalar eps, bool cudnn_enabled",
           "s = var_mean(flatten($wide(input), 2), [2]); $track(running_mean, s[1], momentum); $track(running_var, s[0], momentum); "
           "contiguous(group_norm(input, size(input, 1), weight, bias, eps))"),
    RECIPE("$track", "Tensor? running, Tensor each, Scalar momentum",
           "$when($given(running), copy_(running, $wide(running) * (1 - momentum) + mean(each, [0]) * momentum), None)"),
    RECIPE("_weight_norm", "Tensor v, Tensor g, int dim=0",
           "x = $wide(v); others = $for(d, $rank(v) - (dim != -1), d + ((d >= dim % $rank(v)) & (dim != -1))); "
           "$like(x * ($wide(g) / sqrt($when($count(others) > 0, sum(x * x, others, True), x * x))), v)"),
    RECIPE("requires_grad_", "Tensor self, bool requires_grad=True", "self"),
    RECIPE("prelu", "Tensor self, Tensor weight", "_prelu_kernel(self, $when(numel(weight) == 1, view(weight, []), $channels(weight, self)))"),
    RECIPE("rrelu", "Tensor self, Scalar lower=0.125, Scalar upper=0.3333333333333333, bool training=False",
           IN_EVAL("training") "leaky_relu(self, (lower + upper) / 2)"),
    AT_REST("alpha_dropout"), AT_REST("feature_alpha_dropout"),
    RECIPE("feature_dropout", "Tensor input, Scalar p, =False train", "input"),
    RECIPE("feature_dropout", "Tensor input, Scalar p, =True train",
           "input * dropout(new_ones(input, $for(d, $rank(input), $when(d < 2, size(input, d), 1))), p, True)"),

    RECIPE("adaptive_avg_pool3d", "Tensor self, ints output_size", "_adaptive_avg_pool3d(self, output_size)"),
    POOL_1D("adaptive_max_pool1d", "ints output_size", "adaptive_max_pool2d(x, [1, output_size[0]])"),
    POOL_1D("max_pool1d_with_indices", "ints kernel_size, ints stride=[], ints padding=0, ints dilation=1, bool ceil_mode=False",
            "max_pool2d_with_indices(x, [1, $first(kernel_size)], [1, $first(stride, $first(kernel_size))], [0, $first(padding)], [1, $first(dilation)], ceil_mode)"),
    RECIPE("$first", "int value, int? other=None", "value"),
    RECIPE("$first", "List value, int? other=None", "$when($count(value) > 0, value[0], other)"),
    UNPOOL("max_unpool2d", ""),
    UNPOOL("max_unpool3d", ", ints stride, ints padding"),
    // Each point of the result, as (x, y, ..., 1), times the batch's matrices.
    RECIPE("affine_grid_generator", "Tensor theta, ints size, bool align_corners",
           "n = $count(size) - 2; shape = $for(d, n, size[d + 2]); "
           "base = stack($for(i, n + 1, expand($when(i < n, $along($ramp(theta, size[-1 - i], align_corners), n - 1 - i, n), new_ones(theta, [])), shape)), -1); "
           "unflatten(matmul(flatten(base, 0, -2), mT(theta)), 1, shape)"),
    RECIPE("$ramp", "Tensor like, int steps, bool align_corners",
           "x = linspace(-1, 1, steps, dtype=$dtype(like)); $when(steps == 1, x * 0, $when(align_corners, x, x * (steps - 1) / steps))"),
    // Its other three results serve only its backward pass.
    RECIPE("embedding_bag", "Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, int mode=0, bool sparse=False, "
                            "Tensor? per_sample_weights=None, bool include_last_offset=False, int? padding_idx=None",
           "bags = numel(offsets) - include_last_offset; bag = bucketize(arange(numel(indices)), offsets, right=True) - 1; "
           "bag = $when($given(padding_idx), where(indices == padding_idx % size(weight, 0), bags, bag), bag); "
           "x = $wide(embedding(weight, indices)); x = $when($given(per_sample_weights), x * unsqueeze(per_sample_weights, 1), x); "
           "y = new_zeros(x, [bags + 1, size(x, 1)]); "
           "y = $when(mode == 0, index_add(y, 0, bag, x), index_reduce(y, 0, bag, x, $when(mode == 1, 'mean', 'amax'), include_self=False)); "
           "[$rows(narrow(y, 0, 0, bags), weight), None, None, None]"),

    RECIPE("nll_loss_nd", CLASSES, "nll_loss_forward(self, target, weight, reduction, ignore_index)[0]"),
    RECIPE("cross_entropy_loss", CLASSES ", Scalar label_smoothing=0.0",
           "dim = $class_dim(self); p = log_softmax(self, dim); w = $when(dim == 1, $channels(weight, self), weight); "
           "$when($is_float(target), "
           "$loss(-sum($scale(p * (target * (1 - label_smoothing) + label_smoothing / size(self, dim)), w), dim), reduction), "
           "$smoothed(nll_loss_forward(p, target, weight, reduction, ignore_index), $scale(p, w), target == ignore_index, reduction, label_smoothing))"),
    RECIPE("$smoothed", "List loss, Tensor p, Tensor ignored, int reduction, =0 smoothing", "loss[0]"),
    RECIPE("$smoothed", "List loss, Tensor p, Tensor ignored, int reduction, Scalar smoothing",
           "dim = $class_dim(p); even = masked_fill(-sum(p, dim), ignored, 0); "
           "loss[0] * (1 - smoothing) + $when(reduction == 1, sum(even) / loss[1], $loss(even, reduction)) * (smoothing / size(p, dim))"),
    RECIPE("l1_loss", "Tensor self, Tensor target, int reduction=1", "$loss(abs(self - target), reduction)"),
    LOSS("smooth_l1_loss", "int reduction=1, Scalar beta=1.0", "where(abs(x - t) < beta, square(x - t) * 0.5 / beta, abs(x - t) - 0.5 * beta)"),
    LOSS("huber_loss", "int reduction=1, Scalar delta=1.0", "where(abs(x - t) < delta, square(x - t) * 0.5, (abs(x - t) - 0.5 * delta) * delta)"),
    LOSS("binary_cross_entropy", "Tensor? weight=None, int reduction=1", "$scale((t - 1) * clamp_min(log1p(-x), -100) - t * clamp_min(log(x), -100), weight)"),
    LOSS("binary_cross_entropy_with_logits", "Tensor? weight=None, Tensor? pos_weight=None, int reduction=1",
         "$scale((1 - t) * x - log_sigmoid(x) * $when($given(pos_weight), ($wide(pos_weight) - 1) * t + 1, 1), weight)"),
    RECIPE("kl_div", "Tensor self, Tensor target, int reduction=1, *, bool log_target=False",
           "$loss($when(log_target, exp(target) * (target - self), xlogy(target, target) - target * self), reduction)"),
    RECIPE("soft_margin_loss", "Tensor self, Tensor target, int reduction=1", "$loss($like(log1p(exp(-$wide(self) * target)), self), reduction)"),
    RECIPE("margin_ranking_loss", "Tensor input1, Tensor input2, Tensor target, Scalar margin=0.0, int reduction=1",
           "$loss(clamp_min(-target * (input1 - input2) + margin, 0), reduction)"),
    RECIPE("triplet_margin_loss", "Tensor anchor, Tensor positive, Tensor negative, Scalar margin=1.0, Scalar p=2, Scalar eps=1e-06, bool swap=False, int reduction=1",
           "far = pairwise_distance(anchor, negative, p, eps); far = $when(swap, minimum(far, pairwise_distance(positive, negative, p, eps)), far); "
           "$loss(clamp_min(pairwise_distance(anchor, positive, p, eps) + margin - far, 0), reduction)"),

    RECIPE("norm", "Tensor self, Scalar? p=2, ints? dim=None, bool keepdim=False, *, dtype? dtype=None", "linalg_vector_norm(self, $or(p, 2), dim, keepdim, dtype=dtype)"),
    RECIPE("frobenius_norm", "Tensor self, ints dim, bool keepdim=False", "linalg_vector_norm(self, 2, dim, keepdim)"),
    RECIPE("linalg_norm", "Tensor self, Scalar? ord=None, ints? dim=None, bool keepdim=False, *, dtype? dtype=None",
           "$supported($when($given(ord), $when($given(dim), $count(dim), $rank(self)) == 1, True), 'of the norms of matrices, only the default is supported'); "
           "linalg_vector_norm(self, $or(ord, 2), dim, keepdim, dtype=dtype)"),
    RECIPE("cosine_similarity", "Tensor x1, Tensor x2, int dim=1, Scalar eps=1e-08",
           "x = broadcast_tensors([x1, x2]); x = $for(i, 2, x[i] / clamp_min(norm(x[i], 2, dim, True), eps)); sum(x[0] * x[1], dim)"),
    RECIPE("pairwise_distance", "Tensor x1, Tensor x2, Scalar p=2, Scalar eps=1e-06, bool keepdim=False", "norm(x1 - x2 + eps, p, -1, keepdim)"),
    RECIPE("cdist", "Tensor x1, Tensor x2, Scalar p=2, int? compute_mode=None", "$rows(norm(unsqueeze($wide(x1), -2) - unsqueeze($wide(x2), -3), p, -1), x1)"),
    RECIPE("outer", "Tensor self, Tensor vec2", "unsqueeze(self, 1) * vec2"),
    RECIPE("inner", "Tensor self, Tensor other", "$when($rank(self) * $rank(other) == 0, self * other, tensordot(self, other, [-1], [-1]))"),
    RECIPE("linalg_vecdot", "Tensor x, Tensor y, *, int dim=-1", "sum(conj(x) * y, dim)"),
    RECIPE("vdot", "Tensor self, Tensor other", "dot(conj(self), other)"),
    RECIPE("float_power", "Tensor self, Any exponent", "pow(to(self, torch.float64), exponent)"),
    RECIPE("bilinear", "Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None", "contiguous($shift(einsum('...i,oij,...j->...o', [input1, weight, input2]), bias))"),
    RECIPE("linalg_cross", "Tensor self, Tensor other, *, int dim=-1",
           "$require((size(self, dim) == 3) & (size(other, dim) == 3), 'a cross product needs vectors of 3 elements'); "
           "contiguous(roll(self, -1, dim) * roll(other, 1, dim) - roll(self, 1, dim) * roll(other, -1, dim))"),
    RECIPE("cross", "Tensor self, Tensor other, int? dim=None",
           "r = $rank(self); linalg_cross(self, other, dim=$or(dim, min($for(d, r, $when(size(self, d) == 3, d, r - 1)))))"),
    RECIPE("trace", "Tensor self", "sum(diagonal(self))"),
    RECIPE("diff", "Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None",
           "$supported((n >= 0) & (n <= 64), 'the order of a difference must be from 0 to 64'); "
           "x = $when($given(prepend), cat([prepend, self], dim), self); x = $when($given(append), cat([x, append], dim), x); "
           "later = slice(x, dim, 1); earlier = slice(x, dim, 0, -1); "
           "$when(n == 0, clone(self), diff($when($is_same($dtype(x), torch.bool), later != earlier, later - earlier), n - 1, dim))"),
    RECIPE("isclose", "Tensor self, Tensor other, Scalar rtol=1e-05, Scalar atol=1e-08, bool equal_nan=False",
           "b = other * 1.0; error = abs(self * 1.0 - b); "
           "(self == other) | (isnan(self) & isnan(other) & equal_nan) | (isfinite(error) & (error <= abs(b * rtol) + atol))"),
    RECIPE("nanmean", "Tensor self, ints? dim=None, bool keepdim=False, *, dtype? dtype=None",
           "nansum(self, dim, keepdim, dtype=dtype) / sum(self == self, dim, keepdim)"),
    {0},
};
// clang-format on
