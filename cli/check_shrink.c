// Returning every node at once would undo the fusion that is usually at fault. So the graph is
// ended early, by bisection, and then whatever the failure survives is taken away.
#include "check.h"
#include "safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool is_output(const Piece *piece, int entry) {
    return !piece->outline->entries[entry]->name || piece->outline->entries[entry]->mutates;
}

// The piece becomes the graph up to `last`, returning all that the rest of it would read.
static void end_at(Piece *piece, int last) {
    const fxcc_outline *outline = piece->outline;
    for (int i = 0; i < outline->entry_count; i++)
        piece->members[i].is_root = is_output(piece, i);
    piece_trace(piece);
    for (int i = last + 1; i < outline->entry_count; i++) {
        const fxcc_outline_entry *entry = outline->entries[i];
        piece->members[i].is_root = false;
        for (int n = 0; piece->members[i].is_needed && n < entry->operand_count; n++)
            if (entry->operands[n] >= outline->input_count && entry->operands[n] <= last)
                piece->members[entry->operands[n]].is_root = true;
    }
}

// -1 if even the whole graph agrees this time. Leaves the piece ending there.
static int find_first(Piece *piece) {
    int agreeing = piece->outline->input_count - 1, differing = piece->outline->entry_count - 1;
    end_at(piece, differing);
    if (!piece_differs(piece))
        return -1;
    while (differing - agreeing > 1) {
        int middle = agreeing + (differing - agreeing) / 2;
        end_at(piece, middle);
        *(piece_differs(piece) ? &differing : &agreeing) = middle;
    }
    end_at(piece, differing);
    return differing;
}

static void shrink_sizes(Problem *problem, Piece *piece) {
    piece->is_random = true;
    bool has_shrunk = false;
    for (fxcc_dim *symbol = piece->symbols; symbol < piece->symbols + piece->symbol_count;
         symbol++) {
        while (symbol->value > 1) {
            int64_t before = symbol->value;
            symbol->value = (before + 1) / 2;
            if (!piece_differs(piece)) {
                symbol->value = before;
                break;
            }
            has_shrunk = true;
        }
    }
    if (has_shrunk)
        piece_draw_inputs(problem, piece);
    piece->is_random = false;
}

// Nodes that were just marked as cut get their values, or go back to being computed.
static void settle_cuts(Piece *piece) {
    piece_trace(piece);
    for (int i = piece->outline->entry_count - 1; i >= 0; i--) {
        Member *member = &piece->members[i];
        if (!member->is_cut || !member->is_needed || member->declared)
            continue;
        if (!member->is_unfit)
            piece_evaluate(piece, i);
        member->is_cut = !member->is_unfit;
        piece_trace(piece);
    }
}

typedef enum { DROP_ROOTS, CUT_NODES } Move;

static bool can_take(const Piece *piece, int entry, Move move) {
    const Member *member = &piece->members[entry];
    if (move == DROP_ROOTS)
        return member->is_root;
    return entry >= piece->outline->input_count && member->is_needed && !member->is_root &&
           !member->is_cut && !member->is_unfit;
}

// Makes the move on the entries, and undoes it unless the piece still differs.
static void try_move(Piece *piece, const int *entries, int count, Move move) {
    bool *moved = allocate((size_t)count, sizeof *moved), is_changed = false;
    piece_trace(piece);
    for (int i = 0; i < count; i++) {
        Member *member = &piece->members[entries[i]];
        if ((moved[i] = can_take(piece, entries[i], move))) {
            member->is_root = false;
            member->is_cut = move == CUT_NODES;
        }
    }
    settle_cuts(piece);
    for (int i = 0; i < count; i++)
        is_changed |= moved[i] && (move == DROP_ROOTS || piece->members[entries[i]].is_cut);
    bool is_kept = is_changed && piece_differs(piece);
    for (int i = 0; i < count && !is_kept; i++) {
        if (moved[i]) {
            piece->members[entries[i]].is_root = move == DROP_ROOTS;
            piece->members[entries[i]].is_cut = false;
        }
    }
    free(moved);
}

// Tries the move on all that it applies to, then on halves, quarters and so on down to each one.
static void reduce(Piece *piece, Move move) {
    int *entries = allocate((size_t)piece->outline->entry_count, sizeof *entries);
    for (int length = piece->outline->entry_count; length > 0; length /= 2) {
        int count = 0;
        piece_trace(piece);
        for (int i = 0; i < piece->outline->entry_count; i++)
            if (can_take(piece, i, move))
                entries[count++] = i;
        length = length < count ? length : count;
        for (int at = 0; at < count; at += length)
            try_move(piece, entries + at, count - at < length ? count - at : length, move);
    }
    free(entries);
}

static void print_command(FILE *out, const Piece *piece, const char *graph, const char *inputs) {
    const Options *options = piece->subject->options;
    (void)fprintf(out, "fxcc check %s --device %s --seed %" PRIu64, graph,
                  device_word(piece->subject->kind), options->seed);
    if (inputs)
        (void)fprintf(out, " --inputs %s", inputs);
    if (piece->schedule)
        (void)fprintf(out, " --schedule '%s'", piece->schedule);
    if (options->tunes)
        (void)fputs(" --tune", out);
    if (options->stands_in)
        (void)fputs(" --stand-in", out);
    if (options->is_deterministic)
        (void)fputs(" --deterministic", out);
    if (options->allows_tf32)
        (void)fputs(" --tf32", out);
    if (options->arch)
        (void)fprintf(out, " --arch sm_%d", options->arch);
    if (options->multiprocessors)
        (void)fprintf(out, " --multiprocessors %d", options->multiprocessors);
    (void)fputc('\n', out);
}

static void deliver(Problem *problem, Piece *piece) {
    const char *path = piece->subject->options->output;
    path = path && strcmp(path, "-") != 0 ? path : NULL;
    TensorList inputs;
    fxcc_bytes text = piece_text(piece, &inputs);
    char *beside = path && inputs.count ? formatted("%s.safetensors", path) : NULL;
    Output output = {0};
    if (beside && output_open(problem, &output, beside))
        safetensors_write(problem, &output, &inputs);
    output_close(problem, &output);
    if (path && !problem->status && output_open(problem, &output, path))
        output_write(problem, &output, text.data, text.length);
    output_close(problem, &output);
    if (!problem->status && (path || !inputs.count)) {
        printf("  a small graph that fails: ");
        print_command(stdout, piece, path ? path : "-", beside);
    } else if (!problem->status) {
        puts("  a small graph that fails, but not on random inputs; give -o to save its own");
    }
    if (!path)
        printf("\n%s", text.data);
    free(beside);
    free(inputs.items);
    free(text.data);
}

static void minify(Problem *problem, Piece *piece) {
    reduce(piece, DROP_ROOTS);
    // A node that is cut has fixed sizes, so sizes go first.
    shrink_sizes(problem, piece);
    reduce(piece, CUT_NODES);
    piece->is_random = true;
    if (!piece_differs(piece))
        piece->is_random = false;
    deliver(problem, piece);
}

static void name_first(const Piece *piece, int first) {
    const fxcc_outline_entry *entry = piece->outline->entries[first < 0 ? 0 : first];
    if (first < 0)
        puts("  run again, the graph agrees, so no node can be named; the fault may be a race");
    else if (entry->name)
        printf("  the first node that differs is '%s', on line %d: %s\n", entry->name, entry->line,
               entry->text);
    else
        printf("  every node agrees; what differs is returned on line %d: %s\n", entry->line,
               entry->text);
    (void)fflush(stdout);
}

void shrink_failure(Problem *problem, const Subject *subject, const Trial *trial,
                    const Reference *reference) {
    const Job *job = &trial->job;
    fxcc_outline *outline;
    if (!succeeded(problem, fxcc_program_outline(job->program, &outline, &problem->error)))
        return;
    int symbol_count = fxcc_program_symbol_count(job->program);
    Piece piece = {subject,
                   subject->options->schedules.items[trial - subject->trials],
                   outline,
                   allocate((size_t)outline->entry_count, sizeof(Member)),
                   allocate((size_t)symbol_count, sizeof(fxcc_dim)),
                   symbol_count};
    for (int i = 0; i < symbol_count; i++)
        piece.symbols[i] = (fxcc_dim){fxcc_program_symbol_name(job->program, i),
                                      fxcc_instance_symbol(job->instance, i)};
    if (piece_take_inputs(problem, &piece, reference)) {
        int first = find_first(&piece);
        name_first(&piece, first);
        if (first >= 0 && subject->options->minifies)
            minify(problem, &piece);
    }
    for (Member *member = piece.members; member < piece.members + outline->entry_count; member++) {
        free(member->value.name);
        free(member->value.data);
        free(member->declared);
    }
    free(piece.members);
    free(piece.symbols);
    fxcc_outline_free(outline);
}
