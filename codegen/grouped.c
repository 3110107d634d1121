// A grouped product: a block finds its group and its tile, and calls the prelude's template.
#include "codegen/emitter.h"
#include "ir/dots.h"
#include "ir/routine.h"

enum { GROUP, ROW, COLUMN };

// C for the address of a matrix's element. Each index is C, or NULL for zero.
static const char *address(Emitter *em, const View *view, const char *const *at) {
    const char *text = format(em->cx, "&%s", place_text(em, view->buffer, view->offset));
    for (int d = GROUP; d <= COLUMN; d++)
        if (at[d] && !is_int(view->size[d], 1))
            text = format(em->cx, "%s + %s%s", text, at[d],
                          is_int(view->stride[d], 1)
                              ? ""
                              : format(em->cx, " * (long long)%s", value(em, view->stride[d])));
    return text;
}

static void declare_factor(Emitter *em, const char *name, const View *view, int depth,
                           bool is_by_columns, const char *const *at, const char *sides) {
    line(em, "const Factor<%s, /*ALONG_DEPTH=*/%s> %s = {%s, %s, %s};",
         element_type(view->buffer->dtype), is_by_columns == (depth == ROW) ? "true" : "false",
         name, address(em, view, at), bare_value(em, view->stride[is_by_columns ? COLUMN : ROW]),
         sides);
}

static const char *int_text(Emitter *em, Expr *size) {
    return size->hi > INT32_MAX ? format(em->cx, "(int)%s", value(em, size)) : value(em, size);
}

void emit_grouped(Emitter *em, const Kernel *kernel) {
    Context *cx = em->cx;
    const View *operands = kernel->routine->operands, *a = &operands[GROUPED_A],
               *b = &operands[GROUPED_B], *ends = &operands[GROUPED_ENDS],
               *result = &operands[GROUPED_RESULT];
    em->schedule = &kernel->schedule;
    GroupTiles tiles = group_tiles(cx, kernel->routine);
    const char *rows = int_text(em, a->size[ROW]), *depth = int_text(em, a->size[COLUMN]),
               *groups = int_text(em, ends->size[0]);
    const char *ends_start = format(cx, "&%s", place_text(em, ends->buffer, ends->offset));
    const char *each = int_text(em, index_mul(cx, tiles.rows, tiles.columns));
    line(em, "const TilePlace tile(blockIdx.x%s, %s, %s);",
         tiles.divides_depth ? format(cx, " %% %s", each) : "", int_text(em, tiles.rows),
         int_text(em, tiles.columns));
    line(em, "const int column = %d * tile.column;", GROUP_TILE);
    const char *start = NULL, *end = rows;
    if (tiles.divides_depth) {
        line(em, "const Span span = find_group(%s, %s, %s, blockIdx.x / %s);", ends_start, groups,
             depth, each);
        line(em, "const int row = %d * tile.row, depth = span.end - span.first;", GROUP_TILE);
        start = "span.first";
    } else {
        line(em, "const Span span = find_tile(%s, %s, %s, tile.row);", ends_start, groups, rows);
        line(em, "if (span.first == span.end) return;");
        line(em, "const int row = span.first, depth = span.group < %s ? %s : 0;", groups, depth);
        end = "span.end";
    }
    declare_factor(em, "left", a, COLUMN, tiles.divides_depth, (const char *[]){NULL, "row", start},
                   format(cx, "%s - row", end));
    declare_factor(em, "right", b, ROW, is_int(b->stride[ROW], 1) && !is_int(b->size[ROW], 1),
                   (const char *[]){"span.group", start, "column"},
                   format(cx, "%s - column", int_text(em, b->size[COLUMN])));
    int stages = kernel->schedule.unroll;
    shared_array(em, "tiles", "uint4", PACKET_BYTES, stages * GROUP_STAGE_BYTES / PACKET_BYTES);
    bool has_tensor_cores = is_narrow(a->buffer->dtype) && em->plan->target.arch >= 80;
    line(em,
         "multiply_group</*STAGES=*/%d, /*TENSOR_CORES=*/%s>(%s, %s, left, right, depth, tiles);",
         stages, has_tensor_cores ? "true" : "false",
         address(em, result, (const char *[]){"span.group", "row", "column"}),
         bare_value(em, result->stride[ROW]));
}
