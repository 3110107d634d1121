// The printed form of expressions, schedules and plans: what `--emit ir` shows after each pass.
#include "ir/external.h"
#include "ir/index.h"
#include "ir/plan.h"
#include "ir/scan_sort.h"

#include <string.h>

#include <inttypes.h>

typedef struct {
    Context *cx;
    Text *lines; // where values get a line each; NULL prints them nested
    Map names;
    int count;
} Printer;

static const char *show(Printer *printer, Expr *e);

static const char *show_operand(Printer *printer, Expr *e) {
    bool compound = e->op == OP_SUM || e->op == OP_QUOTIENT || e->op == OP_MODULO;
    return format(printer->cx, compound ? "(%s)" : "%s", show(printer, e));
}

static const char *axes_text(Context *cx, AxisSet axes) {
    Text text = {0};
    EACH_AXIS (slot, axes)
        text_printf(cx, &text, "%si%d", text.length ? ", " : "", slot);
    return text_string(&text);
}

static const char *show_sum(Printer *printer, Expr *e) {
    Context *cx = printer->cx;
    Text text = {0};
    for (int i = 0; i < e->count; i++) {
        uint64_t magnitude = e->coefs[i] < 0 ? -(uint64_t)e->coefs[i] : (uint64_t)e->coefs[i];
        text_add(cx, &text, e->coefs[i] < 0 ? (i ? " - " : "-") : i ? " + " : "");
        if (magnitude != 1)
            text_printf(cx, &text, "%" PRIu64 "*", magnitude);
        text_add(cx, &text, show_operand(printer, e->args[i]));
    }
    if (e->value.i)
        text_printf(cx, &text, " %c %" PRIu64, e->value.i < 0 ? '-' : '+',
                    e->value.i < 0 ? -(uint64_t)e->value.i : (uint64_t)e->value.i);
    return text.data;
}

static const char *show_call(Printer *printer, Expr *e) {
    Context *cx = printer->cx;
    Text text = {0};
    if (e->op == OP_REDUCE)
        text_printf(cx, &text, "%s<%s>", reduce_name(e->detail), axes_text(cx, reduced_axes(e)));
    else if (e->op == OP_RESULT || e->op == OP_RANDOM)
        text_printf(cx, &text, "%s<%d>", op_info(e->op)->name, e->detail);
    else
        text_add(cx, &text, e->op == OP_CAST ? dtype_name(e->dtype) : op_info(e->op)->name);
    for (int i = 0; i < e->count; i++)
        text_printf(cx, &text, "%s%s", i ? ", " : "(", show(printer, e->args[i]));
    text_append(cx, &text, ")", 1);
    return text.data;
}

static const char *show_node(Printer *printer, Expr *e) {
    Context *cx = printer->cx;
    const char *text = NULL;
    switch (e->op) {
    case OP_CONST:
        if (e->dtype == DT_BOOL)
            return e->value.i ? "true" : "false";
        return is_float(e->dtype) ? float_text(cx, e->value.f, e->dtype != DT_F64)
                                  : format(cx, "%" PRId64, e->value.i);
    case OP_SYMBOL: return cx->symbols.items[e->detail].name;
    case OP_AXIS: return format(cx, "i%d", e->detail);
    case OP_SUM: return show_sum(printer, e);
    case OP_PRODUCT:
    case OP_QUOTIENT:
    case OP_MODULO:
        text = show_operand(printer, e->args[0]);
        for (int i = 1; i < e->count; i++)
            text = format(
                cx, e->op != OP_PRODUCT && e->args[i]->op == OP_PRODUCT ? "%s%s(%s)" : "%s%s%s",
                text,
                e->op == OP_PRODUCT    ? "*"
                : e->op == OP_QUOTIENT ? "//"
                                       : "%",
                show_operand(printer, e->args[i]));
        return text;
    case OP_LOAD: return format(cx, "%s[%s]", e->buffer->name, show(printer, e->args[0]));
    default: return show_call(printer, e);
    }
}

static const char *show(Printer *printer, Expr *e) {
    const char *text = map_get(&printer->names, e);
    if (text)
        return text;
    text = show_node(printer, e);
    if (printer->lines && (e->op >= OP_CHECKED || e->depth > 6)) {
        text_printf(printer->cx, printer->lines, "  %%%d: %s = %s\n", printer->count,
                    dtype_name(e->dtype), text);
        text = format(printer->cx, "%%%d", printer->count++);
    }
    map_put(printer->cx, &printer->names, e, text);
    return text;
}

const char *expr_text(Context *cx, Expr *e) {
    return show(&(Printer){.cx = cx}, e);
}

const char *sizes_text(Context *cx, Expr *const *sizes, int count) {
    Text text = {0};
    for (int i = 0; i < count; i++)
        text_printf(cx, &text, "%s%s", i ? ", " : "", expr_text(cx, sizes[i]));
    return format(cx, "[%s]", text_string(&text));
}

const char *schedule_text(Context *cx, const Kernel *kernel) {
    const Schedule *s = &kernel->schedule;
    const ScanSort *work = kernel->scan_sort;
    if (work)
        return format(cx, "%s team=%d items=%d chunks=%" PRId64, phase_name(work->phase),
                      work->team, work->items, example_of(cx, work->chunks));
    if (kernel->kind == KERNEL_ATTENTION)
        return format(cx, "attention warps=%d cluster=%d splits=%" PRId64 " blocks=%" PRId64,
                      block_threads(s) / WARP, s->cluster, example_of(cx, s->splits),
                      example_of(cx, s->blocks));
    if (kernel->kind == KERNEL_GROUPED)
        return format(cx, "grouped stages=%d blocks=%" PRId64, s->unroll,
                      example_of(cx, s->blocks));
    Text text = {0};
    text_add(cx, &text, preset_name(s->preset));
    // The later numbers are rarely set.
#define NUMBER(word, member, most)                                                                 \
    if (s->member || offsetof(Schedule, member) <= offsetof(Schedule, occupancy))                  \
        text_printf(cx, &text, " " word "=%d", s->member);
#define SIZE(word, member, most)                                                                   \
    text_printf(cx, &text, " " word "=%" PRId64, example_of(cx, s->member));
#include "ir/schedule.def"
    return text.data;
}

static const char *view_text(Context *cx, const View *view) {
    const char *offset =
        is_int(view->offset, 0) ? "" : format(cx, " + %s", expr_text(cx, view->offset));
    return format(cx, "%s%s: %s%s%s", view->buffer->name, offset, dtype_name(view->buffer->dtype),
                  sizes_text(cx, view->size, view->rank), sizes_text(cx, view->stride, view->rank));
}

static void print_call(Context *cx, Text *out, const Routine *routine) {
    const RoutineRow *row = routine->row;
    text_printf(cx, out, "call %s%s", row->name,
                routine->arguments ? arguments_text(cx, routine, routine->arguments->items) : "");
    for (int slot = 0; slot < row->attribute_count; slot++) {
        const char *name = row->attributes[slot].name;
        if (!strchr(name, '?') || !is_int(routine->attributes[slot], 0))
            text_printf(cx, out, " %.*s=%s", (int)strcspn(name, "?"), name,
                        expr_text(cx, routine->attributes[slot]));
    }
    text_printf(cx, out, "\n");
}

static void print_operands(Context *cx, Text *out, const Kernel *kernel) {
    EACH_OPERAND (view, kernel_inputs(kernel))
        text_printf(cx, out, "  reads %s\n", view_text(cx, view));
    EACH_OPERAND (view, kernel_outputs(kernel))
        text_printf(cx, out, "  writes %s\n", view_text(cx, view));
}

static void print_kernel(Context *cx, Text *out, const Kernel *kernel) {
    static const char *const modes[] = {"=", "+=", "*=", "max=", "min=", "partial+="};
    text_printf(cx, out, "kernel");
    EACH_AXIS (slot, kernel_axes(kernel))
        text_printf(cx, out, " i%d<%s", slot, expr_text(cx, kernel->extent[slot]));
    text_printf(cx, out, "\n");
    if (kernel->schedule.vector)
        text_printf(cx, out, "  schedule %s\n", schedule_text(cx, kernel));
    Printer printer = {.cx = cx, .lines = out};
    EACH (store, kernel->stores) {
        const char *value = show(&printer, store->value), *offset = show(&printer, store->offset);
        const char *mask =
            is_int(store->mask, 1) ? "" : format(cx, " if %s", show(&printer, store->mask));
        text_printf(cx, out, "  %s[%s] %s %s%s\n", store->buffer->name, offset, modes[store->mode],
                    value, mask);
    }
}

void plan_print(Context *cx, Text *out, const Plan *plan) {
    EACH (guard, cx->guards)
        text_printf(cx, out, "guard %s\n", expr_text(cx, *guard));
    EACH (kernel, plan->kernels) {
        if ((*kernel)->routine)
            print_call(cx, out, (*kernel)->routine);
        else if ((*kernel)->kind == KERNEL_SCAN_SORT)
            text_printf(cx, out, "%s\n", (*kernel)->scan_sort->op == ROW_SORT ? "sort" : "scan");
        else
            print_kernel(cx, out, *kernel);
        print_operands(cx, out, *kernel);
    }
    EACH (launch, plan->launches)
        if (launch->threads)
            text_printf(cx, out, "launch %s: %s blocks of %d threads\n", launch->name,
                        expr_text(cx, launch->blocks), launch->threads);
    EACH (port, plan->outputs)
        text_printf(cx, out, "return %s\n",
                    port->view.buffer ? view_text(cx, &port->view)
                    : port->number    ? expr_text(cx, port->number)
                                      : "None");
}
