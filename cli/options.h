// The command line: one table of commands and one of flags give both the parser and the help.
#pragma once

#include "problem.h"

enum { MOST_ARCHS = 32 };

typedef struct Options Options;

typedef struct {
    const char *name;
    ExitStatus (*run)(const Options *);
    bool takes_many; // graphs and schedules
    const char *summary, *details;
    bool takes_none;
} Command;

typedef struct {
    const char **items;
    int count;
} Words;

typedef struct {
    char *name;
    const char *value;
} Pair;

typedef struct {
    Pair *items;
    int count;
} Pairs;

// Strings point into argv.
struct Options {
    const Command *command; // NULL if the help or the version was all that was asked for
    bool runs;              // the command launches the graph
    Words graphs, kept, weights;
    Words schedules; // never empty; NULL stands for the compiler's own choice
    fxcc_dim *dims;
    int dim_count;
    const char *inputs, *output, *only;
    Pairs types, arrays; // of --input
    int graph;
    const char *donated, *constant;
    bool has_device, has_seed;
    fxcc_device_kind device;
    uint64_t seed;
    fxcc_form form;
    bool tunes, is_deterministic, allows_tf32, clears, emits_bundle;
    fxcc_range *ranges;
    int range_count;
    int archs[MOST_ARCHS], arch_count;
    int arch, multiprocessors, jobs, budget;
    bool json, html, brief, registers, minifies, stands_in;
};

bool parse_options(Problem *problem, Options *options, int argc, char **argv);
void options_free(Options *options);
const char *device_word(fxcc_device_kind kind);

ExitStatus run_command(const Options *options);
ExitStatus compile_command(const Options *options);
ExitStatus cache_command(const Options *options);
ExitStatus check_command(const Options *options);
ExitStatus bench_command(const Options *options);
ExitStatus explain_command(const Options *options);
ExitStatus list_command(const Options *options);
ExitStatus paths_command(const Options *options);
ExitStatus ops_command(const Options *options);
