// Recurrent layers, unrolled over a fixed length. A layer multiplies all its inputs at once, and
// each step is then a recipe from that product and the state to the next state.
#include "passes/lower/call.h"

enum { MOST_STEPS = 4096 };

typedef struct {
    const Call *call;
    ValueList weights; // of every layer and direction
    int each;          // how many of them one direction has
    Value states[2];   // the hidden ones, and an LSTM's cells
    Value ends[2];     // lists of their last values
} Network;

static Value integer(Context *cx, int64_t value) {
    return number_value(index_const(cx, value));
}

// Runs one direction of one layer, the `number`th of all, over `input`, whose time comes first.
static Value run_over(Network *network, Value input, int number, bool is_reversed) {
    const Call *call = network->call;
    Context *cx = call->cx;
    Lowering *lowering = call->lowering;
    const Value *weights = network->weights.items + (ptrdiff_t)number * network->each;
    Value none = {0}, zero = integer(cx, 0), state = {.kind = VALUE_LIST};
    bool has_biases = network->each >= 4;
    for (int i = 0; i < 2 && network->states[i].tensor; i++)
        PUSH(cx, state.items,
             CALL(lowering, "select", network->states[i], zero, integer(cx, number)));
    Value products = CALL(lowering, "linear", input, weights[0], has_biases ? weights[2] : none);
    Value steps = CALL(lowering, "unbind", products);
    for (int i = 0; i < steps.items.count; i++) {
        Value *step = &steps.items.items[is_reversed ? steps.items.count - 1 - i : i];
        state = CALL(lowering, call->row->formula, *step,
                     CALL(lowering, "linear", state.items.items[0], weights[1],
                          has_biases ? weights[3] : none),
                     state);
        if (network->each % 2)
            state.items.items[0] =
                CALL(lowering, "linear", state.items.items[0], weights[network->each - 1]);
        *step = state.items.items[0];
    }
    for (int i = 0; i < state.items.count; i++)
        PUSH(cx, network->ends[i].items, state.items.items[i]);
    return CALL(lowering, "stack", steps);
}

static Value lower_recurrent(Call *call) {
    Context *cx = call->cx;
    Lowering *lowering = call->lowering;
    Value input = arg(call, "input"), given = arg(call, "hx"),
          swapped[] = {integer(cx, 0), integer(cx, bool_arg(call, "batch_first"))};
    int directions = 1 + bool_arg(call, "bidirectional");
    int64_t layers = decide_value(cx, index_arg(call, "num_layers"));
    Network network = {call, arg(call, "params").items, .states = {given},
                       .ends = {{VALUE_LIST}, {VALUE_LIST}}};
    for (int i = 0; i < MIN(given.items.count, 2); i++)
        network.states[i] = given.items.items[i];
    int least = bool_arg(call, "has_biases") ? 4 : 2;
    if (layers > 0 && layers <= network.weights.count)
        network.each = network.weights.count / ((int)layers * directions);
    if (input.tensor->rank != 3 || (!given.tensor && given.items.count != 2) ||
        network.each < least || network.each > least + !given.tensor)
        fail(cx, FAIL_GRAPH,
             "'%s' needs an input of 3 dimensions, its states, and the weights of every layer",
             call->row->name);
    input = CALL(lowering, "transpose", input, swapped[0], swapped[1]);
    if (decide_value(cx, input.tensor->size[0]) > MOST_STEPS / layers)
        fail(cx, FAIL_UNSUPPORTED,
             "'%s' is unrolled, and this is over %d steps in all its layers; run it in pieces",
             call->row->name, MOST_STEPS);
    for (int layer = 0; layer < layers; layer++) {
        if (layer)
            input = CALL(lowering, "dropout", input, arg(call, "dropout"), arg(call, "train"));
        Value both[2];
        for (int direction = 0; direction < directions; direction++)
            both[direction] = run_over(&network, input, layer * directions + direction, direction);
        input = CALL(lowering, "cat", list_value(cx, both, directions), integer(cx, 2));
    }
    Value results[3] = {CALL(lowering, "transpose", input, swapped[0], swapped[1])};
    int count = given.tensor ? 1 : 2;
    for (int i = 0; i < count; i++)
        results[1 + i] = CALL(lowering, "stack", network.ends[i]);
    return list_value(cx, results, 1 + count);
}

// clang-format off
#define SETTINGS ", Tensors params, bool has_biases, int num_layers, Scalar dropout, bool train, bool bidirectional, bool batch_first"
#define WEIGHTS ", Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? b_hh=None"
#define STEP(name, recipe) RECIPE("$" name, "Tensor from_input, Tensor from_state, Tensors state", recipe)
#define NETWORK(name, recipe)                                                                      \
    STEP(name, recipe),                                                                            \
    {name, "Tensor input, Tensor hx" SETTINGS, lower_recurrent, 0, "$" name},                      \
    RECIPE(name "_cell", "Tensor input, Tensor hx" WEIGHTS, "$" name "(linear(input, w_ih, b_ih), linear(hx, w_hh, b_hh), [hx])[0]")

const OpRow recurrent_ops[] = {
    NETWORK("rnn_tanh", "[tanh(from_input + from_state)]"),
    NETWORK("rnn_relu", "[relu(from_input + from_state)]"),
    NETWORK("gru", "x = chunk($wide(from_input), 3, -1); h = chunk($wide(from_state), 3, -1); new = tanh(x[2] + sigmoid(x[0] + h[0]) * h[2]); "
                   "[$rows(($wide(state[0]) - new) * sigmoid(x[1] + h[1]) + new, from_input)]"),
    STEP("lstm", "g = chunk($wide(from_input) + from_state, 4, -1); c = sigmoid(g[1]) * state[1] + sigmoid(g[0]) * tanh(g[2]); "
                 "[$rows(sigmoid(g[3]) * tanh(c), from_input), $rows(c, from_input)]"),
    {"lstm", "Tensor input, Tensors hx" SETTINGS, lower_recurrent, 0, "$lstm"},
    RECIPE("lstm_cell", "Tensor input, Tensors hx" WEIGHTS, "$lstm(linear(input, w_ih, b_ih), linear(hx[0], w_hh, b_hh), hx)"),
    {0},
};
// clang-format on
