// Matrix products through cuBLASLt. It is column-major, so a row-major c = a @ b is asked for as
// its transpose: b comes first. The algorithm is the library's first suggestion and is never timed,
// so every run gives the same bits.
#include "runtime/library/gpu.h"
#include "runtime/toolkit.h"

enum {
#define CALL(...)
#define CONSTANT(name, theirs, value) name = (value),
#include "runtime/library/cublas.def"
#undef CONSTANT
#undef CALL
#define CONSTANT(...)
};

enum { FIRST, SECOND, RESULT, MATRICES };

typedef struct Suggestion {
    uint64_t algorithm[8];
    size_t scratch_bytes;
    int status;
    float waves;
    int reserved[4];
} Suggestion;

typedef struct {
#define CALL(member, symbol, parameters) int(*member) parameters; // NOLINT(*-macro-parentheses)
#include "runtime/library/cublas.def"
#undef CALL
    void *handle;
} Cublas;

typedef struct {
    void *operation, *layouts[MATRICES], *preference;
    Suggestion suggestion;
    bool is_double, has_bias;
} Product;

static void check(Context *cx, int status, const char *action) {
    if (status)
        fail(cx, status == LT_NO_MEMORY ? FAIL_MEMORY : FAIL_RUNTIME,
             "cuBLASLt could not %s (status %d); set CUBLASLT_LOG_LEVEL=1 to see why", action,
             status);
}

static void open_cublas(Context *cx, void *state) {
    static const ToolkitLibrary library = {
        "cuBLASLt", "FXCC_CUBLASLT", {"libcublasLt.so.13", "libcublasLt.so.12"}, "nvidia-cublas"};
    static const ToolkitCall calls[] = {
#define CALL(member, symbol, parameters) {#symbol, offsetof(Cublas, member)},
#include "runtime/library/cublas.def"
#undef CALL
    };
    Cublas *lt = state;
    toolkit_bind(cx, &library, calls, COUNT_OF(calls), lt);
    check(cx, lt->create(&lt->handle), "start");
}

static void close_cublas(void *state) {
    const Cublas *lt = state;
    if (lt->handle)
        lt->destroy(lt->handle);
}

static void set(Context *cx, int (*setter)(void *, int, const void *, size_t), void *object,
                int which, int32_t value) {
    check(cx, setter(object, which, &value, sizeof value), "describe a product");
}

// Returns whether the matrix is stored by columns, which the library sees as a transpose.
static bool describe_matrix(Context *cx, const Cublas *lt, const Operand *matrix, void **layout) {
    static const int types[DT_COUNT] = {
        [DT_F16] = LT_F16, [DT_BF16] = LT_BF16, [DT_F32] = LT_F32, [DT_F64] = LT_F64};
    const int64_t *size = matrix->size, *stride = matrix->stride;
    bool by_rows = (size[2] == 1 || stride[2] == 1) && (size[1] == 1 || stride[1] >= size[2]);
    int along = by_rows ? 2 : 1, across = 3 - along;
    int64_t leading = size[across] > 1 ? stride[across] : (size[along] + 7) / 8 * 8;
    check(cx,
          lt->layout_create(layout, types[matrix->dtype], (uint64_t)size[along],
                            (uint64_t)size[across], leading),
          "describe a matrix");
    if (size[0] > INT32_MAX)
        fail(cx, FAIL_UNSUPPORTED, "this batch has more matrices than cuBLASLt takes; split it");
    if (size[0] > 1) {
        set(cx, lt->layout_set, *layout, LT_BATCH_COUNT, (int32_t)size[0]);
        check(cx, lt->layout_set(*layout, LT_BATCH_STRIDE, stride, sizeof *stride),
              "describe a batch");
    }
    return !by_rows;
}

static void set_bias(Context *cx, const Cublas *lt, const Product *product, const void *bias) {
    check(cx,
          lt->operation_set(product->operation, LT_BIAS_POINTER, (const void *)&bias, sizeof bias),
          "describe a bias");
}

static size_t choose_product(Context *cx, void *state, const Problem *problem, void *method) {
    const Cublas *lt = state;
    Product *product = method;
    const Operand *matrices[MATRICES] = {&problem->operands[1], &problem->operands[0],
                                         &problem->operands[problem->inputs]};
    product->is_double = matrices[RESULT]->dtype == DT_F64;
    product->has_bias = problem->inputs > 2;
    check(cx,
          lt->operation_create(&product->operation,
                               product->is_double ? LT_COMPUTE_F64 : LT_COMPUTE_F32,
                               product->is_double ? LT_F64 : LT_F32),
          "describe a product");
    check(cx, lt->preference_create(&product->preference), "describe a product");
    for (int i = 0; i < MATRICES; i++) {
        bool is_transposed = describe_matrix(cx, lt, matrices[i], &product->layouts[i]);
        if (i != RESULT)
            set(cx, lt->operation_set, product->operation,
                i == FIRST ? LT_TRANSPOSE_A : LT_TRANSPOSE_B, is_transposed);
    }
    static const int alignments[] = {LT_ALIGNMENT_A, LT_ALIGNMENT_B, LT_ALIGNMENT_C,
                                     LT_ALIGNMENT_D};
    for (int i = 0; i < COUNT_OF(alignments); i++)
        set(cx, lt->preference_set, product->preference, alignments[i],
            matrices[MIN(i, RESULT)]->alignment);
    if (product->has_bias) {
        set(cx, lt->operation_set, product->operation, LT_EPILOGUE, LT_ADD_BIAS);
        // Only its alignment counts here.
        set_bias(cx, lt, product, (void *)(uintptr_t)PACKET_BYTES); // NOLINT(*-no-int-to-ptr)
    }
    uint64_t most_scratch = 32 << 20;
    check(cx,
          lt->preference_set(product->preference, LT_MOST_SCRATCH, &most_scratch,
                             sizeof most_scratch),
          "describe a product");
    set(cx, lt->preference_set, product->preference, LT_REDUCTIONS, LT_WIDE_REDUCTION);
    int found = 0;
    void *const *layouts = product->layouts;
    int status = lt->suggest(lt->handle, product->operation, layouts[FIRST], layouts[SECOND],
                             layouts[RESULT], layouts[RESULT], product->preference, 1,
                             &product->suggestion, &found);
    if (status || !found)
        fail(cx, FAIL_UNSUPPORTED,
             "cuBLASLt has no algorithm for the %s (status %d); use other sizes or another dtype",
             problem_text(cx, problem), status);
    return product->suggestion.scratch_bytes;
}

static void forget_product(void *state, void *method) {
    const Cublas *lt = state;
    const Product *product = method;
    if (product->operation)
        lt->operation_destroy(product->operation);
    if (product->preference)
        lt->preference_destroy(product->preference);
    for (int i = 0; i < MATRICES; i++)
        if (product->layouts[i])
            lt->layout_destroy(product->layouts[i]);
}

static void enqueue_product(Context *cx, void *state, const void *method, void *const *pointers,
                            void *scratch, void *stream) {
    static const double double_one = 1, zero = 0;
    static const float single_one = 1;
    const Cublas *lt = state;
    const Product *product = method;
    void *const *layouts = product->layouts, *result = pointers[2 + product->has_bias];
    if (product->has_bias)
        set_bias(cx, lt, product, pointers[2]);
    check(cx,
          lt->multiply(lt->handle, product->operation,
                       product->is_double ? (const void *)&double_one : &single_one, pointers[1],
                       layouts[FIRST], pointers[0], layouts[SECOND], &zero, result, layouts[RESULT],
                       result, layouts[RESULT], product->suggestion.algorithm, scratch,
                       product->suggestion.scratch_bytes, stream),
          "launch a product");
}

const Vendor cublas_vendor = {sizeof(Cublas), sizeof(Product), open_cublas,    close_cublas,
                              choose_product, forget_product,  enqueue_product};
