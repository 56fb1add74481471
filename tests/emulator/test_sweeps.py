"""Timed sweeps, with their probes, and what is made from their results."""

import json
from pathlib import Path

import pytest
from conftest import KJIT, assert_all_pass, emulate, needs_rocm_7, run, sweep

HEAD = """
problem.N = 1024
buffers.x = { type = "f32", count = "N", fill = "normal(0, 1)" }
buffers.y = { type = "f32", count = "N", role = "out" }
[reference]
source = "twice.cu"
backend = "host"
entry = "twice<0>"
grid = "ceil_div(N, 64)"
block = 64
args = ["y", "x", "i32(N)"]
"""


@pytest.fixture
def twice():
    """Way 1 is the fastest, and is wrong for large values. Way 2 is slow."""
    Path("twice.cu").write_text("""
      template <int WAY> __global__ void twice(float* y, const float* x, int n) {
        const int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i >= n) return;
        for (int k = 0; k < (WAY == 1 ? 1 : WAY == 0 ? 8 : 24); ++k)
          ((volatile float*)y)[i] = WAY == 1 ? fminf(2 * x[i], 20) : 2 * x[i];
      }""")
    Path("twice.toml").write_text(f"""{HEAD}
      [kernel]
      source = "twice.cu"
      entry = "twice<{{WAY}}>"
      params.WAY = [0, 1, 2]
      grid = "ceil_div(N, 64)"
      block = 64
      args = ["y", "x", "i32(N)"]""")


@pytest.mark.parametrize("arch", ["gfx1201", "gfx942"])
@pytest.mark.usefixtures("twice")
def test_probes_unseat_a_winner_and_its_times_never_pass_for_a_gpus(arch):
    table = emulate(arch, "sweep", "twice.toml", "--json", "results.json", status=None).stdout
    assert "CPU us" in table and f"on Emulated {arch}" in table
    assert "Best: twice WAY=0" in table and "data, guard page, schedule" in table
    results = json.loads(Path("results.json").read_text())
    assert results["device"]["cpu_times"]
    statuses = {each["params"]["WAY"]: each["status"] for each in results["problems"][0]["results"]}
    assert statuses == {0: "ok", 1: "wrong", 2: "ok"}
    for command in ("bundle", "export"):
        refusal = run(KJIT, command, "results.json", "-o", "output", status=2).stderr
        assert "no guide to a GPU" in refusal


@needs_rocm_7
@pytest.mark.usefixtures("twice")
def test_a_launcher_is_checked_and_timed_and_a_fault_is_blamed_on_its_own_configuration():
    Path("launcher.toml").write_text(f"""{HEAD}
      [kernel]
      source = "{Path(__file__).with_name("launcher.hip")}"
      launcher = "twice"
      params.WAY = [0, 1, 2, 3]
      args = ["y", "x", "i32(N)", "i32(WAY)", "stream"]""")
    results = {each["params"]["WAY"]: each for each in sweep("gfx942", "launcher.toml")}
    assert results.pop(1)["status"] == "fault"
    assert_all_pass(list(results.values()))
    assert all(each["time_us"] > 0 for each in results.values())


@pytest.mark.usefixtures("twice")
def test_a_sweep_does_not_fall_back_to_the_cpu_if_rocm_is_missing():
    done = emulate("gfx942", "sweep", "twice.toml", status=2, env={"KJIT_HIP_PATH": "/nowhere"})
    assert "no ROCm" in done.stderr


def test_an_unknown_architecture_is_refused_with_the_known_ones():
    assert "gfx1201" in run(KJIT, "emulate", "gfx906", "--", "true", status=2).stderr


@pytest.mark.full
@pytest.mark.rocm(6)  # `kjit` itself loads HIP here, and only kjitd is linked for ROCm 7
@pytest.mark.parametrize("arch", ["gfx1201", "gfx942"])
def test_smoke_passes(arch):
    assert "says nothing of a GPU" in emulate(arch, "smoke").stdout
