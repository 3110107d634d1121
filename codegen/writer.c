// Lines, scopes and names of the emitted text.
#include "codegen/emitter.h"

#include <string.h>

enum { INDENT = 4 };

static void write_line(Emitter *em, const char *before, const char *pattern, va_list args,
                       const char *after) {
    text_printf(em->cx, &em->text, "%*s%s", INDENT * em->scope->depth, "", before);
    text_vprintf(em->cx, &em->text, pattern, args);
    text_add(em->cx, &em->text, after);
    text_add(em->cx, &em->text, "\n");
}

void line(Emitter *em, const char *pattern, ...) {
    va_list args;
    va_start(args, pattern);
    write_line(em, "", pattern, args, "");
    va_end(args);
}

void comment(Emitter *em, const char *pattern, ...) {
    if (em->text.length > 1 && em->text.data[em->text.length - 2] != '{')
        text_printf(em->cx, &em->text, "\n");
    va_list args;
    va_start(args, pattern);
    write_line(em, "// ", pattern, args, "");
    va_end(args);
}

void open_bare(Emitter *em) {
    Scope scope = {em->scope, em->bound.count, em->scope->depth, .has_step = em->scope->has_step};
    em->scope = CLONE(em->cx, scope);
}

void open_scope(Emitter *em, const char *pattern, ...) {
    va_list args;
    va_start(args, pattern);
    write_line(em, "", pattern, args, strcmp(pattern, "%s") != 0 ? " {" : "{");
    va_end(args);
    open_bare(em);
    em->scope->depth++;
}

void open_if(Emitter *em, const char *condition) {
    if (condition)
        open_scope(em, "if (%s)", condition);
    else
        open_bare(em);
}

// Returns whether the scope had braces.
static bool leave_scope(Emitter *em) {
    Scope *left = em->scope;
    while (em->bound.count > left->bound)
        map_put(em->cx, &em->names, em->bound.items[--em->bound.count], NULL);
    left->end = em->variables.count;
    em->scope = left->parent;
    return left->depth > em->scope->depth;
}

void open_else(Emitter *em) {
    leave_scope(em);
    open_scope(em, "} else");
}

void close_scope(Emitter *em) {
    if (leave_scope(em))
        line(em, "}");
}

void close_scopes(Emitter *em, int count) {
    while (count--)
        close_scope(em);
}

const char *open_unrolled(Emitter *em, const char *counter, int count) {
    if (count == 1) {
        open_bare(em);
        return "0";
    }
    line(em, "#pragma unroll");
    open_scope(em, "for (int %s = 0; %s < %d; %s++)", counter, counter, count, counter);
    return counter;
}

const char *open_elements(Emitter *em) {
    const char *element = open_unrolled(em, "element", em->schedule->vector);
    bind_axis(em, SLOT_ELEMENT, element);
    return element;
}

const char *subscript(const Emitter *em, const char *index, int count) {
    return count > 1 ? format(em->cx, "[%s]", index) : "";
}

const char *dimension(const Emitter *em, int count) {
    return subscript(em, format(em->cx, "%d", count), count);
}

const char *scaled_sum(const Emitter *em, const char *a, int scale, const char *b) {
    if (!strcmp(a, "0"))
        return b;
    if (scale != 1)
        a = format(em->cx, strchr(a, '+') ? "(%s) * %d" : "%s * %d", a, scale);
    return strcmp(b, "0") != 0 ? format(em->cx, "%s + %s", a, b) : a;
}

// Variables and arguments are written as marks, which codegen/launch.c replaces.
const char *fresh_name(Emitter *em, const char *stem) {
    const Scope *braces = em->scope;
    while (braces->parent && braces->parent->depth == braces->depth)
        braces = braces->parent;
    PUSH(em->cx, em->variables, (Variable){stem, braces});
    return format(em->cx, "@v%d@", em->variables.count - 1);
}

const char *name_after(Emitter *em, const Expr *e, const char *role) {
    const char *node = e->op == OP_LOAD ? e->buffer->memory->name : e->name;
    if (e->op != OP_LOAD && (!node || e->is_part) && !role)
        role = e->op == OP_REDUCE                              ? reduce_name(e->detail)
               : e->dtype == DT_INDEX                          ? "index"
               : e->op == OP_CAST                              ? dtype_name(e->dtype)
               : e->op == OP_MUL_ROUNDED                       ? "mul"
               : e->op == OP_DIV_FAST || e->op == OP_DIV_COUNT ? "div"
               : e->dtype == DT_BOOL                           ? "test"
                                                               : op_info(e->op)->name;
    node = node ? safe_name(em->cx, node) : NULL;
    return fresh_name(em, !node ? role : role ? format(em->cx, "%s_%s", node, role) : node);
}

void bind(Emitter *em, Expr *e, const char *text) {
    if (!map_get(&em->names, e))
        PUSH(em->cx, em->bound, e);
    map_put(em->cx, &em->names, e, text);
}

const char *buffer_name(Emitter *em, Buffer *buffer) {
    BufferList *buffers = &em->launch->buffers;
    buffer = buffer->memory;
    int at = 0;
    while (at < buffers->count && buffers->items[at] != buffer)
        at++;
    if (at == buffers->count)
        PUSH(em->cx, *buffers, buffer);
    return format(em->cx, "@b%d@", at);
}

const char *symbol_name(Emitter *em, int symbol) {
    IntList *symbols = &em->launch->symbols;
    int at = 0;
    while (at < symbols->count && symbols->items[at] != symbol)
        at++;
    if (at == symbols->count)
        PUSH(em->cx, *symbols, symbol);
    return format(em->cx, "@s%d@", at);
}

const char *shared_array(Emitter *em, const char *name, const char *type, int bytes, int count) {
    int start = em->shared_bytes;
    em->shared_bytes += shared_array_bytes(bytes, count);
    line(em, "auto *const %s = shared_array<%s, %d, /*FROM=*/%d, /*TO=*/%d>();", name, type, count,
         start, em->shared_bytes);
    em->launch->shared_bytes = MAX(em->launch->shared_bytes, em->shared_bytes);
    em->launch->synchronizes = true;
    return name;
}
