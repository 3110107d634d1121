// Pieces are written as text and read back, so whatever is found can be saved as it is.
#include "check.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void piece_trace(Piece *piece) {
    for (int i = 0; i < piece->outline->entry_count; i++)
        piece->members[i].is_needed = piece->members[i].is_root;
    for (int i = piece->outline->entry_count - 1; i >= 0; i--) {
        const fxcc_outline_entry *entry = piece->outline->entries[i];
        const Member *member = &piece->members[i];
        for (int n = 0; member->is_needed && !member->is_cut && n < entry->operand_count; n++)
            piece->members[entry->operands[n]].is_needed = true;
    }
}

static bool is_word_part(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static bool mentions(const char *text, const char *word) {
    for (const char *at = strstr(text, word); at; at = strstr(at + 1, word))
        if ((at == text || !is_word_part(at[-1])) && !is_word_part(at[strlen(word)]))
            return true;
    return false;
}

static void print_parameters(FILE *out, const Piece *piece, TensorList *inputs) {
    for (int i = 0; i < piece->outline->entry_count; i++) {
        const Member *member = &piece->members[i];
        if (!member->is_needed || (i >= piece->outline->input_count && !member->is_cut))
            continue;
        (void)fprintf(out, "    %s,\n",
                      member->is_cut ? member->declared : piece->outline->entries[i]->text);
        if (member->value.name && !piece->is_random)
            inputs->items[inputs->count++] = member->value;
    }
}

static void print_body(FILE *out, const Piece *piece) {
    const fxcc_outline *outline = piece->outline;
    for (int i = outline->input_count; i < outline->entry_count - outline->result_count; i++)
        if (piece->members[i].is_needed && !piece->members[i].is_cut)
            (void)fprintf(out, "    %s\n", outline->entries[i]->text);
    const char *separator = "";
    (void)fputs("    return [", out);
    for (int i = 0; i < outline->entry_count; i++) {
        const fxcc_outline_entry *entry = outline->entries[i];
        if (piece->members[i].is_root) {
            (void)fprintf(out, "%s%s", separator, entry->name ? entry->name : entry->text);
            separator = ", ";
        }
    }
    (void)fputs("]\n", out);
}

fxcc_bytes piece_text(Piece *piece, TensorList *inputs) {
    *inputs = (TensorList){allocate((size_t)piece->outline->entry_count, sizeof(Tensor))};
    piece_trace(piece);
    fxcc_bytes parameters = {0}, body = {0}, text = {0};
    FILE *out = text_stream(&parameters);
    print_parameters(out, piece, inputs);
    close_text_stream(out);
    print_body(out = text_stream(&body), piece);
    close_text_stream(out);
    out = text_stream(&text);
    const fxcc_dim *end = piece->symbols + piece->symbol_count;
    for (const fxcc_dim *symbol = piece->symbols; symbol < end; symbol++)
        if (mentions(parameters.data, symbol->name) || mentions(body.data, symbol->name))
            (void)fprintf(out, "%s = %" PRId64 "\n", symbol->name, symbol->value);
    (void)fprintf(out, "def forward(\n%s", parameters.data);
    // Only parameters declare symbols, and the piece may have lost the one that did.
    for (const fxcc_dim *symbol = piece->symbols; symbol < end; symbol++)
        if (!mentions(parameters.data, symbol->name) && mentions(body.data, symbol->name))
            (void)fprintf(out, "    %s: \"Sym(%s)\",\n", symbol->name, symbol->name);
    (void)fprintf(out, "):\n%s", body.data);
    close_text_stream(out);
    free(parameters.data);
    free(body.data);
    return text;
}

typedef struct {
    Options options;
    GraphFile file;
    TensorList inputs;
    Reference reference;
} Attempt;

// False if the reference cannot run the piece.
static bool begin_attempt(Attempt *attempt, Piece *piece) {
    *attempt = (Attempt){*piece->subject->options, {"<piece>"}};
    attempt->options.dim_count = attempt->options.kept.count = 0;
    attempt->file.contents.bytes = piece_text(piece, &attempt->inputs);
    attempt->reference.randomness.seed = attempt->options.seed;
    reference_make(&attempt->reference, &attempt->options, &attempt->file, &attempt->inputs);
    return attempt->reference.rounding;
}

static void end_attempt(Attempt *attempt) {
    reference_free(&attempt->reference);
    free(attempt->inputs.items);
    graph_file_free(&attempt->file);
}

bool piece_differs(Piece *piece) {
    Attempt attempt;
    Problem problem = {0};
    Job job = {0};
    char *details = begin_attempt(&attempt, piece) &&
                            job_open(&problem, &job, &attempt.options, &attempt.file,
                                     piece->schedule, &attempt.inputs) &&
                            job_prepare(&problem, &job, piece->subject->device)
                        ? differences(&problem, &job, &attempt.reference)
                        : NULL;
    bool differs = details && *details;
    free(details);
    free(problem.message);
    job_free(&job);
    end_attempt(&attempt);
    return differs;
}

static void take_value(Member *member, Tensor *value, const char *name) {
    free(member->value.name);
    free(member->value.data);
    member->value = *value;
    member->value.name = formatted("%s", name);
    value->data = NULL;
}

bool piece_take_inputs(Problem *problem, Piece *piece, const Reference *reference) {
    TensorList inputs;
    bool ok = draw_inputs(problem, &reference->job, reference->randomness, &inputs);
    for (int i = 0; ok && i < piece->outline->input_count; i++) {
        Tensor *value = (Tensor *)tensors_find(&inputs, piece->outline->entries[i]->name);
        if (value)
            take_value(&piece->members[i], value, value->name);
    }
    tensors_free(&inputs);
    return ok;
}

bool piece_draw_inputs(Problem *problem, Piece *piece) {
    Attempt attempt;
    bool ok =
        begin_attempt(&attempt, piece) && piece_take_inputs(problem, piece, &attempt.reference);
    end_attempt(&attempt);
    return ok;
}

void piece_evaluate(Piece *piece, int node) {
    int count = piece->outline->entry_count;
    Piece alone = *piece;
    alone.members = allocate((size_t)count, sizeof(Member));
    for (int i = 0; i < count; i++) {
        alone.members[i] = piece->members[i];
        alone.members[i].is_root = i == node;
        alone.members[i].is_cut &= i != node && alone.members[i].declared;
    }
    Member *member = &piece->members[node];
    const char *name = piece->outline->entries[node]->name;
    Attempt attempt;
    const Job *job = &attempt.reference.job;
    member->is_unfit = !begin_attempt(&attempt, &alone) || job->output_count != 1 ||
                       job->outputs[0].kind != FXCC_TENSOR;
    if (!member->is_unfit) {
        const fxcc_port *port = job->outputs;
        take_value(member, attempt.reference.results.items, name);
        member->declared =
            formatted("%s: \"%s%s\"", name, type_text(&member->value).text,
                      is_row_major(port) ? "" : list_text(port->strides, port->rank).text);
    }
    end_attempt(&attempt);
    free(alone.members);
}
