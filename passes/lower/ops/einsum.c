// Einstein sums. Every operand is viewed with one dimension for each label, and then they are
// contracted from the left, each pair by one batched product, as eager does.
#include "passes/lower/library.h"

#include <ctype.h>
#include <string.h>

// Labels are characters, and the dimensions under an ellipsis, which count from its end.
enum { FIRST_UNNAMED = 128, LABELS = FIRST_UNNAMED + MAX_RANK };

typedef struct {
    int count, label[MAX_RANK];
} Subscripts;

static void add_label(Context *cx, Subscripts *subscripts, int label) {
    require_rank(cx, subscripts->count + 1);
    subscripts->label[subscripts->count++] = label;
}

static int position_of(const Subscripts *subscripts, int label) {
    int at = subscripts->count - 1;
    while (at >= 0 && subscripts->label[at] != label)
        at--;
    return at;
}

// A view with a dimension for each of `all`, of size 1 where `own` lacks the label.
static Tensor *spread(Context *cx, const Tensor *tensor, const Subscripts *own,
                      const Subscripts *all) {
    Tensor *view = tensor_copy_view(cx, tensor);
    view->rank = all->count;
    for (int d = 0; d < all->count; d++)
        view->size[d] = view->stride[d] = NULL;
    for (int i = 0; i < own->count; i++) {
        int d = position_of(all, own->label[i]);
        if (view->size[d] && !decide_equal(cx, view->size[d], tensor->size[i]))
            fail(cx, FAIL_GRAPH, "a subscript repeats along different sizes of %s",
                 tensor_text(cx, tensor));
        view->stride[d] =
            view->size[d] ? index_add(cx, view->stride[d], tensor->stride[i]) : tensor->stride[i];
        view->size[d] = tensor->size[i];
    }
    for (int d = 0; d < all->count; d++)
        if (!view->size[d])
            view->size[d] = view->stride[d] = index_const(cx, 1);
    return view;
}

static Tensor *summed(Lowering *lowering, Tensor *tensor, int dim) {
    Context *cx = lowering->cx;
    return CALL(lowering, "sum", tensor_value(tensor), number_value(index_const(cx, dim)),
                number_value(expr_bool(cx, true)))
        .tensor;
}

typedef enum { BATCH, ROWS, DEPTH, COLUMNS, ROLES } Role;

// `tensor` as a stack of matrices, whose three dimensions gather those of the given roles.
static Value gathered(Lowering *lowering, const Tensor *tensor, const Role *roles, Role second,
                      Role third) {
    Context *cx = lowering->cx;
    const Role wanted[] = {BATCH, second, third};
    Tensor *view = tensor_copy_view(cx, tensor);
    Expr *size[COUNT_OF(wanted)];
    view->rank = 0;
    for (int i = 0; i < COUNT_OF(wanted); i++) {
        int first = view->rank;
        for (int d = 0; d < tensor->rank; d++) {
            view->size[view->rank] = tensor->size[d];
            view->stride[view->rank] = tensor->stride[d];
            view->rank += roles[d] == wanted[i];
        }
        size[i] = index_product(cx, view->size + first, view->rank - first);
    }
    return tensor_value(tensor_reshape(lowering, view, COUNT_OF(size), size));
}

// The product of `a` and `b`, summed over the set `dims`, where it keeps a size of 1.
static Tensor *contracted(Lowering *lowering, Tensor *a, Tensor *b, uint32_t dims) {
    Context *cx = lowering->cx;
    Role roles[MAX_RANK];
    bool has_depth = false;
    Expr *size[MAX_RANK], *one = index_const(cx, 1);
    int rank = 0;
    broadcast_with(cx, &rank, size, a);
    broadcast_with(cx, &rank, size, b);
    for (int d = 0; d < rank; d++) {
        bool in_a = !is_int(a->size[d], 1), in_b = !is_int(b->size[d], 1);
        if (in_a && in_b && !decide_equal(cx, a->size[d], b->size[d])) {
            in_a = !decide_equal(cx, a->size[d], one);
            in_b = !in_a;
            (in_a ? b : a)->size[d] = one;
        }
        roles[d] = dims >> d & 1 ? DEPTH : in_a && in_b ? BATCH : in_a ? ROWS : COLUMNS;
        has_depth |= roles[d] == DEPTH && in_a && in_b;
        if (roles[d] == DEPTH && in_a != in_b) {
            Tensor **factor = in_a ? &a : &b;
            *factor = summed(lowering, *factor, d);
        }
    }
    if (!has_depth)
        return CALL(lowering, "mul", tensor_value(a), tensor_value(b)).tensor;
    Tensor *result = CALL(lowering, "bmm", gathered(lowering, a, roles, ROWS, DEPTH),
                          gathered(lowering, b, roles, DEPTH, COLUMNS))
                         .tensor;
    int order[MAX_RANK], placed = rank;
    for (Role role = 0; role < ROLES; role++)
        for (int d = 0; d < rank; d++)
            if (roles[d] == role)
                order[--placed] = d;
    result = tensor_copy_view(cx, result);
    for (result->rank = 0; result->rank < rank; result->rank++)
        result->size[result->rank] = roles[result->rank] == DEPTH ? one : size[result->rank];
    dense_strides(cx, rank, result->size, order, result->stride);
    return result;
}

static Value contract_all(Lowering *lowering, ValueList operands, const Subscripts *each,
                          Subscripts all) {
    Context *cx = lowering->cx;
    int kept = all.count, last_use[LABELS] = {0};
    for (int i = 0; i < operands.count; i++) {
        for (int d = 0; d < each[i].count; d++) {
            last_use[each[i].label[d]] = MAX(i, 1);
            if (position_of(&all, each[i].label[d]) < 0)
                add_label(cx, &all, each[i].label[d]);
        }
    }
    require_rank(cx, all.count + 1);
    Tensor *result = spread(cx, operands.items[0].tensor, each, &all);
    for (int i = 1; i < operands.count; i++) {
        uint32_t dims = 0;
        for (int d = kept; d < all.count; d++)
            dims |= (uint32_t)(last_use[all.label[d]] == i) << d;
        result = contracted(lowering, result, spread(cx, operands.items[i].tensor, each + i, &all),
                            dims);
    }
    for (int d = kept; operands.count == 1 && d < all.count; d++)
        result = summed(lowering, result, d);
    result->rank = kept;
    return tensor_value(result);
}

// Reads up to a comma, an arrow or the end. An ellipsis stands for what the letters leave of
// `operand`; in the result, for the most that it has stood for, which is `unnamed`.
static Subscripts read_subscripts(Context *cx, const char **text, const Tensor *operand,
                                  int *unnamed) {
    const char *end = *text + strcspn(*text, ",-");
    int letters = 0;
    for (const char *at = *text; at < end; at++)
        letters += *at != '.' && *at != ' ';
    Subscripts subscripts = {0};
    for (bool has_dots = false; *text < end; ++*text) {
        if (!strncmp(*text, "...", 3) && !has_dots) {
            int count = operand ? operand->rank - letters : *unnamed;
            *unnamed = MAX(*unnamed, count);
            while (count-- > 0)
                add_label(cx, &subscripts, FIRST_UNNAMED + count);
            has_dots = true;
            *text += 2;
        } else if (**text > 0 && **text < FIRST_UNNAMED - 1 && isalpha((unsigned char)**text)) {
            add_label(cx, &subscripts, **text);
        } else if (**text != ' ') {
            fail(cx, FAIL_GRAPH, "subscripts are letters, and at most one '...' for each tensor");
        }
    }
    if (operand && subscripts.count != operand->rank)
        fail(cx, FAIL_GRAPH, "the equation has %d subscripts for %s; give one for each dimension",
             subscripts.count, tensor_text(cx, operand));
    return subscripts;
}

static Value lower_einsum(Call *call) {
    Context *cx = call->cx;
    ValueList operands = arg(call, "tensors").items;
    const char *text = arg(call, "equation").word;
    Subscripts *each = NEW_ARRAY(cx, Subscripts, operands.count + 1), result = {0};
    int uses[LABELS] = {0}, unnamed = 0;
    bool fits = operands.count > 0;
    for (int i = 0; i < operands.count && (fits = !i || *text++ == ','); i++) {
        each[i] = read_subscripts(cx, &text, operands.items[i].tensor, &unnamed);
        for (int d = 0; d < each[i].count; d++)
            uses[each[i].label[d]]++;
    }
    if (fits && !strncmp(text, "->", 2)) {
        text += 2;
        result = read_subscripts(cx, &text, NULL, &unnamed);
    } else {
        while (unnamed-- > 0)
            add_label(cx, &result, FIRST_UNNAMED + unnamed);
        for (int label = 0; label < FIRST_UNNAMED; label++)
            if (uses[label] == 1)
                add_label(cx, &result, label);
    }
    for (int d = 0; d < result.count; d++)
        fits &= uses[result.label[d]] && position_of(&result, result.label[d]) == d;
    if (!fits || *text)
        fail(cx, FAIL_GRAPH,
             "the equation needs subscripts for each of %d tensors, and may name each of them once "
             "after '->'",
             operands.count);
    return contract_all(call->lowering, operands, each, result);
}

static Value lower_tensordot(Call *call) {
    Context *cx = call->cx;
    Subscripts each[2] = {0}, result = {0};
    Expr *dims[2][MAX_RANK];
    int count = ints_arg(call, "dims_self", dims[0]);
    if (ints_arg(call, "dims_other", dims[1]) != count)
        fail(cx, FAIL_GRAPH, "list as many dimensions of the one tensor as of the other");
    for (int i = 0; i < 2; i++) {
        int rank = each[i].count = call->args[i].tensor->rank;
        for (int at = 0; at < count; at++)
            each[i].label[wrap_dim(cx, dims[i][at], rank)] = FIRST_UNNAMED + at;
        for (int d = 0; d < rank; d++)
            if (!each[i].label[d])
                add_label(cx, &result, each[i].label[d] = 1 + result.count);
    }
    Value sum = contract_all(call->lowering, (ValueList){call->args, 2, 0}, each, result);
    return CALL(call->lowering, "contiguous", CALL(call->lowering, "type_as", sum, call->args[0]));
}

// clang-format off
const OpRow einsum_ops[] = {
    {"einsum",    "word equation, Tensors tensors, *, ints? path=None",         lower_einsum},
    {"tensordot", "Tensor self, Tensor other, ints dims_self, ints dims_other", lower_tensordot},
    {0},
};
// clang-format on
