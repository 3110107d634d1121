// A plan's buffers.
#include "ir/plan.h"

#include "ir/index.h"

#include <string.h>

const char *safe_name(Context *cx, const char *name) {
    enum { LONGEST = 40 };
    char *safe = arena_string(cx, name, strnlen(name, LONGEST));
    for (char *c = safe; *c; c++)
        if (!strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", *c))
            *c = '_';
    return safe;
}

Buffer *buffer_new(Context *cx, const char *name, DType dtype, Expr *elements, int node) {
    Buffer *buffer = NEW(cx, Buffer);
    *buffer = (Buffer){.id = -1,
                       .name = safe_name(cx, name),
                       .dtype = dtype,
                       .elements = elements,
                       .node = node,
                       .origin = index_const(cx, 0),
                       .alignment = PACKET_BYTES,
                       .memory = buffer};
    return buffer;
}

Buffer *plan_adopt(Context *cx, Plan *plan, Buffer *buffer) {
    buffer->id = plan->buffers.count;
    PUSH(cx, plan->buffers, buffer);
    return buffer;
}

Buffer *plan_add_buffer(Context *cx, Plan *plan, const char *name, DType dtype, Expr *elements,
                        int node) {
    return plan_adopt(cx, plan, buffer_new(cx, name, dtype, elements, node));
}

Buffer *plan_add_version(Context *cx, Plan *plan, Buffer *replaced) {
    replaced->is_mutated = true;
    Buffer *version = arena_copy(cx, replaced, 1, sizeof *replaced);
    version->replaces = replaced;
    return plan_adopt(cx, plan, version);
}

bool has_role(const Plan *plan, const Buffer *buffer, InputRole role) {
    bool has = plan->roles && buffer->kind == BUFFER_INPUT;
    for (int i = 0; has && i < plan->inputs.count; i++)
        has = plan->inputs.items[i].view.buffer != buffer->memory || plan->roles[i] == role;
    return has;
}

const char *preset_name(Preset preset) {
    static const char *const names[PRESET_COUNT] = {"map",       "tile",   "row",
                                                    "split-row", "column", "mma"};
    return names[preset];
}
