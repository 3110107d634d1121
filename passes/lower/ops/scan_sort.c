// Scans and sorts. Each is a kernel over views that have the op's dimension last.
#include "ir/scan_sort.h"

#include "passes/lower/call.h"

static View rows_of(Context *cx, const Tensor *tensor, int dim) {
    require_current(cx, tensor->storage);
    const Tensor *from = at_least_1d(cx, tensor);
    Tensor *moved = tensor_copy_view(cx, from);
    for (int d = dim; d < from->rank; d++) {
        int source = d + 1 < from->rank ? d + 1 : dim;
        moved->size[d] = from->size[source];
        moved->stride[d] = from->stride[source];
    }
    return tensor_view(moved);
}

// `places` may be NULL.
static Value add_work(const Call *call, ScanSort work, const Tensor *operand, Tensor *values,
                      Tensor *places) {
    Context *cx = call->cx;
    int dim = dim_arg(call, "dim", operand->rank);
    if (operand->dtype == DT_C64 || values->dtype == DT_C64)
        fail(cx, FAIL_UNSUPPORTED,
             "'%s' of complex numbers is not supported; use view_as_real first", call->row->name);
    work.node = call->lowering->node;
    work.operand = rows_of(cx, operand, dim);
    work.values = rows_of(cx, values, dim);
    work.places = places ? rows_of(cx, places, dim) : (View){0};
    if (!tensor_is_empty(cx, values))
        PUSH(cx, call->lowering->plan->kernels, scan_sort_kernel(cx, work));
    Value parts[] = {tensor_value(values), tensor_value(places)};
    return places ? list_value(cx, parts, 2) : parts[0];
}

static Value lower_scan(Call *call) {
    const Tensor *self = tensor_arg(call, "self");
    ScanSortOp op = call->row->datum;
    bool widens = op <= ROW_PRODUCT && dtype_info(self->dtype)->class < CLASS_FLOAT;
    DType dtype = dtype_arg(call, "dtype", widens ? DT_I64 : self->dtype);
    if (op == ROW_LOG_SUM_EXP)
        require_float(call, dtype);
    if (!dtype_holds(dtype, self->dtype))
        self = tensor_convert(call->lowering, self, dtype, NULL);
    Tensor *values = tensor_allocate(call->lowering, dtype, self->rank, self->size, NULL);
    Tensor *places = op == ROW_MAX || op == ROW_MIN
                         ? tensor_allocate(call->lowering, DT_I64, self->rank, self->size, NULL)
                         : NULL;
    return add_work(call, (ScanSort){.op = op}, self, values, places);
}

static Value add_sort(const Call *call, ScanSort work, Expr *const *size, const int *order) {
    Context *cx = call->cx;
    const Tensor *self = tensor_arg(call, "self");
    Expr *length = at_least_1d(cx, self)->size[dim_arg(call, "dim", self->rank)];
    if (decide_less(cx, index_const(cx, INT32_MAX), length))
        fail(cx, FAIL_UNSUPPORTED, "'%s' takes rows of at most %d elements; split the dimension",
             call->row->name, INT32_MAX);
    work.op = ROW_SORT;
    Tensor *values = tensor_allocate(call->lowering, self->dtype, self->rank, size, order);
    return add_work(call, work, self, values,
                    tensor_allocate(call->lowering, DT_I64, self->rank, size, order));
}

enum { PLACES_ONLY = 1 };

static Value lower_sort(Call *call) {
    const Tensor *self = tensor_arg(call, "self");
    Value both = add_sort(call, (ScanSort){.descending = bool_arg(call, "descending")}, self->size,
                          tensor_order(call->cx, self));
    return call->row->datum == PLACES_ONLY ? both.items.items[1] : both;
}

static Value lower_topk(Call *call) {
    Context *cx = call->cx;
    const Tensor *self = tensor_arg(call, "self");
    Tensor *shape = at_least_1d(cx, self);
    Expr *k = index_arg(call, "k"), **length = &shape->size[dim_arg(call, "dim", self->rank)];
    if (decide_less(cx, k, index_const(cx, 0)) || decide_less(cx, *length, k))
        fail(cx, FAIL_GRAPH,
             "'topk' cannot take %s of the %s elements of a row; give a k in that range",
             expr_text(cx, k), expr_text(cx, *length));
    *length = k;
    ScanSort work = {.descending = bool_arg(call, "largest")};
    bool sorted = bool_arg(call, "sorted");
    if (!decide_less(cx, index_const(cx, sorted ? NETWORK_WIDTH : MOST_SELECTED), k))
        work.arrangement = sorted ? ARRANGE_NETWORK : ARRANGE_BY_PLACE;
    return add_sort(call, work, shape->size, NULL);
}

#define ALONG "Tensor self, int dim"
#define SORTING "Tensor self, int dim=-1, bool descending=False, *, bool? stable=None"

// clang-format off
const OpRow scan_ops[] = {
    {"cumsum",       ALONG ", *, dtype? dtype=None", lower_scan, ROW_SUM},
    {"cumprod",      ALONG ", *, dtype? dtype=None", lower_scan, ROW_PRODUCT},
    {"logcumsumexp",  ALONG, lower_scan, ROW_LOG_SUM_EXP},
    {"_logcumsumexp", ALONG, lower_scan, ROW_LOG_SUM_EXP},
    {"cummax",        ALONG, lower_scan, ROW_MAX},
    {"cummin",        ALONG, lower_scan, ROW_MIN},
    {0},
};

const OpRow sort_ops[] = {
    {"sort",    SORTING, lower_sort},
    {"argsort", SORTING, lower_sort, PLACES_ONLY},
    {"topk",    "Tensor self, int k, int dim=-1, bool largest=True, bool sorted=True", lower_topk},
    RECIPE("msort", "Tensor self", "sort(self, 0)[0]"),
    {0},
};
// clang-format on
