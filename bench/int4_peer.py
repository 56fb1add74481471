"""The shipped int4 GEMM beside Humming's, on each layer and batch size of int4_range.toml.

Run: python3 bench/int4_peer.py

It needs a Hopper GPU, PyTorch, the installed wheel and `humming-kernels`. Both GEMMs get the same
weights and fp8 activations, and must match PyTorch's product. docs/reference/kernel-figures.md has
the results.
"""

import statistics
from collections.abc import Callable
from typing import Any

import torch
from graph_timing import copies_of, us_of_each
from harness import KERNELS, report
from humming.layer import HummingLayer

import kjit

SWEEP = KERNELS / "quantized" / "int4_range.toml"
BATCHES = range(1, 257)
SHOWN = [1, 8, 16, 32, 64, 96, 128, 192, 256]
GROUP = 128  # weights along K that share a scale

Gemm = Callable[[Any, Any], Any]  # of activations and their scales


def random_weights(n: int, k: int) -> tuple[Any, Any, Any]:
    """Codes, scales that both f16 and bf16 hold exactly, and the weights that they stand for."""
    nibbles = torch.randint(16, (n, k), dtype=torch.uint8)
    codes = (nibbles[:, 0::2] | nibbles[:, 1::2] << 4).view(torch.int32)
    scales = torch.empty(n, k // GROUP).uniform_(0.1, 0.3).bfloat16()
    return codes, scales, (nibbles.float() - 8) * scales.float().repeat_interleave(GROUP, 1)


def kjit_gemm(op: kjit.Op, codes: Any, scales: Any) -> Gemm:
    packed = op.prepare("packed", codes=codes, scales=scales.half(), M=1, K=8 * codes.shape[1])
    return lambda a, row_scales: op(packed, A=a, row_scales=row_scales)


def humming_layer(codes: Any, scales: Any, activations: str) -> Any:
    layer = HummingLayer(
        shape_n=len(codes),
        shape_k=8 * codes.shape[1],
        weight_config={"dtype": "int4", "group_size": GROUP},
        input_config={"dtype": activations},
        torch_dtype=torch.bfloat16,
    )
    layer.load_from_tensors({"weight": codes, "weight_scale": scales})
    layer.transform()
    return layer


def humming_gemm(codes: Any, scales: Any) -> Gemm:
    layer = humming_layer(codes, scales, "float8e4m3")
    return lambda a, row_scales: layer(a, None, row_scales[:, None])


def compare(op: kjit.Op, name: str, n: int, k: int) -> list[float]:
    """For each batch size, kjit's time divided by Humming's."""
    codes, scales, weights = random_weights(n, k)
    count = copies_of(codes)
    sides = [
        [kjit_gemm(op, codes, scales) for _ in range(count)],
        [humming_gemm(codes, scales) for _ in range(count)],
    ]
    ratios = []
    for m in BATCHES:
        a, row_scales = torch.randn(m, k).to(torch.float8_e4m3fn), (torch.rand(m) + 0.5) / k**0.5
        expected = a.float() @ weights.T * row_scales[:, None]
        ours, theirs = us_of_each([(copies, (a, row_scales), expected) for copies in sides])
        ratios.append(ours / theirs)
        if m in SHOWN:
            report(f"{name} M={m}", f"{ours / theirs:.2f}: {ours:.1f} us and {theirs:.1f} us")
    worst = max(ratios)
    report(f"{name}, at worst", f"{worst:.2f}, at M={BATCHES[ratios.index(worst)]}", "< 1")
    return ratios


def main() -> None:
    problems = kjit.sweep(SWEEP, progress=False).problems
    layers = {one.name: (int(one.values["N"]), int(one.values["K"])) for one in problems}
    op = kjit.load(SWEEP, tuning="never")
    print(torch.cuda.get_device_name())
    with torch.device("cuda"), torch.cuda.stream(torch.cuda.Stream()):
        ratios = [ratio for name, shape in layers.items() for ratio in compare(op, name, *shape)]
    report("shapes on which kjit is ahead", f"{sum(r < 1 for r in ratios)} of {len(ratios)}", "all")
    report("geometric mean", f"{statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
