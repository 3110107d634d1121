// Parsing the command line, and the help.
#include "options.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const Command commands[] = {
    {"run", run_command, false, "Compile a graph and run it",
     "Prints each output's type and first values, or writes them all to --outputs.\n"
     "Inputs that --inputs does not hold are random."},
    {"compile", compile_command, false, "Print a graph's CUDA C, or another stage of it",
     "Needs no GPU. A size that nothing settles is taken as 128, except in a bundle.\n"
     "A bundle runs without NVRTC. It takes ranges and lists: --dim s0=1..256 --arch sm_80,sm_90."},
    {"check", check_command, true, "Compare the kernels with the reference evaluator",
     "Both get the same inputs and seed. Each graph is checked under each --schedule."},
    {"bench", bench_command, true, "Time each kernel on the GPU, against a plain copy",
     "Each graph is timed under each --schedule; one that fails does not stop the rest."},
    {"explain", explain_command, false,
     "Show each kernel's lines and schedule, and why kernels are apart",
     "Needs no GPU. A size that nothing settles is taken as 128."},
    {"ops", ops_command, false, "List the supported ops",
     "Prints a line for each form of an op: its family, name and parameters, between tabs.", true},
    {"cache", cache_command, false, "Show or clear the cache of compiled kernels",
     "FXCC_CACHE_DIR moves it and FXCC_CACHE_MB bounds it. Clearing is safe while it is in use.",
     true},
    {"list", list_command, false, "List the graphs in a file, such as a log",
     "--graph N gives one of them to the other commands; a star marks their default."},
    {"paths", paths_command, false, "Say where the C header, the library and the examples are",
     "For pkg-config: export PKG_CONFIG_PATH=$(fxcc paths --only pkgconfig)", true},
};

// A bit for each row of `commands`.
enum {
    RUN = 1,
    COMPILE = 2,
    CHECK = 4,
    BENCH = 8,
    EXPLAIN = 16,
    ALL = 31,
    CACHE = 64,
    PATHS = 256
};

static const char *const device_words[] = {
    [FXCC_DEVICE_CUDA] = "cuda", [FXCC_DEVICE_EMU] = "emu", [FXCC_DEVICE_CPU] = "cpu"};
static const char *const form_words[] = {
    [FXCC_EMIT_GRAPH] = "graph", [FXCC_EMIT_IR] = "ir",   [FXCC_EMIT_PLAN] = "plan",
    [FXCC_EMIT_CUDA] = "cuda",   [FXCC_EMIT_PTX] = "ptx", [FXCC_EMIT_CUBIN] = "cubin",
    [FXCC_EMIT_REPRO] = "repro"};

const char *device_word(fxcc_device_kind kind) {
    return device_words[kind];
}

static int find_word(const char *const *words, int count, const char *word) {
    while (count-- > 0 && strcmp(words[count], word) != 0)
        continue;
    return count;
}

static bool is_integer(const char *text) {
    text += *text == '-';
    return *text && strspn(text, "0123456789") == strlen(text);
}

static bool read_integer(const char *text, int64_t *value) {
    errno = 0;
    *value = strtoll(text, NULL, 10);
    return is_integer(text) && !errno;
}

static bool read_count(const char *text, int most, int *count) {
    int64_t value;
    if (!read_integer(text, &value) || value < 1 || value > most)
        return false;
    *count = (int)value;
    return true;
}

static bool set_device(Options *options, const char *text) {
    int kind = find_word(device_words, COUNT_OF(device_words), text);
    options->device = kind < 0 ? FXCC_DEVICE_CUDA : (fxcc_device_kind)kind;
    return options->has_device = kind >= 0;
}

static bool set_form(Options *options, const char *text) {
    int form = find_word(form_words, COUNT_OF(form_words), text);
    options->form = form < 0 ? FXCC_EMIT_CUDA : (fxcc_form)form;
    options->emits_bundle = !strcmp(text, "bundle");
    return form >= 0 || options->emits_bundle;
}

static bool add_range(Options *options, const char *text, const char *equals, const char *dots) {
    fxcc_range *range = &options->ranges[options->range_count++];
    range->name = formatted("%.*s", (int)(equals - text), text);
    char *lowest = formatted("%.*s", (int)(dots - equals - 1), equals + 1);
    bool ok = read_integer(lowest, &range->lowest) && read_integer(dots + 2, &range->highest);
    free(lowest);
    return ok;
}

static bool add_dim(Options *options, const char *text) {
    const char *equals = strchr(text, '='), *dots = equals ? strstr(equals, "..") : NULL;
    int64_t value;
    if (dots && equals != text)
        return add_range(options, text, equals, dots);
    if (!equals || equals == text || !read_integer(equals + 1, &value))
        return false;
    options->dims[options->dim_count++] =
        (fxcc_dim){formatted("%.*s", (int)(equals - text), text), value};
    return true;
}

// A negative seed is its two's complement, as in PyTorch.
static bool set_seed(Options *options, const char *text) {
    errno = 0;
    options->seed = *text == '-' ? (uint64_t)strtoll(text, NULL, 10) : strtoull(text, NULL, 10);
    return options->has_seed = is_integer(text) && !errno;
}

static bool set_arch(Options *options, const char *text) {
    char *list = formatted("%s", text), *rest = list;
    bool ok = true;
    options->arch_count = 0;
    for (const char *word; ok && (word = strsep(&rest, ","));)
        ok = options->arch_count < MOST_ARCHS &&
             read_count(strncmp(word, "sm_", 3) ? word : word + 3, 999,
                        &options->archs[options->arch_count++]);
    options->arch = options->archs[0];
    free(list);
    return ok;
}

static bool add_schedule(Options *options, const char *text) {
    options->schedules.items[options->schedules.count++] =
        *text && strcmp(text, "auto") != 0 ? text : NULL;
    return true;
}

// What follows the name is a type, such as f32[4] or Sym(s0), or else a file.
static bool add_input(Options *options, const char *text) {
    const char *value = strchr(text, '=');
    if (!value || value == text || !*++value)
        return false;
    size_t word = strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789_");
    bool is_type = (value[word] == '[' && !strstr(value, ".npy")) || !strncmp(value, "Sym(", 4);
    Pairs *pairs = is_type ? &options->types : &options->arrays;
    pairs->items[pairs->count++] = (Pair){formatted("%.*s", (int)(value - 1 - text), text), value};
    return true;
}

static bool set_output(Options *options, const char *text) {
    options->output = text;
    return *text;
}

static bool add_kept(Options *options, const char *text) {
    options->kept.items[options->kept.count++] = text;
    return *text;
}

static bool add_weights(Options *options, const char *text) {
    options->weights.items[options->weights.count++] = text;
    return *text;
}

typedef struct {
    const char *name, *letter;
    const char *value; // its name in the help; NULL if the flag takes none
    int commands;
    bool (*set)(Options *, const char *);
    const char *expected, *help;
    // Without `set`, the flag fills this field: a switch, a count up to `most`, or a text given
    // once.
    size_t field;
    int most;
} Flag;

#define FIELD(member) offsetof(Options, member)

static const Flag flags[] = {
    {"--device", NULL, "NAME", RUN | CHECK | BENCH, set_device, "cuda, emu or cpu",
     "cuda (the GPU), emu (its kernels on the CPU) or cpu (the reference)"},
    {"--dim", NULL, "NAME=N", ALL, add_dim, "a name and an integer, as in s0=256",
     "a size symbol, an integer parameter, or a dimension as in x.0; repeatable"},
    {"--inputs", NULL, "FILE", ALL, NULL, "one safetensors file",
     "a safetensors file of inputs, named as forward's parameters", FIELD(inputs)},
    {"--input", NULL, "NAME=WHAT", ALL, add_input,
     "a name and a type or a file, as in x=f32[4,8] or x=x.npy",
     "an input's type, as in x=bf16[s0,768], or its .npy file; repeatable"},
    {"--weights", NULL, "FILE", ALL, add_weights,
     "a safetensors file, an index of them, or a folder",
     "a printed export's state dict: safetensors, their index or folder; repeatable"},
    {"--graph", NULL, "N", ALL, NULL, "a number from 1, as fxcc list shows",
     "which of the file's graphs (default: the last at ATen level)", FIELD(graph), INT32_MAX},
    {"--outputs", "-o", "FILE", RUN, set_output, "the name of a file",
     "write out0, out1, ... and mutated inputs as safetensors"},
    {"--seed", NULL, "N", RUN | CHECK | BENCH, set_seed, "a 64-bit integer",
     "seeds the graph's random numbers and the random inputs"},
    {"--emit", NULL, "FORM", COMPILE, set_form,
     "graph, repro, ir, plan, cuda, ptx, cubin or bundle",
     "graph, repro, ir, plan, cuda (the default), ptx, cubin or bundle"},
    {"--output", "-o", "FILE", COMPILE | CHECK | EXPLAIN, set_output, "the name of a file",
     "write there, not to standard output"},
    {"--keep", NULL, "NODE", ALL, add_kept, "the name of a node",
     "add this node's value to the outputs; repeatable"},
    {"--minify", NULL, NULL, CHECK, NULL, NULL,
     "shrink a graph that fails to a small one that does", FIELD(minifies)},
    {"--html", NULL, NULL, EXPLAIN, NULL, NULL, "write a page that links lines, kernels and CUDA C",
     FIELD(html)},
    {"--schedule", NULL, "TEXT", ALL, add_schedule, "a schedule",
     "override each kernel's schedule; 'auto' overrides nothing"},
    {"--tune", NULL, NULL, RUN | CHECK | BENCH, NULL, NULL,
     "time a few schedules for each kernel, and remember the winners", FIELD(tunes)},
    {"--deterministic", NULL, NULL, ALL, NULL, NULL,
     "refuse a node whose result would not repeat bit for bit", FIELD(is_deterministic)},
    {"--tf32", NULL, NULL, ALL, NULL, NULL, "allow TF32 in float32 products and convolutions",
     FIELD(allows_tf32)},
    {"--stand-in", NULL, NULL, RUN | CHECK | BENCH, NULL, NULL,
     "make up the results of collectives and custom ops", FIELD(stands_in)},
    {"--donate", NULL, "INPUTS", ALL, NULL, "one list of inputs, as in x,2,4-9",
     "inputs that a run may overwrite: names or positions, as in x,2,4-9", FIELD(donated)},
    {"--constant", NULL, "INPUTS", ALL, NULL, "one list of inputs, as in x,2,4-9",
     "inputs that never change: what needs only them is computed once", FIELD(constant)},
    {"--arch", NULL, "sm_N", ALL & ~BENCH, set_arch, "one architecture, such as sm_90",
     "the GPU to compile for or emulate (default sm_90)"},
    {"--multiprocessors", NULL, "N", ALL & ~BENCH, NULL, "a count from 1 to 1024",
     "how many that GPU has", FIELD(multiprocessors), 1024},
    {"--registers", NULL, NULL, BENCH | EXPLAIN, NULL, NULL,
     "also count each kernel's registers and spills, with NVRTC", FIELD(registers)},
    {"--jobs", "-j", "N", CHECK | BENCH, NULL, "a count from 1 to 256",
     "threads that compile (default: one for each core)", FIELD(jobs), 256},
    {"--budget", NULL, "MS", BENCH, NULL, "a count from 1 to 10000",
     "about the most milliseconds for a measurement (default 45)", FIELD(budget), 10000},
    {"--json", NULL, NULL, BENCH | EXPLAIN | CACHE | PATHS, NULL, NULL,
     "print JSON, one object on a line", FIELD(json)},
    {"--only", NULL, "NAME", PATHS, NULL, "include, lib, pkgconfig or examples",
     "print one folder: include, lib, pkgconfig or examples", FIELD(only)},
    {"--clear", NULL, NULL, CACHE, NULL, NULL, "first remove all cubins and tuning records",
     FIELD(clears)},
    {"--brief", NULL, NULL, BENCH, NULL, NULL, "print one line for each graph and schedule",
     FIELD(brief)},
};

static bool set_flag(Options *options, const Flag *flag, const char *text) {
    void *field = (char *)options + flag->field;
    if (flag->set)
        return flag->set(options, text);
    if (!text)
        return *(bool *)field = true;
    if (flag->most)
        return read_count(text, flag->most, field);
    bool is_first = !*(const char **)field;
    *(const char **)field = text;
    return is_first && *text;
}

static bool applies(const Flag *flag, const Command *command) {
    return flag->commands & 1 << (command - commands);
}

static void print_overview(void) {
    puts("Usage: fxcc COMMAND GRAPH [OPTIONS]\n\n"
         "Compiles PyTorch's FX graphs into CUDA kernels, and runs them.\n"
         "GRAPH is printed text, a .pt2 archive or a bundle: a file, or - for standard "
         "input.\n\nCommands:");
    for (int i = 0; i < COUNT_OF(commands); i++)
        printf("  %-9s %s\n", commands[i].name, commands[i].summary);
    puts("\n'fxcc COMMAND --help' lists a command's options; 'fxcc --version' prints the version.\n"
         "Exit status: 0 done, 1 a failed check or a run-time error, 2 bad usage or a bad graph.");
}

static void print_help(const Command *command) {
    if (command->takes_none)
        printf("Usage: fxcc %s\n\n%s.\n%s\n\nOptions:\n", command->name, command->summary,
               command->details);
    else
        printf("Usage: fxcc %s GRAPH%s [OPTIONS]\n\n%s.\n%s\nGRAPH is a file, or - for standard "
               "input.\n\nOptions:\n",
               command->name, command->takes_many ? "..." : "", command->summary, command->details);
    for (const Flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        Phrase usage = phrase("%s%s%s %s", flag->letter ? flag->letter : "",
                              flag->letter ? ", " : "", flag->name, flag->value ? flag->value : "");
        if (applies(flag, command))
            printf("  %-20s %s\n", usage.text, flag->help);
    }
    printf("  %-20s %s\n", "-h, --help", "print this");
}

static bool answers_at_once(const Command *command, const char *word) {
    bool is_help = !strcmp(word, "--help") || !strcmp(word, "-h");
    if (is_help && command)
        print_help(command);
    else if (is_help)
        print_overview();
    else if (!strcmp(word, "--version"))
        printf("fxcc %s\n", fxcc_version());
    else
        return false;
    return true;
}

static const Command *find_command(const char *name) {
    for (int i = 0; i < COUNT_OF(commands); i++)
        if (!strcmp(commands[i].name, name))
            return &commands[i];
    return NULL;
}

static bool is_spelt(const char *name, const char *word, size_t length) {
    return name && strlen(name) == length && !strncmp(name, word, length);
}

// Reads the flag at **words, and moves on to its value if that is the next word.
static bool parse_flag(Problem *problem, Options *options, const Command *command, char ***words) {
    const char *word = **words;
    // -j4 is a habit from make; -oFILE is refused, since -outputs would name a file.
    size_t length = strncmp(word, "-j", 2) ? strcspn(word, "=") : 2;
    const Flag *flag = flags;
    while (flag < flags + COUNT_OF(flags) &&
           !(applies(flag, command) &&
             (is_spelt(flag->name, word, length) || is_spelt(flag->letter, word, length))))
        flag++;
    if (flag == flags + COUNT_OF(flags))
        return complain(problem, EXIT_BAD_INPUT, "fxcc %s has no option %.*s; see fxcc %s --help",
                        command->name, (int)length, word, command->name);
    const char *value = word[length]  ? word + length + (word[length] == '=')
                        : flag->value ? *++*words
                                      : NULL;
    if (value && !flag->value)
        return complain(problem, EXIT_BAD_INPUT, "%s takes no value", flag->name);
    if (!value && flag->value)
        return complain(problem, EXIT_BAD_INPUT, "%s needs %s", flag->name, flag->expected);
    return set_flag(options, flag, value) ||
           complain(problem, EXIT_BAD_INPUT, "%s takes %s, not '%s'", flag->name, flag->expected,
                    value);
}

static bool check_combination(Problem *problem, const Options *options, const Command *command) {
    int from_stdin = options->inputs && !strcmp(options->inputs, "-");
    for (int i = 0; i < options->graphs.count; i++)
        from_stdin += !strcmp(options->graphs.items[i], "-");
    for (int i = 0; i < options->weights.count; i++)
        from_stdin += !strcmp(options->weights.items[i], "-");
    for (int i = 0; i < options->arrays.count; i++)
        from_stdin += !strcmp(options->arrays.items[i].value, "-");
    for (int i = 0; i < options->types.count; i++)
        for (int j = 0; j < i; j++)
            if (!strcmp(options->types.items[i].name, options->types.items[j].name))
                return complain(problem, EXIT_BAD_INPUT, "--input gives '%s' two types; keep one",
                                options->types.items[i].name);
    if (command->takes_none)
        return !options->graphs.count ||
               complain(problem, EXIT_BAD_INPUT, "fxcc %s takes no graph", command->name);
    if (!options->graphs.count)
        return complain(problem, EXIT_BAD_INPUT,
                        "no graph was given; name a file, or - for standard input");
    if (!command->takes_many && options->graphs.count > 1)
        return complain(problem, EXIT_BAD_INPUT, "fxcc %s takes one graph, but '%s' is a second",
                        command->name, options->graphs.items[1]);
    if (!command->takes_many && options->schedules.count > 1)
        return complain(problem, EXIT_BAD_INPUT, "fxcc %s takes one --schedule", command->name);
    if (from_stdin > 1)
        return complain(problem, EXIT_BAD_INPUT,
                        "standard input can be read once; name a file for the other");
    if (!options->emits_bundle && (options->range_count || options->arch_count > 1))
        return complain(problem, EXIT_BAD_INPUT,
                        "only --emit bundle takes ranges and lists; give %s",
                        options->range_count ? "each --dim one value" : "one architecture");
    if (options->tunes && options->has_device && options->device != FXCC_DEVICE_CUDA)
        return complain(problem, EXIT_BAD_INPUT, "only a GPU can be tuned for; use --device cuda");
    if (options->json && options->html)
        return complain(problem, EXIT_BAD_INPUT, "give --json or --html, not both");
    if (options->json && options->brief)
        return complain(problem, EXIT_BAD_INPUT, "give --json or --brief, not both");
    for (int i = 0; i < options->dim_count; i++)
        for (int j = 0; j < i; j++)
            if (!strcmp(options->dims[i].name, options->dims[j].name) &&
                options->dims[i].value != options->dims[j].value)
                return complain(problem, EXIT_BAD_INPUT, "--dim gives '%s' two values; keep one",
                                options->dims[i].name);
    return true;
}

bool parse_options(Problem *problem, Options *options, int argc, char **argv) {
    *options = (Options){.graphs = {(const char **)allocate((size_t)argc, sizeof(char *))},
                         .schedules = {(const char **)allocate((size_t)argc, sizeof(char *))},
                         .kept = {(const char **)allocate((size_t)argc, sizeof(char *))},
                         .weights = {(const char **)allocate((size_t)argc, sizeof(char *))},
                         .dims = allocate((size_t)argc, sizeof(fxcc_dim)),
                         .ranges = allocate((size_t)argc, sizeof(fxcc_range)),
                         .types = {allocate((size_t)argc, sizeof(Pair))},
                         .arrays = {allocate((size_t)argc, sizeof(Pair))},
                         .form = FXCC_EMIT_CUDA};
    if (argc < 2)
        return complain(problem, EXIT_BAD_INPUT, "no command was given; see fxcc --help");
    if (!strcmp(argv[1], "help"))
        return answers_at_once(argc > 2 ? find_command(argv[2]) : NULL, "--help");
    if (answers_at_once(NULL, argv[1]))
        return true;
    const Command *command = find_command(argv[1]);
    if (!command)
        return complain(problem, EXIT_BAD_INPUT, "'%s' is not a command; see fxcc --help", argv[1]);
    bool flags_ended = false;
    for (char **word = argv + 2; *word; word++) {
        if (flags_ended || (*word)[0] != '-' || !(*word)[1])
            options->graphs.items[options->graphs.count++] = *word;
        else if (!strcmp(*word, "--"))
            flags_ended = true;
        else if (answers_at_once(command, *word))
            return true;
        else if (!parse_flag(problem, options, command, &word))
            return false;
    }
    options->schedules.count += !options->schedules.count;
    options->command = command;
    options->runs = 1 << (command - commands) & (RUN | CHECK | BENCH);
    return check_combination(problem, options, command);
}

static void pairs_free(Pairs *pairs) {
    for (int i = 0; i < pairs->count; i++)
        free(pairs->items[i].name);
    free(pairs->items);
}

void options_free(Options *options) {
    pairs_free(&options->types);
    pairs_free(&options->arrays);
    for (int i = 0; i < options->dim_count; i++)
        free((char *)options->dims[i].name);
    for (int i = 0; i < options->range_count; i++)
        free((char *)options->ranges[i].name);
    free(options->ranges);
    free(options->dims);
    free((void *)options->graphs.items);
    free((void *)options->kept.items);
    free((void *)options->weights.items);
    free((void *)options->schedules.items);
}
