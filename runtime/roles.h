// Donated and constant inputs: which they are, and what an instance keeps of the constant ones.
#pragma once

#include "runtime/instance.h"

// NULL where the options mark no input.
const InputRole *read_roles(Context *cx, const Graph *graph, const fxcc_program_options *options);

// Gives the constants of a variant their offsets, and memory that lasts as long as the instance.
void prepare_constants(Context *cx, fxcc_instance *instance, const Variant *variant);
void *constant_address(const fxcc_instance *instance, const Buffer *buffer);
// Runs the plan, without its setup where an earlier launch has done that.
void run_with_constants(Context *cx, fxcc_instance *instance, Run *run);
void free_constants(fxcc_instance *instance);
