// What the files of fxcc._native share. They keep to the stable ABI, so that one binary serves
// Python 3.10 and later.
#pragma once

#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <fxcc.h>

#include "dlpack/dlpack.h"

// Frees the error, and returns NULL.
PyObject *raise_error(fxcc_error *error);
PyObject *integers(const int64_t *numbers, int count);

// Converters for PyArg_ParseTuple.
int to_device(PyObject *capsule, void *place);
int to_instance(PyObject *capsule, void *place);
int to_address(PyObject *number, void *place);

// Launches without the GIL, and then waits if it `checks`. `seed` may be None. Zero if it raised.
// `thread` is NULL, or where a lender finds the state by which to take the GIL back.
int launch_with(fxcc_instance *instance, fxcc_launch *launch, PyObject *seed, int checks,
                PyThreadState **thread);

typedef struct {
    PyObject *args;     // a list, in which None replaces each input that the launch is past
    PyObject *slots;    // for each output, (what allocates it or None, what else stands for it)
    PyObject *allocate; // makes a tensor of so many bytes
    PyObject *results, *temporaries;
    PyThreadState *thread;
} Lending;

// The same for an instance that borrows, given the first three members. Returns the results.
PyObject *launch_lending(fxcc_instance *instance, fxcc_launch *launch, PyObject *seed, int checks,
                         Lending lending);

extern PyMethodDef array_functions[], route_functions[];

static inline char *dlpack_address(const DLTensor *tensor) {
    return tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
}
