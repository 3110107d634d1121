// In-place reuse: a temporary takes the memory of the buffer that it is computed from, element for
// element, where nothing reads that buffer afterwards and it is a temporary or a donated input.
#include "ir/index.h"
#include "ir/uses.h"
#include "ir/walk.h"
#include "passes/passes.h"

// Its one store covers every axis, so each element is stored after all that depends on its old
// value.
static const Store *sole_store(const Kernel *kernel) {
    const Store *store = kernel->stores.items;
    return kernel->stores.count == 1 && store->mode == STORE_SET && !store->is_piece &&
                   is_int(store->mask, 1) && !(store->offset->has & HAS_LOAD) &&
                   store->domain == kernel_axes(kernel)
               ? store
               : NULL;
}

static bool may_be_overwritten(const Plan *plan, const Buffer *buffer) {
    if (buffer->kind != BUFFER_INPUT)
        return buffer->kind == BUFFER_TEMPORARY && !buffer->is_constant;
    return !ANY(port, plan->outputs, port->view.buffer == buffer) &&
           has_role(plan, buffer, INPUT_DONATED) && !buffer->is_mutated;
}

// A predicated load may skip places that the store does not, and those may be another tensor's.
static bool covers(Context *cx, const Plan *plan, const Buffer *source, Expr *offset) {
    if (source->kind != BUFFER_INPUT)
        return is_int(index_less(cx, offset, source->elements), 1);
    View view = plan->inputs.items[source->position].view;
    offset = index_sub(cx, offset, view.offset);
    for (int d = 0; d < view.rank; d++) {
        if (view.stride[d]->lo < 1 ||
            !is_int(index_in_range(cx, index_div(cx, offset, view.stride[d]), view.size[d]), 1))
            return false;
        offset = index_mod(cx, offset, view.stride[d]);
    }
    return is_int(offset, 0);
}

static bool is_read_only_at(Context *cx, const Launch *launch, const Kernel *kernel,
                            const Buffer *buffer, const Expr *offset) {
    EACH (part, launch->parts)
        EACH (load, kernel_loads(cx, *part))
            if ((*load)->buffer == buffer &&
                (*part != kernel || without_predicates(cx, (*load)->args[0]) != offset))
                return false;
    return true;
}

static void take_over(Buffer *result, Buffer *source) {
    Buffer *owner = result->reuses = source->reuses ? source->reuses : source;
    result->replaces = source;
    owner->is_donated = owner->kind == BUFFER_INPUT;
}

static void find_reusable(Context *cx, const Plan *plan, int position, const Kernel *kernel) {
    const Store *store = sole_store(kernel);
    Buffer *result = store ? store->buffer : NULL;
    if (!result || result->kind != BUFFER_TEMPORARY || result->is_constant ||
        result->first_use != position)
        return;
    EACH (load, kernel_loads(cx, kernel)) {
        Buffer *source = (*load)->buffer;
        if (source->last_use != position || source->alignment < result->alignment ||
            dtype_size(source->dtype) != dtype_size(result->dtype) ||
            !may_be_overwritten(plan, source) ||
            ((*load)->args[0] != store->offset && !covers(cx, plan, source, store->offset)) ||
            !is_read_only_at(cx, &plan->launches.items[position], kernel, source, store->offset))
            continue;
        take_over(result, source);
        return;
    }
}

void reuse_buffers(Context *cx, Plan *plan) {
    // One that is written again may spread beyond the elements that it took over.
    Uses uses = find_uses(cx, plan);
    for (int i = 0; i < plan->launches.count; i++)
        EACH (kernel, plan->launches.items[i].parts) {
            if ((*kernel)->stores.count &&
                use_of(&uses, (*kernel)->stores.items->buffer)->writers.count == 1)
                find_reusable(cx, plan, i, *kernel);
            EACH_OPERAND (view, kernel_outputs(*kernel))
                if (view->buffer->kind == BUFFER_TEMPORARY && view->buffer->replaces)
                    take_over(view->buffer, view->buffer->replaces);
        }
}
