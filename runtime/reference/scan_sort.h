// The reference evaluator's scans and sorts.
#pragma once

#include "ir/scan_sort.h"
#include "runtime/device.h"

void evaluate_scan_sort(Context *cx, const Run *run, const ScanSort *work);
