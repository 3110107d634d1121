"""Tensors of fxcc's dtypes on NumPy, which lacks several of them, and safetensors files."""

import json
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

# Each dtype's name in safetensors, how NumPy holds it, and for floats the bits of its mantissa.
DTYPES = {
    "b8": ("BOOL", "u1", None),
    "u8": ("U8", "u1", None),
    "i8": ("I8", "i1", None),
    "i16": ("I16", "<i2", None),
    "i32": ("I32", "<i4", None),
    "i64": ("I64", "<i8", None),
    "f16": ("F16", "<f2", 10),
    "bf16": ("BF16", "<u2", 7),
    "f32": ("F32", "<f4", 23),
    "f64": ("F64", "<f8", 52),
    "f8e4m3fn": ("F8_E4M3", "u1", 3),
    "f8e5m2": ("F8_E5M2", "u1", 2),
    "c64": ("C64", "<c8", 23),
    "u16": ("U16", "<u2", None),
    "u32": ("U32", "<u4", None),
    "u64": ("U64", "<u8", None),
}


def mantissa_bits(dtype):
    return DTYPES[dtype][2]


@dataclass
class Tensor:
    dtype: str
    shape: list
    data: np.ndarray  # flat, row-major

    @classmethod
    def from_bytes(cls, dtype, shape, raw):
        return cls(dtype, list(shape), np.frombuffer(raw, DTYPES[dtype][1]))

    @classmethod
    def from_numbers(cls, dtype, shape, numbers):
        """Each number becomes one near it; nothing relies on which."""
        with np.errstate(all="ignore"):
            if dtype == "bf16":
                data = numbers.astype("<f4").view("<u4") >> 16
            elif dtype.startswith("f8"):
                table = cls(dtype, [256], np.arange(256, dtype="u1")).numbers()
                wanted = numbers[:, None]
                distance = np.nan_to_num(np.abs(wanted - table), nan=np.inf)
                distance[(wanted == table) | (np.isnan(wanted) & np.isnan(table))] = -1
                data = distance.argmin(axis=1)
            else:
                data = numbers != 0 if dtype == "b8" else numbers
            return cls(dtype, list(shape), data.astype(DTYPES[dtype][1]))

    def numbers(self):
        """Integers as they are; floats as float64, and a complex number as two."""
        data = self.data
        if self.dtype == "bf16":
            data = (data.astype("<u4") << 16).view("<f4")
        elif self.dtype == "f8e5m2":
            data = (data.astype("<u2") << 8).view("<f2")
        elif self.dtype == "f8e4m3fn":
            wide = data.astype("<u2")
            scaled = ((wide & 128) << 8 | (wide & 127) << 7).view("<f2") * 256
            data = np.where(data & 127 == 127, np.nan, scaled)
        elif self.dtype == "c64":
            data = data.view("<f4")
        with np.errstate(invalid="ignore"):
            return data.astype(np.float64) if mantissa_bits(self.dtype) else data

    def sample(self, most):
        """Up to `most` elements: both ends, where tails and heads go wrong, and a spread."""
        count, edge = self.data.size, most // 8
        if count <= most:
            return self
        spread = edge + np.arange(most - 2 * edge) * 2654435761 % (count - 2 * edge)
        places = np.concatenate([np.arange(edge), spread, np.arange(count - edge, count)])
        return Tensor(self.dtype, self.shape, self.data[places])


def save(path, tensors):
    header, payload = {}, b""
    for name, tensor in tensors.items():
        span = [len(payload), len(payload) + tensor.data.nbytes]
        header[name] = {"dtype": DTYPES[tensor.dtype][0], "shape": tensor.shape}
        header[name]["data_offsets"] = span
        payload += tensor.data.tobytes()
    text = json.dumps(header).encode()
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + payload)


def load(path):
    raw = Path(path).read_bytes()
    start = 8 + struct.unpack_from("<Q", raw)[0]
    dtype_of = {row[0]: dtype for dtype, row in DTYPES.items()}
    tensors = {}
    for name, entry in json.loads(raw[8:start]).items():
        if name != "__metadata__":
            first, last = (start + offset for offset in entry["data_offsets"])
            tensors[name] = Tensor.from_bytes(
                dtype_of[entry["dtype"]], entry["shape"], raw[first:last]
            )
    return tensors
