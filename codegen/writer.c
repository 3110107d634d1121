// Lines, scopes and names of the emitted text.
#include "codegen/emitter.h"

#include <string.h>

enum { INDENT = 4 };

static void write_line(Emitter *em, const char *before, const char *pattern, va_list args,
                       const char *after) {
    text_printf(em->cx, &em->text, "%*s%s", INDENT * (em->scopes.count + 1), "", before);
    text_vprintf(em->cx, &em->text, pattern, args);
    text_printf(em->cx, &em->text, "%s\n", after);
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

void open_scope(Emitter *em, const char *pattern, ...) {
    va_list args;
    va_start(args, pattern);
    write_line(em, "", pattern, args, strcmp(pattern, "%s") != 0 ? " {" : "{");
    va_end(args);
    PUSH(em->cx, em->scopes, em->bound.count);
}

static void leave_scope(Emitter *em) {
    for (int mark = em->scopes.items[--em->scopes.count]; em->bound.count > mark;)
        map_put(em->cx, &em->names, em->bound.items[--em->bound.count], NULL);
}

void open_else(Emitter *em) {
    leave_scope(em);
    open_scope(em, "} else");
}

void close_scope(Emitter *em) {
    leave_scope(em);
    line(em, "}");
}

void open_unrolled(Emitter *em, const char *counter, int count) {
    line(em, "#pragma unroll");
    open_scope(em, "for (int %s = 0; %s < %d; %s++)", counter, counter, count, counter);
}

void open_elements(Emitter *em) {
    open_unrolled(em, "element", em->schedule->vector);
    if (em->schedule->vector > 1)
        bind(em, em->mapping.axis[SLOT_ELEMENT], "element");
}

const char *fresh_name(Emitter *em, const char *stem) {
    return format(em->cx, "%s_%d", stem, em->names_made++);
}

void bind(Emitter *em, Expr *e, const char *text) {
    if (!map_get(&em->names, e))
        PUSH(em->cx, em->bound, e);
    map_put(em->cx, &em->names, e, text);
}

// Arguments are written as marks, which codegen/launch.c replaces with or without their names.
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

const char *load_name(Emitter *em, Buffer *buffer) {
    return fresh_name(em, format(em->cx, "from_%s", buffer_name(em, buffer)));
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

const char *shared_array(Emitter *em, const char *stem, const char *type, int bytes, int count) {
    const char *name = fresh_name(em, stem);
    line(em, "%s *const %s = (%s *)(shared_memory() + %d);", type, name, type, em->shared_bytes);
    em->shared_bytes += shared_array_bytes(bytes, count);
    em->launch->shared_bytes = MAX(em->launch->shared_bytes, em->shared_bytes);
    em->launch->synchronizes = true;
    return name;
}
