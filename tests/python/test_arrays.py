"""Arrays that are not PyTorch's, through DLPack."""

import ctypes
import gc
import subprocess
import sys
import unittest
import weakref

import numpy as np
import torch
from test_calls import ACCUMULATE, ADD, SOFTMAX, graph
from torch.testing import assert_close

import fxcc


class Foreign:
    """A lender from before DLPack had versions."""

    def __init__(self, tensor):
        self.tensor = tensor
        self.__dlpack_device__ = tensor.__dlpack_device__

    def __dlpack__(self, **options):
        if "max_version" in options:
            raise TypeError("unexpected keyword")
        return self.tensor.__dlpack__(**options)


class OnCpu(unittest.TestCase):
    device, place = None, "cpu"

    def test_results_feed_another_call_and_another_framework(self):
        softmax = fxcc.compile(SOFTMAX, device=self.device)
        for rows in (5, 0):
            x = torch.randn(rows, 64, device=self.place)
            y = softmax(softmax(Foreign(x)))
            self.assertEqual((type(y), y.dtype, y.shape), (fxcc.Array, "f32", (rows, 64)))
            assert_close(torch.from_dlpack(y), x.softmax(-1).softmax(-1))
            assert_close(torch.from_dlpack(y.__dlpack__()), x.softmax(-1).softmax(-1))

    def test_a_loan_of_float8_states_a_version_that_has_it(self):
        cast = "def forward(x: 'f32[4]'):\n    return _to_copy(x, dtype=torch.float8_e5m2)\n"
        x = torch.tensor([1.0, -2.0, 0.5, 3.0], device=self.place)
        y = fxcc.compile(cast, device=self.device)(Foreign(x))
        capsule = y.__dlpack__(max_version=(1, 3))
        pointer = ctypes.PYFUNCTYPE(
            ctypes.POINTER(ctypes.c_uint32), ctypes.py_object, ctypes.c_char_p
        )
        loan = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
        self.assertEqual(loan[:2], [1, 3])
        assert_close(torch.from_dlpack(capsule).float(), x)


class OnEmu(OnCpu):
    device = "emu"


@unittest.skipUnless(torch.cuda.is_available(), "there is no GPU")
class OnCuda(OnCpu):
    place = "cuda"


class Lending(unittest.TestCase):
    def test_every_dtype(self):
        from fxcc._tensors import DTYPE_NAMES

        for dtype, name in DTYPE_NAMES.items():
            x = torch.tensor([0, 1]).to(dtype)
            y = fxcc.compile(graph(f'x: "{name}[2]"', "return clone(x)"))(Foreign(x))
            self.assertEqual(torch.from_dlpack(y).dtype, dtype)
            self.assertEqual(torch.from_dlpack(y).tolist(), x.tolist())

    def test_a_view_keeps_its_input_just_as_long_as_it_lives(self):
        x = np.arange(6, dtype=np.int32).reshape(2, 3).copy()
        alive = weakref.ref(x)
        row, count = fxcc.compile(graph('x: "i32[2, 3]"', "return (select(x, 0, 1), 7)"))(x)
        row.__dlpack__()  # a loan that nobody takes
        row = np.from_dlpack(row)
        self.assertTrue(np.shares_memory(row, x))
        del x
        gc.collect()
        self.assertEqual((row.tolist(), count, alive() is None), ([3, 4, 5], 7, False))
        del row
        gc.collect()
        self.assertIsNone(alive())

    def test_mutation_respects_read_only(self):
        accumulate, x, y = fxcc.compile(ACCUMULATE), np.ones(8, "f"), np.ones(8, "f")
        y.flags.writeable = False
        accumulate(x, y)
        with self.assertRaisesRegex(fxcc.ArgumentError, "'x' is read-only"):
            accumulate(y, x)
        self.assertEqual((x[0], y[0]), (2, 1))

    def test_beside_a_tensor_it_gives_tensors(self):
        add = fxcc.compile(ADD)
        for _ in range(2):
            assert_close(add(np.ones(8, "f"), torch.ones(8)), (torch.full((8,), 2.0),))

    def test_bad_arrays(self):
        good = np.ones(8, "f")
        for bad, cause in (
            (np.ones(8, "complex128"), "'y' is complex128"),
            (good[::-1], "strides"),
        ):
            with self.assertRaisesRegex(fxcc.ArgumentError, cause):
                fxcc.compile(ADD)(good, bad)
        take = fxcc.compile(graph('x: "f32[8]", at: "i64[1]"', "y = index(x, [at])", "return y"))
        with self.assertRaises(IndexError):
            take(good, np.array([8]))

    def test_pytorch_is_not_imported(self):
        code = (
            "import sys, fxcc, numpy as np\n"
            "y = fxcc.compile('def forward():\\n return arange(3)', device='cpu')()\n"
            "print(np.from_dlpack(y), 'torch' in sys.modules)"
        )
        printed = subprocess.check_output([sys.executable, "-c", code], text=True)
        self.assertEqual(printed, "[0 1 2] False\n")
