"""Tests of kjit.triton that only compile, for Hopper. test_triton.py runs them."""

import sys
import types
from functools import partial

import pytest
import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.language.extra import libdevice
from triton.runtime.jit import create_function_from_signature
from triton.tools.tensor_descriptor import TensorDescriptor

import kjit
from kjit import _core, _memory, _pickling
from kjit.triton import Unsupported, _signature, _source, _sweep

HOPPER = GPUTarget("cuda", 90, 32)


@pytest.fixture(autouse=True)
def for_hopper(monkeypatch):
    monkeypatch.setattr(_sweep, "compile", partial(kjit.compile, arch="sm_90a"))


def sweep_of(kernel, *arguments, **options):
    values = dict(zip(kernel.arg_names, arguments, strict=True)) | options
    signature = _signature.specialise(kernel.params, values)
    source = _source.Source(kernel)
    tuned = signature.descriptors()
    row = _sweep.as_params(source, tuned, signature.constants)
    return _sweep.Sweep(kernel.__name__, source, signature, tuned, [row], False)


def binary_of(sweep):
    return kjit.compile(sweep.path, sweep.name, compiler="triton", arch="sm_90a")


@triton.jit(do_not_specialize=["plain"], do_not_specialize_on_alignment=["unaligned"])
def takes(value, plain, unaligned, constant: tl.const, wide: tl.int64, real: tl.float16):
    pass


MEMORY = torch.zeros(64, dtype=torch.bfloat16)


@pytest.mark.parametrize(
    "value",
    [0, 1, -16, 17, 2**31, -(2**31) - 16, True, 0.5, None, MEMORY, MEMORY[1:], MEMORY > 0],
)
def test_arguments_are_specialised_as_by_triton(value):
    number = value if type(value) is int and value != 1 else 2
    arguments = value, value, value, MEMORY, number, 1.5
    backend = triton.compiler.make_backend(HOPPER)
    theirs = create_function_from_signature(takes.signature, takes.params, backend)(*arguments)[1]
    ours = _signature.specialise(takes.params, dict(zip(takes.arg_names, arguments, strict=True)))
    for name, (kind, hints) in zip(takes.arg_names, theirs, strict=True):
        if kind == "constexpr":
            assert ours.constants[name] == hints
        else:
            assert ours.passed[name].triton_type == kind
            assert ours.passed[name].hints.replace("S", "") == (hints or "")


def test_views_that_overlap_share_a_buffer_that_keeps_their_alignment():
    whole = torch.arange(400.0).view(10, 40)
    tensors = {
        "a": whole[1:, 3:9],
        "b": whole.T[4:8, 1:],
        "c": whole[0],
        "d": whole[0],
        "e": MEMORY,
    }
    spans = [_memory.span_of(name, tensor) for name, tensor in tensors.items()]
    places, arguments = _memory.place(tensors, spans)
    assert [place.buffer for place in places.values()] == ["a", "a", "c", "c", "e"]
    assert arguments["a"].tolist() == list(range(40, 369))
    for name, view in _memory.tensors_in(places, arguments).items():
        assert view.data_ptr() == tensors[name].data_ptr() and view.equal(tensors[name])


@triton.jit(noinline=True)
def store_one(pointer):
    tl.store(pointer, 1)


@triton.jit
def uses(looped, carried, chosen, other, counted, unused, n):
    for _ in range(n):
        tl.store(carried, tl.load(looped))
        looped += 1
        carried += 1
    if n > 5:
        other = chosen + tl.atomic_add(counted, 1)
    tl.store(other, 2)


@triton.jit
def hidden_writes(walked, called, read, n):
    while tl.load(read) < n:
        tl.store(walked, 1)
        walked += 1
    store_one(called)


def test_the_tensors_that_are_written_are_found():
    tensors = [torch.zeros(4, dtype=torch.int32) for _ in range(6)]
    assert list(sweep_of(uses, *tensors, 7).uses.values()) == ["r", "w", "w", "w", "rw", "", ""]
    assert sweep_of(hidden_writes, *tensors[:3], 7).written == ["walked", "called"]


LIMIT = tl.constexpr(3.0)
helpers = types.ModuleType("helpers")


@triton.constexpr_function
def halved(size):
    return size // 2


@triton.jit
def clamped(x, least=LIMIT):
    return tl.maximum(libdevice.tanh(x), least, tl.PropagateNan.ALL)


def make_kernel(factor):
    @triton.jit
    def kernel(y, SIZE: tl.constexpr):
        y += tl.arange(0, halved(SIZE))
        tl.store(y, factor * helpers.inner(tl.load(y)))

    return kernel


@triton.jit
def negated(x):
    return -x


def test_all_that_a_kernel_refers_to_is_in_its_key(monkeypatch):
    def is_hit(factor=2.0, size=64, **options):
        before = _core.digest(
            sweep_of(make_kernel(tl.constexpr(factor)), y, size, **options).path.text
        )
        return before in seen or bool(seen.add(before))

    seen, y = set(), torch.zeros(64)
    helpers.inner = clamped
    assert not is_hit() and is_hit()
    assert not is_hit(factor=3.0) and not is_hit(size=32) and not is_hit(num_warps=2)
    monkeypatch.setattr(sys.modules[__name__], "LIMIT", tl.constexpr(4.0))
    assert not is_hit()
    helpers.inner = negated
    assert not is_hit()
    monkeypatch.setenv("TRITON_DEFAULT_FP_FUSION", "0")
    assert not is_hit()
    monkeypatch.setenv("TRITON_CACHE_DIR", "elsewhere")
    assert is_hit()
    assert binary_of(sweep_of(make_kernel(tl.constexpr(2.0)), y, 64)).cache_hit


@triton.jit
def copy_tiles(to, source, flag, scale: tl.float16):
    made_here = tl.make_tensor_descriptor(source, [64, 64], [64, 1], [32, 64])
    if flag:
        to.store([0, 0], scale * made_here.load([0, 0]))


def test_a_launch_with_tensor_maps_and_scratch_fits_its_kernel(monkeypatch):
    x, y = torch.zeros(2, 64, 64, dtype=torch.float16)
    sweep = sweep_of(copy_tiles, TensorDescriptor.from_tensor(y, [32, 64]), x, True, 2.0)
    numbers = sweep.sample[0].numbers()
    assert numbers["scratch"] >= 128 and numbers["to_swizzle"] == 128 and sweep.written == ["to"]

    sizes = {"to_base_size0": 64, "to_base_size1": 64, "source_size0": 64, "source_size1": 64}
    sizes |= {name: value for name, value in sweep.signature.arguments.items() if "to_s" in name}
    overrides = [f"{name}={value}" for name, value in sizes.items()]
    options = partial(_core.SweepOptions, arch="sm_90a", compile_only=True, overrides=overrides)
    monkeypatch.setattr(_core, "SweepOptions", options)
    op = sweep.op({"strategy": None, "budget": "", "progress": False}, None)
    (result,) = kjit.Results(kjit._sweep.run(op._sweep, False)).problems[0].results
    assert (result.status, result.message) == ("compiled", "")


def test_mistakes_are_named():
    with pytest.raises(kjit.CompileError, match="warps is neither a parameter nor an option"):
        sweep_of(negated, 0.5, warps=4)
    with pytest.raises(Unsupported, match="tuple, as for 'x'"):
        sweep_of(negated, (1, 2))
    with pytest.raises(Unsupported, match="complex64"):
        sweep_of(negated, torch.zeros(1, dtype=torch.complex64))


@triton.jit
def scale(y, x, n, alpha, TYPE: tl.constexpr, BLOCK: tl.constexpr, BLOCKS: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, (alpha * tl.load(x + i, i < n)).to(TYPE), i < n)


def test_torch_compile_calls_the_autotuner_with_each_grid_and_sees_its_writes(monkeypatch):
    grids = []

    def launch_on_cpu(self, call, read):
        given = call.given()
        grids.append([launch.grid() for launch in self._prune(call)])
        given["y"].copy_(given["alpha"] * given["x"])

    monkeypatch.setattr(kjit.triton.Autotuner, "_choose_and_launch", launch_on_cpu)
    blocks = triton.heuristics({"BLOCKS": lambda meta: triton.cdiv(meta["n"], meta["BLOCK"])})
    kernel = kjit.triton.autotune([triton.Config({"BLOCK": n}) for n in (64, 128)], [])(
        blocks(scale)
    )

    @torch.compile(fullgraph=True, backend="aot_eager")
    def function(x, alpha):
        y = torch.zeros_like(x)
        kernel[lambda meta: (meta["BLOCKS"], 2)](y, x, len(x), alpha, TYPE=tl.float32)
        return y + 1

    for n, alpha in (100, 2.0), (300, 2.0), (500, 3.0):
        torch.testing.assert_close(function(torch.ones(n), alpha), torch.full((n,), alpha + 1))
        assert grids.pop() == [(triton.cdiv(n, block), 2, 1) for block in (64, 128)]


def test_kernels_and_both_autotuners_can_be_sent_to_a_worker():
    configs = [triton.Config({"BLOCK": 64})]
    kernels = takes, triton.autotune(configs, [])(takes), kjit.triton.autotune(configs, [])(takes)
    plain, *tuned = _pickling.unpickled(_pickling.pickled(kernels).data)
    for kernel in plain, *(one.fn for one in tuned):
        assert kernel.src == takes.src and kernel.params[1].do_not_specialize
    assert [one.configs for one in tuned] == [configs, configs]
