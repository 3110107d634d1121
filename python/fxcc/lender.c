// Lends a launch tensors as it reaches them, and drops those that it is past.
#include "native.h"

static PyObject *allocate(Lending *lending, int output, size_t bytes) {
    if (output < 0)
        return PyObject_CallFunction(lending->allocate, "n", (Py_ssize_t)bytes);
    PyObject *slot = PyTuple_GetItem(lending->slots, output);
    return slot ? PyObject_CallNoArgs(PyTuple_GetItem(slot, 0)) : NULL;
}

// A failure leaves its exception for launch_with.
static void *lend(void *data, int output, size_t bytes) {
    Lending *lending = data;
    PyEval_RestoreThread(lending->thread);
    PyObject *tensor = PyErr_Occurred() ? NULL : allocate(lending, output, bytes);
    PyObject *address = tensor ? PyObject_CallMethod(tensor, "data_ptr", NULL) : NULL;
    int failed =
        !address || (output < 0 ? PyDict_SetItem(lending->temporaries, address, tensor)
                                : PyList_SetItem(lending->results, output, Py_NewRef(tensor)));
    void *memory = failed ? NULL : PyLong_AsVoidPtr(address);
    Py_XDECREF(address);
    Py_XDECREF(tensor);
    lending->thread = PyEval_SaveThread();
    return memory;
}

static void release(void *data, int input, void *memory) {
    Lending *lending = data;
    PyEval_RestoreThread(lending->thread);
    PyObject *address = input < 0 ? PyLong_FromVoidPtr(memory) : NULL;
    if (address)
        PyDict_DelItem(lending->temporaries, address);
    if (input >= 0)
        PyList_SetItem(lending->args, input, Py_NewRef(Py_None));
    Py_XDECREF(address);
    lending->thread = PyEval_SaveThread();
}

PyObject *launch_lending(fxcc_instance *instance, fxcc_launch *launch, PyObject *seed, int checks,
                         Lending lending) {
    Py_ssize_t count = PyTuple_Size(lending.slots);
    lending.results = PyList_New(count);
    lending.temporaries = PyDict_New();
    for (Py_ssize_t i = 0; lending.results && i < count; i++)
        PyList_SetItem(lending.results, i,
                       Py_NewRef(PyTuple_GetItem(PyTuple_GetItem(lending.slots, i), 1)));
    launch->lender = &(fxcc_lender){lend, release, &lending};
    int ok = lending.results && lending.temporaries &&
             launch_with(instance, launch, seed, checks, &lending.thread);
    launch->lender = NULL;
    PyObject *results = ok ? PyList_AsTuple(lending.results) : NULL;
    Py_XDECREF(lending.results);
    Py_XDECREF(lending.temporaries);
    return results;
}
