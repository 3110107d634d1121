// Prepare describes each external step in public terms, so that a launch only fills in addresses.
#include "runtime/externals.h"

#include "ir/external.h"
#include "ir/index.h"
#include "passes/passes.h"
#include "runtime/bundle/bundle.h"

#include <stdlib.h>
#include <string.h>

typedef struct Function {
    struct Function *next;
    fxcc_function function;
    void *data;
    char name[]; // empty for the one that serves the rest
} Function;

typedef struct {
    fxcc_argument *argument;
    int buffer;
    int64_t byte_offset;
} Address;

typedef struct {
    fxcc_call call;
    VEC(Address) addresses;
} Prepared;

typedef struct Externals {
    Function *functions;
    Context cx; // holds the steps
    Prepared *steps;
    bool is_checked;
} Externals;

static Externals *externals_of(Context *cx, fxcc_instance *instance) {
    if (!instance->externals)
        instance->externals = heap_alloc(cx, 1, sizeof(Externals));
    return instance->externals;
}

void free_externals(fxcc_instance *instance) {
    Externals *externals = instance->externals;
    if (!externals)
        return;
    for (Function *function = externals->functions, *next; function; function = next) {
        next = function->next;
        free(function);
    }
    context_release(&externals->cx);
    free(externals);
}

static Function *function_named(const Externals *externals, const char *name) {
    Function *function = externals->functions;
    while (function && strcmp(function->name, name) != 0)
        function = function->next;
    return function;
}

static const Function *find_function(const Externals *externals, const char *name) {
    const Function *own = function_named(externals, name);
    return own ? own : function_named(externals, "");
}

typedef struct {
    fxcc_instance *instance;
    const char *name;
    fxcc_function function;
    void *data;
} Registration;

static void register_function(Context *cx, void *data) {
    const Registration *job = data;
    require_argument(cx, job->instance, "the instance");
    require_argument(cx, job->function ? job : NULL, "the function");
    Externals *externals = externals_of(cx, job->instance);
    Function *kept = function_named(externals, job->name);
    if (!kept) {
        kept = heap_alloc(cx, 1, sizeof *kept + strlen(job->name) + 1);
        memcpy(kept->name, job->name, strlen(job->name) + 1);
        kept->next = externals->functions;
        externals->functions = kept;
    }
    kept->function = job->function;
    kept->data = job->data;
}

fxcc_status fxcc_instance_register(fxcc_instance *instance, const char *name,
                                   fxcc_function function, void *data, fxcc_error **error) {
    return api_call(register_function, &(Registration){instance, name ? name : "", function, data},
                    error);
}

static bool has_function(const void *externals, const char *name) {
    return find_function(externals, name);
}

void require_functions(Context *cx, fxcc_instance *instance) {
    const fxcc_program *program = instance->program;
    if (!program->has_foreign_ops || externals_of(cx, instance)->is_checked)
        return;
    const Graph *graph = program->signature.graph;
    Map reported = {0};
    cx->source = graph->source;
    if (!program->bundle)
        report_refusals(cx, graph, &(Hosting){has_function, instance->externals});
    for (int i = 0; program->bundle && i < program->bundle->variants.count; i++)
        EACH (step, program->bundle->variants.items[i]->steps) {
            const char *name = step->kind == STEP_EXTERNAL ? step->call->row->name : NULL;
            if (!name || has_function(instance->externals, name) || names_get(&reported, name))
                continue;
            names_put(cx, &reported, name, name);
            cx->at = graph->nodes.items[step->call->node].at;
            report_unhosted(cx, name, "");
        }
    if (cx->failure)
        escape(cx);
    instance->externals->is_checked = true;
}

typedef struct {
    const int64_t *symbols;
    Prepared *step;
    const Routine *call;
} Preparation;

static const int64_t *evaluated(Context *cx, Expr *const *sizes, int count,
                                const int64_t *symbols) {
    int64_t *values = NEW_ARRAY(cx, int64_t, count);
    for (int d = 0; d < count; d++)
        values[d] = size_evaluate(sizes[d], symbols).i;
    return values;
}

static const fxcc_argument *describe(Context *cx, const Preparation *job, const Argument *from) {
    fxcc_argument *to = NEW(cx, fxcc_argument);
    const fxcc_argument **items = NEW_ARRAY(cx, const fxcc_argument *, from->items.count);
    *to = (fxcc_argument){from->name,
                          (fxcc_argument_kind)from->kind,
                          (fxcc_dtype)from->dtype,
                          .is_written = from->is_written,
                          .string = from->string,
                          .items = items,
                          .item_count = from->items.count};
    for (int i = 0; i < from->items.count; i++)
        items[i] = describe(cx, job, &from->items.items[i]);
    if (from->kind == ARGUMENT_NUMBER) {
        DType dtype = from->number->dtype;
        Scalar value = size_evaluate(from->number, job->symbols);
        to->dtype = dtype == DT_INDEX ? FXCC_I64 : (fxcc_dtype)dtype;
        to->integer = scalar_convert(value, dtype, DT_I64).i;
        to->real = scalar_convert(value, dtype, DT_F64).f;
    } else if (from->kind == ARGUMENT_TENSOR) {
        const View *view = argument_view(job->call, from);
        to->dtype = (fxcc_dtype)view->buffer->dtype;
        to->rank = view->rank;
        to->sizes = evaluated(cx, view->size, view->rank, job->symbols);
        to->strides = evaluated(cx, view->stride, view->rank, job->symbols);
        PUSH(cx, job->step->addresses,
             (Address){to, view->buffer->id,
                       size_evaluate(view->offset, job->symbols).i *
                           dtype_size(view->buffer->dtype)});
    }
    return to;
}

void prepare_externals(Context *cx, fxcc_instance *instance, const Executable *executable,
                       const int64_t *symbols) {
    Externals *externals = instance->externals;
    if (!externals)
        return;
    Context *own = &externals->cx;
    context_release(own);
    own->parent = cx;
    externals->steps = NEW_ARRAY(own, Prepared, executable->steps.count);
    for (int i = 0; i < executable->steps.count; i++) {
        Preparation job = {symbols, &externals->steps[i], executable->steps.items[i].call};
        if (executable->steps.items[i].kind != STEP_EXTERNAL)
            continue;
        const fxcc_argument *arguments = describe(own, &job, job.call->arguments),
                            *results = describe(own, &job, job.call->results);
        job.step->call = (fxcc_call){
            job.call->row->name,   executable->signature.graph->nodes.items[job.call->node].name,
            arguments->items,      results->items,
            arguments->item_count, results->item_count};
    }
    own->parent = NULL;
}

void call_external(Context *cx, const Run *run, int index) {
    if (!run->externals)
        return;
    Prepared *step = &run->externals->steps[index];
    const Function *function = find_function(run->externals, step->call.name);
    INVARIANT(cx, function);
    EACH (address, step->addresses) {
        char *start = run->addresses[address->buffer];
        address->argument->data = start ? start + address->byte_offset : NULL;
    }
    step->call.stream = run->stream;
    int status = function->function(function->data, &step->call);
    if (!status)
        return;
    const Graph *graph = run->executable->signature.graph;
    cx->source = graph->source;
    fail_at(cx, graph->nodes.items[run->executable->steps.items[index].call->node].at, FAIL_RUNTIME,
            "the host's function for '%s' returned %d, so the launch ended there", step->call.name,
            status);
}

const fxcc_argument *fxcc_call_argument(const fxcc_call *call, const char *name) {
    for (int i = 0; call && name && i < call->argument_count; i++)
        if (!strcmp(call->arguments[i]->name, name))
            return call->arguments[i];
    return NULL;
}
