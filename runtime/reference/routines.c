// The meaning of each library call. Operands are widened to dense doubles, whatever their strides,
// and all the work is matrix products: OpenBLAS's where it is installed, else a plain loop.
#include "runtime/reference/routines.h"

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
                         scalar_convert((Scalar){.f = part.values[i]}, DT_F64, operand->dtype));
        else
            part.values[i] = scalar_load(operand->dtype, part.memory, offset).f;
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
    const int64_t *size = c.operand->size;
    for (int64_t batch = 0; batch < size[0]; batch++) {
        for (int64_t i = 0; i < c.count; i++)
            c.values[i] = bias ? bias[i % size[2]] : 0;
        if (batch == 0 || b.operand->stride[0])
            load(b, batch, 0);
        add_product(host, size[1], size[2], a.operand->size[2], (Factor){load(a, batch, 0)},
                    (Factor){b.values}, c.values);
        store(c, batch, 0);
    }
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

static void attend(Host *host) {
    const Problem *problem = &host->problem;
    Part parts[ATTENTION_OPERANDS], *result = parts + ATTENTION_RESULT;
    for (int i = 0; i < ATTENTION_OPERANDS; i++)
        parts[i] = part_of(host, i, 2);
    const int64_t *size = problem->operands[ATTENTION_QUERY].size;
    const int64_t *value_size = problem->operands[ATTENTION_VALUE].size;
    int64_t queries = size[2], keys = value_size[2];
    Part scores = {.count = queries * keys, .values = NEW_ARRAY(host->cx, double, queries *keys)};
    const double *bias = parts[ATTENTION_BIAS].values;
    for (int64_t slice = 0; slice < size[0] * size[1]; slice++) {
        int64_t batch = slice / size[1], head = slice % size[1];
        for (int i = 0; i < ATTENTION_RESULT; i++)
            load(parts[i], batch, head * problem->operands[i].size[1] / size[1]);
        add_product(host, queries, keys, size[3], (Factor){parts[ATTENTION_QUERY].values},
                    (Factor){parts[ATTENTION_KEY].values, true}, cleared(scores));
        for (int64_t i = 0; i < queries; i++) {
            double *row = scores.values + i * keys;
            for (int64_t j = 0; j < keys; j++)
                row[j] = problem->attributes[ATTENTION_CAUSAL].i && j > i
                             ? -INFINITY
                             : row[j] * problem->attributes[ATTENTION_SCALE].f +
                                   (bias ? bias[i * keys + j] : 0);
            double log_sum = soften(row, keys);
            if (result[1].values)
                result[1].values[i] = log_sum;
        }
        add_product(host, queries, value_size[3], keys, (Factor){scores.values},
                    (Factor){parts[ATTENTION_VALUE].values}, cleared(*result));
        for (int i = ATTENTION_RESULT; i < ATTENTION_OPERANDS; i++)
            store(parts[i], batch, head);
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
