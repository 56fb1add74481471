"""The emulator must catch what hardware would punish, and nothing else."""

import json
from pathlib import Path

import pytest
from conftest import (
    ARCHITECTURES,
    KJIT,
    against_host,
    assert_all_pass,
    emulate,
    in_process,
    run,
    sweep,
)

KERNELS = Path(__file__).with_name("kernels.hip")

VERDICTS = {
    "short_wait": ("fault", "is used before a wait counter shows that its load has ended"),
    "no_barrier": ("wrong", ""),
    "first_wave_first": ("wrong", ""),
    "no_second_barrier": ("wrong", ""),
    "blocks_in_order": ("wrong", ""),
    "unwritten_shared": ("wrong", ""),
    "past_shared": ("fault", "a write at byte 1024 of shared memory"),
    "wild_pointer": ("fault", "an illegal memory access"),
    "hangs": ("timeout", ""),
    "traps": ("fault", "the kernel trapped"),
    "unknown_instruction": ("fault", "v_cubeid_f32"),
}


def sweep_file(entries, bugs):
    kernels = "".join(f'[[kernel]]\nextends = "any"\nentry = "{entry}"\n' for entry in entries)
    Path("reverse.cu").write_text("""extern "C" __global__ void reverse(float* y, const float* x) {
      const int i = blockIdx.x * 256 + threadIdx.x;
      y[i] = x[i ^ 255];
    }""")
    Path("s.toml").write_text(f"""
problem.N = 1536
buffers.x = {{ type = "f32", count = "N", fill = "normal(0, 1)" }}
buffers.y = {{ type = "f32", count = "N", role = "out" }}
buffers.spare = {{ type = "f32", count = "N", role = "scratch" }}
[template.any]
source = "{KERNELS}"
params.BUG = {bugs}
defines = ["BUG"]
grid = "N // 256"
block = 256
shared_bytes = 1024
args = ["y", "x", "spare"]
[reference]
source = "reverse.cu"
entry = "reverse"
grid = "N // 256"
block = 256
args = ["y", "x"]
exact = true
{kernels}""")
    return "s.toml"


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_each_mistake_is_caught_and_costs_only_its_configuration(arch):
    results = sweep(arch, sweep_file(VERDICTS, [1, 0]), "--check-only", "--timeout", "2")
    assert len(results) == 2 * len(VERDICTS)
    assert_all_pass([result for result in results if result["params"]["BUG"] == 0])
    for result in (result for result in results if result["params"]["BUG"] == 1):
        status, cause = VERDICTS[result["kernel"]]
        assert (result["kernel"], result["status"]) == (result["kernel"], status)
        assert cause in result["message"]


def test_blocks_may_wait_for_each_other():
    assert_all_pass(sweep("gfx942", sweep_file(["waits_for_blocks"], [0]), "--check-only"))


@in_process
def test_a_kernel_can_print():
    file = against_host(
        "k",
        "#include <cstdio>\n"
        'extern "C" __global__ void k(int* y) { printf("%d and %.1f\\n", 6 * 7, 0.5); *y = 1; }',
        'y = { type = "i32", count = 1, role = "out" }',
        'entry = "k"\ngrid = 1\nblock = 1\nargs = ["y"]',
    )
    assert "42 and 0.5" in emulate("gfx1201", "run", file).stdout


@in_process
@pytest.mark.parametrize(("stride", "lost"), [(1, 0), (2, 2), (32, 62), (33, 0), (0, 0)])
def test_a_profile_counts_executions_and_bank_conflicts(stride, lost):
    file = against_host(
        "k",
        f"""extern "C" __global__ void k(int* y) {{
          __shared__ int words[64 * 33];
          for (int i = 0; i < 33; ++i) words[64 * i + threadIdx.x] = 64 * i + threadIdx.x;
          __syncthreads();
          y[64 * blockIdx.x + threadIdx.x] = words[{stride} * threadIdx.x];
        }}""",
        'y = { type = "i32", count = 448, role = "out" }',
        'entry = "k"\ngrid = 7\nblock = 64\nargs = ["y"]',
    )
    run(KJIT, "emulate", "--profile", "counts.json", "gfx942", "--", KJIT, "run", file)
    launches = [json.loads(line) for line in Path("counts.json").read_text().splitlines()]
    launch = next(launch for launch in launches if launch["kernel"] == "k")
    assert launch["grid"] == [7, 1, 1]
    (read,) = (each for each in launch["instructions"] if each["text"].startswith("ds_read"))
    assert (read["executions"], read["bank_conflicts"]) == (7, 7 * lost)


def test_a_profile_needs_a_folder_and_no_file_of_another_kind():
    Path("k.cu").write_text("__global__ void k() {}")
    refused = run(KJIT, "emulate", "--profile", "k.cu", "gfx942", "--", "true", status=2)
    assert "would replace k.cu" in refused.stderr
    refused = run(KJIT, "emulate", "--profile", "absent/k.json", "gfx942", "--", "true", status=2)
    assert "cannot write absent/k.json" in refused.stderr
