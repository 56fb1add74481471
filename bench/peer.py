"""Tunes tests/cases/gemv.cu with Kernel Tuner's defaults, checks included, and prints its pick."""

import json

import kernel_tuner
import numpy
from independent import SOURCE, SPACE, K, N


def main() -> None:
    random = numpy.random.default_rng(0)
    w = random.standard_normal((N, K), dtype=numpy.float32).astype(numpy.float16)
    x = random.standard_normal(K, dtype=numpy.float32).astype(numpy.float16)
    answer = w.astype(numpy.float32) @ x.astype(numpy.float32)
    results, _ = kernel_tuner.tune_kernel(
        "gemv",
        SOURCE.read_text(),
        N * 32,
        [numpy.zeros(N, numpy.float32), w, x, numpy.int32(N), numpy.int32(K)],
        SPACE,
        grid_div_x=["block_size_x", "ROWS"],
        answer=[answer, None, None, None, None],
        atol=1e-2,
        lang="nvcuda",
        compiler_options=["-I/usr/local/cuda/include"],
        quiet=True,
    )
    timed = [result for result in results if isinstance(result.get("time"), float)]
    best = min(timed, key=lambda result: result["time"])
    print(json.dumps({"timed": len(timed), "params": {name: best[name] for name in SPACE}}))


if __name__ == "__main__":
    main()
