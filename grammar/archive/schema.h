// What the parts of the archive reader share: PyTorch's JSON, and the text of its small values.
#pragma once

#include "grammar/archive/archive.h"

#include <jansson.h>

typedef struct {
    Context *cx;
    const char *name;          // of the file
    Map hints;                 // size symbol -> the JSON of its value in the example inputs
    VEC(const char *) symbols; // those with a hint
} Schema;

// Loops `item` over a JSON list, and `item_at` over its positions.
#define EACH_JSON(item, list)                                                                      \
    for (size_t item##_at = 0, item##_once = 1; item##_once; item##_once = 0)                      \
        for (json_t * (item); ((item) = json_array_get(list, item##_at)); item##_at++)

// schema.c. Each function fails on a value of the wrong type.
_Noreturn void refuse_schema(const Schema *schema, const char *what);
json_t *member_of(const Schema *schema, const json_t *object, const char *key, json_type type);
// A union is an object with one key, which this returns.
const char *case_of(const Schema *schema, const json_t *choice, json_t **value);
// An identifier, or with `dotted` a chain of them.
const char *name_text(const Schema *schema, const json_t *name, bool dotted);
const char *string_text(const Schema *schema, const json_t *string);
const char *size_text(Schema *schema, const json_t *size);
// "f32[2, s0]", from a TensorMeta; NULL where fxcc lacks the dtype.
const char *tensor_text_of(Schema *schema, const json_t *meta, bool with_strides);
// Of any Argument but a graph.
const char *argument_text(const Schema *schema, const json_t *argument);

// guards.c
// A statement for each that can be checked. `inputs` is the set of the graph's.
void print_guards(const Schema *schema, Text *out, const json_t *guards, const Map *inputs);

// print.c
// The statements of `graph`, a `return` of `results`, and a class for each graph nested in it.
void print_body(Schema *schema, Text *out, const json_t *graph, const json_t *results, int depth);
// `name: "type"`, for the input `argument` of `graph`.
const char *input_text(Schema *schema, const json_t *graph, const json_t *argument,
                       bool with_strides);
