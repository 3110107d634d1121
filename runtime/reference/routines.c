// The meaning of each library call. Operands are widened to dense doubles, whatever their strides,
// and all the work is matrix products: OpenBLAS's where it is installed, else a plain loop.
#include "runtime/reference/routines.h"

#include "ir/scalar.h"
#include "runtime/library/problem.h"

#include <dlfcn.h>
#include <math.h>
#include <string.h>

typedef void Dgemm(int order, int transposes_a, int transposes_b, int m, int n, int k, double alpha,
                   const double *a, int lda, const double *b, int ldb, double beta, double *c,
                   int ldc);

typedef struct {
    Context *cx;
    Problem problem;
    void *pointers[MOST_OPERANDS];
    Dgemm *dgemm;
    bool has_searched;
} Host;

static Dgemm *find_dgemm(Host *host) {
    void *library =
        host->has_searched ? NULL : dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_NODELETE);
    void *address = library ? dlsym(library, "cblas_dgemm") : NULL;
    if (address)
        memcpy((void *)&host->dgemm, (const void *)&address, sizeof address);
    host->has_searched = true;
    return host->dgemm;
}

// Dense and row-major, or stored as its transpose.
typedef struct {
    const double *values;
    bool is_transposed;
} Factor;

// c[m, n] += a[m, k] @ b[k, n]
static void add_product(Host *host, int64_t m, int64_t n, int64_t k, Factor a, Factor b,
                        double *c) {
    enum { ROW_MAJOR = 101, PLAIN = 111, WORTH_LOADING = 1 << 12 };
    int64_t lda = a.is_transposed ? m : k, ldb = b.is_transposed ? k : n;
    if (m * n * k >= WORTH_LOADING && MAX(MAX(m, n), k) <= INT32_MAX && find_dgemm(host)) {
        host->dgemm(ROW_MAJOR, PLAIN + a.is_transposed, PLAIN + b.is_transposed, (int)m, (int)n,
                    (int)k, 1, a.values, (int)lda, b.values, (int)ldb, 1, c, (int)n);
        return;
    }
    for (int64_t i = 0; i < m; i++)
        for (int64_t l = 0; l < k; l++)
            for (int64_t j = 0; j < n; j++)
                c[i * n + j] += a.values[a.is_transposed ? l * lda + i : i * lda + l] *
                                b.values[b.is_transposed ? j * ldb + l : l * ldb + j];
}

// The part of an operand whose first `fixed` indices are given, as dense doubles. An absent
// operand has none.
typedef struct {
    const Operand *operand;
    void *memory;
    int fixed;
    int64_t count;
    double *values;
} Part;

static Part part_of(const Host *host, int index, int fixed) {
    Part part = {&host->problem.operands[index], host->pointers[index], fixed, 1};
    for (int d = fixed; d < part.operand->rank; d++)
        part.count *= part.operand->size[d];
    part.count = has_operand(&host->problem, index) ? part.count : 0;
    part.values = part.count ? NEW_ARRAY(host->cx, double, part.count) : NULL;
    return part;
}

static double *cleared(Part part) {
    return memset(part.values, 0, (size_t)part.count * sizeof(double));
}

static double *transfer(Part part, int64_t first, int64_t second, bool stores) {
    const Operand *operand = part.operand;
    int64_t at[MOST_OPERAND_RANK] = {0};
    int64_t offset = first * operand->stride[0] + second * operand->stride[1];
    for (int64_t i = 0; i < part.count; i++) {
        if (stores)
            scalar_store(operand->dtype, part.memory, offset,
                         is_float(operand->dtype)
                             ? scalar_convert((Scalar){.f = part.values[i]}, DT_F64, operand->dtype)
                             : (Scalar){.i = (int64_t)part.values[i]});
        else
            part.values[i] = scalar_convert(scalar_load(operand->dtype, part.memory, offset),
                                            operand->dtype, DT_F64)
                                 .f;
        for (int d = operand->rank - 1; d >= part.fixed; d--) {
            offset += operand->stride[d];
            if (++at[d] < operand->size[d])
                break;
            offset -= at[d] * operand->stride[d];
            at[d] = 0;
        }
    }
    return part.values;
}

static double *load(Part part, int64_t first, int64_t second) {
    return transfer(part, first, second, false);
}

static void store(Part part, int64_t first, int64_t second) {
    transfer(part, first, second, true);
}

static void multiply(Host *host) {
    Part a = part_of(host, PRODUCT_A, 1), b = part_of(host, PRODUCT_B, 1),
         c = part_of(host, PRODUCT_RESULT, 1);
    const double *bias = load(part_of(host, PRODUCT_BIAS, 0), 0, 0);
    Part by_row = part_of(host, PRODUCT_SCALE_A, 0), by_column = part_of(host, PRODUCT_SCALE_B, 0);
    load(by_row, 0, 0);
    load(by_column, 0, 0);
    const int64_t *size = c.operand->size;
    for (int64_t batch = 0; batch < size[0]; batch++) {
        if (batch == 0 || b.operand->stride[0])
            load(b, batch, 0);
        add_product(host, size[1], size[2], a.operand->size[2], (Factor){load(a, batch, 0)},
                    (Factor){b.values}, cleared(c));
        for (int64_t i = 0; by_row.count && by_column.count && i < c.count; i++)
            c.values[i] *=
                by_row.values[i / size[2] % by_row.count] * by_column.values[i % by_column.count];
        for (int64_t i = 0; bias && i < c.count; i++)
            c.values[i] += bias[i % size[2]];
        store(c, batch, 0);
    }
}

static void multiply_groups(Host *host) {
    bool divides_depth = host->problem.attributes[GROUPED_DIVIDES_DEPTH].i;
    Part a = part_of(host, GROUPED_A, 1), b = part_of(host, GROUPED_B, 1),
         ends = part_of(host, GROUPED_ENDS, 0), c = part_of(host, GROUPED_RESULT, 1);
    int64_t m = a.operand->size[1], k = a.operand->size[2], n = b.operand->size[2];
    load(a, 0, 0);
    load(b, 0, 0);
    load(ends, 0, 0);
    for (int64_t group = 0, first = 0, end = 0; group < ends.count; group++, first = end) {
        end = MAX(first, MIN((int64_t)ends.values[group], divides_depth ? k : m));
        if (divides_depth) {
            cleared(c);
            for (int64_t i = 0; i < m && end > first; i++)
                add_product(host, 1, n, end - first, (Factor){a.values + i * k + first},
                            (Factor){b.values + first * n}, c.values + i * n);
            store(c, group, 0);
        } else if (end > first) {
            add_product(host, end - first, n, k, (Factor){a.values + first * k},
                        (Factor){load(b, group, 0)}, c.values + first * n);
        }
    }
    if (!divides_depth)
        store(c, 0, 0);
}

// For each tap and each pixel of y, the pixel of x that they meet; -1 in the padding.
static int64_t *map_pixels(const Host *host, Roles roles, int64_t taps, int64_t pixels) {
    const Operand *all = host->problem.operands, *x = all + roles.x;
    const Scalar *settings = host->problem.attributes;
    int64_t *map = NEW_ARRAY(host->cx, int64_t, taps * pixels);
    for (int64_t i = 0; i < taps * pixels; i++) {
        int64_t tap = i / pixels, pixel = i % pixels, step = 1;
        for (int d = x->rank - 1, side = d - 2; side >= 0 && map[i] >= 0; d--, side--) {
            int64_t width = all[roles.w].size[d], length = all[roles.y].size[d];
            int64_t at = pixel % length * settings[CONVOLUTION_STRIDE + side].i +
                         tap % width * settings[CONVOLUTION_DILATION + side].i -
                         settings[CONVOLUTION_PADDING + side].i;
            map[i] = at < 0 || at >= x->size[d] ? -1 : map[i] + at * step;
            step *= x->size[d];
            tap /= width;
            pixel /= length;
        }
    }
    return map;
}

// In each group of an image, y[filters, pixels] = w[filters, depth] @ windows[depth, pixels].
static void convolve(Host *host) {
    RoutineKind kind = host->problem.row->kind;
    Roles roles = convolution_roles(kind);
    Part x = part_of(host, roles.x, 1), w = part_of(host, roles.w, 0),
         y = part_of(host, roles.y, 1);
    int64_t groups = host->problem.attributes[CONVOLUTION_GROUPS].i;
    int64_t filters = w.operand->size[0] / groups, channels = w.operand->size[1];
    int64_t depth = w.count / w.operand->size[0], pixels = y.count / y.operand->size[1];
    int64_t plane = x.count / x.operand->size[1], mapped = depth / channels * pixels;
    const int64_t *map = map_pixels(host, roles, depth / channels, pixels);
    Part windows = {.count = depth * pixels, .values = NEW_ARRAY(host->cx, double, depth *pixels)};
    bool finds_x = kind == ROUTINE_INPUT_GRADIENT, finds_y = kind == ROUTINE_CONVOLUTION;
    if (finds_x || finds_y)
        load(w, 0, 0);
    for (int64_t image = 0; image < x.operand->size[0]; image++) {
        double *xs = finds_x ? cleared(x) : load(x, image, 0);
        double *ys = finds_y ? cleared(y) : load(y, image, 0), *ws = w.values;
        for (int64_t group = 0; group < groups; group++) {
            for (int64_t i = 0; i < windows.count; i++)
                windows.values[i] =
                    finds_x || map[i % mapped] < 0 ? 0 : xs[i / mapped * plane + map[i % mapped]];
            if (finds_y)
                add_product(host, filters, pixels, depth, (Factor){ws}, (Factor){windows.values},
                            ys);
            else if (finds_x)
                add_product(host, depth, pixels, filters, (Factor){ws, true}, (Factor){ys},
                            windows.values);
            else
                add_product(host, filters, depth, pixels, (Factor){ys},
                            (Factor){windows.values, true}, ws);
            for (int64_t i = 0; finds_x && i < windows.count; i++)
                if (map[i % mapped] >= 0)
                    xs[i / mapped * plane + map[i % mapped]] += windows.values[i];
            xs += channels * plane;
            ws += filters * depth;
            ys += filters * pixels;
        }
        if (finds_x || finds_y)
            store(finds_x ? x : y, image, 0);
    }
    if (!finds_x && !finds_y)
        store(w, 0, 0);
}

// Turns scores into weights and returns their log-sum-exp. A row that is all masked weighs nothing.
static double soften(double *row, int64_t count) {
    double peak = -INFINITY, sum = 0;
    for (int64_t j = 0; j < count; j++)
        peak = fmax(peak, row[j]);
    peak = peak == -INFINITY ? 0 : peak;
    for (int64_t j = 0; j < count; j++)
        sum += row[j] = exp(row[j] - peak);
    for (int64_t j = 0; j < count && sum != 0; j++)
        row[j] /= sum;
    return peak + log(sum);
}

// One head of one batch at a time. `scores` and `spare` have a number for each query and key.
typedef struct {
    Host *host;
    Part parts[MOST_OPERANDS], scores, spare;
    int64_t heads, queries, keys, features, value_features;
    uint64_t seed;
} Attention;

static Attention attention_of(Host *host) {
    const int64_t *size = host->problem.operands[ATTENTION_QUERY].size,
                  *value_size = host->problem.operands[ATTENTION_VALUE].size;
    Attention a = {host, .heads = size[1], size[2], value_size[2], size[3], value_size[3]};
    for (int slot = 0; slot < host->problem.row->operand_count; slot++) {
        if (is_float(host->problem.operands[slot].dtype))
            a.parts[slot] = part_of(host, slot, 2);
        else if (host->problem.operands[slot].dtype == DT_I64)
            a.seed += (uint64_t)scalar_load(DT_I64, host->pointers[slot], 0).i;
    }
    a.scores.count = a.spare.count = a.queries * a.keys;
    a.scores.values = NEW_ARRAY(host->cx, double, a.scores.count);
    a.spare.values = NEW_ARRAY(host->cx, double, a.spare.count);
    return a;
}

// Loads the inputs of a slice, and finds its scores.
static double *score(const Attention *a, int64_t slice) {
    const Problem *problem = &a->host->problem;
    for (const Part *part = a->parts; part < a->parts + input_count(problem->row); part++)
        if (part->count)
            load(*part, slice / a->heads, slice % a->heads * part->operand->size[1] / a->heads);
    const double *bias = a->parts[ATTENTION_BIAS].values;
    double *scores = cleared(a->scores);
    add_product(a->host, a->queries, a->keys, a->features,
                (Factor){a->parts[ATTENTION_QUERY].values},
                (Factor){a->parts[ATTENTION_KEY].values, true}, scores);
    const Scalar *settings = problem->attributes;
    for (int64_t i = 0; i < a->scores.count; i++) {
        int64_t age = i / a->keys - i % a->keys;
        bool is_hidden = (settings[ATTENTION_CAUSAL].i && -age > settings[ATTENTION_AHEAD].i) ||
                         (settings[ATTENTION_WINDOW].i && age >= settings[ATTENTION_WINDOW].i);
        scores[i] =
            is_hidden ? -INFINITY : scores[i] * settings[ATTENTION_SCALE].f + (bias ? bias[i] : 0);
    }
    return scores;
}

// What dropout multiplies a weight by.
static double dropout_factor(const Attention *a, int64_t slice, int64_t i) {
    double chance = a->host->problem.attributes[ATTENTION_DROPOUT].f;
    if (chance == 0)
        return 1;
    Scalar draw =
        scalar_evaluate(&(Expr){.op = OP_RANDOM, .detail = RANDOM_UNIFORM},
                        (Scalar[]){{.i = (int64_t)a->seed}, {.i = slice * a->scores.count + i}});
    return draw.f < (float)chance ? 0 : 1 / (1 - chance);
}

static void attend(Host *host) {
    Attention a = attention_of(host);
    Part result = a.parts[ATTENTION_RESULT], log_sums = a.parts[ATTENTION_LOG_SUM];
    for (int64_t slice = 0; slice < result.operand->size[0] * a.heads; slice++) {
        double *weights = score(&a, slice);
        for (int64_t i = 0; i < a.queries; i++) {
            double log_sum = soften(weights + i * a.keys, a.keys);
            if (log_sums.values)
                log_sums.values[i] = log_sum;
        }
        for (int64_t i = 0; i < a.scores.count; i++)
            weights[i] *= dropout_factor(&a, slice, i);
        add_product(host, a.queries, a.value_features, a.keys, (Factor){weights},
                    (Factor){a.parts[ATTENTION_VALUE].values}, cleared(result));
        store(result, slice / a.heads, slice % a.heads);
        if (log_sums.values)
            store(log_sums, slice / a.heads, slice % a.heads);
    }
}

// Adds `by_score`, transposed, times `by_query` to a gradient of keys or values, over all the heads
// that share those.
static void gather_heads(const Attention *a, int64_t slice, Part gradient, const double *by_score,
                         Part by_query) {
    int64_t repeats = a->heads / gradient.operand->size[1];
    add_product(a->host, a->keys, gradient.operand->size[3], a->queries, (Factor){by_score, true},
                (Factor){by_query.values}, slice % repeats ? gradient.values : cleared(gradient));
    store(gradient, slice / a->heads, slice % a->heads / repeats);
}

static void attend_backward(Host *host) {
    Attention a = attention_of(host);
    const Part *parts = a.parts, gradient = parts[BACKWARD_GRADIENT];
    for (int64_t slice = 0; slice < gradient.operand->size[0] * a.heads; slice++) {
        double *weights = score(&a, slice), *slopes = cleared(a.spare);
        add_product(host, a.queries, a.keys, a.value_features, (Factor){gradient.values},
                    (Factor){parts[BACKWARD_VALUE].values, true}, slopes);
        for (int64_t query = 0; query < a.queries; query++) {
            double mean = 0;
            for (int64_t i = query * a.value_features; i < (query + 1) * a.value_features; i++)
                mean += gradient.values[i] * parts[BACKWARD_RESULT].values[i];
            for (int64_t i = query * a.keys; i < (query + 1) * a.keys; i++) {
                double weight = exp(weights[i] - parts[BACKWARD_LOG_SUM].values[query]),
                       factor = dropout_factor(&a, slice, i),
                       slope = weight * (slopes[i] * factor - mean);
                if (parts[BACKWARD_TO_BIAS].values)
                    parts[BACKWARD_TO_BIAS].values[i] = slope;
                weights[i] = weight * factor;
                slopes[i] = slope * host->problem.attributes[BACKWARD_SCALE].f;
            }
        }
        gather_heads(&a, slice, parts[BACKWARD_TO_VALUE], weights, gradient);
        gather_heads(&a, slice, parts[BACKWARD_TO_KEY], slopes, parts[BACKWARD_QUERY]);
        add_product(host, a.queries, a.features, a.keys, (Factor){slopes},
                    (Factor){parts[BACKWARD_KEY].values}, cleared(parts[BACKWARD_TO_QUERY]));
        store(parts[BACKWARD_TO_QUERY], slice / a.heads, slice % a.heads);
        if (parts[BACKWARD_TO_BIAS].values)
            store(parts[BACKWARD_TO_BIAS], slice / a.heads, slice % a.heads);
    }
}

void run_library_on_host(Context *cx, const Run *run, const Routine *call) {
    static void (*const references[ROUTINE_COUNT])(Host *) = {
#define ROUTINE(kind, name, library, describe, reference, ...) reference,
#include "ir/routines.def"
    };
    SCRATCH(scratch, cx);
    Host host = {scratch, problem_of(call, run->symbols)};
    locate_operands(call, run->symbols, run->addresses, host.pointers);
    references[call->row->kind](&host);
}
