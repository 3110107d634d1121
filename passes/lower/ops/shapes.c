// Ops that only reshape, repeat, join or cut their operands, as recipes over views and copies.
#include "passes/lower/call.h"

// clang-format off
#define COPY_OF(view, signature, args)                                                             \
    RECIPE(view "_copy", "Tensor self" signature, "$rows(" view "(self" args "), self)")
#define EACH_OF(tensors, value) "$for(i, $count(" tensors "), " value ")"
#define AT_LEAST(name, value)                                                                      \
    RECIPE(name, "Tensor self", "r = $rank(self); " value),                                        \
    RECIPE(name, "Tensors tensors", EACH_OF("tensors", name "(tensors[i])"))
// `i` is the tensor's place in the list, and `place` the dimension that it runs along.
#define MESH(indexing, place)                                                                      \
    RECIPE("meshgrid", "Tensors tensors, *, " indexing,                                            \
           "n = $count(tensors); shape = $for(i, n, numel(tensors[" place "])); "                  \
           "$for(i, n, expand($along(tensors[i], " place ", n), shape))")
#define WINDOWS "ints kernel_size, ints dilation, ints padding, ints stride"
#define SIDE(side) "kernel_size[" side "], dilation[" side "], padding[" side "], stride[" side "]"

const OpRow shape_ops[] = {
    RECIPE("view_as",    "Tensor self, Tensor other", "view(self, size(other))"),
    RECIPE("reshape_as", "Tensor self, Tensor other", "reshape(self, size(other))"),
    RECIPE("expand_as",  "Tensor self, Tensor other", "expand(self, size(other))"),
    // PyTorch's op that does nothing, which the minifier's examples hunt for.
    RECIPE("_foobar",    "Tensor self, bool arg1=True, bool arg2=True, *, bool arg3=True", "self"),
    RECIPE("ravel",      "Tensor self", "view(contiguous(self), [numel(self)])"),
    RECIPE("numpy_T",    "Tensor self", "r = $rank(self); permute(self, $for(d, r, r - 1 - d))"),
    RECIPE("mT",         "Tensor self", "transpose(self, -2 + ($rank(self) == 0), -1)"),
    RECIPE("mH",         "Tensor self", "conj(mT(self))"),
    AT_LEAST("atleast_1d", "$when(r > 0, self, unsqueeze(self, 0))"),
    AT_LEAST("atleast_2d", "$when(r > 1, self, unsqueeze(atleast_1d(self), 0))"),
    AT_LEAST("atleast_3d", "$when(r > 2, self, unsqueeze(atleast_2d(self), -1))"),
    MESH("='ij' indexing='ij'", "i"),
    MESH("='xy' indexing", "$when((i < 2) & (n > 1), 1 - i, i)"),
    RECIPE("broadcast_tensors", "Tensors tensors", "shape = $broadcast(tensors); " EACH_OF("tensors", "expand(tensors[i], shape)")),
    RECIPE("tensor_split", "Tensor self, int sections, int dim=0",
           "$require(sections > 0, 'the number of sections must be positive'); q = size(self, dim) // sections; r = size(self, dim) % sections; "
           "$for(i, sections, narrow(self, dim, i * q + $when(i < r, i, r), q + $when(i < r, 1, 0)))"),
    RECIPE("tensor_split", "Tensor self, ints indices, int dim=0",
           "n = $count(indices); $for(i, n + 1, slice(self, dim, $when(i > 0, indices[i - 1], 0), $when(i < n, indices[i], None)))"),

    COPY_OF("alias", "", ""),
    COPY_OF("t", "", ""),
    COPY_OF("view", ", ints size", ", size"),
    COPY_OF("permute", ", ints dims", ", dims"),
    COPY_OF("transpose", ", int dim0, int dim1", ", dim0, dim1"),
    COPY_OF("expand", ", ints size, bool implicit=False", ", size"),
    COPY_OF("squeeze", ", ints? dim=None", ", dim"),
    COPY_OF("unsqueeze", ", int dim", ", dim"),
    COPY_OF("select", ", int dim, int index", ", dim, index"),
    COPY_OF("slice", ", int dim=0, int? start=None, int? end=None, int step=1", ", dim, start, end, step"),
    COPY_OF("narrow", ", int dim, int start, int length", ", dim, start, length"),
    COPY_OF("diagonal", ", int offset=0, int dim1=0, int dim2=1", ", offset, dim1, dim2"),
    COPY_OF("unfold", ", int dimension, int size, int step", ", dimension, size, step"),
    COPY_OF("as_strided", ", ints size, ints stride, int? storage_offset=None", ", size, stride, storage_offset"),
    RECIPE("unbind_copy", "Tensor self, int dim=0", "$for(i, size(self, dim), select_copy(self, dim, i))"),
    RECIPE("split_with_sizes_copy", "Tensor self, ints split_sizes, int dim=0",
           "parts = split_with_sizes(self, split_sizes, dim); " EACH_OF("parts", "alias_copy(parts[i])")),
    RECIPE("prims.copy_strided", "Tensor a, ints stride", "copy(new_empty_strided(a, size(a), stride), a)"),

    RECIPE("hstack", "Tensors tensors", "all = atleast_1d(tensors); cat(all, $when($rank(all[0]) > 1, 1, 0))"),
    RECIPE("vstack", "Tensors tensors", "cat(atleast_2d(tensors), 0)"),
    RECIPE("dstack", "Tensors tensors", "cat(atleast_3d(tensors), 2)"),
    RECIPE("fliplr", "Tensor self", "flip(self, [1])"),
    RECIPE("flipud", "Tensor self", "flip(self, [0])"),
    RECIPE("rot90", "Tensor self, int k=1, ints? dims=None",
           "d = $or(dims, [0, 1]); q = k % 4; $when(q == 0, alias_copy(self), $when(q == 2, flip(self, d), transpose(flip(self, [d[(3 - q) // 2]]), d[0], d[1])))"),
    RECIPE("tile", "Tensor self, ints dims",
           "lack = max($rank(self) - $count(dims), 0); repeat(self, $for(d, lack + $count(dims), $when(d < lack, 1, dims[d - lack])))"),
    RECIPE("repeat_interleave", "Tensor self, int repeats, =None dim=None, *, int? output_size=None", "repeat_interleave(flatten(self), repeats, 0)"),
    RECIPE("repeat_interleave", "Tensor self, int repeats, int dim, *, int? output_size=None",
           "at = $dim(self, dim); x = unsqueeze(self, at + 1); "
           "flatten(alias_copy(expand(x, $for(d, $rank(x), $when(d == at + 1, repeats, size(x, d))))), at, at + 1)"),
    RECIPE("repeat_interleave", "Tensor repeats, *, int? output_size=None",
           "$supported($given(output_size), 'the size of this repetition depends on the data; give it an output_size'); "
           "$rows(searchsorted(cumsum(repeats, 0), arange(output_size), right=True), repeats)"),
    RECIPE("repeat_interleave", "Tensor self, Tensor repeats, int? dim=None, *, int? output_size=None",
           "x = $when($given(dim), self, flatten(self)); d = $or(dim, 0); "
           "index_select(x, d, repeat_interleave(expand(repeats, [size(x, d)]), output_size=output_size))"),

    RECIPE("pad", "Tensor self, ints pad, ='constant' mode='constant', Scalar? value=None", "constant_pad_nd(self, pad, $or(value, 0))"),
    RECIPE("pad", "Tensor self, ints pad, ='reflect' mode, Scalar? value=None",   "reflection_pad1d(self, pad)"),
    RECIPE("pad", "Tensor self, ints pad, ='replicate' mode, Scalar? value=None", "replication_pad1d(self, pad)"),
    RECIPE("pad", "Tensor self, ints pad, ='circular' mode, Scalar? value=None",
           "$wrap_around(constant_pad_nd(self, " EACH_OF("pad", "min(pad[i], 0)") "), " EACH_OF("pad", "max(pad[i], 0)") ", $count(pad) // 2)"),
    RECIPE("$wrap_around", "Tensor self, ints pad, =0 sides", "self"),
    RECIPE("$wrap_around", "Tensor self, ints pad, int sides",
           "n = size(self, -sides); at = arange(-pad[2 * sides - 2], n + pad[2 * sides - 1]) % n; "
           "$wrap_around(index_select(self, -sides, at), pad, sides - 1)"),

    RECIPE("diag_embed", "Tensor self, int offset=0, int dim1=-2, int dim2=-1",
           "r = $rank(self) + 1; n = size(self, -1) + abs(offset); a = dim1 % r; b = dim2 % r; "
           "shape = $for(d, r, $when((d == a) | (d == b), n, size(self, d - (d > a) - (d > b)))); "
           "diagonal_scatter(new_zeros(self, shape), self, offset, dim1, dim2)"),
    RECIPE("diag", "Tensor self, int diagonal=0", "$when($rank(self) == 1, diag_embed(self, diagonal), diagonal_copy(self, diagonal))"),
    RECIPE("fill_diagonal_", "Tensor self, Scalar fill_value, =False wrap=False",
           "$supported($rank(self) == 2, 'only the diagonal of a matrix can be filled'); fill_(diagonal(self), fill_value); self"),
    RECIPE("select_backward", "Tensor grad_output, ints input_sizes, int dim, int index",
           "select_scatter(new_zeros(grad_output, input_sizes), grad_output, dim, index)"),
    RECIPE("slice_backward", "Tensor grad_output, ints input_sizes, int dim, int start, int end, int step",
           "slice_scatter(new_zeros(grad_output, input_sizes), grad_output, dim, start, end, step)"),
    RECIPE("diagonal_backward", "Tensor grad_output, ints input_sizes, int offset, int dim1, int dim2",
           "diagonal_scatter(new_zeros(grad_output, input_sizes), grad_output, offset, dim1, dim2)"),

    RECIPE("pixel_shuffle", "Tensor self, int upscale_factor",
           "r = upscale_factor; x = unflatten(self, -3, [size(self, -3) // (r * r), r, r]); "
           "x = transpose(transpose(transpose(x, -4, -2), -3, -2), -2, -1); $image(flatten(flatten(x, -2), -3, -2), self)"),
    RECIPE("pixel_unshuffle", "Tensor self, int downscale_factor",
           "r = downscale_factor; x = unflatten(unflatten(self, -2, [size(self, -2) // r, r]), -1, [size(self, -1) // r, r]); "
           "x = transpose(transpose(transpose(x, -2, -1), -3, -2), -4, -2); $image(flatten(x, -5, -3), self)"),
    RECIPE("channel_shuffle", "Tensor self, int groups",
           "$image(flatten(transpose(unflatten(self, 1, [groups, size(self, 1) // groups]), 1, 2), 1, 2), self)"),

    // Dimension -2 becomes the windows along it, and a new last one their points.
    RECIPE("$windows", "Tensor self, int kernel, int dilation, int padding, int stride",
           "slice(unfold(constant_pad_nd(self, [0, 0, padding, padding]), -2, (kernel - 1) * dilation + 1, stride), -1, 0, None, dilation)"),
    RECIPE("im2col", "Tensor self, " WINDOWS,
           "x = $windows($windows(self, " SIDE("0") "), " SIDE("-1") "); "
           "flatten(flatten(alias_copy(movedim(x, [-2, -1], [-4, -3])), -2), -4, -2)"),
    // For each position, the windows that may hold it (-1 for none) and its place in each, and then
    // the number of windows. It tries every place or every window near by, whichever are fewer.
    RECIPE("$covering", "int length, int kernel, int dilation, int padding, int stride",
           "reach = (kernel - 1) * dilation; n = (length + 2 * padding - reach - 1) // stride + 1; at = unsqueeze(arange(length), 1) + padding; "
           "into = $when(reach // stride + 1 < kernel, at % stride + arange(reach // stride + 1) * stride, unsqueeze(arange(kernel) * dilation, 0)); start = at - into; "
           "holds = (start % stride == 0) & (start >= 0) & (start < n * stride) & (into % dilation == 0) & (into <= reach); "
           "[where(holds, start // stride, -1), clamp_max(into // dilation, kernel - 1), n]"),
    RECIPE("col2im", "Tensor self, ints output_size, " WINDOWS,
           "h = $covering(output_size[0], " SIDE("0") "); w = $covering(output_size[-1], " SIDE("-1") "); kh = kernel_size[0]; kw = kernel_size[-1]; "
           "x = unflatten(unflatten(self, -2, [size(self, -2) // (kh * kw), kh, kw]), -1, [h[2], w[2]]); "
           "h = $for(i, 2, unsqueeze(unsqueeze(h[i], 1), 3)); w = $for(i, 2, unsqueeze(w[i], 1)); r = $rank(self) - 1; "
           "at = [h[1], w[1], clamp_min(h[0], 0), clamp_min(w[0], 0)]; terms = index(x, $for(d, r + 4, $when(d < r, None, at[d - r]))); "
           "$rows(sum(masked_fill(terms, (h[0] < 0) | (w[0] < 0), 0), [-2, -1]), self)"),
    {0},
};
// clang-format on
