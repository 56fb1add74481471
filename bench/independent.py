"""Times every configuration of tests/cases/gemv.toml without kjit.

This is the yardstick for kjit's picks, so it shares nothing with it: its own compiles, buffers,
rotation, graphs and events. Run alone, it prints JSON: microseconds by configuration.
"""

import itertools
import json
import multiprocessing
import random
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

SOURCE = Path(__file__).resolve().parent.parent / "tests" / "cases" / "gemv.cu"
N, K = 2048, 5120
COPIES = 16
LAUNCHES = 256
SPACE = {
    "block_size_x": [32, 64, 128, 256, 512],
    "ROWS": [1, 2, 4, 8],
    "VEC": [1, 2, 4],
    "UNROLL": [1, 2, 4, 8],
}


class Config(NamedTuple):
    block_size_x: int
    ROWS: int
    VEC: int
    UNROLL: int


def key_of(params: dict[str, Any]) -> str:
    return " ".join(f"{name}={params[name]}" for name in SPACE)


def compile_cubin(config: Config, arch: str, include_dir: str) -> bytes:
    from cuda.bindings import nvrtc

    options = [f"-D{name}={value}" for name, value in config._asdict().items()]
    options += [f"-arch={arch}", f"-I{include_dir}", "--no-cache"]
    _, program = nvrtc.nvrtcCreateProgram(SOURCE.read_bytes(), b"gemv.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise RuntimeError(f"{config} does not compile: {status}")
    cubin: bytes = b" " * nvrtc.nvrtcGetCUBINSize(program)[1]
    nvrtc.nvrtcGetCUBIN(program, cubin)
    return cubin


def measure(folder: Path) -> dict[str, float]:
    import cupy

    configs = [Config(*values) for values in itertools.product(*SPACE.values())]
    target = (
        f"sm_{cupy.cuda.Device().compute_capability}a",
        f"{cupy.cuda.get_cuda_path()}/include",
    )
    with multiprocessing.get_context("spawn").Pool() as pool:
        cubins = pool.starmap(compile_cubin, [(config, *target) for config in configs])

    def normal(count: int) -> Any:
        return cupy.random.standard_normal(count, dtype=cupy.float32).astype(cupy.float16)

    sets = [(cupy.empty(N, cupy.float32), normal(N * K), normal(K)) for _ in range(COPIES)]
    cupy.cuda.Device().synchronize()
    stream = cupy.cuda.Stream(non_blocking=True)
    kernels, graphs = {}, {}
    for number, (config, cubin) in enumerate(zip(configs, cubins, strict=True)):
        path = folder / f"{number}.cubin"
        path.write_bytes(cubin)
        kernel = kernels[config] = cupy.RawModule(path=str(path)).get_function("gemv")
        grid = (N // (config.block_size_x // 32 * config.ROWS),)
        with stream:
            stream.begin_capture()
            for launch in range(LAUNCHES):
                arguments = (*sets[launch % COPIES], cupy.int32(N), cupy.int32(K))
                kernel(grid, (config.block_size_x,), arguments)
            graphs[config] = stream.end_capture()

    start, stop = cupy.cuda.Event(), cupy.cuda.Event()

    def medians(field: list[Config], rounds: int) -> dict[Config, float]:
        samples: dict[Config, list[float]] = {config: [] for config in field}
        for _ in range(rounds):
            for config in random.sample(field, len(field)):
                graphs[config].launch(stream)  # keeps the GPU busy while the next three are queued
                start.record(stream)
                graphs[config].launch(stream)
                stop.record(stream)
                stop.synchronize()
                samples[config].append(cupy.cuda.get_elapsed_time(start, stop) * 1e3 / LAUNCHES)
        return {config: statistics.median(times) for config, times in samples.items()}

    times = medians(configs, 3)
    times |= medians(sorted(configs, key=times.__getitem__)[:30], 50)
    return {key_of(config._asdict()): time for config, time in times.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        json.dump(measure(Path(scratch)), sys.stdout)
