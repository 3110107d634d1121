// The ops of torch.ao's decomposed quantisation, as recipes that round where its definitions do.
#include "passes/lower/call.h"

// clang-format off
#define QUANTIZED(name, signature, recipe) RECIPE("quantized_decomposed." name, "Tensor input, " signature, recipe)
#define RANGE "Any quant_min, Any quant_max, dtype dtype"
#define OUT ", *, dtype? out_dtype=None"
#define SCALES "Tensor scales, Tensor? zero_points, "
#define BY_CHANNEL(x) "$along(" x ", $dim(input, axis), $rank(input))"
#define BY_GROUP(op, settings)                                                                     \
    "n = min(group_size, size(input, -1)); "                                                       \
    "reshape_as(quantized_decomposed." op "(reshape(input, [-1, n]), $along(scales, 0, 2), $along(zero_points, 0, 2), quant_min, quant_max, dtype" settings "), input)"
#define PARAMETERS "int quant_min, int quant_max, Scalar eps, dtype dtype"
#define ENDS(dims) "low = clamp_max(amin(input, " dims "), 0); high = clamp_min(amax(input, " dims "), 0); "
#define CHOSEN(scale, zero) "[to(" scale ", torch.float64), to(" zero ", torch.int64)]"
#define ASYMMETRIC_BY_TOKEN(name)                                                                  \
    QUANTIZED(name, "dtype dtype",                                                                 \
              ENDS("-1, True") "s = clamp_min((high - low) / 255.0, 1.1920928955078125e-07); a = low / s; b = high / s; " \
              CHOSEN("s", "round(clamp(where((a - 128) + (b + 127) > 0, -128 - a, 127 - b), -128, 127))"))

const OpRow quantized_ops[] = {
    // A tensor of one element acts as the number that it holds.
    RECIPE("$item", "Scalar self", "self"),
    RECIPE("$item", "Tensor self", "to(view(self, []), torch.float64)"),
    QUANTIZED("quantize_per_tensor", "Any scale, Any zero_point, " RANGE,
              "x = round(atleast_1d($wide(input)) * (1.0 / $item(scale))) + $item(zero_point); "
              "view(to(clamp(x, $item(quant_min), $item(quant_max)), dtype), size(input))"),
    QUANTIZED("dequantize_per_tensor", "Any scale, Any zero_point, " RANGE OUT,
              "x = to(input, $or(out_dtype, torch.float32)); x = atleast_1d(x) - $item(zero_point); view($like($wide(x) * $item(scale), x), size(input))"),
    QUANTIZED("quantize_per_channel", SCALES "int axis, " RANGE,
              "to(clamp(round($wide(input) * (1.0 / " BY_CHANNEL("scales") ")) + " BY_CHANNEL("zero_points") ", quant_min, quant_max), dtype)"),
    QUANTIZED("dequantize_per_channel", SCALES "int axis, " RANGE OUT,
              "quantized_decomposed.dequantize_per_token(input, " BY_CHANNEL("scales") ", " BY_CHANNEL("zero_points") ", quant_min, quant_max, dtype, $or(out_dtype, torch.float32))"),
    QUANTIZED("quantize_per_token", SCALES RANGE, "to(clamp(round(input * (1.0 / scales) + zero_points), quant_min, quant_max), dtype)"),
    QUANTIZED("dequantize_per_token", SCALES RANGE ", dtype output_dtype", "to($when($given(zero_points), input - zero_points, input) * scales, output_dtype)"),
    QUANTIZED("quantize_per_channel_group", SCALES RANGE ", int group_size", BY_GROUP("quantize_per_token", "")),
    QUANTIZED("dequantize_per_channel_group", SCALES RANGE ", int group_size, dtype output_dtype", BY_GROUP("dequantize_per_token", ", output_dtype")),
    QUANTIZED("fake_quant_per_channel", SCALES "int axis, int quant_min, int quant_max",
              "s = " BY_CHANNEL("to(scales, torch.float32)") "; z = " BY_CHANNEL("zero_points") "; (clamp(round(input * (1.0 / s)) + z, quant_min, quant_max) - z) * s"),
    QUANTIZED("convert_element_type", "dtype dtype", "_to_copy(input, dtype=dtype)"),

    QUANTIZED("choose_qparams", PARAMETERS,
              ENDS("None") "s = clamp_min(unsqueeze($wide((high - low) / (quant_max - quant_min)), 0), eps); "
              CHOSEN("s", "clamp(quant_min - round(low / s), quant_min, quant_max)")),
    QUANTIZED("choose_qparams_symmetric", PARAMETERS,
              "s = clamp_min(unsqueeze($wide(amax(abs(input)) / ((quant_max - quant_min) / 2)), 0), eps); "
              CHOSEN("s", "full([1], $when($is_same(dtype, torch.uint8), 128, 0))")),
    QUANTIZED("choose_qparams_per_token", "dtype dtype",
              "top = amax(abs(input), -1, True); s = clamp_min($when($is_same($dtype(top), torch.float16), $wide(top), top), 1e-05) / 127; [s, zeros_like(s)]"),
    ASYMMETRIC_BY_TOKEN("choose_qparams_per_token_asymmetric"),
    ASYMMETRIC_BY_TOKEN("_choose_qparams_per_token_asymmetric_impl"),

    // The exponent byte of the least power of two that is no smaller, up to 2^127.
    RECIPE("prims.inductor_cvt_e8m0_rceil", "Tensor input",
           "bits = view(to(abs(input), torch.float32), torch.int32); to(clamp_max((to(bits, torch.int64) + 8388607) // 8388608, 254), torch.uint8)"),
    {0},
};
// clang-format on
