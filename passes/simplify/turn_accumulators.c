// Atomic additions are fast where neighbouring threads add to neighbouring addresses. A scatter
// whose indices pick along the fastest dimension never does that, so its sum is kept with a
// dimension fastest that no index picks along.
#include "ir/uses.h"
#include "passes/schedule/schedule.h"
#include "passes/simplify/simplify.h"

// On an H100, turning made the backward of resizing 3 to 6 times as fast, at 16 writes to an
// element. A whole dimension did better than 4 or 8 of its points.
enum { FEWEST_CHANNELS = 8, WRITES_TO_AN_ELEMENT = 4 };

// The dimension that becomes the fastest.
typedef struct {
    Rewriter rewriter;
    const Buffer *buffer;
    Expr *stride, *size;
} Turn;

static Expr *turned(const Turn *turn, Expr *offset) {
    Context *cx = turn->rewriter.cx;
    Expr *span = index_mul(cx, turn->stride, turn->size);
    Expr *channel = index_mod(cx, index_div(cx, offset, turn->stride), turn->size),
         *place = index_mul(cx, index_mod(cx, offset, turn->stride), turn->size);
    return index_add(cx, index_mul(cx, index_div(cx, offset, span), span),
                     index_add(cx, place, channel));
}

static Expr *load_turned(Rewriter *rewriter, Expr *e) {
    const Turn *turn = (Turn *)rewriter;
    return e->op == OP_LOAD && e->buffer == turn->buffer
               ? expr_load(rewriter->cx, e->buffer, turned(turn, e->args[0]))
               : e;
}

// The fastest dimension that the scatter runs along without an index.
static void find_channels(Context *cx, const Kernel *scatter, Turn *turn) {
    Expr *offset = scatter->stores.items->offset;
    EACH_AXIS (slot, offset->axes) {
        Expr *stride = index_stride(cx, offset, slot), *size = scatter->extent[slot];
        if (stride && stride->lo > 0 &&
            (!turn->stride || planned(cx, stride) < planned(cx, turn->stride))) {
            turn->stride = stride;
            turn->size = size;
        }
    }
}

static bool is_worth_turning(Context *cx, const Target *target, const Uses *uses, Turn *turn) {
    const Use *use = use_of(uses, turn->buffer);
    double writes = 0;
    EACH (step, use->writers) {
        const Kernel *kernel = uses->steps.items[*step];
        if (kernel->kind != KERNEL_LOOPS)
            return false;
        if (kernel->stores.items->mode != STORE_ADD)
            continue;
        writes += planned(cx, kernel_extent(cx, kernel, kernel->stores.items->domain));
        find_channels(cx, kernel, turn);
    }
    return turn->stride && !is_int(turn->stride, 1) && planned(cx, turn->size) >= FEWEST_CHANNELS &&
           index_exact_div(cx, turn->buffer->elements, index_mul(cx, turn->stride, turn->size)) &&
           writes >= MAX(launch_as_bytes(target) / 4,
                         WRITES_TO_AN_ELEMENT * planned(cx, turn->buffer->elements)) &&
           EVERY(step, use->readers, uses->steps.items[*step]->kind == KERNEL_LOOPS);
}

void turn_accumulators(Context *cx, Plan *plan) {
    Uses uses = find_uses(cx, plan);
    EACH (buffer, plan->buffers) {
        const Use *use = use_of(&uses, *buffer);
        Turn turn = {{.cx = cx, .after = load_turned}, *buffer};
        if ((*buffer)->kind != BUFFER_TEMPORARY || use->writers.count < 2 ||
            !is_worth_turning(cx, &plan->target, &uses, &turn))
            continue;
        EACH (step, use->writers) {
            Store *store = plan->kernels.items[*step]->stores.items;
            store->offset = turned(&turn, store->offset);
        }
        EACH (step, use->readers)
            kernel_rewrite(plan->kernels.items[*step], &turn.rewriter);
    }
}
