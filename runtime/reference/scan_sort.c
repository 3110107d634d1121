// What scans and sorts mean: the reference evaluator takes one row at a time, in order.
#include "runtime/reference/scan_sort.h"

#include "ir/index.h"
#include "ir/scalar.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    Scalar value;
    int64_t place;
    int64_t key; // orders as the sort does
} Element;

typedef struct {
    DType dtype;
    void *base;
    int64_t first, stride;
} Row;

static Row row_of(const Run *run, View view, int64_t number) {
    Row row = {view.buffer->dtype, run->addresses[view.buffer->id],
               size_evaluate(view.offset, run->symbols).i,
               size_evaluate(view.stride[view.rank - 1], run->symbols).i};
    for (int d = view.rank - 2; d >= 0; d--) {
        int64_t size = size_evaluate(view.size[d], run->symbols).i;
        row.first += number % size * size_evaluate(view.stride[d], run->symbols).i;
        number /= size;
    }
    return row;
}

static double log_add_exp(double a, double b) {
    if (isnan(a) || isnan(b))
        return NAN;
    return isinf(a) || isinf(b) ? fmax(a, b) : fmax(a, b) + log1p(exp(-fabs(a - b)));
}

static bool takes_over(ScanSortOp op, DType wide, Scalar value, Scalar best) {
    if (!is_float(wide))
        return scalar_apply(OP_LE, wide,
                            op == ROW_MAX ? (Scalar[]){best, value} : (Scalar[]){value, best})
            .i;
    return isnan(value.f) || (op == ROW_MAX ? value.f >= best.f : value.f <= best.f);
}

static void scan(ScanSortOp op, DType wide, Element *row, int64_t length) {
    if ((op == ROW_SUM || op == ROW_LOG_SUM_EXP) && is_float(wide))
        row->value.f += 0.0; // a sum starts from +0
    for (Element *at = row + 1; at < row + length; at++) {
        if (op == ROW_SUM || op == ROW_PRODUCT)
            at->value = scalar_apply(op == ROW_SUM ? OP_ADD : OP_MUL, wide,
                                     (Scalar[]){at[-1].value, at->value});
        else if (op == ROW_LOG_SUM_EXP)
            at->value.f = log_add_exp(at[-1].value.f, at->value.f);
        else if (!takes_over(op, wide, at->value, at[-1].value))
            *at = at[-1];
    }
}

static int64_t key_of(DType wide, Scalar value) {
    if (!is_float(wide))
        return wide == DT_U64 ? value.i ^ INT64_MIN : value.i;
    int64_t magnitude = value.i & INT64_MAX;
    return isnan(value.f) ? INT64_MAX : value.f < 0 ? -magnitude : magnitude;
}

static int by_place(const void *a, const void *b) {
    const Element *first = a, *second = b;
    return (first->place > second->place) - (first->place < second->place);
}

static int by_key(const void *a, const void *b) {
    const Element *first = a, *second = b;
    return first->key == second->key ? by_place(a, b) : first->key < second->key ? -1 : 1;
}

// Each pair that must rise is exchanged unless it strictly does, so ties move too.
static void pass_through_network(Element *row, int64_t count) {
    Element wires[NETWORK_WIDTH];
    for (int i = 0; i < NETWORK_WIDTH; i++)
        wires[i] = i < count ? row[i] : (Element){.place = -1};
    for (int size = 2; size <= NETWORK_WIDTH; size *= 2) {
        for (int step = size / 2; step > 0; step /= 2) {
            for (int i = 0; i < NETWORK_WIDTH; i++) {
                Element low = wires[i], high = wires[i | step];
                bool rises = high.place < 0 || (low.place >= 0 && low.key < high.key);
                if (i & step || rises != ((i & size) != 0))
                    continue;
                wires[i] = high;
                wires[i | step] = low;
            }
        }
    }
    for (int i = 0; i < count; i++)
        row[i] = wires[i];
}

static void sort(const ScanSort *work, DType wide, Element *row, int64_t length, int64_t kept) {
    for (Element *at = row; at < row + length; at++)
        at->key = work->descending ? ~key_of(wide, at->value) : key_of(wide, at->value);
    qsort(row, (size_t)length, sizeof *row, by_key);
    if (work->arrangement == ARRANGE_SORTED)
        return;
    size_t better = 0;
    while (row[better].key != row[kept - 1].key)
        better++;
    qsort(row, better, sizeof *row, by_place);
    if (work->arrangement == ARRANGE_NETWORK)
        pass_through_network(row, kept);
}

void evaluate_scan_sort(Context *cx, const Run *run, const ScanSort *work) {
    int64_t length = size_evaluate(row_length(work->operand), run->symbols).i,
            kept = size_evaluate(row_length(work->values), run->symbols).i,
            rows = size_evaluate(work->values.buffer->elements, run->symbols).i / kept;
    DType dtype = work->values.buffer->dtype;
    DType wide = is_float(dtype) ? DT_F64 : dtype == DT_U64 ? dtype : DT_I64;
    Element *row = NEW_ARRAY(cx, Element, length);
    for (int64_t number = 0; number < rows; number++) {
        Row from = row_of(run, work->operand, number), to = row_of(run, work->values, number);
        for (int64_t i = 0; i < length; i++) {
            Scalar value = scalar_load(from.dtype, from.base, from.first + i * from.stride);
            row[i] = (Element){scalar_convert(value, from.dtype, wide), i, 0};
        }
        if (work->op == ROW_SORT)
            sort(work, wide, row, length, kept);
        else
            scan(work->op, wide, row, length);
        for (int64_t i = 0; i < kept; i++)
            scalar_store(to.dtype, to.base, to.first + i * to.stride,
                         scalar_convert(row[i].value, wide, to.dtype));
        if (!work->places.buffer)
            continue;
        to = row_of(run, work->places, number);
        for (int64_t i = 0; i < kept; i++)
            scalar_store(to.dtype, to.base, to.first + i * to.stride, (Scalar){.i = row[i].place});
    }
}
