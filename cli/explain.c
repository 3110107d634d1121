// fxcc explain: which lines each kernel holds, how it is scheduled, and why kernels are apart.
#include "describe.h"
#include "job.h"

#include <inttypes.h>
#include <stdlib.h>

static json_t *node_json(const fxcc_report_node *node) {
    return node ? json_pack("{s:o, s:i}", "name", json_text(node->name), "line", node->line)
                : json_null();
}

static void explain_as_json(const char *graph, const fxcc_report *report) {
    json_t *object =
        json_pack("{s:o, s:o, s:i}", "graph", json_text(graph), "arch",
                  json_sprintf("sm_%d", report->arch), "multiprocessors", report->multiprocessors);
    json_decref(add_report(object, report, true));
    json_t *guards = json_array(), *boundaries = json_array();
    for (int i = 0; i < report->guard_count; i++)
        json_array_append_new(guards, json_text(report->guards[i]));
    for (int i = 0; i < report->boundary_count; i++) {
        const fxcc_report_boundary *boundary = report->boundaries[i];
        json_array_append_new(
            boundaries,
            json_pack("{s:o, s:I, s:o, s:o, s:o}", "buffer", json_text(boundary->buffer), "bytes",
                      (json_int_t)boundary->bytes, "from", node_json(boundary->from), "to",
                      node_json(boundary->to), "reason", json_text(boundary->reason)));
    }
    json_object_set_new(object, "guards", guards);
    json_object_set_new(object, "boundaries", boundaries);
    print_json(object);
}

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

static void print_summary(const char *graph, const fxcc_report *report) {
    int calls = 0;
    for (int i = 0; i < report->step_count; i++)
        calls += report->steps[i]->routine != NULL;
    int kernels = report->step_count - calls;
    printf("%s on sm_%d with %d multiprocessor%s\n", graph, report->arch, report->multiprocessors,
           plural(report->multiprocessors));
    printf("  %d kernel%s, %d library call%s, %s moved, %s of workspace\n", kernels,
           plural(kernels), calls, plural(calls), bytes_text((double)total_bytes(report)).text,
           bytes_text((double)report->workspace_bytes).text);
    for (int i = 0; i < report->symbol_count; i++) {
        const fxcc_report_symbol *symbol = report->symbols[i];
        printf("  %s = %" PRId64 "; this variant serves %" PRId64 " to %" PRId64 "\n", symbol->name,
               symbol->value, symbol->lowest, symbol->highest);
    }
    for (int i = 0; i < report->guard_count; i++)
        printf("  where %s\n", report->guards[i]);
}

static void print_step(const fxcc_report_step *step) {
    if (step->routine)
        printf("\nlibrary call %s\n  %s", step->name, step->routine);
    else
        printf("\nkernel %s\n  %" PRId64 " block%s of %d threads", step->name, step->blocks,
               plural(step->blocks), step->threads);
    if (step->cluster > 1)
        printf(" in clusters of %d", step->cluster);
    printf(", %s moved", bytes_text((double)step->bytes).text);
    if (step->shared_bytes)
        printf(", %s of shared memory", bytes_text(step->shared_bytes).text);
    if (step->registers)
        printf(", %d registers, %s spilled", step->registers, bytes_text(step->spill_bytes).text);
    putchar('\n');
    for (int i = 0; i < step->part_count; i++) {
        const fxcc_report_part *part = step->parts[i];
        if (part->schedule)
            printf("  schedule: %s\n", part->schedule);
        for (int n = 0; n < part->node_count; n++)
            printf("  %5d  %s = %s\n", part->nodes[n]->line, part->nodes[n]->name,
                   part->nodes[n]->text);
    }
}

static void print_end(const char *word, const fxcc_report_node *node) {
    if (node)
        printf(" %s %s (line %d)", word, node->name, node->line);
}

static void explain_as_text(const char *graph, const fxcc_report *report) {
    print_summary(graph, report);
    for (int i = 0; i < report->step_count; i++)
        print_step(report->steps[i]);
    if (report->boundary_count)
        puts("\nboundaries");
    for (int i = 0; i < report->boundary_count; i++) {
        const fxcc_report_boundary *boundary = report->boundaries[i];
        printf("  %s, %s", boundary->buffer, bytes_text((double)boundary->bytes).text);
        print_end("from", boundary->from);
        print_end("to", boundary->to);
        printf(": %s\n", boundary->reason);
    }
}

ExitStatus explain_command(const Options *options) {
    Problem problem = {0};
    GraphFile graph = {0};
    TensorList given = {0};
    Job job = {0};
    fxcc_inspect_options target = inspect_options(options);
    fxcc_report *report = NULL;
    bool ok = read_graph_file(&problem, options->graphs.items[0], &graph) &&
              read_given(&problem, options, &given) &&
              job_open(&problem, &job, options, &graph, options->schedules.items[0], &given);
    job.sizes.fallback = FALLBACK_SIZE;
    if (ok && succeeded(&problem, fxcc_program_report(job.program, &job.sizes, &target, &report,
                                                      &problem.error))) {
        (void)fputs(report->warnings, stderr);
        (options->json ? explain_as_json : explain_as_text)(graph.name, report);
    }
    fxcc_report_free(report);
    job_free(&job);
    tensors_free(&given);
    free(graph.text.data);
    return report_problem(&problem);
}
