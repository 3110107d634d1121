// Ops that look values up, count them or pick among them, as recipes.
#include "passes/lower/call.h"

// clang-format off
#define SIDES "*, bool out_int32=False, bool right=False"
#define ISIN ", *, bool assume_unique=False, bool invert=False"

const OpRow search_ops[] = {
    RECIPE("take", "Tensor self, Tensor index", "contiguous(index(flatten(self), [index]))"),
    RECIPE("take_along_dim", "Tensor self, Tensor indices, =None dim=None", "gather(flatten(self), 0, flatten(indices))"),
    RECIPE("take_along_dim", "Tensor self, Tensor indices, int dim",
           "at = $dim(self, dim); r = $rank(self); n = size(self, at); "
           "shape = $for(d, r, $when(d == at, -1, $when(size(self, d) == 1, size(indices, d), size(self, d)))); "
           "gather(expand(self, shape), at, expand(where(indices < 0, indices + n, indices), shape))"),
    RECIPE("masked_scatter", "Tensor self, Mask mask, Tensor source",
           "shape = $broadcast([self, mask]); m = expand(mask, shape); "
           "$when(numel(source) == 0, alias_copy(expand(self, shape)), contiguous(where(m, take(source, where(m, $picks_before(m), 0)), self)))"),
    // A mask that picks whole rows, as of tokens, is counted by rows.
    RECIPE("$picks_before", "Tensor mask",
           "$when($when($rank(mask) > 0, (stride(mask, -1) == 0) & (size(mask, -1) > 0), False), "
           "unsqueeze($picks_before(select(mask, -1, 0)), -1) * size(mask, -1) + arange(size(mask, -1)), view(cumsum(flatten(mask), 0), size(mask)) - 1)"),
    // A class out of range is reported, as any bad index is.
    RECIPE("one_hot", "Tensor self, int num_classes=-1",
           "$supported(num_classes >= 0, 'the number of classes would depend on the data; give one_hot its num_classes'); "
           "classes = arange(num_classes); $rows(embedding(unsqueeze(classes, 1), self) == classes, self)"),

    // A binary search. It gives how many of each row's elements come before a value, rounded down
    // to a multiple of `step`.
    RECIPE("$search", "Tensor rows, Tensor values, bool right, int step",
           "$when(step > size(rows, -1), zeros_like(values, dtype=$when(step <= 1073741824, torch.int32, torch.int64)), $refine(rows, values, right, step, $search(rows, values, right, 2 * step)))"),
    RECIPE("$refine", "Tensor rows, Tensor values, bool right, int step, Tensor count",
           "n = size(rows, -1); more = count + step; x = gather(rows, -1, clamp(more, 1, n) - 1); "
           "where((more > n) | $when(right, x > values, x >= values), count, more)"),
    RECIPE("searchsorted", "Tensor sorted_sequence, Tensor self, " SIDES ", =None side=None, Tensor? sorter=None",
           "rows = $when($given(sorter), gather(sorted_sequence, -1, sorter), sorted_sequence); "
           "count = $search(rows, $when($rank(rows) == 1, flatten(self), self), right, 1); "
           "contiguous(to(reshape(count, size(self)), $when(out_int32, torch.int32, torch.int64)))"),
    RECIPE("searchsorted", "Tensor sorted_sequence, Tensor self, " SIDES ", ='left' side, Tensor? sorter=None",
           "searchsorted(sorted_sequence, self, out_int32=out_int32, sorter=sorter)"),
    RECIPE("searchsorted", "Tensor sorted_sequence, Tensor self, " SIDES ", ='right' side, Tensor? sorter=None",
           "searchsorted(sorted_sequence, self, out_int32=out_int32, right=True, sorter=sorter)"),
    RECIPE("searchsorted", "Tensor sorted_sequence, Scalar self, " SIDES ", word? side=None, Tensor? sorter=None",
           "searchsorted(sorted_sequence, $beside(self, sorted_sequence), out_int32=out_int32, right=right, side=side, sorter=sorter)"),
    RECIPE("bucketize", "Any self, Tensor boundaries, " SIDES, "searchsorted(boundaries, self, out_int32=out_int32, right=right)"),

    RECIPE("isin", "Tensor elements, Scalar test_element" ISIN, "contiguous((elements == test_element) ^ invert)"),
    RECIPE("isin", "Scalar element, Tensor test_elements" ISIN, "any(test_elements == element) ^ invert"),
    // On an H100, sorting and searching take as long as about 75 comparisons for each element.
    RECIPE("isin", "Tensor elements, Tensor test_elements" ISIN,
           "tests = flatten(test_elements); "
           "contiguous($when($planned(numel(tests)) <= 64, any(unsqueeze(elements, -1) == tests, -1), $is_among(elements, tests)) ^ invert)"),
    // NaN would mislead the search, so it is sorted as minus infinity, which is then looked for apart.
    RECIPE("$is_among", "Tensor elements, Tensor tests",
           "x = flatten(elements); rows = msort(where(isnan(tests), $when($is_float(tests), -1e999, 0), tests)); "
           "found = take(rows, clamp_max(searchsorted(rows, x), numel(rows) - 1)) == x; "
           "reshape(found & (logical_not(isneginf(x)) | any(isneginf(tests))), size(elements))"),

    RECIPE("histc", "Tensor self, int bins=100, Scalar min=0, Scalar max=0",
           "$require((bins > 0) & (min <= max), 'histc needs at least one bin, and a maximum that is not below its minimum'); "
           "x = flatten($when($is_float(self), $wide(self), to(self, torch.int64))); "
           "ends = $when((min == max) & (numel(x) > 0), aminmax(x), [new_full(x, [], min), new_full(x, [], max)]); "
           "low = ends[0] - (ends[0] == ends[1]) * 1; high = ends[1] + (ends[0] == ends[1]) * 1; "
           "bin = clamp(to(prims.div((x - low) * bins, high - low), torch.int32), 0, bins - 1); "
           "$rows($tally(bin, (x >= low) & (x <= high), bins), self)"),
    // While there are few pairs of a bin and an element, one sum beats atomics. Those go into many
    // copies of the bins, so that neighbours do not take turns.
    RECIPE("$tally", "Tensor bin, Tensor counts, int bins",
           "$when($planned(bins * numel(bin)) <= 16777216, sum((unsqueeze(arange(bins, dtype=torch.int32), 1) == bin) & counts, 1, dtype=torch.int32), "
           "$tally_in_copies(bin, counts, bins, max(65536 // bins, 1)))"),
    RECIPE("$tally_in_copies", "Tensor bin, Tensor counts, int bins, int copies",
           "at = arange(numel(bin)) % copies * bins + bin; "
           "sum(view(index_add(zeros([copies * bins], dtype=torch.int32), 0, at, to(counts, torch.int32)), [copies, bins]), 0)"),
    {0},
};
// clang-format on
