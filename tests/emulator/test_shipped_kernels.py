"""The shipped sweeps at small shapes, and the counts that stand in for their times.

`--check-only` probes each configuration with dozens of launches, so CI gives it few of them.
A baseline is checked, but not probed.
"""

import json
import shutil
import struct
from pathlib import Path

import amd_counts
import pytest
from conftest import (
    ARCHITECTURES,
    PROGRAMS,
    assert_all_pass,
    emulate,
    in_process,
    needs_rocm_7,
    run,
    sweep,
)
from harness import KERNELS, Bench

full = pytest.mark.full
on_each_gpu = pytest.mark.parametrize("arch", ARCHITECTURES)

# Most tests share this configuration of the quantised GEMMs, so that it is compiled once.
TILE = "ROWS=16 DWN=4 KS=3 DEPTH=256 STAGES=2 CLUSTER=false"


def set_options(settings):
    return [word for setting in settings.split() for word in ("--set", setting)]


def check(arch, file, settings="", *options):
    results = sweep(arch, KERNELS / file, "--check-only", *set_options(settings), *options)
    return [result for result in results if result["status"] != "skipped"]


def check_quantised(arch, kernels, settings, more=""):
    Path("quantised.toml").write_text(
        f"""include = {json.dumps(str(KERNELS / "quantized/common.toml"))}
        problem = {{ M = 1, N = 1, K = 1, BITS = 3 }}
        template.gemm.role = "baseline"
        kernel = [{", ".join(f"{{ extends = '{kernel}' }}" for kernel in kernels)}]
        {more}"""
    )
    results = check(arch, Path("quantised.toml").resolve(), settings)
    assert_all_pass(results)
    assert len(results) == len(kernels)


def check_with_activations(arch, kernels, rows, more=""):
    """`rows` has the bytes of A."""
    m, k = len(rows), len(rows[0])
    header = f"{{'descr': '|V1', 'fortran_order': False, 'shape': {m, k}}}\n".encode()
    Path("a.npy").write_bytes(
        b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + b"".join(rows)
    )
    buffers = """
        buffers.A = { type = "f8e4m3", shape = ["M", "K"], fill = "npy('a.npy')" }
        buffers.row_scales = { type = "f32", count = "M", fill = "constant(1)" }"""
    check_quantised(arch, kernels, f"M={m} N=64 K={k} {TILE}", more + buffers)


@on_each_gpu
def test_quantised_gemms_match_their_references_on_a_ragged_shape(arch):
    results = check(arch, "quantized/edges.toml", f"M=3 N=17 K=400 BITS=3 {TILE}")
    assert_all_pass(results)
    assert len(results) == 3


@full
@on_each_gpu
def test_quantised_gemms_match_their_references_on_every_edge(arch):
    results = check(arch, "quantized/edges.toml", "", "--timeout", "5")
    assert_all_pass([one for one in results if one["status"] != "pruned"])
    # gfx1100 has only the portable engine, whose large tiles spill. On gfx1201, so does int4's
    # tallest with two groups a stage, under ROCm 7.
    pruned = [
        (one["kernel"], one["params"]["DEPTH"]) for one in results if one["status"] == "pruned"
    ]
    assert not pruned or arch == "gfx1100" or (arch, pruned) == ("gfx1201", [("int4", 256)])


@in_process
@pytest.mark.parametrize(
    "arch, file, kernel",
    [
        ("gfx1201", "int4", "int4"),
        ("gfx1201", "formats", "trellis,MUL24=false"),
        ("gfx942", "int4_range", "int4"),
        ("gfx942", "baselines", "mxfp4"),
        ("gfx942", "prefill", "mxfp4"),
    ],
)
def test_quantised_sweeps_launch(arch, file, kernel):
    options = ["--config", kernel, *set_options(f"M=2 N=18 K=384 {TILE}")]
    done = emulate(arch, "run", KERNELS / f"quantized/{file}.toml", *options)
    assert "ok: C matches the reference" in done.stdout


@full
@on_each_gpu
def test_quantised_space_fits_the_shared_memory(arch):
    options = set_options("M=8,128 N=5120 K=5120 KS=2")
    results = sweep(arch, KERNELS / "quantized/int4.toml", "--compile-only", *options)
    assert "compiled" in {result["status"] for result in results} <= {"compiled", "pruned"}


@on_each_gpu
def test_quantised_gemms_take_several_fragments_of_rows(arch):
    settings = "M=37 N=34 K=272 DWN=2 KS=1 DEPTH=128 STAGES=1 MUL24=true"
    check_quantised(arch, ["trellis"], settings)


@on_each_gpu
def test_every_activation_keeps_its_value_even_negative_zero_and_nan(arch):
    finite = bytes(0 if code & 0x7F == 0x7F else code for code in range(256)) + bytes(128)
    rows = [finite, finite[::-1], b"\x80" * 384, b"\x7f" + finite[1:], finite[:-1] + b"\xff"]
    check_with_activations(arch, ["int4"], rows)


@on_each_gpu
def test_weights_decode_exactly(arch):
    one = b"\x38"
    rows = [bytes(23 * row) + one + bytes(383 - 23 * row) for row in range(16)]
    exact = "template.gemm.reference = { rtol = 0, atol = 0 }"
    check_with_activations(arch, ["int4", "mxfp4", "trellis"], rows, exact)


@on_each_gpu
def test_int4_layers_match_their_references_with_stream_k(arch):
    Path("layers.toml").write_text(
        f"""include = {json.dumps(str(KERNELS / "quantized/linear.toml"))}
        problem = [
          {{ M = 19, N = 37, K = 400, T = ["f16"], GROUP = 32, ZEROS = true, FP8 = false }},
          {{ M = 3, N = 18, K = 400, T = ["bf16"], GROUP = 128, ZEROS = false, FP8 = false }},
          {{ M = 3, N = 18, K = 400, T = ["bf16"], GROUP = 64, ZEROS = true, FP8 = true }},
        ]
        template.linear.role = "baseline"
        template.linear.params = {{ BM = 16, DWN = 2, KS = 0, DEPTH = 128, STAGES = 2 }}"""
    )
    results = check(arch, Path("layers.toml").resolve())
    assert_all_pass(results)
    assert len(results) == 3


@pytest.mark.parametrize(
    "arch", ["gfx1100", "gfx1201", "gfx942", pytest.param("gfx950", marks=[full, needs_rocm_7])]
)
def test_ladder_has_a_rung_for_the_matrix_cores(arch):
    results = check(arch, "gemm/ladder.toml", "SIZE=64 TILE=64 STAGES=2")
    assert_all_pass(results)
    rung = "amd_mfma" if arch.startswith("gfx9") else "amd_wmma"
    assert [result["kernel"] for result in results] == ["tiled", rung]


@full
@on_each_gpu
def test_ladder_is_right_in_every_configuration(arch):
    results = check(arch, "gemm/ladder.toml", "SIZE=256", "--timeout", "5")
    assert_all_pass(results)
    assert len(results) == 9


@on_each_gpu
def test_gemv_matches_its_reference(arch):
    assert_all_pass(check(arch, "gemv/split_k.toml", "N=5 K=2056 DWN=2 KS=2 TILE=2"))


@on_each_gpu
def test_read_matches_its_reference(arch):
    assert_all_pass(check(arch, "bandwidth/read.toml", "MB=1 BLOCKS=3 LOADS=4"))


@on_each_gpu
def test_delta_net_is_bit_exact_by_warps(arch):
    settings = "HEADS=1 POSITIONS=2 SNAPSHOTS=false WARPS=4"
    results = check(arch, "recurrence/delta_net.toml", settings, "--kernel", "warp")
    assert [result["status"] for result in results] == ["ok", "wrong"]  # the second is the control


@full
@on_each_gpu
def test_delta_net_is_bit_exact_but_for_the_control(arch):
    results = check(arch, "recurrence/delta_net.toml", "HEADS=2 POSITIONS=3 WARPS=2")
    assert [result["status"] for result in results] == 2 * ["ok", "ok", "ok", "wrong"]


SMALL_OPERATORS = (
    "ELEMENTS=520 M=20 N=24 K=18 SOFTMAX_ROWS=3 NORM_ROWS=3 TOKENS=9 VOCABULARY=5 WEIGHTS=516 "
    "PAIRS=10"
)


@on_each_gpu
@pytest.mark.parametrize(
    "sizes", [pytest.param(SMALL_OPERATORS, id="small"), pytest.param("", id="host", marks=full)]
)
def test_operators_match_their_oracles(arch, sizes):
    results = check(arch, "operators/smoke_host.toml", sizes)
    assert_all_pass(results)
    assert len(results) == 15


class BenchOnSharedDaemon(Bench):
    def run(self, command):
        return run(*command).stdout, 0


@pytest.fixture
def bench(tmp_path):
    return BenchOnSharedDaemon(PROGRAMS, tmp_path)


@pytest.mark.parametrize("kernel, bits", amd_counts.FORMATS[:2])
def test_four_bit_gemms_can_keep_up_with_memory(bench, kernel, bits):
    amd_counts.check_issue_limit(bench, kernel, bits)


@full
@on_each_gpu
def test_main_loops_have_wide_loads_and_no_scratch_or_bank_conflicts(bench, arch):
    amd_counts.check_main_loops(bench, arch)


def test_counting_finds_the_bank_conflicts_of_an_unswizzled_layout(bench, monkeypatch):
    planted = shutil.copytree(KERNELS, bench.folder / "planted")
    header = planted / "quantized/fragments.cuh"
    header.write_text(header.read_text().replace("(depth ^ row % 8 * 16)", "depth"))
    monkeypatch.setattr(amd_counts, "KERNELS", planted)
    with pytest.raises(SystemExit, match=r" [1-9]\d* bank conflicts"):
        amd_counts.issue_limit(bench)
