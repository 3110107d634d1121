"""Runs a graph on PyTorch's CPU tensors through libfxcc, keeping strides and aliases."""

import ctypes as c

import torch

DTYPES = {
    torch.bool: "b8",
    torch.uint8: "u8",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.float8_e4m3fn: "f8e4m3fn",
    torch.float8_e5m2: "f8e5m2",
    torch.complex64: "c64",
    torch.uint16: "u16",
    torch.uint32: "u32",
    torch.uint64: "u64",
    torch.float8_e8m0fnu: "f8e8m0fnu",
}
DEVICES = {"emu": 1, "cpu": 2}
TENSOR, NUMBER = 1, 2
UNSUPPORTED = 2


class Bytes(c.Structure):
    _fields_ = (("data", c.c_char_p), ("length", c.c_size_t))


class Port(c.Structure):
    _fields_ = (
        ("struct_size", c.c_size_t),
        ("name", c.c_char_p),
        *((name, c.c_int) for name in ("kind", "dtype", "rank")),
        *((name, c.c_int64 * 16) for name in ("sizes", "strides")),
        ("offset", c.c_int64),
        ("storage_bytes", c.c_size_t),
        *((name, c.c_int) for name in ("owner_input", "owner_output", "is_mutated")),
        ("integer", c.c_int64),
        ("real", c.c_double),
    )


class Launch(c.Structure):
    _fields_ = (
        ("struct_size", c.c_size_t),
        ("inputs", c.POINTER(c.c_void_p)),
        ("input_count", c.c_int),
        ("outputs", c.POINTER(c.c_void_p)),
        ("output_count", c.c_int),
        *((name, c.c_void_p) for name in ("stream", "workspace")),
        ("has_seed", c.c_int),
        ("seed", c.c_uint64),
    )


class RefusedError(Exception):
    def __init__(self, message, status):
        super().__init__(message)
        self.is_unsupported = status == UNSUPPORTED


def addresses(tensors):
    return (c.c_void_p * len(tensors))(*(t if t is None else t.data_ptr() for t in tensors))


class Library:
    def __init__(self, path, device):
        self.c = c.CDLL(str(path))
        self.c.fxcc_error_message.restype = c.c_char_p
        self.device = c.c_void_p()
        self.call("device_open", c.byref(self.device), DEVICES[device], None)

    def call(self, name, *args):
        error = c.c_void_p()
        if status := getattr(self.c, "fxcc_" + name)(*args, c.byref(error)):
            message = self.c.fxcc_error_message(error).decode()
            self.c.fxcc_error_free(error)
            raise RefusedError(message.splitlines()[0], status)

    def op_listing(self):
        text = Bytes()
        self.call("list_ops", c.byref(text))
        listing = text.data.decode()
        self.c.fxcc_bytes_free(c.byref(text))
        return listing

    def run(self, text, inputs, seed):
        program, instance, code = c.c_void_p(), c.c_void_p(), text.encode()
        try:
            self.call("program_create", c.byref(program), code, c.c_size_t(len(code)), None)
            self.call("instance_create", c.byref(instance), program, self.device, None)
            self.call("instance_prepare", instance, None)
            return self.launch(instance, inputs, seed)
        finally:
            self.c.fxcc_instance_destroy(instance)
            self.c.fxcc_program_destroy(program)

    def launch(self, instance, inputs, seed):
        ports = [Port(c.sizeof(Port)) for _ in range(self.c.fxcc_instance_output_count(instance))]
        for at, port in enumerate(ports):
            self.call("instance_output", instance, at, c.byref(port))
        owned = [
            torch.full((port.storage_bytes + 16 & ~15,), 0x55, dtype=torch.uint8)
            if port.kind == TENSOR and port.owner_output == at
            else None
            for at, port in enumerate(ports)
        ]
        launch = Launch(c.sizeof(Launch), addresses(inputs), len(inputs))
        launch.has_seed, launch.seed = True, seed
        launch.outputs, launch.output_count = addresses(owned), len(owned)
        self.call("instance_launch", instance, c.byref(launch))
        self.call("instance_check", instance, None)
        return [self.result(port, inputs, owned) for port in ports]

    @staticmethod
    def result(port, inputs, owned):
        if port.kind != TENSOR:
            return port.integer if port.kind == NUMBER else None
        owner = inputs[port.owner_input] if port.owner_input >= 0 else owned[port.owner_output]
        return torch.empty(0, dtype=list(DTYPES)[port.dtype]).set_(
            owner.untyped_storage(), port.offset, port.sizes[: port.rank], port.strides[: port.rank]
        )
