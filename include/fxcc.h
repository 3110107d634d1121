// fxcc compiles PyTorch's FX graphs, printed or exported, into CUDA kernels, and runs them.
//
// A program is a graph and its compiled variants; any number of threads may share one. A device is
// where it runs. An instance binds a program to a device for one stream at a time: `prepare` fixes
// the sizes, and may compile, load and allocate; `launch` only enqueues; `run` does both. `invoke`
// does all that and the copies too, for a host whose tensors are in its own memory.
//
// A function that can fail returns a status. If its `error` argument is not NULL, a failure also
// stores there an error that the caller frees. The library never exits, aborts or prints.
//
// A struct that begins with `struct_size` may gain members in later versions. Start it with
// FXCC_INIT(type), which zeroes the rest; zero is always the default. Options may be NULL.
#ifndef FXCC_H
#define FXCC_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FXCC_API __attribute__((visibility("default")))
#define FXCC_INIT(type)                                                                            \
    { sizeof(type) }
#define FXCC_MAX_RANK 16
#define FXCC_MAX_TEXT_BYTES (256 << 20)

// Such as "0.1.0".
FXCC_API const char *fxcc_version(void);

// Errors

typedef enum {
    FXCC_OK,
    FXCC_ERROR_GRAPH,       // the graph is malformed or contradicts itself
    FXCC_ERROR_UNSUPPORTED, // the graph is sound, but fxcc cannot compile it
    FXCC_ERROR_ARGUMENT,    // the caller passed something wrong
    FXCC_ERROR_UNAVAILABLE, // a driver, library or tool is missing
    FXCC_ERROR_MEMORY,
    FXCC_ERROR_RUNTIME,
    FXCC_ERROR_INDEX, // the data held an index out of range
    FXCC_ERROR_INTERNAL,
} fxcc_status;

typedef struct fxcc_error fxcc_error;

FXCC_API fxcc_status fxcc_error_status(const fxcc_error *error);
// One or more diagnostics, ready to print. The error owns the text.
FXCC_API const char *fxcc_error_message(const fxcc_error *error);
FXCC_API void fxcc_error_free(fxcc_error *error);

// Bytes that the caller owns. A NUL follows the last, so text can be printed as it is.
typedef struct {
    char *data;
    size_t length;
} fxcc_bytes;

FXCC_API void fxcc_bytes_free(fxcc_bytes *bytes);

// The supported ops. Each line is one form of an op: its family, name and parameters, between tabs.
// Later releases may add columns.
FXCC_API fxcc_status fxcc_list_ops(fxcc_bytes *text, fxcc_error **error);

// Values

typedef enum {
    FXCC_BOOL,
    FXCC_U8,
    FXCC_I8,
    FXCC_I16,
    FXCC_I32,
    FXCC_I64,
    FXCC_F16,
    FXCC_BF16,
    FXCC_F32,
    FXCC_F64,
    FXCC_F8E4M3,
    FXCC_F8E5M2,
    FXCC_C64,
    FXCC_U16,
    FXCC_U32,
    FXCC_U64,
    FXCC_F8E8M0,
} fxcc_dtype;

// As annotations print it, such as "bf16"; NULL past the last dtype.
FXCC_API const char *fxcc_dtype_name(fxcc_dtype dtype);
FXCC_API size_t fxcc_dtype_size(fxcc_dtype dtype);
// Element `index` of host memory; of a complex number, the real part.
FXCC_API double fxcc_element_get(fxcc_dtype dtype, const void *data, int64_t index);
// Rounds as PyTorch's conversions do.
FXCC_API void fxcc_element_set(fxcc_dtype dtype, void *data, int64_t index, double value);

typedef enum { FXCC_NONE, FXCC_TENSOR, FXCC_NUMBER } fxcc_kind;

// An argument of the graph. FXCC_NONE leaves it unsaid.
typedef struct {
    fxcc_kind kind;
    fxcc_dtype dtype;
    int rank;
    const int64_t *sizes;
    const int64_t *strides; // in elements; NULL promises the declared ones
    void *data;             // the first element; NULL promises 16-byte alignment
    int64_t number;
} fxcc_value;

// A value in host memory. Here NULL strides are row-major.
typedef struct {
    const char *name;
    fxcc_value value;
} fxcc_named_value;

// Who has an input's values. A program holds the weights and the state of an export.
typedef enum {
    FXCC_ROLE_USER,   // the host, which passes it to each launch
    FXCC_ROLE_WEIGHT, // the program; the instances on a device share one copy
    FXCC_ROLE_STATE,  // the graph writes it, so each instance has its own copy
} fxcc_role;

// The value of a size symbol, of an integer parameter, or of an input's dimension, as in "ids.1".
typedef struct {
    const char *name;
    int64_t value;
} fxcc_dim;

// The values of a size, with both ends. It is named as in fxcc_dim.
typedef struct {
    const char *name;
    int64_t lowest, highest;
} fxcc_range;

// What settles the size symbols: `dims` first, then `inputs`, then values that the graph states.
typedef struct {
    size_t struct_size;
    const fxcc_dim *dims;
    int dim_count;
    const fxcc_value *inputs; // NULL, or one for each input; they are checked against the graph
    int input_count;
    int64_t fallback;  // if above zero, the value of any symbol that nothing else settles
    int any_alignment; // launches may bring tensors that are aligned only to their elements
} fxcc_sizes;

// An input or an output at known sizes.
typedef struct {
    size_t struct_size;
    const char *name; // the program owns it; NULL for an output
    fxcc_kind kind;
    fxcc_dtype dtype; // a number is FXCC_BOOL, FXCC_I64 or FXCC_F64
    int rank;
    int64_t sizes[FXCC_MAX_RANK], strides[FXCC_MAX_RANK];
    int64_t offset; // elements from the start of its storage
    size_t storage_bytes;
    // The input or output that owns its storage, which may be itself; the other is -1.
    int owner_input, owner_output;
    int is_mutated; // inputs: a launch writes it
    int64_t integer;
    double real;
    fxcc_role role;
    const char *target; // PyTorch's name for an export's weight or buffer, or NULL
    void *data;         // the first element in device memory, where the host does not pass it
} fxcc_port;

// Programs

typedef struct fxcc_program fxcc_program;

// Types an input, as in "bf16[s0, 768]" or "Sym(s0)". Naming a constant of the graph, or a name
// that a fragment leaves undefined, makes that an input too, after those that the text declares.
typedef struct {
    const char *name, *type;
    int is_fallback; // it yields to a type that the text states, and may name nothing
} fxcc_input_type;

// Where float32 factors may be rounded to TF32's 10 bits of mantissa, for tensor cores.
typedef enum {
    FXCC_TF32_NONE,
    FXCC_TF32_ALL,
    FXCC_TF32_PRODUCTS,
    FXCC_TF32_CONVOLUTIONS,
} fxcc_tf32;

typedef struct {
    size_t struct_size;
    const char *name;     // of the text, for diagnostics
    const char *schedule; // overrides each kernel's schedule where it applies
    // Compiling a variant for a GPU first times other schedules there, unless the cache has their
    // winners.
    int tunes;
    const char *const *kept; // names of nodes whose values follow the graph's own outputs
    int kept_count;
    const fxcc_input_type *types;
    int type_count;
    int graph; // which of the text's graphs, from 1; the default is the last at ATen level
    // Inputs by name or by position from 0, as in "x,2,4-9". A launch may overwrite a donated
    // input. A constant one holds the same values at every launch of an instance, which computes
    // only once what depends on constants alone. A bundle keeps the marks that it was made with.
    const char *donated, *constant;
    // Called as NVRTC starts and after each batch of kernels, by any thread, one at a time.
    void (*progress)(void *data, int done, int total);
    void *progress_data;
    // Every launch must repeat bit for bit. Prepare fails with FXCC_ERROR_UNSUPPORTED at a node
    // that cannot. It does not go with `tunes`, and a bundle takes it when it is made.
    int deterministic;
    fxcc_tf32 tf32; // a bundle takes it when it is made
    // No function will be registered, so reading refuses a graph that has an external step.
    int refuses_externals;
    // An export's state dict, under PyTorch's names. It must have all that the graph reads, but for
    // what an archive holds and what `types` names.
    const fxcc_named_value *weights;
    int weight_count;
    // The text and the weights outlive the program, which then makes no copy of them.
    int borrows;
    // Like `progress`, for other long work, such as "uploading weights". A task's `total` is -1
    // while it is unknown, and equals `done` in its last call.
    void (*task_progress)(void *data, const char *task, int64_t done, int64_t total);
} fxcc_program_options;

// The graphs in a text such as a log. Each line is one graph: its number, its first line, its level
// (aten, fragment, torch or subgraph), its statements, "default" or "-", and its title, between
// tabs. Later releases may add columns.
FXCC_API fxcc_status fxcc_list_graphs(const char *text, size_t length,
                                      const fxcc_program_options *options, fxcc_bytes *list,
                                      fxcc_error **error);

// Reads a graph's text or a .pt2 archive, whose kernels are compiled when sizes are known, or a
// bundle. Copies what it needs of its arguments.
FXCC_API fxcc_status fxcc_program_create(fxcc_program **program, const char *text, size_t length,
                                         const fxcc_program_options *options, fxcc_error **error);
// The same from a file, which it maps. The file must not be written to while the program lives.
FXCC_API fxcc_status fxcc_program_open(fxcc_program **program, const char *path,
                                       const fxcc_program_options *options, fxcc_error **error);
// Its instances keep it alive until they are destroyed too.
FXCC_API void fxcc_program_destroy(fxcc_program *program);

// The inputs that the host passes.
FXCC_API int fxcc_program_input_count(const fxcc_program *program);
// The weights and the state. fxcc_instance_input numbers them after the host's inputs.
FXCC_API int fxcc_program_held_count(const fxcc_program *program);
// Whether it holds any state.
FXCC_API int fxcc_program_has_state(const fxcc_program *program);
// A position, or -1. An output is "out0" and so on, or has its key in the dict that an export
// returns.
FXCC_API int fxcc_program_find_input(const fxcc_program *program, const char *name);
FXCC_API int fxcc_program_find_output(const fxcc_program *program, const char *name);
// The program owns the names. NULL past the last.
FXCC_API const char *fxcc_program_input_name(const fxcc_program *program, int index);
FXCC_API fxcc_kind fxcc_program_input_kind(const fxcc_program *program, int index);
FXCC_API int fxcc_program_symbol_count(const fxcc_program *program);
FXCC_API const char *fxcc_program_symbol_name(const fxcc_program *program, int index);
// The values that a bundle was made for, or that an export allows; otherwise all of them.
FXCC_API fxcc_range fxcc_program_symbol_range(const fxcc_program *program, int index);
// Whether the graph returns a tuple or a list, rather than one bare value.
FXCC_API int fxcc_program_returns_tuple(const fxcc_program *program);
// How many variants have been compiled so far.
FXCC_API int fxcc_program_variant_count(fxcc_program *program);
// What reading and compiling have warned of so far, ready to print.
FXCC_API fxcc_status fxcc_program_warnings(fxcc_program *program, fxcc_bytes *text,
                                           fxcc_error **error);

typedef struct {
    size_t struct_size;
    const int *archs; // 90 for sm_90, which is the default
    int arch_count;
    int multiprocessors; // to schedule for; the default is each architecture's usual count
    const fxcc_range
        *ranges; // a symbol without one has the value in `sizes`, or its export's range
    int range_count;
    // If set, it gets the bundle piece by piece, in place of `bytes`. It returns zero to go on.
    int (*write)(void *data, const void *piece, size_t length);
    void *write_data;
} fxcc_bundle_options;

// Compiles ahead of time, with no GPU, into bytes that fxcc_program_create reads in this and every
// later release, and that run without NVRTC. They include the weights. The caller frees both
// results; `warnings` may be NULL.
FXCC_API fxcc_status fxcc_program_bundle(const fxcc_program *program, const fxcc_sizes *sizes,
                                         const fxcc_bundle_options *options, fxcc_bytes *bytes,
                                         fxcc_bytes *warnings, fxcc_error **error);

// Devices

typedef struct fxcc_device fxcc_device;

typedef enum {
    FXCC_DEVICE_CUDA, // the calling thread's current context, or else the primary one of GPU 0
    FXCC_DEVICE_EMU,  // the emitted CUDA C, run on the CPU in host memory
    FXCC_DEVICE_CPU,  // the reference evaluator, in host memory
} fxcc_device_kind;

typedef struct {
    size_t struct_size;
    // The GPU that FXCC_DEVICE_EMU stands for. The default is an H100: 90 and 132.
    int arch, multiprocessors;
    // With has_gpu, FXCC_DEVICE_CUDA is the primary context of GPU number `gpu`, whatever is
    // current.
    int has_gpu, gpu;
} fxcc_device_options;

// Any number of threads may share a device.
FXCC_API fxcc_status fxcc_device_open(fxcc_device **device, fxcc_device_kind kind,
                                      const fxcc_device_options *options, fxcc_error **error);
// Its instances keep it alive until they are destroyed too.
FXCC_API void fxcc_device_close(fxcc_device *device);
// Such as "NVIDIA H100 80GB HBM3". The device owns it.
FXCC_API const char *fxcc_device_name(const fxcc_device *device);

// For hosts that have no other way to the device's memory. The copies wait for the default stream.
FXCC_API fxcc_status fxcc_device_allocate(fxcc_device *device, void **memory, size_t bytes,
                                          fxcc_error **error);
FXCC_API void fxcc_device_free(fxcc_device *device, void *memory);
FXCC_API fxcc_status fxcc_device_write(fxcc_device *device, void *to, const void *from,
                                       size_t bytes, fxcc_error **error);
FXCC_API fxcc_status fxcc_device_read(fxcc_device *device, void *to, const void *from, size_t bytes,
                                      fxcc_error **error);

// Instances

typedef struct fxcc_instance fxcc_instance;

typedef struct {
    size_t struct_size;
    int lends_workspace; // each launch brings the workspace, so the instance allocates none
    // Above zero, each launch brings a `lender`, and temporaries of this many bytes or more come
    // from it rather than from the workspace.
    size_t least_loan;
} fxcc_instance_options;

FXCC_API fxcc_status fxcc_instance_create(fxcc_instance **instance, fxcc_program *program,
                                          fxcc_device *device, const fxcc_instance_options *options,
                                          fxcc_error **error);
FXCC_API void fxcc_instance_destroy(fxcc_instance *instance);

// A collective or a custom op is an external step, which calls a function of the host. The instance
// owns the structs that describe the call, and each may gain members at its end.

typedef enum {
    FXCC_ARGUMENT_NONE,
    FXCC_ARGUMENT_TENSOR,
    FXCC_ARGUMENT_NUMBER, // `integer` and `real`; its `dtype` is FXCC_BOOL, FXCC_I64 or FXCC_F64
    FXCC_ARGUMENT_STRING,
    FXCC_ARGUMENT_DTYPE,
    FXCC_ARGUMENT_LIST,
} fxcc_argument_kind;

typedef struct fxcc_argument {
    const char *name; // empty where the graph gives it by position
    fxcc_argument_kind kind;
    fxcc_dtype dtype;
    int rank;
    const int64_t *sizes, *strides; // in elements
    void *data;                     // the first element, in the device's memory
    int is_written;                 // the function may write this tensor, and no other
    int64_t integer;
    double real;
    const char *string;
    const struct fxcc_argument *const *items;
    int item_count;
} fxcc_argument;

typedef struct {
    const char *name; // of the op, such as "mine.rotary" or "_c10d_functional.all_reduce"
    const char *node; // the left side of its statement
    // The function fills the results. One that the graph does not pick is FXCC_ARGUMENT_NONE, or
    // past the end.
    const fxcc_argument *const *arguments, *const *results;
    int argument_count, result_count;
    void *stream; // of the launch: the function enqueues its work there
} fxcc_call;

// Anything but zero ends the launch with FXCC_ERROR_RUNTIME. It must not use its own instance.
typedef int (*fxcc_function)(void *data, const fxcc_call *call);

// Each launch calls `function` for the steps of this name, in the graph's order. A NULL name serves
// all that have no function of their own. Prepare fails if a step has none.
FXCC_API fxcc_status fxcc_instance_register(fxcc_instance *instance, const char *name,
                                            fxcc_function function, void *data, fxcc_error **error);
// NULL if the call has no argument of this name.
FXCC_API const fxcc_argument *fxcc_call_argument(const fxcc_call *call, const char *name);

// Binds sizes and alignment, and compiles a variant if the program has none for them. A workspace
// that the instance outgrows stays allocated, so captured CUDA graphs remain valid. The first
// prepare uploads the weights and the state.
FXCC_API fxcc_status fxcc_instance_prepare(fxcc_instance *instance, const fxcc_sizes *sizes,
                                           fxcc_error **error);

// These describe the last successful prepare.
FXCC_API int fxcc_instance_output_count(const fxcc_instance *instance);
FXCC_API fxcc_status fxcc_instance_input(const fxcc_instance *instance, int index, fxcc_port *port,
                                         fxcc_error **error);
FXCC_API fxcc_status fxcc_instance_output(const fxcc_instance *instance, int index, fxcc_port *port,
                                          fxcc_error **error);
FXCC_API int64_t fxcc_instance_symbol(const fxcc_instance *instance, int index);
FXCC_API size_t fxcc_instance_workspace_bytes(const fxcc_instance *instance);
// The forced schedule with what tuning added to it, or "". The program owns it.
FXCC_API const char *fxcc_instance_schedule(const fxcc_instance *instance);

// Both ends are included. With `lowest` above `highest`, no range is known.
typedef struct {
    int64_t lowest, highest;
} fxcc_interval;

// For making up inputs: fills in, for each of the `count` inputs, values that keep in range the
// indices which the graph computes from it. Other values may be valid too. It lowers the graph
// anew.
FXCC_API fxcc_status fxcc_instance_input_ranges(const fxcc_instance *instance,
                                                fxcc_interval *ranges, int count,
                                                fxcc_error **error);

// A host's allocator, from which a launch takes each large tensor only for as long as it needs it.
// The launch calls it between the steps that it enqueues, so memory that it lets go of may be used
// again only by later work on its stream.
typedef struct {
    // Memory aligned to 256 for an output, or for a temporary where `output` is -1. NULL fails the
    // launch, which then releases nothing more.
    void *(*lend)(void *data, int output, size_t bytes);
    // No later step touches this input of `least_loan` bytes or more, or this temporary where
    // `input` is -1. An input that the graph mutates or returns is never released.
    void (*release)(void *data, int input, void *memory);
    void *data;
} fxcc_lender;

typedef struct {
    size_t struct_size;
    void *const *inputs; // the first element of each input; ignored for a number
    int input_count;
    void *const *outputs; // `storage_bytes` for each output that owns its storage
    int output_count;
    void *stream;    // a CUstream; NULL is the default stream
    void *workspace; // aligned to 256, if the instance is lent one
    int has_seed;    // without one, each launch and each replay of it draws fresh numbers
    uint64_t seed;
    const fxcc_lender *lender; // with `least_loan`; the addresses in `outputs` are then NULL
} fxcc_launch;

// Allocates nothing, never synchronises, and can be captured in a CUDA graph.
FXCC_API fxcc_status fxcc_instance_launch(fxcc_instance *instance, const fxcc_launch *launch,
                                          fxcc_error **error);
// Prepares for the launch's alignment, then launches. Where `launch` has no inputs, those of
// `sizes` are used.
FXCC_API fxcc_status fxcc_instance_run(fxcc_instance *instance, const fxcc_sizes *sizes,
                                       const fxcc_launch *launch, fxcc_error **error);
// Waits for the stream. FXCC_ERROR_INDEX, naming the node and the value, if a launch since the last
// check met an index out of range.
FXCC_API fxcc_status fxcc_instance_check(fxcc_instance *instance, void *stream, fxcc_error **error);
// Gives the state its first values again, after the work in the stream, and waits for that.
FXCC_API fxcc_status fxcc_instance_reset(fxcc_instance *instance, void *stream, fxcc_error **error);

// Prepares for the arguments, copies them to the device, launches on a stream of its own, waits and
// checks. On a GPU, it replays a CUDA graph while the sizes stay the same.
FXCC_API fxcc_status fxcc_instance_invoke(fxcc_instance *instance,
                                          const fxcc_named_value *arguments, int count,
                                          fxcc_error **error);
// Copies an output of the last invoke, or an input or state as that left it, to row-major host
// memory. The instance owns what `value` points to, until its next invoke or prepare.
FXCC_API fxcc_status fxcc_instance_result(fxcc_instance *instance, const char *name,
                                          fxcc_value *value, fxcc_error **error);

typedef struct {
    size_t struct_size;
    double microseconds;          // of a whole launch, replayed as a CUDA graph with a cold L2
    double copy_bytes_per_second; // read plus written, by a large plain copy on the same device
    double *step_microseconds;    // NULL, or where the caller wants the time of each step alone
    int step_capacity, step_count;
    int budget_milliseconds; // about the longest to repeat each measurement; zero for 45
} fxcc_timing;

// Runs the launch many times on FXCC_DEVICE_CUDA, and waits for it. External steps run once, and
// are in none of the times.
FXCC_API fxcc_status fxcc_instance_time(fxcc_instance *instance, const fxcc_launch *launch,
                                        fxcc_timing *timing, fxcc_error **error);

// The disk cache, where FXCC_CACHE_DIR and FXCC_CACHE_MB place it. Other processes may be using it.

typedef struct {
    size_t struct_size;
    fxcc_bytes folder; // the caller frees it; empty where the environment names no place
    int64_t cubins, tunings;
    int64_t bytes, capacity;
    int is_distrusted; // the folder is not this user's alone, so it is not used
} fxcc_cache_info;

FXCC_API fxcc_status fxcc_cache_describe(fxcc_cache_info *info, fxcc_error **error);
// Removes this user's cubins and tuning records.
FXCC_API fxcc_status fxcc_cache_clear(fxcc_error **error);

// Inspection. None of it needs a GPU, and none of it adds a variant to the program.

typedef struct {
    size_t struct_size;
    int arch, multiprocessors; // the GPU to compile for. The default is an H100: 90 and 132
    int counts_registers;      // a report compiles each kernel with NVRTC to count them
} fxcc_inspect_options;

typedef enum {
    FXCC_EMIT_GRAPH, // the short form, which reads back as the same graph; it needs no sizes
    FXCC_EMIT_IR,    // the kernels after each pass
    FXCC_EMIT_PLAN,  // the scheduled kernels and their launches
    FXCC_EMIT_CUDA,  // one source that needs no headers
    FXCC_EMIT_PTX,
    FXCC_EMIT_CUBIN,
    FXCC_EMIT_REPRO, // a script that PyTorch runs at these sizes, and that reads back as the graph
} fxcc_form;

// The caller frees `bytes` even after a failure: FXCC_EMIT_IR leaves there the passes that ran.
// `warnings` may be NULL.
FXCC_API fxcc_status fxcc_program_emit(const fxcc_program *program, fxcc_form form,
                                       const fxcc_sizes *sizes, const fxcc_inspect_options *options,
                                       fxcc_bytes *bytes, fxcc_bytes *warnings, fxcc_error **error);

// An input, a node, or one item of the `return`.
typedef struct {
    const char *name; // NULL for an item of the `return`
    int line;
    const char *text;    // its declaration, statement or expression, in the short form
    const int *operands; // the earlier entries that it reads
    int operand_count;
    int mutates;
} fxcc_outline_entry;

// It owns all that it points to, and its structs may gain members at their ends.
typedef struct {
    const fxcc_outline_entry *const *entries; // the inputs, the nodes, then the results
    int entry_count, input_count, result_count;
} fxcc_outline;

FXCC_API fxcc_status fxcc_program_outline(const fxcc_program *program, fxcc_outline **outline,
                                          fxcc_error **error);
FXCC_API void fxcc_outline_free(fxcc_outline *outline);

// A report describes one variant at known sizes, and owns all that it points to. The library
// allocates its structs and lists them by pointer, so each may gain members at its end.

typedef struct {
    const char *name;
    int line;         // from 1
    const char *text; // what it computes, in the short form
} fxcc_report_node;

typedef struct {
    const char *name;
    double microseconds;
} fxcc_report_term;

// What the cost model expects of a loop nest, in microseconds. The launch and the meetings of
// blocks add to the longest of memory, arithmetic and latency, which mostly overlap.
typedef struct {
    double total, launch, meetings, memory, arithmetic, latency;
    // What those are the sums of. Their names may change between releases.
    const fxcc_report_term *const *terms;
    int term_count;
} fxcc_report_estimate;

// A loop nest, or the call of a routine.
typedef struct {
    const char *schedule; // NULL for a routine
    const fxcc_report_node *const *nodes;
    int node_count;
    const fxcc_report_estimate *estimate; // NULL where the model has none
} fxcc_report_part;

// One launch of a generated kernel, or one call of a routine.
typedef struct {
    const char *name;
    const char *routine;                  // NULL for a generated kernel
    const fxcc_report_part *const *parts; // independent of each other; they share the grid
    int part_count;
    int64_t bytes; // the least that it must read and write
    int64_t blocks;
    int threads, cluster, shared_bytes;
    int registers, spill_bytes;  // zero unless they were counted
    const char *code;            // a generated kernel's CUDA C, without the functions that it calls
    const int *sources;          // the earlier steps whose results it reads
    const int64_t *source_bytes; // the size of those results, for each
    int source_count;
    int runs_once;   // it depends on constant inputs alone
    int is_external; // `routine` is the name under which a host registers its function
} fxcc_report_step;

// Why a value passes through memory between two steps.
typedef struct {
    const char *buffer;
    int64_t bytes;
    const fxcc_report_node *from, *to; // either may be NULL
    const char *reason;
    int from_step, to_step; // -1 where it is not known
} fxcc_report_boundary;

typedef struct {
    const char *name;
    int64_t value;
    int64_t lowest, highest; // the values that the variant serves
} fxcc_report_symbol;

typedef struct {
    int arch, multiprocessors;
    const fxcc_report_step *const *steps; // in order, as fxcc_timing counts them
    int step_count;
    const fxcc_report_boundary *const *boundaries;
    int boundary_count;
    const fxcc_report_symbol *const *symbols;
    int symbol_count;
    const char *const *guards; // what else the variant assumes of the symbols
    int guard_count;
    size_t workspace_bytes;
    // For each input after a launch, and each output: the coarsest floating dtype to which a value
    // is rounded on the way there, or FXCC_F64. It says how closely two devices can agree.
    const fxcc_dtype *input_rounding, *output_rounding;
    const char *warnings; // ready to print
} fxcc_report;

// Of the variant that these sizes would compile.
FXCC_API fxcc_status fxcc_program_report(const fxcc_program *program, const fxcc_sizes *sizes,
                                         const fxcc_inspect_options *options, fxcc_report **report,
                                         fxcc_error **error);
// Of the last successful prepare. The instance's device stands in for the GPU of `options`.
FXCC_API fxcc_status fxcc_instance_report(const fxcc_instance *instance,
                                          const fxcc_inspect_options *options, fxcc_report **report,
                                          fxcc_error **error);
FXCC_API void fxcc_report_free(fxcc_report *report);

#ifdef __cplusplus
}
#endif
#endif
