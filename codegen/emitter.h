// The state of one launch's text as it is written. Expressions are bound to C names within C
// scopes, so a value is computed where it is first asked for and reused wherever it is still in
// sight.
#pragma once

#include "codegen/codegen.h"
#include "ir/index.h"
#include "ir/mapping.h"

typedef struct Scope {
    struct Scope *parent;
    int bound;     // the count of the emitter's `bound` before it
    int depth;     // in braces
    int end;       // the count of variables when its braces closed, or 0
    bool has_step; // `inner` is declared, for a round of one packet
} Scope;

// A variable of the text, whose name is chosen when the text is whole.
typedef struct {
    const char *stem;
    const Scope *scope;
    int namesakes;
} Variable;

// Where a launch lets the next one start.
typedef enum { ADMIT_NONE, ADMIT_FIRST, ADMIT_AFTER_WAIT, ADMIT_AFTER_LOOPS } Admission;

typedef struct {
    Context *cx;
    Plan *plan;
    Launch *launch;
    Text text;
    VEC(Variable) variables;
    Map names;      // expression -> its C text
    Map packets;    // such a text -> the packet whose element it is
    ExprList bound; // in the order of binding
    Scope *scope;
    Admission admission;
    bool waits_late; // each part waits for the launches before it, once it has loaded what it can
    int tickets;     // taken by earlier parts of the launch

    // The part being written.
    Kernel *kernel; // mapped
    const Schedule *schedule;
    Mapping mapping;
    int traversal, traversals, shared_bytes;
    const char *inboxes; // one for each traversal that the blocks of a cluster combine
    bool joined_cluster;
    bool defers_report;  // an index out of range is kept in `bad_index` until the end
    bool is_whole_round; // every packet of this round is known to exist
    bool repeats;        // the block comes this way more than once
    Map tiled;           // the accesses that go through a tile, each as a load
    // C for where the thread stands; "0" where there is only one place.
    const char *inner_thread, *outer_thread, *group, *kept_group;
    const char *base, *first; // the block's first outer step, and its first inner one of a round
    const char *live;         // NULL, or the C condition that this thread's outer step exists
} Emitter;

// codegen/writer.c
void line(Emitter *em, const char *pattern, ...) PRINTF_LIKE(2);
void comment(Emitter *em, const char *pattern, ...) PRINTF_LIKE(2);
// Writes the line with a brace after it.
void open_scope(Emitter *em, const char *pattern, ...) PRINTF_LIKE(2);
// A scope of bindings alone, without braces.
void open_bare(Emitter *em);
// Bare where `condition` is NULL.
void open_if(Emitter *em, const char *condition);
void open_else(Emitter *em);
void close_scope(Emitter *em);
void close_scopes(Emitter *em, int count);
// These return C for the counter. A single round gets no loop.
const char *open_unrolled(Emitter *em, const char *counter, int count);
const char *open_elements(Emitter *em);
// "[index]", or nothing where `count` is 1; the same for a declaration's "[count]".
const char *subscript(const Emitter *em, const char *index, int count);
const char *dimension(const Emitter *em, int count);
// C for a * scale + b, without the terms and factors that change nothing.
const char *scaled_sum(const Emitter *em, const char *a, int scale, const char *b);
const char *fresh_name(Emitter *em, const char *stem);
// A fresh name after the node or the buffer of `e`, and then `role` unless that is NULL.
const char *name_after(Emitter *em, const Expr *e, const char *role);
void bind(Emitter *em, Expr *e, const char *text);
// These make the buffer or the symbol an argument of the launch.
const char *buffer_name(Emitter *em, Buffer *buffer);
const char *symbol_name(Emitter *em, int symbol);
// Declares an array in shared memory and returns its name.
const char *shared_array(Emitter *em, const char *name, const char *type, int bytes, int count);

// codegen/prelude.c
// Adds the identifiers from `at` up to `end`, but for members, to a map of names.
void note_words(Context *cx, Map *words, const char *at, const char *end);

// codegen/value.c
const char *element_type(DType dtype);
// The type in registers.
const char *value_type(const Expr *e);
// Writes whatever statements `e` needs, and returns C for it that can stand beside any operator.
const char *value(Emitter *em, Expr *e);
// The same without outer brackets.
const char *bare_value(Emitter *em, Expr *e);
// Computes the largest parts of `roots` that vary with none of `axes`. Those that vary with the
// element go into arrays.
void hoist(Emitter *em, ExprList roots, AxisSet axes);
// Computes values into arrays over the elements, and binds them there.
void hold_in_arrays(Emitter *em, ExprList values);

// codegen/access.c
const char *place_text(Emitter *em, Buffer *buffer, Expr *offset);
// One element, or zero where its predicate fails.
const char *element_text(Emitter *em, Expr *load);
// The unbound loads of `roots` that vary with none of `axes`, operands first.
ExprList pending_loads(Emitter *em, ExprList roots, AxisSet axes);
// Fetches and binds a load that is the same for all of a thread's packets.
void fetch_load(Emitter *em, Expr *load);
// Fetches and binds a round's loads. Returns C for each one's variable in the packet `part`.
// With `pins`, the assembler cannot put them off.
const char **fetch_loads(Emitter *em, ExprList loads, bool pins);
// As access_width gives it.
int load_width(Emitter *em, Expr *load);
bool is_packet_load(Emitter *em, Expr *load);
// Whether its packets go straight to shared memory, and must be waited for.
bool is_staged_load(Emitter *em, Expr *load);
// Declares a thread's packets in shared memory, and returns C for the one numbered `part`.
const char *declare_stage(Emitter *em, const Expr *e);
// Storing or packing rounds, so a conversion that only rounds need not be computed first.
Expr *unrounded(Expr *stored);

// A store from a loop over elements: begun before the loop, continued in it, and ended after it.
typedef struct {
    const Store *store;
    int width;                     // as access_width gives it
    const char *elements, *packet; // the one that holds its values
} Output;
// C for whether the thread stores, or NULL where it always does.
const char *store_condition(Emitter *em, Expr *mask);
void store_element(Emitter *em, const Store *store, const char *operand);
Output begin_store(Emitter *em, const Store *store);
void continue_store(Emitter *em, const Output *output);
void end_store(Emitter *em, const Output *output);

// codegen/edges.c
// Each test of a packet's predicate changes at most once along it, so its two ends tell whether it
// holds for every element (OP_AND) or may hold for some (OP_OR).
Expr *at_ends(Emitter *em, Expr *predicate, Op op);
// What is loaded at once for a packet, which may be more than its predicate allows.
typedef struct {
    Expr *start, *skew; // where that begins, and NULL or how many elements later the packet does
    Expr *is_loaded, *is_right;
    bool has_edges; // where it is not right, some of its elements may still be wanted
} Fetch;
Fetch fetch_of(Emitter *em, Expr *load);
void fetch_elements(Emitter *em, Expr *load, const char *variable);
bool is_skewed(Emitter *em, Expr *load);
// Puts a skewed packet right; others need nothing.
void mend_packet(Emitter *em, Expr *load, const char *variable);

// codegen/packed.c
void bind_packet(Emitter *em, Expr *e, const char *packet);
// NULL unless `e` is bound to the elements of a packet.
const char *packet_of(Emitter *em, const Expr *e);
// C for a packet of the narrow value `e`.
const char *as_packet(Emitter *em, Expr *e);
// Computes as packets those parts of `roots` that gain by it.
void compute_packed(Emitter *em, ExprList roots);

// codegen/transpose.c
// `kernel` is the one before mapping.
void find_tiles(Emitter *em, const Kernel *kernel);
bool is_tiled(const Emitter *em, Buffer *buffer, Expr *offset);
const char *declare_tile(Emitter *em, const Expr *e);
// C for the thread's element of the tile, inside its loops over packets and elements.
const char *own_place(Emitter *em, const char *tile);
// Both need the whole block.
void fetch_tiles(Emitter *em, ExprList loads);
void flush_tile(Emitter *em, const Store *store, const char *tile);

// codegen/reduce.c
typedef struct {
    Expr *reduce;
    const char *name, *type;
    const char *empty;  // a state of no elements, which serves any row
    const char *own;    // the thread's accumulator, where that is not the state itself
    const char *rounds; // the count of rounds, where a block shares its best candidate
    int bytes;
} Reducer;
typedef VEC(Reducer) ReducerList;

ReducerList declare_reducers(Emitter *em, int traversal);
// "[element]" where elements run along the outer side, so that each has a state of its own.
const char *state_index(const Emitter *em);
// A loop over those states.
void open_states(Emitter *em);
// Whether it takes a packet at once, after the loop over elements, rather than each element in it.
bool takes_packets(const Emitter *em, const Reducer *reducer);
void reduce_element(Emitter *em, const Reducer *reducer);
void reduce_packet(Emitter *em, const Reducer *reducer);
// After a round of packets, where the whole block is active.
void end_round(Emitter *em, const Reducer *reducer, const char *is_last);
void settle_reducer(Emitter *em, const Reducer *reducer);
void bind_results(Emitter *em, const Reducer *reducer);

// codegen/combine.c
// Before all else, in a kernel that has clusters.
void join_cluster(Emitter *em);
// Leaves each thread with the states of its whole rows. Where blocks share rows through memory, it
// opens a scope that only the last of them enters, and returns true.
bool combine(Emitter *em, ReducerList reducers);
// Writes the block's sums over its outer threads, `sums` being each thread's.
void store_partial_sums(Emitter *em, const Store *store, const char *sums);

// codegen/loops.c
// `block` is C for the block's number among those of this kernel.
void emit_kernel(Emitter *em, const Kernel *kernel, const char *block);

// codegen/place.c
void locate_thread(Emitter *em);
void locate_block(Emitter *em, const char *block);
// Binds the outer step; true if that opened a loop over them.
bool open_rows(Emitter *em);
void close_rows(Emitter *em);
void bind_axis(Emitter *em, int slot, const char *name);
// The blocks that share the inner side, and the steps of it that one covers in a round.
Expr *sharers(const Emitter *em);
int round_steps(const Emitter *em);
// Opens the loop over the packets that a thread has in one round; returns the scopes opened.
int open_packets(Emitter *em);
Expr *steps_of(const Emitter *em, int slot);
const char *step_type(const Emitter *em, int slot);
// C for where the side's last `run` steps start.
const char *last_step(Emitter *em, int slot, int run);
// The number of a thread's packet in its round, as C and as a subscript.
const char *part_text(const Emitter *em);
const char *part_index(const Emitter *em);

// codegen/early.c
// Lets the next launch start, if this is the place for it.
void admit_if(Emitter *em, Admission here);
void wait_for_earlier(Emitter *em);
// Whether it holds a large operand in registers that no launch before it can still be writing.
bool has_early_loads(Context *cx, const Launch *launch);
// Loads what those launches do not write of all that `roots` need, and then waits for them.
void fetch_and_wait(Emitter *em, ExprList roots);

// codegen/prefetch.c
// No data or predicate decides it.
bool has_plain_address(const Expr *load);
// A compute-bound round is long enough to hide the next round's wait for memory.
void prefetch_round(Emitter *em, ExprList loads, const char *stride, const char *steps);
// A cluster that stages its row leaves room for few others, and loads nothing while it computes.
void prefetch_later_row(Emitter *em, ExprList loads);
// A paced block loads nothing while it waits.
void prefetch_next_turn(Emitter *em);

// codegen/mma.c
// Opens the scope in which a thread has its quad's row and column.
void open_tile(Emitter *em);
void add_to_tile(Emitter *em, const Reducer *reducer);
// Closes that scope, and opens one in which a thread has a cell and the results there.
void open_cells(Emitter *em, ReducerList reducers);

// codegen/grouped.c
void emit_grouped(Emitter *em, const Kernel *kernel);

// codegen/attention.c
void emit_attention(Emitter *em, const Kernel *kernel);

// codegen/scan_sort.c
void emit_scan_sort(Emitter *em, const ScanSort *work);
