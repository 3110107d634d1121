// A cuBLASLt that multiplies float32 in host memory, by the column-major rules of its manual.
#include "runtime/library/cublas.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID = 7, ATTRIBUTES = 33 };

// Every descriptor is one.
typedef struct {
    int64_t rows, columns, leading, attributes[ATTRIBUTES];
    bool is_tf32;
} Object;

static int make(Object **object) {
    *object = calloc(1, sizeof **object);
    return *object ? 0 : CUBLAS_STATUS_ALLOC_FAILED;
}

static int set(Object *object, int which, const void *value, size_t bytes) {
    memcpy(&object->attributes[which], value, bytes);
    return 0;
}

static int destroy(Object *object) {
    free(object);
    return 0;
}

#define SAME_AS(other, name) __typeof__(other) name __attribute__((alias(#other)))
SAME_AS(make, cublasLtCreate);
SAME_AS(make, cublasLtMatmulPreferenceCreate);
SAME_AS(set, cublasLtMatmulDescSetAttribute);
SAME_AS(set, cublasLtMatrixLayoutSetAttribute);
SAME_AS(set, cublasLtMatmulPreferenceSetAttribute);
SAME_AS(destroy, cublasLtDestroy);
SAME_AS(destroy, cublasLtMatmulDescDestroy);
SAME_AS(destroy, cublasLtMatrixLayoutDestroy);
SAME_AS(destroy, cublasLtMatmulPreferenceDestroy);

int cublasLtMatmulDescCreate(Object **operation, int compute_type, int scale_type) {
    bool is_tf32 = compute_type == CUBLAS_COMPUTE_32F_FAST_TF32;
    if ((compute_type != CUBLAS_COMPUTE_32F && !is_tf32) || scale_type != CUDA_R_32F ||
        make(operation))
        return INVALID;
    (*operation)->is_tf32 = is_tf32;
    return 0;
}

static float factor(const Object *operation, float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits &= operation->is_tf32 ? ~0x1FFFU : ~0U;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

int cublasLtMatrixLayoutCreate(Object **layout, int type, uint64_t rows, uint64_t columns,
                               int64_t leading) {
    if (type != CUDA_R_32F || leading < (int64_t)rows || make(layout))
        return INVALID;
    **layout = (Object){(int64_t)rows, (int64_t)columns, leading};
    return 0;
}

int cublasLtMatmulAlgoGetHeuristic(void *handle, Object *operation, Object *a, Object *b, Object *c,
                                   Object *d, Object *preference, int wanted, void *suggestions,
                                   int *found) {
    int64_t turns_a = operation->attributes[CUBLASLT_MATMUL_DESC_TRANSA];
    int64_t turns_b = operation->attributes[CUBLASLT_MATMUL_DESC_TRANSB];
    *found = (turns_a ? a->columns : a->rows) == d->rows &&
             (turns_b ? b->rows : b->columns) == d->columns &&
             (turns_a ? a->rows : a->columns) == (turns_b ? b->columns : b->rows) &&
             a->attributes[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT] ==
                 d->attributes[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT] &&
             b->attributes[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT] ==
                 d->attributes[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT];
    return 0;
}

static int64_t place(const Object *layout, int64_t turns, int64_t batch, int64_t i, int64_t j) {
    return batch * layout->attributes[CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET] +
           (turns ? j + i * layout->leading : i + j * layout->leading);
}

int cublasLtMatmul(void *handle, Object *operation, const float *alpha, const float *a,
                   Object *a_layout, const float *b, Object *b_layout, const float *beta,
                   const float *c, Object *c_layout, float *d, Object *d_layout,
                   const void *algorithm, void *scratch, size_t scratch_bytes, void *stream) {
    const int64_t *settings = operation->attributes;
    int64_t depth = settings[CUBLASLT_MATMUL_DESC_TRANSA] ? a_layout->rows : a_layout->columns;
    const float *bias = NULL;
    if (settings[CUBLASLT_MATMUL_DESC_EPILOGUE] == CUBLASLT_EPILOGUE_BIAS)
        memcpy((void *)&bias, &settings[CUBLASLT_MATMUL_DESC_BIAS_POINTER], sizeof bias);
    for (int64_t batch = 0;
         batch == 0 || batch < d_layout->attributes[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT]; batch++) {
        for (int64_t at = 0; at < d_layout->rows * d_layout->columns; at++) {
            int64_t i = at % d_layout->rows, j = at / d_layout->rows;
            float sum = 0;
            for (int64_t k = 0; k < depth; k++)
                sum +=
                    factor(operation,
                           a[place(a_layout, settings[CUBLASLT_MATMUL_DESC_TRANSA], batch, i, k)]) *
                    factor(operation,
                           b[place(b_layout, settings[CUBLASLT_MATMUL_DESC_TRANSB], batch, k, j)]);
            d[place(d_layout, 0, batch, i, j)] = *alpha * sum + (bias ? bias[i] : 0);
        }
    }
    return *beta == 0 ? 0 : INVALID;
}
