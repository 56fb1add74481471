import ctypes

import numpy as np
import pytest
from kernels import SCALE

import kjit


@pytest.fixture(scope="module")
def scale():
    return kjit.compile(kjit.inline(SCALE), "scale<float>")


def test_numpy_arrays_run_on_the_host(scale):
    x, y = np.arange(100, dtype=np.float32), np.zeros(100, np.float32)
    scale[(4,), 32](y, x, 3, np.int64(99))
    assert y.tolist() == [*(3 * x[:99]), 0]


def test_launch_attributes_go_last(scale):
    x, y = np.ones(4, np.float32), np.zeros(4, np.float32)
    scale[1, 4, {"pdl": True, "carve_out": 50}](y, x, 3, 4)
    assert y.tolist() == [3] * 4
    with pytest.raises(kjit.Error, match="cooperative launches need"):
        scale[1, 4, 0, {"cooperative": True}](y, x, 3, 4)
    with pytest.raises(kjit.Error, match="no launch attribute 'pld'"):
        scale[1, 4, {"pld": True}]


def test_a_compile_error_carries_its_log():
    with pytest.raises(kjit.CompileError) as raised:
        kjit.compile(kjit.inline("__global__ void k() { missing_name = 1; }"), "k")
    assert "missing_name" in raised.value.log


def test_a_missing_file_is_named():
    with pytest.raises(kjit.Error, match="absent.cu"):
        kjit.compile("absent.cu", "k")


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("position", "argument", "message"),
    [
        (1, np.zeros(4), "'x' has the type f64, but should have f32"),
        (1, np.zeros(4, ">f4"), "'x' has an unknown type"),
        (1, np.zeros(8, np.float32)[::2], "'x' has strides, but should be contiguous"),
        (1, np.float64(1), "'x' is a float64, but should be a tensor"),
        (1, [1.0], "'x' is a list, but should be a tensor"),
        (0, read_only(np.zeros(4, np.float32)), "'y' is read-only"),
        (2, np.zeros(1, np.float32), "'factor' is a tensor, but should be a number"),
        (2, "2", "'factor' is a str, but should be a number"),
        (3, 4.0, "'n' is a float, but should be a whole number"),
        (3, 2**31, "'n': 2147483648 does not fit in i32"),
    ],
)
def test_a_wrong_argument_is_named(scale, position, argument, message):
    arguments = [np.zeros(4, np.float32), np.zeros(4, np.float32), 1.0, 4]
    arguments[position] = argument
    with pytest.raises(kjit.ArgumentError, match=message):
        scale[1, 4](*arguments)


def test_a_wrong_count_or_geometry_is_refused(scale):
    x = np.zeros(4, np.float32)
    with pytest.raises(TypeError, match=r"takes 4 arguments \(y, x, factor, n\), but got 2"):
        scale[1, 4](x, x)
    with pytest.raises(ValueError, match="the grid has 1.5"):
        scale[1.5, 4]
    with pytest.raises(kjit.Error, match="2048"):
        scale[1, 2048](x, x, 1, 4)


def test_structs_addresses_macros_and_shared_memory():
    class Pair(ctypes.Structure):
        _fields_ = [("a", ctypes.c_int), ("b", ctypes.c_double)]

    source = kjit.inline("""
        struct Pair { int a; double b; };
        extern "C" __global__ void k(double* y, const float* absent, Pair pair, bool flag) {
          extern __shared__ double staged[];
          staged[99] = pair.a + pair.b + OFFSET + flag + (absent == nullptr);
          *y = staged[99];
        }""")
    kernel = kjit.compile(source, "k", defines={"OFFSET": 100}, backend="host")
    y = np.zeros(1)
    kernel[1, 1, 800](y.ctypes.data, None, Pair(10, 0.5), True)
    assert y[0] == 112.5
    with pytest.raises(
        kjit.ArgumentError, match="'pair' is a int, but should be the 16 bytes of Pair"
    ):
        kernel[1, 1](y, None, 3, True)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_any_dlpack_tensor_is_taken(scale):
    y = np.zeros(2, np.float32)
    scale[1, 2](OnlyDlpack(y), OnlyDlpack(read_only(np.ones(2, np.float32))), 5, 2)
    assert y.tolist() == [5, 5]
    with pytest.raises(kjit.ArgumentError, match="'y' is read-only"):
        scale[1, 2](OnlyDlpack(read_only(y)), y, 5, 2)


@pytest.mark.parametrize(
    ("cxx", "dtype"), [("__nv_bfloat16", "bfloat16"), ("__nv_fp8_e4m3", "float8_e4m3fn")]
)
def test_narrow_floats(torch, device, cxx, dtype):
    scale = kjit.compile(kjit.inline(SCALE), f"scale<{cxx}>")
    x = torch.tensor([0.5, -3, 12], device=device)
    y = torch.zeros_like(x)
    scale[1, 32](y, x.to(getattr(torch, dtype)), 2, 3)
    assert y.tolist() == [1, -6, 24]
    with pytest.raises(kjit.ArgumentError, match="'x' has the type f16"):
        scale[1, 32](y, x.half(), 2, 3)
    if device == "cpu":
        from_numpy = x.numpy().astype(getattr(pytest.importorskip("ml_dtypes"), dtype))
        scale[1, 32](y, from_numpy, 4, 3)
        assert y.tolist() == [2, -12, 48]


def test_parameters_and_offset_views_are_tensors(torch, device, scale):
    y = torch.zeros(8, device=device)
    scale[1, 32](y[5:], torch.nn.Parameter(torch.ones(3, device=device)), 2, 3)
    assert y.tolist() == [0] * 5 + [2] * 3
    with pytest.raises(kjit.ArgumentError, match="'x'"):
        scale[1, 32](y, torch.ones(3, device="meta"), 2, 3)
