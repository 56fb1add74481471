"""Tests of kjit.triton that launch. test_triton.py runs them, on a real or an emulated GPU."""

import importlib
import os
import sys
import warnings

import numpy as np
import pytest
import triton
import triton.language as tl
from triton import Config
from triton.tools.tensor_descriptor import TensorDescriptor

import kjit
import kjit.triton
from kjit.triton import Unsupported, autotune

if "KJIT_EMULATED_GPU" in os.environ:
    flags = sys.getdlopenflags()
    sys.setdlopenflags(os.RTLD_LAZY)  # the maths libraries that CuPy links to are empty files here
    cupy = importlib.import_module("cupy")
    sys.setdlopenflags(flags)
    on_gpu, on_cpu = cupy.asarray, cupy.asnumpy
    cupy.random.default_rng = lambda: type("", (), {"random": staticmethod(lambda n: normal(*n))})
else:
    torch = importlib.import_module("torch")
    on_gpu, on_cpu = (lambda a: torch.as_tensor(a).cuda()), (lambda t: t.cpu().numpy())

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
needs_pytorch = pytest.mark.skipif("KJIT_EMULATED_GPU" in os.environ, reason="needs PyTorch's GPU")
random = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return on_gpu(random.normal(size=shape).astype(dtype))


def zeros(*shape, dtype=np.float32):
    return on_gpu(np.zeros(shape, dtype))


def strides(tensor):
    return (
        tensor.stride()
        if hasattr(tensor, "stride")
        else [bytes // tensor.itemsize for bytes in tensor.strides]
    )


def outcomes(kernel, name):
    return {one.params[name]: one.status for one in kernel.results.problems[0].results}


def best(kernel):
    problem = kernel.results.problems[0]
    return problem.results[problem.best.index]


RIGHT, SHORT, STRAY, HANG, BROKEN, HUGE, RAGGED, POSITIVE, IDLE = range(9)


@triton.jit
def twice(y, x, n, BLOCK: tl.constexpr, BUG: tl.constexpr = 0):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.static_assert(BUG != 4, "this one is broken")
    values = 2 * tl.load(x + i, i < n)
    if BUG == 1:
        values = tl.where(i == 3, 0, values)
    if BUG == 2:
        tl.store(y + 2**28 + i, values)
    if BUG == 3:
        while tl.load(x, volatile=True) != 12345:
            pass
    if BUG == 6:
        values = tl.where(i < n // 16 * 16, values, 0)
    if BUG == 7:
        values = tl.where(values > -20, values, 0)
    if BUG == 0:
        for _ in range(30):  # so that the wrong ones are faster
            values += 0 * tl.load(x + i, i < n, volatile=True)
    tl.store(y + i, values, (i < n) & (BUG != 8))


def tuned_twice(*bugs, **options):
    configs = [Config({"BLOCK": 128, "BUG": bug}) for bug in bugs]
    if "reference" not in options:
        configs += [Config({"BLOCK": block, "BUG": RIGHT}) for block in (64, 256, 512)]
    return autotune(configs, [], progress=False, **options)(twice)


def doubled(x):
    return on_gpu(2 * on_cpu(x))


def assert_doubles(kernel, n):
    x, y = normal(n), zeros(n)
    kernel[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](y, x, n)
    np.testing.assert_array_equal(on_cpu(y), 2 * on_cpu(x))


def test_a_reference_unseats_wrong_configurations_and_a_crash_costs_only_its_own():
    kernel = tuned_twice(SHORT, STRAY, HANG, BROKEN, POSITIVE, RIGHT, reference=doubled, timeout=1)
    assert_doubles(kernel, 256)
    assert outcomes(kernel, "BUG") == {
        SHORT: "wrong",
        STRAY: "fault",
        HANG: "timeout",
        BROKEN: "compile_error",
        POSITIVE: "wrong",
        RIGHT: "ok",
    }
    assert best(kernel).checked and kernel.best_config.kwargs["BUG"] == RIGHT
    assert "this one is broken" in kernel.results.problems[0].results[3].message


def test_a_reference_that_leaves_out_a_written_tensor_is_blamed():
    with pytest.raises(kjit.ArgumentError, match="the kernel writes 'y', so the reference must"):
        assert_doubles(tuned_twice(RIGHT, reference=lambda x: {}), 256)


def test_a_winner_that_is_wrong_on_a_new_shape_gives_way_there():
    kernel = tuned_twice(RAGGED, RIGHT, reference=doubled)
    for n, bug in (256, RAGGED), (250, RIGHT), (256, RAGGED), (250, RIGHT), (1, RIGHT), (0, RAGGED):
        assert_doubles(kernel, n)
        assert kernel.best_config.kwargs["BUG"] == bug


def test_without_a_reference_outliers_lose_even_if_they_come_first():
    kernel = tuned_twice(SHORT, IDLE)
    x = normal(256)
    y = doubled(x)  # as if its memory were reused
    kernel[lambda meta: (triton.cdiv(256, meta["BLOCK"]),)](y, x, 256)
    assert outcomes(kernel, "BUG") == {SHORT: "wrong", IDLE: "wrong", RIGHT: "ok"}
    assert best(kernel).consistent and not best(kernel).checked
    assert "consistent with other configurations" in str(kernel.results)
    assert "checked" not in str(kernel.results)


def test_two_configurations_that_differ_are_not_called_consistent():
    configs = [Config({"BLOCK": 128, "BUG": bug}) for bug in (RIGHT, SHORT)]
    kernel = autotune(configs, [], progress=False)(twice)
    with pytest.warns(UserWarning, match="give different outputs"):
        assert_doubles(kernel, 256)
    assert not best(kernel).consistent


def test_a_stored_choice_serves_other_calls_of_its_key_with_no_sweep():
    first, second = tuned_twice(), tuned_twice()
    assert_doubles(first, 512)
    for n in 1024, 77, 1:
        assert_doubles(second, n)
    assert second.results is None and second.best_config == first.best_config


def test_a_bundle_needs_no_triton_and_keeps_to_what_was_compiled_and_checked(tmp_path):
    kernel = tuned_twice(RIGHT, reference=doubled)
    assert_doubles(kernel, 384)
    kernel.save_bundle(tmp_path / "twice.kjit", force=True)
    op, x = kjit.load(tmp_path / "twice.kjit"), normal(4096)

    def call(n, first=0):
        return op(x=x[first : first + n], y=zeros(n), n=n, grid_x=3, grid_y=1, grid_z=1)

    np.testing.assert_array_equal(on_cpu(call(384)), 2 * on_cpu(x)[:384])
    with pytest.raises(kjit.Error, match="n % 16 == 0"):
        call(383)
    with pytest.raises(kjit.Error, match="align"):
        call(384, 1)
    with pytest.raises(kjit.Error, match="no sizes near"):
        call(384 * 8)


@triton.jit
def matmul(
    c, a, b, M, N, K, am, ak, bk, bn, BM: tl.constexpr, SPLIT: tl.constexpr, EVEN: tl.constexpr
):
    m, n, k = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, 32), tl.arange(0, 32)
    k += 32 * tl.program_id(1)
    a += m[:, None] * am + k[None, :] * ak
    b += k[:, None] * bk + n[None, :] * bn
    sums = tl.zeros((BM, 32), tl.float32)
    for start in range(0, K, 32 * SPLIT):
        inside = tl.full((32,), True, tl.int1) if EVEN else start + k < K
        left = tl.load(a, (m[:, None] < M) & inside[None, :], 0)
        sums = tl.dot(left, tl.load(b, inside[:, None] & (n[None, :] < N), 0), sums)
        a += 32 * SPLIT * ak
        b += 32 * SPLIT * bk
    c += m[:, None] * N + n[None, :]
    if SPLIT == 1:
        tl.store(c, sums, (m[:, None] < M) & (n[None, :] < N))
    else:
        tl.atomic_add(c, sums, (m[:, None] < M) & (n[None, :] < N))


@pytest.mark.parametrize("has_reference", [False, True])
def test_heuristics_pruning_hooks_and_strides(has_reference):
    def product(a, b):
        return {"c": on_gpu(on_cpu(a).astype(np.float32) @ on_cpu(b).astype(np.float32))}

    def clear(arguments):
        arguments["c"][...] = 0

    kernel = autotune(
        [Config({"BM": 32, "SPLIT": 1})]
        + [Config({"BM": rows, "SPLIT": 2}, pre_hook=clear) for rows in (16, 32, 1024)],
        ["K"],
        {"early_config_prune": lambda configs, named, **_: configs[:3]},
        reference=product if has_reference else None,
        progress=False,
    )(triton.heuristics({"EVEN": lambda meta: meta["K"] % (32 * meta["SPLIT"]) == 0})(matmul))
    a, b = normal(40, 128, dtype=np.float16)[:, 16:112], normal(24, 96, dtype=np.float16).T
    c = normal(40, 24)
    grid = lambda meta: (triton.cdiv(meta["M"], meta["BM"]), meta["SPLIT"])  # noqa: E731
    kernel[grid](c, a, b, 40, 24, 96, *strides(a), *strides(b))
    np.testing.assert_allclose(on_cpu(c), on_cpu(product(a, b)["c"]), atol=1e-3)
    results = kernel.results.problems[0].results
    assert [one.status for one in results] == 3 * ["ok"]
    assert [one.checked for one in results] == 3 * [has_reference]


@triton.jit
def add_rows(to, rows, stride, name, alpha, flag, unused, WIDTH: tl.constexpr):
    i = tl.program_id(0) * stride + tl.arange(0, WIDTH)
    if flag:
        tl.store(to + i, tl.load(to + i) + alpha * tl.load(rows + i), tl.arange(0, WIDTH) < name)


@pytest.mark.parametrize("has_reference", [False, True])
def test_tensors_that_overlap_are_changed_once_and_in_place(has_reference):
    def update(to, rows, alpha):
        return on_gpu(on_cpu(to) + np.float32(alpha) * on_cpu(rows))

    configs = [Config({"WIDTH": width}) for width in (16, 32)]
    reference = update if has_reference else None
    kernel = autotune(configs, [], reference=reference, progress=False)(add_rows)
    whole = normal(6, 40)[:5]
    expected = on_cpu(whole)
    for alpha in 0.5, 0.25, 0.25:
        kernel[(5,)](whole[:, 3:19], whole[:, 20:36], 40, 16, alpha, True, zeros(0))
        expected[:, 3:19] += alpha * expected[:, 20:36]
    kernel[(5,)](whole[:, :16], whole[:, :16], 40, 16, 2.0, True, None)
    expected[:, :16] *= 3
    np.testing.assert_allclose(on_cpu(whole), expected, rtol=1e-6)


def test_a_repeated_call_follows_its_memory_its_grid_and_its_heuristics():
    bug = RIGHT
    kernel = autotune([Config({"BLOCK": 64})], [])(triton.heuristics({"BUG": lambda _: bug})(twice))
    first_calls, first_call = [], kernel._first_call
    kernel._first_call = lambda *call: first_calls.append(first_call(*call))
    whole = normal(512)
    expected = on_cpu(whole)
    for to, source, blocks, bug in [
        (0, 128, 2, RIGHT),
        (256, 384, 2, RIGHT),
        (128, 128, 2, RIGHT),
        (384, 384, 2, RIGHT),
        (128, 256, 1, RIGHT),
        (128, 0, 1, SHORT),
    ]:
        kernel[(blocks,)](whole[to : to + 128], x=whole[source : source + 128], n=128)
        expected[to : to + 64 * blocks] = 2 * expected[source : source + 64 * blocks]
        expected[to + 3] *= bug == RIGHT
        np.testing.assert_array_equal(on_cpu(whole), expected)
    assert len(first_calls) == 4


@triton.jit
def count(total, x, STEP, BLOCK: tl.constexpr):
    for start in range(0, 64, STEP):
        i = tl.arange(0, BLOCK)
        tl.atomic_add(total, tl.sum(tl.load(x + start + i, i < STEP, 0)))


def test_reset_to_zero_and_tuned_arguments_leave_the_callers_tensors_alone():
    configs = [Config({"BLOCK": 64, "STEP": step}) for step in (1, 16, 64)]
    kernel = autotune(configs, [], reset_to_zero=["total"], progress=False)(count)
    total = on_gpu(np.array([5], np.int32))
    kernel[(1,)](total, on_gpu(np.arange(64, dtype=np.int32)))
    assert on_cpu(total)[0] == 5 + 63 * 32
    again = autotune(configs, [], reset_to_zero=["total"], progress=False)(count)
    again[(1,)](total, on_gpu(np.arange(64, dtype=np.int32)))
    assert again.results is None and again.best_config == kernel.best_config
    assert outcomes(kernel, "STEP") == {1: "ok", 16: "ok", 64: "ok"}


@triton.jit
def gather(y, x, starts, BLOCK: tl.constexpr):
    i = tl.load(starts + tl.program_id(0)) + tl.arange(0, BLOCK)
    tl.store(y + i, 2 * tl.load(x + i))


@pytest.mark.parametrize("reference", [None, doubled])
def test_a_heuristic_may_give_each_configuration_its_own_input(reference):
    def starts(meta):
        return on_gpu(np.arange(0, 256 - (meta["BLOCK"] == 128) * 128, meta["BLOCK"], np.int32))

    configs = [Config({"BLOCK": block}, warps) for block in (32, 64, 128) for warps in (1, 2)]
    kernel = autotune(configs, [], reference=reference, progress=False)(
        triton.heuristics({"starts": starts})(gather)
    )
    x, y = normal(256), zeros(256)
    kernel[lambda meta: (len(meta["starts"]),)](y, x)
    np.testing.assert_array_equal(on_cpu(y), 2 * on_cpu(x))
    assert outcomes(kernel, "BLOCK") == {32: "ok", 64: "ok", 128: "wrong"}


@triton.jit
def move(y, x, order, gain, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, tl.load(gain + i) * tl.load(x + tl.load(order + i)))


@pytest.mark.parametrize("reference", [lambda x, gain: gain * x, lambda x, order: 2 * x[order]])
def test_probes_leave_alone_an_input_that_the_reference_does_not_take(reference):
    kernel = autotune([Config({"BLOCK": 64})], [], reference=reference, progress=False)(move)
    x, y = normal(64), zeros(64)
    kernel[(1,)](y, x, on_gpu(np.arange(64, dtype=np.int32)), on_gpu(np.full(64, 2, np.float32)))
    np.testing.assert_array_equal(on_cpu(y), 2 * on_cpu(x))


@needs_pytorch
def test_graphs_and_torch_compile_launch_the_checked_choice():
    # PyTorch makes one for its pool. A mark here would lose to the module's.
    warnings.filterwarnings("ignore", "The CUDA Graph is empty")
    kernel = tuned_twice(SHORT, RIGHT, reference=doubled)

    def function(x):
        x = x + 1
        y, n = torch.empty_like(x), x.numel()
        kernel[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](y, x, n)
        return y - 2

    for mode in "default", "reduce-overhead":
        compiled = torch.compile(function, fullgraph=True, mode=mode)
        for n in 256, 256, 256, 1000, 1000, 1000:
            x = normal(n)
            torch.testing.assert_close(compiled(x), 2 * x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = function(x)
    x.copy_(normal(1000))
    graph.replay()
    torch.testing.assert_close(y, 2 * x)


@needs_pytorch
def test_compare_takes_kernels_with_either_autotuner():
    def through(kernel):
        def call(x):
            y = torch.empty_like(x)
            kernel[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](y, x, len(x))
            return y

        return call

    def tritons(bug):
        return triton.autotune([Config({"BLOCK": n, "BUG": bug}) for n in (64, 128)], [])(twice)

    kernels = [tritons(STRAY), tritons(SHORT), tritons(RIGHT), tuned_twice(SHORT, IDLE, STRAY)]
    callables = {str(index): through(kernel) for index, kernel in enumerate(kernels)}
    results = kjit.compare(callables, inputs={"x": normal(4096)}, reference=lambda x: 2 * x)
    assert [one.status for one in results.problems[0].results] == ["fault", "wrong", "ok", "ok"]


@triton.jit
def add_tiles(to, first, second, ROWS: tl.constexpr):
    made_here = tl.make_tensor_descriptor(second, [40, 32], [32, 1], [ROWS, 32])
    corner = [tl.program_id(0) * ROWS, 0]
    to.store(corner, first.load(corner) + made_here.load(corner))


def test_tensor_descriptors_get_each_configurations_block(monkeypatch):
    def set_blocks(arguments):
        arguments["to"].block_shape = arguments["first"].block_shape = [arguments["ROWS"], 32]

    def total(first, second):
        return on_gpu(on_cpu(first) + on_cpu(second))

    monkeypatch.setattr(TensorDescriptor, "__post_init__", lambda _: None)  # it knows only PyTorch
    configs = [Config({"ROWS": rows}, pre_hook=set_blocks) for rows in (8, 32)]
    kernel = autotune(configs, [], reference=total, progress=False)(add_tiles)
    y, first, second = zeros(40, 32), normal(40, 64)[:, 32:], normal(40, 32)
    descriptors = [TensorDescriptor(one, [40, 32], strides(one), [1, 1]) for one in (y, first)]
    kernel[lambda meta: (triton.cdiv(40, meta["ROWS"]),)](*descriptors, second)
    np.testing.assert_array_equal(on_cpu(y), on_cpu(total(first, second)))
    assert outcomes(kernel, "ROWS") == {8: "ok", 32: "ok"}


@triton.jit
def halves(y, x):
    i = tl.arange(0, 16) + 16 * tl.arange(0, 32)[:, None]
    first, second = tl.load(x + i), tl.load(x + 512 + i)
    tl.store(y + i, tl.where(first > second, first * tl.max(second, 1)[:, None], second))


def test_arithmetic_on_halves_of_registers():
    x, y = normal(2, 32, 16, dtype=np.float16), zeros(32, 16, dtype=np.float16)
    autotune([Config({}, num_warps=1)], [])(halves)[(1,)](y, x)
    first, second = on_cpu(x)
    expected = np.where(first > second, first * second.max(1)[:, None], second)
    np.testing.assert_array_equal(on_cpu(y), expected)


FACTOR = tl.constexpr(2)


@triton.jit
def scaled(value):
    return FACTOR * value


@triton.jit
def apply(y, FUNCTION: tl.constexpr, TYPE: tl.constexpr):
    tl.store(y, FUNCTION(tl.load(y)).to(TYPE))


def test_a_changed_global_is_no_stale_hit(monkeypatch):
    kernel = autotune([Config({})], [])(apply)
    y = on_gpu(np.array([1.25], np.float32))
    kernel[(1,)](y, scaled, tl.float32)
    monkeypatch.setitem(globals(), "FACTOR", tl.constexpr(3))
    kernel[(1,)](y, scaled, tl.int32)
    kernel[(1,)](y, scaled, tl.float32)
    assert on_cpu(y)[0] == 21


@triton.jit
def through_table(table):
    tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 1.0)


def test_what_kjit_cannot_handle_is_named_and_install_leaves_it_to_triton(monkeypatch):
    table = zeros(1, dtype=np.int64)
    with pytest.raises(Unsupported, match="pointers from integers"):
        autotune([Config({})], [])(through_table)[(1,)](table)

    monkeypatch.setattr(triton.runtime.Autotuner, "run", triton.runtime.Autotuner.run)
    monkeypatch.setattr(through_table, "run", lambda *_, **__: "Triton's launch")
    made_before = triton.autotune([Config({"BLOCK": 64}), Config({"BLOCK": 128})], [])(twice)
    kjit.triton.install(progress=False)
    assert_doubles(made_before, 128)
    assert best(made_before.kjit).consistent and made_before.best_config in made_before.configs
    with pytest.warns(UserWarning, match="Triton will tune through_table"):
        assert triton.autotune([Config({})], [])(through_table)[(1,)](table) == "Triton's launch"
