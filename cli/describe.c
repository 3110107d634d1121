// The JSON keys here are promised to later releases: add to them, and change none.
#include "describe.h"

#include <inttypes.h>
#include <stdlib.h>

json_t *json_text(const char *text) {
    json_t *string = text ? json_string(text) : json_null();
    if (string || !text)
        return string;
    char *ascii = formatted("%s", text);
    for (char *c = ascii; *c; c++)
        if (*c & 0x80)
            *c = '?';
    string = json_string(ascii);
    free(ascii);
    return string;
}

json_t *node_json(const fxcc_report_node *node) {
    return node ? json_pack("{s:o, s:i}", "name", json_text(node->name), "line", node->line)
                : json_null();
}

static json_t *estimate_json(const fxcc_report_estimate *e) {
    json_t *terms = json_object();
    for (int i = 0; i < e->term_count; i++)
        if (e->terms[i]->microseconds > 0)
            json_object_set_new(terms, e->terms[i]->name, json_real(e->terms[i]->microseconds));
    return json_pack("{s:f, s:f, s:f, s:f, s:f, s:f, s:o}", "total", e->total, "launch", e->launch,
                     "meetings", e->meetings, "memory", e->memory, "arithmetic", e->arithmetic,
                     "latency", e->latency, "terms", terms);
}

static json_t *part_json(const fxcc_report_part *part, bool with_nodes) {
    json_t *object = json_pack("{s:o}", "schedule", json_text(part->schedule));
    if (part->estimate)
        json_object_set_new(object, "estimate", estimate_json(part->estimate));
    if (!with_nodes)
        return object;
    json_t *nodes = json_array();
    for (int i = 0; i < part->node_count; i++)
        json_array_append_new(nodes, node_json(part->nodes[i]));
    json_object_set_new(object, "nodes", nodes);
    return object;
}

static json_t *step_json(const fxcc_report_step *step, int index, bool with_nodes) {
    json_t *object = json_pack("{s:i, s:o, s:I}", "step", index, "name", json_text(step->name),
                               "bytes", (json_int_t)step->bytes);
    json_object_update_new(object, step->routine
                                       ? json_pack("{s:o}", "routine", json_text(step->routine))
                                       : json_pack("{s:I, s:i, s:i, s:i}", "blocks",
                                                   (json_int_t)step->blocks, "threads",
                                                   step->threads, "cluster", step->cluster,
                                                   "shared_bytes", step->shared_bytes));
    if (step->runs_once)
        json_object_set_new(object, "runs_once", json_true());
    if (step->registers)
        json_object_update_new(object, json_pack("{s:i, s:i}", "registers", step->registers,
                                                 "spill_bytes", step->spill_bytes));
    json_t *parts = json_array();
    for (int i = 0; i < step->part_count; i++)
        json_array_append_new(parts, part_json(step->parts[i], with_nodes));
    json_object_set_new(object, "parts", parts);
    return object;
}

json_t *add_report(json_t *object, const fxcc_report *report, bool with_nodes) {
    json_t *steps = json_array(), *kernels = json_array(), *calls = json_array(),
           *externals = json_array();
    for (int i = 0; i < report->step_count; i++) {
        json_t *step = step_json(report->steps[i], i, with_nodes);
        json_array_append(steps, step);
        json_array_append_new(report->steps[i]->is_external ? externals
                              : report->steps[i]->routine   ? calls
                                                            : kernels,
                              step);
    }
    json_t *symbols = json_array();
    for (int i = 0; i < report->symbol_count; i++) {
        const fxcc_report_symbol *symbol = report->symbols[i];
        json_array_append_new(
            symbols, json_pack("{s:o, s:I, s:I, s:I}", "name", json_text(symbol->name), "value",
                               (json_int_t)symbol->value, "lowest", (json_int_t)symbol->lowest,
                               "highest", (json_int_t)symbol->highest));
    }
    json_object_update_new(object,
                           json_pack("{s:o, s:o, s:o, s:I, s:I, s:o}", "kernels", kernels,
                                     "library_calls", calls, "external_steps", externals, "bytes",
                                     (json_int_t)total_bytes(report), "workspace_bytes",
                                     (json_int_t)report->workspace_bytes, "symbols", symbols));
    return steps;
}

void write_json(FILE *out, json_t *object) {
    json_dumpf(object, out, JSON_REAL_PRECISION(6));
    (void)fputc('\n', out);
    json_decref(object);
}

Phrase bytes_text(double bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    int unit = 0;
    for (; bytes >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1000;
    return phrase("%.3g %s", bytes, units[unit]);
}

int64_t total_bytes(const fxcc_report *report) {
    int64_t total = 0;
    for (int i = 0; i < report->step_count; i++)
        if (!report->steps[i]->is_external &&
            __builtin_add_overflow(total, report->steps[i]->bytes, &total))
            return INT64_MAX;
    return total;
}

int external_count(const fxcc_report *report) {
    int count = 0;
    for (int i = 0; i < report->step_count; i++)
        count += report->steps[i]->is_external;
    return count;
}

const char *step_kind(const fxcc_report_step *step) {
    return step->is_external ? "external step" : step->routine ? "library call" : "kernel";
}

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

void print_summary(FILE *out, const char *graph, const fxcc_report *report) {
    int externals = external_count(report), calls = -externals;
    for (int i = 0; i < report->step_count; i++)
        calls += report->steps[i]->routine != NULL;
    int kernels = report->step_count - calls - externals;
    (void)fprintf(out, "%s on sm_%d with %d multiprocessor%s\n", graph, report->arch,
                  report->multiprocessors, plural(report->multiprocessors));
    (void)fprintf(out, "  %d kernel%s, %d library call%s, ", kernels, plural(kernels), calls,
                  plural(calls));
    if (externals)
        (void)fprintf(out, "%d external step%s, ", externals, plural(externals));
    (void)fprintf(out, "%s moved, %s of workspace\n", bytes_text((double)total_bytes(report)).text,
                  bytes_text((double)report->workspace_bytes).text);
    for (int i = 0; i < report->symbol_count; i++) {
        const fxcc_report_symbol *symbol = report->symbols[i];
        (void)fprintf(out, "  %s = %" PRId64 "; this variant serves %" PRId64 " to %" PRId64 "\n",
                      symbol->name, symbol->value, symbol->lowest, symbol->highest);
    }
    for (int i = 0; i < report->guard_count; i++)
        (void)fprintf(out, "  where %s\n", report->guards[i]);
}

Phrase launch_text(const fxcc_report_step *step) {
    Phrase all = step->routine ? phrase("%s", step->routine)
                               : phrase("%" PRId64 " block%s of %d threads", step->blocks,
                                        plural(step->blocks), step->threads);
    if (step->cluster > 1)
        all = phrase("%s in clusters of %d", all.text, step->cluster);
    all = phrase("%s, %s moved", all.text, bytes_text((double)step->bytes).text);
    if (step->shared_bytes)
        all = phrase("%s, %s of shared memory", all.text, bytes_text(step->shared_bytes).text);
    if (step->registers)
        all = phrase("%s, %d registers, %s spilled", all.text, step->registers,
                     bytes_text(step->spill_bytes).text);
    return all;
}
