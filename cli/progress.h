// Shows how far a long compilation is, on a terminal.
#pragma once

#include "fxcc.h"

// Asks for progress in `options` if standard error is a terminal.
void show_progress(fxcc_program_options *options);
