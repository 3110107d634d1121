// Matrix products through cuBLASLt. It is column-major, so a row-major c = a @ b is asked for as
// its transpose: b comes first. The algorithm is the library's first suggestion and is never timed,
// so every run gives the same bits.
#include "runtime/library/cublas.h"

#include "runtime/jit/toolkit.h"
#include "runtime/library/gpu.h"

enum { FIRST, SECOND, RESULT, MATRICES };

static const int types[DT_COUNT] = {
    [DT_F16] = CUDA_R_16F, [DT_BF16] = CUDA_R_16BF,      [DT_F32] = CUDA_R_32F,
    [DT_F64] = CUDA_R_64F, [DT_F8E4M3] = CUDA_R_8F_E4M3, [DT_F8E5M2] = CUDA_R_8F_E5M2,
    [DT_I8] = CUDA_R_8I,   [DT_I32] = CUDA_R_32I};

typedef struct {
#define TYPE(...)
#define CALL(result, name, parameters) result(*name) parameters; // NOLINT(*-macro-parentheses)
#define CONSTANT(...)
#include "runtime/library/cublas.def"
    void *handle;
} Cublas;

typedef struct {
    void *operation, *layouts[MATRICES], *preference;
    HeuristicResult suggestion;
    DType sums;
    bool has_bias, has_scales;
} Product;

static void check(Context *cx, int status, const char *action) {
    if (status)
        fail(cx, status == CUBLAS_STATUS_ALLOC_FAILED ? FAIL_MEMORY : FAIL_RUNTIME,
             "cuBLASLt could not %s (status %d); set CUBLASLT_LOG_LEVEL=1 to see why", action,
             status);
}

static void open_cublas(Context *cx, void *state) {
    static const ToolkitLibrary library = {"cuBLASLt",
                                           "FXCC_CUBLASLT",
                                           {{13, "libcublasLt.so.13", "nvidia-cublas"},
                                            {12, "libcublasLt.so.12", "nvidia-cublas-cu12"}}};
    static const ToolkitCall calls[] = {
#define TYPE(...)
#define CALL(result, name, parameters) {#name, offsetof(Cublas, name)},
#define CONSTANT(...)
#include "runtime/library/cublas.def"
    };
    Cublas *lt = state;
    toolkit_bind(cx, &library, calls, COUNT_OF(calls), lt);
    check(cx, lt->cublasLtCreate(&lt->handle), "start");
}

static void close_cublas(void *state) {
    const Cublas *lt = state;
    if (lt->handle)
        lt->cublasLtDestroy(lt->handle);
}

static void set(Context *cx, int (*setter)(void *, int, const void *, size_t), void *object,
                int which, int32_t value) {
    check(cx, setter(object, which, &value, sizeof value), "describe a product");
}

// Returns whether the matrix is stored by columns, which the library sees as a transpose.
static bool describe_matrix(Context *cx, const Cublas *lt, const Operand *matrix, void **layout) {
    const int64_t *size = matrix->size, *stride = matrix->stride;
    bool by_rows = (size[2] == 1 || stride[2] == 1) && (size[1] == 1 || stride[1] >= size[2]);
    int along = by_rows ? 2 : 1, across = 3 - along;
    int64_t leading = size[across] > 1 ? stride[across] : (size[along] + 7) / 8 * 8;
    check(cx,
          lt->cublasLtMatrixLayoutCreate(layout, types[matrix->dtype], (uint64_t)size[along],
                                         (uint64_t)size[across], leading),
          "describe a matrix");
    if (size[0] > INT32_MAX)
        fail(cx, FAIL_UNSUPPORTED, "this batch has more matrices than cuBLASLt takes; split it");
    if (size[0] > 1) {
        set(cx, lt->cublasLtMatrixLayoutSetAttribute, *layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
            (int32_t)size[0]);
        check(cx,
              lt->cublasLtMatrixLayoutSetAttribute(
                  *layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, stride, sizeof *stride),
              "describe a batch");
    }
    return !by_rows;
}

// Without `pointers`, it gives aligned ones, which is all that the heuristics look at.
static void set_vectors(Context *cx, const Cublas *lt, const Product *product,
                        void *const *pointers) {
    static const int slots[][2] = {{PRODUCT_BIAS, CUBLASLT_MATMUL_DESC_BIAS_POINTER},
                                   {PRODUCT_SCALE_B, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER},
                                   {PRODUCT_SCALE_A, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER}};
    for (int i = !product->has_bias; i < (product->has_scales ? COUNT_OF(slots) : 1); i++) {
        uintptr_t address = pointers ? (uintptr_t)pointers[slots[i][0]] : PACKET_BYTES;
        check(cx,
              lt->cublasLtMatmulDescSetAttribute(product->operation, slots[i][1], &address,
                                                 sizeof address),
              "describe a bias or a scale");
    }
}

static void describe_scales(Context *cx, const Cublas *lt, const Problem *problem,
                            void *operation) {
    if (problem->attributes[PRODUCT_FAST_SUMS].i)
        check(cx,
              lt->cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_FAST_ACCUM,
                                                 &(int8_t){1}, 1),
              "describe a product");
    int32_t mode = CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F;
    if (problem->operands[PRODUCT_SCALE_B].size[0] > 1 &&
        (lt->cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_A_SCALE_MODE, &mode,
                                            sizeof mode) ||
         lt->cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_B_SCALE_MODE, &mode,
                                            sizeof mode)))
        fail(cx, FAIL_UNAVAILABLE,
             "this cuBLASLt cannot scale by rows; install that of CUDA 12.9 or later");
}

static size_t choose_product(Context *cx, void *state, const Problem *problem, void *method) {
    const Cublas *lt = state;
    Product *product = method;
    const Operand *matrices[MATRICES] = {&problem->operands[PRODUCT_B],
                                         &problem->operands[PRODUCT_A],
                                         &problem->operands[PRODUCT_RESULT]};
    product->sums = compute_type(matrices[RESULT]->dtype);
    product->has_bias = has_operand(problem, PRODUCT_BIAS);
    product->has_scales = has_operand(problem, PRODUCT_SCALE_A);
    int compute = product->sums == DT_F64               ? CUBLAS_COMPUTE_64F
                  : product->sums == DT_I32             ? CUBLAS_COMPUTE_32I
                  : problem->attributes[PRODUCT_TF32].i ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                        : CUBLAS_COMPUTE_32F;
    check(cx, lt->cublasLtMatmulDescCreate(&product->operation, compute, types[product->sums]),
          "describe a product");
    check(cx, lt->cublasLtMatmulPreferenceCreate(&product->preference), "describe a product");
    for (int i = 0; i < MATRICES; i++) {
        bool is_transposed = describe_matrix(cx, lt, matrices[i], &product->layouts[i]);
        if (i != RESULT)
            set(cx, lt->cublasLtMatmulDescSetAttribute, product->operation,
                i == FIRST ? CUBLASLT_MATMUL_DESC_TRANSA : CUBLASLT_MATMUL_DESC_TRANSB,
                is_transposed);
    }
    static const int alignments[] = {
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};
    for (int i = 0; i < COUNT_OF(alignments); i++)
        set(cx, lt->cublasLtMatmulPreferenceSetAttribute, product->preference, alignments[i],
            matrices[MIN(i, RESULT)]->alignment);
    if (product->has_bias)
        set(cx, lt->cublasLtMatmulDescSetAttribute, product->operation,
            CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    describe_scales(cx, lt, problem, product->operation);
    set_vectors(cx, lt, product, NULL);
    uint64_t most_scratch = 32 << 20;
    check(cx,
          lt->cublasLtMatmulPreferenceSetAttribute(product->preference,
                                                   CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                   &most_scratch, sizeof most_scratch),
          "describe a product");
    set(cx, lt->cublasLtMatmulPreferenceSetAttribute, product->preference,
        CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    int found = 0;
    void *const *layouts = product->layouts;
    int status = lt->cublasLtMatmulAlgoGetHeuristic(
        lt->handle, product->operation, layouts[FIRST], layouts[SECOND], layouts[RESULT],
        layouts[RESULT], product->preference, 1, &product->suggestion, &found);
    if (status || !found)
        fail(cx, FAIL_UNSUPPORTED,
             "cuBLASLt has no algorithm for the %s (status %d); use other sizes or another dtype",
             problem_text(cx, problem), status);
    return product->suggestion.workspaceSize;
}

static void forget_product(void *state, void *method) {
    const Cublas *lt = state;
    const Product *product = method;
    if (product->operation)
        lt->cublasLtMatmulDescDestroy(product->operation);
    if (product->preference)
        lt->cublasLtMatmulPreferenceDestroy(product->preference);
    for (int i = 0; i < MATRICES; i++)
        if (product->layouts[i])
            lt->cublasLtMatrixLayoutDestroy(product->layouts[i]);
}

static void enqueue_product(Context *cx, void *state, const void *method, void *const *pointers,
                            void *scratch, void *stream) {
    const Cublas *lt = state;
    const Product *product = method;
    void *const *layouts = product->layouts, *result = pointers[PRODUCT_RESULT];
    double one, zero = 0;
    scalar_store(product->sums, &one, 0, scalar_convert((Scalar){1}, DT_I64, product->sums));
    set_vectors(cx, lt, product, pointers);
    check(cx,
          lt->cublasLtMatmul(lt->handle, product->operation, &one, pointers[PRODUCT_B],
                             layouts[FIRST], pointers[PRODUCT_A], layouts[SECOND], &zero, result,
                             layouts[RESULT], result, layouts[RESULT], &product->suggestion.algo,
                             scratch, product->suggestion.workspaceSize, stream),
          "launch a product");
}

const Vendor cublas_vendor = {sizeof(Cublas), sizeof(Product), open_cublas,    close_cublas,
                              choose_product, forget_product,  enqueue_product};
