"""Each library builds something twice: the second time elsewhere, with no cache of its own."""

import shutil
import sys
import textwrap

import pytest
from conftest import KJIT, PROJECT, TOOLCHAINS, outcomes_of, require, run, write
from machine_code import machine_code

LIBRARIES = TOOLCHAINS / "jit"


@pytest.fixture
def build_twice(nvcc, folder, monkeypatch):
    require((LIBRARIES / ".complete").exists(), "FlashInfer, DeepGEMM, tvm-ffi or TileLang")
    monkeypatch.setenv("TORCH_NO_COMPILER_WRAPPER", "1")

    def build(place, code):
        place.mkdir()
        (place / "site-packages").symlink_to(LIBRARIES)
        (place / "cuda").symlink_to(nvcc.parents[1])
        env = {"HOME": place, "PYTHONPATH": place / "site-packages", "CUDA_HOME": place / "cuda"}
        script = write(place / "main.py", textwrap.dedent(code))
        command = [KJIT, "wrap", "--", sys.executable, "-B", script]
        outcomes = outcomes_of(lambda: run(*command, env=env, cwd=place))
        shutil.rmtree(place)
        return outcomes.get("hit", 0), outcomes.get("miss", 0)

    return lambda code: [build(folder / name, code) for name in ("first", "second")]


@pytest.mark.full
def test_flashinfer(build_twice):
    code = """
        import os, subprocess
        os.environ["FLASHINFER_CUDA_ARCH_LIST"] = "9.0a"
        from flashinfer.jit.quantization import gen_quantization_module
        module = gen_quantization_module()
        module.write_ninja()
        objects = [str(path) for path in module.get_object_paths()]  # linking needs a driver
        subprocess.run(["ninja", "-C", module.ninja_path.parent, *objects], check=True)"""
    assert build_twice(code) == [(0, 3), (3, 0)]


def test_tvm_ffi(build_twice):
    code = """
        import os, tvm_ffi.cpp
        os.environ["TVM_FFI_CUDA_ARCH_LIST"] = "9.0"
        cuda = "__global__ void k() {}\\nint64_t twice(int64_t x) { return 2 * x; }"
        cpp = "int64_t twice(int64_t x);"
        module = tvm_ffi.cpp.load_inline("m", cpp_sources=cpp, cuda_sources=cuda, functions="twice")
        assert module.twice(21) == 42"""
    assert build_twice(code) == [(0, 2), (2, 0)]


def test_tilelang(build_twice):
    code = """
        from tilelang.contrib import nvcc
        source = 'extern "C" __global__ void k(float* x) { *x = 1; }'
        assert nvcc.compile_cuda(source, "cubin", ["-arch=sm_90a"]).startswith(b"\\x7fELF")"""
    assert build_twice(code) == [(0, 1), (1, 0)]


@pytest.mark.full
def test_load_inline_with_both_halves(build_twice):
    code = """
        import ctypes, os, subprocess
        from torch.utils import cpp_extension
        os.environ["TORCH_CUDA_ARCH_LIST"] = "9.0"
        cpp_extension.CUDA_HOME = os.environ["CUDA_HOME"]  # this PyTorch is built for the CPU
        for name in ("c10_cuda", "torch_cuda"):
            subprocess.run(["ar", "rc", f"lib{name}.a"], check=True)
        library = cpp_extension.load_inline(
            "m", 'int half(); extern "C" int whole() { return 2 * half(); }',
            "__global__ void k() {}\\nint half() { return 21; }", no_implicit_headers=True,
            is_python_module=False, extra_ldflags=[f"-L{os.getcwd()}"])
        assert ctypes.CDLL(library).whole() == 42"""
    assert build_twice(code) == [(0, 2), (2, 0)]


def test_deep_gemms_kernels_have_nvccs_machine_code(nvcc, folder):
    require((LIBRARIES / ".complete").exists(), "DeepGEMM")
    program = [
        sys.executable,
        PROJECT / "bench/deep_gemm_kernels.py",
        LIBRARIES / "deep_gemm/include",
    ]
    run(*program, "plain", 2)
    assert "2 misses" in run(KJIT, "wrap", "--", *program, "missed", 2).stderr
    assert "2 hits" in run(KJIT, "wrap", "--", *program, "hit", 2).stderr
    for name in ("0.cubin", "1.cubin"):
        plain, missed, hit = (
            machine_code(folder / one / name) for one in ("plain", "missed", "hit")
        )
        assert plain and plain == missed == hit


def test_cmake_takes_it_as_a_launcher(nvcc, folder):
    def build(place):
        write(place / "k.cu", '#include "k.h"\n__global__ void k() {}')
        write(place / "a.cpp", '#include "k.h"')
        write(place / "include/k.h", "int f();")
        lines = ["cmake_minimum_required(VERSION 3.20)", "project(p CXX CUDA)"]
        lines += [
            "add_library(p OBJECT k.cu a.cpp)",
            "target_include_directories(p PRIVATE include)",
        ]
        write(place / "CMakeLists.txt", "\n".join(lines))
        launchers = [f"-DCMAKE_{one}_COMPILER_LAUNCHER={KJIT};cc" for one in ("CXX", "CUDA")]
        run(
            "cmake", "-S", place, "-B", place / "build", "-DCMAKE_CUDA_ARCHITECTURES=90", *launchers
        )
        return outcomes_of(lambda: run("cmake", "--build", place / "build"))

    assert [build(folder / name) for name in "ab"] == [{"miss": 2}, {"hit": 2}]
    write(folder / "b/include/k.h", "int g();")
    assert outcomes_of(lambda: run("cmake", "--build", folder / "b/build")) == {"miss": 2}
