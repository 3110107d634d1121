"""Calls that no OpInfo sample makes, and stand-ins for the ops that eager cannot run on a CPU."""

import itertools
import math
import sys
from pathlib import Path

import torch
import torch._inductor.inductor_prims

sys.path.append(str(Path(__file__).resolve().parents[1] / "golden"))
import eager

aten, prims = torch.ops.aten, torch.ops.prims
# Older releases of PyTorch print these two.
OLD_POOL = "prims._low_memory_max_pool2d_with_offsets"
SCATTER_UPON_CONST = "torch._inductor.fx_passes.post_grad.scatter_upon_const_tensor"


def call(op, *args, **keywords):
    return op, args, keywords


def attention(op, unseen, query, key, value, bias, **settings):
    """The result and the log-sum-exp, laid out as PyTorch's meta function for `op` says."""
    scores = query.double() @ key.double().mT / math.sqrt(query.shape[-1]) + bias
    operands = (t.to("meta") for t in (query, key, value))
    result, sums = (torch.empty_like(t, device="cpu") for t in op(*operands, **settings)[:2])
    result.copy_(scores.softmax(-1).nan_to_num(0) @ value.double())
    rows = scores.logsumexp(-1).nan_to_num(neginf=unseen)
    sums.fill_(math.inf).flatten(2)[..., : rows.shape[-1]] = rows
    return result, sums


def flash_attention(query, key, value, is_causal):
    queries, keys = query.shape[2], key.shape[2]
    bias = torch.full((queries, keys), -math.inf if is_causal else 0).triu(keys - queries + 1)
    both = attention(aten._scaled_dot_product_flash_attention, math.inf, query, key, value, bias)
    return *both, None, None, queries, keys, torch.tensor([0, 0]), torch.tensor(0), None


def efficient_attention(*operands, **settings):
    op = aten._scaled_dot_product_efficient_attention
    both = attention(op, 0, *operands, attn_bias=None, **settings)
    return *both, torch.tensor(0), torch.tensor(0)


def cudnn_attention(*operands, **settings):
    op = aten._scaled_dot_product_cudnn_attention
    both = attention(op, -math.inf, *operands, attn_bias=None, **settings)
    lengths = (t.shape[2] for t in operands[:2])
    return *both, None, None, *lengths, torch.tensor(0), torch.tensor(0), None


def widening(op):
    return lambda x, dim, half_to_float: op(x.float() if half_to_float else x, dim, False)


def stable_argsort(x, dim=-1, descending=False):
    return x.argsort(stable=True, dim=dim, descending=descending)


def constant_scatter(shape, background, dtype, dim, selector, value):
    return torch.full(shape, background, dtype=dtype).scatter(dim, selector, value)


STAND_INS = {
    aten._scaled_dot_product_flash_attention.default: flash_attention,
    aten._scaled_dot_product_efficient_attention.default: efficient_attention,
    aten._scaled_dot_product_cudnn_attention.default: cudnn_attention,
    aten._softmax.default: widening(aten._softmax),
    aten._log_softmax.default: widening(aten._log_softmax),
    aten.argsort.default: stable_argsort,
    aten._native_batch_norm_legit: aten.native_batch_norm,  # which alone takes None
    prims.inductor_seeds.default: eager.inductor_seeds,
    prims.inductor_random.default: eager.inductor_random,
    prims.inductor_randint.default: eager.inductor_randint,
    OLD_POOL: prims._low_memory_max_pool_with_offsets,
    SCATTER_UPON_CONST: constant_scatter,
}


def pointwise():
    x, n = torch.randn(3, 4), torch.randint(-9, 9, (3, 4))
    yield call(prims.div.default, x, x.flip(0))
    yield call(prims.div.default, n, torch.full_like(n, 4))
    yield call(prims.fma.default, x, x.flip(0), x.flip(1))
    for exponent in 1, 2, 3, 0.5, -0.5, -1, -2:
        yield call(aten.pow.Tensor_Scalar, x, exponent)
    yield call(aten.elu_backward.default, x.flip(0), 1.5, 2, 0.5, True, x)
    yield call(aten.clip.default, x, -0.5, 0.25)
    for op in aten.__and__, aten.__or__, aten.__xor__, aten.__lshift__, aten.__rshift__:
        yield call(op.Tensor, n, n.flip(0).abs())


def scalars_past_the_dtype():
    """Those that eager refuses are passed over."""
    ops = (aten.clamp_min, aten.clamp_max, aten.hardtanh, aten.eq, aten.lt, aten.ge, aten.add)
    ops += (aten.bitwise_left_shift, aten.bitwise_right_shift, aten.bitwise_and, aten.mul)
    dtypes = (torch.uint8, torch.int8, torch.int16, torch.int32)
    for dtype, scalar in itertools.product(dtypes, (-1, 256, -40000, 2**32 + 1, sys.maxsize)):
        x = torch.tensor([0, 1, 44, 127, -1, -128]).to(dtype)
        yield from (call(op, x, scalar) for op in ops)
        yield call(aten.clamp, x, -abs(scalar), abs(scalar))
        yield call(aten.hardtanh, x, 0, abs(scalar))


def views_and_copies():
    x = torch.randn(2, 3, 4)
    yield call(prims.view_of.default, x)
    yield call(prims.transpose.default, x, [2, 0, 1])
    yield call(prims.broadcast_in_dim.default, x, [2, 5, 3, 4], [0, 2, 3])
    yield call(aten.split.sizes, x, [1, 3], 2)
    yield call(aten.view.dtype, x, torch.int16)
    yield call(prims.view_of_dtype.default, x, torch.int32)
    yield call(aten.view_as_real.default, torch.randn(3, dtype=torch.complex64))
    yield call(aten.select_copy.int, x, 1, -1)
    yield call(aten.slice_copy.Tensor, x, 2, 1, None, 2)
    yield call(
        prims.iota.default,
        5,
        start=3,
        step=-2,
        dtype=torch.int32,
        device=x.device,
        requires_grad=False,
    )
    yield call(prims.convert_element_type.default, x.mT, torch.float16)
    yield call(prims.device_put.default, x, x.device)
    yield call(prims.inductor_force_stride_order.default, x, [1, 8, 2])
    yield call(aten.lift_fresh_copy.default, x)
    yield call(aten.to.other, x, x.bfloat16())
    yield call(aten.type_as.default, x * 9, x.int())
    yield call(aten.contiguous.default, x.mT)
    yield call(aten.copy.default, x, torch.arange(4))
    yield call(aten.concat.default, [x, x * 2], 1)
    yield call(prims.rev.default, x, [0, 2])


def draws():
    x, seed = torch.randn(3, 4), torch.tensor(-77)
    yield call(prims.inductor_seeds.default, 3, x.device)
    yield call(prims.inductor_lookup_seed.default, torch.tensor([5, 6, 7]), 1)
    yield call(prims.inductor_random.default, [3, 5], seed, "rand", align_dtype=torch.bfloat16)
    yield call(prims.inductor_random.default, [3, 5], seed, "randn")
    yield call(prims.inductor_randint.default, -4, 900, [3, 5], seed)
    yield call(aten.normal_functional.default, x, 2.0, 3.0)
    yield call(aten.bernoulli.p, x, 0.25)
    for p, train in (0.5, False), (1.0, True), (0.5, True):
        yield call(aten.native_dropout.default, x, p, train)


def reductions():
    x = torch.randn(3, 4)
    for op in aten.var, aten.var_mean, aten.std, aten.std_mean:
        yield call(op.dim, x, [1], unbiased=False)
    yield call(aten._logcumsumexp.default, x, 1)
    yield call(aten._softmax.default, x.half(), 1, True)
    yield call(aten._log_softmax.default, x.half(), 1, True)
    yield call(prims.prepare_softmax_online.default, x, 1)
    scores, classes = torch.randn(2, 3, 4, 5), torch.randint(3, (2, 4, 5))
    for reduction in range(3):
        yield call(aten.nll_loss2d_forward.default, scores, classes, torch.rand(3), reduction, 1)


def norms():
    x, weight, mean, var = torch.randn(2, 4, 3, 5), torch.randn(4), torch.randn(4), torch.rand(4)
    yield call(aten._fused_rms_norm.default, x.bfloat16(), [5], torch.randn(5).bfloat16(), None)
    yield call(
        aten._native_batch_norm_legit_no_training.default, x, weight, None, mean, var, 0.1, 1e-5
    )
    for training in False, True:
        op = aten._native_batch_norm_legit_functional.default
        yield call(op, x, weight, weight, mean, var, training, 0.1, 1e-5)
    yield call(aten._native_batch_norm_legit, x, weight, None, None, None, True, 0.1, 1e-5)
    image = x.bfloat16().contiguous(memory_format=torch.channels_last)
    yield call(aten.native_group_norm.default, image, weight, weight, 2, 4, 15, 2, 1e-5)


def indexing():
    x, at = torch.randn(5, 4), torch.tensor([3, 0, 3])
    yield call(aten._unsafe_index.Tensor, x, [None, at])
    yield call(aten._unsafe_index_put.default, x, [at], torch.randn(3, 4), True)
    yield call(aten._index_put_impl.default, x, [at], torch.randn(3, 4), True)
    yield call(SCATTER_UPON_CONST, [3, 4], 0.5, torch.float32, 1, at.view(3, 1), -1.0)


def windows():
    x, volume = torch.randn(2, 3, 7, 8), torch.randn(1, 2, 3, 4, 5)
    settings = ([3, 2], [2, 1], [1, 0], [1, 1])
    yield call(prims._low_memory_max_pool_with_offsets.default, x, *settings, False)
    yield call(OLD_POOL, x, *settings, False)
    offsets = prims._low_memory_max_pool_with_offsets(x, *settings, False)[1]
    op = prims._low_memory_max_pool_offsets_to_indices.default
    yield call(op, offsets, settings[0], [7, 8], *settings[1:])
    for op in aten.upsample_nearest3d, aten._upsample_nearest_exact3d:
        yield call(op.vec, volume, None, [2.0, 1.5, 0.5])
    yield call(aten._upsample_nearest_exact3d.default, volume, [4, 7, 3])
    volume = volume.contiguous(memory_format=torch.channels_last_3d)
    yield call(aten._adaptive_avg_pool3d.default, volume, [2, 3, 4])
    yield call(aten._adaptive_avg_pool3d_backward.default, volume.sin(), volume)


def library_calls():
    for sides, padding in itertools.product((1, 2, 3), ("same", "valid")):
        x, weight = torch.randn(2, 3, *[6] * sides), torch.randn(4, 3, *[2] * sides)
        yield call(getattr(aten, f"conv{sides}d").padding, x, weight, None, [1], padding)
    settings = ([1] * 3, [1] * 3, [1] * 3, False, [0] * 3, 1, False, False, True, False)
    yield call(aten._convolution.default, x, weight, torch.randn(4), *settings)
    for batches in itertools.product(((), (1,), (3,), (2, 1), (2, 3)), repeat=3):
        operands = (torch.randn(*batch, 4, 8) for batch in batches)
        yield call(aten.scaled_dot_product_attention.default, *operands, torch.randn(4, 4))
    # A library call and a decomposition, each with queries that see no key.
    for dtype in torch.bfloat16, torch.float32:
        q, k, v = (torch.randn(2, 3, n, 8, dtype=dtype) for n in (6, 4, 4))
        bias = torch.full((2, 3, 6, 4), -math.inf, dtype=dtype).triu(-1)
        yield call(
            aten._scaled_dot_product_flash_attention_for_cpu.default, q, k, v, attn_mask=bias
        )
        for is_causal in False, True:
            yield call(
                aten._scaled_dot_product_flash_attention.default, q, k, v, is_causal=is_causal
            )
        for op in (
            aten._scaled_dot_product_efficient_attention,
            aten._scaled_dot_product_cudnn_attention,
        ):
            yield call(op.default, q, k, v, bias, compute_log_sumexp=True)


def lists():
    def some():
        return [torch.rand(2, 3).mT + 0.1, torch.rand(5) + 0.1, torch.rand(()) + 0.1]

    unary = "abs acos asin atan ceil cos cosh erf erfc exp expm1 floor frac log log10 log1p log2 "
    unary += "max neg reciprocal round rsqrt sigmoid sign sin sinh sqrt tan tanh trunc zero clone"
    binary = "add sub mul div clamp_min clamp_max maximum minimum pow"
    amounts = some(), 0.5, [0.5, 2.0, -1.0]
    forms = [(name, ()) for name in unary.split()]
    forms += [(name, (other,)) for name in binary.split() for other in amounts]
    forms += [("lerp", (some(), weight)) for weight in amounts]
    forms += [(name, (some(), some(), by)) for name in ("addcmul", "addcdiv") for by in amounts[1:]]
    forms += [(name, (order,)) for name in ("norm", "powsum") for order in (1, 2, 3)]
    for name, others in [*forms, ("copy", (some(),)), ("mul", (torch.tensor(3.0),))]:
        for spelling in f"_foreach_{name}", f"_foreach_{name}_":
            if op := getattr(aten, spelling, None):
                yield call(op, some(), *others)
    yield call(aten._foreach_add, some(), some(), alpha=-2)
    yield call(aten._foreach_pow, 0.9, some()[1:])
    yield call(aten._foreach_mm, [torch.randn(2, 3)], [torch.randn(3, 4)])


def optimizers():
    def some():
        return [torch.rand(2, 3), torch.rand(19)]

    steps = [torch.tensor(1.0), torch.tensor(40.0)]
    scaled = ({"grad_scale": torch.tensor(4.0), "found_inf": torch.tensor(n)} for n in (0.0, 1.0))
    for suffix, flag, scaling in itertools.product(("", "_"), (False, True), ({}, *scaled)):
        common = {"lr": torch.tensor(0.1) if flag else 0.1, "maximize": flag, **scaling}
        common["weight_decay"] = 0.3 * flag
        for name in "adam", "adamw":
            states = some(), some(), some() if flag else [], steps
            settings = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": flag}
            op = getattr(aten, f"_fused_{name}{suffix}")
            yield call(op, some(), some(), *states, **common, **settings)
        op = getattr(aten, f"_fused_adagrad{suffix}")
        op = op.tensor_lr if flag else op.default
        yield call(op, some(), some(), some(), steps, **common, lr_decay=0.1, eps=1e-8)
        for momentum, is_first in (0.0, False), (0.9, False), (0.9, True):
            settings = {"momentum": momentum, "dampening": 0.2, "is_first_step": is_first}
            op, state = getattr(aten, f"_fused_sgd{suffix}"), some() if momentum else []
            yield call(
                op, some(), some(), state, **common, **settings, nesterov=flag and bool(state)
            )


def numbers():
    x = torch.randn(2, 3, 4).mT
    for op in aten.size, aten.sym_size, aten.stride, aten.sym_stride:
        yield call(op.int, x, -1)
    for op in aten.numel, aten.sym_numel, aten.sym_storage_offset:
        yield call(op.default, x)
    yield call(aten._assert_scalar.default, True, "it holds")
    yield call(aten._assert_tensor_metadata.default, x, [2, 4, 3], [12, 1, 4], torch.float32)
    yield call(aten.sym_constrain_range.default, 3, min=0, max=3)
    yield call(aten.sym_constrain_range_for_size.default, 3, min=3, max=9)


def own_samples():
    """Each is (op, args, keywords)."""
    kinds = (pointwise, scalars_past_the_dtype, views_and_copies, draws, reductions, norms)
    for kind in (*kinds, indexing, windows, library_calls, lists, optimizers, numbers):
        yield from kind()
