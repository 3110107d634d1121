// The bytes of a bundle, as docs/bundle-format.md describes them. Each function both writes and
// reads its part, so the two cannot drift apart. What a version stores is fixed for good: a new
// field needs a new FORMAT_VERSION, and is read only from files that have it.
#include "ir/external.h"
#include "ir/polynomial.h"
#include "ir/walk.h"
#include "runtime/bundle/bundle.h"

#include <endian.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { FORMAT_VERSION = 2 };

static const char magic[8] = {'\x89', 'F', 'X', 'C', 'C', '\r', '\n', '\0'};

typedef struct {
    char magic[sizeof magic];
    uint64_t version, checksum;
} Header;

// From version 2 the body starts with its own length, and blobs follow it.
enum { LENGTH_BYTES = sizeof(uint64_t), BLOB_ALIGNMENT = 256 };

// Stored kernels have these numbers compiled in, and the enumerations are stored as they are.
_Static_assert(offsetof(Control, random_state) == 0 && offsetof(Control, random_readers) == 8 &&
                   offsetof(Control, bad_node) == 12 && offsetof(Control, bad_index) == 16 &&
                   offsetof(Control, tickets) == 24 && MAX_TICKETS >= 16384,
               "bundles need the control block as it was; add to its end");
_Static_assert(BUFFER_TEMPORARY == 0 && BUFFER_INPUT == 1 && BUFFER_OUTPUT == 2 && STEP_CALL == 0 &&
                   STEP_KERNEL == 1 && STEP_EXTERNAL == 2 && ARGUMENT_LIST == 5 &&
                   INPUT_DONATED == 1 && INPUT_CONSTANT == 2,
               "bundles store kinds and roles by number");

// The ops of size expressions, by their stored number; add to the end.
static const Op stored_ops[] = {
    OP_CONST,     OP_SYMBOL, OP_SUM,   OP_PRODUCT, OP_QUOTIENT, OP_MODULO, OP_CAST,
    OP_SELECT,    OP_ADD,    OP_SUB,   OP_MUL,     OP_DIV,      OP_FMOD,   OP_FLOOR_DIV,
    OP_REMAINDER, OP_POW,    OP_MAX,   OP_MIN,     OP_NEG,      OP_ABS,    OP_AND,
    OP_OR,        OP_XOR,    OP_NOT,   OP_SHL,     OP_SHR,      OP_EQ,     OP_NE,
    OP_LT,        OP_LE,     OP_FLOOR, OP_CEIL,    OP_TRUNC,    OP_ROUND,  OP_SQRT,
    OP_RSQRT,     OP_EXP,    OP_LOG,   OP_LOG2,    OP_WITHIN,   OP_SIN,    OP_COS,
    OP_TAN,       OP_ASIN,   OP_ACOS,  OP_ATAN,    OP_SINH,     OP_COSH,   OP_TANH,
};

typedef struct {
    Context *cx;
    bool reads;
    bool is_copy;     // the bytes stay in this process, so they are trusted and may say more
    uint64_t version; // of the file; only the latest is written
    const char *name;
    Text out;
    const char *at, *end;
    const Signature *signature; // the program's
    int image_count;
    Map numbers;          // writing: one more than the number of each expression so far
    ExprList expressions; // reading: those so far
    int depth;
} Codec;

static void require(const Codec *c, bool holds) {
    if (holds || c->is_copy)
        return;
    if (c->reads)
        fail(c->cx, FAIL_GRAPH, "the bundle '%s' is damaged; copy or compile it again", c->name);
    fail(c->cx, FAIL_UNSUPPORTED,
         "a bundle cannot hold this graph's plan; please report the graph");
}

static int64_t code_integer(Codec *c, int64_t value, int64_t least, int64_t most) {
    enum { BITS = 7, MORE = 1 << BITS };
    uint64_t folded = c->reads ? 0 : (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
    for (int shift = 0, byte = MORE; byte & MORE; shift += BITS) {
        if (c->reads) {
            require(c, c->at < c->end && shift < 64);
            byte = (unsigned char)*c->at++;
            folded |= (uint64_t)(byte % MORE) << shift;
        } else {
            byte = (int)((folded >> shift) % MORE) | (folded >> shift >= MORE ? MORE : 0);
            text_append(c->cx, &c->out, &(char){(char)byte}, 1);
        }
    }
    value = (int64_t)(folded >> 1 ^ (folded & 1 ? UINT64_MAX : 0));
    require(c, value >= least && value <= most);
    return value;
}

// Writing must assign nothing, since threads share the program.
#define ASSIGN(c, field, value)                                                                    \
    do {                                                                                           \
        __typeof__(value) coded = (value);                                                         \
        if ((c)->reads)                                                                            \
            (field) = (__typeof__(field))coded;                                                    \
    } while (0)
#define INTEGER(c, field, least, most) ASSIGN(c, field, code_integer(c, field, least, most))
#define FLAG(c, field) INTEGER(c, field, 0, 1)
#define NATURAL(c, field) INTEGER(c, field, 0, INT32_MAX)
#define WIDE(c, field) INTEGER(c, field, INT64_MIN, INT64_MAX)
#define STRING(c, field) ASSIGN(c, field, code_string(c, field))
#define EXPRESSION(c, field) ASSIGN(c, field, code_expression(c, field))
#define ARRAY(c, field, count)                                                                     \
    ASSIGN(c, field, room_for(c, (size_t)(count), sizeof(__typeof__(*(field)))))
// Its length; the caller goes on to the items.
#define LIST(c, vec)                                                                               \
    do {                                                                                           \
        ASSIGN(c, (vec).count, code_length(c, (size_t)(vec).count));                               \
        ARRAY(c, (vec).items, (vec).count);                                                        \
    } while (0)

static void *room_for(const Codec *c, size_t count, size_t size) {
    return c->reads ? arena_alloc(c->cx, count, size) : NULL;
}

// Every item takes a byte at least, which bounds what a damaged length can allocate.
static size_t code_length(Codec *c, size_t length) {
    length = (size_t)code_integer(c, (int64_t)length, 0, INT32_MAX);
    require(c, !c->reads || length <= (size_t)(c->end - c->at));
    return length;
}

static const char *code_bytes(Codec *c, const char *bytes, size_t length) {
    if (!c->reads) {
        text_append(c->cx, &c->out, bytes, length);
        return bytes;
    }
    c->at += length;
    return arena_string(c->cx, c->at - length, length);
}

static const char *code_string(Codec *c, const char *text) {
    text = text ? text : "";
    return code_bytes(c, text, code_length(c, strlen(text)));
}

// The public numbers, but for the dtype of sizes, whose own would move with each new dtype.
static DType code_dtype(Codec *c, DType dtype, bool may_be_index) {
    int64_t number =
        code_integer(c, dtype == DT_INDEX ? -1 : (int)dtype, -may_be_index, DT_INDEX - 1);
    return number < 0 ? DT_INDEX : (DType)number;
}

static Op code_op(Codec *c, Op op) {
    if (c->is_copy)
        return (Op)code_integer(c, op, 0, OP_COUNT - 1);
    int number = COUNT_OF(stored_ops) - 1;
    while (number >= 0 && stored_ops[number] != (op == OP_MUL_ROUNDED ? OP_MUL : op))
        number--;
    return stored_ops[code_integer(c, number, 0, COUNT_OF(stored_ops) - 1)];
}

static bool is_well_formed(const Expr *e, int symbol_count) {
    switch (e->op) {
    case OP_CONST: return !e->count;
    case OP_SYMBOL: return !e->count && e->detail < symbol_count && e->dtype == DT_INDEX;
    case OP_SUM:
    case OP_PRODUCT: return e->count > 0;
    case OP_CAST: return e->count == 1;
    case OP_SELECT: return e->count == 3;
    default: break;
    }
    if (!is_table_op(e->op))
        return e->count == 2;
    const OpInfo *info = op_info(e->op);
    return e->count == info->operands && e->count > 0 &&
           (is_float(e->args[0]->dtype) ? info->float_text : info->integer_text);
}

static Expr *code_expression(Codec *c, Expr *e) {
    int64_t known = code_integer(c, c->reads ? 0 : map_get_int(&c->numbers, e), 0,
                                 c->reads ? c->expressions.count : INT32_MAX);
    if (known)
        return c->reads ? c->expressions.items[known - 1] : e;
    Expr shape = c->reads ? (Expr){0} : *e;
    ASSIGN(c, shape.op, code_op(c, shape.op));
    ASSIGN(c, shape.dtype, code_dtype(c, shape.dtype, true));
    NATURAL(c, shape.detail);
    WIDE(c, shape.value.i);
    INTEGER(c, shape.count, 0, MAX_TERMS);
    ARRAY(c, shape.args, shape.count);
    if (shape.op == OP_SUM)
        ARRAY(c, shape.coefs, shape.count);
    require(c, ++c->depth <= MAX_DEPTH);
    for (int i = 0; i < shape.count; i++) {
        if (shape.op == OP_SUM)
            WIDE(c, ((int64_t *)shape.coefs)[i]);
        EXPRESSION(c, shape.args[i]);
    }
    c->depth--;
    require(c, is_well_formed(&shape, c->signature->graph->symbols.count));
    if (c->reads) {
        e = expr_intern(c->cx, shape);
        require(c, e->depth <= MAX_DEPTH);
        PUSH(c->cx, c->expressions, e);
    } else {
        map_put_int(c->cx, &c->numbers, e, (int)c->numbers.count + 1);
    }
    return e;
}

static void code_name(Codec *c, const char **name, Location *at) {
    STRING(c, *name);
    NATURAL(c, at->line);
    NATURAL(c, at->column);
}

static void code_export(Codec *c, Graph *graph) {
    EACH (symbol, graph->symbols) {
        FLAG(c, symbol->has_range);
        WIDE(c, symbol->lo);
        WIDE(c, symbol->hi);
    }
    EACH (parameter, graph->parameters)
        if (code_integer(c, parameter->target != NULL, 0, 1))
            STRING(c, parameter->target);
    LIST(c, graph->output_names);
    EACH (named, graph->output_names) {
        NATURAL(c, named->position);
        STRING(c, named->name);
    }
    INTEGER(c, graph->held_count, 0, graph->parameters.count);
}

static void code_graph(Codec *c, Graph *graph) {
    STRING(c, graph->source.name);
    LIST(c, graph->symbols);
    EACH (symbol, graph->symbols) {
        code_name(c, &symbol->name, &symbol->at);
        FLAG(c, symbol->is_stated);
        WIDE(c, symbol->stated);
    }
    LIST(c, graph->parameters);
    EACH (parameter, graph->parameters)
        code_name(c, &parameter->name, &parameter->at);
    LIST(c, graph->nodes);
    EACH (node, graph->nodes)
        code_name(c, &node->name, &node->at);
    ARRAY(c, graph->result, 1);
    ASSIGN(c, graph->result->kind,
           code_integer(c, graph->result->kind == TERM_LIST, 0, 1) ? TERM_LIST : TERM_NAME);
    if (c->version >= 2)
        code_export(c, graph);
}

static void code_ranges(Codec *c, Symbol **ranges) {
    const Graph *graph = c->signature->graph;
    ARRAY(c, *ranges, graph->symbols.count);
    for (int i = 0; i < graph->symbols.count; i++) {
        ASSIGN(c, (*ranges)[i].name, graph->symbols.items[i].name);
        WIDE(c, (*ranges)[i].lo);
        WIDE(c, (*ranges)[i].hi);
        if (c->reads && c->cx->symbols.count == i) // variants of any ranges share expressions
            PUSH(c->cx, c->cx->symbols, (Symbol){(*ranges)[i].name, INT64_MIN, INT64_MAX});
    }
}

static void code_buffer(Codec *c, Buffer *buffer) {
    STRING(c, buffer->name);
    INTEGER(c, buffer->kind, BUFFER_TEMPORARY, BUFFER_OUTPUT);
    ASSIGN(c, buffer->dtype, code_dtype(c, buffer->dtype, false));
    EXPRESSION(c, buffer->elements);
    NATURAL(c, buffer->position);
    EXPRESSION(c, buffer->origin);
    INTEGER(c, buffer->alignment, 1, 256);
    FLAG(c, buffer->is_mutated);
    INTEGER(c, buffer->first_use, -1, INT32_MAX);
    INTEGER(c, buffer->last_use, -1, INT32_MAX);
    if (c->version < 2)
        return;
    FLAG(c, buffer->is_donated);
    FLAG(c, buffer->is_constant);
}

static void code_reference(Codec *c, const Signature *signature, Buffer **buffer,
                           bool is_optional) {
    int64_t id =
        code_integer(c, *buffer ? (*buffer)->id : -1, -is_optional, signature->buffers.count - 1);
    ASSIGN(c, *buffer, id < 0 ? NULL : signature->buffers.items[id]);
}

static void code_view(Codec *c, const Signature *signature, View *view) {
    code_reference(c, signature, &view->buffer, true);
    if (!view->buffer)
        return;
    INTEGER(c, view->rank, 0, MAX_RANK);
    ARRAY(c, view->size, view->rank);
    ARRAY(c, view->stride, view->rank);
    for (int d = 0; d < view->rank; d++) {
        EXPRESSION(c, view->size[d]);
        EXPRESSION(c, view->stride[d]);
    }
    EXPRESSION(c, view->offset);
}

static void code_port(Codec *c, const Signature *signature, Port *port) {
    code_view(c, signature, &port->view);
    if (!port->view.buffer && code_integer(c, port->number != NULL, 0, 1))
        EXPRESSION(c, port->number);
}

static void code_tensors(Codec *c, Signature *signature) {
    ASSIGN(c, signature->graph, c->signature->graph);
    ASSIGN(c, signature->roles, c->signature->roles);
    LIST(c, signature->buffers);
    for (int id = 0; id < signature->buffers.count; id++) {
        ARRAY(c, signature->buffers.items[id], 1);
        ASSIGN(c, signature->buffers.items[id]->id, id);
        code_buffer(c, signature->buffers.items[id]);
    }
    EACH (buffer, signature->buffers) {
        code_reference(c, signature, &(*buffer)->reuses, true);
        require(c, !(*buffer)->reuses || (*buffer)->reuses->kind == BUFFER_TEMPORARY ||
                       (*buffer)->reuses->is_donated);
    }
    LIST(c, signature->inputs);
    require(c, signature->inputs.count == signature->graph->parameters.count);
    EACH (port, signature->inputs) {
        code_port(c, signature, port);
        require(c, port->number || (port->view.buffer && port->view.buffer->kind == BUFFER_INPUT));
    }
    LIST(c, signature->outputs);
    EACH (port, signature->outputs)
        code_port(c, signature, port);
    EACH (buffer, signature->buffers)
        require(c, (*buffer)->kind == BUFFER_TEMPORARY ||
                       (*buffer)->position < ((*buffer)->kind == BUFFER_INPUT
                                                  ? signature->inputs.count
                                                  : signature->outputs.count));
}

// Absent operands at the end are left out.
static void code_operands(Codec *c, const Signature *signature, ViewList views) {
    int count = views.count;
    while (count && !views.items[count - 1].buffer)
        count--;
    count = (int)code_integer(c, count, 0, views.count);
    for (int i = 0; i < count; i++)
        code_view(c, signature, &views.items[i]);
}

static void code_call(Codec *c, const Signature *signature, Step *step) {
    const char *name = code_string(c, c->reads ? NULL : step->call->row->name);
    const RoutineRow *row = routine_named(name);
    if (!row)
        fail(c->cx, FAIL_UNSUPPORTED, "the bundle '%s' calls the routine '%s'; use a newer fxcc",
             c->name, name);
    if (c->reads)
        step->call = routine_new(c->cx, row, 0);
    Routine *call = step->call;
    int inputs = input_count(row);
    INTEGER(c, call->node, 0, signature->graph->nodes.count - 1);
    code_operands(c, signature, (ViewList){call->operands, inputs});
    code_operands(c, signature, (ViewList){call->operands + inputs, row->operand_count - inputs});
    int required = row->attribute_count;
    while (required && strchr(row->attributes[required - 1].name, '?'))
        required--;
    int64_t attributes = code_integer(c, row->attribute_count, required, row->attribute_count);
    for (int slot = 0; slot < attributes; slot++)
        EXPRESSION(c, call->attributes[slot]);
    require(c, fits_row(call));
}

static void code_argument(Codec *c, const Routine *call, Argument *argument) {
    int inputs = input_count(call->row);
    STRING(c, argument->name);
    INTEGER(c, argument->kind, ARGUMENT_NONE, ARGUMENT_LIST);
    switch (argument->kind) {
    case ARGUMENT_TENSOR:
        FLAG(c, argument->is_written);
        INTEGER(c, argument->slot, 0,
                (argument->is_written ? call->row->operand_count - inputs : inputs) - 1);
        break;
    case ARGUMENT_NUMBER: EXPRESSION(c, argument->number); break;
    case ARGUMENT_STRING: STRING(c, argument->string); break;
    case ARGUMENT_DTYPE: ASSIGN(c, argument->dtype, code_dtype(c, argument->dtype, false)); break;
    case ARGUMENT_LIST: LIST(c, argument->items); break;
    case ARGUMENT_NONE: break;
    }
    require(c, ++c->depth <= MAX_DEPTH);
    EACH (item, argument->items)
        code_argument(c, call, item);
    c->depth--;
}

static void code_external(Codec *c, const Signature *signature, Step *step) {
    const RoutineRow *row = c->reads ? &(RoutineRow){0} : step->call->row;
    const char *name = code_string(c, row->name);
    int inputs = (int)code_length(c, (size_t)input_count(row));
    int outputs = (int)code_length(c, (size_t)(row->operand_count - input_count(row)));
    if (c->reads)
        step->call = external_new(c->cx, name, inputs, outputs, 0);
    Routine *call = step->call;
    INTEGER(c, call->node, 0, signature->graph->nodes.count - 1);
    for (int slot = 0; slot < inputs + outputs; slot++)
        code_view(c, signature, &call->operands[slot]);
    require(c, fits_row(call));
    code_argument(c, call, call->arguments);
    code_argument(c, call, call->results);
}

static void code_kernel(Codec *c, const Signature *signature, Step *step) {
    INTEGER(c, step->image, 0, c->image_count - 1);
    STRING(c, step->function);
    EXPRESSION(c, step->blocks);
    NATURAL(c, step->threads);
    NATURAL(c, step->cluster);
    NATURAL(c, step->shared_bytes);
    FLAG(c, step->overlaps);
    LIST(c, step->buffers);
    EACH (buffer, step->buffers)
        code_reference(c, signature, buffer, false);
    LIST(c, step->symbols);
    EACH (symbol, step->symbols)
        INTEGER(c, *symbol, 0, signature->graph->symbols.count - 1);
    FLAG(c, step->uses_control);
    FLAG(c, step->uses_seed);
    if (!c->is_copy)
        return;
    // For the emulator.
    FLAG(c, step->synchronizes);
    LIST(c, step->atomics);
    EACH (buffer, step->atomics)
        code_reference(c, signature, buffer, false);
}

static void code_steps(Codec *c, Executable *variant) {
    static void (*const coders[STEP_KINDS])(Codec *, const Signature *, Step *) = {
        [STEP_CALL] = code_call, [STEP_KERNEL] = code_kernel, [STEP_EXTERNAL] = code_external};
    LIST(c, variant->steps);
    EACH (step, variant->steps) {
        STRING(c, step->name);
        INTEGER(c, step->kind, 0, STEP_KINDS - 1);
        coders[step->kind](c, &variant->signature, step);
    }
    if (c->version >= 2)
        INTEGER(c, variant->setup_steps, 0, variant->signature.roles ? variant->steps.count : 0);
    EACH (buffer, variant->signature.buffers)
        require(c,
                !(*buffer)->is_constant || (variant->setup_steps && is_const((*buffer)->elements)));
}

static void code_variant(Codec *c, Executable *variant) {
    const Graph *graph = c->signature->graph;
    Binding *binding = &variant->binding;
    NATURAL(c, variant->target.arch);
    NATURAL(c, variant->target.multiprocessors);
    STRING(c, variant->schedule);
    ASSIGN(c, variant->ranges.count, graph->symbols.count);
    code_ranges(c, &variant->ranges.items);
    ARRAY(c, binding->symbols, graph->symbols.count);
    for (int i = 0; i < graph->symbols.count; i++)
        WIDE(c, ((int64_t *)binding->symbols)[i]);
    LIST(c, variant->guards);
    EACH (guard, variant->guards)
        EXPRESSION(c, *guard);
    code_tensors(c, &variant->signature);
    LIST(c, variant->check_messages);
    EACH (message, variant->check_messages) {
        INTEGER(c, message->node, 0, graph->nodes.count - 1);
        STRING(c, message->text);
    }
    FLAG(c, binding->has_loose_outputs);
    ARRAY(c, binding->alignment, graph->parameters.count);
    for (int i = 0; i < graph->parameters.count; i++)
        INTEGER(c, ((int *)binding->alignment)[i], 1, PACKET_BYTES);
    code_steps(c, variant);
}

static void code_roles(Codec *c, Signature *signature) {
    if (c->version < 2 || !code_integer(c, signature->roles != NULL, 0, 1))
        return;
    ARRAY(c, signature->roles, signature->graph->parameters.count);
    for (int i = 0; i < signature->graph->parameters.count; i++)
        INTEGER(c, ((InputRole *)signature->roles)[i], INPUT_PLAIN, INPUT_CONSTANT);
}

static void code_weights(Codec *c, Weights *weights) {
    LIST(c, weights->blobs);
    EACH (blob, weights->blobs) {
        INTEGER(c, blob->bytes.length, 0, INT64_MAX / 2);
        uint64_t checksum = c->reads ? 0 : XXH3_64bits(blob->bytes.data, blob->bytes.length);
        ASSIGN(c, blob->checksum, code_integer(c, (int64_t)checksum, INT64_MIN, INT64_MAX));
    }
    LIST(c, weights->blob_of);
    require(c, weights->blob_of.count == c->signature->graph->held_count &&
                   (c->signature->roles || !weights->blob_of.count));
    EACH (blob, weights->blob_of)
        INTEGER(c, *blob, 0, weights->blobs.count - 1);
}

static void code_bundle(Codec *c, Bundle *bundle) {
    c->signature = &bundle->signature;
    STRING(c, bundle->release);
    STRING(c, bundle->graph_text);
    ARRAY(c, bundle->signature.graph, 1);
    code_graph(c, (Graph *)bundle->signature.graph);
    code_ranges(c, &bundle->ranges);
    code_roles(c, &bundle->signature);
    if (c->version >= 2) {
        FLAG(c, bundle->tf32.products);
        FLAG(c, bundle->tf32.convolutions);
    }
    code_tensors(c, &bundle->signature);
    LIST(c, bundle->images);
    c->image_count = bundle->images.count;
    EACH (image, bundle->images) {
        ASSIGN(c, image->length, code_length(c, image->length));
        ASSIGN(c, image->data, code_bytes(c, image->data, image->length));
    }
    LIST(c, bundle->variants);
    EACH (variant, bundle->variants) {
        ARRAY(c, *variant, 1);
        code_variant(c, *variant);
    }
    if (c->version >= 2)
        code_weights(c, bundle->weights);
}

Text executable_encode(Context *cx, const Executable *executable) {
    Codec c = {cx, .is_copy = true, FORMAT_VERSION, .signature = &executable->signature};
    code_variant(&c, (Executable *)executable);
    return c.out;
}

Executable *executable_decode(Context *cx, const Signature *signature, Text encoded) {
    Executable *copy = NEW(cx, Executable);
    Codec c = {cx, .reads = true, .is_copy = true, FORMAT_VERSION, .signature = signature};
    c.end = (c.at = encoded.data) + encoded.length;
    code_variant(&c, copy);
    return copy;
}

bool is_bundle(Bytes file) {
    // The rest of the magic shows that line ends were not translated.
    enum { TELLING = 5 };
    return file.length >= TELLING && !memcmp(file.data, magic, TELLING);
}

static size_t padding_after(size_t length) {
    return -length % BLOB_ALIGNMENT;
}

Pieces bundle_encode(Context *cx, const Bundle *bundle) {
    static const char zeros[BLOB_ALIGNMENT];
    Codec c = {cx, .version = FORMAT_VERSION};
    Header header = {.version = htole64(FORMAT_VERSION)};
    memcpy(header.magic, magic, sizeof magic);
    text_append(cx, &c.out, zeros, sizeof header + LENGTH_BYTES);
    code_bundle(&c, (Bundle *)bundle);
    size_t body_bytes = c.out.length - sizeof header, length = c.out.length;
    memcpy(c.out.data + sizeof header, &(uint64_t){htole64(body_bytes)}, LENGTH_BYTES);
    header.checksum = htole64(XXH3_64bits(c.out.data + sizeof header, body_bytes));
    memcpy(c.out.data, &header, sizeof header);
    Pieces pieces = {0};
    PUSH(cx, pieces, (Bytes){c.out.data, c.out.length});
    EACH (blob, bundle->weights->blobs) {
        PUSH(cx, pieces, (Bytes){zeros, padding_after(length)});
        PUSH(cx, pieces, blob->bytes);
        length += padding_after(length) + blob->bytes.length;
    }
    return pieces;
}

static void check_blobs(Context *cx, const Weights *weights) {
    Codec c = {cx, .reads = true, .name = weights->name};
    EACH (blob, weights->blobs)
        require(&c, XXH3_64bits(blob->bytes.data, blob->bytes.length) == blob->checksum);
}

Bundle *bundle_decode(Context *cx, const char *name, Bytes file, Weights *weights) {
    Codec c = {cx, .reads = true, .name = name};
    Header header;
    require(&c, file.length >= sizeof header && !memcmp(file.data, magic, sizeof magic));
    memcpy(&header, file.data, sizeof header);
    c.at = file.data + sizeof header;
    c.version = le64toh(header.version);
    if (c.version > FORMAT_VERSION)
        fail(cx, FAIL_UNSUPPORTED,
             "the bundle '%s' has format %llu, but fxcc %s reads up to %d; use a newer fxcc", name,
             (unsigned long long)c.version, FXCC_VERSION, FORMAT_VERSION);
    uint64_t rest = file.length - sizeof header, body_bytes = rest;
    if (c.version >= 2) {
        require(&c, rest >= LENGTH_BYTES);
        memcpy(&body_bytes, c.at, LENGTH_BYTES);
        body_bytes = le64toh(body_bytes);
        require(&c, body_bytes >= LENGTH_BYTES && body_bytes <= rest);
    }
    require(&c, c.version && le64toh(header.checksum) == XXH3_64bits(c.at, body_bytes));
    c.end = c.at + body_bytes;
    c.at += c.version >= 2 ? LENGTH_BYTES : 0;
    Bundle *bundle = NEW(cx, Bundle);
    bundle->weights = weights;
    code_bundle(&c, bundle);
    require(&c, c.at == c.end);
    size_t length = (size_t)(c.end - file.data);
    EACH (blob, weights->blobs) {
        size_t start = length + padding_after(length);
        length = start + blob->bytes.length;
        require(&c, length <= file.length);
        blob->bytes.data = file.data + start;
    }
    require(&c, length == file.length);
    weights->check = check_blobs;
    return bundle;
}
