// The reference evaluator's scans and sorts.
#pragma once

#include "ir/scan_sort.h"
#include "runtime/device.h"

void evaluate_rows(Context *cx, const Run *run, const RowWork *work);
