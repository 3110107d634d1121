// Three columns: the graph, the steps, and their code. Whatever belongs to a step lists it in
// `data-steps`, which is all that the script needs to link them.
#include "explain_page.h"

#include "describe.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

extern const char page_css_text[], page_js_text[];

static void print_escaped(FILE *out, const char *text) {
    for (; *text; text++)
        if (strchr("&<>\"'", *text))
            (void)fprintf(out, "&#%d;", *text);
        else
            (void)fputc(*text, out);
}

void markup(FILE *out, const char *pattern, ...) {
    va_list args;
    va_start(args, pattern);
    for (; *pattern; pattern++) {
        if (*pattern != '%')
            (void)fputc(*pattern, out);
        else if (*++pattern == 's')
            print_escaped(out, va_arg(args, const char *));
        else
            (void)fprintf(out, "%d", va_arg(args, int));
    }
    va_end(args);
}

static bool holds(const fxcc_report_step *step, const fxcc_outline_entry *entry) {
    for (int i = 0; i < step->part_count; i++) {
        const fxcc_report_part *part = step->parts[i];
        for (int n = 0; n < part->node_count; n++)
            if (part->nodes[n]->line == entry->line && !strcmp(part->nodes[n]->name, entry->name))
                return true;
    }
    return false;
}

static void print_step_link(FILE *out, int step) {
    markup(out, "<a class='chip hue%d' href='#step-%d'>%d</a>", step % HUES, step, step);
}

static void print_graph(FILE *out, const fxcc_outline *outline, const fxcc_report *report) {
    int *steps = allocate((size_t)report->step_count, sizeof *steps);
    markup(out, "<section id='graph'><h2>Graph</h2>\n");
    for (int i = 0; i < outline->entry_count; i++) {
        const fxcc_outline_entry *entry = outline->entries[i];
        int count = 0;
        markup(out, "<div class='line' data-steps='");
        for (int step = 0; entry->name && step < report->step_count; step++)
            if (holds(report->steps[step], entry))
                markup(out, "%d ", steps[count++] = step);
        markup(out, "'><span class='number'>%d</span><code><i>%s</i>%s</code><span class='chips'>",
               entry->line,
               i < outline->input_count ? "input "
               : entry->name            ? ""
                                        : "return ",
               entry->text);
        for (int n = 0; n < count; n++)
            print_step_link(out, steps[n]);
        markup(out, "</span></div>\n");
    }
    markup(out, "</section>\n");
    free(steps);
}

static void print_boundaries(FILE *out, const fxcc_report *report, int step) {
    for (int i = 0; i < report->boundary_count; i++) {
        const fxcc_report_boundary *boundary = report->boundaries[i];
        int other = boundary->to_step == step ? boundary->from_step : boundary->to_step;
        if (boundary->to_step != step && boundary->from_step != step)
            continue;
        markup(out, "<p class='why'>Apart from ");
        if (other >= 0 && other != step)
            print_step_link(out, other);
        else
            markup(out, "%s", other < 0 ? "another step" : "another part of this launch");
        markup(out, " at <code>%s</code> (%s): %s.</p>\n", boundary->buffer,
               bytes_text((double)boundary->bytes).text, boundary->reason);
    }
}

static void print_step(FILE *out, const fxcc_report *report, int index) {
    const fxcc_report_step *step = report->steps[index];
    markup(out, "<article id='step-%d' data-steps='%d'><h3>", index, index);
    print_step_link(out, index);
    markup(out, " %s</h3>\n<p>%s%s%s</p>\n", step->name, step->routine ? step_kind(step) : "",
           step->routine ? ": " : "", launch_text(step).text);
    for (int i = 0; i < step->part_count; i++)
        if (step->parts[i]->schedule)
            markup(out, "<p class='schedule'><code>%s</code></p>\n", step->parts[i]->schedule);
    for (int i = 0; i < step->source_count; i++) {
        markup(out, i ? ", %s from " : "<p>Reads %s from ",
               bytes_text((double)step->source_bytes[i]).text);
        print_step_link(out, step->sources[i]);
    }
    if (step->source_count)
        markup(out, "</p>\n");
    print_boundaries(out, report, index);
    markup(out, "</article>\n");
}

static void print_code(FILE *out, const fxcc_report_step *step, int index) {
    markup(out, "<article data-steps='%d'><h3>", index);
    print_step_link(out, index);
    markup(out, " %s</h3>\n<pre>%s</pre></article>\n", step->name,
           step->code ? step->code : "// A library's own kernels do this.");
}

static void print_header(FILE *out, const char *graph, const fxcc_report *report) {
    fxcc_bytes summary = {0};
    FILE *text = text_stream(&summary);
    print_summary(text, graph, report);
    close_text_stream(text);
    markup(out, "<header><p id='summary'>%s</p>\n", summary.data);
    if (*report->warnings)
        markup(out, "<pre id='warnings'>%s</pre>\n", report->warnings);
    markup(out, "</header>\n");
    free(summary.data);
}

void explain_as_page(FILE *out, const char *graph, const fxcc_outline *outline,
                     const fxcc_report *report) {
    markup(out,
           "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n"
           "<meta name='viewport' content='width=device-width'>\n<title>%s - fxcc</title>\n",
           graph);
    (void)fprintf(out, "<style>\n%s</style></head><body>\n", page_css_text);
    print_header(out, graph, report);
    print_picture(out, report);
    markup(out, "<main>\n");
    print_graph(out, outline, report);
    markup(out, "<section id='steps'><h2>Kernels and library calls</h2>\n");
    for (int i = 0; i < report->step_count; i++)
        print_step(out, report, i);
    markup(out, "</section>\n<section id='code'><h2>CUDA C</h2>\n");
    for (int i = 0; i < report->step_count; i++)
        print_code(out, report->steps[i], i);
    (void)fprintf(out, "</section></main>\n<script>\n%s</script></body></html>\n", page_js_text);
}
