// fxcc explain: which lines each kernel holds, how it is scheduled, and why kernels are apart.
#include "describe.h"
#include "explain_page.h"
#include "job.h"

#include <inttypes.h>
#include <stdlib.h>

static json_t *step_index_json(int step) {
    return step < 0 ? json_null() : json_integer(step);
}

static void explain_as_json(FILE *out, const char *graph, const fxcc_report *report) {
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
            json_pack("{s:o, s:I, s:o, s:o, s:o, s:o, s:o}", "buffer", json_text(boundary->buffer),
                      "bytes", (json_int_t)boundary->bytes, "from", node_json(boundary->from), "to",
                      node_json(boundary->to), "reason", json_text(boundary->reason), "from_step",
                      step_index_json(boundary->from_step), "to_step",
                      step_index_json(boundary->to_step)));
    }
    json_object_set_new(object, "guards", guards);
    json_object_set_new(object, "boundaries", boundaries);
    write_json(out, object);
}

static void print_step(FILE *out, const fxcc_report_step *step) {
    (void)fprintf(out, "\n%s %s\n  %s%s\n", step_kind(step), step->name, launch_text(step).text,
                  step->runs_once ? ", at the first launch only" : "");
    for (int i = 0; i < step->part_count; i++) {
        const fxcc_report_part *part = step->parts[i];
        if (part->schedule)
            (void)fprintf(out, "  schedule: %s\n", part->schedule);
        for (int n = 0; n < part->node_count; n++)
            (void)fprintf(out, "  %5d  %s = %s\n", part->nodes[n]->line, part->nodes[n]->name,
                          part->nodes[n]->text);
    }
}

static void print_end(FILE *out, const char *word, const fxcc_report_node *node) {
    if (node)
        (void)fprintf(out, " %s %s (line %d)", word, node->name, node->line);
}

static void explain_as_text(FILE *out, const char *graph, const fxcc_report *report) {
    print_summary(out, graph, report);
    for (int i = 0; i < report->step_count; i++)
        print_step(out, report->steps[i]);
    if (report->boundary_count)
        (void)fputs("\nboundaries\n", out);
    for (int i = 0; i < report->boundary_count; i++) {
        const fxcc_report_boundary *boundary = report->boundaries[i];
        (void)fprintf(out, "  %s, %s", boundary->buffer, bytes_text((double)boundary->bytes).text);
        print_end(out, "from", boundary->from);
        print_end(out, "to", boundary->to);
        (void)fprintf(out, ": %s\n", boundary->reason);
    }
}

static void explain(Problem *problem, const Options *options, Job *job, Output *output) {
    fxcc_inspect_options target = inspect_options(options);
    fxcc_report *report = NULL;
    fxcc_outline *outline = NULL;
    fxcc_bytes text = {0};
    job->sizes.fallback = FALLBACK_SIZE;
    if (output_open(problem, output, options->output ? options->output : "-") &&
        succeeded(problem, fxcc_program_report(job->program, &job->sizes, &target, &report,
                                               &problem->error)) &&
        succeeded(problem, fxcc_program_outline(job->program, &outline, &problem->error))) {
        (void)fputs(report->warnings, stderr);
        FILE *out = text_stream(&text);
        if (options->html)
            explain_as_page(out, job->name, outline, report);
        else
            (options->json ? explain_as_json : explain_as_text)(out, job->name, report);
        close_text_stream(out);
        output_write(problem, output, text.data, text.length);
    }
    free(text.data);
    fxcc_outline_free(outline);
    fxcc_report_free(report);
}

ExitStatus explain_command(const Options *options) {
    return with_job(options, explain);
}
