// fxcc._native: the C API as Python functions over capsules and plain numbers. It knows nothing of
// PyTorch.
#include "native.h"

static const char PROGRAM[] = "fxcc.program", DEVICE[] = "fxcc.device",
                  INSTANCE[] = "fxcc.instance";

static PyObject *raise_from(fxcc_error *error, int is_from_launch) {
    PyObject *errors = PyImport_ImportModule("fxcc._errors");
    if (errors)
        Py_XDECREF(PyObject_CallMethod(errors, "raise_for", "iyi", (int)fxcc_error_status(error),
                                       fxcc_error_message(error), is_from_launch));
    Py_XDECREF(errors);
    fxcc_error_free(error);
    return NULL;
}

PyObject *raise_error(fxcc_error *error) {
    return raise_from(error, 0);
}

static void destroy_program(PyObject *capsule) {
    fxcc_program_destroy(PyCapsule_GetPointer(capsule, PROGRAM));
}

static void destroy_device(PyObject *capsule) {
    fxcc_device_close(PyCapsule_GetPointer(capsule, DEVICE));
}

static void destroy_instance(PyObject *capsule) {
    fxcc_instance_destroy(PyCapsule_GetPointer(capsule, INSTANCE));
}

static int to_program(PyObject *capsule, void *place) {
    return (*(fxcc_program **)place = PyCapsule_GetPointer(capsule, PROGRAM)) != NULL;
}

int to_device(PyObject *capsule, void *place) {
    return (*(fxcc_device **)place = PyCapsule_GetPointer(capsule, DEVICE)) != NULL;
}

int to_instance(PyObject *capsule, void *place) {
    return (*(fxcc_instance **)place = PyCapsule_GetPointer(capsule, INSTANCE)) != NULL;
}

int to_address(PyObject *number, void *place) {
    *(void **)place = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

// Takes the item's reference. Where either is missing, drops the tuple and leaves NULL.
static void set_item(PyObject **tuple, Py_ssize_t index, PyObject *item) {
    if (!item || PyTuple_SetItem(*tuple, index, item))
        Py_CLEAR(*tuple);
}

static PyObject *version(PyObject *module, PyObject *unused) {
    return PyUnicode_FromString(fxcc_version());
}

// Frees the text.
static PyObject *take_text(fxcc_bytes *text) {
    PyObject *result = PyUnicode_DecodeUTF8(text->data, (Py_ssize_t)text->length, "replace");
    fxcc_bytes_free(text);
    return result;
}

static PyObject *list_ops(PyObject *module, PyObject *unused) {
    fxcc_bytes text;
    fxcc_error *error;
    return fxcc_list_ops(&text, &error) ? raise_error(error) : take_text(&text);
}

static PyObject *dtype_name(PyObject *module, PyObject *args) {
    int dtype;
    return PyArg_ParseTuple(args, "i", &dtype)
               ? Py_BuildValue("z", fxcc_dtype_name((fxcc_dtype)dtype))
               : NULL;
}

static PyObject *create_program(PyObject *module, PyObject *args) {
    const char *text;
    Py_ssize_t length;
    int is_path = 0;
    fxcc_program_options options = {sizeof options, .refuses_externals = 1, .borrows = 1};
    if (!PyArg_ParseTuple(args, "s#zzp|zzpip", &text, &length, &options.name, &options.schedule,
                          &options.tunes, &options.donated, &options.constant,
                          &options.deterministic, &options.tf32, &is_path))
        return NULL;
    fxcc_program *program;
    fxcc_error *error;
    PyThreadState *thread = PyEval_SaveThread();
    if (is_path)
        fxcc_program_open(&program, text, &options, &error);
    else
        fxcc_program_create(&program, text, (size_t)length, &options, &error);
    PyEval_RestoreThread(thread);
    if (error)
        return raise_error(error);
    PyObject *capsule = PyCapsule_New(program, PROGRAM, destroy_program);
    if (!capsule)
        fxcc_program_destroy(program);
    return capsule;
}

static PyObject *signature(PyObject *module, PyObject *args) {
    fxcc_program *program;
    if (!PyArg_ParseTuple(args, "O&", to_program, &program))
        return NULL;
    PyObject *names = PyTuple_New(fxcc_program_input_count(program));
    for (int i = 0; names && i < fxcc_program_input_count(program); i++)
        set_item(&names, i, PyUnicode_FromString(fxcc_program_input_name(program, i)));
    return Py_BuildValue("NNN", names, PyBool_FromLong(fxcc_program_returns_tuple(program)),
                         PyBool_FromLong(fxcc_program_has_state(program)));
}

static PyObject *warnings(PyObject *module, PyObject *args) {
    fxcc_program *program;
    if (!PyArg_ParseTuple(args, "O&", to_program, &program))
        return NULL;
    fxcc_bytes text;
    fxcc_error *error;
    PyThreadState *thread = PyEval_SaveThread(); // it waits while another thread compiles
    fxcc_program_warnings(program, &text, &error);
    PyEval_RestoreThread(thread);
    return error ? raise_error(error) : take_text(&text);
}

static PyObject *open_device(PyObject *module, PyObject *args) {
    int kind;
    fxcc_device_options options = {sizeof options, .has_gpu = 1};
    if (!PyArg_ParseTuple(args, "ii", &kind, &options.gpu))
        return NULL;
    fxcc_device *device;
    fxcc_error *error;
    PyThreadState *thread = PyEval_SaveThread();
    fxcc_device_open(&device, (fxcc_device_kind)kind, &options, &error);
    PyEval_RestoreThread(thread);
    if (error)
        return raise_error(error);
    PyObject *capsule = PyCapsule_New(device, DEVICE, destroy_device);
    if (!capsule)
        fxcc_device_close(device);
    return capsule;
}

static PyObject *create_instance(PyObject *module, PyObject *args) {
    fxcc_program *program;
    fxcc_device *device;
    Py_ssize_t least_loan = 0;
    if (!PyArg_ParseTuple(args, "O&O&|n", to_program, &program, to_device, &device, &least_loan))
        return NULL;
    fxcc_instance_options options = {sizeof options, .lends_workspace = 1,
                                     .least_loan = (size_t)least_loan};
    fxcc_instance *instance;
    fxcc_error *error;
    PyThreadState *thread = PyEval_SaveThread();
    fxcc_instance_create(&instance, program, device, &options, &error);
    PyEval_RestoreThread(thread);
    if (error)
        return raise_error(error);
    PyObject *capsule = PyCapsule_New(instance, INSTANCE, destroy_instance);
    if (!capsule)
        fxcc_instance_destroy(instance);
    return capsule;
}

typedef struct {
    int64_t sizes[FXCC_MAX_RANK], strides[FXCC_MAX_RANK];
} Shape;

// None, an integer, or (dtype, sizes, strides, address).
static int read_value(PyObject *item, fxcc_value *value, Shape *shape) {
    *value = (fxcc_value){FXCC_NONE};
    if (item == Py_None)
        return 1;
    if (!PyTuple_Check(item)) {
        *value = (fxcc_value){FXCC_NUMBER, FXCC_I64, .number = PyLong_AsLongLong(item)};
        return !PyErr_Occurred();
    }
    int dtype;
    PyObject *sizes, *strides;
    void *data;
    if (!PyArg_ParseTuple(item, "iO!O!O&", &dtype, &PyTuple_Type, &sizes, &PyTuple_Type, &strides,
                          to_address, &data))
        return 0;
    // No graph has a greater rank, so the library refuses it before it reads the sizes.
    int rank = (int)PyTuple_Size(sizes);
    *value = (fxcc_value){FXCC_TENSOR, (fxcc_dtype)dtype, rank, shape->sizes, shape->strides, data};
    for (int d = 0; d < rank && d < FXCC_MAX_RANK && !PyErr_Occurred(); d++) {
        shape->sizes[d] = PyLong_AsLongLong(PyTuple_GetItem(sizes, d));
        shape->strides[d] = PyLong_AsLongLong(PyTuple_GetItem(strides, d));
    }
    return !PyErr_Occurred();
}

static PyObject *prepare_values(fxcc_instance *instance, PyObject *items, fxcc_value *values,
                                Shape *shapes) {
    fxcc_sizes sizes = {sizeof sizes, .inputs = values, .input_count = (int)PyList_Size(items)};
    for (int i = 0; i < sizes.input_count; i++)
        if (!read_value(PyList_GetItem(items, i), &values[i], &shapes[i]))
            return NULL;
    fxcc_error *error;
    PyThreadState *thread = PyEval_SaveThread();
    fxcc_instance_prepare(instance, &sizes, &error);
    PyEval_RestoreThread(thread);
    return error ? raise_error(error) : PyLong_FromSize_t(fxcc_instance_workspace_bytes(instance));
}

static PyObject *prepare(PyObject *module, PyObject *args) {
    fxcc_instance *instance;
    PyObject *items;
    if (!PyArg_ParseTuple(args, "O&O!", to_instance, &instance, &PyList_Type, &items))
        return NULL;
    size_t count = (size_t)PyList_Size(items);
    fxcc_value *values = PyMem_Malloc(count * sizeof *values);
    Shape *shapes = PyMem_Malloc(count * sizeof *shapes);
    PyObject *result =
        values && shapes ? prepare_values(instance, items, values, shapes) : PyErr_NoMemory();
    PyMem_Free(values);
    PyMem_Free(shapes);
    return result;
}

PyObject *integers(const int64_t *numbers, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++)
        set_item(&tuple, i, PyLong_FromLongLong(numbers[i]));
    return tuple;
}

// None, a number, or the fields of _program.Port.
static PyObject *port_object(const fxcc_port *port) {
    if (port->kind == FXCC_NONE)
        Py_RETURN_NONE;
    if (port->kind == FXCC_NUMBER)
        return port->dtype == FXCC_BOOL  ? PyBool_FromLong(port->integer != 0)
               : port->dtype == FXCC_I64 ? PyLong_FromLongLong(port->integer)
                                         : PyFloat_FromDouble(port->real);
    return Py_BuildValue("iNNLniiN", (int)port->dtype, integers(port->sizes, port->rank),
                         integers(port->strides, port->rank), (long long)port->offset,
                         (Py_ssize_t)(port->storage_bytes / fxcc_dtype_size(port->dtype)),
                         port->owner_input, port->owner_output, PyBool_FromLong(port->is_mutated));
}

static PyObject *port_objects(const fxcc_instance *instance, int count,
                              fxcc_status (*describe)(const fxcc_instance *, int, fxcc_port *,
                                                      fxcc_error **)) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        fxcc_port port = FXCC_INIT(fxcc_port);
        fxcc_error *error;
        set_item(&tuple, i,
                 describe(instance, i, &port, &error) ? raise_error(error) : port_object(&port));
    }
    return tuple;
}

static PyObject *ports(PyObject *module, PyObject *args) {
    fxcc_instance *instance;
    int input_count;
    if (!PyArg_ParseTuple(args, "O&i", to_instance, &instance, &input_count))
        return NULL;
    PyObject *inputs = port_objects(instance, input_count, fxcc_instance_input);
    return inputs ? Py_BuildValue("NN", inputs,
                                  port_objects(instance, fxcc_instance_output_count(instance),
                                               fxcc_instance_output))
                  : NULL;
}

int launch_with(fxcc_instance *instance, fxcc_launch *launch, PyObject *seed, int checks,
                PyThreadState **thread) {
    launch->has_seed = seed != Py_None;
    launch->seed = launch->has_seed ? PyLong_AsUnsignedLongLongMask(seed) : 0;
    if (PyErr_Occurred())
        return 0;
    fxcc_error *error;
    PyThreadState *own;
    thread = thread ? thread : &own;
    *thread = PyEval_SaveThread();
    if (fxcc_instance_launch(instance, launch, &error) == FXCC_OK && checks)
        fxcc_instance_check(instance, launch->stream, &error);
    PyEval_RestoreThread(*thread);
    // A lender's own exception says more.
    if (error && !PyErr_Occurred())
        raise_from(error, 1);
    else
        fxcc_error_free(error);
    return !PyErr_Occurred();
}

// The addresses are those of the inputs, then those of the outputs. With a tuple of a Lending's
// first members, it returns the results.
static PyObject *launch(PyObject *module, PyObject *args) {
    fxcc_instance *instance;
    fxcc_launch options = FXCC_INIT(fxcc_launch);
    PyObject *numbers, *seed;
    int checks;
    Lending lending = {0};
    if (!PyArg_ParseTuple(args, "O&O!O&O&Op|(O!O!O)", to_instance, &instance, &PyList_Type,
                          &numbers, to_address, &options.stream, to_address, &options.workspace,
                          &seed, &checks, &PyList_Type, &lending.args, &PyTuple_Type,
                          &lending.slots, &lending.allocate))
        return NULL;
    int total = (int)PyList_Size(numbers), outputs = fxcc_instance_output_count(instance);
    void **addresses = (void **)PyMem_Malloc((size_t)total * sizeof *addresses);
    if (!addresses)
        return PyErr_NoMemory();
    options.output_count = outputs < total ? outputs : total;
    options.input_count = total - options.output_count;
    options.inputs = addresses;
    options.outputs = addresses + options.input_count;
    int ok = 1;
    for (int i = 0; ok && i < total; i++)
        ok = to_address(PyList_GetItem(numbers, i), (void *)&addresses[i]);
    PyObject *results = NULL;
    if (ok && lending.args)
        results = launch_lending(instance, &options, seed, checks, lending);
    else if (ok && launch_with(instance, &options, seed, checks, NULL))
        results = Py_NewRef(Py_None);
    PyMem_Free((void *)addresses);
    return results;
}

static PyObject *on_stream(PyObject *args,
                           fxcc_status (*action)(fxcc_instance *, void *, fxcc_error **)) {
    fxcc_instance *instance;
    void *stream;
    if (!PyArg_ParseTuple(args, "O&O&", to_instance, &instance, to_address, &stream))
        return NULL;
    fxcc_error *error;
    PyThreadState *thread = PyEval_SaveThread();
    action(instance, stream, &error);
    PyEval_RestoreThread(thread);
    if (error)
        return raise_error(error);
    Py_RETURN_NONE;
}

static PyObject *check(PyObject *module, PyObject *args) {
    return on_stream(args, fxcc_instance_check);
}

static PyObject *reset(PyObject *module, PyObject *args) {
    return on_stream(args, fxcc_instance_reset);
}

static PyMethodDef functions[] = {
    {"version", version, METH_NOARGS, NULL},
    {"list_ops", list_ops, METH_NOARGS, NULL},
    {"dtype_name", dtype_name, METH_VARARGS, NULL},
    {"create_program", create_program, METH_VARARGS, NULL},
    {"signature", signature, METH_VARARGS, NULL},
    {"warnings", warnings, METH_VARARGS, NULL},
    {"open_device", open_device, METH_VARARGS, NULL},
    {"create_instance", create_instance, METH_VARARGS, NULL},
    {"prepare", prepare, METH_VARARGS, NULL},
    {"ports", ports, METH_VARARGS, NULL},
    {"launch", launch, METH_VARARGS, NULL},
    {"reset", reset, METH_VARARGS, NULL},
    {"check", check, METH_VARARGS, NULL},
    {NULL},
};

static int fill_module(PyObject *module) {
    int failed = PyModule_AddFunctions(module, array_functions) ||
                 PyModule_AddFunctions(module, route_functions) ||
                 PyModule_AddIntConstant(module, "CUDA", FXCC_DEVICE_CUDA) ||
                 PyModule_AddIntConstant(module, "EMU", FXCC_DEVICE_EMU) ||
                 PyModule_AddIntConstant(module, "CPU", FXCC_DEVICE_CPU);
    return -failed;
}

static PyModuleDef_Slot slots[] = {{Py_mod_exec, (void *)fill_module}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "fxcc._native", NULL, 0, functions, slots};

PyMODINIT_FUNC PyInit__native(void) { // NOLINT(bugprone-reserved-identifier)
    return PyModuleDef_Init(&definition);
}
