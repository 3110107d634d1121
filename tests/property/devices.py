"""Runs a random graph through libfxcc, on NumPy's memory at any alignment."""

import contextlib
import ctypes as c

import numpy as np
from graph import ROLES
from tensors import DTYPES, Tensor

KINDS = {"cuda": 0, "emu": 1, "cpu": 2}
FORMS = {"plan": 2, "cuda": 3, "cubin": 5}
TENSOR, NUMBER = 1, 2


def struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


def sized(kind, *values, **named):
    return kind(c.sizeof(kind), *values, **named)


def array(kind, items):
    return (kind * len(items))(*items)


INT, LONG, SIZE, TEXT, ADDRESS = c.c_int, c.c_int64, c.c_size_t, c.c_char_p, c.c_void_p
TYPE = {"kind": INT, "dtype": INT, "rank": INT}
Bytes = struct(data=ADDRESS, length=SIZE)
Value = struct(**TYPE, sizes=c.POINTER(LONG), strides=ADDRESS, data=ADDRESS, number=LONG)
Sizes = struct(size=SIZE, dims=ADDRESS, dim_count=INT, inputs=c.POINTER(Value), count=INT)
ProgramOptions = struct(
    **{"size": SIZE, "name": TEXT, "schedule": TEXT, "tunes": INT, "kept": ADDRESS},
    **{"kept_count": INT, "types": ADDRESS, "type_count": INT, "graph": INT},
    **{"donated": TEXT, "constant": TEXT},
)
Gpu = struct(size=SIZE, arch=INT, multiprocessors=INT)
Port = struct(
    **{"size": SIZE, "name": TEXT, **TYPE, "sizes": LONG * 16, "strides": LONG * 16},
    **{"offset": LONG, "storage_bytes": SIZE, "owner_input": INT, "owner_output": INT},
)
Launch = struct(
    **{"size": SIZE, "inputs": c.POINTER(ADDRESS), "input_count": INT},
    **{"outputs": c.POINTER(ADDRESS), "output_count": INT, "stream": ADDRESS},
    **{"workspace": ADDRESS, "has_seed": INT, "seed": c.c_uint64},
)


class FxccError(Exception):
    pass


def draw(x, run, seed):
    """The whole storage of an input, gaps included."""
    run = 0 if x.role == "constant" else run
    random = np.random.default_rng([seed, run, *x.value.name.encode()])
    shape = [n.values[run] for n in x.value.shape]
    steps = zip(shape, (stride and stride.values[run] for stride in x.strides), strict=True)
    count = 1 + sum((n - 1) * stride for n, stride in steps) if all(shape) else 0
    choices = np.arange(x.low, x.high.values[run]) * x.step
    picks = random.integers(len(choices), size=count)
    if x.has_specials and count:
        special, first = random.integers(3), random.integers(count)
        picks[random.integers(count, size=3)] = len(choices) + special
        if special == 0:
            picks[first : first + random.integers(count)] = len(choices)
        choices = np.append(choices, [-np.inf, np.inf, np.nan])
    return Tensor.from_numbers(x.value.dtype, [], choices).data[picks]


def only_gaps(x, run, storage):
    """A donated input's own elements are unspecified afterwards, but not what lies between them."""
    strides = [(stride and stride.values[run]) * storage.itemsize for stride in x.strides]
    storage = storage.copy()
    np.lib.stride_tricks.as_strided(storage, [n.values[run] for n in x.value.shape], strides)[
        ...
    ] = 0
    return storage


class Program(contextlib.ExitStack):
    def __init__(self, path, graph, schedule):
        super().__init__()
        self.c, self.graph, text = c.CDLL(path), graph, graph.text().encode()
        self.c.fxcc_error_message.restype = TEXT
        roles = {role: graph.marked(role).encode() or None for role in ROLES}
        options = sized(ProgramOptions, b"random", schedule.encode(), **roles)
        self.handle = self.make("program_create", text, SIZE(len(text)), c.byref(options))
        self.callback(self.c.fxcc_program_destroy, self.handle)

    def call(self, name, *arguments):
        error = ADDRESS()
        if getattr(self.c, "fxcc_" + name)(*arguments, c.byref(error)):
            raise FxccError(self.c.fxcc_error_message(error).decode())

    def make(self, name, *arguments):
        handle = ADDRESS()
        self.call(name, c.byref(handle), *arguments)
        return handle

    def sizes(self, run, addresses):
        values = []
        for x, address in zip(self.graph.inputs, addresses, strict=True):
            shape = array(LONG, [n.values[run] for n in x.value.shape])
            dtype = list(DTYPES).index(x.value.dtype)
            values.append(Value(TENSOR, dtype, len(shape), shape, None, address))
        values += [Value(NUMBER, number=n.values[run]) for n in self.graph.symbols.values()]
        return sized(Sizes, None, 0, array(Value, values), len(values))

    def shifts(self):
        inputs = self.graph.inputs
        return [x.misalignment * np.dtype(DTYPES[x.value.dtype][1]).itemsize for x in inputs]

    def emit(self, form, gpu):
        result, sizes = Bytes(), self.sizes(0, [256 + shift for shift in self.shifts()])
        arguments = c.byref(sizes), c.byref(sized(Gpu, *gpu)), c.byref(result), None
        self.callback(self.c.fxcc_bytes_free, c.byref(result))
        self.call("program_emit", self.handle, FORMS[form], *arguments)
        return c.string_at(result.data, result.length)

    def runner(self, kind, gpu=(0, 0)):
        device = self.make("device_open", KINDS[kind], c.byref(sized(Gpu, *gpu)))
        self.callback(self.c.fxcc_device_close, device)
        instance = self.make("instance_create", self.handle, device, None)
        self.callback(self.c.fxcc_instance_destroy, instance)
        return lambda run, seed: self.run(device, instance, run, seed)

    def allocate(self, device, count):
        memory = ADDRESS()
        self.call("device_allocate", device, c.byref(memory), SIZE(count + 1))
        self.callback(self.c.fxcc_device_free, device, memory)
        return memory.value

    def read(self, device, address, dtype, count):
        data = np.empty(count, "u1")
        self.call("device_read", device, ADDRESS(data.ctypes.data), ADDRESS(address), SIZE(count))
        return Tensor.from_bytes(dtype, [], data).numbers()

    def run(self, device, instance, run, seed):
        """The numbers of each output, then those of each input's whole storage."""
        storages, inputs = [draw(x, run, seed) for x in self.graph.inputs], []
        for data, shift in zip(storages, self.shifts(), strict=True):
            inputs.append(self.allocate(device, data.nbytes + shift) + shift)
            places = ADDRESS(inputs[-1]), ADDRESS(data.ctypes.data)
            self.call("device_write", device, *places, SIZE(data.nbytes))
        self.call("instance_prepare", instance, c.byref(self.sizes(run, inputs)))
        ports = [sized(Port) for _ in self.graph.outputs]
        for at, port in enumerate(ports):
            self.call("instance_output", instance, at, c.byref(port))
        outputs = [self.allocate(device, port.storage_bytes) for port in ports]
        given = inputs + [None] * len(self.graph.symbols)
        operands = array(ADDRESS, given), len(given), array(ADDRESS, outputs), len(outputs)
        launch = sized(Launch, *operands, has_seed=1, seed=seed)
        self.call("instance_launch", instance, c.byref(launch))
        self.call("instance_check", instance, None)
        results = []
        for port in ports:
            owner = outputs[port.owner_output] if port.owner_input < 0 else inputs[port.owner_input]
            whole = self.read(device, owner, list(DTYPES)[port.dtype], port.storage_bytes)
            strides = [stride * whole.itemsize for stride in port.strides[: port.rank]]
            shape = port.sizes[: port.rank]
            results.append(np.lib.stride_tricks.as_strided(whole[port.offset :], shape, strides))
        for x, address, data in zip(self.graph.inputs, inputs, storages, strict=True):
            storage = self.read(device, address, x.value.dtype, data.nbytes)
            results.append(only_gaps(x, run, storage) if x.role == "donated" else storage)
        return results
