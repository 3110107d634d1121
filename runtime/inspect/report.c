// A variant described in public terms. Each report compiles a plan of its own, since a variant
// keeps only what runs.
#include "codegen/codegen.h"
#include "ir/index.h"
#include "ir/routine.h"
#include "passes/passes.h"
#include "runtime/instance.h"
#include "runtime/jit/nvrtc.h"
#include "runtime/workspace.h"

typedef struct {
    const fxcc_program *program;
    const fxcc_instance *instance;
    const fxcc_sizes *sizes;
    const fxcc_inspect_options *options;
    fxcc_report **result;

    Target target;
    Goal goal;
    const char *schedule;   // NULL for the program's
    Binding binding;        // what the variant is compiled for
    const int64_t *symbols; // what it is described at
    bool counts_registers;
} Reporting;

static const char *own(Context *cx, const char *text) {
    return format(cx, "%s", text);
}

static const fxcc_report_node *describe_node(Context *cx, const Plan *plan, int index) {
    if (index < 0)
        return NULL;
    const Node *node = &plan->graph->nodes.items[index];
    fxcc_report_node described = {own(cx, node->name), node->at.line,
                                  own(cx, term_text(cx, node->value))};
    return CLONE(cx, described);
}

static const fxcc_report_estimate *describe_estimate(Context *cx, const Estimate *e) {
    VEC(const fxcc_report_term *) terms = {0};
#define COST(name, kind, weight)                                                                   \
    PUSH(cx, terms, CLONE(cx, (fxcc_report_term){#name, e->terms.name}));
#include "ir/terms.def"
    const double *by = e->by_kind;
    fxcc_report_estimate estimate = {e->total,        by[TIME_LAUNCH],     by[TIME_MEETINGS],
                                     by[TIME_MEMORY], by[TIME_ARITHMETIC], by[TIME_LATENCY],
                                     terms.items,     terms.count};
    return e->total > 0 ? CLONE(cx, estimate) : NULL;
}

static const fxcc_report_part *describe_part(Context *cx, const Plan *plan, const Kernel *kernel,
                                             bool is_scheduled) {
    VEC(const fxcc_report_node *) nodes = {0};
    EACH (index, plan_source_nodes(cx, plan, kernel))
        PUSH(cx, nodes, describe_node(cx, plan, *index));
    const char *schedule = kernel->kind == KERNEL_CALL ? NULL
                           : is_scheduled              ? schedule_text(cx, kernel)
                                                       : "reference";
    fxcc_report_part part = {schedule, nodes.items, nodes.count,
                             describe_estimate(cx, &kernel->estimate)};
    return CLONE(cx, part);
}

// `writers` holds, for each buffer, the steps that have written it so far.
static void trace_sources(Context *cx, const Launch *launch, int index, IntList *writers,
                          fxcc_report_step *step) {
    IntList sources = {0};
    VEC(int64_t) bytes = {0};
    Map seen = {0};
    EACH (kernel, launch->parts) {
        EACH (buffer, kernel_reads(cx, *kernel)) {
            if (!map_add(cx, &seen, *buffer))
                continue;
            EACH (writer, writers[(*buffer)->id]) {
                int at = 0;
                while (at < sources.count && sources.items[at] != *writer)
                    at++;
                if (at == sources.count) {
                    PUSH(cx, sources, *writer);
                    PUSH(cx, bytes, 0);
                }
                if (__builtin_add_overflow(bytes.items[at], buffer_bytes(*buffer, cx->examples),
                                           &bytes.items[at]))
                    bytes.items[at] = INT64_MAX;
            }
        }
    }
    EACH (kernel, launch->parts)
        EACH (buffer, kernel_writes(cx, *kernel))
            if (!ANY(writer, writers[(*buffer)->id], *writer == index))
                PUSH(cx, writers[(*buffer)->id], index);
    step->sources = sources.items;
    step->source_bytes = bytes.items;
    step->source_count = sources.count;
}

static const fxcc_report_step *describe_step(Context *cx, const Reporting *job, const Plan *plan,
                                             const Launch *launch, IntList *writers) {
    fxcc_report_step *step = NEW(cx, fxcc_report_step);
    trace_sources(cx, launch, (int)(launch - plan->launches.items), writers, step);
    VEC(const fxcc_report_part *) parts = {0};
    double bytes = 0;
    EACH (kernel, launch->parts) {
        PUSH(cx, parts, describe_part(cx, plan, *kernel, job->goal == GOAL_KERNELS));
        bytes += kernel_bytes(cx, *kernel);
        if ((*kernel)->kind == KERNEL_CALL)
            step->routine = own(cx, (*kernel)->routine->row->name);
        step->is_external = call_of(*kernel, ROUTINE_EXTERNAL) != NULL;
    }
    step->name = own(cx, launch->name);
    step->code = launch->code;
    step->runs_once = launch < plan->launches.items + plan->setup_launches;
    step->parts = parts.items;
    step->part_count = parts.count;
    step->bytes = bytes < (double)INT64_MAX ? (int64_t)bytes : INT64_MAX;
    if (!launch->code)
        return step;
    step->blocks = size_evaluate(launch->blocks, job->symbols).i;
    step->threads = launch->threads;
    step->cluster = MAX(launch->cluster, 1);
    step->shared_bytes = launch->shared_bytes;
    if (job->counts_registers) {
        Image image =
            nvrtc_compile(cx, with_prelude(cx, launch->code, true), job->target.arch, false);
        step->registers = image.registers;
        step->spill_bytes = image.spill_bytes;
    }
    return step;
}

static bool stores_node(const Kernel *kernel, int node) {
    return ANY(store, kernel->stores, store->node == node) ||
           (kernel->kind != KERNEL_LOOPS && kernel_node(kernel) == node);
}

static bool touches(Context *cx, const Kernel *kernel, const Buffer *buffer) {
    return ANY(read, kernel_reads(cx, kernel), *read == buffer) ||
           ANY(written, kernel_writes(cx, kernel), *written == buffer);
}

// The first step but `other` that stores the node, preferring one that touches the buffer.
static int step_of(Context *cx, const Plan *plan, int node, const Buffer *buffer, int other) {
    int found = -1;
    for (int at = 0; at < plan->launches.count; at++) {
        EACH (kernel, plan->launches.items[at].parts) {
            if (!stores_node(*kernel, node))
                continue;
            if (at != other && touches(cx, *kernel, buffer))
                return at;
            found = found < 0 ? at : found;
        }
    }
    return found;
}

static const fxcc_report_boundary *describe_boundary(Context *cx, const Plan *plan,
                                                     const Boundary *boundary) {
    const Buffer *buffer = boundary->buffer;
    int from = step_of(cx, plan, boundary->from_node, buffer, -1);
    fxcc_report_boundary described = {buffer->name,
                                      buffer_bytes(buffer, cx->examples),
                                      describe_node(cx, plan, boundary->from_node),
                                      describe_node(cx, plan, boundary->to_node),
                                      boundary->reason,
                                      from,
                                      step_of(cx, plan, boundary->to_node, buffer, from)};
    return CLONE(cx, described);
}

static void describe_assumptions(Context *cx, fxcc_report *report) {
    VEC(const fxcc_report_symbol *) symbols = {0};
    EACH (symbol, cx->symbols) {
        fxcc_report_symbol described = {own(cx, symbol->name), cx->examples[symbols.count],
                                        symbol->lo, symbol->hi};
        PUSH(cx, symbols, CLONE(cx, described));
    }
    VEC(const char *) guards = {0};
    EACH (guard, cx->guards)
        PUSH(cx, guards, expr_text(cx, *guard));
    report->symbols = symbols.items;
    report->symbol_count = symbols.count;
    report->guards = guards.items;
    report->guard_count = guards.count;
}

static DType coarser(DType a, DType b) {
    static const int lost_bits[DT_INDEX + 1] = {
        [DT_F32] = 29,    [DT_C64] = 29,    [DT_F16] = 42,   [DT_BF16] = 45,
        [DT_F8E4M3] = 49, [DT_F8E5M2] = 50, [DT_F8E8M0] = 52};
    return lost_bits[b] > lost_bits[a] ? b : a;
}

static bool rounds(const Expr *e) {
    return e->op != OP_LOAD && e->op != OP_SELECT && e->op != OP_CONST;
}

static const fxcc_dtype *rounding_of(Context *cx, const DType *by_buffer, const Port *ports,
                                     int count) {
    fxcc_dtype *result = NEW_ARRAY(cx, fxcc_dtype, count + 1);
    for (int i = 0; i < count; i++)
        result[i] = ports[i].view.buffer ? (fxcc_dtype)by_buffer[ports[i].view.buffer->memory->id]
                                         : FXCC_F64;
    return result;
}

// What a kernel reads and rounds counts against all that it writes, which is exact before fusion.
static void trace_rounding(Context *cx, const Plan *plan, fxcc_report *report) {
    DType *by_buffer = NEW_ARRAY(cx, DType, plan->buffers.count + 1);
    for (int id = 0; id < plan->buffers.count; id++)
        by_buffer[id] = DT_F64;
    EACH (kernel, plan->kernels) {
        // TF32 has the mantissa of f16, and tensor cores sum 8-bit floats in little more.
        const Routine *product = call_of(*kernel, ROUTINE_PRODUCT);
        bool is_rough = ((*kernel)->kind == KERNEL_CALL && uses_tf32((*kernel)->routine)) ||
                        (product && is_narrow(product->operands->buffer->dtype) &&
                         dtype_size(product->operands->buffer->dtype) == 1);
        DType coarsest = is_rough ? DT_F16 : DT_F64;
        EACH (buffer, kernel_reads(cx, *kernel))
            coarsest = coarser(coarsest, by_buffer[(*buffer)->memory->id]);
        EACH (node, kernel_nodes(cx, *kernel, 0))
            coarsest = rounds(*node) ? coarser(coarsest, (*node)->dtype) : coarsest;
        EACH (store, (*kernel)->stores)
            coarsest =
                store->mode != STORE_SET ? coarser(coarsest, store->buffer->dtype) : coarsest;
        EACH (buffer, kernel_writes(cx, *kernel)) {
            DType stored =
                (*kernel)->kind != KERNEL_LOOPS ? coarser(coarsest, (*buffer)->dtype) : coarsest;
            by_buffer[(*buffer)->memory->id] = coarser(by_buffer[(*buffer)->memory->id], stored);
        }
    }
    report->input_rounding = rounding_of(cx, by_buffer, plan->inputs.items, plan->inputs.count);
    report->output_rounding = rounding_of(cx, by_buffer, plan->outputs.items, plan->outputs.count);
}

static void make_report(Context *outer, const Reporting *job) {
    Context *cx;
    fxcc_report *report = result_new(outer, sizeof *report, &cx);
    ON_FAILURE(outer, result_free, report);
    Plan *plan = NEW(cx, Plan);
    begin_plan(cx, plan, job->program, job->target, job->binding);
    if (job->schedule)
        plan->forced_schedule = job->schedule;
    run_passes(cx, plan, job->goal, NULL);
    if (job->goal == GOAL_KERNELS)
        generate_code(cx, plan);
    // From here on, schedules and byte counts are read at the sizes in hand.
    cx->planned = cx->examples =
        arena_copy(cx, job->symbols, (size_t)cx->symbols.count, sizeof(int64_t));
    describe_assumptions(cx, report);
    VEC(const fxcc_report_step *) steps = {0};
    VEC(const fxcc_report_boundary *) boundaries = {0};
    IntList *writers = NEW_ARRAY(cx, IntList, plan->buffers.count + 1);
    EACH (launch, plan->launches)
        PUSH(cx, steps, describe_step(cx, job, plan, launch, writers));
    EACH (boundary, plan->boundaries)
        PUSH(cx, boundaries, describe_boundary(cx, plan, boundary));
    report->arch = job->target.arch;
    report->multiprocessors = job->target.multiprocessors;
    report->steps = steps.items;
    report->step_count = steps.count;
    report->boundaries = boundaries.items;
    report->boundary_count = boundaries.count;
    report->workspace_bytes = (size_t)place_buffers(
        cx, plan->buffers, job->symbols, 0, NEW_ARRAY(cx, int64_t, plan->buffers.count + 1));
    if (job->instance)
        report->workspace_bytes = job->instance->workspace_bytes;
    trace_rounding(cx, plan, report);
    report->warnings =
        format(cx, "%s%s", text_string(&job->program->cx.warnings), text_string(&cx->warnings));
    *job->result = report;
}

static fxcc_inspect_options read_request(Context *cx, Reporting *job) {
    fxcc_inspect_options options;
    require_argument(cx, job->result, "the place for the report");
    *job->result = NULL;
    read_options(cx, &options, sizeof options, job->options);
    job->counts_registers = options.counts_registers;
    return options;
}

static void report_on_program(Context *cx, void *data) {
    Reporting *job = data;
    fxcc_inspect_options options = read_request(cx, job);
    require_argument(cx, job->program, "the program");
    job->target = target_for(cx, options.arch, options.multiprocessors);
    job->goal = GOAL_KERNELS;
    job->binding = bind_sizes(cx, job->program, job->sizes);
    job->symbols = job->binding.symbols;
    make_report(cx, job);
}

// The passes are deterministic, so the sizes that the variant was compiled for give its plan again.
static void report_on_instance(Context *cx, void *data) {
    Reporting *job = data;
    read_request(cx, job);
    const Executable *executable = prepared_executable(cx, job->instance);
    job->program = job->instance->program;
    job->target = executable->target;
    job->schedule = executable->schedule;
    job->goal = job->instance->device->backend->interprets ? GOAL_REFERENCE : GOAL_KERNELS;
    job->binding = executable->binding;
    job->symbols = job->instance->symbols;
    make_report(cx, job);
}

fxcc_status fxcc_program_report(const fxcc_program *program, const fxcc_sizes *sizes,
                                const fxcc_inspect_options *options, fxcc_report **report,
                                fxcc_error **error) {
    return api_call(report_on_program, &(Reporting){program, NULL, sizes, options, report}, error);
}

fxcc_status fxcc_instance_report(const fxcc_instance *instance, const fxcc_inspect_options *options,
                                 fxcc_report **report, fxcc_error **error) {
    return api_call(report_on_instance, &(Reporting){NULL, instance, NULL, options, report}, error);
}

void fxcc_report_free(fxcc_report *report) {
    result_free(report);
}
