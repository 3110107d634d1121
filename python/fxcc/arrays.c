// Borrowing other frameworks' arrays through DLPack capsules, and lending results back.
#include "native.h"

#include <stdlib.h>

static const char MEMORY[] = "fxcc.memory", LOAN[] = "dltensor_versioned", OLD_LOAN[] = "dltensor";

static const uint8_t type_codes[] = {[FXCC_BOOL] = kDLBool,
                                     [FXCC_U8] = kDLUInt,
                                     [FXCC_I8] = kDLInt,
                                     [FXCC_I16] = kDLInt,
                                     [FXCC_I32] = kDLInt,
                                     [FXCC_I64] = kDLInt,
                                     [FXCC_F16] = kDLFloat,
                                     [FXCC_BF16] = kDLBfloat,
                                     [FXCC_F32] = kDLFloat,
                                     [FXCC_F64] = kDLFloat,
                                     [FXCC_F8E4M3] = kDLFloat8_e4m3fn,
                                     [FXCC_F8E5M2] = kDLFloat8_e5m2,
                                     [FXCC_C64] = kDLComplex,
                                     [FXCC_U16] = kDLUInt,
                                     [FXCC_U32] = kDLUInt,
                                     [FXCC_U64] = kDLUInt,
                                     [FXCC_F8E8M0] = kDLFloat8_e8m0fnu};

// -1 where fxcc has none.
static int dtype_of(DLDataType type) {
    int dtype = (int)sizeof type_codes - 1;
    while (dtype >= 0 && !(type.lanes == 1 && type_codes[dtype] == type.code &&
                           8 * fxcc_dtype_size((fxcc_dtype)dtype) == type.bits))
        dtype--;
    return dtype;
}

// Gives (dtype, sizes, strides or None, address, whether writes reach the lender). The capsule is
// not consumed: the memory is there while it lives, and its own destructor ends the loan.
static PyObject *borrow(PyObject *module, PyObject *capsule) {
    const DLManagedTensorVersioned *loan =
        PyCapsule_IsValid(capsule, LOAN) ? PyCapsule_GetPointer(capsule, LOAN) : NULL;
    if (loan && loan->version.major != DLPACK_MAJOR_VERSION)
        return PyErr_Format(PyExc_BufferError, "fxcc reads DLPack 1, not %d",
                            (int)loan->version.major);
    const DLTensor *tensor = loan ? &loan->dl_tensor : PyCapsule_GetPointer(capsule, OLD_LOAN);
    if (!tensor)
        return NULL;
    return Py_BuildValue(
        "iNNNN", dtype_of(tensor->dtype), integers(tensor->shape, tensor->ndim),
        tensor->strides ? integers(tensor->strides, tensor->ndim) : Py_NewRef(Py_None),
        PyLong_FromVoidPtr(dlpack_address(tensor)),
        PyBool_FromLong(!loan || !(loan->flags & (DLPACK_FLAG_BITMASK_READ_ONLY |
                                                  DLPACK_FLAG_BITMASK_IS_COPIED))));
}

typedef struct {
    DLManagedTensorVersioned loan;
    DLManagedTensor old;
    PyObject *owner;
    int64_t sizes[FXCC_MAX_RANK], strides[FXCC_MAX_RANK];
} Lent;

// A borrower may call this on any thread, and while Python shuts down.
static void end_loan(Lent *lent) {
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF(lent->owner);
        PyGILState_Release(state);
    }
    free(lent);
}

static void release(DLManagedTensorVersioned *loan) {
    end_loan(loan->manager_ctx);
}

static void release_old(DLManagedTensor *loan) {
    end_loan(loan->manager_ctx);
}

// A borrower that takes the loan renames the capsule.
static void drop_unclaimed(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, LOAN))
        release(PyCapsule_GetPointer(capsule, LOAN));
    else if (PyCapsule_IsValid(capsule, OLD_LOAN))
        release_old(PyCapsule_GetPointer(capsule, OLD_LOAN));
}

static PyObject *lend(PyObject *module, PyObject *args) {
    PyObject *owner, *sizes, *strides;
    DLTensor tensor = {0};
    int dtype, is_writable, is_versioned;
    if (!PyArg_ParseTuple(args, "OiO!O!O&p(ii)p", &owner, &dtype, &PyTuple_Type, &sizes,
                          &PyTuple_Type, &strides, to_address, &tensor.data, &is_writable,
                          &tensor.device.device_type, &tensor.device.device_id, &is_versioned))
        return NULL;
    tensor.ndim = (int)PyTuple_Size(sizes);
    if ((unsigned)dtype >= sizeof type_codes || tensor.ndim > FXCC_MAX_RANK)
        return PyErr_Format(PyExc_BufferError, "fxcc cannot lend this array");
    Lent *lent = calloc(1, sizeof *lent);
    if (!lent)
        return PyErr_NoMemory();
    for (int d = 0; d < tensor.ndim && !PyErr_Occurred(); d++) {
        lent->sizes[d] = PyLong_AsLongLong(PyTuple_GetItem(sizes, d));
        lent->strides[d] = PyLong_AsLongLong(PyTuple_GetItem(strides, d));
    }
    tensor.dtype =
        (DLDataType){type_codes[dtype], (uint8_t)(8 * fxcc_dtype_size((fxcc_dtype)dtype)), 1};
    tensor.shape = lent->sizes;
    tensor.strides = lent->strides;
    lent->loan = (DLManagedTensorVersioned){{DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
                                            lent,
                                            release,
                                            is_writable ? 0 : DLPACK_FLAG_BITMASK_READ_ONLY,
                                            tensor};
    lent->old = (DLManagedTensor){tensor, lent, release_old};
    lent->owner = Py_NewRef(owner);
    PyObject *capsule = PyErr_Occurred() ? NULL
                        : is_versioned   ? PyCapsule_New(&lent->loan, LOAN, drop_unclaimed)
                                         : PyCapsule_New(&lent->old, OLD_LOAN, drop_unclaimed);
    if (!capsule)
        end_loan(lent);
    return capsule;
}

static void free_memory(PyObject *capsule) {
    PyObject *owner = PyCapsule_GetContext(capsule);
    fxcc_device *device;
    if (to_device(owner, (void *)&device))
        fxcc_device_free(device, PyCapsule_GetPointer(capsule, MEMORY));
    Py_DECREF(owner);
}

// Gives what keeps the memory, and its address.
static PyObject *allocate(PyObject *module, PyObject *args) {
    PyObject *owner;
    Py_ssize_t bytes;
    fxcc_device *device;
    if (!PyArg_ParseTuple(args, "On", &owner, &bytes) || !to_device(owner, (void *)&device))
        return NULL;
    void *memory;
    fxcc_error *error;
    if (fxcc_device_allocate(device, &memory, bytes > 0 ? (size_t)bytes : 1, &error))
        return raise_error(error);
    PyObject *capsule = PyCapsule_New(memory, MEMORY, free_memory);
    if (!capsule) {
        fxcc_device_free(device, memory);
        return NULL;
    }
    PyCapsule_SetContext(capsule, Py_NewRef(owner));
    return Py_BuildValue("NN", capsule, PyLong_FromVoidPtr(memory));
}

static PyObject *dtype_size(PyObject *module, PyObject *args) {
    int dtype;
    return PyArg_ParseTuple(args, "i", &dtype)
               ? PyLong_FromSize_t(fxcc_dtype_size((fxcc_dtype)dtype))
               : NULL;
}

PyMethodDef array_functions[] = {
    {"borrow", borrow, METH_O, NULL},
    {"lend", lend, METH_VARARGS, NULL},
    {"allocate", allocate, METH_VARARGS, NULL},
    {"dtype_size", dtype_size, METH_VARARGS, NULL},
    {NULL},
};
