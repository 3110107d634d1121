// A route repeats a call whose tensors are laid out as the last one's were. It reads them through
// DLPack's C exchange, which costs nanoseconds where their Python attributes cost microseconds.
#include "native.h"

#include <string.h>

static const char ROUTE[] = "fxcc.route";
enum { ALIGNMENT = 16 };

typedef struct {
    int is_tensor;
    long long number;
    DLTensor like;
    int64_t sizes[FXCC_MAX_RANK], strides[FXCC_MAX_RANK];
} Expected;

typedef struct {
    PyObject *arguments; // those of create_route but the last, which keep the rest alive
    fxcc_instance *instance;
    const DLPackExchangeAPI *exchange;
    PyTypeObject *tensor_type;
    PyObject *questions; // for each input, functions of it that must give False
    PyObject *slots;     // for each output, (what allocates it or None, what else stands for it)
    PyObject *allocate;  // None, or what a Lending takes
    PyObject *workspace, *current_gpu, *current_stream;
    int gpu;
    void *stream;
    int input_count, output_count;
    void **addresses;
    Expected inputs[];
} Route;

static void free_route(Route *route) {
    Py_XDECREF(route->arguments);
    PyMem_Free((void *)route->addresses);
    PyMem_Free(route);
}

static void destroy_route(PyObject *capsule) {
    free_route(PyCapsule_GetPointer(capsule, ROUTE));
}

static int describe(const Route *route, PyObject *object, DLTensor *tensor) {
    return PyObject_TypeCheck(object, route->tensor_type) &&
           !route->exchange->dltensor_from_py_object_no_sync(object, tensor) &&
           tensor->ndim <= FXCC_MAX_RANK && (!tensor->ndim || tensor->strides);
}

static int record(const Route *route, PyObject *object, Expected *expected) {
    if (PyLong_CheckExact(object)) {
        expected->number = PyLong_AsLongLong(object);
        return !PyErr_Occurred();
    }
    expected->is_tensor = describe(route, object, &expected->like);
    for (int d = 0; expected->is_tensor && d < expected->like.ndim; d++) {
        expected->sizes[d] = expected->like.shape[d];
        expected->strides[d] = expected->like.strides[d];
    }
    return expected->is_tensor;
}

static int fill_route(Route *route, PyObject *args, PyObject *example) {
    PyObject *exchange;
    route->arguments = PyTuple_GetSlice(args, 0, PyTuple_Size(args) - 1);
    if (!route->arguments ||
        !PyArg_ParseTuple(route->arguments, "O&OO!O!O!OOiO&OO", to_instance, &route->instance,
                          &exchange, &PyType_Type, &route->tensor_type, &PyTuple_Type,
                          &route->questions, &PyTuple_Type, &route->slots, &route->allocate,
                          &route->workspace, &route->gpu, to_address, &route->stream,
                          &route->current_gpu, &route->current_stream))
        return 0;
    route->output_count = (int)PyTuple_Size(route->slots);
    route->addresses = (void **)PyMem_Calloc(
        (size_t)route->input_count + (size_t)route->output_count, sizeof(void *));
    route->exchange = PyCapsule_GetPointer(exchange, "dlpack_exchange_api");
    int ok = route->addresses && route->exchange &&
             route->exchange->header.version.major == DLPACK_MAJOR_VERSION &&
             route->exchange->dltensor_from_py_object_no_sync &&
             PyTuple_Size(route->questions) == route->input_count;
    for (int i = 0; ok && i < route->input_count; i++)
        ok = record(route, PyTuple_GetItem(example, i), &route->inputs[i]);
    return ok;
}

// None where there can be no route; calls then take the long way.
static PyObject *create_route(PyObject *module, PyObject *args) {
    PyObject *example = PyTuple_GetItem(args, PyTuple_Size(args) - 1);
    Py_ssize_t count = example ? PyTuple_Size(example) : -1;
    if (count < 0)
        return NULL;
    Route *route = PyMem_Calloc(1, sizeof *route + (size_t)count * sizeof(Expected));
    if (!route)
        return PyErr_NoMemory();
    route->input_count = (int)count;
    PyObject *capsule =
        fill_route(route, args, example) ? PyCapsule_New(route, ROUTE, destroy_route) : NULL;
    if (capsule)
        return capsule;
    PyErr_Clear();
    free_route(route);
    Py_RETURN_NONE;
}

static int is_like(const DLTensor *tensor, const Expected *expected) {
    const DLTensor *like = &expected->like;
    int same = tensor->device.device_type == like->device.device_type &&
               tensor->device.device_id == like->device.device_id && tensor->ndim == like->ndim &&
               !memcmp(&tensor->dtype, &like->dtype, sizeof(DLDataType)) &&
               (uintptr_t)dlpack_address(tensor) % ALIGNMENT ==
                   (uintptr_t)dlpack_address(like) % ALIGNMENT;
    for (int d = 0; same && d < like->ndim; d++)
        same = tensor->shape[d] == expected->sizes[d] && tensor->strides[d] == expected->strides[d];
    return same;
}

static int denies_all(PyObject *questions, PyObject *tensor) {
    int denies = 1;
    for (Py_ssize_t i = 0; denies && i < PyTuple_Size(questions); i++) {
        PyObject *answer =
            PyObject_CallFunctionObjArgs(PyTuple_GetItem(questions, i), tensor, NULL);
        denies = answer == Py_False;
        Py_XDECREF(answer);
    }
    return denies;
}

static int take_input(Route *route, int position, PyObject *object) {
    const Expected *expected = &route->inputs[position];
    if (!expected->is_tensor)
        return PyLong_CheckExact(object) && PyLong_AsLongLong(object) == expected->number &&
               !PyErr_Occurred();
    DLTensor tensor;
    if (!describe(route, object, &tensor) || !is_like(&tensor, expected))
        return 0;
    route->addresses[position] = dlpack_address(&tensor);
    return denies_all(PyTuple_GetItem(route->questions, position), object);
}

static int is_on_own_stream(const Route *route) {
    PyObject *gpu = PyObject_CallNoArgs(route->current_gpu);
    PyObject *stream = gpu && PyLong_AsLong(gpu) == route->gpu
                           ? PyObject_CallFunctionObjArgs(route->current_stream, gpu, NULL)
                           : NULL;
    int is_own = stream && PyLong_AsVoidPtr(stream) == route->stream && !PyErr_Occurred();
    Py_XDECREF(gpu);
    Py_XDECREF(stream);
    return is_own;
}

static int applies(Route *route, PyObject *args) {
    int is_list = PyList_Check(args), same = PyObject_Size(args) == route->input_count;
    for (int i = 0; same && i < route->input_count; i++)
        same = take_input(route, i, (is_list ? PyList_GetItem : PyTuple_GetItem)(args, i));
    return same && (route->gpu < 0 || is_on_own_stream(route));
}

static PyObject *allocate(const Route *route, PyObject *allocator, void **address) {
    PyObject *result = PyObject_CallNoArgs(allocator);
    DLTensor tensor;
    if (result && describe(route, result, &tensor)) {
        *address = dlpack_address(&tensor);
        return result;
    }
    Py_XDECREF(result);
    return PyErr_Occurred() ? NULL : PyErr_Format(PyExc_TypeError, "an allocator gave no tensor");
}

static PyObject *launch_whole(Route *route, fxcc_launch *launch, PyObject *seed) {
    void **outputs = route->addresses + route->input_count;
    PyObject *results = PyTuple_New(route->output_count);
    for (int i = 0; results && i < route->output_count; i++) {
        PyObject *slot = PyTuple_GetItem(route->slots, i), *allocator = PyTuple_GetItem(slot, 0);
        PyObject *result = allocator == Py_None ? Py_NewRef(PyTuple_GetItem(slot, 1))
                                                : allocate(route, allocator, &outputs[i]);
        if (!result || PyTuple_SetItem(results, i, result))
            Py_CLEAR(results);
    }
    if (results && !launch_with(route->instance, launch, seed, route->gpu < 0, NULL))
        Py_CLEAR(results);
    return results;
}

static PyObject *follow(Route *route, PyObject *args, PyObject *seed) {
    fxcc_launch launch = {sizeof launch,       route->addresses,
                          route->input_count,  route->addresses + route->input_count,
                          route->output_count, route->stream};
    PyObject *workspace = NULL;
    if (route->workspace != Py_None &&
        !(workspace = allocate(route, route->workspace, &launch.workspace)))
        return NULL;
    PyObject *results = route->allocate == Py_None
                            ? launch_whole(route, &launch, seed)
                            : launch_lending(route->instance, &launch, seed, route->gpu < 0,
                                             (Lending){args, route->slots, route->allocate});
    Py_XDECREF(workspace);
    return results;
}

// The results, or None if the route does not apply. The caller holds the instance's lock.
static PyObject *repeat(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (count != 3 || !(PyTuple_Check(args[1]) || PyList_Check(args[1])))
        return PyErr_Format(PyExc_TypeError, "repeat takes a route, the arguments and a seed");
    Route *route = args[0] == Py_None ? NULL : PyCapsule_GetPointer(args[0], ROUTE);
    if (route && applies(route, args[1]))
        return follow(route, args[1], args[2]);
    // The long way words any error.
    PyErr_Clear();
    Py_RETURN_NONE;
}

PyMethodDef route_functions[] = {
    {"create_route", create_route, METH_VARARGS, NULL},
    {"repeat", (PyCFunction)(void (*)(void))repeat, METH_FASTCALL, NULL},
    {NULL},
};
