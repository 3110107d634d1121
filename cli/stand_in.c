// A stand-in is a small graph that fills one tensor, run on the job's own device. So it costs a
// GPU little, and a seed gives the same values on every device.
#include "stand_in.h"

#include "tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_RANKS = 2 };

typedef struct Filler {
    struct Filler *next;
    char *text;
    fxcc_instance *instance;
} Filler;

struct StandIns {
    fxcc_device *device;
    uint64_t seed;
    Filler *fillers;
    Problem problem;
};

static bool is_collective(const char *name) {
    static const char *const names[] = {"all_reduce",
                                        "broadcast",
                                        "all_to_all_single",
                                        "all_gather_into_tensor",
                                        "reduce_scatter_tensor",
                                        "shard_dim_alltoall"};
    const char *dot = strchr(name, '.');
    for (int i = 0; i < COUNT_OF(names) && dot; i++)
        if (!strcmp(dot + 1, names[i]))
            return !strncmp(name, "_c10d_functional.", (size_t)(dot + 1 - name)) ||
                   !strncmp(name, "_dtensor.", (size_t)(dot + 1 - name));
    return false;
}

static void print_numbers(FILE *out, const int64_t *numbers, int count) {
    (void)fputc('[', out);
    for (int d = 0; d < count; d++)
        (void)fprintf(out, "%s%" PRId64, d ? ", " : "", numbers[d]);
    (void)fputc(']', out);
}

static void print_parameter(FILE *out, const char *name, const fxcc_argument *tensor) {
    (void)fprintf(out, "%s: '%s", name, fxcc_dtype_name(tensor->dtype));
    print_numbers(out, tensor->sizes, tensor->rank);
    print_numbers(out, tensor->strides, tensor->rank);
    (void)fputs("', ", out);
}

// What rank 0 receives if all ranks hold `x`: the part that it would send to itself, repeated.
static void print_collective(FILE *out, const fxcc_call *call, const fxcc_argument *result) {
    const fxcc_argument *x = call->arguments[0], *size = fxcc_call_argument(call, "group_size"),
                        *splits = fxcc_call_argument(call, "input_split_sizes"),
                        *op = fxcc_call_argument(call, "reduce_op");
    int64_t ranks = size && size->integer > 0 ? size->integer : USUAL_RANKS;
    (void)fprintf(out, "    x = %s\n", x->rank < result->rank ? "unsqueeze(x, 0)" : "x");
    for (int d = 0; d < result->rank; d++) {
        int64_t part = d < x->rank ? x->sizes[d] : 1;
        if (d == 0 && splits)
            part = splits->item_count ? splits->items[0]->integer : part / ranks;
        (void)fprintf(out, "    x = index_select(x, %d, arange(%" PRId64 ") %% %" PRId64 ")\n", d,
                      result->sizes[d], part > 0 ? part : 1);
    }
    const char *how = op && op->string ? op->string : "";
    if (!strcmp(how, "sum") || !strcmp(how, "product"))
        (void)fprintf(out, "    x = x %s %" PRId64 "\n", *how == 's' ? "*" : "**", ranks);
    if (!strcmp(how, "bxor") && ranks % 2 == 0)
        (void)fputs("    x = x ^ x\n", out);
}

// Integers are 0 or 1, since they may be indices.
static char *filler_text(const fxcc_call *call, const fxcc_argument *source,
                         const fxcc_argument *result) {
    fxcc_bytes text = {0};
    FILE *out = text_stream(&text);
    (void)fputs("def forward(", out);
    print_parameter(out, "result", result);
    if (source)
        print_parameter(out, "x", source);
    (void)fputs("):\n", out);
    if (source)
        print_collective(out, call, result);
    else
        (void)fprintf(out, "    x = rand_like(result, dtype=torch.float32) %s\n",
                      is_floating(result->dtype) ? "* 2 - 1" : "< 0.5");
    (void)fputs("    copy_(result, x)\n    return ()\n", out);
    close_text_stream(out);
    return text.data;
}

// Takes over `text`.
static fxcc_instance *find_filler(StandIns *all, char *text) {
    for (const Filler *filler = all->fillers; filler; filler = filler->next)
        if (!strcmp(filler->text, text)) {
            free(text);
            return filler->instance;
        }
    Filler *filler = allocate(1, sizeof *filler);
    *filler = (Filler){all->fillers, text};
    all->fillers = filler;
    Problem *problem = &all->problem;
    fxcc_program_options options = {sizeof options, "<stand-in>"};
    fxcc_program *program = NULL;
    if (succeeded(problem,
                  fxcc_program_create(&program, text, strlen(text), &options, &problem->error)))
        succeeded(problem, fxcc_instance_create(&filler->instance, program, all->device, NULL,
                                                &problem->error));
    fxcc_program_destroy(program);
    return filler->instance;
}

static bool is_empty(const fxcc_argument *tensor) {
    for (int d = 0; d < tensor->rank; d++)
        if (!tensor->sizes[d])
            return true;
    return false;
}

// `seed` moves on with each tensor.
static bool fill(StandIns *all, const fxcc_call *call, const fxcc_argument *const *items, int count,
                 uint64_t *seed) {
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        const fxcc_argument *item = items[i];
        ok = fill(all, call, item->items, item->item_count, seed);
        if (!ok || !item->is_written || is_empty(item))
            continue;
        const fxcc_argument *source = call->argument_count ? call->arguments[0] : NULL;
        if (!source || !is_collective(call->name) || source->kind != FXCC_ARGUMENT_TENSOR ||
            source->is_written || is_empty(source))
            source = NULL;
        fxcc_instance *instance = find_filler(all, filler_text(call, source, item));
        void *inputs[] = {item->data, source ? source->data : NULL};
        fxcc_launch launch = {sizeof launch,          inputs,        source ? 2 : 1,
                              .stream = call->stream, .has_seed = 1, .seed = (*seed)++};
        ok = instance && succeeded(&all->problem,
                                   fxcc_instance_run(instance, NULL, &launch, &all->problem.error));
    }
    return ok;
}

static int serve(void *data, const fxcc_call *call) {
    StandIns *all = data;
    uint64_t seed = all->seed;
    for (const char *letter = call->node; *letter; letter++)
        seed = (seed + (unsigned char)*letter) * 0x9e3779b97f4a7c15U;
    if (fill(all, call, call->arguments, call->argument_count, &seed))
        fill(all, call, call->results, call->result_count, &seed);
    return (int)report_problem(&all->problem);
}

bool stand_in(Problem *problem, StandIns **result, fxcc_instance *instance, fxcc_device *device,
              uint64_t seed) {
    StandIns *all = *result = allocate(1, sizeof *all);
    *all = (StandIns){device, seed};
    return succeeded(problem, fxcc_instance_register(instance, NULL, serve, all, &problem->error));
}

void announce_stand_ins(const fxcc_report *report) {
    for (int i = 0; i < report->step_count; i++) {
        const char *name = report->steps[i]->routine;
        bool is_first = report->steps[i]->is_external;
        for (int j = 0; is_first && j < i; j++)
            is_first =
                !report->steps[j]->is_external || strcmp(report->steps[j]->routine, name) != 0;
        if (is_first && is_collective(name))
            (void)fprintf(stderr,
                          "note: a stand-in runs for '%s', as if every rank held the same data; a "
                          "group has %d ranks unless the graph says\n",
                          name, USUAL_RANKS);
        else if (is_first)
            (void)fprintf(stderr, "note: a stand-in runs for '%s', and yields random values\n",
                          name);
    }
}

void stand_ins_free(StandIns *stand_ins) {
    for (Filler *filler = stand_ins ? stand_ins->fillers : NULL, *next; filler; filler = next) {
        next = filler->next;
        fxcc_instance_destroy(filler->instance);
        free(filler->text);
        free(filler);
    }
    free(stand_ins);
}
