"""Calls that no OpInfo sample makes, and stand-ins for the ops that eager cannot run on a CPU."""

import functools
import itertools
import math
import sys
from pathlib import Path

import torch
import torch._inductor.inductor_prims
import torch.ao.quantization.fx._decomposed

sys.path.append(str(Path(__file__).resolve().parents[1] / "golden"))
import eager

aten, prims = torch.ops.aten, torch.ops.prims
EXPERTS = "transformers.grouped_mm_fallback"
# Older releases of PyTorch print these.
OLD_INDICES = "prims._low_memory_max_pool2d_offsets_to_indices"
OLD_SEED, OLD_RAND = "prims.philox_seed_like", "prims.philox_rand_like"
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
    state = (torch.zeros(size, dtype=torch.uint64) for size in (2, ()))
    return *both, None, None, queries, keys, *state, None


def efficient_attention(*operands, **settings):
    op = aten._scaled_dot_product_efficient_attention
    both = attention(op, 0, *operands, attn_bias=None, **settings)
    return *both, torch.tensor(0), torch.tensor(0)


def cudnn_attention(*operands, **settings):
    op = aten._scaled_dot_product_cudnn_attention
    both = attention(op, -math.inf, *operands, attn_bias=None, **settings)
    lengths = (t.shape[2] for t in operands[:2])
    return *both, None, None, *lengths, torch.tensor(0), torch.tensor(0), None


def attention_gradients(op, bias_at, is_causal_at):
    """From the rounded result that the op is given, and laid out as its meta function says."""

    def gradients(*args):
        gradient, *operands = args[:4]
        queries, keys = (t.shape[2] for t in operands[:2])
        hidden = torch.full((queries, keys), -math.inf if args[is_causal_at] else 0)
        bias = args[bias_at] if bias_at else hidden.triu(keys - queries + 1)
        result = args[5 if bias_at == 4 else 4]
        g, q, k, v, result = (t.double() for t in (gradient, *operands, result))
        scale = q.shape[-1] ** -0.5
        weights = torch._safe_softmax(q @ k.mT * scale + bias, -1)
        scores = weights * (g @ v.mT - (g * result).sum(-1, True))
        found = scores @ k * scale, scores.mT @ q * scale, weights.mT @ g, scores
        metas = op(*(a.to("meta") if torch.is_tensor(a) else a for a in args))
        return [
            torch.empty_strided(t.shape, t.stride(), dtype=t.dtype).copy_(values)
            for t, values in zip(metas, found, strict=False)
        ]

    return gradients


def widening(op):
    return lambda x, dim, half_to_float: op(x.float() if half_to_float else x, dim, False)


def stable_argsort(x, dim=-1, descending=False):
    return x.argsort(stable=True, dim=dim, descending=descending)


def constant_scatter(shape, background, dtype, dim, selector, value):
    return torch.full(shape, background, dtype=dtype).scatter(dim, selector, value)


def old_indices(offsets, kernel_width, width, stride, padding, dilation=(1, 1)):
    op = prims._low_memory_max_pool_offsets_to_indices
    return op(offsets, [127, kernel_width], [127, width], stride, padding, dilation)


def old_rand(x, seed, offset):
    return eager.inductor_random([offset + x.numel()], seed.long(), "rand")[offset:].view_as(x)


def cudnn_norm(x, weight, bias, mean, var, training, *settings):
    y, *saved = aten.native_batch_norm(x, weight, bias, mean, var, training, *settings)
    return y, *(t if training else t.new_empty(0) for t in saved), torch.empty(0, dtype=torch.uint8)


def cudnn_norm_backward(x, gradient, weight, *rest):
    return aten.native_batch_norm_backward(
        gradient, x, weight, *rest[:4], True, rest[4], [True] * 3
    )


def rms_norm_backward(gradient, x, shape, rstd, weight, wanted):
    operands = [t.detach().float().requires_grad_() for t in (x, weight)]
    y = torch.rms_norm(operands[0], shape, operands[1], 1e-5)
    both = torch.autograd.grad(y, operands, gradient.float())
    return [g.to(x.dtype) if is_wanted else None for g, is_wanted in zip(both, wanted, strict=True)]


def split_product(a, b, parts, _, rows, depth):
    products = (a.float().split(depth, 1)[i] @ b.float().split(depth)[i] for i in range(parts))
    return torch.cat([aten.pad(product, [0, 0, 0, rows - len(a)]) for product in products])


def bags(*args, **keywords):
    return aten.embedding_bag(*args, **keywords)[0], None, None, None


def int4_product(x, words, group, table):
    """Nibble p of word [a, b, lane, w] is row 8a + lane // 4, at the depth below."""
    a, b, lane, w, p = torch.meshgrid(*map(torch.arange, (*words.shape, 8)), indexing="ij")
    depth = 32 * (b * words.shape[3] + w) + 2 * (lane % 4) + 8 * (p % 4) + p // 4
    weights = torch.empty(x.shape[1], table.shape[1])
    weights[depth, 8 * a + lane // 4] = (words[..., None] >> 4 * p & 15) - 8.0
    scale, zero = table.repeat_interleave(group, 0).unbind(2)
    return x @ (weights * scale + zero).to(x.dtype)


def widened(op):
    return lambda *args, **keywords: op(*(t.to(args[-1]) for t in args[:-1]), **keywords)


FLASH_BACKWARD = aten._scaled_dot_product_flash_attention_backward.default
EFFICIENT_BACKWARD = aten._scaled_dot_product_efficient_attention_backward.default
CUDNN_BACKWARD = aten._scaled_dot_product_cudnn_attention_backward.default


def experts(x, weights, ends):
    parts = x.tensor_split(ends)
    return torch.cat(
        [*map(torch.mm, parts, weights), x.new_zeros(len(parts[-1]), weights.shape[2])]
    )


STAND_INS = {
    EXPERTS: experts,
    **{op.dtype: widened(op) for op in (aten.mm, aten.bmm, aten.addmm, aten.baddbmm)},
    FLASH_BACKWARD: attention_gradients(FLASH_BACKWARD, None, 11),
    EFFICIENT_BACKWARD: attention_gradients(EFFICIENT_BACKWARD, 4, 11),
    CUDNN_BACKWARD: attention_gradients(CUDNN_BACKWARD, 8, 14),
    aten._weight_int4pack_mm.default: int4_product,
    aten.cudnn_batch_norm.default: cudnn_norm,
    aten.cudnn_batch_norm_backward.default: cudnn_norm_backward,
    aten._fused_rms_norm_backward.default: rms_norm_backward,
    aten.embedding_bag.default: bags,
    aten.embedding_bag.padding_idx: bags,
    prims.blackwell_decompose_k_partial.default: split_product,
    prims.xor_sum.default: lambda x, dims: functools.reduce(torch.bitwise_xor, x.unbind(*dims)),
    prims._sink_tokens.default: lambda tokens: None,
    OLD_INDICES: old_indices,
    OLD_SEED: lambda x: torch.tensor(0, dtype=torch.int32),
    OLD_RAND: old_rand,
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
    for name, form in itertools.product(("and", "or", "xor", "lshift", "rshift"), ("", "i")):
        yield call(getattr(aten, f"__{form}{name}__").Tensor, n, n.flip(0).abs())
    for dtype in torch.float32, torch.float64, torch.float16:
        edges = torch.tensor([1e-38, -3e38, 1e-44, 1.5, 0, math.inf]).to(dtype)
        for power in 270, -270, 150, -149, 1100, -1070:
            yield call(aten.ldexp.Tensor, edges, torch.tensor([power]))


def synonyms():
    x, y = torch.rand(3, 3), torch.rand(3, 3)
    names = "negative absolute fix positive resolve_conj resolve_neg conj_physical _conj_physical"
    names += " arcsin arccos arctan arcsinh arccosh arctanh special_expit special_logit special_erf"
    names += " special_erfc special_exp2 special_expm1 special_log1p special_sinc"
    yield from (call(getattr(aten, name), x) for name in names.split())
    names = "multiply divide subtract greater greater_equal less less_equal not_equal arctan2"
    names += " linalg_matmul special_xlogy"
    yield from (call(getattr(aten, name), x, y) for name in names.split())
    yield from (call(op, [x, y]) for op in (aten.concat, aten.concatenate, aten.row_stack))
    yield from (call(op, x, 0, 1) for op in (aten.swapaxes, aten.swapdims, aten.moveaxis))
    ops = aten.special_softmax, aten.special_log_softmax, aten.special_logsumexp, aten.unsafe_chunk
    yield from (call(op, x, 1) for op in ops)
    yield from (call(op, x > 0.1) for op in (aten._is_all_true, aten._is_any_true))
    yield call(aten.ger, x[0], y[0])
    yield call(aten.unsafe_split_with_sizes, x, [1, 2])
    yield call(aten.nll_loss, x, torch.tensor([2, 0, 1]))
    yield call(aten.nll_loss2d, x.view(1, 3, 1, 3), torch.tensor([[[2, 0, 1]]]))
    yield call(aten.native_channel_shuffle, torch.rand(2, 6, 2, 2), 3)


def complex_numbers():
    z, w = torch.randn(2, 3, 3, dtype=torch.complex64)
    z[0, 0] = w[0, 1] = 0
    ops = aten.abs, aten.sgn, aten.angle, aten._conj, aten.conj, aten.real, aten.imag, aten.neg
    yield from (call(op, z) for op in (*ops, aten.exp, aten.log, aten.sqrt, aten.sum, aten.mean))
    for op in aten.add, aten.sub, aten.mul, aten.div, aten.eq, aten.ne:
        yield from (call(op, z, other) for other in (w, w.real, 2, 1 - 2j))
    yield call(aten.mul, z.real, 1j)
    yield call(aten.mm, z, w)
    yield call(aten.full, [2], 3 - 1j)


def wide_unsigned():
    x = torch.tensor([0, 1, -1, 65535, 2**31, -(2**63), 2**62 + 1, -12345])
    for dtype in torch.uint16, torch.uint32, torch.uint64:
        u = x.to(dtype)
        for other in torch.float32, torch.float64, torch.bfloat16, torch.int32, torch.bool:
            yield call(aten._to_copy, u, dtype=other)
        yield call(
            aten._to_copy, torch.tensor([0, 1.9, torch.iinfo(dtype).max * 0.75]), dtype=dtype
        )
        ops = aten.mul, aten.eq, aten.lt, aten.bitwise_xor, aten.maximum, aten.floor_divide
        yield from (call(op, u, x.roll(1).add(2).to(dtype)) for op in ops)
        yield from (call(op, u) for op in (aten.sort, aten.argmax, aten.amin))
        yield call(aten.bitwise_right_shift, u, 3)


def quantization():
    ops, limits = torch.ops.quantized_decomposed, (-128, 127, torch.int8)
    q = torch.randint(-128, 128, (4, 6), dtype=torch.int8)
    scales, zeros = torch.rand(12) / 20 + 0.01, torch.randint(-9, 9, (12,))
    for x in torch.randn(4, 6), torch.randn(6, 4).bfloat16().T:
        for overload, pair in ("default", (0.013, 3)), ("tensor", (scales[:1], zeros[:1])):
            yield call(getattr(ops.quantize_per_tensor, overload), x, *pair, *limits)
            op = getattr(ops.dequantize_per_tensor, overload)
            yield call(op, q, *pair, *limits, out_dtype=x.dtype)
        yield call(ops.quantize_per_channel.default, x, scales[:6], zeros[:6], 1, *limits)
        tokens, groups = ((scales[:n].view(4, -1), zeros[:n].view(4, -1)) for n in (4, 12))
        yield call(ops.quantize_per_token.default, x, *tokens, *limits)
        yield call(ops.dequantize_per_token.default, q, *tokens, *limits, x.dtype)
        yield call(ops.quantize_per_channel_group.default, x, *groups, *limits, 2)
        yield call(ops.dequantize_per_channel_group.default, q, *groups, *limits, 2, x.dtype)
        for op in ops.choose_qparams, ops.choose_qparams_symmetric:
            yield call(op.tensor, x, -128, 127, 1e-7, torch.int8)
            yield call(op.tensor, x, 0, 255, 1e-7, torch.uint8)
        yield call(ops.choose_qparams_per_token.default, x, torch.int8)
        yield call(ops.choose_qparams_per_token_asymmetric.default, x, torch.int8)
        yield call(ops._choose_qparams_per_token_asymmetric_impl.default, x, torch.int8)
        yield call(ops.convert_element_type.no_fuse, x, torch.float16)
    yield call(ops.dequantize_per_channel.default, q, scales[:4].double(), None, 0, *limits)
    yield call(ops.fake_quant_per_channel.default, x.float(), scales[:4], zeros[:4], 0, -8, 7)
    edges = [0, 2.0**-127, 8e-39, 9e-39, 1, 1.25, 1.5, 3, -6, 2e38, 3e38, math.inf, math.nan]
    yield call(prims.inductor_cvt_e8m0_rceil.default, torch.tensor(edges))
    yield call(aten._to_copy, torch.tensor(edges), dtype=torch.float8_e8m0fnu)
    powers = torch.arange(256).byte().view(torch.float8_e8m0fnu)
    yield call(aten._to_copy, powers, dtype=torch.float32)


def recurrent_layers():
    x = torch.randn(3, 2, 4)
    kinds = {"lstm": torch.nn.LSTM, "gru": torch.nn.GRU}
    for name in "lstm", "gru", "rnn_tanh", "rnn_relu":
        for layers, bias, projected in (1, True, 0), (2, False, 0), (2, True, 3 * (name == "lstm")):
            settings = {"bidirectional": layers > 1} | ({"proj_size": 3} if projected else {})
            layer = kinds.get(name, torch.nn.RNN)(4, 5, layers, bias=bias, **settings)
            weights = [weight.detach() for weight in layer.parameters()]
            states = [torch.randn(layers**2, 2 + bias, n) for n in (projected or 5, 5)]
            state = states if name == "lstm" else states[0]
            settings = bias, layers, 0.5, False, layers > 1, bias
            yield call(getattr(aten, name).input, x, state, weights, *settings)
            if layers == 1:
                state = [s[0] for s in states] if name == "lstm" else state[0]
                yield call(getattr(aten, f"{name}_cell").default, x[:, 0], state, *weights)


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
    yield call(prims.copy_strided.default, x, [1, 2, 6])
    yield call(aten._foobar.default, x)
    yield call(aten.requires_grad_.default, x, False)
    yield call(aten.fill_diagonal_.default, x[0].mT, 7)
    yield call(aten.atleast_1d.Sequence, [x, x.sum()])
    yield call(aten.repeat_interleave.Tensor, torch.tensor([2, 0, 3]), output_size=5)
    for dim, counts in (1, [2, 0, 3]), (None, [2]):
        op, size = aten.repeat_interleave.self_Tensor, 48 if dim is None else 5
        yield call(op, x, torch.tensor(counts), dim, output_size=size)
    yield call(prims.rev.default, x, [0, 2])


def draws():
    x, seed = torch.randn(3, 4), torch.tensor(-77)
    yield call(prims.inductor_seeds.default, 3, x.device)
    yield call(prims.inductor_lookup_seed.default, torch.tensor([5, 6, 7]), 1)
    yield call(prims.inductor_random.default, [3, 5], seed, "rand", align_dtype=torch.bfloat16)
    yield call(prims.inductor_random.default, [3, 5], seed, "randn")
    yield call(prims.inductor_randint.default, -4, 900, [3, 5], seed)
    yield call(prims.inductor_seed.default, x.device)
    yield call(prims.inductor_rand_eager_offset.default, 12, x.device)
    yield call(prims.inductor_rand_eager_offsets.default, [12, 4], x.device)
    yield call(OLD_SEED, x)
    yield call(OLD_RAND, x, seed.int(), 5)
    options = {"dtype": x.dtype, "device": x.device}
    yield call(prims.uniform.default, [3], low=1, high=2, stride=[1], **options)
    yield call(prims.normal.default, [3], mean=1, std=2, requires_grad=False, **options)
    yield call(aten.randperm.default, 9)
    yield call(aten.normal_functional.default, x, 2.0, 3.0)
    yield call(aten.bernoulli.p, x, 0.25)
    for p, train in (0.5, False), (1.0, True), (0.5, True):
        yield call(aten.native_dropout.default, x, p, train)


def reductions():
    x = torch.randn(3, 4)
    for op in aten.var, aten.var_mean, aten.std, aten.std_mean:
        yield call(op.dim, x, [1], unbiased=False)
    yield call(
        prims.xor_sum.default, torch.randint(-(2**31), 2**31, (5, 3), dtype=torch.int32), [0]
    )
    yield call(aten.norm.ScalarOpt_dim, x, 3, [1], True)
    yield call(aten.frobenius_norm.dim, x, [0, 1])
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
    for training in False, True:
        yield call(aten.cudnn_batch_norm.default, x, weight, mean, mean, var, training, 0.1, 1e-5)
    op = aten.cudnn_batch_norm_backward.default
    yield call(op, x, x.sin(), weight, None, None, mean, var, 1e-5, torch.empty(0).byte())
    for rows, wanted in (x, [True, True]), (x.bfloat16(), [True, False]):
        rstd = rows.float().square().mean(-1, True).add(1e-5).rsqrt()
        op = aten._fused_rms_norm_backward.default
        yield call(op, rows.sin(), rows, [5], rstd, rows[0, 0, 0], wanted)
    for own in False, True:
        yield call(aten.instance_norm.default, x, weight, None, mean, var, own, 0.1, 1e-5, False)
    for dim in 0, 2, 3, -1:
        yield call(aten._weight_norm.default, x, torch.norm_except_dim(x.sin(), 2, dim), dim)
    image = x.bfloat16().contiguous(memory_format=torch.channels_last)
    yield call(aten.native_group_norm.default, image, weight, weight, 2, 4, 15, 2, 1e-5)


def indexing():
    x, at = torch.randn(5, 4), torch.tensor([3, 0, 3])
    yield call(aten._unsafe_index.Tensor, x, [None, at])
    yield call(aten._unsafe_index_put.default, x, [at], torch.randn(3, 4), True)
    yield call(aten._index_put_impl.default, x, [at], torch.randn(3, 4), True)
    many = torch.randint(-999, 999, (2, 600)).float().fill_diagonal_(math.nan)
    yield call(aten.isin.Tensor_Tensor, many[0].index_fill(0, at, -math.inf), many[1])
    yield call(aten.masked_scatter.default, x, x[:, :1] > 0, x.sin())
    yield call(aten.isin.Tensor_Scalar, at, 3, invert=True)
    yield call(aten.isin.Scalar_Tensor, 3, at)
    yield call(aten.histc.default, many.repeat(1, 20), 1024, -512, 512)
    yield call(aten.searchsorted.Scalar, torch.arange(9), 4.5)
    for side in "left", "right":
        yield call(aten.searchsorted.Tensor, torch.arange(9), at, side=side)
    yield call(SCATTER_UPON_CONST, [3, 4], 0.5, torch.float32, 1, at.view(3, 1), -1.0)


def windows():
    x, volume = torch.randn(2, 3, 7, 8), torch.randn(1, 2, 3, 4, 5)
    settings = ([3, 2], [2, 1], [1, 0], [1, 1])
    yield call(prims._low_memory_max_pool_with_offsets.default, x, *settings, False)
    yield call(OLD_POOL, x, *settings, False)
    offsets = prims._low_memory_max_pool_with_offsets(x, *settings, False)[1]
    op = prims._low_memory_max_pool_offsets_to_indices.default
    yield call(op, offsets, settings[0], [7, 8], *settings[1:])
    for shape in ([3, 4], [1, 1], [1, 0], [3, 3]), ([3, 4], [2, 2], [1, 2], [4, 3]):
        yield call(aten.col2im.default, aten.im2col(x, *shape).sin_().add_(1), [7, 8], *shape)
    yield call(OLD_INDICES, offsets, 2, 8, *settings[1:3])
    for size, corners in itertools.product(([2, 3, 4, 5], [2, 1, 3, 1, 4]), (False, True)):
        theta = torch.randn(2, len(size) - 2, len(size) - 1)
        yield call(aten.affine_grid_generator.default, theta, size, corners)
    for op in aten._upsample_bilinear2d_aa, aten._upsample_bicubic2d_aa:
        yield call(op.vec, x, None, False, [0.45, 1.7])
        yield from (call(op.default, x, [3, 11], corners) for corners in (False, True))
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
    for stride, extra in (1, 2), (2, 1), (2, 2):
        x, weight = torch.randn(2, 4, 3, 5), torch.randn(4, 2, 3, 2)
        settings = [stride, 2], [1, 2], [3, 4], True, [extra, 3], 2
        yield call(aten.convolution.default, x, weight, None, *settings)
        y = aten.convolution(x, weight, None, *settings)
        yield call(aten.convolution_backward.default, y, x, weight, [4], *settings, [True] * 3)
    a, b = torch.randn(5, 7).bfloat16(), torch.randn(7, 3).bfloat16()
    yield call(EXPERTS, torch.randn(7, 5), torch.randn(3, 5, 6), torch.tensor([2, 2, 6]))
    yield call(prims.blackwell_decompose_k_partial.default, a, b, 2, 0, 8, 4)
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
        given = torch.randn_like(q), q, k, v
        for is_causal in False, True:
            r = flash_attention(q, k, v, is_causal)
            yield call(FLASH_BACKWARD, *given, *r[:6], 0.0, is_causal, *r[6:8])
        r = efficient_attention(q, k, v, bias, compute_log_sumexp=True)
        yield call(EFFICIENT_BACKWARD, *given, bias, *r, 0.0, [True] * 4, False)
        r = cudnn_attention(q, k, v, bias, compute_log_sumexp=True)
        yield call(CUDNN_BACKWARD, *given, *r[:2], *r[6:8], bias, *r[2:6], 0.0, False)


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


def quantized_products():
    x, weights = torch.randn(3, 256).bfloat16(), torch.randint(-128, 128, (16, 256)).char()
    yield call(aten._weight_int8pack_mm.default, x, weights, torch.rand(16).bfloat16())
    for tiles, group in (2, 32), (8, 64), (4, 256):
        words = torch.randint(-(2**31), 2**31, (2, 16 // tiles, 32, tiles // 2)).int()
        table = torch.randn(256 // group, 16, 2).bfloat16()
        yield call(aten._weight_int4pack_mm.default, x, words, group, table)


def byte_products():
    scale, by_row, by_column = torch.tensor(0.3), torch.rand(5, 1), torch.rand(1, 16)
    for dtype in torch.float8_e4m3fn, torch.float8_e5m2:
        x, w = torch.randn(5, 32).to(dtype), torch.randn(16, 32).to(torch.float8_e4m3fn).T
        for scales, recipe in ((scale, scale), 0), ((by_row, by_column), 1):
            bias, (a, b) = torch.randn(16).bfloat16(), scales
            yield call(aten._scaled_mm.default, x, w, a, b, bias, None, torch.bfloat16)
            yield call(aten._scaled_mm.default, x, w, a, b, out_dtype=torch.float32)
            both = [a], [recipe], [], [b], [recipe], []
            yield call(aten._scaled_mm_v2.default, x, w, *both, bias, torch.bfloat16)
        yield call(aten._scaled_mm.default, x, w, scale, scale)
    integers = torch.randint(-128, 128, (19, 19)).char()
    yield from (call(aten._int_mm.default, a, integers.T) for a in (integers, integers.byte()))
    x, y = torch.randn(2, 2, 9, 9).bfloat16()
    yield call(aten.mm.dtype, x[0], y[0], torch.float32)
    yield call(aten.bmm.dtype, x, y, torch.float32)
    yield call(aten.addmm.dtype, y[0, 0], x[0], y[1], torch.float32, alpha=2)
    yield call(aten.baddbmm.dtype, y.float(), x, y, torch.float32)


def grouped_products():
    ends = torch.tensor([8, 8, 24], dtype=torch.int32)
    for dtype in torch.float32, torch.bfloat16:
        matrix, stack = torch.randn(24, 24).to(dtype), torch.randn(3, 24, 24).to(dtype)
        for a, b in itertools.product(
            (matrix, matrix.T, stack[:, :5]), (matrix, stack.mT[..., :6])
        ):
            yield call(aten._grouped_mm.default, a, b, ends if a.ndim + b.ndim < 6 else None)


def numbers():
    x = torch.randn(2, 3, 4).mT
    for op in aten.size, aten.sym_size, aten.stride, aten.sym_stride:
        yield call(op.int, x, -1)
    for op in aten.numel, aten.sym_numel, aten.sym_storage_offset:
        yield call(op.default, x)
    yield call(prims._make_token.default)
    yield call(prims._sink_tokens.default, [x])
    yield call(aten._assert_scalar.default, True, "it holds")
    yield call(aten._assert_tensor_metadata.default, x, [2, 4, 3], [12, 1, 4], torch.float32)
    yield call(aten.sym_constrain_range.default, 3, min=0, max=3)
    yield call(aten.sym_constrain_range_for_size.default, 3, min=3, max=9)


def own_samples():
    """Each is (op, args, keywords)."""
    kinds = (pointwise, scalars_past_the_dtype, views_and_copies, draws, reductions, norms)
    kinds += (synonyms, complex_numbers, wide_unsigned, quantization, recurrent_layers)
    kinds += (quantized_products, byte_products, grouped_products)
    for kind in (*kinds, indexing, windows, library_calls, lists, optimizers, numbers):
        yield from kind()
